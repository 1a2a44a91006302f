//! Orders a query's conditions into nested loops, most selective first.

use foldhash::fast::FixedState;
use indexmap::IndexSet;

use super::index::IndexKind;
use super::query::{Condition, Filter, Query, Slot};
use super::tables::{States, Table};
use crate::mln::rule::Relation;

/// A key into a table or an index, as a linear function of the variables bound so far.
#[derive(Debug)]
pub(super) struct Address {
    base: u64,
    strides: Vec<(usize, u64)>,
}

impl Address {
    fn new(slots: &[Slot], strides: &[u64]) -> Self {
        let mut address = Self { base: 0, strides: Vec::new() };
        for (&slot, &stride) in slots.iter().zip(strides).filter(|(_, stride)| **stride > 0) {
            match slot {
                Slot::Variable(variable) => address.strides.push((variable, stride)),
                Slot::Constant(constant) => address.base += u64::from(constant) * stride,
            }
        }
        address
    }

    #[inline(always)]
    pub fn key(&self, bindings: &[u32]) -> u64 {
        self.strides.iter().fold(self.base, |key, &(variable, stride)| {
            key + u64::from(bindings[variable]) * stride
        })
    }
}

#[derive(Debug)]
pub(super) enum Step<'a> {
    /// Loops a variable over its domain.
    Range {
        variable: usize,
        size: usize,
    },
    /// Loops over an index's matches. Each binds these variables, or must agree with a variable
    /// that it has just bound.
    Scan {
        index: usize,
        address: Address,
        targets: Vec<(usize, bool)>,
        value: bool,
    },
    /// Multiplies by the number of an index's matches, each `width` words long.
    Tally {
        index: usize,
        address: Address,
        width: usize,
    },
    Check {
        predicate: usize,
        address: Address,
        states: States,
        value: bool,
    },
    /// Each of these three passes if its test has this value.
    Equal([Slot; 2], bool),
    Compare(&'a Relation, bool),
    Exists(Vec<Plan<'a>>, bool),
    /// Binds a variable to what it must equal.
    Copy(usize, Slot),
    Solve(usize, &'a Relation),
}

#[derive(Debug)]
pub(super) struct Plan<'a> {
    pub steps: Vec<Step<'a>>,
    /// The steps from here on meet no open atom, so their matches are only counted.
    pub counted_from: usize,
    /// What each match counts for: the query's sign, times the domains of unmentioned variables.
    pub multiplicity: f64,
    /// Estimates, as if conditions were independent: the ground clauses found, and the loops' turns.
    pub clauses: f64,
    pub work: f64,
    pub clause_length: usize,
    /// The literals under the quantifiers of one match.
    pub nested_length: f64,
}

pub(super) type IndexKinds = IndexSet<IndexKind, FixedState>;

impl<'a> Plan<'a> {
    /// `sizes` has the domain size of each of the rule's variables.
    pub fn new(
        query: Query<'a>,
        sizes: &[usize],
        tables: &[Table],
        indexes: &mut IndexKinds,
    ) -> Self {
        let plan = Self {
            steps: Vec::new(),
            counted_from: 0,
            multiplicity: query.sign,
            clauses: 0.0,
            work: 1.0,
            clause_length: 0,
            nested_length: 0.0,
        };
        let mut planner = Planner { plan, query, sizes, tables, indexes, matches: 1.0 };
        for variable in planner.query.variables.clone() {
            if planner.uses(variable) == 0 {
                planner.plan.multiplicity *= sizes[variable] as f64;
                planner.bind(variable);
            }
        }
        loop {
            planner.add_tests();
            planner.add_lookups();
            planner.add_quantifiers();
            if !planner.add_loop() {
                return planner.plan;
            }
        }
    }
}

struct Planner<'a, 'r> {
    plan: Plan<'r>,
    /// What is still to be placed. Its variables are the unbound ones.
    query: Query<'r>,
    sizes: &'a [usize],
    tables: &'a [Table<'a>],
    indexes: &'a mut IndexKinds,
    /// The estimated number of bindings that reach the next step.
    matches: f64,
}

