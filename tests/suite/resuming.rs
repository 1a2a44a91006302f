//! Checkpoints: however a run is stopped, the same command ends where an unbroken run does.

use std::fs;

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use markov_trainer::{Job, Run, StopReason};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::jobs::{Case, case, cases, partitions};
use crate::stopping::{ONE_STEP, endless};
use crate::support::{Folder, assert_mentions, weights};

/// Runs a job again and again until it is finished. Also returns how often it was interrupted.
fn step_by_step(mut job: Job) -> (Run, usize) {
    for interruptions in 0.. {
        let run = markov_trainer::train(&job, &|_| {}).unwrap();
        if run.summary.stop_reason != StopReason::Interrupted {
            return (run, interruptions);
        }
        job.set_overwrite(false);
    }
    unreachable!()
}

/// The table of iterations, without its times.
fn history(folder: &Folder) -> Vec<String> {
    folder
        .read("run/history.csv")
        .lines()
        .map(|line| line.rsplit_once(',').unwrap().0.into())
        .collect()
}

#[test]
fn a_run_stopped_after_every_iteration_has_the_bits_of_an_unbroken_one() {
    for case in cases() {
        let whole = markov_trainer::train(&case.job(&[]), &|_| {}).unwrap();
        let expected = (case.folder.read("run/weights.csv"), history(&case.folder));
        let (run, interruptions) = step_by_step(case.job(&[ONE_STEP]));
        assert!(interruptions >= whole.summary.iterations && interruptions > 0, "{}", case.name);
        assert_eq!(run.summary.stop_reason, whole.summary.stop_reason, "{}", case.name);
        assert!(
            (case.folder.read("run/weights.csv"), history(&case.folder)) == expected,
            "{}",
            case.name
        );
    }
}

#[test]
#[ignore = "takes a minute"]
fn chains_that_will_not_mix_restart_at_the_data_and_resume_in_either_attempt() {
    let folder = partitions();
    let whole = folder.train(&[]);
    assert_eq!(whole.summary.stop_reason, StopReason::WithinNoiseNearData);
    assert!(whole.summary.converged && !whole.summary.sampling.unwrap().converged);
    assert_mentions(&whole.summary.warnings.concat(), &["contrastive divergence"]);
    assert_eq!(weights(&step_by_step(folder.job(&[ONE_STEP])).0), weights(&whole));
}

