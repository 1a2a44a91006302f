//! Each command of the binary, and the run folder.

use std::fs::{self, File};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Folder, assert_close, assert_mentions};

fn trained() -> Folder {
    let folder = Folder::smokers();
    folder.write("evidence.db", "Friends(A,B)\nSmokes(A)\n");
    folder.run("--config job.toml --set data.test=train.db", 0);
    folder
}

#[test]
fn training_writes_the_run_folder_a_summary_and_plain_progress() {
    let folder = Folder::smokers();
    fs::rename(folder.path("job.toml"), folder.path("mine.toml")).unwrap();
    folder.write("mine.toml", folder.read("mine.toml").replace("output = 'run'", ""));
    let (output, log) = folder.run("--config mine.toml --set data.test=train.db", 0);
    assert_mentions(&output, &["-0.3517", "!Smokes(x) v Cancer(x)", "converged", "cll", "AUC-PR"]);
    assert!(log.contains("grounding\n") && !log.contains(['\r', '\x1b']));

    let mut files: Vec<_> = fs::read_dir(folder.path("runs/mine"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    files.sort();
    assert_eq!(
        files,
        [
            ".lock",
            "checkpoint.bin",
            "history.csv",
            "job.toml",
            "learned.mln",
            "model.bin",
            "report.html",
            "summary.json",
            "weights.csv"
        ]
    );
    let summary: Value = serde_json::from_str(&folder.read("runs/mine/summary.json")).unwrap();
    assert_eq!([&summary["converged"], &summary["weights"]], [&json!(true), &json!(3)]);
    assert_eq!(summary["stop_reason"], "gradient below tolerance");
    assert!(
        [&summary["objective"], &summary["seconds"]["total"], &summary["test"]["auc_pr"]]
            .iter()
            .all(|value| value.is_f64())
    );
    assert_eq!(summary["iterations"], folder.read("runs/mine/history.csv").lines().count() - 2);
    assert!(
        folder
            .read("runs/mine/weights.csv")
            .starts_with("rule,weight,standard_error\n!Smokes(x) v Cancer(x),-0.3517")
    );
    assert_eq!(folder.run("--config mine.toml --quiet", 0), (String::new(), String::new()));
}

#[test]
fn the_saved_job_repeats_the_run() {
    let folder = Folder::smokers();
    folder.run("--config job.toml --set train.l2=0.3 --set seed=5 --set inference.method=gibbs --set model.unit_rules=true", 0);
    folder.run("--config run/job.toml --output again", 0);
    assert_eq!(folder.read("again/weights.csv"), folder.read("run/weights.csv"));
}

#[test]
fn every_form_of_a_model_predicts_the_same() {
    let folder = trained();
    let (expected, _) = folder.run("predict --model run evidence.db", 0);
    assert!(expected.starts_with("atom,probability,standard_error\nSmokes(B),0."));
    assert_mentions(&expected, &["\n\"Friends(B,A)\",0."]);
    assert_eq!(expected.lines().count(), 1 + 6);
    assert_eq!(folder.run("predict --model run/model.bin evidence.db", 0).0, expected);
    folder.run("predict --model run/learned.mln --query Smokes,Cancer,Friends evidence.db --output out/p.csv", 0);
    assert_eq!(folder.read("out/p.csv"), expected);
    let piped = folder
        .command("predict --model run -")
        .stdin(File::open(folder.path("evidence.db")).unwrap())
        .output()
        .unwrap();
    assert_eq!(piped.stdout, expected.as_bytes());

    assert_mentions(&folder.run("predict --model run/learned.mln evidence.db", 2).1, &["--query"]);
    assert_mentions(
        &folder.run("predict --model rules.mln --query Cancer evidence.db", 2).1,
        &["rules.mln:9", "no weight"],
    );
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let folder = trained();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = folder.command("predict --model run evidence.db --quiet");
    let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn evaluate_hides_the_labels_and_agrees_with_training() {
    let folder = trained();
    let summary = folder.summary();
    assert_eq!(folder.json("evaluate --model run train.db --json"), summary["test"]);

    folder.write("odds.mln", "Red(box)\nBig(box)\n1 Big(x) => Red(x)");
    folder.write("boxes.db", "Big(1) Red(1) Big(2) Red(3) ?Red(4)");
    let scores = folder.json("evaluate --model odds.mln --query Red boxes.db --json");
    let likely = 1.0 / (1.0 + (-1f64).exp());
    assert_close(
        scores["cll"].as_f64().unwrap(),
        (likely * (1.0 - likely) * 0.5).ln() / 3.0,
        1e-12,
    );
    assert_close(scores["auc_pr"].as_f64().unwrap(), (1.0 / 2.0 + 2.0 / 3.0) / 2.0, 1e-12);
    let atoms = |flags: &str| {
        folder
            .json(&format!("evaluate --model odds.mln --query Red boxes.db boxes.db --json{flags}"))
            ["atoms"]
            .clone()
    };
    assert_eq!([atoms(""), atoms(" --join")], [6, 3]);
}

#[test]
fn check_reports_sizes_and_writes_nothing() {
    let folder = Folder::smokers();
    let check = folder.json("check --config job.toml --json");
    assert_eq!(
        [&check["unknown_atoms"], &check["ground_clauses"], &check["weights"], &check["facts"]],
        [8, 6, 3, 5]
    );
    assert_eq!([&check["method"], &check["optimizer"]], ["enumerate", "lbfgs"]);
    assert_mentions(
        &folder.run("check --config job.toml --set inference.method=gibbs", 0).0,
        &["gibbs", "newton", "MB"],
    );
    assert!(!folder.path("run").exists());
}

#[test]
fn gradient_starts_from_init_and_includes_the_penalty() {
    let folder = trained();
    for init in ["run", "run/weights.csv", "run/learned.mln"] {
        let found = folder.json(&format!(
            "gradient --config job.toml --set train.init={init} --json --output slope"
        ));
        assert_eq!(found["standard_error"], json!([0.0, 0.0, 0.0]));
        assert_close(found["weights"][0].as_f64().unwrap(), -0.351719, 1e-5);
        (0..3).for_each(|rule| assert_close(found["gradient"][rule].as_f64().unwrap(), 0.0, 1e-5));
    }
    assert!(folder.read("slope/gradient.csv").starts_with("rule,weight,standard_error,gradient\n"));

    let sampled = folder.json("gradient --config job.toml --methods gibbs --samples 100000 --json");
    let error = sampled["standard_error"][0].as_f64().unwrap();
    assert!(sampled["objective"].is_null() && error < 0.004);
    assert_close(sampled["gradient"][0].as_f64().unwrap(), 0.5, 4.0 * error);
}

#[test]
fn sampled_worlds_keep_the_evidence_and_can_be_trained_on() {
    let folder = trained();
    let (world, _) = folder.run("sample --model run evidence.db --seed 1", 0);
    assert!(world.lines().count() == 8 && world.starts_with("Smokes(A)\nFriends(A,B)\n"));
    folder.run("sample --model run --count 12 --output worlds", 0);
    assert!((2..=9).any(|number| folder.read(&format!("worlds/world-0{number}.db"))
        != folder.read("worlds/world-01.db")));
    folder.run("--config job.toml --set data.train=worlds/world-12.db", 0);
}

#[cfg(target_os = "linux")]
#[test]
fn output_goes_through_a_link_and_after_what_a_descriptor_holds() {
    let folder = Folder::smokers();
    folder.run("--config job.toml", 0);
    let export = |path: &str| format!("export --model run --format mln --output {path}");
    let rules = folder.run(&export("-"), 0).0;

    folder.write("real.mln", "old");
    std::os::unix::fs::symlink("real.mln", folder.path("link.mln")).unwrap();
    folder.run(&export("link.mln"), 0);
    assert_eq!(folder.read("real.mln"), rules);

    folder.write("log", "first\n");
    let log = std::fs::File::options().append(true).open(folder.path("log")).unwrap();
    assert!(folder.command(&export("/dev/fd/1")).stdout(log).status().unwrap().success());
    assert_eq!(folder.read("log"), format!("first\n{rules}"));
}

#[test]
fn predictions_on_a_table_keep_cells_and_labels_as_text() {
    let folder = Folder::with_crf("logistic", "rows.csv", "=a,b,label\n=1+1,-2,=2+2\n@x,3,-no\n");
    folder.run("--config job.toml --set data.categorical=['=a']", 0);
    let table = folder.run("predict --model run rows.csv --marginals --nbest 2 --explain", 0).0;
    assert_mentions(&table, &["'=a,", "\n'=1+1,-2,'=2+2,'=2+2,", "\n'@x,3,'-no,'-no,"]);
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(table.as_bytes());
    for row in reader.records().map(Result::unwrap) {
        let runs = |cell: &&str| cell.starts_with(['=', '+', '-', '@']);
        assert!(row.iter().filter(runs).all(|cell| cell.parse::<f64>().is_ok()), "{row:?}");
    }
}

#[test]
fn scoring_skips_placeholders_and_warns_of_a_label_in_another_case() {
    let folder =
        Folder::with_crf("chain-crf", "train.txt", &"Bob B-PER\nLee I-PER\nlikes O\n\n".repeat(3));
    folder.run("--config job.toml", 0);
    folder.write("partly.txt", "Bob B-PER\nLee ?\nlikes _\n");
    let scores = folder.json("evaluate --model run partly.txt --json");
    assert_eq!(
        [&scores["accuracy"], &scores["tokens"], &scores["f1"]].map(|score| score.as_f64()),
        [Some(1.0); 3]
    );
    folder.write("cased.txt", "Bob B-per\n");
    assert_mentions(&folder.run("evaluate --model run cased.txt", 0).1, &["`B-per`", "`B-PER`"]);
    assert_mentions(
        &folder.run("--config job.toml --set data.train=partly.txt", 0).1,
        &["`?` is learned as a label"],
    );
}

#[test]
fn a_sweeps_table_leaves_with_its_model() {
    let folder = Folder::with_crf("chain-crf", "train.txt", &"a A\nb B\n\n".repeat(4));
    folder.run("--config job.toml --set sweep.train.l2=[1,2]", 0);
    folder.run("--config job.toml --set train.l2=3", 0);
    assert!(
        folder.path("run/earlier/1/sweep.csv").exists() && !folder.path("run/sweep.csv").exists()
    );
}
