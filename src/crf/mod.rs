//! Conditional random fields: chains, graphs and logistic regression.

mod centring;
mod chain;
mod corpus;
mod estimate;
mod field;
mod graph;
mod input;
mod interchange;
mod loss;
mod names;
mod renumbering;
mod sampler;
mod scoring;
mod selection;
mod shape;
mod stored;
mod training;
mod wave;

pub(crate) use centring::Centring;
pub(crate) use corpus::{Corpus, Vocabulary};
pub(crate) use estimate::LossEstimate;
pub(crate) use field::{Field, Piece};
pub(crate) use graph::{Request, Solver};
pub(crate) use input::{Categorical, Format, Kind, Recipe};
pub(crate) use interchange::CRFSUITE_MAGIC;
pub(crate) use names::Names;
pub(crate) use selection::{BYTES_PER_WEIGHT, NamedWeight, Selection};
pub(crate) use stored::StoredField;
pub(crate) use training::Training;
