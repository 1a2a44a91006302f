//! Conjunctive queries, and the rewritings that make them cheap to answer.

use super::tables::{State, States, Table};
use crate::mln::rule::{Argument, Cube, Relation, Rule, Test};

/// Each rewriting of a query can double it. They stop after this many levels.
const MOST_REWRITINGS: usize = 10;

/// A variable's number in its rule, or a constant's in its world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Variable(usize),
    Constant(u32),
}

impl Slot {
    pub fn variable(self) -> Option<usize> {
        if let Self::Variable(variable) = self { Some(variable) } else { None }
    }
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

/// A test that is no atom.
#[derive(Clone, Debug)]
pub(super) enum Filter<'a> {
    Equal([Slot; 2]),
    Compare(&'a Relation),
    /// That one of these has a match, given the values of these outer variables.
    Exists(Vec<Query<'a>>, &'a [usize]),
}

impl Filter<'_> {
    pub fn variables(&self) -> Vec<usize> {
        match self {
            Self::Equal(sides) => sides.iter().filter_map(|slot| slot.variable()).collect(),
            Self::Compare(relation) => relation.variables(),
            Self::Exists(_, outer) => outer.to_vec(),
        }
    }

    pub fn may_be_open(&self, tables: &[Table]) -> bool {
        matches!(self, Self::Exists(queries, _) if queries.iter().any(|query| query.may_be_open(tables)))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Query<'a> {
    pub conditions: Vec<Condition>,
    /// Each with the value that the conjunction wants of it.
    pub filters: Vec<(Filter<'a>, bool)>,
    /// The variables that are still to be bound, whether or not anything mentions them.
    pub variables: Vec<usize>,
    /// What each match counts for: one or minus one.
    pub sign: f64,
}

impl<'a> Query<'a> {
    /// The groundings that the evidence does not rule out as matches of a cube. `None` if the cube
    /// contradicts itself. `constant` gives a constant's number in the world.
    pub fn new(rule: &'a Rule, cube: &Cube, constant: &impl Fn(usize, u32) -> u32) -> Option<Self> {
        Self::over(&rule.free, rule, rule.guards.iter().chain(cube), constant)
    }

    fn over<'b>(
        variables: &[usize],
        rule: &'a Rule,
        tests: impl Iterator<Item = &'b (usize, bool)>,
        constant: &impl Fn(usize, u32) -> u32,
    ) -> Option<Self> {
        let slot = |argument: &Argument| match *argument {
            Argument::Variable(variable) => Slot::Variable(variable),
            Argument::Constant(kind, number) => Slot::Constant(constant(kind, number)),
        };
        let (mut conditions, mut filters, mut equal) = (Vec::new(), Vec::new(), Vec::new());
        for &(test, value) in tests {
            match &rule.tests[test] {
                Test::Atom { predicate, arguments } => conditions.push(Condition {
                    predicate: *predicate,
                    slots: arguments.iter().map(slot).collect(),
                    value,
                    states: States::of(&[fixed(value), State::OpenFalse, State::OpenTrue]),
                }),
                Test::Equal(sides) if value => equal.push(sides.each_ref().map(slot)),
                Test::Equal(sides) => {
                    filters.push((Filter::Equal(sides.each_ref().map(slot)), false))
                }
                Test::Compare(relation) => filters.push((Filter::Compare(relation), value)),
                Test::Exists(quantifier) => {
                    let inner =
                        |cube: &'a Cube| Self::over(&quantifier.bound, rule, cube.iter(), constant);
                    let queries = quantifier.cubes.iter().filter_map(inner).collect();
                    filters.push((Filter::Exists(queries, &quantifier.outer), value));
                }
            }
        }
        Self { conditions, filters, variables: variables.to_vec(), sign: 1.0 }.unified(equal)
    }

    /// With each of these pairs made one, if they can be.
    fn unified(mut self, mut pairs: Vec<[Slot; 2]>) -> Option<Self> {
        while let Some(pair) = pairs.pop() {
            let is_replaceable = |variable: usize| {
                let mut needing =
                    self.filters.iter().filter(|(filter, _)| !matches!(filter, Filter::Equal(_)));
                self.variables.contains(&variable)
                    && !needing.any(|(filter, _)| filter.variables().contains(&variable))
            };
            let (variable, replacement) = match pair {
                [left, right] if left == right => continue,
                [Slot::Constant(_), Slot::Constant(_)] => return None,
                [Slot::Variable(variable), other] | [other, Slot::Variable(variable)]
                    if is_replaceable(variable) =>
                {
                    (variable, other)
                }
                _ => {
                    self.filters.push((Filter::Equal(pair), true));
                    continue;
                }
            };
            self.variables.retain(|&kept| kept != variable);
            let in_conditions =
                self.conditions.iter_mut().flat_map(|condition| &mut condition.slots);
            let in_filters = self.filters.iter_mut().filter_map(|(filter, _)| match filter {
                Filter::Equal(sides) => Some(sides),
                _ => None,
            });
            in_conditions
                .chain(in_filters.chain(&mut pairs).flatten())
                .filter(|slot| **slot == Slot::Variable(variable))
                .for_each(|slot| *slot = replacement);
        }
        Some(self)
    }

    pub fn may_be_open(&self, tables: &[Table]) -> bool {
        self.conditions.iter().any(|condition| {
            condition.may_be_open(tables) && condition.states.opened() != States::of(&[])
        }) || self.filters.iter().any(|(filter, _)| filter.may_be_open(tables))
    }

    /// Queries for just the matches that hold in the data, or would after flipping one open atom.
    ///
    /// These are all that pseudo-likelihood needs, and with sparse data they are a sliver of the
    /// whole. There is one query for each set of conditions that can be the flipped atom.
    /// Atoms in blocks, which flip in pairs, and those under quantifiers are not narrowed down.
    pub fn near_the_data(self, tables: &[Table]) -> Vec<Self> {
        let flips_alone = |condition: &Condition| {
            condition.may_be_open(tables) && !tables[condition.predicate].has_blocks
        };
        let open = (0..self.conditions.len()).filter(|&index| flips_alone(&self.conditions[index]));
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

    /// Splits a query that would loop over all the false atoms of a predicate, to find the few open
    /// ones: into its matches with such an atom open, and those with it false. The second are often
    /// settled by the evidence, and then need no join.
    pub fn by_openness(self, tables: &[Table], level: usize, queries: &mut Vec<Self>) {
        let is_loose = |variable: usize| {
            self.variables.contains(&variable)
                && !self
                    .conditions
                    .iter()
                    .any(|other| other.mentions(variable) && other.is_sparse(tables))
        };
        let position = self.conditions.iter().position(|condition| {
            let table = &tables[condition.predicate];
            table.default == State::False
                && table.count(condition.states.opened()) > 0.0
                && condition.slots.iter().filter_map(|slot| slot.variable()).any(is_loose)
        });
        let Some(position) = position.filter(|_| level < MOST_REWRITINGS) else {
            return queries.push(self);
        };
        for states in [self.conditions[position].states.opened(), States::of(&[State::False])] {
            let mut part = self.clone();
            part.conditions[position].states = states;
            part.by_openness(tables, level + 1, queries);
        }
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
