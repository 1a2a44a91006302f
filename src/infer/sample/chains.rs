//! The state of many chains on one network, and running them for a number of sweeps.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::assistance::{Assistance, Moves};
use super::counter::Counter;
use super::gibbs::{Beliefs, Gibbs, UNCACHED_ATOMS};
use super::mc_sat::{McSat, Yield};
use super::schedule::Schedule;
use super::starts::dispersed;
use super::tempering::{Exchange, Rejections};
use super::window::{Trace, Window};
use crate::cluster::to_bytes;
use crate::infer::ladder::{first_ladder, respaced};
use crate::infer::network::Network;
use crate::infer::worlds::Worlds;
use crate::math::lanes::LANES;
use crate::math::random::Key;

/// Sweeps between reports of progress.
const REPORT_EVERY: usize = 32;

/// Where chains begin.
#[derive(Clone, Copy)]
pub(crate) enum Start<'a> {
    /// Far apart, so that chains which cannot move disagree.
    Dispersed,
    /// Most at this world, which satisfies the hard clauses.
    At(&'a [bool]),
    /// All at this world.
    AllAt(&'a [bool]),
}

/// What to note during a run of sweeps.
#[derive(Clone, Copy, Default)]
pub(super) struct Watch<'a> {
    /// How many times, evenly spaced, to record every chain's statistics.
    pub records: usize,
    /// Whether to keep those records, as well as their sums.
    pub draws: bool,
    pub beliefs: bool,
    /// Told the share of the run just done.
    pub progress: Option<&'a (dyn Fn(f64) + Sync)>,
}

/// All that changes as chains run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct State {
    /// For each word of chains, its worlds at each temperature.
    pub words: Vec<Vec<Worlds>>,
    /// The inverse temperatures. The first is one, and only its worlds are samples.
    pub ladder: Vec<f64>,
}

/// What the chains have done since they were made, over all of them and including burn-in.
#[derive(Clone, Copy, Default)]
pub(crate) struct Labour {
    /// Single-atom Gibbs updates.
    pub updates: u64,
    /// MC-SAT moves tried.
    pub moves: u64,
}

pub(super) struct Chains {
    /// Its atoms are in the order of a sweep.
    network: Network,
    /// The caller's number for each atom.
    pub atoms: Vec<u32>,
    gibbs: Gibbs,
    gibbs_work: usize,
    pub counter: Counter,
    assistance: Assistance,
    exchange: Option<Exchange>,
    /// Since the ladder was last spaced.
    rejections: Rejections,
    costs: Vec<f64>,
    key: Key,
    /// Sweeps so far, which with the word's number keys each sweep's random stream.
    pub clock: u64,
    pub labour: Labour,
    pub state: State,
}

impl Chains {
    pub fn new(mut network: Network, atoms: &[u32], moves: Moves, key: Key) -> Self {
        let (schedule, order) = Schedule::new(&mut network);
        let (gibbs, counter) =
            rayon::join(|| Gibbs::new(&network, &schedule), || Counter::new(&network));
        Self {
            atoms: order.iter().map(|&atom| atoms[atom as usize]).collect(),
            gibbs,
            gibbs_work: schedule.work,
            counter,
            assistance: Assistance::new(moves, network.atom_count, schedule.work),
            exchange: None,
            rejections: Rejections::default(),
            costs: Vec::new(),
            key,
            clock: 0,
            labour: Labour::default(),
            state: State::default(),
            network,
        }
    }

    /// Replaces the chains with `words` words of new ones, at one temperature. The weights must be set.
    pub fn start(&mut self, words: usize, start: Start) {
        self.clock += 1;
        let key = self.key.child(self.clock);
        let begin = |word: usize| match (start, word) {
            // One word starts elsewhere, in case the model has modes that the data is not in.
            (Start::Dispersed, _) | (Start::At(_), 0) => {
                dispersed(&self.network, &self.costs, key.child(word as u64))
            }
            (Start::At(world) | Start::AllAt(world), _) => {
                let truth = |atom: usize| if world[self.atoms[atom] as usize] { !0 } else { 0 };
                Worlds::new(self.atoms.len(), truth)
            }
        };
        let words = (0..words).into_par_iter().map(|word| vec![begin(word)]).collect();
        self.restore(State { words, ladder: vec![1.0] });
    }

    pub fn restore(&mut self, state: State) {
        (self.state, self.rejections) = (state, Rejections::default());
    }

    /// All that later sweeps depend on, but for the weights.
    pub fn saved(&self) -> Vec<u8> {
        to_bytes(&(&self.state, &self.assistance, &self.rejections, self.clock))
    }

    /// None if these were not chains on as many atoms, and nothing was changed.
    pub fn resume(&mut self, saved: &[u8]) -> Option<()> {
        let saved: (State, _, _, _) = postcard::from_bytes(saved).ok()?;
        let State { words, ladder } = &saved.0;
        let fits = |word: &Vec<Worlds>| {
            word.len() == ladder.len()
                && word.iter().all(|worlds| worlds.atom_count() == self.atoms.len())
        };
        (!words.is_empty() && !ladder.is_empty() && words.iter().all(fits)).then_some(())?;
        (self.state, self.assistance, self.rejections, self.clock) = saved;
        self.assistance.rejoin(&self.network);
        self.exchange = self.is_tempered().then(|| Exchange::new(&self.network));
        Some(())
    }

