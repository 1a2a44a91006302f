//! Conjunctive queries, and the rewritings that make them cheap to answer.

use super::tables::{State, States, Table};
use crate::mln::cubes::Cube;
use crate::mln::rule::{Argument, Rule, Test};

/// Each rewriting of a query can double it. They stop after this many levels.
const MOST_REWRITINGS: usize = 10;

/// A variable's number in its rule, or a constant's in its world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Variable(usize),
    Constant(u32),
}

/// A literal of a query.
#[derive(Clone, Debug)]
pub(super) struct Condition {
    pub predicate: usize,
    pub slots: Vec<Slot>,
    /// The value that the conjunction wants of the atom.
    pub value: bool,
    /// The states in which the atom matches.
    pub states: States,
}

impl Condition {
    /// Whether only listed atoms match, so that the join can loop over those.
    pub fn is_sparse(&self, tables: &[Table]) -> bool {
        !self.states.contains(tables[self.predicate].default)
    }

    pub fn may_be_open(&self, tables: &[Table]) -> bool {
        tables[self.predicate].has_open_atoms()
    }

    pub fn mentions(&self, variable: usize) -> bool {
        self.slots.contains(&Slot::Variable(variable))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Query {
    pub conditions: Vec<Condition>,
    /// Pairs that must differ.
    pub distinct: Vec<[Slot; 2]>,
    /// The variables that are still free, whether or not anything mentions them.
    pub variables: Vec<usize>,
    /// What each match counts for: one or minus one.
    pub sign: f64,
}

impl Query {
    /// The groundings that the evidence does not rule out as matches of a cube. `None` if the cube
    /// contradicts itself. `constant` gives a constant's number in the world.
    pub fn new(rule: &Rule, cube: &Cube, constant: impl Fn(usize, u32) -> u32) -> Option<Self> {
        let slot = |argument: &Argument| match *argument {
            Argument::Variable(variable) => Slot::Variable(variable),
            Argument::Constant(kind, number) => Slot::Constant(constant(kind, number)),
        };
        let sign = if rule.cover.value { -1.0 } else { 1.0 };
        let variables = (0..rule.variables.len()).collect();
        let mut query = Self { conditions: Vec::new(), distinct: Vec::new(), variables, sign };
        let mut equal = Vec::new();
        for &(test, value) in cube {
            match &rule.tests[test] {
                Test::Atom { predicate, arguments } => query.conditions.push(Condition {
                    predicate: *predicate,
                    slots: arguments.iter().map(slot).collect(),
                    value,
                    states: States::of(&[fixed(value), State::OpenFalse, State::OpenTrue]),
                }),
                Test::Equal(sides) if value => equal.push(sides.each_ref().map(slot)),
                Test::Equal(sides) => query.distinct.push(sides.each_ref().map(slot)),
            }
        }
        query.unified(equal)
    }

    /// With each of these pairs made one, if they can be.
    fn unified(mut self, mut pairs: Vec<[Slot; 2]>) -> Option<Self> {
        while let Some(pair) = pairs.pop() {
            let (variable, replacement) = match pair {
                [left, right] if left == right => continue,
                [Slot::Variable(variable), other] | [other, Slot::Variable(variable)] => {
                    (variable, other)
                }
                [Slot::Constant(_), Slot::Constant(_)] => return None,
            };
            self.variables.retain(|&kept| kept != variable);
            let in_conditions =
                self.conditions.iter_mut().flat_map(|condition| &mut condition.slots);
            let slots = in_conditions.chain(self.distinct.iter_mut().chain(&mut pairs).flatten());
            slots
                .filter(|slot| **slot == Slot::Variable(variable))
                .for_each(|slot| *slot = replacement);
        }
        Some(self)
    }

    pub fn may_be_open(&self, tables: &[Table]) -> bool {
        self.conditions.iter().any(|condition| condition.may_be_open(tables))
    }

    /// Queries for just the matches that hold in the data, or would after flipping one open atom.
    ///
    /// These are all that pseudo-likelihood needs, and with sparse data they are a sliver of the
    /// whole. There is one query for each set of conditions that can be the flipped atom.
    pub fn near_the_data(self, tables: &[Table]) -> Vec<Self> {
        let open =
            (0..self.conditions.len()).filter(|&index| self.conditions[index].may_be_open(tables));
        let mut branches = vec![(self.clone(), None::<usize>)];
        for index in open {
            let value = self.conditions[index].value;
            for (mut query, flipped) in std::mem::take(&mut branches) {
                let (condition, first) =
                    (&query.conditions[index], &query.conditions[flipped.unwrap_or(index)]);
                let alike = (first.predicate, first.value) == (condition.predicate, value);
                let pairs =
                    first.slots.iter().zip(&condition.slots).map(|(&left, &right)| [left, right]);
                if alike && let Some(mut flipping) = query.clone().unified(pairs.collect()) {
                    flipping.conditions[index].states = States::of(&[open_as(!value)]);
                    branches.push((flipping, flipped.or(Some(index))));
                }
                query.conditions[index].states = States::of(&[fixed(value), open_as(value)]);
                branches.push((query, flipped));
            }
            if branches.len() > 1 << MOST_REWRITINGS {
                return vec![self];
            }
        }
        branches.into_iter().map(|(query, _)| query).collect()
    }

    /// Counts by complement: `[not R] = 1 - [R]`, for each negated evidence literal with a variable
    /// that would otherwise have to range over its whole domain just to be counted.
    pub fn by_complement(self, tables: &[Table], level: usize, queries: &mut Vec<Self>) {
        let binds =
            |condition: &Condition| condition.is_sparse(tables) || condition.may_be_open(tables);
        let is_loose = |variable: usize| {
            !self.conditions.iter().any(|other| other.mentions(variable) && binds(other))
        };
        let position = self.conditions.iter().position(|condition| {
            self.variables
                .iter()
                .any(|&variable| condition.mentions(variable) && is_loose(variable))
        });
        let Some(position) = position.filter(|_| level < MOST_REWRITINGS) else {
            return queries.push(self);
        };
        let (mut without, mut opposite) = (self.clone(), self);
        without.conditions.remove(position);
        opposite.conditions[position].value = true;
        opposite.conditions[position].states = States::of(&[State::True]);
        opposite.sign = -opposite.sign;
        without.by_complement(tables, level + 1, queries);
        opposite.by_complement(tables, level + 1, queries);
    }
}

fn fixed(value: bool) -> State {
    if value { State::True } else { State::False }
}

fn open_as(value: bool) -> State {
    if value { State::OpenTrue } else { State::OpenFalse }
}
