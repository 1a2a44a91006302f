//! Mini-batch stochastic gradient descent, and AdaGrad (Duchi, Hazan and Singer, 2011).
//!
//! A step follows its batch's mean gradient plus `1 / N` of the penalty's, for `N` instances. The
//! penalty moves every weight at every step, but in a way that has a closed form. So a weight
//! catches up only when a batch next needs it, and a step costs only what its batch touches.

use std::ops::Range;

use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::objective::{Chains, Penalty};
use crate::cluster::Cluster;
use crate::math::random::Key;

/// Batches are prepared together, on all threads, until they hold this many instances.
const PREPARED_INSTANCES: usize = 512;
/// The automatic rate is tried on at most this many instances.
const TRIAL_INSTANCES: usize = 1000;
/// The automatic schedule halves the rate within this many passes, but of at least this many steps.
const HALVING_PASSES: f64 = 25.0;
const LEAST_STEPS: usize = 16;
/// Where AdaGrad's trials begin: the size of a weight's first step.
const ADAPTIVE_RATE: f64 = 0.25;

/// A loss that is a sum over instances. In a cluster, these are the ones [dealt](Cluster::dealt) to
/// this rank.
pub(crate) trait Stochastic: Chains + Sync {
    type Batch: Send;

    fn instance_count(&self) -> usize;

    fn batch(&self, instances: &[u32]) -> Self::Batch;

    /// The weights that a batch reads, and whose gradient it can change. Any two ranges, of this
    /// batch or another, are the same or share no weight; and none comes twice in a batch.
    fn touched(&self, batch: &Self::Batch) -> impl Iterator<Item = Range<usize>>;

    /// Adds a batch's summed gradient. Returns its summed loss, unless that was sampled.
    fn accumulate(
        &mut self,
        batch: &Self::Batch,
        weights: &[f64],
        gradient: &mut [f64],
    ) -> Option<f64>;

    /// A rate at which plain gradient steps from these weights are stable. It stands in for trials
    /// where the loss is sampled, and otherwise is where they begin.
    fn safe_rate(&mut self, weights: &[f64]) -> f64;
}

/// How the rate `r` falls with the step `k = 1, 2, ...`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Schedule {
    Constant,
    /// `r / (1 + decay k)`
    Inverse,
    /// `r / (1 + sqrt k)`
    InverseSquareRoot,
}

/// What is `None` here is chosen automatically.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Pace {
    pub batch_size: usize,
    pub shuffle: bool,
    pub rate: Option<f64>,
    pub schedule: Option<Schedule>,
    pub decay: Option<f64>,
}

/// The penalty's effect on an untouched weight, from the last time that all were up to date.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Drift {
    /// The product of the steps' `1 - rate l2 / N`, and its inverse.
    shrinkage: f64,
    growth: f64,
    /// The sum of their `rate l1 / N`, each times the growth up to it.
    threshold: f64,
    /// The sum of their rates.
    rates: f64,
}

const NO_DRIFT: Drift = Drift { shrinkage: 1.0, growth: 1.0, threshold: 0.0, rates: 0.0 };

#[derive(Serialize, Deserialize)]
pub(crate) struct Descent {
    pace: Pace,
    /// Divided by the number of instances.
    penalty: Penalty,
    rate: f64,
    steps_per_pass: usize,
    key: Key,
    weights: Vec<f64>,
    gradient: Vec<f64>,
    /// For AdaGrad, each weight's sum of squared gradients. Empty for plain descent.
    squares: Vec<f64>,
    /// For each weight, the entry of `drifts` at which it was last up to date.
    stamps: Vec<u32>,
    drifts: Vec<Drift>,
    steps: u64,
    /// Over all ranks.
    instance_count: usize,
    #[serde(skip)]
    pub cluster: Cluster,
}

impl Descent {
    pub fn new(
        loss: &mut impl Stochastic,
        weights: Vec<f64>,
        penalty: Penalty,
        pace: Pace,
        adaptive: bool,
        (key, cluster): (Key, &Cluster),
    ) -> Self {
        let count = cluster.total(loss.instance_count() as f64) as usize;
        let begin = |weights: Vec<f64>, rate: f64| Self {
            pace,
            penalty: penalty.scaled((count as f64).recip()),
            rate,
            steps_per_pass: count.div_ceil(pace.batch_size),
            key,
            gradient: vec![0.0; weights.len()],
            squares: vec![0.0; if adaptive { weights.len() } else { 0 }],
            stamps: vec![0; weights.len()],
            drifts: vec![NO_DRIFT],
            steps: 0,
            instance_count: count,
            cluster: cluster.clone(),
            weights,
        };
        let rate = pace.rate.unwrap_or_else(|| {
            let first = if adaptive {
                ADAPTIVE_RATE
            } else {
                cluster
                    .gather(loss.safe_rate(&weights))
                    .into_iter()
                    .fold(0.5 * count as f64 / penalty.l2, f64::min)
            };
            let mut sample: Vec<u32> = (0..count as u32).collect();
            sample.shuffle(&mut key.child(0).generator());
            sample.truncate(TRIAL_INSTANCES.max(8 * pace.batch_size));
            best_rate(first, |rate| {
                let mut trial = begin(weights.clone(), rate);
                trial.run(loss, &sample)?;
                let batch = trial.batch(loss, &sample);
                let after = cluster.known_total(loss.accumulate(
                    &batch,
                    &trial.weights,
                    &mut trial.gradient,
                ))?;
                Some(after + sample.len() as f64 * trial.penalty.value(&trial.weights))
            })
        });
        begin(weights, rate)
    }

