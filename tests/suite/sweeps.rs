//! Sweeps and job arrays, against separate plain runs.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use markov_trainer::{ErrorKind, Event, Job, Summary, Sweep, TrialStatus};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::support::{Folder, assert_close, assert_mentions, atom_scores, label_scores, weights};

const RULES: &str = "Smokes(person)\nCancer(person)\nLives(person, town)\n\
    Cancer(x)\nSmokes(x) => Cancer(x)\nLives(x, +t) => Cancer(x)";

/// Three worlds, each with a town of its own, and this `[sweep]`.
fn worlds(sweep: &str) -> Folder {
    let (folder, mut random) = (Folder::new(), Xoshiro256PlusPlus::seed_from_u64(1));
    folder.write("rules.mln", RULES);
    for world in ["a", "b", "c", "test"] {
        let person = |number| {
            let smokes = random.random_bool(0.5);
            let cancer = random.random_bool(if smokes { 0.8 } else { 0.2 });
            let [smokes, cancer] = [smokes, cancer].map(|truth| if truth { "" } else { "!" });
            let town = if number % 2 == 0 { "Here".into() } else { world.to_uppercase() };
            format!(
                "{smokes}Smokes(P{number})\n{cancer}Cancer(P{number})\nLives(P{number}, {town})\n"
            )
        };
        folder.write(&format!("{world}.db"), (0..30).map(person).collect::<String>());
    }
    let job = "output = 'run'\n[model]\nkind = 'mln'\nrules = 'rules.mln'\nquery = 'Cancer'\n\
        [data]\ntrain = ['a.db', 'b.db', 'c.db']\ntest = 'test.db'\n";
    folder.write("plain.toml", job);
    folder.write("job.toml", format!("{job}[sweep]\n{sweep}"));
    folder
}

const PATH: &str = "train.l2 = [10, 1, 100]";

fn plain(folder: &Folder, settings: &[&str]) -> Summary {
    let mut job = folder.load(folder.path("plain.toml"), settings);
    job.set_output(folder.path("plain"));
    markov_trainer::train(&job, &|_| {}).unwrap().summary
}

fn sweep(folder: &Folder, settings: &[&str]) -> Sweep {
    folder.train(settings).summary.sweep.unwrap()
}

fn statuses(folder: &Folder, settings: &[&str]) -> Vec<&'static str> {
    let sweep = markov_trainer::collect(&folder.job(settings)).unwrap();
    sweep.trials.iter().map(|trial| trial.status.name()).collect()
}

#[test]
fn each_world_left_out_scores_as_a_plain_run_does() {
    let folder = worlds(&format!("{PATH}\n'train.optimizer' = ['newton', 'sgd', 'lbfgs']"));
    let found = sweep(&folder, &["train.max_iterations=60"]);
    assert_eq!(found.trials[5].to_string(), "trial 6 (train.l2 = 1, train.optimizer = lbfgs)");
    for trial in &found.trials {
        let (l2, optimizer) = (&trial.settings["train.l2"], &trial.settings["train.optimizer"]);
        let mut scores = Vec::new();
        for (fold, result) in trial.folds.iter().enumerate() {
            let mut names = vec!["a.db", "b.db", "c.db"];
            let test = folder.setting("data.test", names.remove(fold));
            let (l2, name) = (format!("train.l2={l2}"), format!("train.optimizer={optimizer}"));
            let train = format!(
                "data.train={:?}",
                Vec::from_iter(names.iter().map(|name| folder.path(name)))
            );
            let summary = plain(&folder, &[&train, &test, &l2, &name, "train.max_iterations=60"]);
            scores.push(atom_scores(summary.test).cll);
            let tolerance = if optimizer == "sgd" { 0.0 } else { 1e-4 };
            assert_close(result.scores["cll"], scores[fold], tolerance);
        }
        let [a, b, c] = scores[..] else { panic!("{scores:?}") };
        let deviation = (((a - b).powi(2) + (b - c).powi(2) + (a - c).powi(2)) / 6.0).sqrt();
        assert_close(trial.scores["cll"].mean, (a + b + c) / 3.0, 1e-4);
        assert_close(trial.scores["cll"].standard_deviation.unwrap(), deviation, 1e-4);
    }
}

