//! How a job is run, as opposed to what it computes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use super::entries::Entries;
use super::settings::Job;
use crate::cluster::{Cluster, Transport};
use crate::error::Result;

#[derive(Clone, Debug, Default)]
pub(super) struct Control {
    pub max_seconds: Option<f64>,
    pub checkpoint_seconds: f64,
    /// When the time budget began.
    began: Option<Instant>,
    pub overwrite: bool,
    stop: Arc<AtomicBool>,
    pub cluster: Cluster,
}

impl Control {
    pub fn read(entries: &Entries) -> Result<Self> {
        Ok(Self {
            max_seconds: entries
                .non_negative("train.max_seconds")?
                .filter(|&seconds| seconds > 0.0),
            checkpoint_seconds: entries.non_negative("train.checkpoint_seconds")?.unwrap_or(60.0),
            ..Self::default()
        })
    }

    /// Whether to stop now, before work that will take this many seconds.
    pub fn wants_stop(&self, seconds: f64) -> bool {
        let spent = self.began.map_or(0.0, |began| began.elapsed().as_secs_f64());
        self.stop.load(Relaxed) || self.max_seconds.is_some_and(|most| spent + seconds >= most)
    }
}

impl Job {
    /// The same job, with its time budget running.
    pub(super) fn beginning_now(&self) -> Self {
        Self {
            control: Control { began: Some(Instant::now()), ..self.control.clone() },
            ..self.clone()
        }
    }

    /// With `true`, training starts afresh and replaces whatever the run folder holds.
    pub fn set_overwrite(&mut self, overwrite: bool) {
        self.control.overwrite = overwrite;
    }

    /// Once this is true, training saves a checkpoint and returns at the end of its iteration.
    pub fn set_stop_flag(&mut self, stop: Arc<AtomicBool>) {
        self.control.stop = stop;
    }

    /// Makes this process one of several ranks, all of which must then [`train`](super::train) the
    /// same job. Only the first scores held-out data and writes the run folder.
    pub fn set_transport(&mut self, transport: Arc<dyn Transport>) {
        self.control.cluster = Cluster::new(transport);
    }
}