    /// Whether one that was read from a checkpoint is between two passes of such a job.
    pub fn fits(&self, dimension: usize, instance_count: usize, pace: Pace) -> bool {
        [self.weights.len(), self.gradient.len(), self.stamps.len()] == [dimension; 3]
            && [0, dimension].contains(&self.squares.len())
            && (self.instance_count, self.pace.batch_size) == (instance_count, pace.batch_size)
            && self.drifts.len() == 1
            && self.stamps.iter().all(|&stamp| stamp == 0)
    }

    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// One pass over the instances. Returns the sum of the batches' losses, each at the weights of
    /// its time, unless they were sampled.
    pub fn pass(&mut self, loss: &mut impl Stochastic) -> Option<f64> {
        let mut order: Vec<u32> = (0..self.instance_count as u32).collect();
        if self.pace.shuffle {
            order.shuffle(&mut self.key.child(1 + self.steps).generator());
        }
        self.run(loss, &order)
    }

    fn run<L: Stochastic>(&mut self, loss: &mut L, order: &[u32]) -> Option<f64> {
        let (size, mut total) = (self.pace.batch_size.min(order.len()), Some(0.0));
        for instances in order.chunks(size * PREPARED_INSTANCES.div_ceil(size).max(8)) {
            let batches: Vec<L::Batch> =
                instances.par_chunks(size).map(|instances| self.batch(loss, instances)).collect();
            for (batch, instances) in batches.iter().zip(instances.chunks(size)) {
                let part = self.step(loss, batch, (instances.len() as f64).recip());
                total = total.zip(part).map(|(total, part)| total + part);
            }
        }
        self.catch_up_all();
        total
    }

    /// This rank's part of a batch.
    fn batch<L: Stochastic>(&self, loss: &L, instances: &[u32]) -> L::Batch {
        let (rank, size) = (self.cluster.rank() as u32, self.cluster.size() as u32);
        let own = instances.iter().filter(|&&instance| instance % size == rank);
        loss.batch(&Vec::from_iter(own.map(|instance| instance / size)))
    }

    /// Adds in the other ranks' parts of a batch's gradient and loss, and brings the weights that they
    /// touch up to date. Only those weights' slopes are sent.
    fn exchange(&mut self, touched: &mut Vec<Range<usize>>, value: Option<f64>) -> Option<f64> {
        let slopes = touched
            .iter()
            .flat_map(Range::clone)
            .map(|weight| std::mem::take(&mut self.gradient[weight]));
        let slopes: Vec<f64> = slopes.collect();
        let mut total = Some(0.0);
        for (ranges, slopes, value) in self.cluster.gather((std::mem::take(touched), slopes, value))
        {
            let weights = ranges.iter().flat_map(Range::clone);
            weights.zip(slopes).for_each(|(weight, slope)| self.gradient[weight] += slope);
            touched.extend(ranges.into_iter().filter(|range| !range.is_empty()));
            total = total.zip(value).map(|(total, value)| total + value);
        }
        touched.sort_by_key(|range| range.start);
        touched.dedup();
        touched.iter().for_each(|range| self.catch_up(range.clone()));
        total
    }

    fn current_rate(&self) -> f64 {
        let step = self.steps as f64;
        // With strong convexity `l2 / N` in every direction, the best rate of plain descent tends to
        // `N / (l2 k)` (Bottou, 2012).
        let convexity = if self.squares.is_empty() && self.penalty.applies_to_all() {
            self.penalty.l2
        } else {
            0.0
        };
        let decay = || {
            (self.rate * convexity)
                .max((HALVING_PASSES * self.steps_per_pass.max(LEAST_STEPS) as f64).recip())
        };
        match self.pace.schedule.unwrap_or(Schedule::Inverse) {
            Schedule::Constant => self.rate,
            Schedule::Inverse => self.rate / (1.0 + self.pace.decay.unwrap_or_else(decay) * step),
            Schedule::InverseSquareRoot => self.rate / (1.0 + step.sqrt()),
        }
    }

