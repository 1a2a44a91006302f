//! One run's hold on its folder: the lock, what was there before, and its checkpoints.

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use super::checkpoint::{self, Checkpoint, Snapshot, State};
use super::file_names;
use super::fingerprint::Fingerprint;
use super::folder;
use super::model::Model;
use super::progress::{Event, Progress};
use super::results::{Run, Weight};
use super::settings::Job;
use crate::error::{Error, Result};

/// Checkpoints are at least this many times as far apart as one takes to write.
const WRITING_SHARE: f64 = 10.0;

/// What a job finds in its run folder.
pub(super) enum Opening<'a> {
    Finished(Box<Run>),
    /// With the place to resume from, if there is one.
    Open(Box<Keeper<'a>>, Option<Snapshot>),
}

pub(super) struct Keeper<'a> {
    pub job: &'a Job,
    progress: Progress<'a>,
    fingerprint: Fingerprint,
    included: Vec<PathBuf>,
    /// Held by the first rank, once the folder exists.
    lock: Option<folder::Lock>,
    /// Why the results that are in the folder are not this job's. They are moved before the first write.
    earlier: Option<String>,
    /// The files of a run that is being overwritten, less those that have been replaced so far.
    outdated: Vec<&'static str>,
    started: Instant,
    /// In seconds from the start: the last iteration's end, and when the next checkpoint is due.
    last_iteration: Option<f64>,
    due: f64,
}

