//! In every reader, a file as people save it gives the clean file's result, or a message that says why not.

use std::io::Write;

use flate2::write::GzEncoder;
use markov_trainer::gradient;

use crate::support::{Folder, assert_mentions};

const RULES: &str = "Größe(dog, size)\nBarks(dog)\n0.5 Größe(x, +s) => Barks(x)\n0 Barks(x)\n";
const NETWORK: &str = "model.kind = 'mln'\nmodel.rules = 'rules.mln'\nmodel.query = 'Barks'";
const TABLES: &str =
    "[tables.dogs]\n'Größe' = ['id', 'größe']\nBarks = { arguments = ['id'], truth = 'barks' }";
const CHAIN: &str = "model.kind = 'chain-crf'";

/// Each file, and whether an empty line in it means something.
const FILES: [(&str, &str, bool); 10] = [
    ("rules.mln", RULES, false),
    ("facts.db", "Größe(Zoë, Klein)\nBarks(Zoë)\nGröße(犬, Groß)\n", false),
    ("dogs.csv", "id,größe,barks\nZoë,klein,1.0\n犬,groß,no\n", false),
    ("rows.csv", "word,größe,kind,label\n1,1.5,é,A\n1,-2,犬,Ж\n2,0.25,é,A\n", false),
    ("columns.txt", "Zoë N A\n犬 V Ж\n\nrun V A\n", true),
    ("words.template", "U0:%x[0,0]\nU1:%m[0,1,\"é?.\"]\nB\n", false),
    ("data.crfsuite", "A\tw=Zoë\tn:1.5\nЖ\tw=犬\n\nA\tw=犬\n", true),
    ("data.conllu", "# é\n1\tZoë\t_\tA\t_\t_\t0\t_\t_\t_\n2\t犬\t_\tЖ\t_\t_\t1\t_\t_\t_\n", true),
    ("data.jsonl", "{\"features\": [[\"Zoë\"], {\"犬\": 2}], \"labels\": [\"A\", \"Ж\"]}\n", false),
    ("weights.csv", "feature,label_1,weight\nw=Zoë,A,0.5\nw=犬,Ж,-1.25\n", false),
];

/// A folder with all the files, and a job that reads this one.
fn reading(file: &str) -> Folder {
    let (data, settings) = match file {
        "rules.mln" | "facts.db" | "job.toml" => ("facts.db", NETWORK.into()),
        "dogs.csv" => (file, format!("{NETWORK}\n{TABLES}")),
        "rows.csv" => (file, format!("{CHAIN}\ndata.sequence = 'word'\ndata.categorical = 'kind'")),
        "words.template" => ("columns.txt", format!("{CHAIN}\nmodel.template = '{file}'")),
        "weights.csv" => ("data.crfsuite", format!("{CHAIN}\ntrain.init = '{file}'")),
        _ => (file, CHAIN.into()),
    };
    let folder = Folder::new();
    FILES.iter().for_each(|(name, text, _)| folder.write(name, text));
    folder.write("job.toml", format!("# Größe\ndata.train = '{data}'\n{settings}\n"));
    folder
}

/// The weights' names, in lower case, with the gradient; or the error.
fn outcome(folder: &Folder) -> String {
    match gradient(&folder.job(&[]), false, &|_| {}) {
        Ok(found) => format!("{:?} {:?}", found.names, found.gradient).to_lowercase(),
        Err(error) => error.to_string(),
    }
}

type Saving = (&'static str, fn(&str) -> Vec<u8>);

#[track_caller]
fn assert_read_alike(file: &str, savings: &[Saving]) {
    let folder = reading(file);
    let (text, clean) = (folder.read(file), outcome(&folder));
    assert!(clean.starts_with('['), "{clean}");
    for (name, save) in savings {
        folder.write(file, save(&text));
        assert_eq!(outcome(&folder), clean, "{file} with {name}");
    }
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
}

#[test]
fn line_ends_encodings_and_stray_spaces_do_not_matter() {
    for (file, _, has_sequences) in FILES.into_iter().chain([("job.toml", "", false)]) {
        let mut savings: Vec<Saving> = vec![
            ("CRLF", |text| text.replace('\n', "\r\n").into()),
            ("a byte-order mark", |text| format!("\u{feff}{text}").into()),
            ("UTF-16LE", |text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes)),
            ("UTF-16BE", |text| utf16(text, u16::to_be_bytes)),
            ("no last newline", |text| text.trim_end().into()),
            ("trailing spaces", |text| text.replace('\n', "  \n").into()),
            ("empty rows around", |text| format!("\n \n{text}\n\t\n").into()),
        ];
        // TOML forbids a lone CR.
        if file != "job.toml" {
            savings.push(("CR", |text| text.replace('\n', "\r").into()));
        }
        if !has_sequences {
            savings.push(("empty rows between", |text| text.replace('\n', "\n\n").into()));
        }
        assert_read_alike(file, &savings);
    }
}

