//! Expectations over a whole network: exact on the components where that is cheap, sampled on the
//! rest, and added up in a fixed order.

use rayon::prelude::*;

use super::diagnostics::Diagnostics;
use super::estimate::Estimate;
use super::method::{Layout, Method};
use super::network::Network;
use super::partition::Partition;
use super::plan::{ExactPart, Obstacle};
use super::sample::{Effort, Labour, SavedShard, Shard, Start};
use super::satisfy;
use crate::math::lanes::LANES;
use crate::math::linear::{add_scaled, dot};
use crate::math::random::Key;
use crate::math::{Curvature, Purpose, block_length};

/// Words of persistent chains in training.
const TRAINING_WORDS: usize = 4;
/// A step of training samples for at least this much work, about in nanoseconds, or for
/// [`MOST_WINDOWS`] windows. Small models so get precise weights at no cost that anyone notices.
const STEP_WORK: usize = 20_000_000;
const MOST_WINDOWS: usize = 16;
/// Every word pays for its own burn-in, so a further word must earn this many sweeps.
const SWEEPS_PER_WORD: u64 = 256;
const MOST_WORDS: u64 = 64;
/// Fewer exact components than this are not worth a task.
const LEAST_PARTS: usize = 16;

/// Moments of the features `v` that [`Network`] defines.
pub(crate) struct Moments {
    /// `log sum of exp(-w.v)` over all worlds, if nothing was sampled.
    pub log_partition: Option<f64>,
    pub means: Vec<f64>,
    /// Vectors that are distributed like the error in `means`. None if nothing was sampled.
    pub noise: Vec<Vec<f64>>,
    pub standard_errors: Vec<f64>,
    pub covariance: Option<Curvature>,
    /// None if nothing was sampled.
    pub diagnostics: Option<Diagnostics>,
    /// Whether a step of training can rest on them.
    pub is_usable: bool,
}

pub(crate) struct Engine {
    atom_count: usize,
    weight_count: usize,
    exact: Vec<ExactPart>,
    shards: Vec<Shard>,
    layout: Layout,
    key: Key,
}

impl Engine {
    /// Succeeds if some world satisfies the hard clauses.
    pub fn check(network: &Network) -> Result<(), Obstacle> {
        satisfy::check(network).map_err(Obstacle::Unsatisfiable)
    }

    pub fn new(network: Network, method: Method, key: Key) -> Result<Self, Obstacle> {
        Self::check(&network)?;
        let (atom_count, weight_count) = (network.atom_count, network.weight_count);
        let Partition { exact, shards, layout } = Partition::new(network, method, key.child(0))?;
        Ok(Self { atom_count, weight_count, exact, shards, layout, key: key.child(1) })
    }

    pub fn is_exact(&self) -> bool {
        self.shards.is_empty()
    }

    /// How the network was divided, and which sampler its chains use at these weights.
    pub fn layout(&mut self, weights: &[f64]) -> Layout {
        self.shards.par_iter_mut().for_each(|shard| shard.set_weights(weights));
        Layout { mc_sat: self.shards.iter().any(Shard::uses_mc_sat), ..self.layout }
    }

    pub fn labour(&self) -> Labour {
        let shards = || self.shards.iter().map(Shard::labour);
        Labour {
            updates: shards().map(|shard| shard.updates).sum(),
            moves: shards().map(|shard| shard.moves).sum(),
        }
    }

    /// Gets ready for many calls of [`Self::moments`] with [`Effort::Step`], on persistent chains,
    /// which this many `copies` of the engine share among them.
    pub fn begin_training(&mut self, weights: &[f64], world: Option<&[bool]>, copies: usize) {
        self.exact.par_iter_mut().for_each(|part| part.solver.begin_training());
        self.start(
            weights,
            TRAINING_WORDS.div_ceil(copies).max(2),
            world.map_or(Start::Dispersed, Start::At),
        );
        self.keep_chains();
    }

    /// Marks the chains' states as those to which [`Self::rewind_chains`] returns.
    pub fn keep_chains(&mut self) {
        self.shards.iter_mut().for_each(Shard::save);
    }

    pub fn checkpoint(&self) -> Vec<SavedShard> {
        self.shards.iter().map(Shard::checkpoint).collect()
    }