    pub fn set_weights(&mut self, weights: &[f64]) {
        self.costs = self.network.classes.iter().map(|class| class.cost(weights)).collect();
        self.gibbs.set_costs(&self.costs);
        self.assist([]);
    }

    /// Gives these atoms MC-SAT moves from now on, if the method allows them.
    pub fn assist(&mut self, atoms: impl IntoIterator<Item = usize>) {
        self.assistance.choose_seeds(&self.network, &self.gibbs, atoms);
    }

    /// Gives each chain copies at higher temperatures or, if it has them, spaces those afresh.
    pub fn temper(&mut self) {
        self.exchange.get_or_insert_with(|| Exchange::new(&self.network));
        let rungs = match self.rejections.rates() {
            _ if !self.is_tempered() => {
                first_ladder(&self.costs).into_iter().map(|rung| (rung, 0)).collect()
            }
            rates if rates.is_empty() => return,
            rates => respaced(&self.state.ladder, &rates),
        };
        let copy = |copies: &Vec<Worlds>| rungs.iter().map(|rung| copies[rung.1].clone()).collect();
        let words = self.state.words.iter().map(copy).collect();
        self.restore(State { words, ladder: rungs.iter().map(|rung| rung.0).collect() });
    }

    pub fn is_tempered(&self) -> bool {
        self.state.ladder.len() > 1
    }

    pub fn moves(&self) -> Moves {
        self.assistance.moves
    }

    /// The atoms that hard or heavy clauses pull both ways.
    pub fn locked_atoms(&self) -> impl Iterator<Item = usize> {
        self.gibbs.locked_atoms()
    }

    pub fn uses_mc_sat(&self) -> bool {
        self.assistance.plan().is_some()
    }

    /// Roughly the nanoseconds that one sweep of all the words takes.
    pub fn sweep_work(&self) -> usize {
        let exchange = if self.is_tempered() { self.gibbs_work } else { 0 };
        let copies = self.state.words.len() * self.state.ladder.len();
        (self.gibbs_work + self.assistance.step_work() + exchange) * copies
    }

    pub fn run(&mut self, sweeps: usize, watch: Watch) -> Window {
        // A large network keeps the threads busy with one word, and they then share its worlds in the cache.
        let together = if self.atoms.len() >= UNCACHED_ATOMS { usize::MAX } else { 1 };
        let words = self.state.words.par_iter().enumerate().with_min_len(together);
        let runs: Vec<_> =
            words.map(|(word, copies)| self.run_word(word, copies, sweeps, watch)).collect();
        let (mut traces, mut yielded) = (Vec::new(), Yield::default());
        for (trace, own, rejections) in runs {
            traces.push(trace);
            yielded.add(own);
            self.rejections.add(rejections);
        }
        let steps = sweeps * traces.len() * self.state.ladder.len();
        self.assistance.adjust(yielded, steps);
        self.clock += sweeps as u64;
        self.labour.updates += (steps * self.atoms.len() * LANES) as u64;
        self.labour.moves += (yielded.moves * LANES) as u64;
        Window::new(traces, sweeps)
    }

    fn run_word(
        &self,
        word: usize,
        copies: &[Worlds],
        sweeps: usize,
        watch: Watch,
    ) -> (Trace, Yield, Rejections) {
        let Self { network, costs, state: State { ladder, .. }, .. } = self;
        let mut mc_sat = self
            .assistance
            .plan()
            .map(|(factors, pace)| McSat::new(network, factors, costs, pace, &copies[0]));
        let watched = if watch.beliefs { self.atoms.len() } else { 0 };
        let mut beliefs = [0, 1].map(|_| vec![Beliefs::default(); watched]);
        let (mut trace, mut rejections, mut records) = (Trace::default(), Rejections::default(), 0);
        for sweep in 1..=sweeps {
            let time = self.clock + sweep as u64;
            let key = self.key.child(time).child(word as u64);
            if let Some(exchange) = self.exchange.as_ref().filter(|_| self.is_tempered()) {
                exchange.turn(
                    (network, costs),
                    (ladder, copies),
                    time as usize % 2,
                    key.child(u64::MAX),
                    &mut rejections,
                );
            }
            for ((worlds, &coldness), rung) in copies.iter().zip(ladder).zip(0..) {
                if let Some(mc_sat) = &mut mc_sat {
                    mc_sat.step(worlds, coldness, time.is_multiple_of(2), key.child(2 * rung));
                }
                let beliefs = if rung == 0 {
                    &mut beliefs[usize::from(sweep > sweeps / 2)][..]
                } else {
                    &mut []
                };
                self.gibbs.sweep(network, (worlds, coldness), key.child(2 * rung + 1), beliefs);
            }
            if sweep * watch.records / sweeps > records {
                trace.add(
                    &self.counter.record(&copies[0]),
                    records >= watch.records / 2,
                    watch.draws,
                );
                records += 1;
            }
            if let Some(progress) = watch.progress
                && (sweep % REPORT_EVERY == 0 || sweep == sweeps)
            {
                progress(
                    ((sweep - 1) % REPORT_EVERY + 1) as f64
                        / (sweeps * self.state.words.len()) as f64,
                );
            }
        }
        trace.set_beliefs(&beliefs, [sweeps / 2, sweeps - sweeps / 2]);
        (trace, mc_sat.map(McSat::finish).unwrap_or_default(), rejections)
    }
}
