//! MC-SAT (Poon and Domingos, 2006) for 64 chains at once, with an exact move inside the slice.
//!
//! The clauses on one set of atoms form a factor. A step gives each factor a ceiling, its present
//! cost plus an Exp(1) draw, so a satisfied clause of cost `w` becomes a constraint with probability
//! `1 - exp(-w)`. Given the ceilings, the worlds that stay under them are weighted by the unit
//! clauses alone.
//!
//! SampleSAT would now pick such a world, with a bias. Instead we *flip and repair*: flip a seed,
//! then in rounds let each broken factor flip its highest-ranked atom that has not yet flipped. For
//! a given seed, ranking and size limit, all drawn without looking at the state, this is a function
//! `T` of the world. We accept `T(x)` only if `T(T(x)) = x`, and then with Barker's probability, so
//! detailed balance holds exactly. If no solution lies between two solutions, a ranking that puts
//! their differing atoms first maps each to the other; hence every solution can be reached.
//!
//! A slice hides it when a heavy factor and heavy unit clauses cancel. So every other step leaves
//! the soft factors unsliced, and weighs them in the acceptance test.

use fearless_simd::Simd;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand_distr::Pareto;
use serde::{Deserialize, Serialize};

use super::factors::{Factors, Marks};
use crate::infer::literal::Literal;
use crate::infer::network::Network;
use crate::infer::worlds::{Worlds, WorldsView};
use crate::math::lanes::{Lanes, vectorized};
use crate::math::random::{Key, Uniforms};

/// A move may flip `n` atoms with probability `ALWAYS_ALLOWED * stride / n`. About `n / stride` of
/// them seed a move, so large clusters still move about once a step, in near linear time.
const ALWAYS_ALLOWED: f32 = 4.0;

/// Flips, as one word an atom, with a list of the atoms that have any.
struct Flips {
    words: Vec<u64>,
    atoms: Vec<u32>,
}

impl Flips {
    fn new(atom_count: usize) -> Self {
        Self { words: vec![0; atom_count], atoms: Vec::new() }
    }

    #[inline(always)]
    fn add(&mut self, atom: usize, chains: u64) {
        if self.words[atom] == 0 && chains != 0 {
            self.atoms.push(atom as u32);
        }
        self.words[atom] |= chains;
    }

    #[inline(always)]
    fn iter(&self) -> impl Iterator<Item = (usize, u64)> {
        self.atoms.iter().map(|&atom| (atom as usize, self.words[atom as usize]))
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.atoms.drain(..).for_each(|atom| self.words[atom as usize] = 0);
    }
}

/// What the state has no say in: the seed atoms, the ranking and the size limit.
struct Move {
    seeds: Vec<usize>,
    ranking: Key,
    limit: f32,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Yield {
    /// Factors looked at: a measure of time that is the same on every run.
    pub visits: usize,
    /// Atoms flipped, over all chains, in moves of more than one atom.
    pub flips: usize,
    /// Moves tried, each in a whole word.
    pub moves: usize,
}

impl Yield {
    pub fn add(&mut self, other: Self) {
        self.visits += other.visits;
        self.flips += other.flips;
        self.moves += other.moves;
    }
}

#[derive(Clone, Copy)]
pub(super) struct Pace<'a> {
    /// A step tries a move from one in `stride` of these atoms.
    pub seeds: &'a [u32],
    pub stride: usize,
    /// A move fails in a chain once its flipped atoms have this many factors.
    pub reach: usize,
}

/// Runs steps on one word of chains.
pub(super) struct McSat<'a> {
    network: &'a Network,
    factors: &'a Factors,
    costs: &'a [f64],
    worlds: WorldsView<'a>,
    pace: Pace<'a>,
    /// What this step multiplies soft costs by.
    coldness: f64,
    /// Whether this step slices the soft factors.
    slicing: bool,
    marks: Marks,
    frontier: Flips,
    nominated: Flips,
    ranked: Vec<(Key, usize)>,
    yielded: Yield,
}

impl<'a> McSat<'a> {
    pub fn new(
        network: &'a Network,
        factors: &'a Factors,
        costs: &'a [f64],
        pace: Pace<'a>,
        worlds: &'a Worlds,
    ) -> Self {
        Self {
            network,
            factors,
            costs,
            worlds: worlds.view(),
            pace,
            coldness: 1.0,
            slicing: true,
            marks: factors.take_marks(),
            frontier: Flips::new(network.atom_count),
            nominated: Flips::new(network.atom_count),
            ranked: Vec::new(),
            yielded: Yield::default(),
        }
    }

    /// Ends a run, and says what its moves did.
    pub fn finish(self) -> Yield {
        self.factors.give_back(self.marks);
        self.yielded
    }

