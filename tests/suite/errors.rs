//! A bad job or input gives a located message and exit status 2, and changes nothing.

use std::fs;
use std::path::PathBuf;

use markov_trainer::{Inference, Method};

use crate::support::{Folder, METHODS, assert_mentions, predict};

const DECLARATIONS: &str = "Red(box)\nBig(box)\nOwns(person, box)\n";

fn snapshot(folder: &Folder) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = fs::read_dir(folder.path("run")).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
    files.sort();
    files
}

/// Trains a sound job, spoils it, and expects a refusal that leaves the first results in place.
#[track_caller]
fn refused(spoil: impl Fn(&Folder), arguments: &str, expected: &[&str]) {
    let folder = Folder::with_job(
        &format!("{DECLARATIONS}Red(x) => Big(x)\n"),
        "Red(B1)\nBig(B2)\nOwns(Ann,B1)\n",
    );
    folder.run("--config job.toml", 0);
    let before = snapshot(&folder);
    spoil(&folder);
    for command in ["", "check "] {
        let (output, message) = folder.run(&format!("{command}--config job.toml{arguments}"), 2);
        assert_mentions(&message, expected);
        assert_mentions(&message, &["error: ", "help: "]);
        assert_eq!((output.as_str(), &snapshot(&folder)), ("", &before));
    }
}

#[test]
fn faults_in_rules() {
    let deep = format!("{}Red(x){}", "(".repeat(5000), ")".repeat(5000));
    let cases: [(&str, &[&str]); 17] = [
        ("Red(x) => ^ Big(x)", &["rules.mln:4:11", "expected an atom"]),
        ("(Red(x) v Big(x)\nBig(x)", &["rules.mln:4:1", "never closed"]),
        ("Red(x) Big(x)", &["rules.mln:4:8", "connective"]),
        ("Red(x) & Big(x)", &["rules.mln:4:8", "write `^`"]),
        ("Red(x) -> Big(x)", &["rules.mln:4:8", "`=>`"]),
        ("1,5 Red(x)", &["rules.mln:4:1", "decimal comma"]),
        ("1e999 Red(x)", &["rules.mln:4:1", "too large"]),
        ("1.5 Red(x).", &["rules.mln:4:11", "both a weight"]),
        ("Owns(x,y) => Owns(y,x)", &["rules.mln:4:19", "type error", "`person`", "`box`"]),
        ("Red(x) => Bgi(x)", &["rules.mln:4:11", "unknown predicate `Bgi`", "did you mean `Big`"]),
        (
            "Red(x) => Big(x)\nRde(x)",
            &["rules.mln:5:1", "unknown predicate `Rde`", "did you mean `Red`"],
        ),
        ("Red(x,y) v Big(x)", &["rules.mln:4:1", "takes 1 argument"]),
        ("EXIST y Owns(+y,x)", &["rules.mln:4:1", "`+y`", "quantifier"]),
        ("#include \"code.cpp\"", &["rules.mln:4:1", "#include"]),
        (
            "Big(x)\nRed(x) => Big(x).",
            &["rules.mln:5", "training data breaks", "!Red(B1) v Big(B1)"],
        ),
        ("", &["rules.mln", "no weights to learn"]),
        (&deep, &["rules.mln:4:", "nests more than"]),
    ];
    for (rule, expected) in cases {
        refused(
            |folder| folder.write("rules.mln", format!("{DECLARATIONS}{rule}\n")),
            "",
            expected,
        );
    }
}

#[test]
fn faults_in_facts() {
    let cases: [(&[u8], &[&str]); 7] = [
        (
            b"Red(B1)\r\nBig(B1)\r\n!Red(B1)",
            &["facts.db:3:1", "contradictory", "Red(B1)", "facts.db:1"],
        ),
        (b"Red(B1)\nred(B2)", &["facts.db:2:1", "unknown predicate `red`", "did you mean `Red`"]),
        (b"Owns(Ann)", &["facts.db:1:1", "takes 2 argument"]),
        (b"Red(b1)", &["facts.db:1:5", "lower-case"]),
        (b"Owns(Ann;B1)", &["facts.db:1:9", "commas"]),
        (b"Red(Caf\xe9)", &["facts.db", "UTF-8"]),
        (b"// nothing", &["facts.db", "no ground atoms"]),
    ];
    for (facts, expected) in cases {
        for key in ["train", "test"] {
            refused(
                |folder| folder.write("facts.db", facts),
                &format!(" --set data.{key}=facts.db"),
                expected,
            );
        }
    }
    refused(|_| {}, " --set data.train=absent.db", &["absent.db", "cannot read"]);
}