/// Lines of JSON, of which each third has a label and features that the others lack.
fn instances(is_graph: bool) -> Vec<String> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    let instance = |number: usize| {
        let labels = [(); 4].map(|()| match random.random_range(0..9) {
            0 => format!("rare{}", number / 10),
            other => ["up", "down"][other % 2].into(),
        });
        let nodes = labels.each_ref().map(|label| {
            let hint = if random.random_bool(0.7) { label } else { "nothing" };
            let (word, size) = (random.random_range(0..60), random.random_range(0.0..2.0));
            json!({format!("h={hint}"): 1, format!("w{word}"): size})
        });
        let mut line = json!({"features": nodes, "labels": labels});
        if is_graph {
            let pair = format!("pair{}", number / 15);
            line["factors"] = json!([{"nodes": [0, 1], "features": {pair: 1}}]);
            line["indicators"] = json!([
                {"nodes": [1, 2], "labels": labels[1..3], "name": "true"},
                {"nodes": [3], "labels": ["up"], "name": format!("up{}", number / 10)},
            ]);
        }
        format!("{line}\n")
    };
    (0..30).map(instance).collect()
}

#[test]
fn a_crfs_fold_is_the_plain_run_on_its_own_instances() {
    for kind in ["chain-crf", "graph-crf", "logistic"] {
        let lines = instances(kind == "graph-crf");
        let folder = Folder::with_crf(kind, "all.jsonl", &lines.concat());
        folder.write("plain.toml", folder.read("job.toml"));
        let grid = ["sweep.model.min_count=[0, 3]", "sweep.train.optimizer=['lbfgs', 'adagrad']"];
        let found = sweep(&folder, &[grid[0], grid[1], "sweep.folds=3", "sweep.shuffle=false"]);
        assert_eq!((found.score.as_str(), found.trials.len()), ("accuracy", 4));
        for (trial, fold) in found.trials.iter().flat_map(|trial| [0, 1, 2].map(|at| (trial, at))) {
            let mut train = lines.clone();
            folder.write("test.jsonl", train.drain(10 * fold..10 * fold + 10).collect::<String>());
            folder.write("train.jsonl", train.concat());
            let mut settings =
                Vec::from_iter(trial.settings.iter().map(|(key, value)| format!("{key}={value}")));
            settings.push(folder.setting("data.train", "train.jsonl"));
            settings.push(folder.setting("data.test", "test.jsonl"));
            let summary = plain(&folder, &Vec::from_iter(settings.iter().map(String::as_str)));
            let (result, scores) = (&trial.folds[fold], label_scores(summary.test));
            assert_eq!(
                (result.scores["accuracy"], result.scores["sequence_accuracy"], result.iterations),
                (scores.accuracy, scores.sequence_accuracy, summary.iterations),
                "{kind}, {trial}, fold {fold}"
            );
        }
    }
}

#[test]
fn rows_sorted_by_label_are_dealt_to_all_folds_and_ties_go_to_the_stronger_penalty() {
    let rows: String = (0..50).map(|row| format!("{0},1\tf{0}\n\n", row / 10)).collect();
    let folder = Folder::with_crf("logistic", "rows.crfsuite", &rows);
    let found = sweep(&folder, &["sweep.train.l2=[0.01, 0.1, 0.001]"]);
    assert!(found.trials.iter().all(|trial| trial.scores["accuracy"].mean == 1.0));
    assert_eq!((found.best, found.trials[0].folds.len()), (Some(2), 5));
    let in_order = sweep(&folder, &["sweep.shuffle=false"]);
    assert_eq!(in_order.trials[0].scores["accuracy"].mean, 0.0);
}

#[test]
fn chunks_are_chosen_by_f1_and_other_labels_have_none() {
    let text = instances(false).concat();
    let chunks = text.replace("up", "B-X").replace("down", "O").replace("rare", "B-");
    let folder = Folder::with_crf("chain-crf", "train.jsonl", &chunks);
    assert_eq!(sweep(&folder, &["sweep={}"]).score, "f1");
    assert_eq!(sweep(&folder, &["sweep.score=recall"]).score, "recall");
    folder.write("train.jsonl", text);
    let error = folder.run("--config job.toml --set sweep.score=f1", 2).1;
    assert_mentions(&error, &["`f1` is not defined", "choose by accuracy"]);
}

