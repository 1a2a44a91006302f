//! Conditional random fields: chains, graphs and logistic regression.

mod centring;
mod chain;
mod corpus;
mod curvature;
mod estimate;
mod explanation;
mod field;
mod graph;
mod input;
mod interchange;
mod listing;
mod loss;

mod pixels;
mod renumbering;
mod sampler;
mod scheme;
mod scoring;
mod selection;
mod shape;
mod stored;
mod training;
mod wave;

pub(crate) use centring::Centring;
pub(crate) use corpus::{Corpus, NODES, Predictions, Vocabulary};
pub(crate) use estimate::LossEstimate;
pub(crate) use field::{Field, Piece, weight_name};
pub(crate) use graph::{Request, Solver};
pub(crate) use input::{Annotator, Categorical, Format, Kind, Recipe};
pub use input::{Feature, InputSettings, Instance, Token};
pub(crate) use interchange::CRFSUITE_MAGIC;
pub(crate) use listing::PairWeight;

pub(crate) use pixels::{Image, Pixels};
pub use scheme::Scheme;
pub(crate) use selection::{BYTES_PER_WEIGHT, NamedWeight, Selection};
pub(crate) use stored::StoredField;
pub(crate) use training::Training;
