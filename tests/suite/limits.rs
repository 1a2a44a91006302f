//! Past each limit that docs/limits.md states, the refusal is clear and comes within a small memory.
#![cfg(target_os = "linux")]

use std::io::Write;
use std::process::Command;

use flate2::write::GzEncoder;

use crate::support::{Folder, assert_mentions};

/// Checks the folder's job with 400 MB of address space, and expects a refusal.
#[track_caller]
fn refused(folder: &Folder, settings: &str, expected: &[&str]) {
    let script =
        format!("ulimit -v 400000; exec \"$0\" check --config job.toml --threads 1 {settings}");
    let output = Command::new("sh")
        .args(["-c", &script, env!("CARGO_BIN_EXE_trainer")])
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{expected:?}: {message}");
    assert_mentions(&message, expected);
}

fn joined(count: usize, between: &str, part: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(part)).join(between)
}

/// Ten gigabytes of this text, compressed a megabyte at a time.
fn bomb(text: &str) -> Vec<u8> {
    let mut member = GzEncoder::new(Vec::new(), flate2::Compression::default());
    member.write_all(text.repeat(1_000_000 / text.len()).as_bytes()).unwrap();
    member.finish().unwrap().repeat(10_000)
}

#[test]
fn formulas() {
    let nested = joined(25, "", |level| format!("(EXIST y{level} R(x,y{level}) <=> "));
    let cases = [
        (format!("{}P(x)", "!".repeat(101)), "nests more than 100"),
        (joined(30_000, " v ", |_| "P(x)".into()), "more than 100000 names"),
        (joined(257, " v ", |_| "(EXIST x P(x))".into()), "more than 256 quantified"),
        (joined(257, " v ", |at| format!("P(C{at})")), "too intricate"),
        (joined(14, " <=> ", |at| format!("P(C{at})")), "too intricate"),
        (
            nested.replace("R(x,", "R(y0,")
                + &joined(25, " ^ ", |at| format!("P(y{at})"))
                + &")".repeat(25),
            "too intricate",
        ),
        ("u = {1, ..., 10000001}".into(), "constants to more than 1024000"),
        ("u = {1, ..., 9, 100, ..., 1024095}".into(), "constants to more than 1024000"),
        (joined(129, " v ", |at| format!("R(x{at},y{at})")), "more than 256 variables"),
        ("2e12 P(x)".into(), "weight is too large"),
        (joined(21, " v ", |_| "*P(x)".into()), "stands for 2.1e6 rules"),
    ];
    for (rule, cause) in cases {
        let folder = Folder::with_job(&format!("P(t)\nR(t,t)\n{rule}\n"), "P(A)");
        refused(&folder, "", &["rules.mln:3:", cause]);
    }
    for rule in [
        joined(10, " v ", |at| format!("P(A{at}) ^ P(B{at})")),
        joined(60, " <=> ", |_| "P(x)".into()),
    ] {
        let folder = Folder::with_job(&format!("P(t)\n{rule}\n"), "P(A)");
        refused(&folder, "--set model.semantics=alchemy", &["rules.mln:2:", "1000 clauses"]);
    }
}

#[test]
fn copies_count_over_all_rules() {
    let folder =
        Folder::with_job("t = {1, ..., 280}\nR(t,t)\nR(+x,x)\nR(+x,+y)\nR(+y,+x)\n", "R(1,1)");
    refused(&folder, "", &["rules.mln:5:", "81920 in all"]);
}

#[test]
fn exact_methods_and_wide_quantifiers() {
    let folder = Folder::with_job("t = {1, ..., 37}\nP(t)\nP(x) => P(y)\n", "P(1)");
    refused(&folder, "--set inference.method=enumerate", &["at most 36"]);
    refused(&folder, "--set inference.method=clique-tree", &["16777216 cells"]);
    let folder = Folder::with_job("t = {1, ..., 2000}\nR(t,t)\nEXIST x,y R(x,y)\n", "R(1,1)");
    refused(&folder, "", &["rules.mln:3:", "ground clauses need more"]);
}

