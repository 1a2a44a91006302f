//! Targets for the binary loaders.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use markov_trainer::{ExportFormat, Job, Model, export};

use crate::Target;
use crate::scratch::{self, FIELDS, RULES, SMOKERS, TABLES, read, write};

fn fixtures(mark: &[u8]) -> Vec<Vec<u8>> {
    let all = scratch::files_in("tests/fixtures").into_iter().map(|path| fs::read(path).unwrap());
    all.filter(|bytes| bytes.starts_with(mark)).collect()
}

/// With its last four bytes replaced by the checksum of the rest.
fn sealed(input: &[u8]) -> Vec<u8> {
    let body = &input[..input.len().saturating_sub(4)];
    [body, &crc32fast::hash(body).to_le_bytes()].concat()
}

fn open_and_predict(bytes: &[u8]) {
    match Model::open(write("model.bin", bytes), None) {
        Ok(Model::MarkovLogic(model)) => {
            ["evidence.db", "people.csv"].iter().for_each(|file| scratch::infer(&model, file));
        }
        Ok(Model::Crf(model)) => {
            model.strongest(3);
            let mut files = Vec::from(FIELDS.map(|(file, _)| file));
            files.dedup();
            files.iter().for_each(|file| scratch::label(&model, file));
        }
        Err(_) => {}
    }
}

pub fn model() -> Target {
    let mut seeds = fixtures(b"MARKOVTR");
    let tables = format!("{SMOKERS}\n{TABLES}");
    for (data, settings) in
        FIELDS.into_iter().chain([("people.csv", &*tables), ("facts.db", RULES)])
    {
        scratch::train(data, settings);
        seeds.push(read("run/model.bin"));
    }
    let run = |input: &[u8]| {
        if !scratch::may_include_a_path(input) {
            open_and_predict(&sealed(input));
        }
    };
    Target { seeds, run: Box::new(run) }
}

pub fn crfsuite_model() -> Target {
    let seeds = [FIELDS[2], FIELDS[5], FIELDS[6]].map(|(data, settings)| {
        scratch::train(data, settings);
        export(scratch::path("run"), ExportFormat::Crfsuite, &|_| {}).unwrap()
    });
    Target { seeds: seeds.into(), run: Box::new(open_and_predict) }
}

/// Trains, and asks for a stop after a few reports of progress.
fn train_briefly(job: &Job) {
    let (mut job, stop, events) =
        (job.clone(), Arc::new(AtomicBool::new(false)), AtomicUsize::new(0));
    job.set_stop_flag(stop.clone());
    _ = markov_trainer::train(&job, &|_| stop.store(events.fetch_add(1, Relaxed) >= 3, Relaxed));
}

/// The first byte chooses the job, and the rest is the checkpoint from which it resumes.
pub fn checkpoint() -> Target {
    let jobs = [
        (("train.db", SMOKERS), "train.optimizer = 'lbfgs'"),
        (("train.db", SMOKERS), "train.optimizer = 'sgd'"),
        (("train.db", SMOKERS), "train.optimizer = 'newton'"),
        (("train.db", SMOKERS), "inference.method = 'mc-sat'"),
        (FIELDS[2], "train.l1 = 0.1"),
        (FIELDS[2], "train.optimizer = 'adagrad'\ndata.validation = 'data.crfsuite'"),
        (FIELDS[2], "train.max_iterations = 0"),
        (FIELDS[7], "inference.method = 'gibbs'"),
    ]
    .map(|((data, settings), more)| scratch::job(data, &format!("{settings}\n{more}")));
    let seed = |(number, job): (u8, &Job)| {
        _ = fs::remove_dir_all(job.output());
        train_briefly(job);
        [vec![number], read("run/checkpoint.bin")].concat()
    };
    let seeds = (0..).zip(&jobs).map(seed).collect();
    let run = move |input: &[u8]| {
        let Some((&number, checkpoint)) = input.split_first() else { return };
        let job = &jobs[usize::from(number) % jobs.len()];
        fs::remove_dir_all(job.output()).and_then(|()| fs::create_dir(job.output())).unwrap();
        write("run/checkpoint.bin", sealed(checkpoint));
        train_briefly(job);
    };
    Target { seeds, run: Box::new(run) }
}