    /// Draws new ceilings, and tries some moves on these worlds.
    pub fn step(&mut self, worlds: &'a Worlds, coldness: f64, slicing: bool, key: Key) {
        self.marks.step += 1;
        (self.worlds, self.coldness, self.slicing) = (worlds.view(), coldness, slicing);
        let Pace { seeds: atoms, stride, .. } = self.pace;
        let mut generator = key.child(0).generator();
        let atom_count = self.network.atom_count;
        let (mut forward, mut back) = (Flips::new(atom_count), Flips::new(atom_count));
        let mut plan = Move { seeds: Vec::new(), ranking: key, limit: 0.0 };
        vectorized!(simd => {
            let mut uniforms = Uniforms::new(simd, key.child(1));
            for &atom in atoms.iter().skip(generator.random_range(0..stride)).step_by(stride) {
                self.plan(atom as usize, stride.min(atoms.len()), &mut generator, &mut plan);
                self.attempt(simd, &plan, &mut uniforms, &mut forward, &mut back);
                self.yielded.moves += 1;
                forward.clear();
                back.clear();
            }
        });
    }

    /// Seeds a move with an atom, and in unsliced steps with part of one of its factors too.
    fn plan(
        &self,
        atom: usize,
        stride: usize,
        generator: &mut Xoshiro256PlusPlus,
        plan: &mut Move,
    ) {
        plan.seeds.clear();
        plan.seeds.push(atom);
        if !self.slicing
            && let Some(&factor) = self.factors.by_atom[atom].choose(generator)
        {
            let others = self.scope(factor as usize).iter().map(|literal| literal.atom());
            let share = if generator.random() { 1.0 } else { 0.5 };
            plan.seeds
                .extend(others.filter(|&other| other != atom && generator.random_bool(share)));
        }
        plan.ranking = Key::new(generator.random());
        let sizes =
            Pareto::new(ALWAYS_ALLOWED * stride as f32, 1.0).expect("both parameters are positive");
        plan.limit = plan.seeds.len() as f32 + generator.sample(sizes);
    }

    #[inline(always)]
    fn attempt<S: Simd>(
        &mut self,
        simd: S,
        plan: &Move,
        uniforms: &mut Uniforms<S>,
        forward: &mut Flips,
        back: &mut Flips,
    ) {
        let mut chains = self.repair(simd, plan, !0, None, forward, uniforms);
        if chains != 0 {
            let gain = self.gain(simd, forward);
            chains &= uniforms.next().below(gain.sigmoid());
        }
        // Where the seeds needed no repair, flipping them again plainly returns to the start.
        let repaired = forward.iter().skip(plan.seeds.len()).fold(0, |any, (_, word)| any | word);
        if chains & repaired != 0 {
            let returned =
                self.repair(simd, plan, chains & repaired, Some(forward), back, uniforms);
            let differ = forward.iter().fold(0, |any, (atom, word)| any | word ^ back.words[atom]);
            chains &= !repaired | returned & !differ;
        }
        let together = if plan.seeds.len() > 1 { chains } else { chains & repaired };
        for (atom, word) in forward.iter() {
            self.yielded.flips += (word & together).count_ones() as usize;
            self.worlds.set(atom, self.worlds.truth(atom) ^ word & chains);
        }
    }

    /// Computes `T` into `flips`, from the present worlds or, if `undoing`, from those after the
    /// given flips. Returns the chains in which it succeeds, and if undoing stays within them.
    ///
    /// A round looks at all broken factors before it flips anything. That is what makes each
    /// chain's result independent of the other chains in its word.
    #[inline(always)]
    fn repair<S: Simd>(
        &mut self,
        simd: S,
        plan: &Move,
        mut chains: u64,
        undoing: Option<&Flips>,
        flips: &mut Flips,
        uniforms: &mut Uniforms<S>,
    ) -> u64 {
        let [mut sizes, mut degrees] = [Lanes::splat(simd, 0.0); 2];
        plan.seeds.iter().for_each(|&seed| self.nominated.add(seed, chains));
        while !self.nominated.atoms.is_empty() {
            self.frontier.clear();
            std::mem::swap(&mut self.frontier, &mut self.nominated);
            for (atom, word) in self.frontier.iter() {
                flips.add(atom, word);
                sizes.add_where(word, 1.0);
                degrees.add_where(word, self.factors.by_atom[atom].len() as f32);
                chains &= !(word & undoing.map_or(0, |forward| !forward.words[atom]));
            }
            chains &= sizes.below(Lanes::splat(simd, plan.limit))
                & degrees.below(Lanes::splat(simd, self.pace.reach as f32));
            self.marks.pass += 1;
            for position in 0..self.frontier.atoms.len() {
                let atom = self.frontier.atoms[position] as usize;
                if self.frontier.words[atom] & chains == 0 {
                    continue;
                }
                self.yielded.visits += self.factors.by_atom[atom].len();
                for &factor in &self.factors.by_atom[atom] {
                    let factor = factor as usize;
                    if std::mem::replace(&mut self.marks.reached_at[factor], self.marks.pass)
                        == self.marks.pass
                    {
                        continue;
                    }
                    if std::mem::replace(&mut self.marks.drawn_at[factor], self.marks.step)
                        != self.marks.step
                    {
                        self.draw_ceiling(simd, factor, uniforms);
                    }
                    let shift = |atom: usize| {
                        flips.words[atom] ^ undoing.map_or(0, |forward| forward.words[atom])
                    };
                    let broken = self.broken(factor, shift) & chains;
                    if broken != 0 {
                        chains &= !self.nominate(factor, broken, plan.ranking, flips);
                    }
                }
            }
        }
        chains
    }

