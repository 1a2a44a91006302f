//! The report page.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::{Folder, assert_close, assert_mentions, in_repository};

const HOSTILE: [&str; 4] = ["<script>alert(1)</script>", "=1+1", "\"a,b\"", "&amp;'"];

/// The text between each `open` and the `close` that follows it.
fn between<'a>(text: &'a str, open: &str, close: &str) -> Vec<&'a str> {
    text.split(open).skip(1).map(|rest| rest.split_once(close).unwrap().0).collect()
}

/// What a browser shows of some markup.
fn shown(markup: &str) -> String {
    let text: String =
        markup.split('<').map(|part| part.split_once('>').map_or(part, |(_, text)| text)).collect();
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&")];
    entities.iter().fold(text, |text, (entity, character)| text.replace(entity, character))
}

fn section<'a>(page: &'a str, title: &str) -> &'a str {
    between(page, &format!("<h2>{title}</h2>"), "</section>").first().expect(title)
}

/// The cells of a section's first table, without its headings.
fn rows(section: &str) -> Vec<Vec<String>> {
    let cells = |row: &str| {
        Vec::from_iter(
            row.split_inclusive("</t")
                .filter(|cell| cell.len() > 2)
                .map(|cell| shown(&format!("<{cell}>"))),
        )
    };
    between(between(section, "<tbody>", "</tbody>")[0], "<tr>", "</tr>")
        .into_iter()
        .map(|row| cells(&format!(">{row}")))
        .collect()
}

#[track_caller]
fn assert_self_contained(page: &str) {
    assert!(page.len() < 2_000_000, "{} bytes", page.len());
    let page = page.replace("xmlns=\"http://www.w3.org/2000/svg\"", "");
    for outside in ["<script", "<link", "href=", "http:", "https:", "url(", "@import", "NaN"] {
        assert!(!page.contains(outside), "the page has {outside}");
    }
    assert!(between(&page, "src=\"", "\"").iter().all(|source| source.starts_with("data:")));
}

/// The cells of a CSV file as they read back, having checked that a spreadsheet would run none.
fn cells(table: &str) -> Vec<String> {
    let mut reader = csv::ReaderBuilder::new().flexible(true).from_reader(table.as_bytes());
    let cells = Vec::from_iter(
        reader.records().flat_map(|row| Vec::from_iter(row.unwrap().iter().map(String::from))),
    );
    assert!(
        cells
            .iter()
            .all(|cell| !cell.starts_with(['=', '+', '-', '@']) || cell.parse::<f64>().is_ok()),
        "{table}"
    );
    cells.iter().map(|cell| cell.strip_prefix('\'').unwrap_or(cell).into()).collect()
}

#[test]
fn a_crfs_hostile_names_stay_text_and_read_back() {
    let line = |labels: [&str; 4]| {
        serde_json::json!({"features": HOSTILE.map(|name| [name]), "labels": labels}).to_string()
            + "\n"
    };
    let folder = Folder::with_crf("chain-crf", "train.jsonl", &line(HOSTILE).repeat(3));
    folder.write("test.jsonl", line(HOSTILE) + &line([HOSTILE[1]; 4]));
    folder.run("--config job.toml --set data.test=test.jsonl", 0);
    let page = folder.read("run/report.html");
    assert_self_contained(&page);
    for title in ["Some mistakes", "Strongest features of each label", "Confusion matrix"] {
        let names = Vec::from_iter(
            between(section(&page, title), "<code>", "</code>").into_iter().map(shown),
        );
        assert!(HOSTILE.iter().all(|name| names.contains(&name.to_string())), "{title}: {names:?}");
    }

    folder.run("gradient --config job.toml --set train.init=run/weights.csv --output again", 0);
    let [first, again] =
        ["run/weights.csv", "again/gradient.csv"].map(|file| cells(&folder.read(file)));
    assert!(HOSTILE.iter().all(|name| first.contains(&name.to_string())));
    let without_gradients = again.chunks(5).flat_map(|row| &row[..4]);
    assert!(without_gradients.eq(&first));
}

