//! Jobs on Markov logic networks.

mod check;
mod comparison;
mod explain;
mod fit;
mod folds;
mod ids;
mod init;
mod model;
mod most_probable;
mod predict;
mod problem;
mod target;
pub(super) mod tasks;

pub(super) use self::check::check;
pub(super) use self::comparison::compare;
pub use self::explain::{Contribution, Explanation};
pub(super) use self::folds::WorldFolds;
pub use self::model::MarkovLogic;
pub use self::most_probable::MostProbable;
pub use self::predict::{Expectations, Prediction};
