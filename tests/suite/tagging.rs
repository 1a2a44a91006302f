//! Explaining and streaming the labels of a CRF.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Folder, assert_close, assert_mentions};

/// A model with just these rows of `feature,label_1,label_2,weight`, in the folder `run`.
fn model(kind: &str, file: &str, data: &str, weights: &str, overrides: &[&str]) -> Folder {
    let folder = Folder::with_crf(kind, file, data);
    folder.write("init.csv", format!("feature,label_1,label_2,weight\n{weights}"));
    let init = folder.setting("train.init", "init.csv");
    folder.train(&[&[&init, "train.tolerance=1e9"], overrides].concat());
    folder
}

fn explanation(runner_up: &str, margin: f64, reasons: &[(&str, f64)]) -> Value {
    let reasons = reasons.iter().map(|(name, value)| json!({"name": name, "contribution": value}));
    json!({"runner_up": runner_up, "margin": margin, "reasons": Value::from_iter(reasons)})
}

#[test]
fn a_chain_is_explained_by_its_features_and_both_transitions() {
    let weights = "x,A,,2\nx,B,,0.5\ny,B,,4\ny,C,,3\nz,B,,-0.25\n,A,B,1\n,B,C,0.5\n,B,A,0.125\n";
    let folder = model("chain-crf", "data.crfsuite", "A\tx\nB\ty\nC\tz\n", weights, &[]);
    folder.write(
        "new.jsonl",
        r#"{"features": [["x", "x"], {"y": 1, "z": 3}, ["x"]], "labels": [null, "C", null]}"#,
    );
    let explained = |options| folder.json(&format!("predict --model run new.jsonl {options}"));
    let found = explained("--explain");
    assert_eq!(found["predicted"], json!(["A", "B", "A"]));
    let middle = [("y", 1.0), ("[A B]", 1.0), ("z", -0.75), ("[B A]", 0.125)];
    let found = found["explanations"].as_array().unwrap();
    assert_eq!(found[0], explanation("B", 4.0, &[("x", 3.0), ("[A B]", 1.0)]));
    assert_eq!(found[1], explanation("C", 1.375, &[middle[1], middle[0], middle[2], middle[3]]));
    assert_eq!(found[2], explanation("B", 1.625, &[("x", 1.5), ("[B A]", 0.125)]));
    // A label that was kept against the model's will has a negative margin.
    let kept = explained("--explain=1 --keep-labels");
    assert_eq!(kept["explanations"][1], explanation("B", -1.375, &[("[A C]", -1.0)]));
}

#[test]
fn a_graph_is_explained_by_its_factors_and_indicators() {
    let graph = json!({
        "features": [["x"], [], []], "labels": ["A", "B", "B"],
        "factors": [{"nodes": [1, 0], "features": {"e": 2}}],
        "indicators": [{"nodes": [1, 2], "labels": ["B", "B"], "name": "both"},
                       {"nodes": [0, 2], "labels": ["A", "A"], "name": "ends"}],
    });
    let weights = "x,A,,3\ne,B,A,1\ne,A,A,0.25\ne,B,B,0.5\nboth,,,0.75\nends,,,0.5\n";
    let folder = model("graph-crf", "data.jsonl", &graph.to_string(), weights, &[]);
    let expected = [
        explanation("B", 4.0, &[("x", 3.0), ("e [B A]", 1.0)]),
        explanation("A", 2.25, &[("e [B A]", 1.5), ("both", 0.75)]),
        explanation("A", 0.25, &[("both", 0.75), ("ends", -0.5)]),
    ];
    assert_eq!(
        folder.json("predict --model run data.jsonl --explain")["explanations"],
        json!(expected)
    );
}

#[test]
fn each_format_has_its_own_form_of_explanation() {
    let word = |id, form, label, misc| format!("{id}\t{form}\t_\t{label}\t_\t_\t_\t_\t_\t{misc}\n");
    let conllu = word(1, "a", "A", "_") + &word(2, "b", "B", "_");
    let explained = word(2, "b", "B", "RunnerUp=A:2.000000|Reasons=B:b [A B]:2.000000") + "\n";
    for (file, data, column, expected) in [
        ("data.txt", "a A\nb B\n", 0, "b B B vs:A/+2.000000 B:b_[A_B]/+2.000000 _\n\n"),
        ("data.conllu", &conllu, 1, &explained),
    ] {
        let templates = Folder::new();
        templates.write("template", format!("U:%x[0,{column}]\nB:%x[0,{column}]\n"));
        let template = templates.setting("model.template", "template");
        let folder = model("chain-crf", file, data, "B:b,A,B,2\n", &[&template]);
        let output = folder.run(&format!("predict --model run {file} --explain=2"), 0).0;
        assert!(output.ends_with(expected), "{output}");
    }
    let folder = model("chain-crf", "data.crfsuite", "B\tw\\:1\n\nA\tv\n", "w:1,B,,1\n", &[]);
    let output = folder.run("predict --model run data.crfsuite --explain --nbest 2", 0).0;
    assert_mentions(&output, &["B\tw\\:1\tvs(A):1.000000\twhy(w\\:1):1.000000\n", "A\tw\\:1\n"]);
    let (_, error) = folder.run("predict --model run --explain 3 data.crfsuite", 2);
    assert_mentions(&error, &["--explain=3"]);
}