#[test]
fn tables_may_come_from_any_spreadsheet() {
    let savings: [Saving; 8] = [
        ("semicolons", |text| text.replace(',', ";").into()),
        ("decimal commas", |text| text.replace(',', ";").replace('.', ",").into()),
        ("tabs and decimal commas", |text| text.replace(',', "\t").replace('.', ",").into()),
        ("padded cells", |text| text.replace(',', " , ").into()),
        ("a title", |text| format!("Export of May,,\n,,\n{text}").into()),
        ("a separator line", |text| format!("sep=;\n{}", text.replace(',', ";")).into()),
        ("minus signs", |text| text.replace('-', "−").into()),
        ("capitals in the header", |text| {
            let (header, rows) = text.split_once('\n').unwrap();
            format!("{}\n{rows}", header.to_uppercase().replace("SS", "ß")).into()
        }),
    ];
    for file in ["dogs.csv", "rows.csv", "weights.csv"] {
        assert_read_alike(file, &savings);
    }
}

#[test]
fn files_may_be_joined_end_to_end() {
    let header_again: Saving = ("the header again", |text| {
        let lines = Vec::from_iter(text.lines());
        format!("{}\n{}\n\u{feff}{0}\n{}", lines[0], lines[1], lines[2..].join("\n")).into()
    });
    for file in ["dogs.csv", "rows.csv"] {
        assert_read_alike(file, &[header_again]);
    }
    let marked: Saving = ("a second mark", |text| text.replace("\n\n", "\n\n\u{feff}").into());
    for file in ["columns.txt", "data.crfsuite"] {
        assert_read_alike(file, &[marked]);
    }
}

#[test]
fn compressed_files_are_read() {
    let folder = reading("facts.db");
    let clean = outcome(&folder);
    let mut compressed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    compressed.write_all(folder.read("facts.db").as_bytes()).unwrap();
    folder.write("facts.db.gz", compressed.finish().unwrap());
    folder.edit_job(".db", ".db.gz");
    assert_eq!(outcome(&folder), clean);
}

#[test]
fn another_encoding_is_refused_at_its_line() {
    for (file, text, _) in FILES {
        let folder = reading(file);
        let line = text.lines().position(|line| !line.is_ascii()).unwrap() + 1;
        let latin = text.chars().map(|character| u8::try_from(character).unwrap_or(0xff));
        folder.write(file, Vec::from_iter(latin));
        assert_mentions(&outcome(&folder), &[&format!("{file}:{line}:"), "save the file as UTF-8"]);
    }
}

#[test]
fn a_point_among_decimal_commas_is_not_guessed() {
    let folder = reading("rows.csv");
    folder.write("rows.csv", "word;größe;kind;label\n1;1,5;a;A\n1;1.250;b;B\n");
    assert_mentions(&outcome(&folder), &["rows.csv:3:", "`1.250` may group thousands"]);
}

/// What a model trained on `file` prints, and says, about these contents of it.
fn predictions<const COUNT: usize>(file: &str, texts: [&str; COUNT]) -> [(String, String); COUNT] {
    let folder = reading(file);
    folder.train(&[]);
    texts.map(|text| {
        folder.write(file, text);
        folder.run(&format!("predict --model run {file}"), 0)
    })
}

#[test]
fn columns_may_change_places_for_prediction() {
    let [clean, moved] =
        predictions("dogs.csv", ["id,größe\nRex,klein\n", "Gro\u{308}ße;note;ID\nklein;x;Rex\n"]);
    assert_eq!(clean.0, moved.0);
    assert!(!clean.1.contains("warning"), "{}", clean.1);

    let texts = ["word,größe,kind\n1,2,é\n1,-3,犬\n", "KIND,größe,word\né,2,1\n犬,-3,1\n"];
    for (output, _) in predictions("rows.csv", texts) {
        let labels = Vec::from_iter(output.lines().filter_map(|line| line.rsplit(',').next()));
        assert_eq!(labels, ["predicted", "A", "Ж"]);
    }
}

