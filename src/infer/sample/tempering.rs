//! Parallel tempering: each chain has copies at higher temperatures, which cross between modes
//! freely and hand their states down.
//!
//! At inverse temperature `b` every soft cost is multiplied by `b`, and hard clauses stay hard.
//! Neighbouring copies exchange a component's state with probability
//! `min(1, exp((b_cold - b_hot) (E_cold - E_hot)))`, where `E` is the cost of its violated clauses.
//! Even and odd pairs take turns, and the temperatures are spaced for equal rates of rejection
//! (Syed et al., 2022).

use fearless_simd::Simd;
use serde::{Deserialize, Serialize};

use crate::infer::components::Components;
use crate::infer::network::Network;
use crate::infer::worlds::{Worlds, WorldsView};
use crate::math::Rows;
use crate::math::lanes::{LANES, Lanes, vectorized};
use crate::math::random::{Key, Uniforms};

/// Components exchange by themselves: together they would need a far finer ladder.
pub(super) struct Exchange {
    atoms: Rows<u32>,
    clauses: Rows<u32>,
}

/// For each pair of neighbours and each component, the share of chains that did not exchange, summed
/// over the turns; and each pair's turns.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Rejections(Vec<(Vec<f64>, usize)>);

impl Rejections {
    pub fn add(&mut self, other: Self) {
        self.0.resize(other.0.len().max(self.0.len()), Default::default());
        for ((sums, turns), (more, more_turns)) in self.0.iter_mut().zip(other.0) {
            sums.resize(more.len().max(sums.len()), 0.0);
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
            *turns += more_turns;
        }
    }

    /// For each pair, the rate of its worst component.
    pub fn rates(&self) -> Vec<f64> {
        self.0
            .iter()
            .map(|(sums, turns)| sums.iter().copied().fold(0.0, f64::max) / (*turns).max(1) as f64)
            .collect()
    }
}

impl Exchange {
    pub fn new(network: &Network) -> Self {
        let Components { atoms, clauses, .. } = Components::new(network);
        Self { atoms, clauses }
    }

    /// One turn, for the pairs of one parity among a word's `copies`.
    pub fn turn(
        &self,
        (network, costs): (&Network, &[f64]),
        (ladder, copies): (&[f64], &[Worlds]),
        parity: usize,
        key: Key,
        rejections: &mut Rejections,
    ) {
        rejections.0.resize(ladder.len() - 1, (vec![0.0; self.atoms.len()], 0));
        vectorized!(simd => {
            let mut uniforms = Uniforms::new(simd, key);
            for pair in (parity..ladder.len() - 1).step_by(2) {
                let [cold, hot] = [copies[pair].view(), copies[pair + 1].view()];
                let (sums, turns) = &mut rejections.0[pair];
                *turns += 1;
                for ((atoms, clauses), sum) in self.atoms.iter().zip(self.clauses.iter()).zip(sums) {
                    let gap = Lanes::splat(simd, (ladder[pair] - ladder[pair + 1]) as f32);
                    let odds = (excess(simd, network, costs, clauses, [cold, hot]) * gap).scaled_exp(Lanes::splat(simd, 1.0));
                    let exchanging = uniforms.next().below(odds);
                    *sum += f64::from(exchanging.count_zeros()) / LANES as f64;
                    for atom in atoms.iter().map(|&atom| atom as usize) {
                        let differ = (cold.truth(atom) ^ hot.truth(atom)) & exchanging;
                        cold.set(atom, cold.truth(atom) ^ differ);
                        hot.set(atom, hot.truth(atom) ^ differ);
                    }
                }
            }
        });
    }
}

/// How much more these clauses cost in the first worlds than in the second.
#[inline(always)]
fn excess<S: Simd>(
    simd: S,
    network: &Network,
    costs: &[f64],
    clauses: &[u32],
    worlds: [WorldsView; 2],
) -> Lanes<S> {
    let mut excess = Lanes::splat(simd, 0.0);
    for row in clauses.iter().map(|&row| row as usize) {
        let cost = costs[network.clause_classes[row] as usize] as f32;
        if cost.is_finite() {
            let constraint = network.constraint(row);
            let first = constraint.falsity(|literal| worlds[0].falsity(literal));
            let second = constraint.falsity(|literal| worlds[1].falsity(literal));
            excess.add_where(first & !second, cost);
            excess.add_where(second & !first, -cost);
        }
    }
    excess
}
