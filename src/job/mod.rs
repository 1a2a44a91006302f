//! One function for each thing that a user asks for, shared by the command line and the library.

mod check;
mod entries;
mod fit;
mod folder;
mod gradient;
mod model;
mod model_file;
mod predict;
mod problem;
mod progress;
mod settings;
mod train;

pub use check::{Check, check};
pub use gradient::{Gradient, gradient};
pub use model::Model;
pub use predict::{Expectations, Prediction};
pub use progress::{Event, Progress};
pub use settings::{Inference, Job};
pub use train::{Run, Seconds, Summary, Weight, train};
