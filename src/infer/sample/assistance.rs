//! Which atoms get MC-SAT moves between Gibbs sweeps, and how often.

use serde::{Deserialize, Serialize};

use super::factors::Factors;
use super::gibbs::Gibbs;
use super::mc_sat::{Pace, Yield};
use crate::infer::network::Network;

/// The work of a move looking at one factor.
const VISIT_WORK: usize = 15;
/// Moves are thinned until a step costs this many Gibbs sweeps, plus a little.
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
/// However dear a move is, one is tried in this many steps.
const MOST_IDLE_STEPS: usize = 1000;

/// What a method allows besides Gibbs sweeps.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Moves {
    None,
    WhereNeeded,
    Everywhere,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Assistance {
    pub moves: Moves,
    /// What a Gibbs sweep of one word costs.
    sweep_work: usize,
    #[serde(skip)]
    factors: Option<Factors>,
    /// Atoms seen to be slow, which seed moves from then on.
    slow: Vec<bool>,
    seeds: Vec<u32>,
    /// One seed in this many moves in each step. It changes only between runs.
    stride: usize,
    /// What the moves have done, with the past fading by half in each run.
    yielded: Yield,
}

impl Assistance {
    pub fn new(moves: Moves, atom_count: usize, sweep_work: usize) -> Self {
        let slow = vec![moves == Moves::Everywhere; atom_count];
        Self {
            moves,
            sweep_work,
            factors: None,
            slow,
            seeds: Vec::new(),
            stride: 1,
            yielded: Yield::default(),
        }
    }

    /// Seeds moves with these atoms from now on, and with those that the present weights lock.
    pub fn choose_seeds(
        &mut self,
        network: &Network,
        gibbs: &Gibbs,
        slow: impl IntoIterator<Item = usize>,
    ) {
        let is_too_large = network.clauses.len() > MOST_ASSISTED && !network.has_hard_clauses();
        if self.moves == Moves::None || (self.moves == Moves::WhereNeeded && is_too_large) {
            return;
        }
        slow.into_iter().for_each(|atom| self.slow[atom] = true);
        let mut chosen = self.slow.clone();
        gibbs.locked_atoms().for_each(|atom| chosen[atom] = true);
        let before = self.seeds.len();
        self.seeds = (0..chosen.len() as u32).filter(|&atom| chosen[atom as usize]).collect();
        if self.seeds.len() > 2 * before {
            // One move a step, until runs have measured what more would cost.
            self.stride = self.seeds.len();
        }
        if !self.seeds.is_empty() {
            self.factors.get_or_insert_with(|| Factors::new(network));
        }
    }

    /// Completes one that was read from a checkpoint.
    pub fn rejoin(&mut self, network: &Network) {
        self.factors = (!self.seeds.is_empty()).then(|| Factors::new(network));
    }

    /// None if no atom has moves.
    pub fn plan(&self) -> Option<(&Factors, Pace<'_>)> {
        let reach = (4 * self.step_work() / VISIT_WORK).max(LEAST_REACH);
        let pace = Pace { seeds: &self.seeds, stride: self.stride, reach };
        Some((self.factors.as_ref().filter(|_| !self.seeds.is_empty())?, pace))
    }

    /// What a step of one word may cost.
    pub fn step_work(&self) -> usize {
        let (full, Yield { visits, flips, .. }) =
            (STEP_SWEEPS * self.sweep_work + STEP_ALLOWANCE, self.yielded);
        if self.seeds.is_empty() {
            0
        } else if self.moves == Moves::Everywhere || flips * VISITS_PER_FLIP > visits {
            full
        } else {
            full.min(BARREN_WORK.max(self.sweep_work / 4))
        }
    }

    /// Adjusts the stride, given what some steps did with the present one. Where a single move costs
    /// more than a step may, the stride passes the number of seeds, and most steps have no move.
    pub fn adjust(&mut self, run: Yield, steps: usize) {
        let Yield { visits, flips, .. } = self.yielded;
        self.yielded =
            Yield { visits: visits / 2 + run.visits, flips: flips / 2 + run.flips, ..run };
        if run.visits > 0 {
            let stride = self
                .stride
                .saturating_mul(VISIT_WORK * run.visits / steps)
                .div_ceil(self.step_work());
            self.stride = stride
                .max(self.stride / 8)
                .clamp(1, self.seeds.len().saturating_mul(MOST_IDLE_STEPS));
        }
    }
}
