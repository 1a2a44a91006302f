//! A group of components sampled together, and the policy for how its chains run, and how long.
//!
//! Chains run in windows that double until one shows them settled. On the way, the atoms that are
//! slow get MC-SAT moves, then all atoms do, and then the chains are tempered.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::assistance::Moves;
use super::chains::{Chains, Labour, Start, State, Watch};
use super::window::Window;
use crate::infer::diagnostics::Diagnostics;
use crate::infer::estimate::Estimate;
use crate::infer::network::Network;
use crate::infer::patience::{Remedy, SHORTEST_WINDOW, remedy};
use crate::math::lanes::LANES;
use crate::math::random::Key;
use crate::math::{Basis, Curvature};

/// The windows after which single atoms that are slow get MC-SAT moves, and after which all do.
const ASSIST_SOME_FROM: usize = 32;
const ASSIST_ALL_FROM: usize = 64;
/// Chains that restart at the data run this many sweeps before a window of [`RECORDS`] sweeps.
const RESTART_SWEEPS: usize = 8;
/// Records of the statistics in a window.
const RECORDS: usize = 16;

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
    pub diagnostics: Diagnostics,
    /// Whether a step can rest on it: the chains settled, or were restarted at the data.
    pub is_usable: bool,
}

/// A shard between two steps of training.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedShard {
    chains: Vec<u8>,
    window: usize,
    started: u64,
    stuck: Option<Diagnostics>,
}

pub(crate) struct Shard {
    chains: Chains,
    /// The window length that these chains have shown they need.
    window: usize,
    /// This shard's part of all that is sampled.
    share: f64,
    /// The chains' clock when they started.
    started: u64,
    /// The chains and the window at the last point that training kept.
    saved: (State, usize),
    /// The data, if steps of training may restart the chains there.
    home: Option<Arc<[bool]>>,
    /// How the chains fared in a step of training that found them stuck. With a home, that is final.
    stuck: Option<Diagnostics>,
}

