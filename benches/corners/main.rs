//! Times every command on every kind of model, optimiser and input format, at three sizes, to show
//! what is slow or grows faster than its input. It needs GNU `time`, for the peak memory.
//!
//! `cargo bench --bench corners -- [WORD]...` runs the jobs whose names have one of the words.

mod data;

use std::error::Error;
use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use markov_trainer::{Inference, Source, Trainer};
use tempfile::TempDir;

use self::data::Files;

/// Makes a job of some size.
type Maker<'a> = &'a dyn Fn(usize) -> Files;
type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Tokens, rows or nodes. A network has a tenth as many people, and sampled graphs a tenth of the nodes.
const SIZES: [usize; 3] = [100, 30_000, 300_000];
/// The first of each list trains the model that the others use.
const BASIC: &[&str] = &["train", "predict"];
const COMMON: &[&str] = &[
    "train",
    "check",
    "gradient",
    "train sgd",
    "train adagrad",
    "predict",
    "predict --explain",
    "evaluate",
    "inspect",
    "export --format csv",
];
const FIELD: &[&str] = &["predict --marginals", "predict --nbest 3"];
const NETWORK: &[&str] = &["train newton", "train pseudo-likelihood", "predict --map", "sample"];

fn arguments(task: &str, Files { train, new, .. }: &Files) -> String {
    let training = "--config job.toml --overwrite --set train.max_iterations=20";
    match task.split_once(' ').unwrap_or((task, "")) {
        ("train", "") => format!("{training} --output run"),
        ("train", "pseudo-likelihood") => {
            format!("{training} --set train.objective=pseudo-likelihood")
        }
        ("train", optimizer) => format!("{training} --set train.optimizer={optimizer}"),
        ("check" | "gradient", _) => format!("{task} --config job.toml"),
        ("predict" | "sample", _) => format!("{task} --model run {new}"),
        ("evaluate", _) => format!("{task} --model run {train}"),
        ("export", _) => format!("{task} --model run --output -"),
        _ => format!("{task} --model run"),
    }
}

/// Seconds, and peak megabytes.
fn run(folder: &TempDir, arguments: &str) -> Result<(f64, f64)> {
    let mut command = Command::new("time");
    command
        .args(["--format=%M", "--output=memory", env!("CARGO_BIN_EXE_trainer")])
        .args(arguments.split(' '));
    let began = Instant::now();
    let output = command.current_dir(folder).stdout(Stdio::null()).output()?;
    let seconds = began.elapsed().as_secs_f64();
    if !output.status.success() {
        return Err(
            format!("trainer {arguments}: {}", String::from_utf8_lossy(&output.stderr)).into()
        );
    }
    Ok((seconds, fs::read_to_string(folder.path().join("memory"))?.trim().parse::<f64>()? / 1024.0))
}

fn print(name: &str, task: &str, [tiny, small, large]: [f64; 3], memory: &str) {
    println!(
        "{name:22}{task:26}{:7.0}{:7.0}{:7.0}{:7.1}x{memory}",
        1e3 * tiny,
        1e3 * small,
        1e3 * large,
        large / small
    );
}

fn commands(name: &str, make: Maker, tasks: &[&str]) -> Result<()> {
    let mut jobs = Vec::new();
    for files in SIZES.map(make) {
        let folder = tempfile::tempdir()?;
        for (name, text) in &files.files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().ok_or("a file has a folder")?)?;
            fs::write(path, text)?;
        }
        jobs.push((folder, files));
    }
    for task in tasks {
        let found = jobs
            .iter()
            .map(|(folder, files)| run(folder, &arguments(task, files)))
            .collect::<Result<Vec<_>>>()?;
        print(
            name,
            task,
            [0, 1, 2].map(|size| found[size].0),
            &format!("{:7.0}{:7.1}x", found[2].1, found[2].1 / found[1].1),
        );
        // How long chains must run depends on the weights, so graphs of every size share one model.
        if name.starts_with("graph") && *task == "train" {
            let model = |size: usize| jobs[size].0.path().join("run/model.bin");
            (0..2).try_for_each(|size| fs::copy(model(2), model(size)).map(drop))?;
        }
    }
    Ok(())
}

fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let outcome = work();
    *seconds = began.elapsed().as_secs_f64();
    outcome
}

/// The same data as `chain jsonl` and `mln sampled`, in memory.
fn library() -> Result<()> {
    let (trainer, inference, mut seconds) =
        (Trainer::default().max_iterations(20), Inference::default(), [[0.0; 3]; 4]);
    for (at, size) in SIZES.into_iter().enumerate() {
        let instances = data::instances(size);
        let run = timed(&mut seconds[0][at], || trainer.chain(&instances, &|_| {}))?;
        timed(&mut seconds[1][at], || run.model.label(&instances, &inference))?;
        let files = data::people(size / 10, usize::MAX, false).files;
        let [rules, _, train, new] =
            [0, 1, 2, 3].map(|file| Source::new(&files[file].0, &files[file].1));
        let run = timed(&mut seconds[2][at], || {
            trainer.markov_logic(&rules, &["Buys", "Rich"], &[vec![train]], &|_| {})
        })?;
        timed(&mut seconds[3][at], || run.model.predict(&[new], &inference, &|_| {}))?;
    }
    let tasks = ["Trainer::chain", "Crf::label", "Trainer::markov_logic", "MarkovLogic::predict"];
    tasks.iter().zip(seconds).for_each(|(task, seconds)| print("library", task, seconds, ""));
    Ok(())
}

fn main() -> Result<()> {
    // Cargo adds `--bench`.
    let words = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with("--")));
    let is_wanted = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    let (field, network) = ([COMMON, FIELD].concat(), [COMMON, NETWORK].concat());
    let chain = [&field[..], &["export --format crfsuite"]].concat();
    let sampled = [COMMON, &FIELD[..1]].concat();
    let jobs: [(&str, Maker, &[&str]); 12] = [
        ("chain crfsuite", &|size| data::sequences("chain-crf", "crfsuite", size), &chain),
        ("chain columns", &|size| data::sequences("chain-crf", "txt", size), BASIC),
        ("chain conllu", &|size| data::sequences("chain-crf", "conllu", size), BASIC),
        ("chain csv", &|size| data::sequences("chain-crf", "csv", size), BASIC),
        ("chain jsonl", &|size| data::sequences("chain-crf", "jsonl", size), BASIC),
        ("logistic csv", &data::rows, &field),
        ("logistic crfsuite", &|size| data::sequences("logistic", "crfsuite", size), BASIC),
        ("graph exact", &|size| data::grids(4, size, "auto"), &field),
        ("graph sampled", &|size| data::grids(10, size / 10, "gibbs"), &sampled),
        ("mln exact", &|size| data::people(size / 10, 5, false), &network),
        ("mln sampled", &|size| data::people(size / 10, usize::MAX, false), &network),
        ("mln tables", &|size| data::people(size / 10, 5, true), BASIC),
    ];
    println!(
        "{:48}milliseconds at sizes {SIZES:?} and their growth; MB at the last, and its growth",
        ""
    );
    for (name, make, tasks) in jobs.into_iter().filter(|job| is_wanted(job.0)) {
        commands(name, make, tasks)?;
    }
    if is_wanted("library") { library() } else { Ok(()) }
}
