//! The shape of a clique tree, which depends on the graph alone and serves any scores.
//!
//! Each clique sums out one variable, its last. The others are its separator, so its cells form a
//! row of `states` for each cell of the separator, and its message has one entry a row. The message
//! goes to the first clique to sum out a variable of the separator, which holds them all. A factor
//! finds its clique in the same way. Children so come before their parents.

use std::ops::Range;

use super::elimination;
use super::factors::{FactorGraph, stride};
use super::walks::{Walk, Walks};
use crate::math::Rows;

/// A table of scores or a child's message, with the walk that gives its entry for each cell.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Table {
    start: usize,
    end: usize,
    walk: Walk,
}

impl Table {
    pub fn span(&self) -> Range<usize> {
        self.start..self.end
    }
}

/// One score, with the walk from `first_cell` over the cells in which it applies.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Indicator {
    pub entry: usize,
    first_cell: usize,
    walk: Walk,
}

/// Exact inference on a [`FactorGraph`]. Each of the [`Rows`] has a row for each clique.
#[derive(Clone, Debug)]
pub(crate) struct CliqueTree {
    pub(super) states: usize,
    pub(super) cliques: Rows<u32>,
    /// The unary scores are tables too.
    pub(super) tables: Rows<Table>,
    pub(super) indicators: Rows<Indicator>,
    pub(super) children: Rows<Table>,
    /// Where each clique's message starts, and where the last one ends.
    message_starts: Vec<usize>,
    walks: Walks,
}

impl CliqueTree {
    /// None if the cliques would have more than `most_cells` cells together, or than 32 bits count.
    pub fn new(graph: &FactorGraph, most_cells: usize) -> Option<Self> {
        let states = graph.states;
        let cliques = elimination::cliques(graph, most_cells.min(u32::MAX as usize))?;
        let (mut turns, mut message_starts) = (vec![0; graph.variables], vec![0]);
        for (turn, clique) in cliques.iter().enumerate() {
            turns[clique[clique.len() - 1] as usize] = turn;
            message_starts.push(message_starts[turn] + states.pow(clique.len() as u32 - 1));
        }
        let (mut walks, mut strides) = (Walks::new(states), Vec::new());

        let mut place = |scope: &[u32], Range { start, end }| {
            let home = scope.iter().map(|&variable| turns[variable as usize]).min()?;
            strides.clear();
            strides.extend(cliques[home].iter().map(|&member| stride(scope, states, member)));
            Some((home, Table { start, end, walk: walks.add(&strides) }))
        };
        let (mut tables, mut children, mut indicators) = (Vec::new(), Vec::new(), Vec::new());
        for variable in 0..graph.variables {
            tables.extend(place(&[variable as u32], variable * states..(variable + 1) * states));
        }
        for (scope, span) in graph.tables.iter().zip(graph.table_spans()) {
            tables.extend(place(scope, span));
        }
        for (clique, ends) in cliques.iter().zip(message_starts.windows(2)) {
            children.extend(place(&clique[..clique.len() - 1], ends[0]..ends[1]));
        }
        for (pairs, entry) in graph.indicators.iter().zip(graph.first_indicator()..) {
            let home = pairs.iter().map(|pair| turns[pair.0 as usize]).min().unwrap_or(0);
            let (clique, mut first_cell) = (&cliques[home], 0);
            strides.clear();
            for &member in clique {
                let stride = stride(clique, states, member);
                match pairs.iter().find(|pair| pair.0 == member) {
                    Some(&(_, state)) => first_cell += state as usize * stride,
                    None => strides.push(stride),
                }
            }
            indicators.push((home, Indicator { entry, first_cell, walk: walks.add(&strides) }));
        }
        Some(Self {
            states,
            tables: Rows::grouped(cliques.len(), tables.iter().copied()),
            indicators: Rows::grouped(cliques.len(), indicators.iter().copied()),
            children: Rows::grouped(cliques.len(), children.iter().copied()),
            cliques,
            message_starts,
            walks,
        })
    }

    /// The cells of all cliques together.
    pub fn cells(&self) -> usize {
        self.message_entries() * self.states
    }

    /// How many times one pass reads or writes a cell.
    pub fn cell_visits(&self) -> u64 {
        let tables = self.tables.items().iter().chain(self.children.items());
        let indicators = self.indicators.items().iter().map(|indicator| indicator.walk);
        let walks = tables.map(|table| table.walk).chain(indicators);
        self.cells() as u64 + walks.map(|walk| self.walks.steps(walk) as u64).sum::<u64>()
    }

    pub(super) fn message_entries(&self) -> usize {
        self.message_starts[self.cliques.len()]
    }

    pub(super) fn message_span(&self, clique: usize) -> Range<usize> {
        self.message_starts[clique]..self.message_starts[clique + 1]
    }

    pub(super) fn cell_span(&self, clique: usize) -> Range<usize> {
        let Range { start, end } = self.message_span(clique);
        start * self.states..end * self.states
    }

    /// Combines into each of a clique's cells the values and children's messages that apply to it.
    pub(super) fn gather(
        &self,
        clique: usize,
        (values, messages): (&[f64], &[f64]),
        cells: &mut [f64],
        combine: impl Fn(&mut f64, f64),
    ) {
        for (tables, source) in [(&self.tables, values), (&self.children, messages)] {
            for table in &tables[clique] {
                let source = &source[table.span()];
                self.walks.for_each(table.walk, |cell, at| combine(&mut cells[cell], source[at]));
            }
        }
        for indicator in &self.indicators[clique] {
            let (cells, value) = (&mut cells[indicator.first_cell..], values[indicator.entry]);
            self.walks.for_each(indicator.walk, |_, cell| combine(&mut cells[cell], value));
        }
    }

    /// The transpose of [`Self::gather`]: adds each cell to the entries that apply to it.
    pub(super) fn scatter(
        &self,
        clique: usize,
        cells: &[f64],
        (values, messages): (&mut [f64], &mut [f64]),
    ) {
        for (tables, target) in [(&self.tables, &mut *values), (&self.children, messages)] {
            for table in &tables[clique] {
                let target = &mut target[table.span()];
                self.walks.for_each(table.walk, |cell, at| target[at] += cells[cell]);
            }
        }
        for indicator in &self.indicators[clique] {
            let (cells, mut sum) = (&cells[indicator.first_cell..], 0.0);
            self.walks.for_each(indicator.walk, |_, cell| sum += cells[cell]);
            values[indicator.entry] += sum;
        }
    }
}
