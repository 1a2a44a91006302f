//! Times `trainer` on UW-CSE, and Alchemy beside it when `ALCHEMY_BIN` names the folder that holds
//! its `infer` and `learnwts`. The data must be under `datasets/external/uwcse`.
//!
//! `ALCHEMY_BIN=/path/to/alchemy/bin cargo bench --bench alchemy`

use std::collections::HashMap;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use markov_trainer::{Inference, MarkovLogic, Method, Source};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const AREAS: [&str; 4] = ["graphics", "language", "systems", "theory"];
/// Our times are medians of this many runs. Alchemy's take long enough to need only one.
const RUNS: usize = 11;
/// By default Alchemy runs 10 chains, for 100 sweeps of burn-in and 1,000 more.
const ALCHEMY_SWEEPS: f64 = 10.0 * 1100.0;

fn data(name: &str) -> String {
    format!("{ROOT}/datasets/external/uwcse/{name}")
}

fn median(mut measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut values = (0..RUNS).map(|_| measure()).collect::<Result<Vec<f64>>>()?;
    values.sort_by(f64::total_cmp);
    Ok(values[RUNS / 2])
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
        median(|| Ok(self.time(Path::new(env!("CARGO_BIN_EXE_trainer")), arguments)?.0))
    }

    fn theirs(&self, program: &str, arguments: &[&str]) -> Result<Option<(f64, String)>> {
        self.alchemy.as_ref().map(|folder| self.time(&folder.join(program), arguments)).transpose()
    }

    fn inference(&self) -> Result<()> {
        let (rules, evidence) = (data("alchemy-learned.mln"), data("ai-evidence.db"));
        let theirs = self.theirs(
            "infer",
            &["-p", "-i", &rules, "-e", &evidence, "-q", "advisedBy", "-r", "theirs.txt"],
        )?;
        let ours = self.ours(&[
            "predict",
            "--model",
            &rules,
            "--query",
            "advisedBy",
            &evidence,
            "--output",
            "ours.csv",
        ])?;
        compare("predict, seconds", ours, theirs.as_ref().map(|run| run.0), false);

        let (model, evidence) = (
            MarkovLogic::from_rules(&Source::read(rules)?, &["advisedBy"])?,
            [Source::read(evidence)?],
        );
        let predict = |samples, seed| {
            model.predict(&evidence, &Inference { method: Method::Gibbs, samples, seed }, &|_| {})
        };
        let reference: HashMap<_, _> = predict(4_000_000, 1)?.atoms.into_iter().collect();
        let error = |pairs: Vec<(String, f64)>| {
            let squares =
                pairs.iter().map(|(atom, chance)| (chance - reference[atom].probability).powi(2));
            (squares.sum::<f64>() / pairs.len() as f64).sqrt()
        };
        let read = |file: &str, separator| -> Result<Vec<(String, f64)>> {
            let mut reader = csv::ReaderBuilder::new();
            reader.delimiter(separator).has_headers(separator == b',');
            let rows = reader.from_path(self.scratch.path().join(file))?.into_records();
            rows.map(|row| {
                row.map_err(Into::into).and_then(|row| Ok((row[0].to_string(), row[1].parse()?)))
            })
            .collect()
        };
        let their_error =
            theirs.as_ref().map(|_| read("theirs.txt", b' ').map(error)).transpose()?;
        compare(
            "predict, RMS error x 1000",
            1e3 * error(read("ours.csv", b',')?),
            their_error.map(|error| 1e3 * error),
            false,
        );

        let their_seconds = theirs.map(|(_, log)| -> Result<f64> {
            let (_, rest) = log
                .split_once("Time-Results:")
                .and_then(|(_, rest)| rest.split_once("Run"))
                .ok_or("Alchemy printed no sampling time")?;
            Ok(rest.split_whitespace().next().unwrap_or_default().parse()?)
        });
        let their_rate = their_seconds
            .transpose()?
            .map(|seconds| reference.len() as f64 * ALCHEMY_SWEEPS / seconds / 1e6);
        let rate = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
            median(|| {
                let prediction = pool.install(|| predict(100_000, 0))?;
                Ok(prediction.updates as f64 / prediction.inference_time.as_secs_f64() / 1e6)
            })
        };
        let (one, two) = (rate(1)?, rate(2)?);
        compare("Gibbs, million updates/s, 1 thread", one, their_rate, true);
        compare("Gibbs, million updates/s, 2 threads", two, their_rate, true);
        println!("    two threads over one: {:.2}x", two / one);
        Ok(())
    }

    fn learning(&self) -> Result<()> {
        let files = AREAS.map(|area| data(&format!("{area}.db")));
        let arguments = [
            "-g",
            "-i",
            &data("uw-noexist.mln"),
            "-t",
            &files.join(","),
            "-ne",
            "advisedBy",
            "-o",
            "theirs.mln",
        ];
        let theirs = self.theirs("learnwts", &arguments)?.map(|run| run.0);
        if theirs.is_some() {
            println!("Alchemy's pseudo-likelihood weights");
            self.score("theirs.mln")?;
        }
        let job = format!("{ROOT}/configs/uwcse.toml");
        let common = ["--config", &job, "--set", "data.test=[]", "--output", "run"];
        let one_world = [
            "--set",
            &format!("data.train=[{files:?}]"),
            "--set",
            "train.objective=pseudo-likelihood",
        ];
        for (name, settings) in
            [("pseudo-likelihood, seconds", &one_world[..]), ("likelihood, seconds", &[])]
        {
            compare(name, self.ours(&[&common, settings].concat())?, theirs, false);
            if !fs::read_to_string(self.scratch.path().join("run/summary.json"))?
                .contains("\"converged\": true")
            {
                return Err("training did not converge".into());
            }
            self.score("run/learned.mln")?;
        }
        Ok(())
    }

    /// Both programs' weights are scored by our sampler, on the area that neither was trained on.
    fn score(&self, rules: &str) -> Result<()> {
        let model = MarkovLogic::from_rules(
            &Source::read(self.scratch.path().join(rules))?,
            &["advisedBy"],
        )?;
        let scores = model.evaluate(
            &[vec![Source::read(data("ai.db"))?]],
            &Inference::default(),
            &|_| {},
        )?;
        println!(
            "    on ai: cll {:.4}, AUC-PR {:.3}",
            scores.cll,
            scores.auc_pr.unwrap_or(f64::NAN)
        );
        Ok(())
    }
}

fn compare(name: &str, ours: f64, theirs: Option<f64>, higher_is_better: bool) {
    let beside = theirs.map(|theirs| {
        format!(
            "  Alchemy {theirs:>7.3}  {:>6.1}x better",
            if higher_is_better { ours / theirs } else { theirs / ours }
        )
    });
    println!("{name:<36} ours {ours:>9.3}{}", beside.unwrap_or_default());
}

fn main() -> Result<()> {
    if !Path::new(&data("ai.db")).exists() {
        println!("skipped: UW-CSE is not under datasets/external; see datasets/README.md");
        return Ok(());
    }
    let alchemy = std::env::var_os("ALCHEMY_BIN").map(fs::canonicalize).transpose()?;
    let bench = Bench { scratch: tempfile::tempdir()?, alchemy };
    bench.inference()?;
    bench.learning()
}
