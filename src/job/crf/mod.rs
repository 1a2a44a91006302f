//! Jobs on chain CRFs, graph CRFs and logistic models.

mod annotation;
mod comparison;
mod contents;
mod decoding;
mod estimate;
mod findings;
mod fit;
mod folds;
mod held_out;
mod init;
mod model;
mod problem;
mod table;
pub(super) mod tasks;

pub use self::annotation::{Annotation, Tagging};
pub(super) use self::comparison::compare;
pub use self::decoding::Decoded;
pub(super) use self::folds::InstanceFolds;
pub use self::model::Crf;
