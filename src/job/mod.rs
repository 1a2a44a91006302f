//! One function for each thing that a user asks for, shared by the command line and the library.

mod checkpoint;
mod comparison;
mod control;
mod crf;
mod entries;
mod file_names;
mod fingerprint;
mod folder;
mod framing;
mod grid;
mod inspection;
mod keeper;
mod loading;
mod log;
mod mapping;
mod markov_logic;
mod model;
mod model_file;
mod optimize;
mod page;
mod passes;
mod progress;
mod results;
mod saved_job;
mod settings;
mod split;
mod summary;
mod sweep;
mod tasks;
mod trainer;
mod trials;

pub use comparison::{Accuracy, Comparison, ComparisonPlan, ComparisonRow, Cost, Part};
pub use crf::{Annotation, Crf, Decoded, Tagging};
pub use inspection::{Contents, Declaration, Inspection, LabelWeights, TableColumns, inspect};
pub use markov_logic::{
    Contribution, Expectations, Explanation, MarkovLogic, MostProbable, Prediction,
};
pub use model::{ExportFormat, Model, export};
pub use progress::{Event, Progress};
pub use results::{
    Check, Gradient, PredicateRole, RuleCount, Run, Scores, Seconds, Sizes, Summary, Weight,
};
pub use settings::{Inference, Job, Optimizer};
pub use sweep::{collect, run_trials};
pub use tasks::{check, compare, gradient, train};
pub use trainer::Trainer;
pub use trials::{FoldResult, Spread, Sweep, Trial, TrialStatus};
