//! Text to corpora, and predictions back to text.
//!
//! A file is cut into pieces between instances (`pieces`). A format's parser hands each piece's
//! features by name to a `builder`, and the results are joined in the file's order (`merge`).
//! For prediction, the `annotator` hands each piece to a model, and then to the `writers`.

mod annotator;
mod builder;
mod columns;
mod conllu;
mod crfsuite;
mod csv;
mod description;
mod format;
mod header;
mod jsonl;
mod memory;
mod merge;
mod pattern;
mod pieces;
mod quoting;
mod recipe;
mod spellings;
mod table;
mod template;
#[cfg(test)]
mod testing;
mod words;
mod writers;

pub(crate) use annotator::Annotator;
pub(super) use builder::BIAS;
pub use description::InputSettings;
pub(crate) use format::{Categorical, Format, Kind};
pub use memory::{Feature, Instance, Token};
pub(crate) use recipe::Recipe;
