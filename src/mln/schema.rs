//! The types, constants and predicates that a program declares.

use foldhash::fast::FixedState;
use indexmap::IndexMap;

use super::syntax::Atom;
use crate::error::{Result, suggestion};
use crate::names::Names;
use crate::source::Place;

/// Alchemy's functions and predicates on text, and its other names for operators.
const UNSUPPORTED: [&str; 11] = [
    "concat",
    "substr",
    "plus",
    "minus",
    "times",
    "dividedBy",
    "mod",
    "lessThan",
    "lessThanEq",
    "greaterThan",
    "greaterThanEq",
];

/// The constants of one type, numbered in order of first appearance.
pub(crate) type Domain = Names;

#[derive(Clone, Debug)]
pub(crate) struct Predicate {
    /// The type of each argument.
    pub types: Vec<usize>,
    /// The positions of the arguments marked with `!`.
    pub exclusive: Vec<usize>,
    /// A function is an evidence predicate whose last argument is its value.
    pub is_function: bool,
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

    /// As in `Topic(class!, page)` or `person motherOf(person)`.
    pub fn declaration(&self, number: usize) -> String {
        let (name, predicate) = (self.predicate_name(number), &self.predicates[number]);
        let mark = |at| if predicate.exclusive.contains(&at) { "!" } else { "" };
        let argument = |(at, &kind)| format!("{}{}", self.type_name(kind), mark(at));
        let mut types: Vec<String> = predicate.types.iter().enumerate().map(argument).collect();
        let result =
            types.pop_if(|_| predicate.is_function).map_or(String::new(), |kind| kind + " ");
        format!("{result}{name}({})", types.join(", "))
    }

    /// What to do about a predicate that is not declared.
    pub fn remedy_for_unknown(&self, name: &str) -> String {
        self.remedy(name, false)
    }

    fn remedy(&self, name: &str, is_function: bool) -> String {
        if UNSUPPORTED.contains(&name) {
            return "of Alchemy's built-ins, only + - * / %, succ and the comparisons are supported; declare it and list its values as facts".into();
        }
        let result = if is_function { "person " } else { "" };
        suggestion(name, self.predicates.keys().map(String::as_str)).unwrap_or_else(|| {
            format!("declare it in the rule file, above any rule that uses it, as in `{result}{name}(person)`")
        })
    }

    /// Whether a call is to the built-in `succ`.
    pub(super) fn is_successor(&self, call: &Atom) -> bool {
        call.name == "succ" && call.arguments.len() == 1 && !self.predicates.contains_key("succ")
    }

    /// The number of the predicate in an atom, which must be declared with this many arguments.
    #[inline]
    pub fn predicate(
        &self,
        name: &str,
        arguments: usize,
        place: impl Fn() -> Place,
    ) -> Result<usize> {
        self.find(name, arguments, false, place)
    }

    /// The same for the function in a call.
    pub fn function(
        &self,
        name: &str,
        arguments: usize,
        place: impl Fn() -> Place,
    ) -> Result<usize> {
        self.find(name, arguments, true, place)
    }

    #[inline]
    fn find(
        &self,
        name: &str,
        arguments: usize,
        is_function: bool,
        place: impl Fn() -> Place,
    ) -> Result<usize> {
        let noun = |is_function| if is_function { "function" } else { "predicate" };
        let Some((number, _, found)) = self.predicates.get_full(name) else {
            let cause = format!("unknown {} `{name}`", noun(is_function));
            return Err(place().error(cause, self.remedy(name, is_function)));
        };
        let wanted = found.types.len() - usize::from(found.is_function);
        let cause = if found.is_function != is_function {
            format!(
                "`{name}` is a {}, but is used here as a {}",
                noun(!is_function),
                noun(is_function)
            )
        } else if wanted != arguments {
            format!("`{name}` takes {wanted} argument(s), but has {arguments} here")
        } else {
            return Ok(number);
        };
        let remedy =
            format!("match its declaration, `{}` at {}", self.declaration(number), found.place);
        Err(place().error(cause, remedy))
    }
}