    pub fn resume(&mut self, saved: Vec<SavedShard>) {
        self.shards.iter_mut().zip(saved).for_each(|(shard, saved)| shard.resume(saved));
    }

    pub fn rewind_chains(&mut self) {
        self.shards.iter_mut().for_each(Shard::restore);
    }

    /// From now on, the chains that did not mix in the last step restart at the data for each.
    pub fn restart_stuck_chains(&mut self, data: &[bool]) {
        let data = data.into();
        self.shards.iter_mut().for_each(|shard| shard.restart_if_stuck(&data));
    }

    /// Roughly the nanoseconds that a step of training now takes on one core.
    pub fn step_work(&self) -> usize {
        self.shards.iter().map(Shard::window_work).sum()
    }

    fn start(&mut self, weights: &[f64], words: usize, start: Start) {
        self.shards.par_iter_mut().for_each(|shard| shard.start(weights, words, start));
    }

    /// The number of chains follows from the samples alone, never from the number of threads.
    fn start_for(&mut self, weights: &[f64], samples: u64) {
        let words = (samples / (SWEEPS_PER_WORD * LANES as u64)).clamp(2, MOST_WORDS);
        self.start(weights, 1 << words.ilog2(), Start::Dispersed);
    }

    /// The covariance is found only if there is a `purpose` for it.
    pub fn moments(
        &mut self,
        weights: &[f64],
        effort: Effort,
        purpose: Option<Purpose>,
    ) -> Moments {
        if let Effort::Samples(samples) = effort {
            self.start_for(weights, samples);
        }
        let weight_count = self.weight_count;
        let zero = || purpose.map(|purpose| Curvature::zero(weight_count, purpose));
        let solve = |parts: &[ExactPart]| {
            let (mut log_partition, mut means, mut covariance) =
                (0.0, vec![0.0; weight_count], zero());
            for part in parts {
                let copies = (part.atoms.len() / part.solver.atom_count()) as f64;
                log_partition +=
                    part.solver.moments(weights, copies, &mut means, covariance.as_mut());
            }
            (log_partition, means, covariance)
        };
        let length = block_length(self.exact.len(), LEAST_PARTS);
        let exact: Vec<_> = self.exact.par_chunks(length).map(solve).collect();

        let work = self.step_work();
        // Only Newton's few long steps, which ask for the covariance, repay more than one window.
        let windows =
            (STEP_WORK / work.max(1)).clamp(1, if purpose.is_some() { MOST_WINDOWS } else { 1 });
        let sample = |shard: &mut Shard| {
            let mut covariance = zero();
            shard.set_weights(weights);
            (shard.features(effort, windows, covariance.as_mut()), covariance)
        };
        let sampled: Vec<_> = self.shards.par_iter_mut().map(sample).collect();

        let mut total = Moments {
            log_partition: self.is_exact().then(|| exact.iter().map(|part| part.0).sum()),
            means: vec![0.0; weight_count],
            noise: Vec::new(),
            standard_errors: vec![0.0; weight_count],
            covariance: zero(),
            diagnostics: sampled
                .iter()
                .map(|(sample, _)| sample.diagnostics)
                .reduce(Diagnostics::worst),
            is_usable: sampled.iter().all(|(sample, _)| sample.is_usable),
        };
        let mut covariances = Vec::new();
        for (_, means, covariance) in exact {
            add_scaled(&mut total.means, 1.0, &means);
            covariances.extend(covariance);
        }
        let mut noise = vec![[0.0; LANES]; if self.is_exact() { 0 } else { weight_count }];
        // An event too rare to have been seen may still add about this much to a mean.
        let unseen = if let Effort::Samples(samples) = effort {
            (samples.max(1) as f64).recip()
        } else {
            0.0
        };
        for (shard, (sample, covariance)) in self.shards.iter().zip(sampled) {
            for (entries, lanes) in shard.basis().iter().zip(&sample.lane_means) {
                let mean = lanes.iter().sum::<f64>() / LANES as f64;
                let errors = lanes.map(|lane| (lane - mean) / (LANES as f64 - 1.0).sqrt());
                for &(weight, scale) in entries {
                    total.means[weight as usize] += scale * mean;
                    add_scaled(&mut noise[weight as usize], scale, &errors);
                    total.standard_errors[weight as usize] = unseen;
                }
            }
            covariances.extend(covariance);
        }
        for (error, lanes) in total.standard_errors.iter_mut().zip(&noise) {
            *error = error.hypot((dot(lanes, lanes) / LANES as f64).sqrt());
        }
        let lanes = 0..if self.is_exact() { 0 } else { LANES };
        total.noise = lanes.map(|lane| noise.iter().map(|errors| errors[lane]).collect()).collect();
        if let Some(sum) = &mut total.covariance {
            covariances.into_iter().for_each(|part| sum.add(part));
        }
        total
    }

