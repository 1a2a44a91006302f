//! Exact inference on one component, by visiting every world or by the clique tree.

mod blocks;
mod enumerator;
mod solver;
mod sums;
mod tree;

pub(crate) use enumerator::ENUMERATION_LIMIT;
pub(super) use enumerator::{Enumerator, enumeration_cost};
pub(super) use solver::Solver;
pub(crate) use tree::CELL_LIMIT;
pub(super) use tree::{ClauseTree, least_tree_cost};
