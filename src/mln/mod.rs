//! Markov logic: from rules and facts to a ground network, and the objectives over it.

mod cubes;
mod facts;
mod ground;
mod likelihood;
mod program;
mod pseudo;
mod roles;
mod rule;
mod schema;
mod syntax;
mod tabular;
mod templates;

pub(crate) use facts::{Reading, World};
pub(crate) use ground::{Grounding, Labels, Names, Scope};
pub(crate) use likelihood::Likelihood;
pub(crate) use program::Program;
pub(crate) use pseudo::PseudoLikelihood;
pub use roles::Targets;
pub(crate) use roles::{Role, Roles};
pub(crate) use tabular::{Columns, Mapping, near_misses};
