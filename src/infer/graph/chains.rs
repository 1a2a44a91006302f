//! Gibbs sampling on persistent chains, for graphs that are too wide for a clique tree.
//!
//! A tempered chain has a copy at each inverse temperature `b`, which multiplies every score.
//! Neighbours exchange worlds with probability `min(1, exp((b_cold - b_hot) (S_hot - S_cold)))`,
//! where `S` is a world's total score. Even and odd pairs take turns.

use std::sync::Arc;

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::factors::{FactorGraph, position, stride};
use super::masses::{pick, soften};
use super::run::{Run, Trace};
use crate::infer::ladder::{first_ladder, respaced};
use crate::math::Rows;
use crate::math::linear::add_scaled;
use crate::math::random::Key;

/// Stands for a forbidden score of a table or an indicator. A chain that starts in a forbidden
/// world then moves to the states that break the fewest, and never breaks one that it need not.
const FORBIDDEN: f64 = -1e290;
/// Chains share a task until it has this much work.
const LEAST_WORK: usize = 50_000;
/// About the nanoseconds that a sweep spends on each state of a variable, and on each factor of one.
const STATE_WORK: usize = 10;
const FACTOR_WORK: usize = 8;

/// The scores whose marginals a run estimates.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Entries {
    Unary,
    All,
}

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

#[derive(Clone, Serialize, Deserialize)]
struct Chain {
    /// One for each temperature. Only the first is a sample.
    worlds: Vec<Vec<u32>>,
    /// For each pair of neighbours, the sum of its chances of not exchanging, and its turns.
    rejections: Vec<[f64; 2]>,
    generator: Xoshiro256PlusPlus,
}

/// No chain starts in or enters a state whose unary score is forbidden, if its variable has
/// another. A clone shares the graph and copies the chains, random streams included.
#[derive(Clone)]
pub(crate) struct GraphChains {
    index: Arc<Index>,
    chains: Vec<Chain>,
    /// The inverse temperatures, falling from one.
    ladder: Vec<f64>,
    clock: usize,
}

/// Chains without their graph.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedChains(Vec<Chain>, Vec<f64>, usize);

impl GraphChains {
    /// At least one chain. Every other one has each variable uniform over its allowed states. The
    /// rest give all variables one state where it is allowed, from the state that scores best so
    /// downward: attractive factors have their modes there, and random starts may all miss one.
    pub fn new(graph: &FactorGraph, scores: &[f64], chains: usize, key: Key) -> Self {
        let index = Index::new(graph);
        let mut ranked: Vec<(f64, u32)> = (0..graph.states as u32)
            .map(|state| (index.total(&vec![state; graph.variables], scores), state))
            .collect();
        ranked.sort_by(|left, right| right.0.total_cmp(&left.0));
        let start = |chain: usize| {
            let mut generator = key.child(chain as u64).generator();
            let shared = (chain % 2 == 1).then(|| ranked[chain / 2 % ranked.len()].1);
            let mut allowed = Vec::new();
            let state = |variable: usize| {
                let unary = &scores[variable * graph.states..][..graph.states];
                allowed.clear();
                allowed
                    .extend((0..).zip(unary).filter(|pair| pair.1.is_finite()).map(|pair| pair.0));
                let drawn = allowed.get(generator.random_range(0..allowed.len().max(1))).copied();
                shared.filter(|state| allowed.contains(state)).or(drawn).unwrap_or(0)
            };
            let worlds = vec![(0..graph.variables).map(state).collect()];
            Chain { worlds, rejections: Vec::new(), generator }
        };
        let chains = (0..chains.max(1)).map(start).collect();
        Self { index: Arc::new(index), chains, ladder: vec![1.0], clock: 0 }
    }

    pub fn saved(&self) -> SavedChains {
        SavedChains(self.chains.clone(), self.ladder.clone(), self.clock)
    }

    pub fn resume(graph: &FactorGraph, SavedChains(chains, ladder, clock): SavedChains) -> Self {
        Self { index: Arc::new(Index::new(graph)), chains, ladder, clock }
    }

    /// The sweeps so far.
    pub fn clock(&self) -> usize {
        self.clock
    }

    pub fn temperatures(&self) -> usize {
        self.ladder.len()
    }

    pub fn is_tempered(&self) -> bool {
        self.temperatures() > 1
    }

    /// Roughly the nanoseconds that one sweep of all the chains takes.
    pub(super) fn sweep_work(&self) -> f64 {
        (self.index.work() * self.chains.len()) as f64 * self.temperatures() as f64
    }

    /// Keeps this many of the chains.
    pub fn truncate(&mut self, chains: usize) {
        self.chains.truncate(chains.max(1));
    }

