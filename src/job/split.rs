//! How a sweep divides the data into what a fold trains on and what it is scored on.

use rand::seq::SliceRandom;

use super::control::Control;
use super::results::Scores;
use super::settings::Job;
use crate::error::Result;
use crate::math::random::Key;
use crate::optim::StopReason;

const USUAL_FOLDS: usize = 5;

#[derive(Clone, Copy, Debug)]
pub(super) enum Split {
    /// One fold, which trains on all of `data.train` and is scored on `data.validation`.
    Validation,
    /// Without a count, the usual one for the kind of model. Without a seed, runs of neighbours.
    Folds { count: Option<usize>, seed: Option<u64> },
}

impl Split {
    /// For each fold, the training worlds that it holds out: by default, one.
    pub fn of_worlds(self, job: &Job) -> Result<Vec<Vec<usize>>> {
        self.held_out(job, (job.train.len(), "worlds"), job.train.len())
    }

    /// For each fold, which of a CRF's instances it holds out.
    pub fn of_instances(self, job: &Job, instances: usize) -> Result<Vec<Vec<usize>>> {
        self.held_out(job, (instances, "instances"), USUAL_FOLDS)
    }

    /// For each fold, which of this many items it holds out, in order. `usual` is the number of
    /// folds if the job sets none, and `items` is what the items are called.
    fn held_out(
        self,
        job: &Job,
        (total, items): (usize, &str),
        usual: usize,
    ) -> Result<Vec<Vec<usize>>> {
        let Self::Folds { count, seed } = self else { return Ok(vec![Vec::new()]) };
        let count = count.unwrap_or(usual.min(total).max(2));
        if count > total {
            return Err(job.error(
                &format!("{count} folds need {count} {items} or more, and data.train has {total}"),
                if total < 2 {
                    "give more, or score on data.validation, with no sweep.folds"
                } else {
                    "lower sweep.folds"
                },
            ));
        }
        let mut order = Vec::from_iter(0..total);
        if let Some(seed) = seed.filter(|_| count < total) {
            order.shuffle(&mut Key::new(seed).child(u64::MAX - 2).generator());
        }
        let fold = |fold: usize| {
            let mut members = order[fold * total / count..(fold + 1) * total / count].to_vec();
            members.sort_unstable();
            members
        };
        Ok((0..count).map(fold).collect())
    }
}

/// The items below `total` that a fold trains on.
pub(super) fn others(held_out: &[usize], total: usize) -> impl Iterator<Item = usize> {
    (0..total).filter(|item| held_out.binary_search(item).is_err())
}

/// One model, trained and scored.
pub(super) struct Fitted {
    pub scores: Scores,
    pub stop_reason: StopReason,
    pub iterations: usize,
    /// The weights, if a fit under another penalty may start from them. That needs a convex loss,
    /// and an optimiser whose answer does not depend on its start.
    pub start: Option<Vec<f64>>,
}

/// The folds of some data, which settings that differ only in how they train can share.
pub(super) trait Folds<'a> {
    fn count(&self) -> usize;

    /// Trains a fold as `job` says, from `start` if there is one, and scores it.
    fn fit(
        &mut self,
        fold: usize,
        job: &'a Job,
        start: Option<Vec<f64>>,
        control: &Control,
    ) -> Result<Fitted>;
}