impl<'r> Planner<'_, 'r> {
    fn unbound(&self, slot: Slot) -> Option<usize> {
        match slot {
            Slot::Variable(variable) if self.query.variables.contains(&variable) => Some(variable),
            _ => None,
        }
    }

    fn bind(&mut self, variable: usize) {
        self.query.variables.retain(|&other| other != variable);
    }

    fn uses(&self, variable: usize) -> usize {
        let slots = self.query.conditions.iter().flat_map(|condition| &condition.slots);
        let filtered = self.query.filters.iter().flat_map(|(filter, _)| filter.variables());
        slots
            .filter_map(|slot| slot.variable())
            .chain(filtered)
            .filter(|&other| other == variable)
            .count()
    }

    /// The mean number of a condition's matches for one binding of its bound arguments.
    fn fan_out(&self, condition: &Condition) -> f64 {
        let table = &self.tables[condition.predicate];
        let known = condition
            .slots
            .iter()
            .zip(&table.sizes)
            .filter(|(slot, _)| self.unbound(**slot).is_none());
        table.count(condition.states) / known.map(|(_, &size)| size.max(1) as f64).product::<f64>()
    }

    fn push(&mut self, step: Step<'r>, fan_out: f64, may_be_open: bool) {
        self.plan.steps.push(step);
        self.matches *= fan_out;
        self.plan.work += self.matches;
        if may_be_open {
            self.plan.counted_from = self.plan.steps.len();
            self.plan.clauses = self.matches;
            self.plan.clause_length += 1;
        }
    }

    /// The step for an equality or a comparison, if its variables are bound or it binds the last.
    fn test_step(&self, (filter, value): &(Filter<'r>, bool)) -> Option<Step<'r>> {
        let mut unbound = filter.variables();
        unbound.retain(|variable| self.query.variables.contains(variable));
        match (filter, &unbound[..]) {
            (Filter::Equal(sides), []) => Some(Step::Equal(*sides, *value)),
            (Filter::Compare(relation), []) => Some(Step::Compare(relation, *value)),
            (Filter::Equal(sides), &[variable]) if *value => {
                Some(Step::Copy(variable, sides[usize::from(sides[0] == Slot::Variable(variable))]))
            }
            (Filter::Compare(relation), &[variable]) if *value && relation.determines(variable) => {
                Some(Step::Solve(variable, relation))
            }
            _ => None,
        }
    }

    fn add_tests(&mut self) {
        while let Some((position, step)) = (self.query.filters.iter().enumerate())
            .find_map(|(position, filter)| Some((position, self.test_step(filter)?)))
        {
            self.query.filters.remove(position);
            if let Step::Copy(variable, _) | Step::Solve(variable, _) = step {
                self.bind(variable);
            }
            self.push(step, 1.0, false);
        }
    }

    /// Places the quantifiers whose outer variables are bound. Each of their cubes is a plan of its own.
    fn add_quantifiers(&mut self) {
        for (filter, value) in std::mem::take(&mut self.query.filters) {
            let may_be_open = filter.may_be_open(self.tables);
            match filter {
                Filter::Exists(queries, outer)
                    if !outer.iter().any(|variable| self.query.variables.contains(variable)) =>
                {
                    let plan = |query| Plan::new(query, self.sizes, self.tables, self.indexes);
                    let plans: Vec<Plan> = queries.into_iter().map(plan).collect();
                    for inner in &plans {
                        self.plan.work += self.matches * inner.work;
                        self.plan.nested_length +=
                            inner.clauses * (inner.clause_length as f64 + inner.nested_length);
                    }
                    self.push(Step::Exists(plans, value), 1.0, may_be_open);
                }
                filter => self.query.filters.push((filter, value)),
            }
        }
    }

    /// Places the conditions that need no loop, evidence first.
    fn add_lookups(&mut self) {
        let is_ready = |planner: &Self, sides: &[Slot]| {
            sides.iter().all(|&slot| planner.unbound(slot).is_none())
        };
        let tables = self.tables;
        self.query.conditions.sort_by_key(|condition| condition.may_be_open(tables));
        let mut position = 0;
        while let Some(condition) = self.query.conditions.get(position) {
            let (table, may_be_open) =
                (&tables[condition.predicate], condition.may_be_open(tables));
            let fan_out = self.fan_out(condition).min(1.0);
            let mut unbound = condition.slots.iter().filter_map(|&slot| self.unbound(slot));
            if is_ready(self, &condition.slots) {
                let Condition { predicate, slots, value, states } =
                    self.query.conditions.remove(position);
                let address = Address::new(&slots, &table.strides);
                self.push(Step::Check { predicate, address, states, value }, fan_out, may_be_open);
            } else if condition.is_sparse(tables)
                && !may_be_open
                && unbound.all(|variable| self.uses(variable) == 1)
            {
                let (index, address, targets) = self.take_indexed(position);
                self.push(Step::Tally { index, address, width: targets.len() + 1 }, fan_out, false);
            } else {
                position += 1;
            }
        }
    }

    /// Places the loop with the fewest turns. A variable ranges over its whole domain only if no
    /// list of atoms can bind it. Returns false if no variable is left.
    fn add_loop(&mut self) -> bool {
        let conditions = &self.query.conditions;
        let sparse = || {
            conditions.iter().enumerate().filter(|(_, condition)| condition.is_sparse(self.tables))
        };
        let scan = sparse().map(|(position, condition)| (self.fan_out(condition), position));
        if let Some((fan_out, position)) = scan.min_by(|left, right| left.0.total_cmp(&right.0)) {
            let (value, may_be_open) =
                (conditions[position].value, conditions[position].may_be_open(self.tables));
            let (index, address, targets) = self.take_indexed(position);
            self.push(Step::Scan { index, address, targets, value }, fan_out, may_be_open);
        } else if let Some(&variable) =
            self.query.variables.iter().max_by_key(|&&variable| self.range_priority(variable))
        {
            self.bind(variable);
            self.push(
                Step::Range { variable, size: self.sizes[variable] },
                self.sizes[variable] as f64,
                false,
            );
        } else {
            return false;
        }
        true
    }

    /// Variables of open atoms go outside those that are only counted; then the much used ones.
    fn range_priority(&self, variable: usize) -> impl Ord + use<> {
        let conditions = &self.query.conditions;
        let kept = conditions
            .iter()
            .any(|condition| condition.mentions(variable) && condition.may_be_open(self.tables));
        // Its term determines a derived variable, but not always the other way round.
        let is_derived = self.query.filters.iter().any(|filter| {
            matches!(filter, (Filter::Compare(relation), true) if relation.determines(variable) && relation.sides[0].variables() == [variable])
        });
        (!is_derived, kept, self.uses(variable), std::cmp::Reverse(variable))
    }

    /// Removes a condition, and binds its variables: the index to use, the key, and the targets.
    fn take_indexed(&mut self, position: usize) -> (usize, Address, Vec<(usize, bool)>) {
        let Condition { predicate, slots, states, .. } = self.query.conditions.remove(position);
        let unbound: Vec<Option<usize>> = slots.iter().map(|&slot| self.unbound(slot)).collect();
        let kind =
            IndexKind { predicate, states, known: unbound.iter().map(Option::is_none).collect() };
        let address = Address::new(&slots, &kind.strides(&self.tables[predicate]).0);
        let mut targets = Vec::new();
        for variable in unbound.into_iter().flatten() {
            targets.push((variable, self.query.variables.contains(&variable)));
            self.bind(variable);
        }
        (self.indexes.insert_full(kind).0, address, targets)
    }
}