impl<'a> Keeper<'a> {
    /// It changes nothing in the folder, but for making its lock file.
    pub fn open(job: &'a Job, progress: Progress<'a>) -> Result<Opening<'a>> {
        let (started, cluster) = (Instant::now(), &job.control.cluster);
        let lock = (cluster.is_first() && job.output.is_dir()).then(|| folder::lock(&job.output));
        let lock = cluster.agree(lock.transpose())?;
        // The summary holds a sweep's table, which must not go stale.
        let table = job.chosen_by.as_ref().and_then(|sweep| serde_json::to_vec(sweep).ok());
        let with_table = |fingerprint: Fingerprint| match table {
            Some(table) => fingerprint.with_setting(
                "the checksum of the sweep's table",
                format!("{:08x}", crc32fast::hash(&table)),
            ),
            None => fingerprint,
        };
        let keeper = Fingerprint::new(job).map(with_table).map(|fingerprint| Self {
            job,
            progress,
            fingerprint,
            included: Vec::new(),
            lock,
            earlier: None,
            outdated: Vec::new(),
            started,
            last_iteration: None,
            due: job.control.checkpoint_seconds,
        });
        let opening = cluster.agree(keeper.and_then(Self::look))?;
        let kind = match &opening {
            Opening::Finished(_) => 0,
            Opening::Open(_, snapshot) => 1 + u8::from(snapshot.is_some()),
        };
        if cluster.gather(kind).iter().any(|&other| other != kind) {
            let remedy = "put the run folder on a file system that all of them share";
            return Err(Error::input("the ranks see different things in this folder", remedy)
                .at(job.output.display()));
        }
        Ok(opening)
    }

    /// What an earlier run may have left. A sweep has already written a table of its own.
    fn earlier_files(&self) -> Vec<&'static str> {
        // Without trials beside it, a file of that name is the user's.
        let was_swept = self.job.output.join(file_names::TRIALS).is_dir();
        let table = (was_swept && self.job.chosen_by.is_none()).then_some(file_names::SWEEP);
        table.into_iter().chain(folder::RUN_FILES).collect()
    }

    fn look(mut self) -> Result<Opening<'a>> {
        let folder = &self.job.output;
        // With no model or checkpoint beside it, a file that has the name of a result may be the user's.
        let is_a_runs = folder::has_results(folder) || folder.join(checkpoint::FILE_NAME).exists();
        if let Some(name) =
            folder::RUN_FILES.iter().find(|name| !is_a_runs && folder.join(name).exists())
        {
            self.earlier = Some(format!("this run would replace {name}"));
            return Ok(Opening::Open(Box::new(self), None));
        }
        if self.job.control.overwrite {
            if folder::has_results(folder) {
                self.outdated = self.earlier_files();
            }
            return Ok(Opening::Open(Box::new(self), None));
        }
        let Some(Checkpoint { fingerprint, included, state }) = Checkpoint::read(folder)? else {
            self.earlier =
                folder::has_results(folder).then(|| "it has no record of their job".into());
            return Ok(Opening::Open(Box::new(self), None));
        };
        let present = Vec::from_iter(included.into_iter().filter(|path| path.exists()));
        let changes =
            self.fingerprint.clone().with_files(&present)?.changes(&fingerprint).join("; ");
        match state {
            State::Running(snapshot) if changes.is_empty() => {
                return Ok(Opening::Open(Box::new(self), Some(snapshot)));
            }
            State::Running(_) => {
                let cause =
                    format!("this folder holds an unfinished run of a different job: {changes}");
                let remedy = "undo that to resume it, choose another folder with --output, or start again with --overwrite";
                return Err(Error::input(cause, remedy).at(folder.display()));
            }
            State::Finished(weights) if changes.is_empty() => match self.finished(weights) {
                Some(run) => return Ok(Opening::Finished(Box::new(run))),
                None => self.earlier = Some("some of them are missing or damaged".into()),
            },
            State::Finished(_) => self.earlier = Some(changes),
        }
        Ok(Opening::Open(Box::new(self), None))
    }

    fn finished(&self, weights: Vec<Weight>) -> Option<Run> {
        let folder = &self.job.output;
        folder.join(file_names::WEIGHTS).exists().then_some(())?;
        let summary =
            serde_json::from_slice(&fs::read(folder.join(file_names::SUMMARY)).ok()?).ok()?;
        Some(Run { model: Model::open(folder, None).ok()?, weights, summary })
    }

    /// Makes the folder, once the inputs are known to be sound. They `included` these further files.
    pub fn prepare(&mut self, included: Vec<PathBuf>) -> Result<()> {
        self.fingerprint = self.fingerprint.clone().with_files(&included)?;
        self.included = included;
        if self.job.control.cluster.is_first() {
            folder::prepare(&self.job.output)?;
            if self.lock.is_none() {
                self.lock = Some(folder::lock(&self.job.output)?);
                if !self.job.control.overwrite && folder::has_results(&self.job.output) {
                    self.earlier = Some("another run wrote them while this one was reading".into());
                }
            }
            folder::remove_leftovers(&self.job.output);
        }
        Ok(())
    }

    /// At the end of an iteration: whether a checkpoint is due, and whether to stop. The ranks agree.
    pub fn decide(&mut self) -> (bool, bool) {
        let (control, now) = (&self.job.control, self.started.elapsed().as_secs_f64());
        // The budget must not run out in the middle of the next iteration.
        let stops =
            control.wants_stop(self.last_iteration.replace(now).map_or(0.0, |last| now - last));
        let mut votes = [now >= self.due, stops].map(f64::from);
        control.cluster.sum(&mut votes);
        (votes[0] + votes[1] > 0.0, votes[1] > 0.0)
    }

    pub fn save(&mut self, snapshot: Snapshot) -> Result<()> {
        let (control, began) = (&self.job.control, Instant::now());
        let outcome = self.write(Vec::new(), Some(State::Running(snapshot)));
        let pause = control.checkpoint_seconds;
        let least = if pause > 0.0 { WRITING_SHARE * began.elapsed().as_secs_f64() } else { 0.0 };
        self.due = self.started.elapsed().as_secs_f64() + pause.max(least);
        control.cluster.agree(outcome)
    }

    /// Writes these files and then, if there is a `state`, the checkpoint. Only the first rank does.
    pub fn write(
        &mut self,
        mut files: Vec<(&'static str, Vec<u8>)>,
        state: Option<State>,
    ) -> Result<()> {
        if !self.job.control.cluster.is_first() {
            return Ok(());
        }
        if let Some(reason) = self.earlier.take() {
            let home = folder::set_aside(&self.job.output, &self.earlier_files())?;
            (self.progress)(Event::Notice(&format!(
                "the folder's earlier files are now in {}, since {reason}",
                home.display()
            )));
        }
        let are_results = !files.is_empty();
        let checkpoint = state.map(|state| Checkpoint {
            fingerprint: self.fingerprint.clone(),
            included: self.included.clone(),
            state,
        });
        files.extend(checkpoint.map(|checkpoint| (checkpoint::FILE_NAME, checkpoint.encode())));
        folder::write(&self.job.output, &files)?;
        self.outdated.retain(|name| files.iter().all(|(written, _)| written != name));
        // Another job's checkpoint would claim these results as its own.
        if are_results {
            self.outdated
                .drain(..)
                .for_each(|name| _ = fs::remove_file(self.job.output.join(name)));
        }
        Ok(())
    }
}
