//! Gibbs sampling of 64 chains at once.
//!
//! An atom decides a clause in the chains where all the clause's other literals are false, so
//!
//! `logit P(atom | rest) = sum over the clauses it decides of ±cost`,
//!
//! with a plus where the literal is positive. Those chains are an AND of the other literals' words.

use std::ops::Range;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::schedule::Schedule;
use crate::infer::network::{Literal, Network};
use crate::infer::worlds::{Worlds, WorldsView};
use crate::math::Rows;
use crate::math::lanes::{Lanes, TALLY_LIMIT, quarters, vectorized};
use crate::math::random::{Key, Uniforms};

/// From this many clauses of one class, counting them in bytes beats adding each one's cost.
const TALLY_FROM: usize = 4;
/// A cost or a bias of this size, met by an equal force the other way, holds an atom in place for
/// dozens of sweeps.
const LOCKING_COST: f32 = 4.0;

/// An atom's conditional probabilities summed over sweeps, for 16 groups of four chains.
pub(super) type Beliefs = [[f64; 8]; 2];

/// Clauses of one class and length, in which an atom has one sign.
#[derive(Clone, Copy)]
struct Group {
    /// `2 * class + 1` if the atom's literal is positive, `2 * class` if not.
    signed_class: u32,
    /// The other literals in each clause.
    others: u32,
    clauses: u32,
}

/// One chunk's atoms, laid out in the order in which a sweep reads them.
#[derive(Default)]
struct Chunk {
    atoms: Range<usize>,
    /// Signed classes of each atom's soft unit clauses.
    units: Rows<u32>,
    groups: Rows<Group>,
    literals: Vec<Literal>,
    /// The log odds from the unit clauses, at the current weights.
    biases: Vec<f32>,
}

pub(super) struct Gibbs {
    stages: Vec<Vec<Chunk>>,
    /// For each signed class, what deciding one of its clauses adds to the log odds.
    pulls: Vec<f32>,
}

impl Gibbs {
    pub fn new(network: &Network, schedule: &Schedule) -> Self {
        let occurrences = network.occurrences();
        let compile = |atoms: &Range<usize>| Chunk::new(network, &occurrences, atoms.clone());
        let stages = schedule.stages.iter().filter(|chunks| !chunks.is_empty());
        let stages = stages.map(|chunks| chunks.par_iter().map(compile).collect()).collect();
        Self { stages, pulls: Vec::new() }
    }

    pub fn set_costs(&mut self, costs: &[f64]) {
        let pulls: Vec<f64> = costs.iter().flat_map(|&cost| [-cost, cost]).collect();
        let bias =
            |units: &[u32]| units.iter().map(|&unit| pulls[unit as usize]).sum::<f64>() as f32;
        for chunk in self.stages.iter_mut().flatten() {
            chunk.biases = chunk.units.iter().map(bias).collect();
        }
        self.pulls = pulls.iter().map(|&pull| pull as f32).collect();
    }

    /// The atoms that hard or heavy clauses pull both ways, which flips of one atom can hardly move.
    pub fn locked_atoms(&self) -> impl Iterator<Item = usize> {
        self.stages.iter().flatten().flat_map(move |chunk| {
            let is_locked = move |atom: &usize| {
                let local = atom - chunk.atoms.start;
                let groups = chunk.groups[local].iter().filter(|group| group.others > 0);
                let pulls = groups.map(|group| self.pulls[group.signed_class as usize]);
                let all = pulls.chain([chunk.biases[local]]);
                all.clone().any(|pull| pull >= LOCKING_COST)
                    && all.clone().any(|pull| pull <= -LOCKING_COST)
            };
            chunk.atoms.clone().filter(is_locked)
        })
    }

    /// Updates every atom once. `beliefs` has an entry for every atom, or is empty.
    pub fn sweep(&self, worlds: &Worlds, key: Key, mut beliefs: &mut [Beliefs]) {
        let run = |(chunk, beliefs): (&Chunk, &mut [Beliefs])| {
            let key = key.child(chunk.atoms.start as u64);
            vectorized!(simd => chunk.update(simd, &self.pulls, worlds.view(), key, beliefs));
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

impl Chunk {
    fn new(network: &Network, occurrences: &Rows<u32>, atoms: Range<usize>) -> Self {
        let mut chunk = Self { atoms: atoms.clone(), ..Self::default() };
        let (mut entries, mut units, mut groups) = (Vec::new(), Vec::new(), Vec::new());
        for atom in atoms {
            entries.clear();
            for &clause in &occurrences[atom] {
                let literals = &network.clauses[clause as usize];
                let class = network.clause_classes[clause as usize];
                let positive = literals.contains(&Literal::new(atom, true));
                let signed_class = 2 * class + u32::from(positive);
                if literals.len() == 1 && !network.classes[class as usize].is_hard() {
                    units.push(signed_class);
                } else {
                    entries.push(((literals.len() as u32 - 1, signed_class), literals));
                }
            }
            entries.sort_by_key(|entry| entry.0);
            let alike = entries.chunk_by(|left, right| left.0 == right.0);
            for group in alike.flat_map(|entries| entries.chunks(TALLY_LIMIT)) {
                let (others, signed_class) = group[0].0;
                groups.push(Group { signed_class, others, clauses: group.len() as u32 });
                for (_, literals) in group {
                    chunk.literals.extend(literals.iter().filter(|literal| literal.atom() != atom));
                }
            }
            chunk.units.push(units.drain(..));
            chunk.groups.push(groups.drain(..));
        }
        chunk
    }

    #[inline(always)]
    fn update<S: Simd>(
        &self,
        simd: S,
        pulls: &[f32],
        worlds: WorldsView,
        key: Key,
        beliefs: &mut [Beliefs],
    ) {
        let mut uniforms = Uniforms::new(simd, key);
        let mut rest = self.literals.as_slice();
        for (local, (groups, &bias)) in self.groups.iter().zip(&self.biases).enumerate() {
            let mut logits = Lanes::splat(simd, bias);
            let (mut forced_false, mut forced_true) = (0, 0);
            for group in groups {
                let (others, pull) = (group.others as usize, pulls[group.signed_class as usize]);
                let literals;
                (literals, rest) = rest.split_at(others * group.clauses as usize);
                if pull.is_infinite() {
                    let mut decided = if others == 0 { !0 } else { 0 };
                    worlds.for_each_run(literals, others.max(1), |word| decided |= word);
                    forced_true |= if pull > 0.0 { decided } else { 0 };
                    forced_false |= if pull < 0.0 { decided } else { 0 };
                } else if group.clauses as usize >= TALLY_FROM {
                    logits.add_counts(worlds.tally(simd, literals, others), pull);
                } else {
                    worlds.for_each_run(
                        literals,
                        others,
                        #[inline(always)]
                        |word| logits.add_where(word, pull),
                    );
                }
            }
            let chances = logits.sigmoid();
            let truth = uniforms.next().below(chances) & !forced_false | forced_true;
            worlds.set(self.atoms.start + local, truth);

            if let Some(sums) = beliefs.get_mut(local) {
                // Only a hard clause may make a belief certain; rounding may not.
                let mut chances = Lanes(quarters!(at => chances.0[at].min(1.0 - f32::EPSILON)));
                chances.set_where(forced_false, 0.0);
                chances.set_where(forced_true, 1.0);
                let (low, high) = chances.fold().widen();
                *sums = [
                    *(f64x8::load_array(simd, sums[0]) + low),
                    *(f64x8::load_array(simd, sums[1]) + high),
                ];
            }
        }
    }
}