impl Shard {
    /// `atoms` gives the caller's number for each of the network's atoms.
    pub fn new(network: Network, atoms: &[u32], share: f64, moves: Moves, key: Key) -> Self {
        Self {
            chains: Chains::new(network, atoms, moves, key),
            window: SHORTEST_WINDOW,
            share,
            started: 0,
            saved: (State::default(), SHORTEST_WINDOW),
            home: None,
            stuck: None,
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

    pub fn labour(&self) -> Labour {
        self.chains.labour
    }

    pub fn set_weights(&mut self, weights: &[f64]) {
        self.chains.set_weights(weights);
    }

    pub fn start(&mut self, weights: &[f64], words: usize, start: Start) {
        self.chains.set_weights(weights);
        self.chains.start(words, start);
        self.started = self.chains.clock;
    }

    /// Remembers the chains' states, for [`Self::restore`].
    pub fn save(&mut self) {
        self.saved = (self.chains.state.clone(), self.window);
    }

    pub fn restore(&mut self) {
        self.chains.restore(self.saved.0.clone());
        self.window = self.saved.1;
    }

    pub fn checkpoint(&self) -> SavedShard {
        SavedShard {
            chains: self.chains.saved(),
            window: self.window,
            started: self.started,
            stuck: self.stuck,
        }
    }

    pub fn resume(&mut self, saved: SavedShard) {
        if saved.window > 0 && self.chains.resume(&saved.chains).is_some() {
            (self.window, self.started, self.stuck) = (saved.window, saved.started, saved.stuck);
            self.save();
        }
    }

    /// If its chains did not mix in the last step, or once they do not, each step restarts them at
    /// the data: contrastive divergence (Hinton, 2002).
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
        mut attempts: usize,
        watch: Watch,
        sweeps: usize,
    ) -> (Window, Diagnostics) {
        self.warm_up(self.window / 2);
        loop {
            let burn_in = (self.chains.clock - self.started) as usize;
            let window = self.chains.run(self.window, Watch { records: RECORDS, ..watch });
            let temperatures = self.chains.state.ladder.len();
            let mut found = Diagnostics { burn_in, temperatures, ..window.diagnostics() };
            found.converged &= !window.has_drifted();
            attempts -= 1;
            if found.converged || attempts == 0 || !self.try_harder(&window, sweeps) {
                let slow = window.slow_atoms();
                found.is_trapped = self.chains.moves() == Moves::None
                    && self.chains.locked_atoms().any(|atom| slow.binary_search(&atom).is_ok());
                return (window, found);
            }
        }
    }

    /// Gets ready for a further window, unless that would cost too much.
    fn try_harder(&mut self, window: &Window, sweeps: usize) -> bool {
        let (work, is_tempered) =
            (self.window_work() as f64 / self.share, self.chains.is_tempered());
        let may_temper = self.chains.moves() != Moves::None;
        let Some(remedy) = remedy(self.window, work, sweeps, is_tempered, may_temper) else {
            return false;
        };
        if let Remedy::Temper = remedy {
            self.chains.temper();
            self.warm_up(SHORTEST_WINDOW);
            self.chains.temper();
            self.window /= 2;
            self.warm_up(self.window);
            return true;
        }
        let slow = window.slow_atoms();
        if is_tempered {
            self.chains.temper();
        } else if self.window >= ASSIST_ALL_FROM && slow.is_empty() {
            self.chains.assist(0..self.chains.atoms.len());
        } else if self.window >= ASSIST_SOME_FROM {
            self.chains.assist(slow);
        }
        self.warm_up(0);
        self.window *= 2;
        true
    }

    /// Runs at least this many sweeps. Each run adjusts MC-SAT's pace, so with it the first few are short.
    fn warm_up(&mut self, sweeps: usize) {
        let short_runs = if self.chains.uses_mc_sat() { SHORTEST_WINDOW / 2 } else { 0 };
        (0..short_runs).for_each(|_| _ = self.chains.run(1, Watch::default()));
        self.chains.run(sweeps.saturating_sub(short_runs), Watch::default());
    }

    /// Burns the chains in, and then runs them for this many sweeps.
    fn sample(&mut self, sweeps: usize, mut watch: Watch) -> (Window, Diagnostics) {
        loop {
            let (_, settled) =
                self.settle(usize::MAX, Watch { beliefs: true, ..Watch::default() }, sweeps);
            let burn_in = (self.chains.clock - self.started) as usize;
            let window = self.chains.run(sweeps, watch);
            let own = window.diagnostics();
            let mut found =
                Diagnostics { burn_in, effective_samples: own.effective_samples, ..settled };
            // Only a run longer than the last window adds to what is known of mixing.
            if sweeps > self.window {
                (found.converged, found.r_hat) = (settled.converged && own.converged, own.r_hat);
            }
            if found.converged || !settled.converged || !self.try_harder(&window, sweeps) {
                return (window, found);
            }
            watch.progress = None;
        }
    }

    /// At least one.
    fn sweeps_for(&self, samples: u64) -> usize {
        samples.max(1).div_ceil((self.chains.state.words.len() * LANES) as u64) as usize
    }

    /// A step of training, of `windows` windows. The first has the draws, if they are wanted.
    fn step(&mut self, windows: usize, draws: bool) -> (Vec<Window>, Diagnostics) {
        let watch = |draws| Watch { records: RECORDS, draws, ..Watch::default() };
        loop {
            if let (Some(home), Some(diagnostics)) = (self.home.clone(), self.stuck) {
                self.window = RECORDS;
                let restart = |number| {
                    self.chains.start(self.chains.state.words.len(), Start::AllAt(&home));
                    self.chains.run(RESTART_SWEEPS, Watch::default());
                    self.chains.run(RECORDS, watch(draws && number == 0))
                };
                return ((0..windows).map(restart).collect(), diagnostics);
            }
            // A step that has gone too far may never settle, so it gets little patience.
            let (first, mut diagnostics) = self.settle(3, watch(draws), 0);
            self.stuck = (!diagnostics.converged).then_some(diagnostics);
            if diagnostics.converged || self.home.is_none() {
                let more = if diagnostics.converged { windows - 1 } else { 0 };
                diagnostics.effective_samples *= (1 + more) as f64;
                let rest = (0..more).map(|_| self.chains.run(self.window, watch(false)));
                return ([first].into_iter().chain(rest).collect(), diagnostics);
            }
        }
    }

    /// Estimates the statistics and, if asked, adds their covariance to `curvature`, which only a
    /// step of training can give. Such a step averages `windows` windows.
    pub fn features(
        &mut self,
        effort: Effort,
        windows: usize,
        curvature: Option<&mut Curvature>,
    ) -> FeatureSample {
        let (windows, diagnostics) = match effort {
            Effort::Step => self.step(windows, curvature.is_some()),
            Effort::Samples(samples) => {
                let records = self.sweeps_for(samples);
                let (window, diagnostics) =
                    self.sample(records, Watch { records, ..Watch::default() });
                (vec![window], diagnostics)
            }
        };
        let count = self.basis().len();
        if let (Some(curvature), Effort::Step) = (curvature, effort) {
            let variances =
                windows[0].summaries[..count].iter().map(|summary| summary.spread.variance);
            curvature.add_draws(self.basis(), variances.collect(), windows[0].draws(count));
        }
        let mut lane_means = vec![[0.0; LANES]; count];
        for window in &windows {
            for (sums, summary) in lane_means.iter_mut().zip(&window.summaries) {
                sums.iter_mut()
                    .zip(summary.lane_means)
                    .for_each(|(sum, mean)| *sum += mean / windows.len() as f64);
            }
        }
        FeatureSample {
            lane_means,
            diagnostics,
            is_usable: diagnostics.converged || self.home.is_some(),
        }
    }

    /// An estimate for each of [`Self::atoms`]. `progress` is told each share of all shards' sampling
    /// that this one does.
    pub fn marginals(
        &mut self,
        samples: u64,
        progress: &(dyn Fn(f64) + Sync),
    ) -> (Vec<Estimate>, Diagnostics) {
        let share = self.share;
        let watch = Watch {
            beliefs: true,
            progress: Some(&|done| progress(done * share)),
            ..Watch::default()
        };
        let (window, diagnostics) = self.sample(self.sweeps_for(samples), watch);
        (window.beliefs.iter().map(|belief| belief.estimate).collect(), diagnostics)
    }

    /// For each of [`Self::atoms`] and each word, the chains in which it is true after burn-in.
    pub fn draw(&mut self) -> (impl Fn(usize, usize) -> u64, Diagnostics) {
        let (_, diagnostics) =
            self.settle(usize::MAX, Watch { beliefs: true, ..Watch::default() }, 0);
        // Each chain gives one world, so there is no averaging to hide what is left of its start.
        self.chains.run(2 * self.window, Watch::default());
        (|atom, word: usize| self.chains.state.words[word][0].view().truth(atom), diagnostics)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::infer::{ClauseSink, Literal, Owner};

    fn shard(atoms: usize) -> Shard {
        let mut sink = ClauseSink::new(atoms);
        let mut literals = (0..atoms).map(|atom| Literal::new(atom, true)).collect();
        sink.add(&mut literals, Owner::Weight(0), 1);
        let (network, numbers) = (ClauseSink::merge(vec![sink], atoms, 1), 0..atoms as u32);
        let mut shard =
            Shard::new(network, &Vec::from_iter(numbers), 1.0, Moves::None, Key::new(0));
        shard.start(&[1.0], 2, Start::Dispersed);
        shard
    }

    /// The checkpoint of chains that have run, once `spoil` has changed them.
    fn saved(atoms: usize, spoil: fn(&mut Shard)) -> SavedShard {
        let mut shard = shard(atoms);
        shard.features(Effort::Step, 1, None);
        spoil(&mut shard);
        shard.checkpoint()
    }

    #[test]
    fn saved_chains_that_could_not_run_are_passed_over() {
        let is_taken = |saved| {
            let (mut shard, fresh) = (shard(2), shard(2).chains.clock);
            shard.resume(saved);
            let is_taken = shard.chains.clock != fresh;
            assert!(shard.features(Effort::Step, 1, None).is_usable);
            is_taken
        };
        assert!(is_taken(saved(2, |_| {})));
        assert!(!is_taken(saved(3, |_| {})));
        assert!(!is_taken(saved(2, |shard| shard.window = 0)));
        assert!(!is_taken(saved(2, |shard| shard.chains.state.words.clear())));
        assert!(!is_taken(saved(2, |shard| shard.chains.state.ladder.push(0.5))));
        assert!(!is_taken(saved(2, |shard| {
            shard.chains.state = State { words: vec![Vec::new()], ladder: Vec::new() }
        })));
    }
}
