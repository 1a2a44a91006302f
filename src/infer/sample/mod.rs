//! Markov chain Monte Carlo, for the components that are too large to enumerate.

mod chains;
mod chunk;
mod counter;
mod gibbs;
mod mc_sat;
mod schedule;
mod shard;
mod starts;
mod window;

pub(super) use chains::{Moves, Start};
pub(super) use shard::Shard;
pub(crate) use shard::{Effort, Mixing};
