//! The files `trials/N.json` and `trials/N.partial.json`, each with the fingerprint of what its
//! trial depends on.

use std::collections::HashMap;
use std::fs;

use serde::{Deserialize, Serialize};

use super::plan::Plan;
use crate::error::Result;
use crate::job::fingerprint::Fingerprint;
use crate::job::folder;
use crate::job::settings::{Family, Job};
use crate::job::split::Split;
use crate::job::trials::{FoldResult, Trial, TrialStatus};
use crate::mln::included_files;

#[derive(Serialize, Deserialize)]
struct Record<T> {
    #[serde(flatten)]
    trial: T,
    fingerprint: Fingerprint,
}

/// How far a trial has come. It has a file of its own, so that it never replaces a result that
/// another process has stored.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Partial {
    /// The first few.
    pub folds: Vec<FoldResult>,
    /// Whether the last start was stopped in the next fold, and had finished no other.
    pub is_stalled: bool,
}

pub(super) struct Store<'a> {
    plan: &'a Plan<'a>,
    /// The fingerprint of one trial for each list of input files, so that those are hashed once.
    hashed: HashMap<String, Fingerprint>,
}

impl<'a> Store<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Self {
        Self { plan, hashed: HashMap::new() }
    }

    /// A trial as its file has it, unless that is missing or was made by other settings or data.
    pub fn read(&mut self, number: usize) -> Result<Trial> {
        // The inputs are hashed before the trial runs, so a change while it runs makes it stale.
        let (fingerprint, trial) = (self.fingerprint(number)?, self.plan.missing(number));
        let Ok(bytes) = fs::read(self.plan.trials_folder().join(file_name(number))) else {
            return Ok(trial);
        };
        let changes = match serde_json::from_slice::<Record<Trial>>(&bytes) {
            Ok(record) => match fingerprint.changes(&record.fingerprint) {
                changes if changes.is_empty() => {
                    return Ok(trial.with(record.trial.status, record.trial.folds));
                }
                changes => changes,
            },
            Err(_) => vec!["its file is damaged".into()],
        };
        Ok(trial.with(TrialStatus::Stale { changes }, Vec::new()))
    }

    pub fn write(&mut self, trial: &Trial) -> Result<()> {
        self.write_record(trial.number, &file_name(trial.number), trial)?;
        _ = fs::remove_file(self.plan.trials_folder().join(partial_name(trial.number)));
        Ok(())
    }

    /// Empty if its file is missing, damaged or stale.
    pub fn read_partial(&mut self, number: usize) -> Result<Partial> {
        let fingerprint = self.fingerprint(number)?;
        let bytes = fs::read(self.plan.trials_folder().join(partial_name(number)));
        let record = serde_json::from_slice::<Record<Partial>>(&bytes.unwrap_or_default()).ok();
        let current = record.filter(|record| fingerprint.changes(&record.fingerprint).is_empty());
        Ok(current.map(|record| record.trial).unwrap_or_default())
    }

    pub fn write_partial(&mut self, number: usize, partial: &Partial) -> Result<()> {
        self.write_record(number, &partial_name(number), partial)
    }

    fn write_record(&mut self, number: usize, name: &str, trial: impl Serialize) -> Result<()> {
        let record = Record { trial, fingerprint: self.fingerprint(number)? };
        let text =
            serde_json::to_string_pretty(&record).expect("a trial has only text keys") + "\n";
        folder::write(&self.plan.trials_folder(), &[(name, text.into())])
    }

    fn fingerprint(&mut self, number: usize) -> Result<Fingerprint> {
        let job = &Job { test: Vec::new(), ..self.plan.job(number).clone() };
        let files = format!("{:?}", (job.model_files(), &job.init, &job.train, &job.validation));
        if !self.hashed.contains_key(&files) {
            let mut included = Vec::new();
            if let Family::MarkovLogic(settings) = &job.family {
                let data = job.train.iter().chain(&job.validation).flatten();
                included = included_files(settings.rules.iter().chain(&job.init).chain(data));
            }
            self.hashed.insert(files.clone(), Fingerprint::new(job)?.with_files(&included)?);
        }
        let fingerprint = self.hashed[&files].with_settings_of(job);
        let Split::Folds { count, seed } = self.plan.split(number) else { return Ok(fingerprint) };
        let count = count.map_or("the default".into(), |count| count.to_string());
        let shuffle = seed.map_or("false".into(), |seed| format!("true, with the seed {seed}"));
        Ok(fingerprint.with_setting("sweep.folds", count).with_setting("sweep.shuffle", shuffle))
    }
}

fn file_name(number: usize) -> String {
    format!("{number}.json")
}

fn partial_name(number: usize) -> String {
    format!("{number}.partial.json")
}
