//! A group of components sampled together, and the policy for how long its chains run.

use std::sync::Arc;

use super::chains::{Chains, Moves, Start, Watch};
use super::window::{Summary, Window, have_settled};
use crate::infer::network::Network;
use crate::infer::worlds::Worlds;
use crate::math::lanes::LANES;
use crate::math::random::Key;
use crate::math::{Basis, Curvature};

/// The shortest window in which mixing can be judged, and the longest tried, in sweeps.
const SHORTEST_WINDOW: usize = 16;
const LONGEST_WINDOW: usize = 4096;
/// Windows stop doubling once one of every shard costs this much, about in nanoseconds on one core,
/// and is longer than the run of samples that was asked for...
const WINDOW_WORK: f64 = 5e8;
/// ...unless they are still shorter than this.
const ALWAYS_AFFORDABLE: usize = 64;
/// Single atoms that are slow get MC-SAT moves after a window this long; all atoms, after this.
const ASSIST_SOME_FROM: usize = 32;
const ASSIST_ALL_FROM: usize = 128;
/// Chains that restart at the data run this many sweeps before a window of [`RECORDS`] sweeps.
const RESTART_SWEEPS: usize = 8;
/// Records of the features in a window.
const RECORDS: usize = 16;

/// Whether chains can be trusted, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mixing {
    #[default]
    Settled,
    /// They were still drifting or disagreeing when the longest affordable window ended.
    Slow,
    /// The same, because of hard or heavy clauses that Gibbs sampling alone cannot cross.
    Trapped,
}

/// How hard to work for an estimate of the features.
#[derive(Clone, Copy)]
pub(crate) enum Effort {
    /// A step of training, on chains that are already near their distribution.
    Step,
    /// This many draws in all, after a full burn-in.
    Samples(u64),
}

/// Sampled statistics, which [`Shard::basis`] turns into features.
pub(crate) struct FeatureSample {
    /// Each one's mean in each of 64 independent groups of chains.
    pub lane_means: Vec<[f64; LANES]>,
    pub mixing: Mixing,
}

pub(crate) struct Shard {
    chains: Chains,
    /// The window length that these chains have shown they need.
    window: usize,
    /// This shard's part of all that is sampled.
    share: f64,
    /// The chains and the window at the last point that training kept.
    saved: (Vec<Worlds>, usize),
    /// The data, if steps of training may restart the chains there.
    home: Option<Arc<[bool]>>,
    /// Whether a step of training has found that the chains do not mix. With a home, that is final.
    is_stuck: bool,
}

impl Shard {
    /// `atoms` gives the caller's number for each of the network's atoms.
    pub fn new(network: Network, atoms: &[u32], share: f64, moves: Moves, key: Key) -> Self {
        Self {
            chains: Chains::new(network, atoms, moves, key),
            window: SHORTEST_WINDOW,
            share,
            saved: (Vec::new(), SHORTEST_WINDOW),
            is_stuck: false,
            home: None,
        }
    }

    pub fn atoms(&self) -> &[u32] {
        &self.chains.atoms
    }

    pub fn basis(&self) -> &Basis {
        &self.chains.counter.basis
    }

    pub fn uses_mc_sat(&self) -> bool {
        self.chains.uses_mc_sat()
    }

    pub fn updates(&self) -> u64 {
        self.chains.updates()
    }

    pub fn set_weights(&mut self, weights: &[f64]) {
        self.chains.set_weights(weights);
    }

    pub fn start(&mut self, weights: &[f64], words: usize, start: Start) {
        self.chains.set_weights(weights);
        self.chains.start(words, start);
    }

    /// Remembers the chains' states, for [`Self::restore`].
    pub fn save(&mut self) {
        self.saved = (self.chains.words.clone(), self.window);
    }

    pub fn restore(&mut self) {
        (self.chains.words, self.window) = self.saved.clone();
    }

    /// If its chains did not mix in the last step, or once they do not, each step restarts them at the data:
    /// contrastive divergence (Hinton, 2002).
    pub fn restart_if_stuck(&mut self, data: &Arc<[bool]>) {
        self.home = Some(data.clone());
    }

    /// Roughly the nanoseconds that one window takes.
    pub fn window_work(&self) -> usize {
        self.window.saturating_mul(self.chains.sweep_work())
    }

    /// Runs ever longer windows, at most `attempts` of them, until one shows the chains settled.
    /// `sweeps` is the length of the run that will follow.
    fn settle(
        &mut self,
        attempts: usize,
        beliefs: bool,
        sweeps: usize,
    ) -> (Window, Vec<Summary>, Mixing) {
        self.warm_up(self.window / 2);
        let mut attempts_left = attempts;
        loop {
            let window =
                self.chains.run(self.window, Watch { records: RECORDS, beliefs, progress: None });
            let (slow_atoms, summaries) = (window.slow_atoms(), window.summaries());
            if slow_atoms.is_empty() && have_settled(&summaries) {
                return (window, summaries, Mixing::Settled);
            }
            attempts_left -= 1;
            let affordable = self.window < ALWAYS_AFFORDABLE.max(sweeps / 2)
                || (self.window_work() as f64) < WINDOW_WORK * self.share;
            if attempts_left == 0 || self.window >= LONGEST_WINDOW || !affordable {
                let trapped = self.chains.is_trapped(&slow_atoms);
                return (window, summaries, if trapped { Mixing::Trapped } else { Mixing::Slow });
            }
            if self.window >= ASSIST_ALL_FROM && slow_atoms.is_empty() {
                self.chains.assist(0..self.chains.atoms.len());
            } else if self.window >= ASSIST_SOME_FROM {
                self.chains.assist(slow_atoms);
            }
            self.warm_up(0);
            self.window *= 2;
        }
    }