#[test]
fn validation_data_scores_a_trial_and_does_not_stop_it() {
    let lines = instances(false);
    let folder = Folder::with_crf("chain-crf", "train.jsonl", &lines[..20].concat());
    folder.write("plain.toml", folder.read("job.toml"));
    folder.write("held.jsonl", lines[20..].concat());
    let held = |key| folder.setting(key, "held.jsonl");
    let settings = ["train.optimizer=sgd", "sweep.train.l2=[5, 0.1]", &held("data.validation")];
    for (trial, l2) in sweep(&folder, &settings).trials.iter().zip(["train.l2=5", "train.l2=0.1"]) {
        let summary = plain(&folder, &[settings[0], l2, &held("data.test")]);
        let [fold] = &trial.folds[..] else { panic!("{trial:?}") };
        assert_eq!(fold.iterations, summary.iterations);
        assert_eq!(fold.scores["accuracy"], label_scores(summary.test).accuracy);
    }
    let folds = sweep(&folder, &[&settings[..], &["sweep.folds=2"]].concat());
    assert_eq!(folds.trials[0].folds.len(), 2);
}

#[test]
fn a_path_of_penalties_takes_fewer_steps_than_its_trials_alone() {
    let folder = Folder::with_crf("chain-crf", "train.jsonl", &instances(false).concat());
    for (folder, grid) in
        [(folder, "sweep.train.l2=[0.1, 0.11]"), (worlds(""), "sweep.train.l2=[1, 1.01]")]
    {
        let steps = |numbers: &[usize]| {
            let trials =
                markov_trainer::run_trials(&folder.job(&[grid]), numbers, &|_| {}).unwrap();
            fs::remove_dir_all(folder.path("run")).unwrap();
            trials[0].folds.iter().map(|fold| fold.iterations).sum::<usize>()
        };
        assert!(steps(&[1, 2]) < steps(&[1]), "{grid}");
        assert_eq!(steps(&[2, 1]), steps(&[2]), "{grid}");
    }
}

#[test]
fn the_best_is_trained_as_its_saved_job_says_whatever_the_test_set() {
    let folder = worlds(PATH);
    let run = folder.train(&[]);
    let found = run.summary.sweep.clone().unwrap();
    let mean = |number: usize| found.trials[number - 1].scores["cll"].mean;
    assert!(found.best == Some(2) && mean(2) > mean(1) && mean(2) > mean(3));
    assert_eq!(run.summary.test, plain(&folder, &["train.l2=1"]).test);
    let summary = folder.summary();
    assert_eq!(summary["sweep"]["trials"][1]["scores"]["cll"]["mean"], mean(2));
    let table = folder.read("run/sweep.csv");
    assert_mentions(
        &table,
        &["trial,train.l2,status,best,", &format!("\n2,1,finished,true,3,3,{},", mean(2))],
    );

    let mut saved = Job::load(folder.path("run/job.toml"), &[]).unwrap();
    saved.set_output(folder.path("again"));
    assert_eq!(weights(&markov_trainer::train(&saved, &|_| {}).unwrap()), weights(&run));

    // On these opposite labels the strongest penalty would win.
    let opposite = folder.read("test.db").replace("Cancer", "!Cancer").replace("!!", "");
    folder.write("test.db", opposite);
    assert_eq!(statuses(&folder, &[]), ["finished"; 3]);
    fs::remove_dir_all(folder.path("run")).unwrap();
    let other = folder.train(&[]);
    assert_eq!((weights(&other), &other.summary.sweep), (weights(&run), &run.summary.sweep));
    assert_ne!(other.summary.test, run.summary.test);

    folder.write("test.db", "not facts");
    folder.run("--config job.toml --output unread", 2);
    assert_eq!(folder.read("unread/sweep.csv"), table);
}

#[test]
fn an_array_and_its_collection_equal_the_plain_sweep() {
    let folder = worlds(&format!("{PATH}\ntrain.optimizer = ['lbfgs', 'adagrad']"));
    assert_eq!(folder.json("check --config job.toml --json")["trials"], 6);
    assert_mentions(&folder.run("check --config job.toml", 0).0, &["trials  "]);
    let start = |number| folder.command(&format!("--config job.toml -q --trial {number}")).spawn();
    for mut child in [6, 2, 3, 1, 5, 4, 4].map(|number| start(number).unwrap()) {
        assert!(child.wait().unwrap().success());
    }
    assert!(!folder.path("run/model.bin").exists());
    let (printed, log) = folder.run("--config job.toml --collect", 0);
    assert_mentions(&printed, &["train.optimizer", " ± ", "* the best by cll"]);
    assert!(!log.contains("fold 1"), "{log}");

    folder.run("--config job.toml --output whole", 0);
    assert_eq!(folder.read("run/weights.csv"), folder.read("whole/weights.csv"));
    let [array, whole] = ["run", "whole"].map(|name| {
        let mut job = folder.job(&[]);
        job.set_output(folder.path(name));
        markov_trainer::collect(&job).unwrap()
    });
    assert_eq!(array.best, whole.best);
    for (one, other) in array.trials.iter().zip(&whole.trials) {
        let tolerance = if one.number % 2 == 0 { 0.0 } else { 1e-5 };
        assert_close(one.scores["cll"].mean, other.scores["cll"].mean, tolerance);
    }
}

