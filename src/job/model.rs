//! A trained model of either family, and opening one.

use std::path::Path;

use super::crf::Crf;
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
    /// Opens a run folder, its model file, or a weighted `.mln` file. `query` names the predicates
    /// that a Markov logic network is to predict: a trained one remembers its own, and a rule file
    /// needs them. A hidden predicate that it names is no longer hidden.
    pub fn open(path: impl AsRef<Path>, query: Option<&[String]>) -> Result<Self> {
        let path = path.as_ref();
        let fail = |cause: &str, remedy: &str| Error::input(cause, remedy).at(path.display());
        if model_file::is_rule_file(path) {
            let rules = Source::read(path)?;
            let query = query.ok_or_else(|| {
                fail(
                    "a rule file does not say which predicates to predict",
                    "name them with --query, as in --query Smokes,Cancer",
                )
            })?;
            return MarkovLogic::from_rules(&rules, query).map(Self::MarkovLogic);
        }
        let (name, bytes) = model_file::read(path)?;
        let restore = |stored| MarkovLogic::restore(stored, &name, query).map(Self::MarkovLogic);
        match model_file::decode(&bytes, &name)? {
            Stored::MarkovLogic { rules, query } => {
                restore(StoredNetwork { rules, query, ..StoredNetwork::default() })
            }
            Stored::Network(stored) => restore(stored),
            Stored::Crf(_) if query.is_some() => {
                Err(fail("this model is a CRF, which has no predicates", "remove --query"))
            }
            Stored::Crf(stored) => Crf::restore(*stored, &name).map(Self::Crf),
        }
    }
}