    /// Runs at least this many sweeps. Each run adjusts MC-SAT's pace, so with it the first few are short.
    fn warm_up(&mut self, sweeps: usize) {
        let short_runs = if self.chains.uses_mc_sat() { SHORTEST_WINDOW / 2 } else { 0 };
        (0..short_runs).for_each(|_| _ = self.chains.run(1, Watch::default()));
        self.chains.run(sweeps.saturating_sub(short_runs), Watch::default());
    }

    fn burn_in(&mut self, sweeps: usize) -> Mixing {
        self.settle(usize::MAX, true, sweeps).2
    }

    /// The first window of a step of training.
    fn step(&mut self) -> (Window, Vec<Summary>, Mixing) {
        if !self.is_stuck || self.home.is_none() {
            // A step that has gone too far may never settle, so it gets little patience.
            let outcome = self.settle(3, false, 0);
            self.is_stuck = outcome.2 != Mixing::Settled;
            if !self.is_stuck || self.home.is_none() {
                return outcome;
            }
        }
        self.window = RECORDS;
        let window = self.next_window(RECORDS, 1);
        let summaries = window.summaries();
        (window, summaries, Mixing::Settled)
    }

    /// A window for a step of training, from where the chains are or from the data.
    fn next_window(&mut self, records: usize, spacing: usize) -> Window {
        if let Some(home) = self.home.as_ref().filter(|_| self.is_stuck) {
            self.chains.start(self.chains.words.len(), Start::AllAt(home));
            self.chains.run(RESTART_SWEEPS, Watch::default());
        }
        self.chains.run(records * spacing, Watch { records, ..Watch::default() })
    }

    fn sweeps_for(&self, samples: u64) -> usize {
        samples.div_ceil((self.chains.words.len() * LANES) as u64) as usize
    }

    /// Estimates the features and, if asked, adds their covariance to `curvature`. A step of
    /// training averages `windows` windows.
    pub fn features(
        &mut self,
        effort: Effort,
        windows: usize,
        curvature: Option<&mut Curvature>,
    ) -> FeatureSample {
        let count = self.basis().len();
        let (mut sums, mut total) = (vec![[0.0; LANES]; count], 0.0);
        let mut absorb = |summaries: &[Summary], records: usize| {
            for (sums, summary) in sums.iter_mut().zip(summaries) {
                let means = summary.lane_means;
                sums.iter_mut().zip(means).for_each(|(sum, mean)| *sum += mean * records as f64);
            }
            total += records as f64;
        };
        let (window, summaries, mixing) = match effort {
            Effort::Step => self.step(),
            Effort::Samples(samples) => self.settle(usize::MAX, true, self.sweeps_for(samples)),
        };
        let (spacing, mut records_left) = match effort {
            Effort::Step => {
                absorb(&summaries, RECORDS);
                let more = if mixing == Mixing::Settled { windows - 1 } else { 0 };
                (self.window / RECORDS, more * RECORDS)
            }
            Effort::Samples(samples) => (1, self.sweeps_for(samples)),
        };
        if let Some(curvature) = curvature {
            let variances = summaries[..count].iter().map(|summary| summary.variance).collect();
            curvature.add_draws(self.basis(), variances, window.draws(&summaries[..count]));
        }
        drop(window);
        while records_left > 0 {
            let records = records_left.min(RECORDS);
            absorb(&self.next_window(records, spacing).summaries(), records);
            records_left -= records;
        }
        FeatureSample {
            lane_means: sums.iter().map(|sums| sums.map(|sum| sum / total)).collect(),
            mixing,
        }
    }

    /// The probability and standard error of each of [`Self::atoms`]. `progress` is told each share
    /// of all shards' sampling that this one does.
    pub fn marginals(
        &mut self,
        samples: u64,
        progress: &(dyn Fn(f64) + Sync),
    ) -> (Vec<(f64, f64)>, Mixing) {
        let (mixing, share) = (self.burn_in(self.sweeps_for(samples)), self.share);
        let watch =
            Watch { records: 0, beliefs: true, progress: Some(&|done| progress(done * share)) };
        (self.chains.run(self.sweeps_for(samples), watch).beliefs().collect(), mixing)
    }

    /// For each of [`Self::atoms`] and each word, the chains in which it is true after burn-in.
    pub fn draw(&mut self) -> (impl Fn(usize, usize) -> u64, Mixing) {
        let mixing = self.burn_in(0);
        // Each chain gives one world, so there is no averaging to hide what is left of its start.
        self.chains.run(2 * self.window, Watch::default());
        (|atom, word: usize| self.chains.words[word].view().truth(atom), mixing)
    }
}