#[test]
fn collecting_names_failed_and_missing_trials_and_a_plain_run_goes_on_without_the_failed() {
    let folder = worlds("'model.rules' = ['broken.mln', 'rules.mln']\n'train.l2' = [1, 2]");
    folder.write("broken.mln", format!("{RULES}\nSmokes(x) => Coughs(x)"));
    assert_mentions(&folder.run("--config job.toml --trial 1", 2).1, &["broken.mln:7"]);
    assert_mentions(&folder.run("--config job.toml --trial 3", 0).0, &["trial 3", "cll -0."]);
    assert_mentions(&folder.run("--config job.toml --trial 0", 2).1, &["from 1 to 4"]);
    let (table, error) = folder.run("--config job.toml --collect", 1);
    assert_mentions(&table, &["failed", "missing", "3/3"]);
    assert_mentions(&error, &["= 1) failed: broken.mln:7", "= 2) is missing", "--array=1,2,4"]);
    assert!(!folder.path("run/model.bin").exists());

    let log = folder.run("--config job.toml", 0).1;
    assert_mentions(
        &log,
        &["1 of 4 trial(s) are finished", "failed, and is left out", "2), fold 3"],
    );
    assert!(!log.contains("rules.mln, train.l2 = 1), fold"), "{log}");
    assert_eq!(statuses(&folder, &[]), ["failed", "failed", "finished", "finished"]);
    assert_mentions(&folder.read("run/job.toml"), &["rules.mln"]);

    folder.write("rules.mln", "(");
    assert_mentions(&folder.run("--config job.toml", 2).1, &["broken.mln:7"]);
}

#[test]
fn trials_of_other_settings_or_data_are_stale_and_run_again() {
    let folder = worlds(PATH);
    folder.write("more.db", "Smokes(Extra)");
    folder.write("a.db", folder.read("a.db") + "#include \"more.db\"");
    let first = sweep(&folder, &[]);
    assert_eq!(statuses(&folder, &["sweep.score=auc_pr"]), ["finished"; 3]);
    let grid = "sweep.train.l2=[10, 2, 100, 5]";
    assert_eq!(statuses(&folder, &[grid]), ["finished", "stale", "finished", "missing"]);
    for setting in ["sweep.folds=2", "train.tolerance=1e-3", "seed=1"] {
        assert_eq!(statuses(&folder, &[setting]), ["stale"; 3], "{setting}");
    }
    folder.write("run/trials/3.json", "{");
    assert_eq!(statuses(&folder, &[]), ["finished", "finished", "stale"]);

    folder.write("more.db", "Cancer(Extra)");
    let stale = markov_trainer::collect(&folder.job(&[])).unwrap();
    let changes = vec!["more.db has changed".into()];
    assert_eq!((stale.best, &stale.trials[0].status), (None, &TrialStatus::Stale { changes }));
    assert_eq!(stale.require_complete().unwrap_err().kind(), ErrorKind::Runtime);
    let second = sweep(&folder, &[]);
    assert!(second.is_complete() && second.trials[0].scores != first.trials[0].scores);
}

#[test]
fn an_interrupted_trial_goes_on_at_its_first_unfinished_fold_unless_its_data_changed() {
    let folder = worlds("");
    let start = |last: &str| {
        let (mut job, stop) = (folder.job(&[]), Arc::<AtomicBool>::default());
        job.set_overwrite(false);
        job.set_stop_flag(stop.clone());
        let begun = Mutex::new(String::new());
        let outcome = markov_trainer::run_trials(&job, &[1], &|event| {
            if let Event::Stage(stage) = event
                && let Some((_, place)) = stage.split_once("fold ")
            {
                begun.lock().unwrap().push_str(&place[..1]);
                stop.store(&place[..1] == last, Ordering::Relaxed);
            }
        });
        (begun.into_inner().unwrap(), outcome.map_err(|error| error.kind()))
    };
    let interrupted = |begun: &str| (begun.to_string(), Err(ErrorKind::Interrupted));
    assert_eq!(start("2"), interrupted("12"));
    folder.write("a.db", folder.read("a.db") + "Smokes(Extra)");
    assert_eq!(start("2"), interrupted("12"));
    assert_eq!(start("2"), interrupted("2"));
    assert_eq!(start("3"), interrupted("23"));
    assert_eq!(start("3"), interrupted("3"));
    assert_eq!(start("3"), ("3".into(), Err(ErrorKind::Runtime)));
    assert_eq!(statuses(&folder, &[]), ["missing"]);
    let (begun, resumed) = start("");
    assert_eq!((&*begun, folder.path("run/trials/1.partial.json").exists()), ("3", false));
    fs::remove_dir_all(folder.path("run")).unwrap();
    assert_eq!(start(""), ("123".into(), resumed));
}

