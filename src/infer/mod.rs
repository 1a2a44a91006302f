//! Inference on a ground network: the clause index, and exact and sampled expectations over it.

mod builder;
mod circuit;
mod components;
mod condition;
mod diagnostics;
mod division;
mod engine;
mod exact;
mod graph;
mod influence;
mod ladder;
mod map;
mod network;
mod partition;
mod patience;
mod sample;
mod satisfy;
mod worlds;

pub(crate) use builder::{ClauseSink, Owner};
pub(crate) use circuit::Circuit;
pub use diagnostics::Diagnostics;
pub(crate) use division::{Division, Subnetwork};
pub use engine::Estimate;
pub(crate) use engine::{Engine, standard_errors};
pub(crate) use exact::{CELL_LIMIT, ENUMERATION_LIMIT};
pub(crate) use graph::{CliqueTree, Entries, FactorGraph, GraphChains, Run, SavedChains, Settling};
pub(crate) use influence::{Cause, Influence};
pub(crate) use map::Mode;
pub(crate) use network::{Class, Conflict, Constraint, Literal, Network};
pub(crate) use partition::Obstacle;
pub use partition::{Layout, Method};
pub(crate) use sample::Effort;
