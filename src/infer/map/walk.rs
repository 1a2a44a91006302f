//! Weighted local search on one component.
//!
//! A round anneals, and then walks as MaxWalkSAT does (Kautz, Selman and Jiang, 1997): it picks an
//! unhappy row and gives it its way. Among many soft clauses such a step is nearly always uphill, so
//! it is followed by repairs and a descent, and the whole is kept or undone by Metropolis's rule.
//! A round's world is merged, region by region, with the one that it began from, so no round loses
//! ground. The restarts' worlds are merged in the same way.
//!
//! Between moves the world satisfies every hard clause and every block.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::Exp1;
use rayon::prelude::*;

use super::landscape::{Cost, HARD, Landscape};
use super::state::State;
use crate::infer::circuit::Circuit;
use crate::infer::literal::Literal;
use crate::infer::network::Constraint;
use crate::infer::satisfy::Solver;
use crate::math::random::Key;

/// For each restart, the chance that an atom begins true, and the first temperature as a share of
/// the mean cost of a flip. The cool ones stay near the extremes, where narrow modes often lie.
const RESTARTS: [(f64, f64); 4] = [(0.0, 0.1), (0.0, 1.0), (0.5, 1.0), (1.0, 0.3)];
/// A restart works in rounds that each visit a literal at most this often.
const ROUND_PASSES: f64 = 300.0;
/// If this share of the work brings all restarts to one world, from both extremes and from between
/// them, they stop there.
const TRIAL_SHARE: f64 = 0.02;
/// The walk's first temperature, as a share of the mean cost of a flip.
const WALK_HEAT: f64 = 0.3;
/// Annealing's last temperature, as a share of the first.
const COOLING: f64 = 0.1;
/// The share of a round's work that goes to annealing.
const ANNEALING: f64 = 0.5;
/// The chance that a repair takes any atom of its row, and not the cheapest.
const NOISE: f64 = 0.2;
/// A step repairs fewer than 2 to this power of the soft rows that it upsets.
const REPAIR_BITS: u32 = 8;
/// A step looks at this many rows for an unhappy one.
const TRIES: usize = 32;

/// A world that no change of one site improves. Each restart visits each literal up to about
/// `passes` times.
pub(super) fn search(landscape: &Landscape, passes: f64, key: Key) -> Vec<bool> {
    let network = &landscape.network;
    if network.clauses.len() == 0 {
        return vec![false; network.atom_count];
    }
    let pass = (network.atom_count + network.clauses.items().len()) as f64;
    let begin = |(index, (density, _))| Walk::new(landscape, density, key.child(index as u64));
    let mut walks: Vec<Walk> = RESTARTS.into_par_iter().enumerate().map(begin).collect();
    for passes in [TRIAL_SHARE * passes, (1.0 - TRIAL_SHARE) * passes] {
        let rounds = (passes / ROUND_PASSES).ceil();
        walks.par_iter_mut().zip(RESTARTS).for_each(|(walk, (_, heat))| {
            (0..rounds as u64).for_each(|_| walk.round(heat, passes / rounds * pass));
        });
        if walks.iter().all(|walk| walk.state.world == walks[0].state.world) {
            break;
        }
    }
    walks.sort_by_key(|walk| walk.state.cost);
    let mut best = walks.remove(0);
    walks.iter().for_each(|other| best.merge(&other.state.world));
    best.state.world
}

struct Walk<'a> {
    landscape: &'a Landscape,
    state: State<'a>,
    generator: Xoshiro256PlusPlus,
    /// The flips of the move under way.
    trail: Vec<usize>,
    /// The sites that the move has forced, which it may not change again.
    pinned: Vec<bool>,
    candidates: Vec<usize>,
}

impl<'a> Walk<'a> {
    /// Begins at a random world, or at one like it that satisfies the hard clauses.
    fn new(landscape: &'a Landscape, density: f64, key: Key) -> Self {
        let (network, mut generator) = (&landscape.network, key.generator());
        let mut world = vec![false; network.atom_count];
        for site in landscape.sites.iter() {
            let atom = site[generator.random_range(0..site.len())];
            world[atom as usize] = site.len() > 1 || generator.random_bool(density);
        }
        let mut state = State::new(landscape, world);
        if !state.is_feasible() {
            let wish = |atom| Literal::new(atom, state.world[atom]);
            let wishes: Vec<Literal> = (0..network.atom_count).map(wish).collect();
            let solution = Solver::new(network, key.child(0)).solve(&wishes);
            state = State::new(landscape, solution.expect("the hard clauses have been checked"));
        }
        let pinned = vec![false; landscape.sites.len()];
        Self { landscape, state, generator, trail: Vec::new(), pinned, candidates: Vec::new() }
    }

