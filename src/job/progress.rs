//! What the library tells its caller while it works. It never prints.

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
    /// Something that the user should know before trusting the result.
    Warning(&'a str),
}

/// Receives events, from any thread. `&|_| {}` ignores them.
pub type Progress<'a> = &'a (dyn Fn(Event) + Sync);
