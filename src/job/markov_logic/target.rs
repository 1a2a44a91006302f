//! The loss that a job asks for, on its grounded training worlds.

use std::ops::Range;

use super::problem::{Problem, no_query_atoms};
use crate::error::Result;
use crate::infer::Layout;
use crate::job::progress::{Event, Progress};
use crate::job::settings::Loss;
use crate::math::random::Key;
use crate::mln::{Grounding, Labels, Likelihood, Naming, PseudoLikelihood, Scope, Semantics};
use crate::optim::{Chains, SecondOrder, Share};

pub(super) enum Target {
    Likelihood(Box<Likelihood>),
    Pseudo(PseudoLikelihood),
}

pub(super) fn share(problem: &Problem) -> Share {
    let cluster = problem.job.control.cluster.clone();
    Share { is_copy: problem.worlds.len() < cluster.size(), cluster }
}

/// This rank's run of the training worlds. With fewer worlds than ranks, each has them all.
fn own_worlds(problem: &Problem) -> Range<usize> {
    let (Share { cluster, is_copy }, count) = (share(problem), problem.worlds.len());
    if is_copy { 0..count } else { cluster.run_of(count) }
}

fn ground(problem: &Problem, numbers: Range<usize>) -> Result<Grounding> {
    let Problem { job, program, roles, worlds, .. } = problem;
    let scope = if job.loss == Loss::Likelihood { Scope::Open } else { Scope::NearData };
    Grounding::new(program, &worlds[numbers], roles, Labels::Hidden, scope)
}

/// Grounds this rank's training worlds.
pub(super) fn ground_own(problem: &Problem, progress: Progress) -> Result<Grounding> {
    progress(Event::Stage("grounding"));
    let worlds = own_worlds(problem);
    let is_whole = worlds.len() == problem.worlds.len();
    let grounding = ground(problem, worlds)?;
    if is_whole && grounding.query_atoms(&problem.roles).next().is_none() {
        return Err(no_query_atoms(&problem.worlds[0], problem.roles.targets));
    }
    Ok(grounding)
}

impl Target {
    /// On this rank's training worlds.
    pub fn new(problem: &Problem, progress: Progress) -> Result<(Grounding, Self)> {
        let grounding = ground_own(problem, progress)?;
        let target = Self::of(problem, own_worlds(problem), &grounding)?;
        Ok((grounding, target))
    }

    /// On some of them.
    pub fn on(problem: &Problem, numbers: Range<usize>) -> Result<(Grounding, Self)> {
        let grounding = ground(problem, numbers.clone())?;
        let target = Self::of(problem, numbers, &grounding)?;
        Ok((grounding, target))
    }

    /// On some that are grounded already.
    pub fn of(problem: &Problem, numbers: Range<usize>, grounding: &Grounding) -> Result<Self> {
        let Problem { job, program, .. } = problem;
        // Ranks that have the same worlds must not have the same chains.
        let stream = numbers.start + problem.worlds.len() * job.control.cluster.rank();
        let (key, worlds) =
            (Key::new(job.inference.seed).child(stream as u64), &problem.worlds[numbers]);
        let names = Naming { program, worlds, grounding };
        let target = if job.loss == Loss::Likelihood {
            Self::Likelihood(Box::new(Likelihood::new(names, job.inference.method, key)?))
        } else if let Some(world) = grounding.observed_world() {
            // Alchemy gives each predicate of each world a total mass of one.
            let mass = |atom| match problem.semantics {
                Semantics::Formula => 1.0,
                Semantics::Alchemy => (grounding.peers(atom) as f64).recip(),
            };
            let pseudo = PseudoLikelihood::new(&grounding.network, &world, mass);
            Self::Pseudo(pseudo.map_err(|conflict| names.broken_by_data(&conflict))?)
        } else {
            let unknown =
                names.atom(grounding.observed.iter().position(Option::is_none).unwrap_or(0));
            let cause = format!(
                "pseudo-likelihood needs every atom's truth, but the training data lists {unknown} as unknown"
            );
            return Err(job.error(
                &cause,
                "set train.objective = \"likelihood\", which sums unknown atoms out",
            ));
        };
        Ok(target)
    }

    /// Makes this one rank's part of the loss. Every rank must have made its own.
    pub fn join(&mut self, problem: &Problem) {
        match self {
            Self::Likelihood(likelihood) => likelihood.join(share(problem)),
            Self::Pseudo(pseudo) => pseudo.share = share(problem),
        }
    }

    /// How inference divides the network. Pseudo-likelihood needs none.
    pub fn layout(&mut self, weights: &[f64]) -> Option<Layout> {
        match self {
            Self::Likelihood(likelihood) => Some(likelihood.layout(weights)),
            Self::Pseudo(_) => None,
        }
    }

    pub fn is_sampled(&self) -> bool {
        matches!(self, Self::Likelihood(likelihood) if !likelihood.is_exact())
    }

    pub fn saved(&self) -> Vec<u8> {
        if let Self::Likelihood(likelihood) = self { likelihood.saved() } else { Vec::new() }
    }

    pub fn loss(&mut self) -> &mut dyn SecondOrder {
        match self {
            Self::Likelihood(likelihood) => likelihood.as_mut(),
            Self::Pseudo(pseudo) => pseudo,
        }
    }
}