    /// Tempers the chains or, if they are tempered, spaces the ladder by the exchanges since.
    pub(super) fn temper(&mut self, scores: &[f64]) {
        let rungs = if self.is_tempered() {
            let rate = |pair: usize| {
                let sums = self.chains.iter().map(|chain| chain.rejections[pair]);
                let [rejected, turns] =
                    sums.fold([0.0; 2], |all, one| [all[0] + one[0], all[1] + one[1]]);
                rejected / turns.max(1.0)
            };
            respaced(&self.ladder, &Vec::from_iter((0..self.temperatures() - 1).map(rate)))
        } else {
            first_ladder(scores).into_iter().map(|rung| (rung, 0)).collect()
        };
        self.ladder = rungs.iter().map(|rung| rung.0).collect();
        for chain in &mut self.chains {
            chain.worlds = rungs.iter().map(|rung| chain.worlds[rung.1].clone()).collect();
            chain.rejections = vec![[0.0; 2]; rungs.len() - 1];
        }
    }

    pub fn burn(&mut self, scores: &[f64], sweeps: usize) {
        self.run(scores, sweeps, Entries::Unary);
    }

    /// Averages over at least one sweep: of conditional probabilities for the unary entries, and of
    /// the worlds after each sweep for the rest.
    pub fn run(&mut self, scores: &[f64], sweeps: usize, entries: Entries) -> Run {
        let (index, ladder, clock, sweeps) =
            (&*self.index, &self.ladder, self.clock, sweeps.max(1));
        let (states, half) = (index.graph.states, sweeps / 2);
        let unary = index.graph.variables * states;
        let trace = |chain: &mut Chain| {
            let mut means = vec![0.0; if entries == Entries::All { scores.len() } else { unary }];
            let mut later = Vec::new();
            for sweep in 0..sweeps {
                if sweep == half {
                    later = means[..unary].to_vec();
                }
                let Chain { worlds, generator, .. } = chain;
                index.sweep(&mut worlds[0], generator, scores, 1.0, |variable, probabilities| {
                    add_scaled(&mut means[variable * states..], 1.0, probabilities);
                });
                if entries == Entries::All {
                    index.factors(&worlds[0]).for_each(|entry| means[entry] += 1.0);
                }
                for (world, &coldness) in worlds.iter_mut().zip(ladder).skip(1) {
                    index.sweep(world, generator, scores, coldness, |_, _| {});
                }
                chain.exchange(index, scores, ladder, (clock + sweep) % 2);
            }
            for (earlier, sum) in later.iter_mut().zip(&means) {
                *earlier = (sum - *earlier) / (sweeps - half) as f64;
            }
            means.iter_mut().for_each(|sum| *sum /= sweeps as f64);
            Trace { means, later }
        };
        let work = index.work().saturating_mul(sweeps).saturating_mul(ladder.len());
        let tasks = self.chains.par_iter_mut().with_min_len(LEAST_WORK.div_ceil(work.max(1)));
        let traces = tasks.map(trace).collect();
        self.clock += sweeps;
        Run { sweeps, traces }
    }
}

impl Chain {
    /// One turn, for the pairs of one parity.
    fn exchange(&mut self, index: &Index, scores: &[f64], ladder: &[f64], parity: usize) {
        for pair in (parity..ladder.len() - 1).step_by(2) {
            let [cold, hot] = [pair, pair + 1].map(|rung| index.total(&self.worlds[rung], scores));
            let chance = ((ladder[pair] - ladder[pair + 1]) * (hot - cold)).exp().min(1.0);
            let [rejected, turns] = &mut self.rejections[pair];
            (*rejected, *turns) = (*rejected + 1.0 - chance, *turns + 1.0);
            if self.generator.random::<f64>() < chance {
                self.worlds.swap(pair, pair + 1);
            }
        }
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

    /// Roughly the nanoseconds that one sweep of one world takes.
    fn work(&self) -> usize {
        let FactorGraph { variables, states, .. } = self.graph;
        STATE_WORK * variables * states
            + (FACTOR_WORK + states) * self.tables.items().len()
            + FACTOR_WORK * self.indicators.items().len()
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
    fn sweep(
        &self,
        world: &mut [u32],
        generator: &mut Xoshiro256PlusPlus,
        scores: &[f64],
        coldness: f64,
        mut observe: impl FnMut(usize, &[f64]),
    ) {
        let states = self.graph.states;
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
            // What is forbidden stays so at every temperature.
            row.iter_mut().filter(|total| **total > FORBIDDEN).for_each(|total| *total *= coldness);
            soften(&mut row);
            observe(variable, &row);
            world[variable] = pick(&row, generator.random());
        }
    }

    /// The entry of each table, and each indicator, that applies to `world`.
    fn factors(&self, world: &[u32]) -> impl Iterator<Item = usize> {
        let holding = (0..self.graph.indicators.len()).filter(|&at| self.holds(at, world));
        (0..self.table_starts.len())
            .map(|table| self.entry(table, world))
            .chain(holding.map(|at| self.first_indicator + at))
    }

    fn total(&self, world: &[u32], scores: &[f64]) -> f64 {
        let unary =
            world.iter().enumerate().map(|(at, &state)| at * self.graph.states + state as usize);
        unary.chain(self.factors(world)).map(|entry| scores[entry].max(FORBIDDEN)).sum()
    }
}