#[test]
fn labels_and_features_stay_text_in_csv() {
    let data = "=1+1,\"a,b\",<script>,label\n1,1,1,@x\n1,1,1,\"\"\"a,b\"\"\"\n";
    let weights = "'=1+1,'@x,,3\n\"a,b\",'@x,,-2\n<script>,'@x,,1\n";
    let folder = model("logistic", "data.csv", data, weights, &[]);
    let output = folder.run("predict --model run data.csv --explain=4 --marginals", 0).0;
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(output.as_bytes());
    let rows: Vec<Vec<String>> = reader.deserialize().map(Result::unwrap).collect();
    assert_eq!(
        rows[0][..9],
        [
            "'=1+1",
            "a,b",
            "<script>",
            "label",
            "predicted",
            "p(@x)",
            "p(\"a,b\")",
            "runner_up",
            "margin"
        ]
    );
    assert_eq!(rows[1][3..5], ["'@x", "'@x"]);
    assert_eq!(
        rows[1][7..],
        ["\"a,b\"", "2.0", "'=1+1", "3.0", "a,b", "-2.0", "<script>", "1.0", "", ""]
    );
    // In a logistic model the margin is the log odds.
    assert_close(rows[1][5].parse().unwrap(), 1.0 / (1.0 + (-2.0f64).exp()), 1e-12);
}

#[test]
fn several_tables_share_one_header() {
    let folder =
        model("logistic", "data.csv", "x,y,label\n1,0,A\n0,1,B\n", "y,B,,1\nx,B,,-1\n", &[]);
    folder.write("empty.csv", "x,y\n");
    folder.write("other.csv", "Y;X;\n2;1;\n");
    folder.write("wider.csv", "x,y,id\n1,0,7\n");
    let predict = |files: &str, status| folder.run(&format!("predict --model run {files}"), status);
    assert_eq!(
        predict("empty.csv data.csv other.csv empty.csv", 0).0,
        "x,y,label,predicted\n1,0,A,A\n0,1,B,B\n1,2,,B\n"
    );
    assert_eq!(predict("empty.csv empty.csv", 0).0, "x,y,predicted\n");
    assert!(predict("empty.csv other.csv --marginals", 0).0.starts_with("Y;X;"));
    assert_mentions(&predict("data.csv wider.csv", 2).1, &["wider.csv: column 3 (`id`)"]);
}

#[test]
fn files_that_lack_their_last_blank_line_stay_apart() {
    let conllu = "1\ta\t_\tA\t_\t_\t_\t_\t_\t_";
    for (file, line, expected) in [("data.conllu", conllu, conllu), ("data.txt", "a A", "a A A")] {
        let folder = Folder::with_crf("chain-crf", file, line);
        folder.train(&[]);
        for ending in ["", "\n", "\n\n"] {
            folder.write(file, format!("{line}{ending}"));
            let output = folder.run(&format!("predict --model run {file} {file}"), 0).0;
            assert_eq!(output, format!("{expected}\n\n").repeat(2));
        }
    }
}

/// Output that starts before the input ends shows that the input is not held whole.
#[test]
fn endless_input_is_labelled_in_order_until_the_reader_leaves() {
    type Instance = fn(usize) -> String;
    let pad = "x".repeat(2000);
    let formats: [(&str, &str, &str, Instance); 6] = [
        ("chain-crf", "txt", "", |number| format!("n{number}nPAD A\n\n")),
        ("chain-crf", "crfsuite", "", |number| format!("A\tn{number}nPAD\n\n")),
        ("logistic", "crfsuite", "", |number| format!("A\tn{number}nPAD\n")),
        ("chain-crf", "conllu", "", |number| {
            format!("1\tw\tn{number}nPAD\tA\t_\t_\t_\t_\t_\t_\n\n")
        }),
        ("logistic", "csv", "x,label\n", |number| format!("n{number}nPAD,A\n")),
        ("graph-crf", "jsonl", "", |number| {
            format!("{}\n", json!({"features": [[format!("n{number}nPAD")]], "labels": ["A"]}))
        }),
    ];
    for (kind, extension, header, instance) in formats {
        let folder = Folder::with_crf(
            kind,
            &format!("data.{extension}"),
            &(header.to_string() + &instance(0)),
        );
        folder.train(if header.is_empty() { &[] } else { &["data.categorical=true"] });
        let mut command = folder.command("predict --model run - --threads 2");
        let pipes = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = pipes.spawn().unwrap();
        let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        std::thread::scope(|scope| {
            let pad = &pad;
            let writer = scope.spawn(move || {
                input.write_all(header.as_bytes()).unwrap();
                // Far more than the pieces in flight can hold.
                (0..20_000).try_for_each(|number| {
                    input.write_all(instance(number).replace("PAD", pad).as_bytes())
                })
            });
            let lines =
                BufReader::new(output).lines().map(Result::unwrap).skip(header.lines().count());
            let is_gap = |line: &String| line.is_empty() && kind == "chain-crf";
            let lines = lines.filter(|line| !is_gap(line)).take(1500).enumerate();
            assert_eq!(
                lines.filter(|(number, line)| line.contains(&format!("n{number}n"))).count(),
                1500
            );
            assert!(writer.join().unwrap().is_err(), "{kind} {extension}: all the input was read");
        });
        let ended = child.wait_with_output().unwrap();
        assert_eq!((ended.status.code(), &ended.stderr[..]), (Some(0), &b""[..]));
    }
}