#[test]
fn a_networks_hostile_constants_stay_text_and_read_back() {
    let constants = ["\"<script>\"", "\"=1+1\"", "\"a,b\""];
    let facts: String =
        constants.iter().map(|tag| format!("Tagged(A, {tag})\nTagged(B, {tag})\n")).collect();
    let folder = Folder::with_job(
        "Tagged(page, tag)\nSpam(page)\nTagged(p, +t) => Spam(p)\n",
        &(facts.clone() + "Spam(A)\n"),
    );
    folder.run("--config job.toml --set model.query=Spam --set data.test=train.db", 0);
    let page = folder.read("run/report.html");
    assert_self_contained(&page);
    let (in_page, in_table) =
        (rows(section(&page, "Rules")), cells(&folder.read("run/weights.csv")));
    for (constant, row) in constants.iter().zip(&in_page) {
        assert!(row[0].contains(constant) && in_table.contains(&row[0]), "{row:?}");
    }
    let weights = |start: &str| {
        folder.json(&format!("gradient --json --config job.toml --set train.init={start}"))["weights"].clone()
    };
    assert_eq!(weights("run/weights.csv"), weights("run/model.bin"));

    folder.write("new.db", "Spam(\"=1+1\")\nSpam(\"<script>\")\n");
    let predicted = cells(&folder.run("predict --model run --query Tagged --explain new.db", 0).0);
    assert!(predicted.contains(&"Tagged(\"=1+1\",\"a,b\")".into()), "{predicted:?}");
}

#[test]
fn observed_and_expected_counts_match_the_closed_form() {
    let facts = "Red(A)\nRed(B)\nRed(C)\n!Red(D)\n!Red(E)\nBig(A)\n";
    let folder = Folder::with_job("Red(box)\nBig(box)\nRed(x)\n!Big(x)\n", facts);
    for optimizer in ["lbfgs", "newton"] {
        let run = folder.train(&[&format!("train.optimizer={optimizer}"), "train.l2=3"]);
        let page = folder.read("run/report.html");
        let counts = rows(section(&page, "Observed and expected counts"));
        assert_eq!([&counts[0][1..3], &counts[1][1..3]], [["false", "2"], ["false", "1"]]);
        for (row, rule) in counts.iter().zip(&run.weights) {
            assert_close(row[3].parse().unwrap(), 5.0 / (1.0 + rule.weight.exp()), 0.051);
        }
    }
    folder.train(&["train.objective=pseudo-likelihood"]);
    assert_eq!(
        rows(section(&folder.read("run/report.html"), "Observed and expected counts"))[1][2..4],
        ["1", "–"]
    );
}

#[test]
fn mistakes_are_quoted_and_counted_and_transitions_run_from_row_to_column() {
    let folder = Folder::with_crf("chain-crf", "train.txt", &"the DET\ndog NOUN\n\n".repeat(5));
    folder.write("test.txt", "the DET\ndog NOUN\n\n".repeat(9000) + "the DET\nunseen VERB\n");
    folder.run("--config job.toml --set data.test=test.txt", 0);
    let page = folder.read("run/report.html");
    assert_mentions(
        &shown(section(&page, "Some mistakes")),
        &["instance 9001theDETunseenNOUNVERB"],
    );
    let confusion = rows(section(&page, "Confusion matrix"));
    assert_eq!(
        confusion,
        [["DET", "9001", "", ""], ["NOUN", "", "9000", ""], ["VERB", "", "1", ""]]
    );
    let (drawn, table) = (rows(section(&page, "Transitions")), folder.table("run/weights.csv"));
    for (cell, pair) in [(&drawn[0][2], ",DET,NOUN"), (&drawn[1][1], ",NOUN,DET")] {
        assert_close(cell.parse().unwrap(), table[pair], 0.05);
    }
}

