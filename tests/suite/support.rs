//! Scratch folders, and running the binary in them.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use markov_trainer::{
    AtomScores, Inference, Job, LabelScores, MarkovLogic, Method, Prediction, Result, Run, Scores,
    Source,
};
use serde_json::Value;
use tempfile::TempDir;

pub const METHODS: [Method; 5] =
    [Method::Auto, Method::Enumerate, Method::CliqueTree, Method::Gibbs, Method::McSat];

pub fn in_repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

pub fn external(path: &str) -> String {
    in_repository(&format!("datasets/external/{path}"))
}

pub fn logistic(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is not in:\n{text}"));
}

pub fn predict(
    rules: &str,
    query: &[&str],
    facts: &str,
    inference: Inference,
) -> Result<Prediction> {
    let model = MarkovLogic::from_rules(&Source::new("rules.mln", rules), query)?;
    model.predict(&[Source::new("facts.db", facts)], &inference, &|_| {})
}

pub fn network(rules: &str, query: &[&str]) -> MarkovLogic {
    MarkovLogic::from_rules(&Source::new("rules.mln", rules), query).unwrap()
}

pub fn network_at(rules: &str, query: &[&str]) -> MarkovLogic {
    MarkovLogic::from_rules(&Source::read(rules).unwrap(), query).unwrap()
}

pub fn atom_scores(scores: Option<Scores>) -> AtomScores {
    let Some(Scores::Atoms(scores)) = scores else { panic!("{scores:?}") };
    scores
}

pub fn label_scores(scores: Option<Scores>) -> LabelScores {
    let Some(Scores::Labels(scores)) = scores else { panic!("{scores:?}") };
    scores
}

pub fn probability(prediction: &Prediction, atom: &str) -> f64 {
    prediction.atoms.iter().find(|(name, _)| name == atom).expect(atom).1.probability
}

pub fn weights(run: &Run) -> Vec<f64> {
    run.weights.iter().map(|row| row.weight).collect()
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With `job.toml`, which trains `rules.mln` on `train.db` into `run`.
    pub fn with_job(rules: &str, facts: &str) -> Self {
        let folder = Self::new();
        folder.write("rules.mln", rules);
        folder.write("train.db", facts);
        folder.write("job.toml", "output = 'run'\n[model]\nkind = 'mln'\nrules = 'rules.mln'\n[data]\ntrain = 'train.db'\n");
        folder
    }

    /// With `job.toml`, which trains a CRF of this kind on a file of this name into `run`.
    pub fn with_crf(kind: &str, file: &str, contents: &str) -> Self {
        let folder = Self::new();
        folder.write(file, contents);
        folder.write(
            "job.toml",
            format!("output = 'run'\n[model]\nkind = '{kind}'\n[data]\ntrain = '{file}'\n"),
        );
        folder
    }

    /// The last column of a table here, by the cells before its numbers, joined with commas.
    pub fn table(&self, name: impl AsRef<Path>) -> HashMap<String, f64> {
        let mut reader = csv::Reader::from_path(self.0.path().join(name)).unwrap();
        let keys = reader
            .headers()
            .unwrap()
            .iter()
            .filter(|name| *name == "feature" || name.starts_with("label_"))
            .count();
        let entry = |row: csv::StringRecord| {
            (
                row.iter().take(keys).collect::<Vec<_>>().join(","),
                row[row.len() - 1].parse().unwrap(),
            )
        };
        reader.records().map(|row| entry(row.unwrap())).collect()
    }

    /// The job of `configs/smokers.toml`.
    pub fn smokers() -> Self {
        let read = |name: &str| {
            fs::read_to_string(in_repository(&format!("datasets/smokers/{name}"))).unwrap()
        };
        Self::with_job(&read("smokers.mln"), &read("train.db"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Replaces some text, which must be there, in `job.toml`.
    #[track_caller]
    pub fn edit_job(&self, from: &str, to: &str) {
        let job = self.read("job.toml");
        assert_mentions(&job, &[from]);
        self.write("job.toml", job.replace(from, to));
    }

    /// An override that gives a key the path of a file here.
    pub fn setting(&self, key: &str, name: &str) -> String {
        format!("{key}={:?}", self.path(name))
    }

    /// That of the run in `run`.
    pub fn summary(&self) -> Value {
        serde_json::from_str(&self.read("run/summary.json")).unwrap()
    }

    /// Loads a job file with these overrides, and sends its results to `run` here, afresh.
    pub fn load(&self, file: impl AsRef<Path>, overrides: &[&str]) -> Job {
        let overrides: Vec<String> = overrides.iter().map(|&text| text.into()).collect();
        let mut job = Job::load(file, &overrides).unwrap();
        job.set_output(self.path("run"));
        job.set_overwrite(true);
        job
    }

    pub fn job(&self, overrides: &[&str]) -> Job {
        self.load(self.path("job.toml"), overrides)
    }

    pub fn train(&self, overrides: &[&str]) -> Run {
        markov_trainer::train(&self.job(overrides), &|_| {}).unwrap()
    }

    /// Trains a job of `configs/` into `run` here.
    pub fn train_example(&self, name: &str, overrides: &[&str]) -> Run {
        let job = self.load(in_repository(&format!("configs/{name}.toml")), overrides);
        markov_trainer::train(&job, &|_| {}).unwrap()
    }

    /// The binary, in this folder, with arguments that are separated by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_trainer"));
        command.args(arguments.split(' ')).current_dir(self.0.path());
        command
    }

    /// Standard output and standard error of a command that must exit with this status.
    #[track_caller]
    pub fn run(&self, arguments: &str, expected: i32) -> (String, String) {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        let (stdout, stderr) =
            (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
        assert_eq!(status.code(), Some(expected), "trainer {arguments}\n{stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(arguments, 0).0).unwrap()
    }
}