    /// Visits about `budget` literals, and ends no worse than it began.
    fn round(&mut self, heat: f64, budget: f64) {
        self.descend();
        let earlier = self.state.world.clone();
        self.anneal(heat, (ANNEALING * budget) as u64);
        self.wander(((1.0 - ANNEALING) * budget) as u64);
        self.merge(&earlier);
    }

    fn flip(&mut self, atom: usize) {
        self.state.flip(atom);
        self.trail.push(atom);
    }

    /// Ends the move under way, and keeps it or takes it back.
    fn finish(&mut self, keep: bool) {
        while let Some(atom) = self.trail.pop() {
            self.pinned[self.landscape.home(atom)] = false;
            if keep { self.state.mark_stale(atom) } else { self.state.flip(atom) }
        }
        self.state.upset.clear();
    }

    /// How far uphill a move may go: Metropolis's rule, drawn in advance.
    fn allowance(&mut self, temperature: f64) -> Cost {
        ((temperature * self.generator.sample::<f64, _>(Exp1)) as i64).into()
    }

    /// Changes stale sites that are not pinned, until no such change lowers the cost.
    fn settle(&mut self) {
        while let Some(site) = self.state.next_stale() {
            match self.landscape.sites[site] {
                _ if self.pinned[site] => {}
                [atom] => {
                    if self.state.change(atom as usize) < 0 {
                        self.flip(atom as usize);
                    }
                }
                _ => {
                    let old = self.state.chosen(site);
                    if let Some(new) = self.state.better_choice(old) {
                        self.flip(old);
                        self.flip(new);
                    }
                }
            }
        }
    }

    fn descend(&mut self) {
        self.settle();
        self.finish(true);
    }

    /// Flips an atom and pins its site, unless that is pinned. In a block this is a swap.
    fn force(&mut self, atom: usize) {
        let site = self.landscape.home(atom);
        if std::mem::replace(&mut self.pinned[site], true) {
            return;
        }
        if !self.landscape.in_block(atom) {
            return self.flip(atom);
        }
        let old = self.state.chosen(site);
        self.flip(old);
        let new = if atom == old { self.state.cheapest_other(old).1 } else { atom };
        self.flip(new);
    }

    /// Forces an atom that brings an unhappy row closer to its wish. False if all are pinned.
    fn appease(&mut self, row: usize) -> bool {
        let Self { landscape, state, candidates, pinned, generator, .. } = self;
        let (holds, literals) = (state.holds(row), &landscape.network.clauses[row]);
        candidates.clear();
        let mut consider = |literal: Literal| {
            if literal.holds_in(&state.world) == holds && !pinned[landscape.home(literal.atom())] {
                candidates.push(literal.atom());
            }
        };
        match landscape.network.circuit(row) {
            Some(circuit) => causes(circuit, &state.world, holds, &mut consider),
            None => literals.iter().copied().for_each(consider),
        }
        state.work += literals.len() as u64;
        if candidates.is_empty() {
            return false;
        }
        // The rotation breaks ties at random.
        let first = generator.random_range(0..candidates.len());
        candidates.rotate_left(first);
        let choices = if generator.random_bool(NOISE) { &candidates[..1] } else { &candidates[..] };
        let atom = *choices.iter().min_by_key(|&&atom| state.change(atom)).expect("it has one");
        self.force(atom);
        true
    }

    /// Appeases the rows that the move upsets: the hard ones until one cannot be, and at most
    /// `soft_repairs` others. Returns whether the hard clauses hold.
    fn repair(&mut self, mut soft_repairs: u32) -> bool {
        let mut next = 0;
        while let Some(&row) = self.state.upset.get(next) {
            let (row, is_hard) = (row as usize, self.landscape.cost(row as usize) == HARD);
            if self.state.is_unhappy(row) && (is_hard || soft_repairs > 0) {
                soft_repairs -= u32::from(!is_hard);
                if self.appease(row) {
                    continue;
                } else if is_hard {
                    return false;
                }
            }
            next += 1;
        }
        true
    }

    /// The mean size of a flip's soft cost, which is the scale of temperatures.
    fn mean_change(&mut self) -> f64 {
        let atoms = self.landscape.network.atom_count;
        let size = |atom| (self.state.change(atom) as i64 as f64).abs();
        (0..atoms).map(size).sum::<f64>() / atoms as f64
    }

