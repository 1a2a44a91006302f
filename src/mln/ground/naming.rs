//! From the network's numbers back to the user's names, for results and for errors.

use super::Grounding;
use crate::error::Error;
use crate::infer::{CELL_LIMIT, Circuit, Conflict, ENUMERATION_LIMIT, Obstacle};
use crate::mln::facts::World;
use crate::mln::program::Program;
use crate::mln::roles::{Role, Roles};
use crate::mln::tabular::id_of;
use crate::source::Place;

/// The most ground clauses that an error lists, and the most parts of each.
const MOST_LISTED: usize = 8;

/// Names the atoms of a grounding of this program on these worlds.
#[derive(Clone, Copy)]
pub(crate) struct Naming<'a> {
    pub program: &'a Program,
    pub worlds: &'a [World],
    pub grounding: &'a Grounding,
}

impl Grounding {
    /// How many open atoms the predicate of this one has in its world.
    pub fn peers(&self, atom: usize) -> usize {
        let next = self.runs.partition_point(|run| run.first <= atom);
        self.runs.get(next).map_or(self.observed.len(), |run| run.first) - self.runs[next - 1].first
    }

    /// The open atoms of the query predicates, in order.
    pub fn query_atoms<'a>(&'a self, roles: &'a Roles) -> impl Iterator<Item = usize> + 'a {
        let ends = self.runs.iter().skip(1).map(|run| run.first).chain([self.observed.len()]);
        let runs =
            self.runs.iter().zip(ends).filter(|(run, _)| roles.of(run.predicate) == Role::Query);
        runs.flat_map(|(run, end)| run.first..end)
    }
}

impl<'a> Naming<'a> {
    /// An atom's world, its predicate and its constants.
    fn locate(&self, atom: usize) -> (&World, usize, Vec<u32>) {
        let runs = &self.grounding.runs;
        let run = &runs[runs.partition_point(|run| run.first <= atom) - 1];
        let mut key =
            run.keys.as_ref().map_or((atom - run.first) as u64, |keys| keys[atom - run.first]);
        let world = &self.worlds[run.world];
        let mut constants = Vec::new();
        for &kind in self.program.schema.predicates[run.predicate].types.iter().rev() {
            let size = world.domains[kind].len() as u64;
            constants.push((key % size) as u32);
            key /= size;
        }
        constants.reverse();
        (world, run.predicate, constants)
    }

    /// As in `Friends(Anna,Bob)`.
    pub fn atom(&self, atom: usize) -> String {
        let (world, predicate, constants) = self.locate(atom);
        world.atom_name(&self.program.schema, predicate, &constants)
    }

    /// An atom's predicate, and its arguments as a table writes them.
    pub fn ids(&self, atom: usize) -> (&'a str, Vec<String>) {
        let (schema, (world, predicate, constants)) = (&self.program.schema, self.locate(atom));
        let typed = constants.iter().zip(&schema.predicates[predicate].types);
        let ids =
            typed.map(|(&constant, &kind)| id_of(world.domains[kind].name(constant as usize)));
        (schema.predicate_name(predicate), ids.collect())
    }

    fn formula(&self, circuit: &Circuit) -> String {
        let list = |parts: &mut dyn ExactSizeIterator<Item = String>, separator: &str| {
            let rest = (parts.len() > MOST_LISTED).then(|| "...".to_string());
            Vec::from_iter(parts.take(MOST_LISTED).chain(rest)).join(separator)
        };
        let part = |part: &Circuit| match part {
            Circuit::Literal(_) => self.formula(part),
            _ => format!("({})", self.formula(part)),
        };
        match circuit {
            Circuit::Literal(literal) => {
                format!(
                    "{}{}",
                    if literal.is_positive() { "" } else { "!" },
                    self.atom(literal.atom())
                )
            }
            Circuit::Any(parts) => list(&mut parts.iter().map(part), " v "),
            Circuit::All(parts) => list(&mut parts.iter().map(part), " ^ "),
            Circuit::Block(atoms) => {
                format!(
                    "exactly one of {}",
                    list(&mut atoms.iter().map(|&atom| self.atom(atom as usize)), ", ")
                )
            }
        }
    }

    /// A hard rule's text and place. Past the rules, numbers stand for the predicates' declarations.
    fn origin(&self, rule: u32) -> (String, Place) {
        let Program { rules, schema, .. } = self.program;
        match (rule as usize).checked_sub(rules.len()) {
            None => (format!("{}.", rules[rule as usize].text()), rules[rule as usize].place()),
            Some(predicate) => {
                (schema.declaration(predicate), schema.predicates[predicate].place.clone())
            }
        }
    }

    /// `cause` introduces the list of ground clauses.
    fn conflict(&self, Conflict(clauses): &Conflict, cause: &str) -> Error {
        let mut cause = cause.to_string();
        for (rule, circuit) in clauses.iter().take(MOST_LISTED) {
            let (text, place) = self.origin(*rule);
            cause += &format!("\n    {}, from `{text}` at {place}", self.formula(circuit));
        }
        if clauses.len() > MOST_LISTED {
            cause += &format!("\n    and {} more", clauses.len() - MOST_LISTED);
        }
        let error = Error::input(
            cause,
            match clauses.first() {
                Some((_, Circuit::Block(_))) if clauses.len() == 1 => {
                    "list just one of these as true, list them with ? if it is not known which, or remove the `!`"
                }
                _ => {
                    "correct the facts or the rules, or make a rule soft by removing its full stop"
                }
            },
        );
        match clauses.first() {
            Some((rule, _)) => error.at(self.origin(*rule).1),
            None => error,
        }
    }

    pub fn broken_by_data(&self, conflict: &Conflict) -> Error {
        self.conflict(conflict, "the training data breaks a hard rule:")
    }

    pub fn obstacle(&self, obstacle: &Obstacle) -> Error {
        match obstacle {
            Obstacle::Unsatisfiable(conflict) => {
                self.conflict(conflict, "given the evidence, these hard rules cannot all hold:")
            }
            Obstacle::TooLarge { atom, atoms } => Error::input(
                format!(
                    "{} is connected to {} other unknown atoms, and enumeration takes at most {ENUMERATION_LIMIT} together",
                    self.atom(*atom),
                    atoms - 1
                ),
                "use the method `auto`, which finds a clique tree for such components or samples them",
            ),
            Obstacle::TooWide { atom, atoms } => Error::input(
                format!(
                    "{} is connected to {} other unknown atoms, so densely that their clique tree would have more than {CELL_LIMIT} cells",
                    self.atom(*atom),
                    atoms - 1
                ),
                "use the method `auto`, which samples such components",
            ),
        }
    }
}
