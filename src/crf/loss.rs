//! A corpus's negative log-likelihood: for each instance, `log Z` less the score of its labels.

use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

use super::chain::{Chain, Transitions};
use super::corpus::{Corpus, NODES, PAIRS};
use super::graph::{Scorer, Solver, write_rows};
use super::scoring::{Weights, unpack};
use super::shape::Shape;
use super::wave::{Wave, run_of};
use crate::cluster::{Cluster, Parts, to_bytes};
use crate::math::lanes::vectorized;
use crate::math::real::{Aligned, Real};
use crate::optim::{Chains, Objective, Stochastic};

/// The most residuals in one wave. Larger waves touch each rare feature fewer times; smaller ones stay
/// in the cache between their two phases.
const WAVE_RESIDUALS: usize = 3 << 18;

pub(crate) struct Loss<'a, F> {
    shape: &'a Shape,
    corpus: &'a Corpus,
    /// One for each graph. Empty for chains.
    solvers: &'a [Solver],
    /// What a total covers: the whole corpus once it is first evaluated, unless it is restricted.
    waves: Option<Vec<Wave<F>>>,
    /// By layer.
    residuals: Vec<Aligned<F>>,
    converted: Vec<F>,
    unpacked: Aligned<F>,
    /// Zeroed arrays with an entry for each feature, which threads borrow to build waves.
    scratch: Mutex<Vec<Vec<u32>>>,
    cluster: Cluster,
}

impl<'a, F: Real> Loss<'a, F> {
    pub(super) fn new(shape: &'a Shape, corpus: &'a Corpus, solvers: &'a [Solver]) -> Self {
        let residuals = shape.tables.iter().map(|_| Aligned::default()).collect();
        Self {
            shape,
            corpus,
            solvers,
            waves: None,
            residuals,
            converted: Vec::new(),
            unpacked: Aligned::default(),
            scratch: Mutex::default(),
            cluster: Cluster::default(),
        }
    }

    /// With the other ranks' instances added to [`Self::total`].
    pub(super) fn across(self, cluster: &Cluster) -> Self {
        Self { cluster: cluster.clone(), ..self }
    }

    fn wave(&self, instances: Vec<u32>) -> Wave<F> {
        let mut scratch =
            self.scratch.lock().ok().and_then(|mut spare| spare.pop()).unwrap_or_default();
        let wave = Wave::new(self.corpus, &self.shape.tables, instances, &mut scratch);
        if let Ok(mut spare) = self.scratch.lock() {
            spare.push(scratch);
        }
        wave
    }

    /// An instance's padded residuals in one layer.
    fn residual_count(&self, strides: &[usize], layer: usize, instance: usize) -> usize {
        self.corpus.layers[layer].sites(instance).len() * strides[layer]
    }

    fn strides(&self) -> Vec<usize> {
        self.shape.tables.iter().map(|table| F::padded(table.width)).collect()
    }

    /// Makes [`Self::total`] cover just these instances.
    pub(super) fn restrict(&mut self, instances: &[usize]) {
        self.waves = Some(self.waves_of(instances, &self.strides()));
    }

    fn waves_of(&self, instances: &[usize], strides: &[usize]) -> Vec<Wave<F>> {
        let size = |&instance: &usize| {
            (0..strides.len()).map(move |layer| self.residual_count(strides, layer, instance))
        };
        if instances.is_empty() {
            return Vec::new();
        } else if instances.len() == 1
            || instances.iter().flat_map(size).sum::<usize>() <= WAVE_RESIDUALS
        {
            return vec![self.wave(instances.iter().map(|&instance| instance as u32).collect())];
        }
        let half = |half| {
            self.waves_of(run_of(self.corpus, &self.shape.tables, instances, half, 2), strides)
        };
        (0..2).into_par_iter().flat_map_iter(half).collect()
    }