    /// Metropolis moves at a temperature that falls geometrically as the budget is spent.
    fn anneal(&mut self, heat: f64, budget: u64) {
        let landscape = self.landscape;
        let (first, start) = (heat * self.mean_change(), self.state.work);
        let (mut temperature, mut proposals) = (first, 0usize);
        while self.state.work - start < budget {
            if proposals.is_multiple_of(64) {
                temperature =
                    first * COOLING.powf((self.state.work - start) as f64 / budget as f64);
            }
            proposals += 1;
            let site = &landscape.sites[proposals % landscape.sites.len()];
            let allowance = self.allowance(temperature);
            let atom = site[self.generator.random_range(0..site.len())] as usize;
            // A flip that breaks a hard clause has no known cost until that is repaired.
            if site.len() == 1 && (allowance..HARD / 2).contains(&self.state.change(atom)) {
                continue;
            }
            let limit = self.state.cost + allowance;
            self.force(atom);
            let keep = self.repair(0) && self.state.cost <= limit;
            self.finish(keep);
        }
    }

    /// Steps at a temperature that falls evenly to zero as the budget is spent.
    fn wander(&mut self, budget: u64) {
        self.descend();
        let (first, start) = (WALK_HEAT * self.mean_change(), self.state.work);
        while self.state.work - start < budget {
            let spent = (self.state.work - start) as f64 / budget as f64;
            let allowance = self.allowance(first * (1.0 - spent));
            self.step(self.state.cost + allowance);
        }
        self.state.alarm = HARD;
    }

    /// From one local optimum to another that costs no more than `limit`.
    fn step(&mut self, limit: Cost) {
        let landscape = self.landscape;
        let rows = landscape.network.clauses.len();
        // Rows as heavy as some random one are repaired too, so that tied atoms move together.
        self.state.alarm = landscape.cost(self.generator.random_range(0..rows)).abs().max(1);
        let tries = if self.generator.random() { TRIES } else { 0 };
        let mut picks = (0..tries).map(|_| self.generator.random_range(0..rows));
        match picks.find(|&row| self.state.is_unhappy(row)) {
            Some(row) => while self.state.is_unhappy(row) && self.appease(row) {},
            None => {
                let atom = self.generator.random_range(0..landscape.network.atom_count);
                self.force(atom);
            }
        }
        let soft_repairs = self.generator.random_range(0..1 << REPAIR_BITS)
            >> self.generator.random_range(0..=2 * REPAIR_BITS);
        let is_feasible = self.repair(soft_repairs);
        if is_feasible {
            self.settle();
        }
        let keep = is_feasible && self.state.cost <= limit;
        self.finish(keep);
        if keep {
            self.descend();
        } else {
            // This is the local optimum at which the step began.
            while self.state.next_stale().is_some() {}
        }
    }

    /// Adopts `other` wherever it is cheaper. The atoms on which the two differ fall into regions
    /// that share no row, so each region's costs are its own (Whitley, Hains and Howe, 2009).
    fn merge(&mut self, other: &[bool]) {
        let landscape = self.landscape;
        let mut differs: Vec<bool> =
            self.state.world.iter().zip(other).map(|(own, other)| own != other).collect();
        let mut seen = vec![false; landscape.network.clauses.len()];
        for first in 0..differs.len() {
            let (before, mut pending) = (self.state.cost, vec![first]);
            while let Some(atom) = pending.pop() {
                if !std::mem::take(&mut differs[atom]) {
                    continue;
                }
                self.flip(atom);
                let rows =
                    landscape.rows(atom).filter(|&row| !std::mem::replace(&mut seen[row], true));
                let scopes = rows.flat_map(|row| &landscape.network.clauses[row]);
                let site = landscape.sites[landscape.home(atom)].iter().map(|&atom| atom as usize);
                let near = scopes.map(|literal| literal.atom()).chain(site);
                pending.extend(near.filter(|&atom| differs[atom]));
            }
            self.finish(self.state.cost < before);
        }
        self.descend();
    }
}

/// Visits the literals through which a circuit has `value`.
fn causes(circuit: &Circuit, world: &[bool], value: bool, visit: &mut impl FnMut(Literal)) {
    match circuit {
        Circuit::Literal(literal) => visit(*literal),
        Circuit::Any(parts) | Circuit::All(parts) => {
            let agrees =
                |part: &&Circuit| Constraint::Circuit(part).holds(|atom| world[atom]) == value;
            parts.iter().filter(agrees).for_each(|part| causes(part, world, value, visit));
        }
        Circuit::Block(_) => {}
    }
}
