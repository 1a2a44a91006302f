//! What someone with only the binary can do.

use std::fs;
use std::process::Command;

use crate::support::{Folder, assert_mentions, in_repository};

/// The arguments of each command that a text offers on a line of its own.
fn offered(text: &str) -> Vec<&str> {
    text.lines().filter_map(|line| line.strip_prefix("  trainer ")).collect()
}

#[test]
fn every_example_trains_predicts_and_evaluates_by_the_commands_that_init_gives() {
    // Each score is far above that of guessing.
    let examples = [
        ("mln", "auc_pr", 0.45, "Churns(00601)"),
        ("chain-crf", "accuracy", 0.8, "word,letter"),
        ("graph-crf", "accuracy", 0.9, "\"sky\""),
        ("logistic", "accuracy", 0.7, "hours,sleep"),
    ];
    for (kind, score, least, predicted) in examples {
        let folder = Folder::new();
        let (text, _) = folder.run(&format!("init {kind} ."), 0);
        let [train, inspect, predict, evaluate] = offered(&text)[..] else { panic!("{text}") };
        assert_eq!(folder.run(&format!("{train} --quiet"), 0).1, "", "{kind} warns");
        assert_eq!(folder.json(&format!("{inspect} --json"))["kind"], kind);
        assert_mentions(&folder.run(predict, 0).0, &[predicted]);
        let found = folder.json(&format!("{evaluate} --json"))[score].as_f64().unwrap();
        assert!(found > least, "{kind}: {found}");
    }
}

#[test]
fn the_settings_that_the_examples_suggest_are_valid() {
    for (kind, settings) in [
        ("mln", &["objective = "][..]),
        ("chain-crf", &["l1 = "]),
        ("logistic", &["[sweep]", "\"train.l2\""]),
    ] {
        let folder = Folder::new();
        folder.run(&format!("init {kind} ."), 0);
        for setting in settings {
            let (job, comment) = (folder.read("job.toml"), format!("# {setting}"));
            assert_mentions(&job, &[&comment]);
            folder.write("job.toml", job.replace(&comment, setting));
        }
        folder.run("check --config job.toml", 0);
    }
}

#[test]
fn init_overwrites_nothing_and_then_writes_nothing() {
    let folder = Folder::new();
    assert_mentions(&folder.run("init", 0).0, &["cd mln-example"]);
    folder.write("mln-example/job.toml", "mine");
    assert_mentions(&folder.run("init", 2).1, &["job.toml exists"]);
    assert_eq!(folder.read("mln-example/job.toml"), "mine");

    for (kind, obstacle) in [("logistic", "test.csv"), ("mln", "new")] {
        folder.write(obstacle, "mine");
        assert_mentions(&folder.run(&format!("init {kind} ."), 2).1, &[obstacle]);
        assert!(folder.read(obstacle) == "mine" && !folder.path("job.toml").exists());
    }
}

#[test]
fn the_examples_in_the_help_run() {
    let folder = Folder::new();
    let run_examples = |command: &str| {
        let (help, _) = folder.run(command, 0);
        let examples = offered(&help);
        assert!(examples.len() >= 2, "{help}");
        examples.into_iter().for_each(|example| _ = folder.run(example, 0));
    };
    run_examples("--help");
    folder.run("init mln .", 0);
    folder.run("--config job.toml", 0);
    ["init --help", "check --help", "gradient --help", "inspect --help"]
        .into_iter()
        .for_each(run_examples);
}

#[test]
fn the_usual_mistakes_are_told_the_right_form() {
    for (arguments, advice) in [
        ("train --config job.toml", "trainer --config job.toml"),
        ("job.toml", "trainer --config job.toml"),
        ("infer", "`predict`"),
        ("check", "trainer check --config <JOB>"),
        ("gradient job.toml", "--config <JOB>"),
        ("--config job.toml check", "put the command first"),
        ("--set train.l2=1", "not provided:\n  --config <JOB>"),
        ("predict --config job.toml", "--model run"),
    ] {
        assert_mentions(&Folder::new().run(arguments, 2).1, &[advice]);
    }
}

#[test]
#[cfg(unix)]
fn bash_completes_commands_options_and_values() {
    let folder = Folder::new();
    folder.write("script", folder.run("completions bash", 0).0);
    let complete = |words: &str| {
        let script = format!(
            "source ./script; COMP_WORDS=(trainer {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _trainer trainer ${{COMP_WORDS[COMP_CWORD]}} ${{COMP_WORDS[COMP_CWORD - 1]}}; echo ${{COMPREPLY[@]}}"
        );
        let output =
            Command::new("bash").args(["-c", &script]).current_dir(folder.path("")).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert_eq!(
        ["ins", "predict --nb", "init gr"].map(complete),
        ["inspect\n", "--nbest\n", "graph-crf\n"]
    );
}

#[test]
fn every_job_in_configs_that_needs_no_outside_data_runs() {
    let entries =
        fs::read_dir(in_repository("configs")).unwrap().map(|entry| entry.unwrap().path());
    let jobs = Vec::from_iter(entries.filter(|path| {
        path.extension().is_some_and(|extension| extension == "toml")
            && !fs::read_to_string(path).unwrap().contains("datasets/external/")
    }));
    assert!(jobs.len() >= 7, "{jobs:?}");
    for job in jobs {
        let folder = Folder::new();
        let run = markov_trainer::train(&folder.load(&job, &[]), &|_| {}).unwrap();
        assert!(
            run.summary.converged && run.summary.warnings.is_empty(),
            "{job:?}: {:?}",
            run.summary
        );
    }
}