    fn step<L: Stochastic>(&mut self, loss: &mut L, batch: &L::Batch, share: f64) -> Option<f64> {
        self.steps += 1;
        let rate = self.current_rate();
        let factor = if self.squares.is_empty() { 1.0 - rate * self.penalty.l2 } else { 1.0 };
        let last = self.drifts[self.drifts.len() - 1];
        // The closed form needs positive factors whose product stays far from underflow.
        if factor * last.shrinkage < 1e-4 {
            self.catch_up_all();
            let value = loss.accumulate(batch, &self.weights, &mut self.gradient);
            self.cluster.sum(&mut self.gradient);
            self.update(0..self.weights.len(), rate, share);
            return self.cluster.known_total(value);
        }
        loss.touched(batch).for_each(|range| self.catch_up(range));
        let mut value = loss.accumulate(batch, &self.weights, &mut self.gradient);
        let mut shared = (!self.cluster.is_alone()).then(|| loss.touched(batch).collect());
        if let Some(touched) = &mut shared {
            value = self.exchange(touched, value);
        }
        let (shrinkage, growth) = (last.shrinkage * factor, last.growth / factor);
        let threshold = last.threshold + rate * self.penalty.l1 * growth;
        self.drifts.push(Drift { shrinkage, growth, threshold, rates: last.rates + rate });
        match shared {
            Some(touched) => touched.into_iter().for_each(|range| self.update(range, rate, share)),
            None => loss.touched(batch).for_each(|range| self.update(range, rate, share)),
        }
        value
    }

    fn catch_up_all(&mut self) {
        let mut first = 0;
        while let Some(&stamp) = self.stamps.get(first) {
            let length = self.stamps[first..].iter().take_while(|&&other| other == stamp).count();
            self.catch_up(first..first + length);
            first += length;
        }
        self.stamps.fill(0);
        self.drifts.truncate(1);
    }

    /// Applies the penalty for the steps that these weights, which share a stamp, have missed.
    #[inline(always)]
    fn catch_up(&mut self, range: Range<usize>) {
        let last = self.drifts.len() - 1;
        let stamp = self.stamps.get(range.start).map_or(last, |&stamp| stamp as usize);
        if stamp == last {
            return;
        }
        let (then, now) = (self.drifts[stamp], self.drifts[last]);
        self.stamps[range.clone()].fill(last as u32);
        self.penalty.for_each_run(
            range,
            #[inline(always)]
            |run, Penalty { l1, l2, .. }| match self.squares.get(run.clone()) {
                _ if l1 == 0.0 && l2 == 0.0 => {}
                None => {
                    for weight in &mut self.weights[run] {
                        *weight = shrunk(*weight * then.growth, now.threshold - then.threshold)
                            * now.shrinkage;
                    }
                }
                // AdaGrad takes them as one proximal step. A weight never touched has a rate of one.
                Some(squares) => {
                    for (weight, &squares) in self.weights[run].iter_mut().zip(squares) {
                        let length = (now.rates - then.rates)
                            / if squares > 0.0 { squares.sqrt() } else { 1.0 };
                        *weight = shrunk(*weight, length * l1) / (1.0 + length * l2);
                    }
                }
            },
        );
    }

    /// Takes the step, and clears the gradient for the next.
    #[inline(always)]
    fn update(&mut self, range: Range<usize>, rate: f64, share: f64) {
        self.stamps[range.clone()].fill(self.drifts.len() as u32 - 1);
        self.penalty.for_each_run(
            range,
            #[inline(always)]
            |run, Penalty { l1, l2, .. }| {
                let pairs =
                    self.weights[run.clone()].iter_mut().zip(&mut self.gradient[run.clone()]);
                let pairs = pairs.map(|(weight, slope)| (weight, std::mem::take(slope) * share));
                match self.squares.get_mut(run) {
                    None => {
                        for (weight, slope) in pairs {
                            *weight = shrunk(*weight - rate * (slope + l2 * *weight), rate * l1);
                        }
                    }
                    Some(squares) => {
                        for ((weight, slope), squares) in pairs.zip(squares) {
                            // The floor keeps a first gradient of almost nothing from taking a whole step.
                            *squares = (*squares + slope * slope).max(1e-4 * share * share);
                            let length = rate / squares.sqrt();
                            *weight =
                                shrunk(*weight - length * slope, length * l1) / (1.0 + length * l2);
                        }
                    }
                }
            },
        );
    }
}

/// Moved toward zero, but not past it.
#[inline(always)]
fn shrunk(weight: f64, amount: f64) -> f64 {
    // Plain comparisons compile to one instruction each, where `clamp` must look for NaN.
    let below = if weight < amount { weight } else { amount };
    weight - if below > -amount { below } else { -amount }
}

/// The rate, among `first` times the powers of two, after which a trial leaves the least objective.
fn best_rate(first: f64, mut trial: impl FnMut(f64) -> Option<f64>) -> f64 {
    let mut objective =
        |rate: f64| trial(rate).map(|value| if value.is_nan() { f64::INFINITY } else { value });
    let Some(value) = objective(first) else { return first };
    let mut best = (value, first);
    for factor in [2.0, 0.5] {
        // Trials are noisy, so one that is worse does not end the search.
        let (mut rate, mut failures) = (first, 0);
        for _ in 0..60 {
            rate *= factor;
            let value = objective(rate).unwrap_or(f64::INFINITY);
            failures = if value < best.0 || (best.0.is_infinite() && factor < 1.0) {
                0
            } else {
                failures + 1
            };
            best = if failures == 0 { (value, rate) } else { best };
            if failures == 3 {
                break;
            }
        }
        if best.1 != first {
            break;
        }
    }
    best.1
}
