//! Facts that a program states.

use super::tabular::constant_of;
use crate::source::Source;

/// Facts for a Markov logic network. They convert into a [`Source`], as a fact file would read.
#[derive(Clone, Debug, Default)]
pub struct Facts(String);

impl Facts {
    /// States that an atom is true or false or, with `None`, that it is unknown. An argument may be
    /// any text: one that is not a plain constant, such as `anna` or `Dara Ó Sé`, is put in quotes.
    pub fn add(
        &mut self,
        predicate: &str,
        arguments: impl IntoIterator<Item = impl AsRef<str>>,
        truth: impl Into<Option<bool>>,
    ) -> &mut Self {
        self.0.extend([
            truth.into().map_or("?", |truth| if truth { "" } else { "!" }),
            predicate,
            "(",
        ]);
        for (place, argument) in arguments.into_iter().enumerate() {
            self.0.extend([
                if place == 0 { "" } else { "," },
                &constant_of(argument.as_ref().into()),
            ]);
        }
        self.0 += ")\n";
        self
    }
}

impl From<Facts> for Source {
    /// A message's line number counts the facts in the order that they were added.
    fn from(facts: Facts) -> Self {
        Self::new("facts", facts.0)
    }
}
