//! Times `trainer` on chains, from the text file to the saved model, beside the peers that are named:
//! `CRFSUITE_PYTHON`, a Python that has python-crfsuite; `CRFSUITE_RS`, crfsuite-compliant-rs's binary.
//!
//! `CRFSUITE_PYTHON=python3 cargo bench --bench crfsuite -- [conll] [ocr] [all-pairs] [shapes]`

use std::error::Error;
use std::fs;
use std::process::Command;
use std::time::Instant;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const TRAINER: &str = env!("CARGO_BIN_EXE_trainer");

/// One job, in our settings and in CRFsuite's. Both have `l2 = 2`, which is its `c2 = 1`.
struct Case<'a> {
    name: &'a str,
    ours: &'a [&'a str],
    /// The algorithm, and then its parameters.
    theirs: &'a [&'a str],
    /// Our time is the median of this many runs.
    runs: usize,
}

struct Bench(tempfile::TempDir);

impl Bench {
    /// The median wall-clock seconds of a whole command, and its standard output.
    fn time(&self, runs: usize, program: &str, arguments: &[&str]) -> Result<(f64, String)> {
        let (mut times, mut printed) = (Vec::new(), Vec::new());
        for _ in 0..runs {
            let started = Instant::now();
            let output = Command::new(program).args(arguments).current_dir(&self.0).output()?;
            times.push(started.elapsed().as_secs_f64());
            if !output.status.success() {
                return Err(format!(
                    "{program} failed: {}",
                    String::from_utf8_lossy(&output.stderr)
                )
                .into());
            }
            printed = output.stdout;
        }
        times.sort_by(f64::total_cmp);
        Ok((times[runs / 2], String::from_utf8(printed)?))
    }

    fn python(&self, runs: usize, arguments: &[&str]) -> Result<Option<(f64, String)>> {
        let script = format!("{ROOT}/benches/crfsuite_peer.py");
        let python = std::env::var("CRFSUITE_PYTHON").ok();
        python
            .map(|python| self.time(runs, &python, &[&[script.as_str()], arguments].concat()))
            .transpose()
    }

    /// Unpacks a data file, since the peers read only plain text.
    fn unpack(&self, path: &str, name: &str) -> Result<()> {
        let packed = fs::File::open(format!("{ROOT}/datasets/external/{path}"))?;
        std::io::copy(
            &mut flate2::read::GzDecoder::new(packed),
            &mut fs::File::create(self.0.path().join(name))?,
        )?;
        Ok(())
    }

    fn train(&self, case: &Case, with_rust_peer: bool) -> Result<()> {
        println!("{}", case.name);
        let peer =
            self.python(1, &[&["train", "train.crfsuite", "python.model"], case.theirs].concat())?;
        if let Some((seconds, printed)) = &peer {
            let (loss, training) =
                printed.trim().split_once(' ').ok_or("the peer printed no loss")?;
            println!(
                "  python-crfsuite        {seconds:>8.3} s  objective {loss}, {:.2} s of it in training",
                training.parse::<f64>()?
            );
        }
        if let Some(program) = std::env::var("CRFSUITE_RS").ok().filter(|_| with_rust_peer) {
            let parameters = case.theirs[1..].iter().flat_map(|setting| ["-p", setting]);
            let arguments: Vec<&str> = ["learn", "-m", "rust.model"]
                .into_iter()
                .chain(parameters)
                .chain(["train.crfsuite"])
                .collect();
            let (seconds, log) = self.time(1, &program, &arguments)?;
            let loss =
                log.lines().rev().find_map(|line| line.strip_prefix("Loss: ")).unwrap_or("?");
            println!("  crfsuite-compliant-rs  {seconds:>8.3} s  objective {loss}");
        }
        let job = "output = 'run'\n[model]\nkind = 'chain-crf'\nall_transitions = false\n[data]\ntrain = 'train.crfsuite'\n[train]\nl2 = 2";
        fs::write(self.0.path().join("job.toml"), job)?;
        for threads in ["1", "2"] {
            let settings = case.ours.iter().flat_map(|setting| ["--set", setting]);
            let arguments: Vec<&str> =
                ["--config", "job.toml", "--overwrite", "--threads", threads]
                    .into_iter()
                    .chain(settings)
                    .collect();
            let (seconds, _) = self.time(case.runs, TRAINER, &arguments)?;
            let summary: serde_json::Value =
                serde_json::from_slice(&fs::read(self.0.path().join("run/summary.json"))?)?;
            let ratio =
                peer.as_ref().map(|peer| format!(", {:.1}x", peer.0 / seconds)).unwrap_or_default();
            println!(
                "  ours, {threads} thread(s)      {seconds:>8.3} s  objective {}, {} iterations{ratio}",
                summary["objective"], summary["iterations"]
            );
        }
        Ok(())
    }