/// Each pixel of a section's pictures, row by row, from -1 to 1.
fn pictures(section: &str) -> Vec<Vec<f64>> {
    let decode = |text: &str| {
        let bytes = BASE64_STANDARD.decode(text).unwrap();
        let mut reader = png::Decoder::new(std::io::Cursor::new(bytes)).read_info().unwrap();
        let mut indices = vec![0; reader.output_buffer_size().unwrap()];
        assert_eq!(reader.next_frame(&mut indices).unwrap().width, 3);
        indices
            .iter()
            .map(|&index| f64::from(index & 127) / if index > 127 { -127.0 } else { 127.0 })
            .collect()
    };
    between(section, "base64,", "\"").into_iter().map(decode).collect()
}

#[test]
fn pixels_are_drawn_where_the_job_says() {
    // With two rows of three, numbered down the columns, the second pixel is at the bottom left.
    for (rows, categorical) in
        [("a,0,1,0,0,0,0\nb,0,0,1,0,0,1\n", false), ("a,1,2,1,1,1,1\nb,1,1,2,1,1,2\n", true)]
    {
        let folder =
            Folder::with_crf("logistic", "train.csv", &format!("label,p1,p2,p3,p4,p5,p6\n{rows}"));
        let job = format!(
            "--config job.toml --set data.test=train.csv --set data.categorical={categorical} --set image.order=columns --set image.rows=2"
        );
        folder.run(&format!("{job} --set image.columns=3"), 0);
        let page = folder.read("run/report.html");
        assert_eq!(
            pictures(section(&page, "Predictions")),
            [[0.0, 0.0, 0.0, 1.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0, 0.0, 1.0]]
        );
        let signs = Vec::from_iter(
            pictures(section(&page, "Weights as pictures"))[0].iter().map(|value| value.round()),
        );
        assert_eq!(signs, [0.0, 1.0, 0.0, -1.0, 0.0, 1.0]);
        assert_mentions(
            &folder.run(&format!("check {job} --set image.columns=2"), 2).1,
            &["outside an image of 2 by 2", "image.rows"],
        );
    }
}

#[test]
fn sweeps_and_comparisons_have_their_plots_and_a_comparison_spares_a_runs_page() {
    let folder = Folder::new();
    let job = in_repository("configs/exams.toml");
    folder.run(
        &format!("--config {job} --output run --set sweep.train.l2=[10,0.5] --set sweep.folds=2"),
        0,
    );
    let page = folder.read("run/report.html");
    assert_self_contained(&page);
    let ticks = Vec::from_iter(
        between(section(&page, "Sweep"), "<text", "</text>")
            .into_iter()
            .map(|text| shown(&format!("<{text}")).trim().to_string()),
    );
    assert_eq!(ticks[ticks.len() - 2..], ["0.5", "10"]);
    assert_eq!(
        rows(section(&page, "Sweep")).iter().filter(|row| row[0].ends_with("best")).count(),
        1
    );

    let folder = Folder::smokers();
    let compare = "gradient --config job.toml --methods enumerate,gibbs --samples 200,800 --repeats 2 --output run";
    folder.run(compare, 0);
    assert_self_contained(&folder.read("run/report.html"));
    assert_eq!(folder.read("run/report.html").matches("<svg").count(), 2);
    folder.run("--config job.toml", 0);
    folder.run(compare, 0);
    assert_mentions(&folder.read("run/report.html"), &["<h2>Rules"]);
    assert_mentions(&folder.read("run/comparison.html"), &["Against the exact gradient"]);
}

#[test]
fn many_labels_with_long_names_leave_the_page_small() {
    let long = "<".repeat(3000);
    let token = |number: usize| {
        format!(
            "{long}{number}\t{}\n",
            Vec::from_iter((0..9).map(|copy| format!("{long}{number}-{copy}"))).join("\t")
        )
    };
    let folder =
        Folder::with_crf("chain-crf", "train.crfsuite", &String::from_iter((0..100).map(token)));
    folder.run("--config job.toml --set data.test=train.crfsuite --set train.max_iterations=2", 0);
    let page = folder.read("run/report.html");
    assert_self_contained(&page);
    assert_mentions(&page, &["48 of 100 labels", "Not converged", "Raise train.max_iterations"]);
}
