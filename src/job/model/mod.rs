//! A trained model of either family, and opening one.

mod export;
mod storage;

use std::path::{Path, PathBuf};

pub use self::export::{ExportFormat, export};
use super::crf::Crf;
use super::file_names;
use super::markov_logic::MarkovLogic;
use super::model_file::{self, Stored, StoredNetwork};
use crate::error::{Error, Result};
use crate::source::Source;

/// A trained model.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "a program holds few models")]
pub enum Model {
    /// A Markov logic network.
    MarkovLogic(MarkovLogic),
    /// A chain CRF, a graph CRF or a logistic model.
    Crf(Crf),
}

impl Model {
    /// Opens a run folder, its model file, a weighted `.mln` file, or a CRFsuite model. `query`
    /// names the predicates that a Markov logic network is to predict: a trained one remembers its
    /// own, and a rule file needs them. A hidden predicate that it names is no longer hidden.
    pub fn open(path: impl AsRef<Path>, query: Option<&[String]>) -> Result<Self> {
        let path = path.as_ref();
        Opened::read(path)?.with_query(query).map_err(|error| error.or_at(path.display()))
    }

    /// The files that may hold the model at this path, which an output must not replace.
    pub fn files_at(path: impl AsRef<Path>) -> Vec<PathBuf> {
        use file_names::{INCLUDED_FACTS, RULES, WEIGHTS};
        let path = path.as_ref();
        let names = [model_file::FILE_NAME, WEIGHTS, RULES, INCLUDED_FACTS];
        [path.into()].into_iter().chain(names.map(|name| path.join(name))).collect()
    }
}

/// What a model's path holds, before a network's predicates have their roles.
#[allow(clippy::large_enum_variant, reason = "a program holds few models")]
pub(super) enum Opened {
    Rules(Source),
    /// With its file's name.
    Network(String, StoredNetwork),
    Crf(Crf),
}

impl Opened {
    pub fn read(path: &Path) -> Result<Self> {
        if model_file::is_rule_file(path) {
            return Source::read(path).map(Self::Rules);
        }
        let (name, bytes) = model_file::read(path)?;
        Self::decode(&bytes, name)
    }

    fn with_query(self, query: Option<&[String]>) -> Result<Model> {
        match (self, query) {
            (Self::Rules(rules), Some(query)) => {
                MarkovLogic::from_rules(&rules, query).map(Model::MarkovLogic)
            }
            (Self::Rules(_), None) => Err(Error::input(
                "a rule file does not say which predicates to predict",
                "name them with --query, as in --query Smokes,Cancer",
            )),
            (Self::Network(name, stored), _) => {
                MarkovLogic::restore(stored, &name, query).map(Model::MarkovLogic)
            }
            (Self::Crf(_), Some(_)) => {
                Err(Error::input("this model is a CRF, which has no predicates", "remove --query"))
            }
            (Self::Crf(model), None) => Ok(Model::Crf(model)),
        }
    }

    fn decode(bytes: &[u8], name: String) -> Result<Self> {
        if model_file::is_crfsuite(bytes) {
            return Crf::from_crfsuite(bytes, &name).map(Self::Crf);
        }
        Ok(match model_file::decode(bytes, &name)? {
            Stored::MarkovLogic { rules, query } => {
                Self::Network(name, StoredNetwork { rules, query, ..StoredNetwork::default() })
            }
            Stored::Network(stored) => Self::Network(name, stored),
            Stored::Crf(stored) => Self::Crf(Crf::restore(*stored, &name)?),
        })
    }
}
