//! The negative log-likelihood of the training worlds.
//!
//! With `v` the violations that the network counts, the loss is
//!
//! `log sum over all x of exp(-w.v(x))  -  log sum over x that agree with the data of exp(-w.v(x))`.
//!
//! Where the data is complete the second sum has one term, and the gradient is `v(data) - E[v]`,
//! which is `E[n] - n(data)` in true groundings. The Hessian is then the covariance of `v`.

use super::ground::Naming;
use crate::cluster::to_bytes;
use crate::error::Result;
use crate::infer::{Diagnostics, Effort, Engine, Layout, Method, Network, Obstacle, Subnetwork};
use crate::math::linear::{add_scaled, dot};
use crate::math::random::Key;
use crate::math::{Curvature, Purpose};
use crate::optim::{Chains, Expansion, Objective, SecondOrder, Share};

pub(crate) struct Likelihood {
    free: Engine,
    /// Over the atoms that the data leaves unknown, given the rest.
    clamped: Engine,
    /// The violations that the known atoms settle.
    observed: Vec<f64>,
    /// What the Hessians of [`SecondOrder::expand`] are for.
    pub purpose: Purpose,
    share: Share,
    /// On all ranks.
    is_exact: bool,
    /// How the chains fared in the last expansion, and in the last that was not rejected.
    latest: Option<Diagnostics>,
    kept: Option<Diagnostics>,
}

impl Likelihood {
    pub fn new(names: Naming, method: Method, key: Key) -> Result<Self> {
        let network = &names.grounding.network;
        Self::over(names, network, &Vec::from_iter(0..network.atom_count as u32), method, key)
    }

    /// The terms of the loss that belong to some of the components.
    pub fn of_part(names: Naming, part: &Subnetwork, method: Method, key: Key) -> Result<Self> {
        Self::over(names, &part.network, &part.atoms, method, key)
    }

    /// `atoms` gives the grounding's number for each of the network's atoms.
    fn over(
        names: Naming,
        network: &Network,
        atoms: &[u32],
        method: Method,
        key: Key,
    ) -> Result<Self> {
        let explain = |obstacle: Obstacle| names.obstacle(&obstacle.renumbered(atoms));
        let free = Engine::new(network.clone(), method, key.child(0)).map_err(explain)?;
        let observed =
            Vec::from_iter(atoms.iter().map(|&atom| names.grounding.observed[atom as usize]));
        let given = network.conditioned(&observed).map_err(|mut conflict| {
            conflict.renumber(atoms);
            names.broken_by_data(&conflict)
        })?;
        let clamped = Engine::new(given.network, method, key.child(1))
            .map_err(|obstacle| explain(obstacle.renumbered(&given.atoms)))?;
        Ok(Self {
            is_exact: free.is_exact() && clamped.is_exact(),
            free,
            clamped,
            observed: given.violations,
            purpose: Purpose::Steps,
            share: Share::default(),
            latest: None,
            kept: None,
        })
    }

    pub fn is_exact(&self) -> bool {
        self.is_exact
    }

    /// Makes this one rank's part of the likelihood.
    pub fn join(&mut self, share: Share) {
        self.is_exact = !share.cluster.any(!self.is_exact);
        self.share = share;
    }

    /// How the chains fared where training ended.
    pub fn diagnostics(&self) -> Option<Diagnostics> {
        self.share.cluster.gather(self.latest).into_iter().flatten().reduce(Diagnostics::worst)
    }

    pub fn layout(&mut self, weights: &[f64]) -> Layout {
        let layout = self.free.layout(weights);
        if self.share.is_copy {
            return layout;
        }
        self.share.cluster.gather(layout).into_iter().fold(Layout::default(), Layout::beside)
    }

    /// Gets ready for many evaluations. Chains start at `data`, a sample of the model being fitted.
    pub fn begin_training(&mut self, weights: &[f64], data: Option<&[bool]>) {
        let copies = if self.share.is_copy { self.share.cluster.size() } else { 1 };
        self.free.begin_training(weights, data, copies);
        self.clamped.begin_training(weights, None, copies);
    }

    /// Gives up on the chains that do not mix, for contrastive divergence.
    pub fn restart_stuck_chains(&mut self, data: &[bool]) {
        self.free.restart_stuck_chains(data);
    }

