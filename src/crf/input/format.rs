//! The choices that a job makes about its input.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::source::has_inner_extension;

/// The shape of an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Chain,
    Graph,
    /// Every row or token is an instance of one node.
    Logistic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Format {
    Columns,
    Crfsuite,
    Conllu,
    Csv,
    Jsonl,
}

impl Format {
    /// The format that a file's extension names, in any case and before any `.gz`.
    pub fn of(path: &Path) -> Option<Self> {
        [Self::Crfsuite, Self::Conllu, Self::Csv, Self::Jsonl]
            .into_iter()
            .find(|format| has_inner_extension(path, format.name()))
    }

    /// As a job file spells it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Columns => "columns",
            Self::Crfsuite => "crfsuite",
            Self::Conllu => "conllu",
            Self::Csv => "csv",
            Self::Jsonl => "jsonl",
        }
    }

    /// Bytes that hold a few thousand tokens or more: enough that a piece repeats most of its names,
    /// and few enough that a small corpus still spreads over the threads.
    pub(super) fn piece_size(self) -> usize {
        match self {
            Self::Columns => 96 << 10,
            Self::Conllu | Self::Csv => 384 << 10,
            Self::Crfsuite | Self::Jsonl => 1 << 20,
        }
    }
}

/// The CSV columns whose value `v` is the feature `column:v`, rather than a number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Categorical {
    #[default]
    None,
    All,
    Columns(Vec<String>),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_extension_names_the_format() {
        let formats =
            ["a.CSV.GZ", "a.conllu", "a.txt", "csv.gz", "-"].map(Path::new).map(Format::of);
        assert_eq!(formats, [Some(Format::Csv), Some(Format::Conllu), None, None, None]);
    }
}
