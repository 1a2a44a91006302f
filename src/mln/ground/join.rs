//! Runs a plan's nested loops.

use std::ops::{ControlFlow, Range};

use super::index::Index;
use super::integers::Integers;
use super::plan::{Plan, Step};
use super::query::Slot;
use super::tables::{Cell, Table};
use crate::infer::{Circuit, Literal};
use crate::mln::facts::World;

/// The most literals that one grounding of a quantifier may have.
const LARGEST_CIRCUIT: usize = 10_000_000;

/// One world, ready for its joins.
pub(super) struct Evidence<'a> {
    pub world: &'a World,
    pub tables: Vec<Table<'a>>,
    pub indexes: Vec<Index>,
    pub integers: Vec<Integers>,
}

/// One of `parts` equal shares of a plan's outermost loop.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub part: usize,
    pub parts: usize,
}

impl Share {
    fn of(self, turns: usize) -> Range<usize> {
        turns * self.part / self.parts..turns * (self.part + 1) / self.parts
    }
}

/// A match of a query, as far as its open atoms.
pub(super) struct Match<'a> {
    /// The clause that the match violates. It is empty if the evidence alone makes the match.
    pub clause: &'a [Literal],
    /// What quantifiers add to that disjunction.
    pub nested: &'a [Circuit],
    pub multiplicity: f64,
}

impl Match<'_> {
    pub fn circuit(&self) -> Circuit {
        let literals = self.clause.iter().copied().map(Circuit::Literal);
        Circuit::any(literals.chain(self.nested.iter().cloned()))
    }
}

pub(super) struct Join<'a> {
    plan: &'a Plan<'a>,
    evidence: &'a Evidence<'a>,
    /// The rule's variables, with their types.
    variables: &'a [(String, usize)],
    share: Share,
    /// The step that `share` divides.
    outermost: usize,
    pub bindings: Vec<u32>,
    clause: Vec<Literal>,
    nested: Vec<Circuit>,
}

impl<'a> Join<'a> {
    pub fn new(
        plan: &'a Plan,
        evidence: &'a Evidence,
        variables: &'a [(String, usize)],
        share: Share,
    ) -> Self {
        let is_loop = |step: &Step| matches!(step, Step::Range { .. } | Step::Scan { .. });
        let outermost = plan.steps.iter().position(is_loop).unwrap_or(usize::MAX);
        let (bindings, clause, nested) = (vec![0; variables.len()], Vec::new(), Vec::new());
        Self { plan, evidence, variables, share, outermost, bindings, clause, nested }
    }

