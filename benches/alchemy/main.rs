//! Times `trainer` on real data, and Alchemy beside it when `ALCHEMY_BIN` names the folder that holds
//! its `infer` and `learnwts`. The data must be under `datasets/external`.
//!
//! `ALCHEMY_BIN=/path/to/alchemy/bin cargo bench --bench alchemy -- [uwcse] [webkb] [cora]`

mod large;
mod uwcse;

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use markov_trainer::{Inference, MarkovLogic, Source, Targets};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Our times are medians of this many runs, or of as many as start within this many seconds.
/// Alchemy's take long enough to need only one.
const RUNS: usize = 11;
const PATIENCE: f64 = 6.0;

fn data(name: &str) -> String {
    format!("{ROOT}/datasets/external/{name}")
}

fn median(mut measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    let (started, mut values) = (Instant::now(), Vec::new());
    while values.len() < RUNS && started.elapsed().as_secs_f64() < PATIENCE {
        values.push(measure()?);
    }
    values.sort_by(f64::total_cmp);
    Ok(values[values.len() / 2])
}

struct Bench {
    scratch: tempfile::TempDir,
    alchemy: Option<PathBuf>,
}

impl Bench {
    /// The wall-clock seconds of a whole command, and its standard output.
    fn time(&self, program: &Path, arguments: &[&str]) -> Result<(f64, String)> {
        let started = Instant::now();
        let output = Command::new(program).args(arguments).current_dir(&self.scratch).output()?;
        if !output.status.success() {
            return Err(format!(
                "{} failed: {}",
                program.display(),
                String::from_utf8_lossy(&output.stderr)
            )
            .into());
        }
        Ok((started.elapsed().as_secs_f64(), String::from_utf8(output.stdout)?))
    }

    fn ours(&self, arguments: &[&str]) -> Result<f64> {
        median(|| {
            _ = fs::remove_dir_all(self.scratch.path().join("run"));
            Ok(self.time(Path::new(env!("CARGO_BIN_EXE_trainer")), arguments)?.0)
        })
    }

    fn theirs(&self, program: &str, arguments: &[&str]) -> Result<Option<(f64, String)>> {
        self.alchemy.as_ref().map(|folder| self.time(&folder.join(program), arguments)).transpose()
    }

    /// Times a job of `configs/` with these settings and without its test set. It must converge.
    fn train(&self, job: &str, settings: &[&str]) -> Result<f64> {
        let job = format!("{ROOT}/configs/{job}.toml");
        let mut arguments = vec!["--config", &job, "--output", "run", "--set", "data.test=[]"];
        arguments.extend(settings.iter().flat_map(|setting| ["--set", setting]));
        let seconds = self.ours(&arguments)?;
        if self.summary()?["converged"] == true {
            Ok(seconds)
        } else {
            Err("training did not converge".into())
        }
    }

    fn summary(&self) -> Result<serde_json::Value> {
        Ok(serde_json::from_str(&fs::read_to_string(
            self.scratch.path().join("run/summary.json"),
        )?)?)
    }

    /// Each atom of a file that `infer` wrote, with its probability.
    fn their_results(&self, file: &str) -> Result<Vec<(String, f64)>> {
        let row = |line: &str| -> Result<_> {
            let (atom, chance) = line.rsplit_once(' ').ok_or("a result has no probability")?;
            Ok((atom.into(), chance.parse()?))
        };
        fs::read_to_string(self.scratch.path().join(file))?.lines().map(row).collect()
    }

    /// Either program's weights are scored by our sampler, on a world that neither was trained on.
    fn score(&self, rules: &str, query: &[&str], targets: Targets, world: &str) -> Result<()> {
        let model =
            MarkovLogic::from_rules(&Source::read(self.scratch.path().join(rules))?, query)?;
        let scores = model.with_targets(targets).evaluate(
            &[vec![Source::read(world)?]],
            &Inference::default(),
            &|_| {},
        )?;
        let whose = if rules.starts_with("run/") { "our" } else { "Alchemy's" };
        println!(
            "    {whose} weights, held out: cll {:.4}, AUC-PR {:.4}",
            scores.cll,
            scores.auc_pr.unwrap_or(f64::NAN)
        );
        Ok(())
    }
}

fn compare(name: &str, ours: f64, theirs: Option<f64>, higher_is_better: bool) {
    let beside = theirs.map(|theirs| {
        let ratio = if higher_is_better { ours / theirs } else { theirs / ours };
        format!("  Alchemy {theirs:>8.4}  {ratio:>6.1}x better")
    });
    println!("{name:<40} ours {ours:>10.4}{}", beside.unwrap_or_default());
}

fn main() -> Result<()> {
    let alchemy = std::env::var_os("ALCHEMY_BIN").map(fs::canonicalize).transpose()?;
    let bench = Bench { scratch: tempfile::tempdir()?, alchemy };
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let parts = [
        ("uwcse", uwcse::run as fn(&Bench) -> Result<()>),
        ("webkb", large::webkb),
        ("cora", large::cora),
    ];
    for (name, run) in parts
        .into_iter()
        .filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|word| word == name))
    {
        if Path::new(&data(name)).exists() {
            println!("{name}");
            run(&bench)?;
        } else {
            println!("skipped: {name} is not under datasets/external; see datasets/README.md");
        }
    }
    Ok(())
}
