//! The loss and gradient of some instances, with the error that sampling leaves in them.

use rayon::prelude::*;

use super::corpus::Corpus;
use super::field::Field;
use super::graph::{Scorer, Solver};
use super::input::Kind;
use super::loss::Loss;
use super::sampler::{REPORTING_CHAINS, sweeps_for};
use crate::error::Result;
use crate::infer::{Diagnostics, Method, standard_errors};
use crate::math::linear::add_scaled;
use crate::math::random::Key;

/// An unpenalised loss and its gradient.
pub(crate) struct LossEstimate {
    /// `None` if any graph was sampled.
    pub loss: Option<f64>,
    pub gradient: Vec<f64>,
    /// Zero where the gradient is exact.
    pub standard_errors: Vec<f64>,
    /// Of the worst of the sampled graphs.
    pub diagnostics: Option<Diagnostics>,
    /// How many graphs were sampled.
    pub sampled: usize,
    /// The draws taken of each of them, after burn-in. Zero if there are none.
    pub samples: u64,
}

impl Field {
    /// For each instance, whether an exact method can take it.
    pub fn exact_instances(&self, corpus: &Corpus) -> Vec<bool> {
        let fits = |instance| {
            self.recipe.kind() != Kind::Graph
                || self.solver(corpus, instance, Method::CliqueTree, Key::new(0)).is_ok()
        };
        (0..corpus.len()).into_par_iter().map(fits).collect()
    }

    /// At the model's own weights.
    pub fn estimate(
        &self,
        corpus: &Corpus,
        instances: &[usize],
        method: Method,
        samples: u64,
        key: Key,
    ) -> Result<LossEstimate> {
        // The instances that are left out get no clique tree.
        let mut methods = vec![Method::Gibbs; corpus.len()];
        instances.iter().for_each(|&instance| methods[instance] = method);
        let solvers = self.solvers(corpus, |instance| methods[instance], key)?;
        let (exact, sampled): (Vec<usize>, Vec<usize>) =
            instances.iter().partition(|&&at| solvers.get(at).is_none_or(Solver::is_exact));

        let mut gradient = vec![0.0; self.weights.len()];
        let mut loss = Loss::<f64>::new(&self.shape, corpus, &solvers);
        loss.restrict(&exact);
        let value = loss.total(&self.weights, &mut gradient);

        // Chain `c` of every graph adds to estimate `c`, so the estimates are independent.
        let chains = if sampled.is_empty() { 0 } else { REPORTING_CHAINS };
        let (mut estimates, mut found) = (vec![vec![0.0; gradient.len()]; chains], Vec::new());
        let model = Scorer { shape: &self.shape, corpus, weights: &self.weights };
        for &instance in &sampled {
            let (residuals, diagnostics) = solvers[instance].residuals(model, instance, samples);
            loss.spread(instance, &residuals, &mut estimates);
            found.push(diagnostics);
        }
        let mut mean = vec![0.0; gradient.len()];
        estimates.iter().for_each(|one| add_scaled(&mut mean, (chains as f64).recip(), one));
        add_scaled(&mut gradient, 1.0, &mean);
        let scale = (REPORTING_CHAINS as f64 - 1.0).sqrt().recip();
        for (entry, mean) in estimates.iter_mut().flat_map(|one| one.iter_mut().zip(&mean)) {
            *entry = (*entry - mean) * scale;
        }
        Ok(LossEstimate {
            loss: value.filter(|_| sampled.is_empty()),
            standard_errors: standard_errors(&estimates, gradient.len()),
            gradient,
            diagnostics: found.into_iter().reduce(Diagnostics::worst),
            sampled: sampled.len(),
            samples: (sweeps_for(samples) as u64).saturating_mul(chains as u64),
        })
    }
}
