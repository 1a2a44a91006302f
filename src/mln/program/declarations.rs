//! What a rule file declares: constants, predicates and functions.

use foldhash::HashSet;

use super::Program;
use crate::error::{Error, Result};
use crate::memory;
use crate::mln::rule::Rule;
use crate::mln::schema::{Predicate, Schema};
use crate::mln::syntax::{Atom, Member, TermKind};
use crate::names::Names;
use crate::source::{Place, Source};

/// Ranges may not bring the declared constants past this many, or past what memory holds.
const MOST_DECLARED: u64 = 10_000_000;
const BYTES_PER_CONSTANT: u64 = 400;

impl Program {
    pub(super) fn add_constants(
        &mut self,
        name: &str,
        members: Vec<Member>,
        source: &Source,
        offset: usize,
    ) -> Result<()> {
        let most = MOST_DECLARED.min(memory::limit() / BYTES_PER_CONSTANT);
        let kind = self.schema.declare_type(name);
        let (domain, declared) =
            (&mut self.schema.types[kind], self.declared.entry(kind).or_default());
        // Returns how many constants have now been declared, of all types.
        let mut add = |constant: &str| {
            let number = domain.intern(constant) as usize;
            declared.resize(domain.len(), false);
            self.declared_count += u64::from(!std::mem::replace(&mut declared[number], true));
            self.declared_count
        };
        for member in members {
            let mut range = match member {
                Member::Range(range) => range,
                Member::Constant(constant) => {
                    add(&constant);
                    continue;
                }
            };
            if range.end().abs_diff(*range.start()) >= most
                || range.any(|number| add(&number.to_string()) > most)
            {
                let cause = format!("this range brings the constants to more than {most}");
                let remedy = "leave it out: constants also come from the facts";
                return Err(source.place(offset).error(cause, remedy));
            }
        }
        Ok(())
    }

    /// A predicate's first mention declares it. Joined rule files often repeat a declaration.
    pub(super) fn is_declaration(&self, atom: &Atom) -> bool {
        let names = || atom.arguments.iter().map(|term| term.to_string().replace('!', ""));
        self.schema.predicates.get(&atom.name).is_none_or(|predicate| {
            names().eq(predicate.types.iter().map(|&kind| self.schema.type_name(kind)))
        })
    }

    /// A function has the type of its `result`.
    pub(super) fn declare(
        &mut self,
        atom: Atom,
        result: Option<&str>,
        source: &Source,
    ) -> Result<()> {
        let (place, mut types, mut exclusive) = (source.place(atom.offset), Vec::new(), Vec::new());
        for term in &atom.arguments {
            let name = match &term.kind {
                TermKind::Variable(name) => name,
                TermKind::Constant(name) if name.starts_with(char::is_alphabetic) => name,
                TermKind::ExactlyOne(name) if result.is_none() => {
                    exclusive.push(types.len());
                    name
                }
                _ if result.is_none() => return Err(self.unknown_predicate(&atom.name, place)),
                _ => {
                    return Err(place.error(
                        "a function's arguments must be types",
                        "declare it as in `person motherOf(person)`",
                    ));
                }
            };
            types.push(self.schema.declare_type(name));
        }
        types.extend(result.map(|name| self.schema.declare_type(name)));
        let new = Predicate { types, exclusive, is_function: result.is_some(), place };
        match self.schema.predicates.get_full(&atom.name) {
            None => _ = self.schema.predicates.insert(atom.name, new),
            Some((_, _, old))
                if (&old.types, &old.exclusive, old.is_function)
                    == (&new.types, &new.exclusive, new.is_function) => {}
            Some((number, _, old)) => {
                let cause = format!(
                    "`{}` is already declared as `{}`, at {}",
                    atom.name,
                    self.schema.declaration(number),
                    old.place
                );
                return Err(new.place.error(
                    cause,
                    "keep one of the two; in a rule, atoms need a connective between them",
                ));
            }
        }
        Ok(())
    }

    fn unknown_predicate(&self, name: &str, place: Place) -> Error {
        let mut others = self.schema.clone();
        others.predicates.shift_remove(name);
        place.error(format!("unknown predicate `{name}`"), others.remedy_for_unknown(name))
    }

    /// A misspelt rule of one atom, such as `Cancr(x)`, reads as a declaration. What gives it away
    /// is that no rule uses it, and that its "type" is a variable or a constant elsewhere.
    pub(super) fn reject_misspelt_unit_rules(&self) -> Result<()> {
        let Schema { types, predicates } = &self.schema;
        let used: HashSet<usize> =
            self.rules.iter().flat_map(Rule::atoms).map(|atom| atom.0).collect();
        let mut users = vec![0; types.len()];
        for predicate in predicates.values() {
            HashSet::from_iter(&predicate.types).into_iter().for_each(|&kind| users[kind] += 1);
        }
        let variables = self.rules.iter().flat_map(|rule| &rule.variables).map(|(name, _)| &**name);
        let terms = variables.chain(types.values().flat_map(Names::iter));
        let named_as_terms: HashSet<usize> =
            terms.filter_map(|name| types.get_index_of(name)).collect();
        let is_term = |&kind: &usize| {
            types[kind].is_empty() && users[kind] == 1 && named_as_terms.contains(&kind)
        };
        for (number, (name, predicate)) in predicates.iter().enumerate() {
            if !used.contains(&number) && predicate.types.iter().any(is_term) {
                return Err(self.unknown_predicate(name, predicate.place.clone()));
            }
        }
        Ok(())
    }
}