    /// Calls `emit` with each match until it breaks, which leaves that match in `bindings`.
    /// Unless it `needs_count`, a multiplicity only shows that there is a match. It also breaks at a
    /// quantifier that is too large to ground.
    pub fn run(
        &mut self,
        needs_count: bool,
        emit: &mut impl FnMut(Match) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        if self.plan.multiplicity == 0.0 || (self.outermost == usize::MAX && self.share.part > 0) {
            return ControlFlow::Continue(());
        }
        let (split, end) = (self.plan.counted_from, self.plan.steps.len());
        self.walk(0..split, self.plan.multiplicity, &mut |join, mut multiplicity| {
            if split < end {
                let mut count = 0.0;
                _ = join.walk(split..end, 1.0, &mut |_, matches| {
                    count += matches;
                    if needs_count { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
                });
                multiplicity *= count;
            }
            if multiplicity == 0.0 {
                ControlFlow::Continue(())
            } else {
                emit(Match { clause: &join.clause, nested: &join.nested, multiplicity })
            }
        })
    }

    /// Runs some of the steps, and calls `reach` for each binding that passes them all.
    fn walk(
        &mut self,
        steps: Range<usize>,
        mut multiplicity: f64,
        reach: &mut impl FnMut(&mut Self, f64) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let (literals, nested) = (self.clause.len(), self.nested.len());
        'steps: {
            for position in steps.clone() {
                let turns = |count| {
                    if position == self.outermost { self.share.of(count) } else { 0..count }
                };
                match &self.plan.steps[position] {
                    Step::Check { predicate, address, states, value } => {
                        let cell = Cell(
                            self.evidence.tables[*predicate].cells.get(address.key(&self.bindings)),
                        );
                        if !states.admit(cell) {
                            break 'steps;
                        }
                        self.note(cell, *value);
                    }
                    Step::Equal([left, right], value) => {
                        if (self.constant(*left) == self.constant(*right)) != *value {
                            break 'steps;
                        }
                    }
                    Step::Copy(variable, slot) => self.bindings[*variable] = self.constant(*slot),
                    Step::Compare(relation, value) => {
                        if relation.holds(|variable| self.integer(variable)) != Some(*value) {
                            break 'steps;
                        }
                    }
                    Step::Solve(variable, relation) => {
                        let constants =
                            &self.evidence.integers[self.variables[*variable].1].constants;
                        let root = relation.solve(*variable, |other| self.integer(other));
                        let Some(&constant) = root.and_then(|root| constants.get(&root)) else {
                            break 'steps;
                        };
                        self.bindings[*variable] = constant;
                    }
                    Step::Exists(plans, value) => {
                        let none = self.no_match(plans)?;
                        let escape = if *value { none } else { none.negated() };
                        match escape.value() {
                            Some(true) => break 'steps,
                            Some(false) => {}
                            None => self.nested.push(escape),
                        }
                    }
                    Step::Tally { index, address, width } => {
                        let matches =
                            self.evidence.indexes[*index].matches(address.key(&self.bindings));
                        if matches.is_empty() {
                            break 'steps;
                        }
                        multiplicity *= (matches.len() / width) as f64;
                    }
                    Step::Range { variable, size } => {
                        for constant in turns(*size) {
                            self.bindings[*variable] = constant as u32;
                            self.walk(position + 1..steps.end, multiplicity, reach)?;
                        }
                        break 'steps;
                    }
                    Step::Scan { index, address, targets, value } => {
                        let (matches, width) = (
                            self.evidence.indexes[*index].matches(address.key(&self.bindings)),
                            targets.len() + 1,
                        );
                        let (turns, outer_literals) =
                            (turns(matches.len() / width), self.clause.len());
                        for entry in
                            matches[turns.start * width..turns.end * width].chunks_exact(width)
                        {
                            if self.bind(targets, entry) {
                                self.note(Cell(entry[width - 1]), *value);
                                self.walk(position + 1..steps.end, multiplicity, reach)?;
                                self.clause.truncate(outer_literals);
                            }
                        }
                        break 'steps;
                    }
                }
            }
            reach(self, multiplicity)?;
        }
        self.clause.truncate(literals);
        self.nested.truncate(nested);
        ControlFlow::Continue(())
    }

    /// The condition on the open atoms under which none of these plans has a match.
    fn no_match(&self, plans: &'a [Plan]) -> ControlFlow<(), Circuit> {
        let (mut parts, mut size) = (Vec::new(), 0);
        for plan in plans {
            let mut join =
                Self::new(plan, self.evidence, self.variables, Share { part: 0, parts: 1 });
            join.bindings.copy_from_slice(&self.bindings);
            let mut is_certain = false;
            let flow = join.run(false, &mut |found| {
                let part = found.circuit();
                (is_certain, size) = (part.value().is_some(), size + part.size());
                parts.push(part);
                if is_certain || size > LARGEST_CIRCUIT {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
            if is_certain {
                return ControlFlow::Continue(Circuit::constant(false));
            }
            flow?;
        }
        ControlFlow::Continue(Circuit::all(parts))
    }

    fn integer(&self, variable: usize) -> i64 {
        self.evidence.integers[self.variables[variable].1].values[self.bindings[variable] as usize]
    }

    /// A conjunction that wants an open atom to have `value` violates a clause with the opposite.
    #[inline(always)]
    fn note(&mut self, cell: Cell, value: bool) {
        if let Some(atom) = cell.open_atom() {
            self.clause.push(Literal::new(atom, !value));
        }
    }

    #[inline(always)]
    fn bind(&mut self, targets: &[(usize, bool)], constants: &[u32]) -> bool {
        targets.iter().zip(constants).all(|(&(variable, is_new), &constant)| {
            if is_new {
                self.bindings[variable] = constant;
            }
            self.bindings[variable] == constant
        })
    }

    #[inline(always)]
    fn constant(&self, slot: Slot) -> u32 {
        match slot {
            Slot::Variable(variable) => self.bindings[variable],
            Slot::Constant(constant) => constant,
        }
    }
}
