//! Gibbs sampling of 64 chains at once.
//!
//! An atom decides a clause in the chains where all the clause's other literals are false, so
//!
//! `logit P(atom | rest) = sum over the clauses it decides of ±cost`,
//!
//! with a plus where the literal is positive. Those chains are an AND of the other literals' words.
//! With all atoms of an exactly-one block false, their logits are the scores of a softmax.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::chunk::{Chunk, LongClauses, Rare};
use super::schedule::Schedule;
use crate::infer::literal::Literal;
use crate::infer::network::Network;
use crate::infer::worlds::{Worlds, WorldsView};
use crate::math::lanes::{Lanes, quarters, vectorized};
use crate::math::random::{Key, Uniforms};

/// From this many clauses of one class, counting them in bytes beats adding each one's cost.
const TALLY_FROM: usize = 4;

/// With this many atoms a word's worlds take much of the last cache. The words of the next
/// [`FETCHED`] literals are then read ahead in a tight loop, which has many misses in flight at once.
pub(super) const UNCACHED_ATOMS: usize = 500_000;
const FETCHED: usize = 256;

/// An atom's conditional probabilities summed over sweeps, for 16 groups of four chains.
pub(super) type Beliefs = [[f64; 8]; 2];

pub(super) struct Gibbs {
    stages: Vec<Vec<Chunk>>,
    long: LongClauses,
    /// For each signed class, what deciding one of its clauses adds to the log odds.
    pulls: Vec<f32>,
}

impl Gibbs {
    pub fn new(network: &Network, schedule: &Schedule) -> Self {
        let (occurrences, long) = (network.occurrences(), LongClauses::new(network));
        let compile = |sites: &std::ops::Range<usize>| {
            Chunk::new(network, &occurrences, &long, &schedule.sites[sites.start..=sites.end])
        };
        let stages = schedule.stages.iter().filter(|chunks| !chunks.is_empty());
        let stages = stages.map(|chunks| chunks.par_iter().map(compile).collect()).collect();
        Self { stages, long, pulls: Vec::new() }
    }

    pub fn set_costs(&mut self, costs: &[f64]) {
        let pulls: Vec<f64> = costs.iter().flat_map(|&cost| [-cost, cost]).collect();
        self.stages.iter_mut().flatten().for_each(|chunk| chunk.set_biases(&pulls));
        self.pulls = pulls.iter().map(|&pull| pull as f32).collect();
    }

    /// The atoms that hard or heavy clauses pull both ways, which updates of one site can hardly move.
    pub fn locked_atoms(&self) -> impl Iterator<Item = usize> {
        self.stages.iter().flatten().flat_map(|chunk| chunk.locked_atoms(&self.pulls))
    }

    /// Updates every atom once, with soft costs multiplied by `coldness`. `beliefs` has an entry for
    /// every atom, or is empty.
    pub fn sweep(
        &self,
        network: &Network,
        (worlds, coldness): (&Worlds, f64),
        key: Key,
        mut beliefs: &mut [Beliefs],
    ) {
        let slots = self.long.suffixes(network, worlds.view());
        let run = |(chunk, beliefs): (&Chunk, &mut [Beliefs])| {
            let (pulls, worlds, unread) = (&self.pulls, worlds.view(), &chunk.literals);
            let unfetched = if network.atom_count >= UNCACHED_ATOMS { &unread[..] } else { &[] };
            let mut pass = Pass {
                network,
                chunk,
                pulls,
                coldness: coldness as f32,
                worlds,
                slots: &slots,
                unread,
                unfetched,
            };
            vectorized!(simd => pass.run(simd, key.child(chunk.atoms.start as u64), beliefs));
        };
        for stage in &self.stages {
            let tasks = stage.iter().map(|chunk| {
                (chunk, beliefs.split_off_mut(..chunk.atoms.len()).unwrap_or_default())
            });
            if stage.len() == 1 {
                tasks.for_each(run);
            } else {
                tasks.collect::<Vec<_>>().into_par_iter().for_each(run);
            }
        }
    }
}

