//! What a run has done so far: its stages' times, its iterations, and the way to its checkpoints.

use std::path::PathBuf;
use std::time::Instant;

use serde::de::DeserializeOwned;

use super::checkpoint::{self, Record, Snapshot};
use super::control::Control;
use super::keeper::Keeper;
use super::progress::{Event, Progress};
use super::results::Seconds;
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::optim::{Iteration, StopReason};

pub(super) struct Log<'a> {
    progress: Progress<'a>,
    lap_started: Instant,
    pub seconds: Seconds,
    pub record: Record,
    /// The seconds that earlier processes spent optimising.
    seconds_before: f64,
    /// None for work that is not kept, such as a warm start.
    pub keeper: Option<Keeper<'a>>,
    /// What stops work that is not kept.
    control: Option<&'a Control>,
    /// Until an optimiser takes it.
    snapshot: Option<Snapshot>,
    /// Whether no step has been taken since then.
    is_fresh: bool,
    /// What went wrong with a checkpoint. The optimiser then stops as if it were interrupted.
    pub failure: Option<Error>,
}

impl<'a> Log<'a> {
    pub fn new(progress: Progress<'a>) -> Self {
        Self {
            progress,
            lap_started: Instant::now(),
            seconds: Seconds::default(),
            record: Record::default(),
            seconds_before: 0.0,
            keeper: None,
            control: None,
            snapshot: None,
            is_fresh: false,
            failure: None,
        }
    }

    /// For a fold of a sweep or for data in memory, which stops on request but has no checkpoints.
    pub fn stoppable(progress: Progress<'a>, control: &'a Control) -> Self {
        Self { control: Some(control), ..Self::new(progress) }
    }

    /// For a run that has a folder, and perhaps a place to resume from.
    pub fn kept(progress: Progress<'a>, keeper: Keeper<'a>, snapshot: Option<Snapshot>) -> Self {
        let record = snapshot.as_ref().map(|snapshot| snapshot.record.clone()).unwrap_or_default();
        let seconds_before = record.history.last().map_or(0.0, |last| last.1);
        Self { record, seconds_before, keeper: Some(keeper), snapshot, ..Self::new(progress) }
    }

    /// Makes the run folder, once the inputs are known to be sound. They `included` these further files.
    pub fn prepare(&mut self, included: Vec<PathBuf>) -> Result<()> {
        self.keeper.as_mut().map_or(Ok(()), |keeper| keeper.prepare(included))
    }

    /// Whether this process writes a run folder.
    pub fn writes(&self) -> bool {
        self.keeper.is_some() && self.cluster().is_first()
    }

    /// The ranks that share the optimiser's memory.
    pub fn cluster(&self) -> Cluster {
        self.keeper.as_ref().map(|keeper| keeper.job.control.cluster.clone()).unwrap_or_default()
    }

    /// The seconds since the last lap, which also count toward the total.
    pub fn lap(&mut self) -> f64 {
        let seconds =
            std::mem::replace(&mut self.lap_started, Instant::now()).elapsed().as_secs_f64();
        self.seconds.total += seconds;
        seconds
    }

    pub fn iterations(&self) -> usize {
        self.record.history.last().map_or(0, |(iteration, _)| iteration.number)
    }

    /// The next optimiser numbers its iterations after those so far.
    pub fn restart(&mut self) {
        (self.record.restarts, self.record.earlier) =
            (self.record.restarts + 1, self.record.history.len());
    }

    /// Records an iteration, and says whether it is the last.
    pub fn record(
        &mut self,
        mut iteration: Iteration,
        stopped: Option<StopReason>,
        limit: usize,
    ) -> Option<StopReason> {
        iteration.number += self.record.earlier;
        (self.progress)(Event::Iteration(iteration));
        self.record
            .history
            .push((iteration, self.seconds_before + self.lap_started.elapsed().as_secs_f64()));
        stopped.or((iteration.number >= limit).then_some(StopReason::IterationLimit))
    }

    /// The optimiser to resume, and what each rank had besides. Unless they `fit` the job, the
    /// checkpoint is damaged.
    pub fn resume<Shared: DeserializeOwned, Own: DeserializeOwned>(
        &mut self,
        fit: impl FnOnce(&Shared, &[Own]) -> bool,
    ) -> Option<(Shared, Vec<Own>)> {
        let Snapshot { shared, own, .. } = self.snapshot.take()?;
        let own: Option<Vec<Own>> =
            own.iter().map(|bytes| postcard::from_bytes(bytes).ok()).collect();
        let found =
            postcard::from_bytes(&shared).ok().zip(own).filter(|(shared, own)| fit(shared, own));
        self.is_fresh = found.is_some();
        match found {
            Some(_) => (self.progress)(Event::Notice(&format!(
                "resuming after iteration {}",
                self.iterations()
            ))),
            None => {
                self.failure =
                    self.keeper.as_ref().map(|keeper| checkpoint::damaged(&keeper.job.output))
            }
        }
        found
    }

    /// Between two iterations, saves a checkpoint if one is due. Returns whether to stop. A resumed
    /// run takes one step at least, so that it ends however short its time budget is.
    /// `saved` encodes the optimiser, and what this rank has besides.
    pub fn pause(&mut self, saved: impl FnOnce() -> (Vec<u8>, Vec<u8>)) -> bool {
        let Some(keeper) = self.keeper.as_mut().filter(|_| self.failure.is_none()) else {
            return self.failure.is_some()
                || self.control.is_some_and(|control| control.wants_stop(0.0));
        };
        let (saves, stops) = keeper.decide();
        if std::mem::take(&mut self.is_fresh) {
            return false;
        } else if saves {
            let (shared, own) = saved();
            let own = keeper.job.control.cluster.gather_bytes(own);
            self.failure = keeper.save(Snapshot { record: self.record.clone(), shared, own }).err();
        }
        stops || self.failure.is_some()
    }
}

/// This rank's part of a checkpoint, if as many ranks wrote it as there are now.
pub(super) fn own_part<Own>(mut all: Vec<Own>, cluster: &Cluster) -> Option<Own> {
    (all.len() == cluster.size()).then(|| all.swap_remove(cluster.rank()))
}