    fn tag(&self) -> Result<()> {
        let (ours, _) = self.time(11, TRAINER, &["predict", "--model", "run", "test.crfsuite"])?;
        println!("tagging\n  ours                   {ours:>8.3} s");
        if let Some((seconds, _)) = self.python(3, &["tag", "test.crfsuite", "python.model"])? {
            println!("  python-crfsuite        {seconds:>8.3} s  {:.1}x", seconds / ours);
        }
        if let Ok(program) = std::env::var("CRFSUITE_RS") {
            let (seconds, _) =
                self.time(3, &program, &["tag", "-m", "rust.model", "test.crfsuite"])?;
            println!("  crfsuite-compliant-rs  {seconds:>8.3} s  {:.1}x", seconds / ours);
        }
        Ok(())
    }

    /// Labels that tend to follow one another, each token with ten features that hint at its label.
    fn generate(&self, labels: u32, length: usize, tokens: usize) -> Result<()> {
        let (mut random, mut text, mut label) =
            (Xoshiro256PlusPlus::seed_from_u64(1), String::new(), 0);
        for token in 1..=tokens {
            label = if random.random_bool(0.6) {
                (label + 1) % labels
            } else {
                random.random_range(0..labels)
            };
            text += &format!("L{label}");
            for slot in 0..10 {
                let hint =
                    if random.random_bool(0.3) { label } else { random.random_range(0..labels) };
                text += &format!("\tf{slot}={hint}.{}", random.random::<f64>().recip() as u32);
            }
            text += if token % length == 0 { "\n\n" } else { "\n" };
        }
        Ok(fs::write(self.0.path().join("train.crfsuite"), text)?)
    }

    /// Generated data of many shapes, for a fixed number of iterations or passes.
    fn shapes(&self) -> Result<()> {
        let (limit, their_limit) = ("train.max_iterations=15", "max_iterations=15");
        for (labels, length, tokens) in [
            (2, 20, 100_000),
            (9, 20, 100_000),
            (17, 20, 100_000),
            (50, 20, 50_000),
            (300, 20, 5000),
            (9, 1, 100_000),
            (9, 10_000, 100_000),
        ] {
            self.generate(labels, length, tokens)?;
            let name = format!("{labels} labels, {tokens} tokens in sequences of {length}");
            self.train(
                &Case { name: &name, ours: &[limit], theirs: &["lbfgs", their_limit], runs: 3 },
                false,
            )?;
        }
        self.generate(17, 20, 100_000)?;
        self.train(
            &Case {
                name: "17 labels, L1",
                ours: &[limit, "train.l1=1"],
                theirs: &["lbfgs", their_limit, "c1=1"],
                runs: 3,
            },
            false,
        )?;
        for size in [1, 32, 1024] {
            let (name, size) =
                (format!("17 labels, SGD, batches of {size}"), format!("train.batch_size={size}"));
            self.train(
                &Case {
                    name: &name,
                    ours: &[limit, "train.optimizer=sgd", &size],
                    theirs: &["l2sgd", their_limit],
                    runs: 3,
                },
                false,
            )?;
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let names: Vec<String> =
        std::env::args().skip(1).filter(|name| !name.starts_with('-')).collect();
    let has_data = fs::exists(format!("{ROOT}/datasets/external/conll2000"))?;
    let wanted = |name: &str| {
        let is_chosen = names.is_empty() || names.iter().any(|given| given == name);
        let can_run = has_data || name == "shapes";
        if is_chosen && !can_run {
            println!("skipped: {name} needs data under datasets/external; see datasets/README.md");
        }
        is_chosen && can_run
    };
    let bench = Bench(tempfile::tempdir()?);
    let all_pairs = |name, runs| Case {
        name,
        ours: &["model.all_states=true", "model.all_transitions=true"],
        theirs: &["lbfgs", "feature.possible_states=1", "feature.possible_transitions=1"],
        runs,
    };
    if wanted("conll") {
        bench.unpack("conll2000/train.crfsuite.gz", "train.crfsuite")?;
        bench.unpack("conll2000/test.crfsuite.gz", "test.crfsuite")?;
        bench.train(&Case { name: "CoNLL-2000", ours: &[], theirs: &["lbfgs"], runs: 3 }, true)?;
        bench.tag()?;
    }
    if wanted("ocr") {
        bench.unpack("ocr/train.crfsuite.gz", "train.crfsuite")?;
        bench.train(&all_pairs("OCR", 3), true)?;
    }
    if wanted("all-pairs") {
        bench.unpack("conll2000/train.crfsuite.gz", "train.crfsuite")?;
        bench.train(&all_pairs("CoNLL-2000, all pairs", 1), false)?;
    }
    if wanted("shapes") { bench.shapes() } else { Ok(()) }
}