    /// Names the next atom to flip in each broken chain. Returns the chains that have none left.
    fn nominate(&mut self, factor: usize, mut broken: u64, ranking: Key, flips: &Flips) -> u64 {
        let atoms = self.scope(factor).iter().map(|literal| literal.atom());
        self.ranked.clear();
        let candidates = atoms.filter(|&atom| broken & !flips.words[atom] != 0);
        self.ranked.extend(candidates.map(|atom| (ranking.child(atom as u64), atom)));
        self.ranked.sort_unstable();
        for &(_, atom) in &self.ranked {
            self.nominated.add(atom, broken & !flips.words[atom]);
            broken &= flips.words[atom];
        }
        broken
    }

    /// The clauses of a factor exclude each other, so its cost is that of the one violated, or zero.
    /// A cost `c` is over the ceiling `present - ln u` when `u exp(c - present) > 1`.
    #[inline(always)]
    fn draw_ceiling<S: Simd>(&mut self, simd: S, factor: usize, uniforms: &mut Uniforms<S>) {
        let clauses = &self.factors.clauses[factor];
        if !self.is_sliced(factor) {
            for &clause in clauses {
                self.marks.barred[clause as usize] =
                    if self.cost(clause).is_infinite() { !0 } else { 0 };
            }
            self.marks.barred_rest[factor] = 0;
            return;
        }
        let mut relief = Lanes::splat(simd, 0.0);
        for &clause in clauses {
            relief.set_where(self.violated(clause, |_| 0), -self.cost(clause));
        }
        let (draws, one) = (uniforms.next(), Lanes::splat(simd, 1.0));
        let mut rewarded = false;
        for &clause in clauses {
            let mut rise = relief;
            rise.add_where(!0, self.cost(clause));
            self.marks.barred[clause as usize] = one.below(rise.scaled_exp(draws));
            rewarded |= self.cost(clause) < 0.0;
        }
        self.marks.barred_rest[factor] =
            if rewarded { one.below(relief.scaled_exp(draws)) } else { 0 };
    }

    /// The chains in which a factor is over its ceiling, once each atom is flipped by `shift`.
    #[inline(always)]
    fn broken(&self, factor: usize, shift: impl Fn(usize) -> u64 + Copy) -> u64 {
        let (mut broken, mut any) = (0, 0);
        for &clause in &self.factors.clauses[factor] {
            let violated = self.violated(clause, shift);
            broken |= violated & self.marks.barred[clause as usize];
            any |= violated;
        }
        broken | !any & self.marks.barred_rest[factor]
    }

    /// How much the flips raise the log weight of the factors that are not sliced.
    #[inline(always)]
    fn gain<S: Simd>(&mut self, simd: S, flips: &Flips) -> Lanes<S> {
        let mut gain = Lanes::splat(simd, 0.0);
        self.marks.pass += 1;
        for &atom in &flips.atoms {
            for &factor in &self.factors.by_atom[atom as usize] {
                let factor = factor as usize;
                if self.is_sliced(factor)
                    || std::mem::replace(&mut self.marks.reached_at[factor], self.marks.pass)
                        == self.marks.pass
                {
                    continue;
                }
                for &clause in &self.factors.clauses[factor] {
                    let cost = self.cost(clause);
                    if cost.is_finite() {
                        let before = self.violated(clause, |_| 0);
                        let after = self.violated(clause, |atom| flips.words[atom]);
                        gain.add_where(before & !after, cost);
                        gain.add_where(after & !before, -cost);
                    }
                }
            }
        }
        gain
    }

    #[inline(always)]
    fn is_sliced(&self, factor: usize) -> bool {
        self.slicing && self.scope(factor).len() > 1
    }

    #[inline(always)]
    fn scope(&self, factor: usize) -> &'a [Literal] {
        &self.network.clauses[self.factors.clauses[factor][0] as usize]
    }

    #[inline(always)]
    fn cost(&self, clause: u32) -> f32 {
        let cost = self.costs[self.network.clause_classes[clause as usize] as usize];
        (if cost.is_finite() { cost * self.coldness } else { cost }) as f32
    }

    #[inline(always)]
    fn violated(&self, clause: u32, shift: impl Fn(usize) -> u64) -> u64 {
        let constraint = self.network.constraint(clause as usize);
        constraint.falsity(|literal| self.worlds.falsity(literal) ^ shift(literal.atom()))
    }
}
