//! Gibbs sampling on persistent chains, for graphs that are too wide for a clique tree.

use std::sync::Arc;

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::{FactorGraph, pick, position, soften, stride};
use crate::math::Rows;
use crate::math::linear::add_scaled;
use crate::math::random::Key;

/// Stands for a forbidden score of a table or an indicator. A chain that starts in a forbidden
/// world then moves to the states that break the fewest, and never breaks one that it need not.
const FORBIDDEN: f64 = -1e290;
/// Chains share a task until a sweep of them visits this many variables and factors.
const LEAST_VISITS: usize = 4_096;

/// A graph, with the factors that hold each variable.
struct Index {
    graph: FactorGraph,
    table_starts: Vec<usize>,
    first_indicator: usize,
    /// Each table with the variable's stride in it.
    tables: Rows<(u32, usize)>,
    /// Each indicator with the state that it asks of the variable.
    indicators: Rows<(u32, u32)>,
}

#[derive(Clone)]
struct Chain {
    world: Vec<u32>,
    generator: Xoshiro256PlusPlus,
}

/// No chain starts in or enters a state whose unary score is forbidden, if its variable has
/// another. A clone shares the graph and copies the chains, random streams included.
#[derive(Clone)]
pub(crate) struct GraphChains {
    index: Arc<Index>,
    chains: Vec<Chain>,
}

impl GraphChains {
    /// At least one chain, each with every variable uniform over its allowed states.
    pub fn new(graph: &FactorGraph, scores: &[f64], chains: usize, key: Key) -> Self {
        let start = |chain: usize| {
            let mut generator = key.child(chain as u64).generator();
            let mut allowed = Vec::new();
            let state = |variable: usize| {
                let unary = &scores[variable * graph.states..][..graph.states];
                allowed.clear();
                allowed
                    .extend((0..).zip(unary).filter(|pair| pair.1.is_finite()).map(|pair| pair.0));
                allowed.get(generator.random_range(0..allowed.len().max(1))).copied().unwrap_or(0)
            };
            Chain { world: (0..graph.variables).map(state).collect(), generator }
        };
        Self { index: Arc::new(Index::new(graph)), chains: (0..chains.max(1)).map(start).collect() }
    }

    pub fn burn(&mut self, scores: &[f64], sweeps: usize) {
        let index = &*self.index;
        self.chains.par_iter_mut().with_min_len(index.chains_per_task()).for_each(|chain| {
            (0..sweeps).for_each(|_| index.sweep(chain, scores, |_, _| {}));
        });
    }

    /// Overwrites `marginals` with averages over the chains and at least one sweep: of conditional
    /// probabilities for the unary entries, and of the worlds after each sweep for the rest.
    pub fn marginals(&mut self, scores: &[f64], sweeps: usize, marginals: &mut [f64]) {
        let (index, sweeps) = (&*self.index, sweeps.max(1));
        let states = index.graph.states;
        let mut sums = vec![vec![0.0; index.graph.variables * states]; self.chains.len()];
        marginals.fill(0.0);
        for _ in 0..sweeps {
            let tasks = self.chains.par_iter_mut().zip(&mut sums);
            tasks.with_min_len(index.chains_per_task()).for_each(|(chain, sums)| {
                index.sweep(chain, scores, |variable, probabilities| {
                    add_scaled(&mut sums[variable * states..], 1.0, probabilities);
                });
            });
            self.chains.iter().for_each(|chain| index.count(&chain.world, marginals));
        }
        sums.iter().for_each(|sums| add_scaled(marginals, 1.0, sums));
        let samples = sweeps as f64 * self.chains.len() as f64;
        marginals.iter_mut().for_each(|marginal| *marginal /= samples);
    }
}

impl Index {
    fn new(graph: &FactorGraph) -> Self {
        let tables = graph.tables.iter().zip(0..).flat_map(|(scope, table)| {
            let entry = move |member| (table, stride(scope, graph.states, member));
            scope.iter().map(move |&member| (member as usize, entry(member)))
        });
        let indicators = graph.indicators.iter().zip(0..).flat_map(|(pairs, indicator)| {
            pairs.iter().map(move |&(variable, state)| (variable as usize, (indicator, state)))
        });
        Self {
            graph: graph.clone(),
            table_starts: graph.table_spans().map(|span| span.start).collect(),
            first_indicator: graph.first_indicator(),
            tables: Rows::grouped(graph.variables, tables),
            indicators: Rows::grouped(graph.variables, indicators),
        }
    }

    fn chains_per_task(&self) -> usize {
        let factors = self.tables.items().len() + self.indicators.items().len();
        LEAST_VISITS.div_ceil((self.graph.variables + factors).max(1))
    }

    /// The score of a table that applies to `world`.
    fn entry(&self, table: usize, world: &[u32]) -> usize {
        self.table_starts[table] + position(&self.graph.tables[table], self.graph.states, world)
    }

    fn holds(&self, indicator: usize, world: &[u32]) -> bool {
        let pairs = &self.graph.indicators[indicator];
        pairs.iter().all(|&(variable, state)| world[variable as usize] == state)
    }

    /// Redraws each variable given the rest, and shows `observe` the distribution it drew from.
    fn sweep(&self, chain: &mut Chain, scores: &[f64], mut observe: impl FnMut(usize, &[f64])) {
        let (Chain { world, generator }, states) = (chain, self.graph.states);
        let mut row = vec![0.0; states];
        for variable in 0..self.graph.variables {
            row.copy_from_slice(&scores[variable * states..][..states]);
            world[variable] = 0;
            for &(table, stride) in &self.tables[variable] {
                let first = self.entry(table as usize, world);
                for (state, total) in row.iter_mut().enumerate() {
                    *total += scores[first + state * stride].max(FORBIDDEN);
                }
            }
            for &(indicator, state) in &self.indicators[variable] {
                world[variable] = state;
                if self.holds(indicator as usize, world) {
                    let score = scores[self.first_indicator + indicator as usize];
                    row[state as usize] += score.max(FORBIDDEN);
                }
            }
            soften(&mut row);
            observe(variable, &row);
            world[variable] = pick(&row, generator.random());
        }
    }

    /// Adds one to each entry of a table, and each indicator, that applies to `world`.
    fn count(&self, world: &[u32], counts: &mut [f64]) {
        (0..self.table_starts.len()).for_each(|table| counts[self.entry(table, world)] += 1.0);
        for (indicator, count) in counts[self.first_indicator..].iter_mut().enumerate() {
            *count += f64::from(self.holds(indicator, world));
        }
    }
}
