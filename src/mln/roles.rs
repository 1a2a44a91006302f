//! What a model does with each predicate: takes it as given, predicts it, or sums it out.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::facts::World;
use super::program::Program;
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Given, and false unless listed.
    Evidence,
    /// Modelled, predicted and scored.
    Query,
    /// Modelled, but never observed.
    Hidden,
}

/// Which atoms of the query predicates are modelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Targets {
    /// Every ground atom. In labelled data, an unlisted one is false.
    #[default]
    All,
    /// Those that the data lists. The rest are false evidence.
    Listed,
}

impl Targets {
    pub(crate) const NAMES: [(&str, Self); 2] = [("all", Self::All), ("listed", Self::Listed)];
}

/// Reads `all` or `listed`.
impl FromStr for Targets {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let found = Self::NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(|&(_, targets)| targets).ok_or("the targets are `all` or `listed`")
    }
}

/// A role for each predicate of one program.
#[derive(Clone, Debug)]
pub(crate) struct Roles {
    roles: Vec<Role>,
    pub targets: Targets,
}

impl Roles {
    /// Gives every predicate the same role. Functions are always evidence.
    pub fn uniform(program: &Program, role: Role) -> Self {
        let predicates = program.schema.predicates.values();
        let roles =
            predicates.map(|predicate| if predicate.is_function { Role::Evidence } else { role });
        Self { roles: roles.collect(), targets: Targets::All }
    }

    /// Gives `role` to just these predicates. Any other that had it becomes evidence. `fail` makes
    /// an error from a cause and a remedy, at the place where the names were given.
    pub fn assign(
        &mut self,
        program: &Program,
        role: Role,
        names: &[impl AsRef<str>],
        fail: impl Fn(String, String) -> Error,
    ) -> Result<()> {
        self.roles.iter_mut().filter(|old| **old == role).for_each(|old| *old = Role::Evidence);
        for name in names.iter().map(|name| name.as_ref().trim()) {
            let Some(number) = program.schema.predicates.get_index_of(name) else {
                let list = if role == Role::Hidden { "hidden predicates" } else { "query" };
                let cause = format!("unknown predicate `{name}` in the {list}");
                return Err(fail(cause, program.schema.remedy_for_unknown(name)));
            };
            if program.schema.predicates[number].is_function {
                let remedy = "declare it as a predicate with an exactly-one argument, as in `Mother(person, person!)`";
                return Err(fail(
                    format!("`{name}` is a function, whose values must be given"),
                    remedy.into(),
                ));
            }
            self.roles[number] = role;
        }
        if role == Role::Hidden && !names.is_empty() && self.having(Role::Query).next().is_none() {
            let cause = "with these hidden, no predicate is left to predict";
            return Err(fail(cause.into(), "hide fewer, or query another".into()));
        }
        Ok(())
    }

    pub fn of(&self, predicate: usize) -> Role {
        self.roles[predicate]
    }

    /// The predicates with this role.
    pub fn having(&self, role: Role) -> impl Iterator<Item = usize> {
        (0..self.roles.len()).filter(move |&predicate| self.of(predicate) == role)
    }

    /// Each predicate's declaration and role.
    pub fn describe(&self, program: &Program) -> impl Iterator<Item = (String, &'static str)> {
        let schema = &program.schema;
        self.roles.iter().enumerate().map(|(number, role)| {
            let role = match role {
                _ if schema.predicates[number].is_function => "function",
                Role::Evidence => "closed evidence",
                Role::Query => "query",
                Role::Hidden => "hidden",
            };
            (schema.declaration(number), role)
        })
    }

    /// The same, but with the query predicates as evidence.
    pub fn observed(&self) -> Self {
        let role = |&role: &Role| if role == Role::Query { Role::Evidence } else { role };
        Self { roles: self.roles.iter().map(role).collect(), targets: self.targets }
    }

    pub fn is_modelled(&self, predicate: usize) -> bool {
        self.of(predicate) != Role::Evidence
    }

    /// The names of the predicates with this role.
    pub fn names<'a>(&self, program: &'a Program, role: Role) -> Vec<&'a str> {
        self.names_where(program, role, |_| true)
    }

    /// The name and the number of arguments of each query predicate.
    pub fn query_signatures<'a>(&self, program: &'a Program) -> Vec<(&'a str, usize)> {
        let schema = &program.schema;
        let signature =
            |number| (schema.predicate_name(number), schema.predicates[number].types.len());
        self.having(Role::Query).map(signature).collect()
    }

    /// The names of those that also pass a test.
    pub fn names_where<'a>(
        &self,
        program: &'a Program,
        role: Role,
        test: impl Fn(usize) -> bool,
    ) -> Vec<&'a str> {
        let passing = self.having(role).filter(|&predicate| test(predicate));
        passing.map(|predicate| program.schema.predicate_name(predicate)).collect()
    }

    /// A warning about evidence predicates that share a rule with a modelled one, but have no facts.
    pub fn absent_evidence(&self, program: &Program, world: &World) -> Option<String> {
        let mut matters = vec![false; self.roles.len()];
        for rule in &program.rules {
            if rule.atoms().any(|(number, _)| self.is_modelled(number)) {
                rule.atoms().for_each(|(number, _)| matters[number] = true);
            }
        }
        let is_absent = |number| world.truths(number).is_empty() && matters[number];
        let absent = self.names_where(program, Role::Evidence, is_absent);
        let (absent, world) = (absent.join(", "), &world.name);
        (!absent.is_empty()).then(|| {
            format!("{world} has no facts for {absent}, so those atoms are all taken as false; query a predicate to leave it unknown")
        })
    }

    /// Drops the facts of hidden predicates, whose constants stay. Returns a warning if there were any.
    pub fn drop_hidden_facts(&self, program: &Program, worlds: &mut [World]) -> Option<String> {
        let is_listed = |number| worlds.iter().any(|world| !world.truths(number).is_empty());
        let listed = self.names_where(program, Role::Hidden, is_listed).join(", ");
        for world in worlds {
            self.having(Role::Hidden).for_each(|number| world.facts[number] = Default::default());
        }
        (!listed.is_empty()).then(|| {
            format!("the data lists facts for {listed}, but a hidden predicate is never observed: only their constants are used")
        })
    }

    /// Settles the listed targets of a world that is to be predicted. They are the query atoms
    /// listed as unknown; failing those, all that are listed; failing those, every atom, with a warning.
    pub fn choose_targets(&mut self, world: &mut World) -> Option<String> {
        if self.targets == Targets::All {
            return None;
        }
        let listed = || self.having(Role::Query).flat_map(|number| world.truths(number));
        if listed().next().is_none() {
            self.targets = Targets::All;
            return Some(format!(
                "the targets are `listed`, but {} lists no query atom, so every atom is open; list the ones to predict, as in ?P(A,B)",
                world.name
            ));
        }
        if listed().all(Option::is_some) {
            self.having(Role::Query).for_each(|number| world.facts[number].truths.fill(None));
        }
        None
    }
}
