//! Markov chain Monte Carlo, for the components that no exact method takes.

mod assistance;
mod chains;
mod chunk;
mod counter;
mod factors;
mod gibbs;
mod mc_sat;
mod schedule;
mod shard;
mod starts;
mod tempering;
mod window;

pub(super) use assistance::Moves;
pub(crate) use chains::Labour;
pub(super) use chains::Start;
pub(super) use shard::Shard;
pub(crate) use shard::{Effort, SavedShard};
