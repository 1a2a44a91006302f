//! Scores, plots, pages, and the tables in which results are written and read back.

mod atoms;
mod curves;
mod labels;
pub(crate) mod numbers;
pub(crate) mod page;
mod plot;
mod tables;

pub use atoms::AtomScores;
pub(crate) use atoms::Ranking;
pub(crate) use curves::Curves;
pub use labels::{LabelScore, LabelScores};
pub(crate) use labels::{doubt_about_chunks, truth_among};
pub(crate) use plot::{Line, Plot, Scale};
pub(crate) use tables::{Cell, Table, csv, read_weights, starts_a_formula};
