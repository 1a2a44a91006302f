//! Markov logic: from rules and facts to a ground network, and the objectives over it.

mod assertions;
mod clauses;
mod facts;
mod ground;
mod include;
mod likelihood;
mod program;
mod pseudo;
mod reader;
mod roles;
mod rule;
mod schema;
mod syntax;
mod tabular;
mod templates;
mod warnings;

pub use assertions::Facts;
pub use clauses::Semantics;
pub(crate) use facts::World;
pub(crate) use ground::{Grounding, Labels, Naming, Scope};
pub(crate) use include::included_files;
pub(crate) use likelihood::Likelihood;
pub(crate) use program::Program;
pub(crate) use pseudo::PseudoLikelihood;
pub(crate) use reader::Reading;
pub use roles::Targets;
pub(crate) use roles::{Role, Roles};
pub(crate) use tabular::{Columns, Mapping, near_misses};
pub(crate) use warnings::{idle_rules, stray_constants};
