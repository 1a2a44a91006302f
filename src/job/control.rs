//! How a job is run, as opposed to what it computes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use super::entries::Entries;
use crate::cluster::Cluster;
use crate::error::Result;

#[derive(Clone, Debug, Default)]
pub(super) struct Control {
    pub max_seconds: Option<f64>,
    pub checkpoint_seconds: f64,
    /// When the time budget began.
    pub began: Option<Instant>,
    pub overwrite: bool,
    pub stop: Arc<AtomicBool>,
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