#[test]
fn faults_in_the_job() {
    let cases: [(&str, &[&str]); 7] = [
        (
            "[train]\nmax_iteration = 5",
            &["job.toml:8:1", "unknown key", "did you mean `train.max_iterations`"],
        ),
        ("l2 = 1", &["job.toml:7:1", "unknown key `data.l2`", "did you mean `train.l2`"]),
        ("[train]\nl2 = \"0,5\"", &["job.toml:8:1", "train.l2", "with a point"]),
        ("[train]\nl2 = -1", &["job.toml:8:1", "zero or more"]),
        ("[train]\nl2 = nan", &["job.toml:8:1", "train.l2"]),
        ("[train]\nobjective = likelihood", &["job.toml:8:13", "quote text"]),
        ("[inference]\nmethod = 'gibs'", &["job.toml:8:1", "\"gibbs\""]),
    ];
    for (lines, expected) in cases {
        refused(|folder| folder.write("job.toml", folder.read("job.toml") + lines), "", expected);
    }
    refused(|_| {}, " --set train.L2=1", &["--set train.L2=1", "did you mean `train.l2`"]);
    refused(|_| {}, " --set model.query=Bigg", &["--set model.query", "did you mean `Big`"]);

    refused(
        |folder| folder.write("job.toml", "[model]\nkind = 'mln'"),
        "",
        &["job.toml", "`model.rules` is missing"],
    );
}

#[test]
fn results_never_replace_inputs() {
    refused(|_| {}, " --output .", &["would replace job.toml"]);
    refused(|_| {}, " --output train.db", &["would replace train.db"]);
    refused(|_| {}, " --set model.rules=run/learned.mln", &["would replace run/learned.mln"]);

    let folder = Folder::smokers();
    assert_mentions(
        &folder.run("--config job.toml --output train.db/run", 2).1,
        &["cannot write in this folder"],
    );
    folder.run("--config job.toml", 0);
    let facts = folder.read("train.db");
    folder.run("predict --model run train.db --output train.db", 2);
    assert_eq!(folder.read("train.db"), facts);
    folder.run("predict --model run train.db --output run/model.bin", 2);
    folder.run("--config run/job.toml", 0);
}

#[test]
fn a_users_own_files_with_the_names_of_results_are_set_aside() {
    for overwrite in ["", " --overwrite"] {
        let folder = Folder::smokers();
        let mine = folder.read("job.toml");
        folder.write("other.toml", &mine);
        let (_, notice) = folder.run(&format!("--config other.toml --output .{overwrite}"), 0);
        assert_mentions(&notice, &["earlier/1", "would replace job.toml"]);
        assert_eq!(folder.read("earlier/1/job.toml"), mine);
    }
}

#[test]
fn conflicts_among_hard_rules_name_the_rules() {
    for method in METHODS {
        let fail = |rules: &str, facts| {
            let inference = Inference { method, ..Inference::default() };
            predict(&format!("{DECLARATIONS}{rules}"), &["Red", "Big"], facts, inference)
                .unwrap_err()
                .to_string()
        };
        let message = fail("Red(x).\nBig(x).\n!Red(x).", "Owns(Ann,B1)");
        assert_mentions(
            &message,
            &["`Red(x).` at rules.mln:4", "`!Red(x).` at rules.mln:6", "Red(B1)"],
        );
        assert!(!message.contains("Big"));
        assert_mentions(
            &fail("Owns(p,x) => Big(x).", "Owns(Ann,B1) !Big(B1)"),
            &["rules.mln:4", "facts.db", "x = B1"],
        );
    }
}

#[test]
fn what_cannot_fit_is_refused_by_name() {
    let transitive = "id = {1, ..., 3000}\nSame(id,id)\n1 Same(x,y) ^ Same(y,z) => Same(x,z)";
    let message = predict(transitive, &["Same"], "", Inference::default()).unwrap_err().to_string();
    assert_mentions(&message, &["rules.mln:3", "2.7e10"]);

    let wide = "id = {1, ..., 3000}\nLink(id,id,id)\n1 Link(x,y,z)";
    assert_mentions(
        &predict(wide, &["Link"], "", Inference::default()).unwrap_err().to_string(),
        &["rules.mln:2", "2.7e10"],
    );

    let clique = "id = {1, ..., 50}\nRed(id)\n1 Red(x) => Red(y)";
    let inference = Inference { method: Method::Enumerate, ..Inference::default() };
    assert_mentions(
        &predict(clique, &["Red"], "", inference).unwrap_err().to_string(),
        &["Red(1)", "49 other", "auto"],
    );
    let inference = Inference { method: Method::CliqueTree, ..Inference::default() };
    assert_mentions(
        &predict(clique, &["Red"], "", inference).unwrap_err().to_string(),
        &["Red(1)", "49 other", "clique tree", "16777216 cells", "auto"],
    );
}