fn spawn(case: &Case, more: &str) -> Child {
    let mut command = case.folder.command(&format!("{}{more}", case.arguments()));
    command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn a_run_killed_at_twenty_random_moments_has_the_bits_of_an_unbroken_one() {
    const EVERY_STEP: &str = " --set train.checkpoint_seconds=0";
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    for case in ["chain by L-BFGS", "chain by SGD", "sampled network"].map(case) {
        // The clock only spreads the kills over a run, and nothing is asserted of it.
        let started = Instant::now();
        assert!(spawn(&case, EVERY_STEP).wait().unwrap().success());
        let (length, expected) = (started.elapsed(), case.folder.read("run/weights.csv"));
        let (mut kills, mut resumptions) = (0, 0);
        while kills < 20 || resumptions < 5 {
            fs::remove_dir_all(case.folder.path("run")).unwrap();
            for patience in 1.. {
                let mut child = spawn(&case, EVERY_STEP);
                std::thread::sleep(
                    length.mul_f64(random.random_range(0.0..0.1) * f64::from(patience)),
                );
                child.kill().unwrap();
                let output = child.wait_with_output().unwrap();
                let messages = String::from_utf8(output.stderr).unwrap();
                resumptions += usize::from(messages.contains("resuming after iteration"));
                if output.status.success() {
                    break;
                }
                assert!(!messages.contains("error"), "{messages}");
                kills += 1;
            }
            assert!(case.folder.read("run/weights.csv") == expected, "{}", case.name);
        }
    }
}

#[cfg(unix)]
#[test]
fn signals_leave_a_checkpoint_and_a_model_and_the_folder_takes_one_run_at_a_time() {
    let folder = Folder::smokers();
    let mut iterations = 0;
    for name in ["TERM", "USR1", "INT"] {
        let mut child = endless(folder.command("--config job.toml"));
        assert_mentions(
            &folder.run("--config job.toml --overwrite", 2).1,
            &["another run is using this folder"],
        );
        std::thread::sleep(Duration::from_millis(20));
        crate::stopping::signal(child.id(), name);
        assert_eq!(child.wait().unwrap().code(), Some(75));
        let summary = folder.summary();
        assert_eq!(
            (&summary["converged"], &summary["stop_reason"]),
            (&false.into(), &"interrupted".into())
        );
        let reached = summary["iterations"].as_u64().unwrap();
        assert!(reached > iterations || name == "TERM");
        iterations = reached;
        folder.run("evaluate --model run train.db", 0);
    }
}

#[test]
fn an_unfinished_run_is_not_overwritten_by_a_different_job() {
    let folder = Folder::smokers();
    folder.write("more.db", "Smokes(Anna)");
    folder.write("train.db", folder.read("train.db") + "\n#include \"more.db\"");
    folder.run(&format!("--config job.toml --set {ONE_STEP}"), 75);
    let checkpoint = fs::read(folder.path("run/checkpoint.bin")).unwrap();
    assert_mentions(
        &folder.run("--config job.toml --set train.l2=2", 2).1,
        &["train.l2 was 1.0 and is now 2.0", "--overwrite"],
    );
    folder.write("more.db", "Smokes(Zoe)");
    assert_mentions(&folder.run("--config job.toml", 2).1, &["more.db has changed"]);
    assert_eq!(fs::read(folder.path("run/checkpoint.bin")).unwrap(), checkpoint);

    folder.write("run/checkpoint.bin", &checkpoint[..checkpoint.len() / 2]);
    assert_mentions(&folder.run("--config job.toml", 2).1, &["checkpoint.bin", "damaged"]);
    assert!(!folder.run("--config job.toml --overwrite", 0).1.contains("resuming"));
}

#[test]
fn a_finished_run_returns_at_once_and_a_different_job_moves_it_aside() {
    for case in ["exact network", "chain by L-BFGS"].map(case) {
        let (folder, summary) = (&case.folder, case.folder.run("--config job.toml", 0).0);
        let table = folder.read("run/weights.csv");
        let (again, messages) = folder.run("--config job.toml", 0);
        assert!(messages.contains("already finished") && !messages.contains("reading"));
        assert_eq!(again, summary);

        assert_mentions(
            &folder.run("--config job.toml --set train.l2=2", 0).1,
            &["earlier", "train.l2 was 1.0"],
        );
        assert!(
            folder.read("run/earlier/1/weights.csv") == table
                && folder.read("run/weights.csv") != table
        );
    }
}

#[cfg(unix)]
#[test]
fn a_full_disk_is_an_error_that_leaves_the_last_checkpoint() {
    let case = case("chain by L-BFGS");
    case.folder.run("--config job.toml --output whole", 0);
    case.folder.run(&format!("--config job.toml --set {ONE_STEP}"), 75);
    let checkpoint = fs::read(case.folder.path("run/checkpoint.bin")).unwrap();
    let script =
        "trap '' XFSZ; ulimit -f 4; exec \"$0\" --config job.toml --set train.checkpoint_seconds=0";
    let mut command = std::process::Command::new("sh");
    let output = command
        .args(["-c", script, env!("CARGO_BIN_EXE_trainer")])
        .current_dir(case.folder.path(""))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_mentions(
        &String::from_utf8(output.stderr).unwrap(),
        &["checkpoint.bin", "cannot write"],
    );
    assert_eq!(fs::read(case.folder.path("run/checkpoint.bin")).unwrap(), checkpoint);
    case.folder.run("--config job.toml", 0);
    assert_eq!(case.folder.read("run/weights.csv"), case.folder.read("whole/weights.csv"));
}

#[test]
fn a_sweep_that_runs_out_of_time_exits_to_be_run_again() {
    let folder = case("exact network").folder;
    let sweep = "--config job.toml --set sweep.train.l2=[1,2]";
    assert_mentions(
        &folder.run(&format!("{sweep} --set {ONE_STEP}"), 75).1,
        &["sweep was interrupted"],
    );
    assert!(!folder.path("run/trials/1.json").exists());
    let second = folder.run(&format!("{sweep} --set {ONE_STEP}"), 1).1;
    assert_mentions(&second, &["two starts in a row", "trial 2 (train.l2 = 2)", "more time"]);
    folder.run(sweep, 0);
    assert_mentions(&folder.run(sweep, 0).1, &["already finished"]);
}

#[test]
fn overwriting_leaves_nothing_of_the_earlier_run_even_if_scoring_fails() {
    let folder = Folder::smokers();
    folder.run("--config job.toml", 0);
    let first = folder.read("run/weights.csv");
    let chain = (0..80).map(|person| format!("Friends(P{person},P{})\n", person + 1));
    folder.write("long.db", chain.collect::<String>());
    let unscorable =
        "--set model.query=Smokes --set inference.method=enumerate --set data.test=long.db";
    folder.run(&format!("--config job.toml --overwrite {unscorable}"), 2);
    assert_ne!(folder.read("run/weights.csv"), first);
    folder.run("--config job.toml", 0);
    assert_eq!(folder.read("run/weights.csv"), first);

    folder.write("rows.csv", "x,label\n1,a\n2,b\n");
    folder.write("crf.toml", "output = 'run'\nmodel.kind = 'logistic'\ndata.train = 'rows.csv'");
    folder.run("--config crf.toml --overwrite", 0);
    assert!(folder.path("run/checkpoint.bin").exists() && !folder.path("run/learned.mln").exists());
}

#[test]
fn results_that_appear_while_a_job_reads_its_inputs_are_set_aside() {
    let folder = Folder::smokers();
    let (mut job, other) = (folder.job(&[]), std::sync::Once::new());
    job.set_overwrite(false);
    let meanwhile = || drop(folder.run("--config job.toml --set train.l2=7", 0));
    markov_trainer::train(&job, &|_| other.call_once(meanwhile)).unwrap();
    assert_mentions(&folder.read("run/earlier/1/job.toml"), &["l2 = 7.0"]);
}
