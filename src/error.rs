//! The library's one error type: a place, a cause and a remedy.

use std::fmt;

use serde::{Deserialize, Serialize};
use std::path::Path;

/// The result of every fallible call in this library.
pub type Result<T> = std::result::Result<T, Error>;

/// Whose fault a failure is, which tells a batch scheduler whether a retry can help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The job or one of its inputs is wrong, and will fail again until it is changed.
    Input,
    /// The job was sound, but failed while running.
    Runtime,
    /// A sweep was stopped between its trials' results. The same job goes on from those.
    Interrupted,
}

/// A failure, printed as its place, its cause and what to do about it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    /// `file:line:column`, a file alone, or a command-line argument.
    place: Option<String>,
    /// The offending line, with a caret under the column.
    excerpt: Option<String>,
    cause: String,
    remedy: String,
}

impl Error {
    pub(crate) fn input(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind: ErrorKind::Input,
            place: None,
            excerpt: None,
            cause: cause.into(),
            remedy: remedy.into(),
        }))
    }

    /// A failure to write results once the work has begun.
    pub fn writing(path: &Path, cause: impl fmt::Display) -> Self {
        let remedy = "check the free space and the permissions there, or choose another --output";
        Self::runtime(format!("cannot write: {cause}"), remedy).at(path.display())
    }

    pub(crate) fn runtime(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        let mut error = Self::input(cause, remedy);
        error.0.kind = ErrorKind::Runtime;
        error
    }

    pub(crate) fn at(mut self, place: impl fmt::Display) -> Self {
        self.0.place = Some(place.to_string());
        self
    }

    /// With this place, unless it has one.
    pub(crate) fn or_at(self, place: impl fmt::Display) -> Self {
        if self.0.place.is_some() { self } else { self.at(place) }
    }

    pub(crate) fn interrupted() -> Self {
        let mut error = Self::input(
            "the sweep was interrupted, and its finished trials are saved",
            "run the same command to go on",
        );
        error.0.kind = ErrorKind::Interrupted;
        error
    }

    /// For an error that not every rank of a cluster met.
    pub(crate) fn on_rank(mut self, rank: usize) -> Self {
        self.0.cause += &format!(" (on rank {rank})");
        self
    }

    pub(crate) fn showing(mut self, excerpt: String) -> Self {
        self.0.excerpt = Some(excerpt);
        self
    }

    pub(crate) fn cause(&self) -> &str {
        &self.0.cause
    }

    /// Whether the input or the run was at fault.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.0.place {
            write!(formatter, "{place}: ")?;
        }
        writeln!(formatter, "{}", self.0.cause)?;
        if let Some(excerpt) = &self.0.excerpt {
            writeln!(formatter, "{excerpt}")?;
        }
        write!(formatter, "  help: {}", self.0.remedy)
    }
}

impl std::error::Error for Error {}

/// "did you mean ...?" for the known name nearest to a misspelt one, if any is near.
pub(crate) fn suggestion<'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    // Comparing two names takes the product of their lengths.
    const LONGEST: usize = 200;
    let name = (name.len() <= LONGEST).then(|| name.to_lowercase())?;
    let likeness =
        |other: &str| strsim::normalized_damerau_levenshtein(&name, &other.to_lowercase());
    known
        .into_iter()
        .filter(|other| other.len() <= LONGEST)
        .map(|other| (likeness(other), other))
        .filter(|(likeness, _)| *likeness >= 0.5)
        .min_by(|left, right| right.0.total_cmp(&left.0))
        .map(|(_, nearest)| format!("did you mean `{nearest}`?"))
}