/// What making an atom true does, as against leaving it false.
#[derive(Clone, Copy)]
struct Effect<S: Simd> {
    logits: Lanes<S>,
    /// The hard clauses that it mends less those that it breaks, if it is in any.
    mended: Option<Lanes<S>>,
}

impl<S: Simd> Effect<S> {
    #[inline(always)]
    fn add(&mut self, simd: S, chains: u64, pull: f32) {
        if pull.is_finite() {
            self.logits.add_where(chains, pull);
        } else {
            self.mended.get_or_insert(Lanes::splat(simd, 0.0)).add_where(chains, pull.signum());
        }
    }
}

/// One chunk's part of a sweep. Its atoms are numbered from zero.
struct Pass<'a> {
    network: &'a Network,
    chunk: &'a Chunk,
    pulls: &'a [f32],
    coldness: f32,
    worlds: WorldsView<'a>,
    slots: &'a [AtomicU64],
    unread: &'a [Literal],
    unfetched: &'a [Literal],
}

impl Pass<'_> {
    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S, key: Key, beliefs: &mut [Beliefs]) {
        let (mut uniforms, mut effects) = (Uniforms::new(simd, key), Vec::new());
        let mut next = 0;
        let end = self.chunk.atoms.len();
        for block in self.chunk.blocks.iter().cloned().chain(std::iter::once(end..end)) {
            for atom in next..block.start {
                self.update_atom(simd, atom, uniforms.next(), beliefs.get_mut(atom));
            }
            next = block.end;
            if !block.is_empty() {
                self.update_block(simd, block, uniforms.next(), beliefs, &mut effects);
            }
        }
    }

    #[inline(always)]
    fn update_atom<S: Simd>(
        &mut self,
        simd: S,
        atom: usize,
        draws: Lanes<S>,
        beliefs: Option<&mut Beliefs>,
    ) {
        let Effect { logits, mended } = self.effect(simd, atom);
        let (mut chances, zero) = (logits.sigmoid(), Lanes::splat(simd, 0.0));
        let (forced_false, forced_true) = match mended {
            Some(mended) => (mended.below(zero), zero.below(mended)),
            None => (0, 0),
        };
        let truth = draws.below(chances) & !forced_false | forced_true;
        self.worlds.set(self.chunk.atoms.start + atom, truth);
        for rare in self.chunk.rare(atom) {
            if let Rare::Long { slot, signed_class } = *rare {
                let falsity = if signed_class & 1 == 1 { !truth } else { truth };
                let before = self.slots[slot as usize - 1].load(Relaxed);
                self.slots[slot as usize].store(before & falsity, Relaxed);
            }
        }
        if let Some(sums) = beliefs {
            chances.set_where(forced_false, 0.0);
            believe(sums, chances, forced_true);
        }
    }

    #[inline(always)]
    fn update_block<S: Simd>(
        &mut self,
        simd: S,
        block: std::ops::Range<usize>,
        draws: Lanes<S>,
        beliefs: &mut [Beliefs],
        effects: &mut Vec<Effect<S>>,
    ) {
        let first = self.chunk.atoms.start;
        block.clone().for_each(|atom| self.worlds.set(first + atom, 0));
        effects.clear();
        let (zero, lowest) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, f32::MIN));
        // The atom that was true breaks no hard clause, so the choices allowed are those that mend most.
        let (mut most_mended, mut highest, mut total) = (lowest, lowest, zero);
        for atom in block.clone() {
            let effect = self.effect(simd, atom);
            most_mended = most_mended.max(effect.mended.unwrap_or(zero));
            effects.push(effect);
        }
        let (mut allowed_some, mut allowed_several) = (0, 0);
        for Effect { logits, mended } in effects.iter_mut() {
            let barred = mended.unwrap_or(zero).below(most_mended);
            allowed_several |= allowed_some & !barred;
            allowed_some |= !barred;
            logits.set_where(barred, f32::MIN);
            highest = highest.max(*logits);
        }
        for Effect { logits, mended } in effects.iter_mut() {
            *logits = (*logits - highest).scaled_exp(Lanes::splat(simd, 1.0));
            logits.set_where(mended.unwrap_or(zero).below(most_mended), 0.0);
            total = total + *logits;
        }
        // The running sum ends at exactly `total`, and the level is below that.
        let (level, scale, mut sum, mut chosen) = (draws * total, total.recip(), zero, 0);
        for (atom, Effect { logits: masses, .. }) in block.zip(effects.iter()) {
            sum = sum + *masses;
            let possible = zero.below(*masses);
            let truth = !sum.below(level) & possible & !chosen;
            chosen |= truth;
            self.worlds.set(first + atom, truth);
            if let Some(sums) = beliefs.get_mut(atom) {
                believe(sums, *masses * scale, possible & !allowed_several);
            }
        }
    }

    /// Atoms must come in order, since this reads on in the chunk's literals.
    #[inline(always)]
    fn effect<S: Simd>(&mut self, simd: S, atom: usize) -> Effect<S> {
        let Self { chunk, pulls, worlds, .. } = *self;
        if self.unread.len() < self.unfetched.len() + FETCHED / 4 {
            let ahead =
                self.unfetched.split_off(..FETCHED.min(self.unfetched.len())).unwrap_or_default();
            std::hint::black_box(worlds.all_false(ahead));
        }
        let mut effect = Effect { logits: Lanes::splat(simd, chunk.biases[atom]), mended: None };
        for group in &chunk.groups[atom] {
            let (others, pull) = (group.others as usize, pulls[group.signed_class as usize]);
            let literals;
            (literals, self.unread) = self.unread.split_at(others * group.clauses as usize);
            if pull.is_infinite() {
                let mended = effect.mended.get_or_insert(Lanes::splat(simd, 0.0));
                match others {
                    0 => mended.add_where(!0, pull.signum()),
                    _ => mended.add_counts(worlds.tally(simd, literals, others), pull.signum()),
                }
            } else if group.clauses as usize >= TALLY_FROM {
                effect.logits.add_counts(worlds.tally(simd, literals, others), pull);
            } else {
                worlds.for_each_run(
                    literals,
                    others,
                    #[inline(always)]
                    |word| effect.logits.add_where(word, pull),
                );
            }
        }
        for rare in chunk.rare(atom) {
            match *rare {
                Rare::Long { slot, signed_class } => {
                    let word = |slot: u32| self.slots[slot as usize].load(Relaxed);
                    effect.add(simd, word(slot - 1) & word(slot), pulls[signed_class as usize]);
                }
                Rare::Circuit { row, signed_class } => {
                    let [without, with] = self.falsities(row as usize, chunk.atoms.start + atom);
                    effect.add(simd, without & !with, pulls[signed_class as usize]);
                    effect.add(simd, with & !without, -pulls[signed_class as usize]);
                }
            }
        }
        effect.logits = effect.logits * Lanes::splat(simd, self.coldness);
        effect
    }

    /// The chains that would violate a row with an atom false, and with it true. The atom is left as it was.
    fn falsities(&self, row: usize, atom: usize) -> [u64; 2] {
        let before = self.worlds.truth(atom);
        let words = [0, !0].map(|truth| {
            self.worlds.set(atom, truth);
            self.network.constraint(row).falsity(|literal| self.worlds.falsity(literal))
        });
        self.worlds.set(atom, before);
        words
    }
}

/// Adds each chain's chance to its group's sum. Only in the chains that are `certain`, by a hard
/// clause, may that be one: rounding may not make it so.
#[inline(always)]
fn believe<S: Simd>(sums: &mut Beliefs, chances: Lanes<S>, certain: u64) {
    let mut chances = Lanes(quarters!(at => chances.0[at].min(1.0 - f32::EPSILON)));
    chances.set_where(certain, 1.0);
    let (low, high) = chances.fold().widen();
    *sums = [
        *(f64x8::load_array(low.simd, sums[0]) + low),
        *(f64x8::load_array(low.simd, sums[1]) + high),
    ];
}