    fn slope(&mut self, weights: &[f64], effort: Effort, purpose: Option<Purpose>) -> Slope {
        let free = self.free.moments(weights, effort, purpose);
        let clamped = self.clamped.moments(
            weights,
            effort,
            purpose.filter(|&purpose| purpose == Purpose::Errors),
        );
        let mut curvature = free.covariance;
        curvature
            .iter_mut()
            .zip(&clamped.covariance)
            .for_each(|(free, clamped)| free.subtract(clamped));
        let both = free.log_partition.zip(clamped.log_partition);
        let mut gradient = clamped.means;
        add_scaled(&mut gradient, 1.0, &self.observed);
        add_scaled(&mut gradient, -1.0, &free.means);
        let errors = free.standard_errors.iter().zip(&clamped.standard_errors);
        let standard_errors = errors.map(|(free, clamped)| free.hypot(*clamped)).collect();
        let mut noise = free.noise;
        noise.resize(noise.len().max(clamped.noise.len()), vec![0.0; weights.len()]);
        noise.iter_mut().zip(&clamped.noise).for_each(|(sum, other)| add_scaled(sum, 1.0, other));
        Slope {
            loss: both.map(|(free, clamped)| free - clamped + dot(weights, &self.observed)),
            gradient,
            noise,
            standard_errors,
            curvature,
            diagnostics: free
                .diagnostics
                .into_iter()
                .chain(clamped.diagnostics)
                .reduce(Diagnostics::worst),
            is_usable: free.is_usable && clamped.is_usable,
        }
    }

    /// The gradient from this many samples of fresh chains, wherever it is not exact.
    pub fn estimate(&mut self, weights: &[f64], samples: u64) -> Slope {
        self.slope(weights, Effort::Samples(samples), None)
    }

    /// The Hessian as one matrix: the covariance of `v`, less its covariance given the data.
    pub fn information(&mut self, weights: &[f64]) -> Curvature {
        let mut curvature = self
            .slope(weights, Effort::Step, Some(Purpose::Errors))
            .curvature
            .expect("it was asked for");
        self.share.whole_curvature(&mut curvature);
        curvature
    }
}

pub(crate) struct Slope {
    /// Unknown when sampled.
    pub loss: Option<f64>,
    pub gradient: Vec<f64>,
    /// Vectors that are distributed like the error in the gradient.
    noise: Vec<Vec<f64>>,
    pub standard_errors: Vec<f64>,
    curvature: Option<Curvature>,
    /// None if nothing was sampled.
    pub diagnostics: Option<Diagnostics>,
    is_usable: bool,
}

/// The value is not a number unless the likelihood [`is_exact`](Likelihood::is_exact).
impl Objective for Likelihood {
    fn evaluate(&mut self, weights: &[f64], gradient: &mut [f64]) -> f64 {
        let slope = self.slope(weights, Effort::Step, None);
        gradient.copy_from_slice(&slope.gradient);
        self.share.whole(slope.loss, gradient).unwrap_or(f64::NAN)
    }
}

impl Chains for Likelihood {
    fn saved(&self) -> Vec<u8> {
        to_bytes(&(self.free.checkpoint(), self.clamped.checkpoint(), self.latest))
    }

    fn restore(&mut self, saved: &[u8]) {
        if let Ok((free, clamped, latest)) = postcard::from_bytes(saved) {
            self.free.resume(free);
            self.clamped.resume(clamped);
            self.latest = latest;
        }
    }
}

impl SecondOrder for Likelihood {
    /// With unknown atoms the true Hessian is this less their covariance, so steps err on the
    /// short side, as those of expectation-maximisation do.
    fn expand(&mut self, weights: &[f64]) -> Expansion {
        let Slope { loss, gradient, noise, curvature, diagnostics, is_usable, .. } =
            self.slope(weights, Effort::Step, Some(self.purpose));
        let curvature = curvature.expect("it was asked for");
        self.latest = diagnostics;
        let work = (self.free.step_work() + self.clamped.step_work()) as f64;
        self.share.whole_expansion(Expansion {
            loss,
            gradient,
            curvature,
            noise,
            trusted: is_usable,
            work,
        })
    }

    fn conclude(&mut self, kept: bool) {
        if kept {
            self.kept = self.latest;
        } else {
            self.latest = self.kept;
        }
        for engine in [&mut self.free, &mut self.clamped] {
            if kept { engine.keep_chains() } else { engine.rewind_chains() }
        }
    }
}