    /// Adds to each gradient what the matching residuals of one graph give.
    pub(super) fn spread(
        &self,
        instance: usize,
        residuals: &[Vec<f64>],
        gradients: &mut [Vec<f64>],
    ) {
        let (wave, strides) = (self.wave(vec![instance as u32]), self.strides());
        let mut buffers: Vec<Aligned<F>> = strides.iter().map(|_| Aligned::default()).collect();
        for (layer, buffer) in buffers.iter_mut().enumerate() {
            buffer.resize(self.residual_count(&strides, layer, instance));
        }
        for (residuals, gradient) in residuals.iter().zip(gradients) {
            let mut rows: Vec<&mut [F]> = buffers.iter_mut().map(|buffer| &mut **buffer).collect();
            write_rows(self.shape, self.corpus, residuals, &mut rows);
            for ((index, table), rows) in wave.indexes.iter().zip(&self.shape.tables).zip(&buffers)
            {
                index.gather(table, rows, gradient);
            }
        }
    }

    /// The loss unless it was sampled. Overwrites `gradient`.
    pub fn total(&mut self, weights: &[f64], gradient: &mut [f64]) -> Option<f64> {
        let loss = self.own_total(weights, gradient);
        self.cluster.sum(gradient);
        self.cluster.known_total(loss)
    }

    /// The same, over this rank's instances.
    fn own_total(&mut self, weights: &[f64], gradient: &mut [f64]) -> Option<f64> {
        if self.waves.is_none() {
            self.restrict(&Vec::from_iter(0..self.corpus.len()));
        }
        gradient.par_chunks_mut(1 << 15).for_each(|block| block.fill(0.0));
        let (waves, mut spare) =
            (self.waves.take().unwrap_or_default(), std::mem::take(&mut self.converted));
        let weights = F::converted(weights, &mut spare);
        let (transitions, mut unpacked) =
            (Transitions::new(self.shape, weights), std::mem::take(&mut self.unpacked));
        unpack(&self.shape.tables[NODES], weights, &mut unpacked);
        let weights = Weights { packed: weights, unpacked: &unpacked };
        let losses: Vec<_> =
            waves.iter().map(|wave| self.add_wave(wave, weights, &transitions, gradient)).collect();
        (self.waves, self.converted, self.unpacked) = (Some(waves), spare, unpacked);
        losses.into_iter().sum()
    }

    fn add_wave(
        &mut self,
        wave: &Wave<F>,
        weights: Weights<F>,
        transitions: &Transitions<F>,
        gradient: &mut [f64],
    ) -> Option<f64> {
        let (strides, mut residuals) = (self.strides(), std::mem::take(&mut self.residuals));
        for ((buffer, index), stride) in residuals.iter_mut().zip(&wave.indexes).zip(&strides) {
            buffer.resize(index.site_count * stride);
        }
        let mut rest: Vec<&mut [F]> = residuals.iter_mut().map(|buffer| &mut **buffer).collect();
        let share = |task: &Range<usize>| {
            let instances = &wave.instances[task.clone()];
            (instances, self.take_rows(&strides, instances, &mut rest))
        };
        let tasks: Vec<_> = wave.tasks.iter().map(share).collect();
        let run =
            |(instances, rows)| self.run_task(&strides, instances, rows, weights, transitions);
        let results: Vec<(Option<f64>, Vec<f64>)> = tasks.into_par_iter().map(run).collect();

        for ((index, table), buffer) in wave.indexes.iter().zip(&self.shape.tables).zip(&residuals)
        {
            index.gather(table, buffer, gradient);
        }
        self.residuals = residuals;
        let (losses, pair_slopes): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        let totals = pair_slopes.into_iter().filter(|slopes| !slopes.is_empty()).reduce(
            |mut totals, slopes| {
                totals.iter_mut().zip(slopes).for_each(|(total, slope)| *total += slope);
                totals
            },
        );
        if let Some(totals) = totals {
            self.shape
                .transition_weights()
                .for_each(|(weight, pair)| gradient[weight] += totals[pair]);
        }
        losses.into_iter().sum()
    }

