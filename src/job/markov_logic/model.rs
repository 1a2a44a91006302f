//! A Markov logic network with its weights.

use crate::error::{Error, Result};
use crate::mln::Program;
use crate::source::Source;

/// A Markov logic network with its weights, and the predicates that it predicts.
#[derive(Clone, Debug)]
pub struct MarkovLogic {
    pub(super) program: Program,
    /// For each predicate, whether it is predicted. The others are evidence.
    pub(super) query: Vec<bool>,
}

impl MarkovLogic {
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
