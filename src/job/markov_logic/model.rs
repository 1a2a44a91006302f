//! A Markov logic network with its weights.

use crate::error::{Error, Result};
use crate::job::inspection::{Contents, Declaration, TableColumns};
use crate::job::model_file::StoredNetwork;
use crate::job::settings::name_of;
use crate::mln::{Columns, Mapping, Program, Role, Roles, Semantics, Targets};
use crate::source::Source;

/// A Markov logic network with its weights, and the predicates that it predicts.
#[derive(Clone, Debug)]
pub struct MarkovLogic {
    pub(super) program: Program,
    pub(super) roles: Roles,
    pub(super) mapping: Mapping,
    pub(super) semantics: Semantics,
}

impl MarkovLogic {
    /// A model from weighted rules, which predicts the `query` predicates.
    pub fn from_rules(rules: &Source, query: &[impl AsRef<str>]) -> Result<Self> {
        let program = Program::new(std::slice::from_ref(rules))?;
        if let Some(rule) = program.soft_rules().find(|rule| rule.weight().is_none()) {
            let remedy = "train the rules first, write a weight before it, or end it with a full stop to make it hard";
            return Err(rule.place().error("this rule has no weight", remedy));
        }
        let mut roles = Roles::uniform(&program, Role::Evidence);
        let fail = |cause, remedy| Error::input(cause, remedy).at(rules.name());
        roles.assign(&program, Role::Query, query, fail)?;
        Ok(Self { program, roles, mapping: Mapping::default(), semantics: Semantics::Formula })
    }

    /// `name` is the model file's, and `query` overrides the stored one.
    pub(in crate::job) fn restore(
        stored: StoredNetwork,
        name: &str,
        query: Option<&[String]>,
    ) -> Result<Self> {
        let StoredNetwork { rules, facts, query: trained, mut hidden, targets, mapping } = stored;
        let query = query.unwrap_or(&trained);
        hidden.retain(|name| !query.iter().any(|queried| queried.trim() == name));
        let mut model = Self { mapping, ..Self::from_rules(&Source::new(name, rules), query)? };
        model.program.facts.extend(
            (!facts.is_empty()).then(|| Source::new(format!("the facts in {name}"), facts)),
        );
        Ok(model.with_hidden(&hidden)?.with_targets(targets))
    }

    pub(in crate::job) fn stored(&self) -> Result<StoredNetwork> {
        if self.semantics == Semantics::Alchemy {
            let cause = "a model file cannot say that its weights are shared among clauses, as Alchemy's are";
            return Err(Error::input(cause, "keep the rule file itself"));
        }
        let weights = Vec::from_iter(self.weights().map(|(_, weight)| weight));
        StoredNetwork::new(&self.program, &self.roles, &self.mapping, &weights)
    }

    /// With just these predicates hidden: all their atoms are unknown, and are summed out. One that
    /// was queried is no longer predicted, and one that is no longer hidden becomes evidence.
    pub fn with_hidden(mut self, hidden: &[impl AsRef<str>]) -> Result<Self> {
        self.roles.assign(&self.program, Role::Hidden, hidden, Error::input)?;
        Ok(self)
    }

    /// With these atoms of the query predicates modelled.
    pub fn with_targets(mut self, targets: Targets) -> Self {
        self.roles.targets = targets;
        self
    }

    /// With the weights read in this way. Rules that are all clauses, as those trained under
    /// [`Semantics::Alchemy`] are, mean the same in both.
    pub fn with_semantics(mut self, semantics: Semantics) -> Self {
        self.semantics = semantics;
        self
    }

    /// The soft rules and their weights, in the rule file's order.
    pub fn weights(&self) -> impl Iterator<Item = (&str, f64)> {
        self.program.soft_rules().map(|rule| (rule.text(), rule.weight().unwrap_or_default()))
    }

    /// The predicates that it predicts.
    pub fn query(&self) -> Vec<&str> {
        self.roles.names(&self.program, Role::Query)
    }

    /// The predicates that it sums out.
    pub fn hidden(&self) -> Vec<&str> {
        self.roles.names(&self.program, Role::Hidden)
    }

    /// Which atoms of the query predicates it models.
    pub fn targets(&self) -> Targets {
        self.roles.targets
    }

    /// `trained_under` names the semantics of its job, if that is known.
    pub(in crate::job) fn contents(&self, trained_under: Option<&str>) -> Contents {
        let has_roles = !self.query().is_empty();
        let declaration =
            |(predicate, role)| Declaration { predicate, role: has_roles.then_some(role) };
        let columns = |Columns { table, predicate, arguments, truth }| TableColumns {
            table,
            predicate,
            arguments,
            truth,
        };
        let hard_rules = self.program.rules.iter().filter(|rule| rule.is_hard());
        Contents::MarkovLogic {
            predicates: self.roles.describe(&self.program).map(declaration).collect(),
            hard_rules: hard_rules.map(|rule| rule.text().into()).collect(),
            targets: name_of(&Targets::NAMES, self.targets()),
            semantics: trained_under.unwrap_or(name_of(&Semantics::NAMES, self.semantics)).into(),
            tables: self.mapping.columns.iter().cloned().map(columns).collect(),
        }
    }
}
