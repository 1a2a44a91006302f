//! Times a job on one and on two MPI ranks of one thread, with each rank's peak memory. It needs
//! `mpirun` and GNU `time`.
//!
//! `cargo bench --features mpi --bench ranks -- [JOB]`; the default is CoNLL-2000.

use std::error::Error;
use std::fs;
use std::process::Command;
use std::time::Instant;

use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const RUNS: usize = 5;

struct Run {
    seconds: f64,
    /// Of each rank.
    megabytes: Vec<u64>,
    summary: Value,
}

fn run(job: &str, ranks: usize) -> Result<Run> {
    let folder = tempfile::tempdir()?;
    let (memory, results) = (folder.path().join("memory"), folder.path().join("run"));
    let mut command = Command::new("mpirun");
    command.args(["-n", &ranks.to_string(), "time", "--format=%M", "--append", "--output"]);
    command.arg(&memory).arg(env!("CARGO_BIN_EXE_trainer"));
    command.args(["--config", job, "--threads", "1", "--output"]).arg(&results);
    let began = Instant::now();
    let output = command.output()?;
    let seconds = began.elapsed().as_secs_f64();
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let sizes = fs::read_to_string(memory)?;
    let megabytes = sizes.lines().map(|kilobytes| Ok(kilobytes.parse::<u64>()? / 1024));
    let summary = serde_json::from_slice(&fs::read(results.join("summary.json"))?)?;
    Ok(Run { seconds, megabytes: megabytes.collect::<Result<_>>()?, summary })
}

fn main() -> Result<()> {
    // Cargo adds `--bench`.
    let job = std::env::args().skip(1).find(|word| !word.starts_with("--"));
    let job = job.unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/configs/conll2000.toml").into());
    let mut alone = None;
    for ranks in [1, 2] {
        let mut runs = (0..RUNS).map(|_| run(&job, ranks)).collect::<Result<Vec<_>>>()?;
        runs.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
        let Run { seconds, megabytes, summary } = &runs[RUNS / 2];
        let gain = *alone.get_or_insert(*seconds) / seconds;
        println!("{ranks} rank(s): {seconds:.2} s, {gain:.2}x, {megabytes:?} MB");
        for key in ["objective", "iterations", "weights", "seconds"] {
            println!("  {key}: {}", summary[key]);
        }
    }
    Ok(())
}
