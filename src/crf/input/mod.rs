//! Text to corpora, and predictions back to text.
//!
//! A file is cut into pieces between instances (`pieces`). A format's parser hands each piece's
//! features by name to a `builder`, and the results are joined in the file's order (`merge`).

mod builder;
mod columns;
mod conllu;
mod crfsuite;
mod csv;
mod format;
mod header;
mod jsonl;
mod memory;
mod merge;
mod pattern;
mod pieces;
mod recipe;
mod template;
#[cfg(test)]
mod testing;
mod words;
mod writers;

pub(super) use builder::BIAS;
pub(crate) use format::{Categorical, Format, Kind};
pub(crate) use recipe::Recipe;