    /// Every atom's probability. `progress` is told each share of the sampling as it is done.
    pub fn marginals(
        &mut self,
        weights: &[f64],
        samples: u64,
        progress: &(dyn Fn(f64) + Sync),
    ) -> (Vec<Estimate>, Option<Diagnostics>) {
        let mut estimates = vec![Estimate::default(); self.atom_count];
        let exact: Vec<_> =
            self.exact.par_iter().map(|part| part.solver.marginals(weights)).collect();
        for (part, marginals) in self.exact.iter().zip(exact) {
            for (&atom, &probability) in part.atoms.iter().zip(marginals.iter().cycle()) {
                estimates[atom as usize].probability = probability;
            }
        }

        self.start_for(weights, samples);
        let sample = |shard: &mut Shard| shard.marginals(samples, progress);
        let sampled: Vec<_> = self.shards.par_iter_mut().map(sample).collect();
        for (shard, (marginals, _)) in self.shards.iter().zip(&sampled) {
            shard
                .atoms()
                .iter()
                .zip(marginals)
                .for_each(|(&atom, &estimate)| estimates[atom as usize] = estimate);
        }
        (estimates, sampled.iter().map(|sample| sample.1).reduce(Diagnostics::worst))
    }

    /// Independent worlds, each from a chain of its own.
    pub fn draw(&mut self, weights: &[f64], count: usize) -> (Vec<Vec<bool>>, Option<Diagnostics>) {
        let mut worlds = vec![vec![false; self.atom_count]; count];
        for (part, index) in self.exact.iter().zip(0..) {
            let copies = part.atoms.chunks(part.solver.atom_count());
            let draws = part.solver.draw(weights, count * copies.len(), self.key.child(index));
            let mut draws = draws.chunks(part.solver.atom_count());
            for atoms in copies {
                for (world, draw) in worlds.iter_mut().zip(draws.by_ref().take(count)) {
                    atoms.iter().zip(draw).for_each(|(&atom, &truth)| world[atom as usize] = truth);
                }
            }
        }

        self.start(weights, count.div_ceil(LANES).max(2), Start::Dispersed);
        let mut all = Vec::new();
        for shard in &mut self.shards {
            let atoms = shard.atoms().to_vec();
            let (truth, diagnostics) = shard.draw();
            worlds.par_iter_mut().enumerate().for_each(|(chain, world)| {
                for (local, &atom) in atoms.iter().enumerate() {
                    world[atom as usize] = truth(local, chain / LANES) >> (chain % LANES) & 1 == 1;
                }
            });
            all.push(diagnostics);
        }
        (worlds, all.into_iter().reduce(Diagnostics::worst))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::infer::{ClauseSink, Literal, Owner};

    #[test]
    fn a_request_for_no_samples_gets_one_sweep() {
        let engine = || {
            let mut sink = ClauseSink::new(1);
            sink.add(&mut vec![Literal::new(0, true)], Owner::Weight(0), 1);
            Engine::new(ClauseSink::merge(vec![sink], 1, 1), Method::Gibbs, Key::new(0)).unwrap()
        };
        let weights = [3f64.ln()];
        let (marginals, _) = engine().marginals(&weights, 0, &|_| {});
        assert!((marginals[0].probability - 0.75).abs() < 1e-5, "{marginals:?}");
        let [none, one] = [0, 1].map(|n| engine().moments(&weights, Effort::Samples(n), None));
        assert!(none.means[0] > 0.0);
        assert_eq!((none.means, none.standard_errors), (one.means, one.standard_errors));
    }
}
