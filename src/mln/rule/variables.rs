//! A formula's variables: made distinct where quantifiers reuse a name, and given their types.

use foldhash::HashSet;
use foldhash::fast::FixedState;
use indexmap::IndexMap;

use crate::error::Result;
use crate::mln::schema::Schema;
use crate::mln::syntax::{Atom, Formula, Term, TermKind, is_variable};
use crate::source::Source;

/// The type that Alchemy gives to a variable that only arithmetic uses.
const INTEGER_TYPE: &str = "int";

/// The same formula without its outermost FORALLs, whose variables are then free, and with primes
/// added to any quantified variable whose name is also that of another variable.
pub(in crate::mln) fn separated(mut formula: &Formula) -> Formula {
    while let Formula::Quantified { universal: true, body, .. } = formula {
        formula = body;
    }
    let mut formula = formula.clone();
    let (mut taken, mut all) = (HashSet::default(), HashSet::default());
    for_each_variable(&mut formula, &mut Vec::new(), &mut |name, is_free| {
        taken.extend(is_free.then(|| name.clone()));
        all.insert(name.clone());
    });
    formula.visit(&mut |part| {
        let Formula::Quantified { variables, body, .. } = part else { return };
        for variable in variables {
            let old = variable.clone();
            while taken.contains(variable) || (*variable != old && all.contains(variable)) {
                variable.push('\'');
            }
            for_each_variable(body, &mut Vec::new(), &mut |name, is_free| {
                if is_free && *name == old {
                    name.clone_from(variable);
                }
            });
            taken.insert(variable.clone());
        }
    });
    formula
}

/// Visits each mention of a variable, with whether no quantifier in the formula binds it.
fn for_each_variable(
    formula: &mut Formula,
    bound: &mut Vec<String>,
    visit: &mut impl FnMut(&mut String, bool),
) {
    let outer = bound.len();
    if let Formula::Quantified { variables, .. } = formula {
        bound.extend(variables.iter().cloned());
    }
    for term in formula.terms() {
        term.visit(&mut |term| {
            if let TermKind::Variable(name) | TermKind::PerConstant(name) = &mut term.kind {
                let is_free = !bound.contains(name);
                visit(name, is_free);
            }
        });
    }
    formula.parts().iter_mut().for_each(|part| for_each_variable(part, bound, visit));
    bound.truncate(outer);
}

/// The type of each variable of a [`separated`] formula, in order of first appearance.
pub(super) fn types(
    formula: &mut Formula,
    schema: &Schema,
    source: &Source,
) -> Result<IndexMap<String, usize, FixedState>> {
    let mut typing = Typing { schema, source, variables: IndexMap::default(), groups: Vec::new() };
    let mut outcome = Ok(());
    formula.visit(&mut |part| {
        if outcome.is_ok() {
            outcome = typing.formula(part);
        }
    });
    outcome?;
    typing.finish()
}

/// Variables in one comparison or one arithmetic argument. One that no atom gives a type takes that
/// of another, or else the type of the argument or of the function beside it.
#[derive(Default)]
struct Group {
    variables: Vec<usize>,
    context: Option<usize>,
}

struct Typing<'a> {
    schema: &'a Schema,
    source: &'a Source,
    /// Each one's type so far, and the offset of its first mention.
    variables: IndexMap<String, (Option<usize>, usize), FixedState>,
    groups: Vec<Group>,
}

