//! Inference on a factor graph: exact by a clique tree, or sampled where that would be too wide.
//!
//! A world `x` gives each variable a state, and `P(x)` is proportional to the exponential of the
//! sum of the scores that apply to it. Scores and marginals share one layout:
//!
//! 1. `variables * states` unary entries, variable by variable;
//! 2. each table's `states^width` entries, with the first variable of its scope slowest;
//! 3. one entry for each indicator.
//!
//! A score is finite, or minus infinity for what is forbidden.

mod chains;
mod elimination;
mod factors;
mod masses;
mod passes;
mod run;
mod settling;
mod sweep;
#[cfg(test)]
mod tests;
mod tree;
mod walks;

pub(crate) use chains::{Entries, GraphChains, SavedChains};
pub(crate) use factors::FactorGraph;
pub(crate) use run::Run;
pub(crate) use settling::Settling;
pub(crate) use tree::CliqueTree;
