//! From the network's numbers back to the user's names, for results and for errors.

use super::Grounding;
use crate::error::Error;
use crate::infer::{CELL_LIMIT, Conflict, ENUMERATION_LIMIT, Literal, Obstacle};
use crate::mln::facts::World;
use crate::mln::program::Program;
use crate::mln::roles::{Role, Roles};
use crate::mln::tabular::id_of;

/// The most ground clauses that an error lists.
const MOST_LISTED: usize = 8;

/// Names the atoms of a grounding of this program on these worlds.
#[derive(Clone, Copy)]
pub(crate) struct Names<'a> {
    pub program: &'a Program,
    pub worlds: &'a [World],
    pub grounding: &'a Grounding,
}

impl Grounding {
    /// The open atoms of the query predicates, in order.
    pub fn query_atoms<'a>(&'a self, roles: &'a Roles) -> impl Iterator<Item = usize> + 'a {
        let ends = self.runs.iter().skip(1).map(|run| run.first).chain([self.observed.len()]);
        let runs =
            self.runs.iter().zip(ends).filter(|(run, _)| roles.of(run.predicate) == Role::Query);
        runs.flat_map(|(run, end)| run.first..end)
    }
}

impl<'a> Names<'a> {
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
        let ids = typed.map(|(&constant, &kind)| id_of(&world.domains[kind][constant as usize]));
        (schema.predicate_name(predicate), ids.collect())
    }

    fn clause(&self, literals: &[Literal]) -> String {
        let name = |literal: &Literal| {
            format!("{}{}", if literal.is_positive() { "" } else { "!" }, self.atom(literal.atom()))
        };
        literals.iter().map(name).collect::<Vec<_>>().join(" v ")
    }

    /// `cause` introduces the list of ground clauses.
    fn conflict(&self, Conflict(clauses): &Conflict, cause: &str) -> Error {
        let mut cause = cause.to_string();
        for (rule, literals) in clauses.iter().take(MOST_LISTED) {
            let rule = &self.program.rules[*rule as usize];
            cause += &format!(
                "\n    {}, from `{}.` at {}",
                self.clause(literals),
                rule.text(),
                rule.place()
            );
        }
        if clauses.len() > MOST_LISTED {
            cause += &format!("\n    and {} more", clauses.len() - MOST_LISTED);
        }
        let error = Error::input(
            cause,
            "correct the facts or the rules, or make a rule soft by removing its full stop",
        );
        match clauses.first() {
            Some((rule, _)) => error.at(self.program.rules[*rule as usize].place()),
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