#[test]
fn settings_values_and_templates() {
    let folder = Folder::with_crf("chain-crf", "data.txt", "a A\nb B\n");
    let values = joined(101, ",", |at| at.to_string());
    let grid = format!("--set sweep.train.l1=[{values}] --set sweep.train.l2=[{values}]");
    refused(&folder, &grid, &["more than 10000 trials"]);
    refused(&folder, "--set image.rows=513 --set image.columns=2", &["image.rows", "512"]);
    for (template, cause) in
        [("U:%x[32768,0]".into(), "32767"), (format!("U:%m[0,0,\"{}\"]", "a".repeat(257)), "256")]
    {
        folder.write("template", template);
        refused(&folder, "--set model.template=template", &["template:1:", cause]);
    }
    refused(&Folder::with_crf("logistic", "data.csv", "x,label\n2e15,a\n1,b"), "", &["1e15"]);
    let deep = format!(r#"{{"features": [{}]}}"#, r#"{"a":"#.repeat(100_000));
    refused(
        &Folder::with_crf("chain-crf", "data.jsonl", &deep),
        "",
        &["data.jsonl:1", "recursion"],
    );
}

#[test]
fn includes() {
    let folder = Folder::with_job("#include \"0.mln\"", "");
    for file in 0..40 {
        folder.write(&format!("{file}.mln"), format!("#include \"{}.mln\"", file + 1));
    }
    refused(&folder, "", &["31.mln:1:", "more than 32 deep"]);
}

#[test]
fn groundings() {
    for (rule, expected) in [
        ("S(t,t,t)\nS(x,y,z) v P(x)", ["rules.mln:3:", "8.0e9 ground atoms"]),
        ("P(x) v P(y) v P(z)", ["rules.mln:3:", "ground clauses need more"]),
        ("a < b ^ b < c ^ c < d ^ d < e => P(a)", ["rules.mln:3:", "groundings to visit"]),
    ] {
        let folder = Folder::with_job(&format!("t = {{1, ..., 2000}}\nP(t)\n{rule}\n"), "P(1)");
        refused(&folder, "", &expected);
    }
}

#[test]
fn labels_weights_and_factors() {
    let tokens = |count| joined(count, "\n", |at| format!("L{at}\tw{at}"));
    let folder = Folder::with_crf("chain-crf", "data.crfsuite", &tokens(4097));
    refused(&folder, "", &["data.crfsuite", "4097 labels"]);
    let folder = Folder::with_crf("logistic", "data.crfsuite", &tokens(100_000));
    refused(&folder, "", &["data.crfsuite", "1.0e10 weights"]);

    let graph = |nodes: usize, factors: String| {
        let features = joined(nodes, ",", |_| "[]".into());
        let labels = joined(nodes, ",", |node| (node % 2).to_string());
        let line =
            format!(r#"{{"features":[{features}],"labels":[{labels}],"factors":[{factors}]}}"#);
        Folder::with_crf("graph-crf", "data.jsonl", &line)
    };
    let factor = |nodes: Vec<usize>| format!(r#"{{"nodes":{nodes:?},"features":["f"]}}"#);
    refused(&graph(25, factor((0..25).collect())), "", &["2 labels on 25 node(s)"]);
    let pairs =
        joined(39, ",", |one| joined(39 - one, ",", |step| factor(vec![one, one + step + 1])));
    refused(&graph(40, pairs), "--set inference.method=clique-tree", &["data.jsonl", "clique"]);
}

#[test]
fn decompressed_size() {
    let folder = Folder::with_job("P(t)\nP(x)", "");
    folder.write("train.db.gz", bomb("\n"));
    refused(&folder, "--set data.train=train.db.gz", &["train.db.gz", "longer than the 102 MB"]);

    let folder = Folder::with_crf("chain-crf", "data.jsonl.gz", "");
    folder.write("data.jsonl.gz", bomb("a"));
    refused(&folder, "", &["data.jsonl.gz:1", "longer than the 102 MB"]);

    let folder = Folder::with_crf("logistic", "data.crfsuite.gz", "");
    folder.write("data.crfsuite.gz", bomb("A\tx:2\n\n"));
    refused(&folder, "", &["data.crfsuite.gz", "needs more than the 136 MB"]);
}
