//! The chains of a graph that is sampled: fresh ones for what is reported, and lasting ones for
//! training.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use crate::infer::{
    Diagnostics, Entries, FactorGraph, GraphChains, Method, Run, SavedChains, Settling,
};
use crate::math::random::Key;

/// The chains behind a reported estimate. With this many, 1.96 standard errors cover 94%.
pub(super) const REPORTING_CHAINS: usize = 32;
/// Training keeps this many chains on each graph, and advances them this far in each step.
const TRAINING_CHAINS: usize = 4;
const TRAINING_SWEEPS: usize = 3;
/// The sweeps that training's chains first discard.
const BURN_IN: usize = 50;
/// Training checks whether its chains need tempering at this step, which is about when they have
/// cost as much as a check, and again whenever the number of steps has doubled.
const FIRST_REVIEW: usize = 128;
/// Plain chains that need a longer burn-in than this can lag behind the weights, unless training
/// lasted for this many such burn-ins.
const QUICK_BURN_IN: usize = 128;
const LEAST_BURN_INS: usize = 10;

/// The labellings that chains range over.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Free,
    /// Those that the data allows.
    Held,
}

/// How chains fare at some weights.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Review {
    pub diagnostics: Diagnostics,
    /// Whether they need tempering, which training's chains lacked until now.
    pub is_newly_tempered: bool,
}

impl Review {
    pub fn worst(self, other: Self) -> Self {
        Self {
            diagnostics: self.diagnostics.worst(other.diagnostics),
            is_newly_tempered: self.is_newly_tempered || other.is_newly_tempered,
        }
    }
}

/// Training's chains on one side.
#[derive(Default)]
struct Lasting {
    chains: Option<GraphChains>,
    steps: usize,
}

pub(super) struct Sampler {
    may_temper: bool,
    key: Key,
    lasting: [Mutex<Lasting>; 2],
}

/// How long each reporting chain runs to give this many draws in all.
pub(super) fn sweeps_for(samples: u64) -> usize {
    samples.div_ceil(REPORTING_CHAINS as u64).max(1) as usize
}

impl Sampler {
    pub fn new(method: Method, key: Key) -> Self {
        Self { may_temper: method != Method::Gibbs, key, lasting: Default::default() }
    }

    /// Reporting chains, on the random stream with this number.
    fn fresh<'a>(
        &self,
        (graph, scores): (&FactorGraph, &'a [f64]),
        side: Side,
        samples: u64,
        stream: usize,
    ) -> Settling<'a> {
        let key = self.key.child(side as u64).child(1 + stream as u64);
        let chains = GraphChains::new(graph, scores, REPORTING_CHAINS, key);
        Settling::new(chains, scores, self.may_temper, sweeps_for(samples))
    }

    /// The marginals from this many draws, after a full burn-in.
    pub fn sample(
        &self,
        model: (&FactorGraph, &[f64]),
        side: Side,
        samples: u64,
        entries: Entries,
    ) -> (Run, Diagnostics) {
        self.fresh(model, side, samples, 0).sample(entries)
    }

    /// The marginals from a few sweeps of training's chains.
    pub fn step(&self, model @ (graph, scores): (&FactorGraph, &[f64]), side: Side) -> Vec<f64> {
        let mut lasting = self.lasting(side);
        lasting.steps += 1;
        if self.may_temper && lasting.steps >= FIRST_REVIEW && lasting.steps.is_power_of_two() {
            self.renew(&mut lasting, model, side, 0);
        }
        let begin = || {
            let key = self.key.child(side as u64).child(0);
            let mut chains = GraphChains::new(graph, scores, TRAINING_CHAINS, key);
            chains.burn(scores, BURN_IN);
            chains
        };
        lasting.chains.get_or_insert_with(begin).run(scores, TRAINING_SWEEPS, Entries::All).mean()
    }

    /// Judges fresh chains, with the patience that this many draws earn. If they have to be
    /// tempered, training goes on with some of them.
    pub fn review(&self, model: (&FactorGraph, &[f64]), side: Side, samples: u64) -> Review {
        self.renew(&mut self.lasting(side), model, side, samples)
    }

    /// On each side, training's chains and its steps so far.
    pub fn saved(&self) -> [(Option<SavedChains>, usize); 2] {
        [Side::Free, Side::Held].map(|side| {
            let lasting = self.lasting(side);
            (lasting.chains.as_ref().map(GraphChains::saved), lasting.steps)
        })
    }

    pub fn restore(&self, graph: &FactorGraph, saved: [(Option<SavedChains>, usize); 2]) {
        for (side, (chains, steps)) in [Side::Free, Side::Held].into_iter().zip(saved) {
            *self.lasting(side) = Lasting {
                chains: chains.and_then(|saved| GraphChains::resume(graph, saved)),
                steps,
            };
        }
    }

    fn lasting(&self, side: Side) -> MutexGuard<'_, Lasting> {
        self.lasting[side as usize].lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn renew(
        &self,
        lasting: &mut Lasting,
        model: (&FactorGraph, &[f64]),
        side: Side,
        samples: u64,
    ) -> Review {
        let mut fresh = self.fresh(model, side, samples, 1 + lasting.steps);
        let mut diagnostics = fresh.settle();
        let was_tempered = lasting.chains.as_ref().is_some_and(GraphChains::is_tempered);
        let is_tempered = fresh.chains.is_tempered();
        if is_tempered {
            fresh.chains.truncate(TRAINING_CHAINS);
            lasting.chains = Some(fresh.chains);
        } else if let Some(chains) = lasting.chains.as_ref().filter(|_| !was_tempered) {
            diagnostics.converged &=
                diagnostics.burn_in <= QUICK_BURN_IN.max(chains.clock() / LEAST_BURN_INS);
        }
        Review { diagnostics, is_newly_tempered: is_tempered && !was_tempered }
    }
}