#[test]
fn categories_that_are_new_or_spelt_two_ways_are_pointed_out() {
    let [(_, new)] = predictions("dogs.csv", ["id,größe\nRex,riesig\nFido,klein\n"]);
    assert_mentions(
        &new,
        &["1 value(s) that the model has no weight for", "`\"riesig\"` in Größe"],
    );

    let folder = reading("dogs.csv");
    folder.write("dogs.csv", "id,größe,barks\nA,Élevé,1\nB,E\u{301}leve\u{301},0\nC,ÉLEVÉ,0\n");
    assert_mentions(&folder.train(&[]).summary.warnings.concat(), &["2 id(s) spelt almost"]);
}

#[test]
fn with_semicolons_a_mark_is_decimal_only_if_some_number_shows_that() {
    let folder = reading("rows.csv");
    let with = |numbers: [&str; 2]| {
        let [one, other] = numbers;
        folder.write("rows.csv", format!("word;größe;kind;label\n1;{one};a;A\n1;{other};b;B\n"));
        outcome(&folder)
    };
    for numbers in [["906", "1.827"], ["906", "1,827"], ["0.5", "1,827"]] {
        assert_mentions(&with(numbers), &["rows.csv:3:", "may group thousands"]);
    }
    let clean = with(["0.5", "1.8270"]);
    assert_eq!([with(["0.5", "1.827"]), with(["0,5", "1,827"])], [clean.clone(), clean]);
}

#[test]
fn ids_without_their_zeros_and_values_without_their_quotes_are_pointed_out() {
    let folder = reading("dogs.csv");
    let warnings = || folder.train(&[]).summary.warnings.concat();
    folder.write("dogs.csv", "id,größe,barks\n007,klein,1\n7,groß,0\n");
    assert_mentions(&warnings(), &["`7` for `007`"]);
    folder.write("dogs.csv", "id,größe,barks\n007,klein,1\n8,groß,0\n");
    for (argument, is_doubted) in
        [("klein", true), ("\"klein\"", false), ("+klein", false), ("any", false)]
    {
        folder.write("rules.mln", RULES.replace("+s", argument));
        assert_eq!(
            warnings().contains("rules.mln:3: `klein` is a variable"),
            is_doubted,
            "{argument}"
        );
    }
}

#[test]
fn a_category_in_another_case_is_pointed_out_by_every_command() {
    let folder = Folder::with_crf("logistic", "rows.csv", "plan,label\nPro,A\nBasic,B\n");
    let warnings = |command: &str| folder.run(&format!("{command} -q"), 0).1;
    let train = "--config job.toml --set data.categorical=true";
    folder.write("new.csv", "plan,label\nGold,A\nPro,A\n");
    assert_eq!(warnings(train) + &warnings("predict --model run new.csv"), "");
    folder.write("new.csv", "plan,label\nPro,B\npro.,A\n");
    let on_both = format!("{train} --set data.train=new.csv");
    for command in ["predict --model run new.csv", "evaluate --model run new.csv", &on_both] {
        assert_mentions(&warnings(command), &["`plan:pro.`", "`plan:Pro`"]);
    }
}

#[test]
fn ignored_columns_are_as_if_absent_and_a_tsv_file_must_say_what_it_is() {
    let clean = Folder::with_crf("logistic", "rows.csv", "x,label\n1,A\n2,B\n").train(&[]);
    let text = "ID\tx\tdate\tlabel\n7\t1\t2024-01-31\tA\n8\t2\t\tB\n";
    let folder = Folder::with_crf("logistic", "rows.tsv", text);
    assert_mentions(&folder.run("--config job.toml", 2).1, &["rows.tsv", "data.format"]);
    let table = "--config job.toml --set data.format=csv";
    assert_mentions(&folder.run(table, 2).1, &["`ignore = [\"date\"]`"]);
    assert_mentions(&folder.run(&format!("{table} --set data.ignore=dat"), 2).1, &["`date`?"]);
    assert_eq!(folder.train(&["data.format=csv", "data.ignore=id,date"]).weights, clean.weights);
    folder.run("--config run/job.toml --output again", 0);
    folder.run("predict --model again rows.tsv --output new.csv.gz", 0);
    assert_eq!(folder.json("evaluate --model again new.csv.gz --json")["tokens"], 2);
}
