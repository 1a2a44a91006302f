//! Several ranks reach what one does: as threads of this process, and under `mpirun`.

use std::sync::{Arc, Barrier, Mutex};

use markov_trainer::{ErrorKind, Job, Result, Run, StopReason, Transport};

use crate::jobs::{Case, case, cases};
use crate::stopping::ONE_STEP;
use crate::support::{Folder, assert_close, assert_mentions};

struct Meeting {
    barrier: Barrier,
    messages: Mutex<Vec<Vec<u8>>>,
}

struct Seat(usize, Arc<Meeting>);

impl Transport for Seat {
    fn rank(&self) -> usize {
        self.0
    }

    fn size(&self) -> usize {
        self.1.messages.lock().unwrap().len()
    }

    fn sum(&self, values: &mut [f64]) {
        let all = self.gather(&Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes())));
        values.fill(0.0);
        for bytes in all {
            assert_eq!(bytes.len(), 8 * values.len(), "the ranks are out of step");
            values
                .iter_mut()
                .zip(bytes.as_chunks().0)
                .for_each(|(sum, &part)| *sum += f64::from_le_bytes(part));
        }
    }

    fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.1.messages.lock().unwrap()[self.0] = bytes.into();
        self.1.barrier.wait();
        let all = self.1.messages.lock().unwrap().clone();
        self.1.barrier.wait();
        all
    }
}

/// Each rank's outcome, given each rank's job.
fn together(jobs: Vec<Job>) -> Vec<Result<Run>> {
    let meeting = Arc::new(Meeting {
        barrier: Barrier::new(jobs.len()),
        messages: Mutex::new(vec![Vec::new(); jobs.len()]),
    });
    let start = |(rank, mut job): (usize, Job)| {
        job.set_transport(Arc::new(Seat(rank, meeting.clone())));
        std::thread::spawn(move || markov_trainer::train(&job, &|_| {}))
    };
    let threads = Vec::from_iter(jobs.into_iter().enumerate().map(start));
    threads.into_iter().map(|thread| thread.join().unwrap()).collect()
}

fn on_ranks(job: Job, ranks: usize) -> Run {
    let mut runs = Vec::from_iter(together(vec![job; ranks]).into_iter().map(Result::unwrap));
    assert!(runs.iter().all(|run| run.weights == runs[0].weights));
    runs.swap_remove(0)
}

/// The summary's objective, and the weights.
fn outcome(folder: &Folder) -> (Option<f64>, Vec<f64>) {
    let summary = folder.summary();
    let mut reader = csv::Reader::from_path(folder.path("run/weights.csv")).unwrap();
    let column = reader.headers().unwrap().iter().position(|name| name == "weight").unwrap();
    (
        summary["objective"].as_f64(),
        reader.records().map(|row| row.unwrap()[column].parse().unwrap()).collect(),
    )
}

/// Sampled weights have errors of about a hundredth.
#[track_caller]
fn assert_alike(case: &Case, expected: &(Option<f64>, Vec<f64>)) {
    let (objective, weights) = outcome(&case.folder);
    println!("{}", case.name);
    assert_eq!((objective.is_none(), weights.len()), (case.is_sampled, expected.1.len()));
    match objective.zip(expected.0) {
        Some((found, expected)) => assert_close(found / expected, 1.0, 1e-6),
        None => weights
            .iter()
            .zip(&expected.1)
            .for_each(|(&found, &expected)| assert_close(found, expected, 0.06)),
    }
}

#[test]
fn every_model_and_optimizer_reaches_one_ranks_result_on_two_and_three() {
    for case in cases() {
        let alone = on_ranks(case.job(&[]), 1);
        let expected = outcome(&case.folder);
        for ranks in [2, 3] {
            let run = on_ranks(case.job(&[]), ranks);
            assert_eq!(
                (run.summary.ranks, run.summary.converged),
                (ranks, alone.summary.converged),
                "{}",
                case.name
            );
            assert_eq!(run.summary.network, alone.summary.network);
            assert_alike(&case, &expected);
        }
    }
}

#[test]
fn ranks_may_outnumber_the_instances() {
    let folder = Folder::with_crf("chain-crf", "train.crfsuite", "A\tx\nB\ty\n\nB\ty\nA\tx\n");
    for optimizer in ["train.optimizer=lbfgs", "train.optimizer=sgd"] {
        let [one, five] = [1, 5]
            .map(|ranks| on_ranks(folder.job(&[optimizer]), ranks).summary.objective.unwrap());
        assert_close(five, one, 1e-9);
    }
}

