//! The state of many chains on one network, and running them for a number of sweeps.

use rayon::prelude::*;

use super::counter::Counter;
use super::gibbs::{Beliefs, Gibbs};
use super::mc_sat::{Factors, McSat, Yield};
use super::schedule::Schedule;
use super::starts::dispersed;
use super::window::{Trace, Window};
use crate::infer::network::Network;
use crate::infer::worlds::Worlds;
use crate::math::lanes::LANES;
use crate::math::random::Key;

/// The work of an MC-SAT move looking at one factor.
const VISIT_WORK: usize = 15;
/// MC-SAT moves are thinned until a step costs this many Gibbs sweeps, plus a little.
const STEP_SWEEPS: usize = 8;
const STEP_ALLOWANCE: usize = 20_000;
/// Under `auto`, moves that yield less than one flip for this many factors looked at are not worth
/// that. They get this much work, or a quarter of a sweep.
const VISITS_PER_FLIP: usize = 100;
const BARREN_WORK: usize = 400_000;
/// MC-SAT's tables take about 100 bytes a clause. On more clauses than this, `auto` goes without
/// them unless some are hard.
const MOST_ASSISTED: usize = 4_000_000;
/// The factors that one chain's move may always look at.
const LEAST_REACH: usize = 30_000;
const MOST_IDLE_STEPS: usize = 1000;
/// Sweeps between reports of progress.
const REPORT_EVERY: usize = 32;

/// Which atoms seed MC-SAT moves between Gibbs sweeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moves {
    None,
    WhereNeeded,
    Everywhere,
}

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
    pub beliefs: bool,
    /// Told the share of the run just done.
    pub progress: Option<&'a (dyn Fn(f64) + Sync)>,
}

pub(super) struct Chains {
    /// Its atoms are in the order of a sweep.
    network: Network,
    /// The caller's number for each atom.
    pub atoms: Vec<u32>,