impl Typing<'_> {
    fn formula(&mut self, formula: &Formula) -> Result<()> {
        match formula {
            Formula::Atom(atom) | Formula::EitherSign(atom) => {
                let place = || self.source.place(atom.offset);
                self.arguments(
                    atom,
                    self.schema.predicate(&atom.name, atom.arguments.len(), place)?,
                )
            }
            Formula::Compare(comparison) => self.group(&comparison.sides, None),
            _ => Ok(()),
        }
    }

    fn arguments(&mut self, atom: &Atom, predicate: usize) -> Result<()> {
        for (term, &kind) in atom.arguments.iter().zip(&self.schema.predicates[predicate].types) {
            let found = match &term.kind {
                TermKind::Variable(name) | TermKind::PerConstant(name) => *self
                    .variables
                    .entry(name.clone())
                    .or_insert((None, term.offset))
                    .0
                    .get_or_insert(kind),
                TermKind::Call(call) if !self.schema.is_successor(call) => self.call(call)?,
                _ => self.group(std::slice::from_ref(term), Some(kind)).map(|()| kind)?,
            };
            if found != kind {
                let (here, before) = (self.schema.type_name(kind), self.schema.type_name(found));
                return Err(self.source.place(term.offset).error(
                    format!("type error: `{term}` must be a `{here}` here, but it is a `{before}`"),
                    "use another variable, or check the order of the arguments against the declaration",
                ));
            }
        }
        Ok(())
    }

    /// Returns the type of the function's values.
    fn call(&mut self, call: &Atom) -> Result<usize> {
        let place = || self.source.place(call.offset);
        let function = self.schema.function(&call.name, call.arguments.len(), place)?;
        self.arguments(call, function)?;
        Ok(self.schema.predicates[function].types[call.arguments.len()])
    }

    fn group(&mut self, terms: &[Term], context: Option<usize>) -> Result<()> {
        let (mut group, mut pending) =
            (Group { context, ..Group::default() }, Vec::from_iter(terms));
        while let Some(term) = pending.pop() {
            match &term.kind {
                TermKind::Variable(name) | TermKind::PerConstant(name) => {
                    let entry = self.variables.entry(name.clone());
                    group.variables.push(entry.index());
                    entry.or_insert((None, term.offset));
                }
                TermKind::Call(call) if self.schema.is_successor(call) => {
                    pending.extend(&call.arguments)
                }
                TermKind::Call(call) => group.context = group.context.or(Some(self.call(call)?)),
                TermKind::Arithmetic(_, sides) => pending.extend(sides.iter()),
                TermKind::Constant(_) => {}
                TermKind::ExactlyOne(_) => {
                    let place = self.source.place(term.offset);
                    return Err(place
                        .error("`!` can follow an argument only in a declaration", "remove it"));
                }
            }
        }
        self.groups.extend((!group.variables.is_empty()).then_some(group));
        Ok(())
    }

    fn finish(mut self) -> Result<IndexMap<String, usize, FixedState>> {
        let fallback = self.schema.types.get_index_of(INTEGER_TYPE);
        let inference = |variables: &IndexMap<_, (Option<usize>, usize), _>, group: &Group| {
            let untyped =
                group.variables.iter().find(|&&variable| variables[variable].0.is_none())?;
            let typed = group.variables.iter().find_map(|&variable| variables[variable].0);
            Some((*untyped, typed.or(group.context)?))
        };
        while let Some((variable, kind)) =
            self.groups.iter().find_map(|group| inference(&self.variables, group))
        {
            self.variables[variable].0 = Some(kind);
        }
        let finish = |(name, &(kind, offset)): (&String, &(Option<usize>, usize))| {
            let place = self.source.place(offset);
            // `t-1` is one name in this language, and as a variable of its own it is never meant.
            if let Some((left, right)) = name.split_once('-')
                && self.variables.contains_key(left)
                && (!is_variable(right) || self.variables.contains_key(right))
            {
                let cause = format!("`{name}` reads as one variable, not as a subtraction");
                return Err(
                    place.error(cause, format!("write `{left} - {right}`, or rename the variable"))
                );
            }
            let remedy = format!(
                "use it in an atom of the same rule, or declare `{INTEGER_TYPE} = {{1, ..., 9}}`"
            );
            let kind = kind
                .or(fallback)
                .ok_or_else(|| place.error(format!("`{name}` has no type"), remedy))?;
            Ok((name.clone(), kind))
        };
        self.variables.iter().map(finish).collect()
    }
}