#[test]
fn a_checkpoint_resumes_under_other_rank_counts_and_to_the_bit_under_its_own() {
    let names = [
        "chain by OWL-QN",
        "chain by AdaGrad",
        "sampled graphs",
        "exact network by Newton",
        "sampled network",
        "sampled network of many weights",
    ];
    for case in names.map(case) {
        let whole = on_ranks(case.job(&[]), 2);
        let expected = outcome(&case.folder);
        for counts in [[2, 2, 2, 2], [2, 3, 1, 3]] {
            let mut job = case.job(&[ONE_STEP]);
            for ranks in counts {
                on_ranks(job.clone(), ranks);
                job.set_overwrite(false);
            }
            let mut job = case.job(&[]);
            job.set_overwrite(false);
            let run = on_ranks(job, 2);
            assert!(counts[1] != 2 || run.weights == whole.weights, "{}", case.name);
            // A few passes of AdaGrad on new chains are another run altogether.
            if counts[1] == 2 || case.name != "sampled graphs" {
                assert_alike(&case, &expected);
            }
        }
    }
}

#[test]
fn a_preconditioners_core_resumes_under_other_rank_counts() {
    let case = case("chain with a core");
    let whole = on_ranks(case.job(&[]), 1).summary.iterations;
    let (expected, mut job) = (outcome(&case.folder), case.job(&[ONE_STEP]));
    let mut runs = [2, 3, 1].into_iter().cycle().map(|ranks| {
        let run = on_ranks(job.clone(), ranks);
        job.set_overwrite(false);
        run.summary
    });
    let last = runs.find(|summary| summary.stop_reason != StopReason::Interrupted).unwrap();
    assert!(last.iterations.abs_diff(whole) <= 3, "{} and {whole}", last.iterations);
    assert_alike(&case, &expected);
}

#[test]
fn an_error_or_a_stop_on_one_rank_reaches_all() {
    let case = case("exact network");
    case.folder.write("rules.mln", case.folder.read("rules.mln") + "!Friends(x,99).");
    case.folder.write("3.db", "Friends(1,99)");
    for outcome in together(vec![case.job(&[]); 2]) {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Input);
        assert_mentions(&error.to_string(), &["3.db breaks this hard rule", "on rank 1"]);
    }

    case.folder.write("3.db", "Smokes(1)");
    let mut jobs = vec![case.job(&[]); 2];
    jobs[1].set_stop_flag(Arc::new(true.into()));
    for outcome in together(jobs) {
        let summary = outcome.unwrap().summary;
        assert_eq!((summary.stop_reason, summary.iterations), (StopReason::Interrupted, 0));
    }
}

#[test]
fn ranks_share_a_sweeps_trials() {
    let case = case("network by SGD");
    let table = |ranks| {
        on_ranks(case.job(&["sweep.train.l2=[0.1, 1, 10]"]), ranks);
        case.folder.read("run/sweep.csv")
    };
    assert_eq!(table(2), table(1));
}

#[test]
fn an_allocation_of_several_tasks_is_not_several_ranks() {
    let folder = Folder::smokers();
    assert!(
        folder
            .command("--config job.toml")
            .env("SLURM_NTASKS", "8")
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_mentions(&folder.read("run/summary.json"), &["\"ranks\": 1,"]);
}

#[cfg(target_os = "linux")]
#[test]
fn an_affinity_of_one_processor_gives_one_thread() {
    let (folder, status) =
        (Folder::smokers(), std::fs::read_to_string("/proc/self/status").unwrap());
    let allowed = status.split_once("Cpus_allowed_list:").unwrap().1.trim_start();
    let first = allowed.split(|character: char| !character.is_ascii_digit()).next().unwrap();
    let mut command = std::process::Command::new("taskset");
    command.args(["-c", first, env!("CARGO_BIN_EXE_trainer"), "--config", "job.toml"]);
    assert!(command.current_dir(folder.path("")).output().unwrap().status.success());
    assert_mentions(&folder.read("run/summary.json"), &["\"threads\": 1,"]);
}

#[cfg(not(feature = "mpi"))]
#[test]
fn a_build_without_mpi_refuses_to_be_one_of_several_ranks() {
    let folder = Folder::smokers();
    for variable in ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"] {
        let output = folder.command("--config job.toml").env(variable, "4").output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert_mentions(&String::from_utf8(output.stderr).unwrap(), &["4 ranks", "--features mpi"]);
    }
    assert!(!folder.path("run").exists());
}