    gibbs: Gibbs,
    gibbs_work: usize,
    pub counter: Counter,
    factors: Option<Factors>,
    moves: Moves,
    /// Atoms seen to be slow, which seed moves from then on.
    slow: Vec<bool>,
    seeds: Vec<u32>,
    /// One seed in this many moves in each step. It changes only between runs.
    stride: usize,
    /// What the moves have done, with the past fading by half in each run.
    yielded: Yield,
    costs: Vec<f64>,
    key: Key,
    /// Sweeps so far, which with the word's number keys each sweep's random stream.
    clock: u64,
    pub words: Vec<Worlds>,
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
            factors: None,
            moves,
            slow: vec![moves == Moves::Everywhere; network.atom_count],
            seeds: Vec::new(),
            stride: 1,
            yielded: Yield::default(),
            costs: Vec::new(),
            key,
            clock: 0,
            words: Vec::new(),
            network,
        }
    }

    /// Replaces the chains with `words` words of new ones. The weights must be set.
    pub fn start(&mut self, words: usize, start: Start) {
        self.clock += 1;
        let key = self.key.child(self.clock);
        let begin = |word: usize| match start {
            // One word starts elsewhere, in case the model has modes that the data is not in.
            Start::At(_) if word == 0 => dispersed(&self.network, &self.costs, key.child(0)),
            Start::At(world) | Start::AllAt(world) => {
                let truth = |atom: usize| if world[self.atoms[atom] as usize] { !0 } else { 0 };
                Worlds::new(self.atoms.len(), truth)
            }
            Start::Dispersed => dispersed(&self.network, &self.costs, key.child(word as u64)),
        };
        self.words = (0..words).into_par_iter().map(begin).collect();
    }

    pub fn set_weights(&mut self, weights: &[f64]) {
        self.costs = self.network.classes.iter().map(|class| class.cost(weights)).collect();
        self.gibbs.set_costs(&self.costs);
        self.choose_seeds();
    }

    /// Gives these atoms MC-SAT moves from now on, if the method allows them.
    pub fn assist(&mut self, atoms: impl IntoIterator<Item = usize>) {
        atoms.into_iter().for_each(|atom| self.slow[atom] = true);
        self.choose_seeds();
    }

    fn choose_seeds(&mut self) {
        let is_too_large =
            self.network.clauses.len() > MOST_ASSISTED && !self.network.has_hard_clauses();
        if self.moves == Moves::None || (self.moves == Moves::WhereNeeded && is_too_large) {
            return;
        }
        let mut chosen = self.slow.clone();
        self.gibbs.locked_atoms().for_each(|atom| chosen[atom] = true);
        let before = self.seeds.len();
        self.seeds = (0..chosen.len() as u32).filter(|&atom| chosen[atom as usize]).collect();
        if self.seeds.len() > 2 * before {
            // One move a step, until runs have measured what more would cost.
            self.stride = self.seeds.len();
        }
        if !self.seeds.is_empty() && self.factors.is_none() {
            self.factors = Some(Factors::new(&self.network));
        }
    }

    fn step_budget(&self) -> usize {
        let (full, Yield { visits, flips }) =
            (STEP_SWEEPS * self.gibbs_work + STEP_ALLOWANCE, self.yielded);
        if self.moves == Moves::Everywhere || flips * VISITS_PER_FLIP > visits {
            full
        } else {
            full.min(BARREN_WORK.max(self.gibbs_work / 4))
        }
    }

    /// Adjusts the stride, given what a step costs with the present one. Where a single move costs
    /// more than a step may, the stride passes the number of seeds, and most steps have no move.
    fn pace(&mut self, step_work: usize) {
        let stride = self.stride.saturating_mul(step_work).div_ceil(self.step_budget());
        self.stride =
            stride.max(self.stride / 8).clamp(1, self.seeds.len().saturating_mul(MOST_IDLE_STEPS));
    }

    /// Whether hard or heavy clauses lock some of these atoms, and no MC-SAT move may free them.
    pub fn is_trapped(&self, sorted_atoms: &[usize]) -> bool {
        let listed = |atom| sorted_atoms.binary_search(&atom).is_ok();
        self.moves == Moves::None && self.gibbs.locked_atoms().any(listed)
    }

    pub fn uses_mc_sat(&self) -> bool {
        !self.seeds.is_empty()
    }

    /// Roughly the nanoseconds that one sweep of all the words takes.
    pub fn sweep_work(&self) -> usize {
        let moves = if self.uses_mc_sat() { self.step_budget() } else { 0 };
        (self.gibbs_work + moves) * self.words.len()
    }

    /// Atom updates so far, over all chains.
    pub fn updates(&self) -> u64 {
        self.clock.saturating_sub(1) * (self.atoms.len() * self.words.len() * LANES) as u64
    }

    pub fn run(&mut self, sweeps: usize, watch: Watch) -> Window {
        let words = self.words.par_iter().enumerate();
        let (traces, yields): (_, Vec<Yield>) =
            words.map(|(word, worlds)| self.run_word(word, worlds, sweeps, watch)).unzip();
        self.clock += sweeps as u64;
        if self.uses_mc_sat() {
            let visits: usize = yields.iter().map(|word| word.visits).sum();
            let flips: usize = yields.iter().map(|word| word.flips).sum();
            self.yielded = Yield {
                visits: self.yielded.visits / 2 + visits,
                flips: self.yielded.flips / 2 + flips,
            };
            if visits > 0 {
                self.pace(VISIT_WORK * visits / (sweeps * yields.len()));
            }
        }
        Window { traces }
    }

    fn run_word(
        &self,
        word: usize,
        worlds: &Worlds,
        sweeps: usize,
        watch: Watch,
    ) -> (Trace, Yield) {
        let factors = self.factors.as_ref().filter(|_| self.uses_mc_sat());
        let reach = (4 * self.step_budget() / VISIT_WORK).max(LEAST_REACH);
        let mut mc_sat =
            factors.map(|factors| McSat::new(&self.network, factors, &self.costs, worlds, reach));
        let mut beliefs =
            vec![Beliefs::default(); if watch.beliefs { self.atoms.len() } else { 0 }];
        let mut records = Vec::new();
        for sweep in 1..=sweeps {
            let time = self.clock + sweep as u64;
            let key = self.key.child(time).child(word as u64);
            if let Some(mc_sat) = &mut mc_sat {
                mc_sat.step(&self.seeds, self.stride, time.is_multiple_of(2), key.child(0));
            }
            self.gibbs.sweep(&self.network, worlds, key.child(1), &mut beliefs);
            if sweep * watch.records / sweeps > records.len() {
                records.push(self.counter.record(worlds));
            }
            if let Some(progress) = watch.progress
                && (sweep % REPORT_EVERY == 0 || sweep == sweeps)
            {
                progress(
                    ((sweep - 1) % REPORT_EVERY + 1) as f64 / (sweeps * self.words.len()) as f64,
                );
            }
        }
        (
            Trace::new(records, &beliefs, sweeps),
            mc_sat.map(|mc_sat| mc_sat.yielded).unwrap_or_default(),
        )
    }
}
