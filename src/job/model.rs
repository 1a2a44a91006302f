//! A trained model: opening it, and storing it.

use std::path::Path;

use super::model_file::{self, Stored};
use crate::error::{Error, Result};
use crate::mln::Program;
use crate::source::{Source, has_extension, unreadable};

/// A Markov logic network with its weights, and the predicates that it predicts.
#[derive(Clone, Debug)]
pub struct Model {
    pub(super) program: Program,
    /// For each predicate, whether it is predicted. The others are evidence.
    pub(super) query: Vec<bool>,
}

impl Model {
    /// Opens a run folder, its model file, or a weighted `.mln` file. `query` names the predicates
    /// to predict. A trained model remembers its own; a rule file needs them.
    pub fn open(path: impl AsRef<Path>, query: Option<&[String]>) -> Result<Self> {
        let path = path.as_ref();
        let (rules, stored_query) = read_rules(path)?;
        let Some(query) = query.or(stored_query.as_deref()) else {
            let remedy = "name them with --query, as in --query Smokes,Cancer";
            return Err(Error::input(
                "a rule file does not say which predicates to predict",
                remedy,
            )
            .at(path.display()));
        };
        Self::from_rules(&rules, query)
    }

    /// A model from weighted rules, which predicts the `query` predicates.
    pub fn from_rules(rules: &Source, query: &[impl AsRef<str>]) -> Result<Self> {
        let program = Program::new(std::slice::from_ref(rules))?;
        if let Some(rule) = program.soft_rules().find(|rule| rule.weight().is_none()) {
            let remedy = "train the rules first, write a weight before it, or end it with a full stop to make it hard";
            return Err(rule.place().error("this rule has no weight", remedy));
        }
        let names: Vec<String> = query.iter().map(|name| name.as_ref().trim().into()).collect();
        let query = program
            .query(Some(&names), |cause, remedy| Error::input(cause, remedy).at(rules.name()))?;
        Ok(Self { program, query })
    }

    /// The soft rules and their weights, in the rule file's order.
    pub fn weights(&self) -> impl Iterator<Item = (&str, f64)> {
        self.program.soft_rules().map(|rule| (rule.text(), rule.weight().unwrap_or_default()))
    }

    /// The predicates that it predicts.
    pub fn query(&self) -> Vec<&str> {
        self.program.names_in(&self.query)
    }
}

/// A model's rules, and its query if it has one.
pub(super) fn read_rules(path: &Path) -> Result<(Source, Option<Vec<String>>)> {
    if is_rule_file(path) {
        return Ok((Source::read(path)?, None));
    }
    let file = if path.is_dir() { path.join(model_file::FILE_NAME) } else { path.into() };
    let name = file.display().to_string();
    let bytes = std::fs::read(&file).map_err(|error| unreadable(&name, &error))?;
    let Stored::MarkovLogic { rules, query } = model_file::decode(&bytes, &name)?;
    Ok((Source::new(name, rules), Some(query)))
}

fn is_rule_file(path: &Path) -> bool {
    !path.is_dir() && (path == Path::new("-") || has_extension(&without_gz(path), "mln"))
}

pub(super) fn without_gz(path: &Path) -> std::path::PathBuf {
    if has_extension(path, "gz") { path.with_extension("") } else { path.into() }
}