#[cfg(feature = "mpi")]
mod mpi {
    use std::process::Command;

    use super::*;
    use crate::stopping::{endless, signal};

    /// Each rank runs a shell script, in which `$0` is the trainer.
    fn launch(folder: &Folder, ranks: usize, script: &str) -> Command {
        const LOOPBACK: &str = "--allow-run-as-root --oversubscribe --bind-to none --mca oob_tcp_if_include lo --mca pml ob1 --mca btl self,vader --mca mpi_yield_when_idle 1";
        let mut command = Command::new("mpirun");
        command.args(LOOPBACK.split(' ')).args(["-n", &ranks.to_string(), "sh", "-c"]);
        command.args([script, env!("CARGO_BIN_EXE_trainer")]).current_dir(folder.path(""));
        command
    }

    /// Each rank notes its process number, and then becomes the trainer.
    fn mpirun(folder: &Folder, ranks: usize, arguments: &str) -> Command {
        let script = "echo $$ > $OMPI_COMM_WORLD_RANK.pid; exec \"$0\" --threads 1 \"$@\"";
        let mut command = launch(folder, ranks, script);
        command.args(arguments.split(' '));
        command
    }

    fn status(mut command: Command) -> (Option<i32>, String) {
        let output = command.output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    }

    #[test]
    fn one_two_and_three_ranks_agree_and_resume_each_others_checkpoints() {
        let names = [
            "chain by L-BFGS",
            "chain by SGD",
            "logistic model",
            "sampled graphs",
            "exact network",
            "sampled network",
            "one sampled world",
        ];
        for case in names.map(case) {
            let run =
                |ranks, more: &str| status(mpirun(&case.folder, ranks, &(case.arguments() + more)));
            assert_eq!(run(1, "").0, Some(0));
            let expected = outcome(&case.folder);
            for ranks in [2, 3] {
                let (code, messages) = run(ranks, " --overwrite");
                assert_eq!((code, messages.matches("fitting").count()), (Some(0), 1), "{messages}");
                assert_mentions(
                    &case.folder.read("run/summary.json"),
                    &[&format!("\"ranks\": {ranks},")],
                );
                assert_alike(&case, &expected);
            }
            assert_eq!(run(2, &format!(" --overwrite --set {ONE_STEP}")).0, Some(75));
            assert_mentions(&run(3, "").1, &["resuming"]);
            assert_alike(&case, &expected);
        }
    }

    #[test]
    fn unbound_ranks_on_one_machine_divide_its_processors() {
        let folder = Folder::smokers();
        assert_eq!(status(launch(&folder, 2, "exec \"$0\" --config job.toml")).0, Some(0));
        let half = (std::thread::available_parallelism().unwrap().get() / 2).max(1);
        assert_mentions(&folder.read("run/summary.json"), &[&format!("\"threads\": {half},")]);
    }

    #[test]
    fn a_job_file_that_one_rank_cannot_read_stops_both() {
        let folder = Folder::smokers();
        folder.write("0.toml", folder.read("job.toml"));
        let script = "exec \"$0\" --config $OMPI_COMM_WORLD_RANK.toml";
        let (code, messages) = status(launch(&folder, 2, script));
        assert_eq!(code, Some(2));
        assert_mentions(&messages, &["1.toml: cannot read", "on rank 1"]);
    }

    #[test]
    fn a_signal_to_one_rank_stops_both_with_one_checkpoint() {
        let folder = Folder::smokers();
        let mut child = endless(mpirun(&folder, 2, "--config job.toml"));
        signal(folder.read("1.pid").trim().parse().unwrap(), "TERM");
        assert_eq!(child.wait().unwrap().code(), Some(75));
        assert_mentions(&folder.read("run/summary.json"), &["interrupted", "\"ranks\": 2,"]);
        assert!(folder.path("run/checkpoint.bin").exists());
    }

    #[test]
    fn an_error_on_one_rank_is_printed_once_and_stops_both() {
        let case = case("exact network");
        case.folder.write("rules.mln", case.folder.read("rules.mln") + "!Friends(x,99).");
        case.folder.write("3.db", "Friends(1,99)");
        let (code, messages) = status(mpirun(&case.folder, 2, "--config job.toml"));
        assert_eq!(
            (code, messages.matches("breaks this hard rule").count()),
            (Some(2), 1),
            "{messages}"
        );
    }
}
