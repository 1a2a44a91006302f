//! Optimisers. They see an [`Objective`] and slices, and take one step a call; the loop around
//! them owns progress and the decision to stop.

mod anchor;
mod descent;
mod history;
mod lbfgs;
mod line_search;
mod newton;
mod objective;
mod preconditioner;
mod recession;
mod share;
mod sketch;

pub(crate) use anchor::Anchor;
pub(crate) use descent::{Descent, Pace, Schedule, Stochastic};
pub(crate) use lbfgs::{Lbfgs, Tolerance};
pub(crate) use newton::Newton;
pub(crate) use objective::{Chains, Expansion, Objective, Penalty, SecondOrder};
pub use objective::{Iteration, StopReason};
pub(crate) use preconditioner::Preconditioner;
pub(crate) use recession::{runaway_weights, unbounded_weights};
pub(crate) use share::Share;
pub(crate) use sketch::{Sketch, Vectors};
