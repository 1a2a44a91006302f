//! Runs a plan's nested loops.

use std::ops::{ControlFlow, Range};

use super::index::Index;
use super::plan::{Plan, Step};
use super::query::Slot;
use super::tables::{Cell, Table};
use crate::infer::Literal;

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
    pub multiplicity: f64,
}

pub(super) struct Join<'a> {
    plan: &'a Plan,
    tables: &'a [Table<'a>],
    indexes: &'a [Index],
    share: Share,
    /// The step that `share` divides.
    outermost: usize,
    pub bindings: Vec<u32>,
    clause: Vec<Literal>,
}

impl<'a> Join<'a> {
    pub fn new(plan: &'a Plan, tables: &'a [Table], indexes: &'a [Index], share: Share) -> Self {
        let outermost = plan
            .steps
            .iter()
            .position(|step| matches!(step, Step::Range { .. } | Step::Scan { .. }));
        let (bindings, clause) = (vec![0; plan.variable_count], Vec::new());
        Self {
            plan,
            tables,
            indexes,
            share,
            outermost: outermost.unwrap_or(usize::MAX),
            bindings,
            clause,
        }
    }

    /// Calls `emit` with each match until it breaks, which leaves that match in `bindings`.
    /// Unless it `needs_count`, a multiplicity only shows that there is a match.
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
                emit(Match { clause: &join.clause, multiplicity })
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
        let literals = self.clause.len();
        'steps: {
            for position in steps.clone() {
                let turns = |count| {
                    if position == self.outermost { self.share.of(count) } else { 0..count }
                };
                match &self.plan.steps[position] {
                    Step::Check { predicate, address, states, value } => {
                        let cell =
                            Cell(self.tables[*predicate].cells.get(address.key(&self.bindings)));
                        if !states.admit(cell) {
                            break 'steps;
                        }
                        self.note(cell, *value);
                    }
                    Step::Differ([left, right]) => {
                        if self.constant(*left) == self.constant(*right) {
                            break 'steps;
                        }
                    }
                    Step::Tally { index, address, width } => {
                        let matches = self.indexes[*index].matches(address.key(&self.bindings));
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
                            self.indexes[*index].matches(address.key(&self.bindings)),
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
        ControlFlow::Continue(())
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
