//! Gibbs sampling on persistent chains, for graphs that are too wide for a clique tree.
//!
//! A tempered chain has a copy at each inverse temperature `b`, which multiplies every score.
//! Neighbours exchange worlds with probability `min(1, exp((b_cold - b_hot) (S_hot - S_cold)))`,
//! where `S` is a world's total score. Even and odd pairs take turns.

use std::sync::Arc;

use fearless_simd::Simd;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::factors::FactorGraph;
use super::run::{Run, Trace};
use super::sweep::{Index, States, Values, WIDTH, each};
use crate::infer::ladder::{first_ladder, respaced};
use crate::math::lanes::vectorized;
use crate::math::random::Key;

/// Chains share a task until it has this much work.
const LEAST_WORK: usize = 50_000;

/// The scores whose marginals a run estimates.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Entries {
    Unary,
    All,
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
            .map(|state| (index.totals(&vec![[state; WIDTH]; graph.variables], scores)[0], state))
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

    /// None if these were not chains on such a graph.
    pub fn resume(
        graph: &FactorGraph,
        SavedChains(chains, ladder, clock): SavedChains,
    ) -> Option<Self> {
        let is_world = |world: &Vec<u32>| {
            world.len() == graph.variables
                && world.iter().all(|&state| (state as usize) < graph.states)
        };
        let fits = |chain: &Chain| {
            [chain.worlds.len(), chain.rejections.len() + 1] == [ladder.len(); 2]
                && chain.worlds.iter().all(is_world)
        };
        (!chains.is_empty() && chains.iter().all(fits)).then(|| Self {
            index: Arc::new(Index::new(graph)),
            chains,
            ladder,
            clock,
        })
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

    /// At most the nanoseconds that one sweep of all the chains takes.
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
        let (index, sweeps) = (&*self.index, sweeps.max(1));
        let stretch =
            Stretch { index, scores, ladder: &self.ladder, clock: self.clock, sweeps, entries };
        let work = index.work().saturating_mul(sweeps).saturating_mul(self.ladder.len());
        let tasks =
            self.chains.par_chunks_mut(WIDTH).with_min_len(LEAST_WORK.div_ceil(work.max(1)));
        let traces =
            tasks.flat_map_iter(|chains| vectorized!(simd => stretch.run(simd, chains))).collect();
        self.clock += sweeps;
        Run { sweeps, traces }
    }
}

/// Some sweeps, from the one numbered `clock`.
#[derive(Clone, Copy)]
struct Stretch<'a> {
    index: &'a Index,
    scores: &'a [f64],
    ladder: &'a [f64],
    clock: usize,
    sweeps: usize,
    entries: Entries,
}

impl Stretch<'_> {
    /// Runs a chain in each lane. Any further lanes hold copies, which are thrown away.
    #[inline(always)]
    fn run<S: Simd>(self, simd: S, chains: &mut [Chain]) -> Vec<Trace> {
        let Self { index, scores, ladder, clock, sweeps, entries } = self;
        let (unary, half) = (index.graph.variables * index.graph.states, sweeps / 2);
        let lanes = each(|lane| lane % chains.len());
        let side_by_side = |rung: usize| {
            Vec::from_iter(
                (0..index.graph.variables)
                    .map(|variable| lanes.map(|chain| chains[chain].worlds[rung][variable])),
            )
        };
        let mut worlds: Vec<Vec<States>> = (0..ladder.len()).map(side_by_side).collect();
        let mut sums =
            vec![[0.0; WIDTH]; if entries == Entries::All { scores.len() } else { unary }];
        let mut earlier = Vec::new();
        for sweep in 0..sweeps {
            if sweep == half {
                earlier = sums[..unary].to_vec();
            }
            for (rung, (worlds, &coldness)) in worlds.iter_mut().zip(ladder).enumerate() {
                let sums: &mut [Values] = if rung == 0 { &mut sums } else { &mut [] };
                index.sweep(
                    simd,
                    worlds,
                    (scores, coldness),
                    #[inline(always)]
                    || {
                        each(
                            #[inline(always)]
                            |lane| {
                                chains.get_mut(lane).map_or(0.0, |chain| chain.generator.random())
                            },
                        )
                    },
                    sums,
                );
            }
            if entries == Entries::All {
                index.count_factors(&worlds[0], &mut sums);
            }
            for pair in ((clock + sweep) % 2..ladder.len() - 1).step_by(2) {
                self.exchange(pair, &mut worlds, chains);
            }
        }
        let (whole, later) = (sweeps as f64, (sweeps - half) as f64);
        let trace = |(lane, chain): (usize, &mut Chain)| {
            for (own, all) in chain.worlds.iter_mut().zip(&worlds) {
                own.iter_mut().zip(all).for_each(|(own, all)| *own = all[lane]);
            }
            Trace {
                means: sums.iter().map(|sum| sum[lane] / whole).collect(),
                later: sums
                    .iter()
                    .zip(&earlier)
                    .map(|(sum, earlier)| (sum[lane] - earlier[lane]) / later)
                    .collect(),
            }
        };
        chains.iter_mut().enumerate().map(trace).collect()
    }

    /// One turn of each chain, for the temperature `pair` and the next.
    #[inline(always)]
    fn exchange(self, pair: usize, worlds: &mut [Vec<States>], chains: &mut [Chain]) {
        let [cold, hot, ..] = &mut worlds[pair..] else { return };
        let totals = [self.index.totals(cold, self.scores), self.index.totals(hot, self.scores)];
        for (lane, chain) in chains.iter_mut().enumerate() {
            let gain =
                (self.ladder[pair] - self.ladder[pair + 1]) * (totals[1][lane] - totals[0][lane]);
            let (chance, [rejected, turns]) = (gain.exp().min(1.0), &mut chain.rejections[pair]);
            (*rejected, *turns) = (*rejected + 1.0 - chance, *turns + 1.0);
            if chain.generator.random::<f64>() < chance {
                cold.iter_mut()
                    .zip(&mut *hot)
                    .for_each(|(cold, hot)| std::mem::swap(&mut cold[lane], &mut hot[lane]));
            }
        }
    }
}
