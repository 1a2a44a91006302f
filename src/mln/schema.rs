//! The types, constants and predicates that a program declares.

use foldhash::fast::FixedState;
use indexmap::{IndexMap, IndexSet};

use crate::error::{Result, suggestion};
use crate::source::Place;

/// The constants of one type, numbered in order of first appearance.
pub(crate) type Domain = IndexSet<Box<str>, FixedState>;

/// The number of a constant, which joins the domain if it is new.
#[inline]
pub(super) fn intern(domain: &mut Domain, name: &str) -> u32 {
    domain.get_index_of(name).unwrap_or_else(|| domain.insert_full(name.into()).0) as u32
}

#[derive(Clone, Debug)]
pub(crate) struct Predicate {
    /// The type of each argument.
    pub types: Vec<usize>,
    pub place: Place,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Schema {
    /// For each type, the constants that the rule files name. Every world has these.
    pub types: IndexMap<String, Domain, FixedState>,
    pub predicates: IndexMap<String, Predicate, FixedState>,
}

impl Schema {
    /// The number of a type, which is declared if it is new.
    pub fn declare_type(&mut self, name: &str) -> usize {
        let entry = self.types.entry(name.into());
        let number = entry.index();
        entry.or_default();
        number
    }

    pub fn type_name(&self, number: usize) -> &str {
        self.types.get_index(number).map_or("", |(name, _)| name)
    }

    pub fn predicate_name(&self, number: usize) -> &str {
        self.predicates.get_index(number).map_or("", |(name, _)| name)
    }

    /// As in `Friends(person, person)`.
    pub fn declaration(&self, predicate: usize) -> String {
        let types = self.predicates[predicate].types.iter().map(|&number| self.type_name(number));
        format!("{}({})", self.predicate_name(predicate), types.collect::<Vec<_>>().join(", "))
    }

    /// What to do about a predicate that is not declared.
    pub fn remedy_for_unknown(&self, name: &str) -> String {
        suggestion(name, self.predicates.keys().map(String::as_str)).unwrap_or_else(|| {
            format!(
                "declare it in the rule file, above any rule that uses it, as in `{name}(person)`"
            )
        })
    }

    /// The number of the predicate in an atom, which must be declared with this many arguments.
    #[inline]
    pub fn predicate(
        &self,
        name: &str,
        arguments: usize,
        place: impl Fn() -> Place,
    ) -> Result<usize> {
        match self.predicates.get_full(name) {
            Some((number, _, predicate)) if predicate.types.len() == arguments => Ok(number),
            Some((number, _, predicate)) => Err(place().error(
                format!(
                    "`{name}` takes {} argument(s), but has {arguments} here",
                    predicate.types.len()
                ),
                format!(
                    "match its declaration, `{}` at {}",
                    self.declaration(number),
                    predicate.place
                ),
            )),
            None => {
                Err(place()
                    .error(format!("unknown predicate `{name}`"), self.remedy_for_unknown(name)))
            }
        }
    }
}
