//! This process's folder of sample files, and small jobs on them.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, process};

use markov_trainer::{Crf, Inference, Job, MarkovLogic, Method, Model, Source, Tagging};

const INFERENCE: Inference = Inference { method: Method::Auto, samples: 64, seed: 0 };

/// For each way to read a CRF's data: the sample, and the job's settings.
pub const FIELDS: [(&str, &str); 8] = [
    ("data.txt", "model.kind = 'chain-crf'"),
    ("data.txt", "model.kind = 'chain-crf'\nmodel.template = 'words.template'"),
    ("data.crfsuite", "model.kind = 'chain-crf'"),
    ("data.conllu", "model.kind = 'chain-crf'"),
    ("data.csv", "model.kind = 'chain-crf'\ndata.sequence = 'word'\ndata.categorical = ['colour']"),
    ("data.csv", "model.kind = 'logistic'\ndata.categorical = true"),
    ("chain.jsonl", "model.kind = 'chain-crf'"),
    ("graph.jsonl", "model.kind = 'graph-crf'"),
];
pub const RULES: &str = "model.kind = 'mln'\nmodel.rules = 'rules.mln'\nmodel.query = ['Smokes']";
pub const TABLES: &str = "tables.people.Friends = ['id', 'friend']\n\
    tables.people.Smokes = { arguments = ['id'], truth = 'smokes' }";
pub const SMOKERS: &str = "model.kind = 'mln'\nmodel.rules = 'smokers.mln'";

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = env::temp_dir().join(format!("fuzz-{}", process::id()));
    fs::create_dir_all(&folder).unwrap();
    for file in ["fuzz/samples", "datasets/smokers"].into_iter().flat_map(files_in) {
        fs::copy(&file, folder.join(file.file_name().unwrap())).unwrap();
    }
    fs::write(folder.join("more.mln"), "1 Smokes(Anna)").unwrap();
    folder
});

/// The files in a folder of the repository.
pub fn files_in(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder);
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_file()).collect()
}

pub fn path(name: &str) -> PathBuf {
    FOLDER.join(name)
}

pub fn read(name: &str) -> Vec<u8> {
    fs::read(path(name)).unwrap()
}

pub fn write(name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
    fs::write(path(name), contents).unwrap();
    path(name)
}

pub fn job_text(data: &str, settings: &str) -> String {
    format!("output = 'run'\ndata.train = '{data}'\ninference.samples = 64\n{settings}\n")
}

pub fn job(data: &str, settings: &str) -> Job {
    Job::load(write("job.toml", job_text(data, settings)), &[]).unwrap()
}

/// Trains a job for two iterations, into `run`.
pub fn train(data: &str, settings: &str) -> Model {
    let mut job = job(data, &format!("train.max_iterations = 2\n{settings}"));
    job.set_overwrite(true);
    markov_trainer::train(&job, &|_| {}).unwrap().model
}

pub fn label(model: &Crf, file: &str) {
    let tagging = Tagging { marginals: true, nbest: 2 };
    if model.predict(path(file), tagging, &INFERENCE, &mut |_| Ok(()), &|_| {}).is_ok() {
        _ = model.evaluate(&[path(file)], &INFERENCE);
    }
}

pub fn infer(model: &MarkovLogic, file: &str) {
    if let Ok(evidence) = Source::read(path(file)) {
        _ = model.predict(&[evidence], &INFERENCE, &|_| {}).map(|found| found.to_csv());
    }
}

/// Whether rules could include a file from outside the folder.
pub fn may_include_a_path(input: &[u8]) -> bool {
    let start = input.windows(7).position(|word| word == b"include");
    start.is_some_and(|start| input[start..].contains(&b'/'))
}