#[test]
fn a_sweep_has_the_same_bits_at_any_thread_count() {
    let field = Folder::with_crf("graph-crf", "train.jsonl", &instances(true).concat());
    field.write("job.toml", field.read("job.toml") + "[sweep]\ntrain.l2 = [1, 3]");
    for folder in [worlds("train.l2 = [1, 3]\ninference.method = ['auto', 'gibbs']"), field] {
        let [one, three] = [1, 3].map(|threads| {
            folder.run(&format!("--config job.toml --threads {threads} --output {threads}"), 0);
            ["sweep.csv", "weights.csv"].map(|name| folder.read(&format!("{threads}/{name}")))
        });
        assert_eq!(one, three);
    }
}

#[test]
fn the_grid_can_be_written_in_any_of_tomls_ways_and_a_set_key_leaves_it() {
    let trials = |text: &str, settings: &[&str]| worlds(text).job(settings).trials();
    assert_eq!(trials("", &[]), Some(1));
    assert_eq!(trials("\"train.l2\" = [1, 2]\ntrain.l1 = [0, 1, 2]\nseed = [1, 2]", &[]), Some(12));
    assert_eq!(trials("[sweep.train]\nl2 = [1, 2]", &["sweep.\"train.l2\"=[1, 2, 3]"]), Some(3));
    assert_eq!(trials("train = { l2 = [1, 2], l1 = [0, 1, 2] }", &["train.l1=5"]), Some(2));
}

#[test]
fn a_faulty_sweep_is_refused_before_anything_is_written() {
    for (sweep, arguments, parts) in [
        ("train.l2 = [1, -1]", "", &["job.toml:10", "`train.l2` cannot be -1"][..]),
        ("l2 = [1]", "", &["job.toml:10", "did you mean `train.l2`"]),
        ("train.l2 = 1", "", &["job.toml:10", "list the values"]),
        ("train.l2 = []", "", &["job.toml:10", "list the values"]),
        ("train.l2 = [1]\n'train.l2' = [2]", "", &["set twice"]),
        ("model.min_count = [1]", "", &["job.toml:10", "does not apply"]),
        ("output = ['a', 'b']", "", &["job.toml:10", "cannot be swept"]),
        ("data.test = ['a.db']", "", &["job.toml:10", "cannot be swept"]),
        ("sweep.folds = [2, 3]", "", &["job.toml:10", "cannot be swept"]),
        ("fold = 3", "", &["job.toml:10", "did you mean `folds`"]),
        ("folds = 1", "", &["job.toml:10", "2 or more"]),
        ("folds = 4", "", &["4 folds need 4 worlds"]),
        ("score = 'f1'", "", &["job.toml:10", "cll, auc_pr"]),
        ("", " --set data.train=a.db", &["score on data.validation"]),
        ("", " --set data.test=absent.db", &["absent.db", "cannot read"]),
        ("", " --set data.validation=-", &["a stream"]),
        ("", " --set sweep.train.l1=[0,'x']", &["--set sweep.train.l1", "cannot be \"x\""]),
    ] {
        let folder = worlds(sweep);
        assert_mentions(&folder.run(&format!("--config job.toml{arguments}"), 2).1, parts);
        assert!(!folder.path("run").exists(), "{sweep}{arguments}");
    }
    let folder = worlds("folds = 4");
    assert_mentions(&folder.run("check --config job.toml", 2).1, &["4 folds need 4 worlds"]);
    assert_mentions(&folder.run("--config plain.toml --trial 1", 2).1, &["no [sweep]"]);
    folder.run("--config plain.toml", 0);
    folder.write("run/job.toml", folder.read("run/job.toml") + "[sweep]");
    assert_mentions(&folder.run("--config run/job.toml", 2).1, &["would replace"]);
}
