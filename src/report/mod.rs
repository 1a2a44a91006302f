//! Scores, plots, and the tables in which results are written and read back.

mod atoms;
mod labels;
mod plot;
mod tables;

pub use atoms::AtomScores;
pub use labels::{LabelScore, LabelScores};
pub(crate) use plot::{Line, Plot};
pub(crate) use tables::{Cell, Table, csv, read_weights, starts_a_formula};
