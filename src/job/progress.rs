//! What the library tells its caller while it works. It never prints.

use std::sync::Mutex;

use indexmap::IndexSet;

use crate::infer::Diagnostics;
use crate::optim::Iteration;

/// Something that happened during a job.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A stage began, and the one before it ended. The text says what it does.
    Stage(&'a str),
    /// The optimiser took a step.
    Iteration(Iteration),
    /// This further share of the stage's sampling is done. The shares add up to one.
    Sampled(f64),
    /// Something was done about the run folder, such as resuming from it.
    Notice(&'a str),
    /// Chains finished sampling, and fared like this.
    Chains(Diagnostics),
    /// Something that the user should know before trusting the result.
    Warning(&'a str),
}

/// Receives events, from any thread. `&|_| {}` ignores them.
pub type Progress<'a> = &'a (dyn Fn(Event) + Sync);

/// The distinct warnings so far. Training data, held-out data and folds often give the same one.
#[derive(Default)]
pub(super) struct Warnings(Mutex<IndexSet<String>>);

impl Warnings {
    /// Passes an event on, unless it is a warning that has been given already.
    pub fn pass(&self, event: Event, progress: Progress) {
        match event {
            Event::Warning(text) if self.0.lock().is_ok_and(|mut all| !all.insert(text.into())) => {
            }
            _ => progress(event),
        }
    }

    pub fn list(&self) -> Vec<String> {
        self.0.lock().map(|all| all.iter().cloned().collect()).unwrap_or_default()
    }
}

/// Reports how any chains fared, with a warning if they did not mix.
pub(super) fn report_chains(diagnostics: Option<Diagnostics>, progress: Progress) {
    let Some(diagnostics) = diagnostics else { return };
    progress(Event::Chains(diagnostics));
    if !diagnostics.converged {
        progress(Event::Warning(
            "not converged: the chains did not mix, so sampled results may be off by more than their standard errors. More samples give them longer; smaller weights (in training, a larger l2) join far-apart modes",
        ));
    }
}
