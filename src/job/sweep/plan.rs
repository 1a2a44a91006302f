//! A sweep's trials as jobs, checked, and the order in which they run.

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::job::grid::Grid;
use crate::job::settings::{Family, Job};
use crate::job::split::Split;
use crate::job::trials::{Trial, TrialStatus};
use crate::job::{file_names, folder};
use crate::source::unreadable;

/// The keys of `[train]` that change what is read or grounded.
const READ_WITH_THE_DATA: [&str; 2] = ["train.init", "train.objective"];
const PENALTIES: [&str; 2] = ["train.l1", "train.l2"];

/// Which value some of the swept keys have.
pub(super) type Positions<'a> = Vec<(&'a str, usize)>;

pub(super) struct Plan<'a> {
    whole: &'a Job,
    pub grid: &'a Grid,
    jobs: Vec<Job>,
}

impl<'a> Plan<'a> {
    pub fn new(whole: &'a Job) -> Result<Self> {
        let Some((grid, jobs)) = whole.swept() else {
            let remedy = "add one, as in `[sweep]` and then `\"train.l2\" = [0.1, 1, 10]`";
            return Err(whole.error("this job has no [sweep], and so no trials", remedy));
        };
        let written = [&folder::RUN_FILES[..], &[file_names::SWEEP]].concat();
        // The saved job has no sweep, so it must not replace even a saved job that was given one.
        folder::protect_inputs(&whole.output, &written, [&whole.file].into_iter())?;
        for job in &jobs {
            job.optimizer(false)?;
            let inputs = job.inputs().filter(|path| **path != job.file);
            folder::protect_inputs(&job.output, &written, inputs)?;
            let data = job.train.iter().chain(&job.validation).flatten();
            data.chain(job.model_files()).chain(&job.init).try_for_each(|path| can_reread(path))?;
        }
        let plan = Self { whole, grid, jobs };
        for (number, job) in plan.numbers().zip(&plan.jobs) {
            // A CRF's instances are not counted until they are read.
            if let Family::MarkovLogic(_) = job.family {
                plan.split(number).of_worlds(job)?;
            }
        }
        Ok(plan)
    }

    /// A misspelt name should not wait for the end of the sweep. The files are not opened.
    pub fn find_test_files(&self) -> Result<()> {
        let mut files = self.whole.test.iter().flatten().filter(|path| *path != Path::new("-"));
        files.try_for_each(|path| metadata(path).map(drop))
    }

    pub fn output(&self) -> &Path {
        &self.whole.output
    }

    pub fn trials_folder(&self) -> PathBuf {
        self.output().join(file_names::TRIALS)
    }

    pub fn numbers(&self) -> RangeInclusive<usize> {
        1..=self.jobs.len()
    }

    pub fn job(&self, number: usize) -> &Job {
        &self.jobs[number - 1]
    }

    pub fn scores(&self) -> Result<&'static [&'static str]> {
        self.grid.scores(matches!(self.whole.family, Family::Crf(_)))
    }

    /// A trial that has not run.
    pub fn missing(&self, number: usize) -> Trial {
        let entries = self.grid.entries(number - 1);
        let json = |value| serde_json::to_value(value).unwrap_or_default();
        Trial {
            number,
            settings: entries.map(|(key, value, _)| (key.into(), json(value))).collect(),
            status: TrialStatus::Missing,
            scores: Default::default(),
            folds: Vec::new(),
        }
    }

    /// All trials have the same folds, even if the seed is swept.
    pub fn split(&self, number: usize) -> Split {
        if self.grid.folds.is_none() && !self.job(number).validation.is_empty() {
            return Split::Validation;
        }
        let seed = self.grid.shuffle.then_some(self.whole.inference.seed);
        Split::Folds { count: self.grid.folds, seed }
    }

    /// Trials that agree in this share their data, read and grounded.
    pub fn data(&self, number: usize) -> Positions<'a> {
        self.positions(number, |key| {
            let is_later = key.starts_with("train.") || key.starts_with("inference.");
            READ_WITH_THE_DATA.contains(&key) || !(is_later || key == "seed")
        })
    }

    /// Trials that agree in this differ only in their penalties.
    pub fn path(&self, number: usize) -> Positions<'a> {
        self.positions(number, |key| !PENALTIES.contains(&key))
    }

    /// Orders the stronger penalty first: by `l1 + l2`, then by `l1`, then by number.
    pub fn by_strength(&self, left: usize, right: usize) -> std::cmp::Ordering {
        let [one, other] = [left, right].map(|number| self.job(number).penalty);
        let by_sum = (other.l1 + other.l2).total_cmp(&(one.l1 + one.l2));
        by_sum.then(other.l1.total_cmp(&one.l1)).then(left.cmp(&right))
    }

    /// These trials, each once, with those that share data together and each path from strong to weak.
    pub fn order(&self, numbers: &[usize]) -> Result<Vec<usize>> {
        if let Some(number) = numbers.iter().find(|number| !self.numbers().contains(number)) {
            let last = self.jobs.len();
            let remedy =
                format!("its trials are numbered from 1 to {last}, as in --array=1-{last}");
            return Err(self.whole.error(&format!("this sweep has no trial {number}"), &remedy));
        }
        let mut order = numbers.to_vec();
        order.sort_by(|&left, &right| self.by_strength(left, right));
        order.dedup();
        order.sort_by_cached_key(|&number| (self.data(number), self.path(number)));
        Ok(order)
    }

    fn positions(&self, number: usize, is_wanted: impl Fn(&str) -> bool) -> Positions<'a> {
        self.grid.positions(number - 1).into_iter().filter(|(key, _)| is_wanted(key)).collect()
    }
}

fn metadata(path: &Path) -> Result<fs::Metadata> {
    fs::metadata(path).map_err(|error| unreadable(&path.display().to_string(), &error))
}

fn can_reread(path: &Path) -> Result<()> {
    if path != Path::new("-") && metadata(path).map(|found| found.is_file() || found.is_dir())? {
        return Ok(());
    }
    let cause = "a sweep reads its inputs more than once, and this one is a stream";
    Err(Error::input(cause, "save it as a file first").at(path.display()))
}
