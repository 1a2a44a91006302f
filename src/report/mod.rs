//! Scores, and the tables in which results are written and read back.

mod metrics;
mod tables;

pub use metrics::Scores;
pub(crate) use tables::{Cell, csv, read_weights};
