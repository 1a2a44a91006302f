//! Random small programs, and a naive evaluator for them that shares no code with the library.
//!
//! It evaluates every formula under every substitution in every world, straight from the definition.

mod formula;
mod generator;
mod ground;
mod program;
mod sums;
mod vocabulary;

pub use program::Program;
pub use sums::Exact;