    /// Splits these instances' rows off the front of each layer's.
    fn take_rows<'r>(
        &self,
        strides: &[usize],
        instances: &[u32],
        rest: &mut [&'r mut [F]],
    ) -> Vec<&'r mut [F]> {
        let take = |(layer, rest): (usize, &mut &'r mut [F])| {
            let count: usize = instances
                .iter()
                .map(|&instance| self.residual_count(strides, layer, instance as usize))
                .sum();
            rest.split_off_mut(..count).unwrap_or_default()
        };
        rest.iter_mut().enumerate().map(take).collect()
    }

    /// Writes these instances' residuals. Returns their loss, and the plain transitions' gradient.
    fn run_task(
        &self,
        strides: &[usize],
        instances: &[u32],
        mut rows: Vec<&mut [F]>,
        weights: Weights<F>,
        transitions: &Transitions<F>,
    ) -> (Option<f64>, Vec<f64>) {
        let Self { shape, corpus, solvers, .. } = *self;
        if !solvers.is_empty() {
            let loss = |&instance: &u32| {
                let mut rows = self.take_rows(strides, &[instance], &mut rows);
                solvers[instance as usize].loss(
                    Scorer { shape, corpus, weights: weights.packed },
                    instance as usize,
                    &mut rows,
                )
            };
            let losses: Vec<Option<f64>> = instances.iter().map(loss).collect();
            return (losses.into_iter().sum(), Vec::new());
        }
        let (mut chain, mut loss) = (Chain::new(shape, corpus, weights, transitions), 0.0);
        vectorized!(simd => for &instance in instances {
            let [nodes, pairs] = [NODES, PAIRS].map(|layer| {
                rows[layer].split_off_mut(..self.residual_count(strides, layer, instance as usize)).unwrap_or_default()
            });
            loss += chain.loss(simd, instance as usize, nodes, pairs);
        });
        (Some(loss), chain.transition_gradient())
    }
}

/// Only where no graph is sampled.
impl<F: Real> Objective for Loss<'_, F> {
    fn evaluate(&mut self, weights: &[f64], gradient: &mut [f64]) -> f64 {
        self.total(weights, gradient).unwrap_or(f64::NAN)
    }

    fn evaluate_part(&mut self, weights: &[f64], gradient: &mut [f64], parts: &Parts) -> f64 {
        let loss = self.own_total(weights, gradient);
        parts.sum(gradient);
        self.cluster.known_total(loss).unwrap_or(f64::NAN)
    }

    fn resolution(&self) -> f64 {
        if size_of::<F>() < size_of::<f64>() { 1e-6 } else { 1e-10 }
    }
}

impl Chains for Loss<'_, f64> {
    fn saved(&self) -> Vec<u8> {
        to_bytes(&Vec::from_iter(self.solvers.iter().map(|solver| solver.sampler.saved())))
    }

    fn restore(&mut self, saved: &[u8]) {
        let saved: Vec<_> = postcard::from_bytes(saved).unwrap_or_default();
        self.solvers
            .iter()
            .zip(saved)
            .for_each(|(solver, saved)| solver.sampler.restore(&solver.graph, saved));
    }
}

impl Stochastic for Loss<'_, f64> {
    type Batch = Wave<f64>;

    fn instance_count(&self) -> usize {
        self.corpus.len()
    }

    fn batch(&self, instances: &[u32]) -> Wave<f64> {
        self.wave(instances.to_vec())
    }

    fn touched(&self, wave: &Wave<f64>) -> impl Iterator<Item = Range<usize>> {
        let layers = wave.indexes.iter().zip(&self.shape.tables);
        let features = layers.flat_map(|(index, table)| {
            index.features.iter().map(|&feature| table.weights_of(feature as usize))
        });
        let transitions = &self.shape.transitions;
        features
            .chain((0..transitions.feature_count()).map(|feature| transitions.weights_of(feature)))
    }

    fn accumulate(
        &mut self,
        wave: &Wave<f64>,
        weights: &[f64],
        gradient: &mut [f64],
    ) -> Option<f64> {
        self.add_wave(
            wave,
            Weights::packed(weights),
            &Transitions::new(self.shape, weights),
            gradient,
        )
    }

    /// The inverse of an instance's mean sum of squared feature values, which is about its curvature.
    fn safe_rate(&mut self, _: &[f64]) -> f64 {
        let squares = self.corpus.layers.iter().map(|layer| match layer.values.is_empty() {
            true => layer.features.items().len() as f64,
            false => layer.values.iter().map(|value| value * value).sum(),
        });
        let heaviest = self.corpus.weights.iter().copied().fold(1.0, f64::max);
        let mut totals = [self.corpus.len() as f64, squares.sum()];
        self.cluster.sum(&mut totals);
        4.0 * totals[0] / (heaviest * totals[1]).max(1.0)
    }
}
