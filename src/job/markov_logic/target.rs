//! The loss that a job asks for, on its grounded training worlds.

use std::ops::Range;

use super::problem::{Problem, no_query_atoms};
use crate::error::Result;
use crate::infer::Layout;
use crate::job::progress::{Event, Progress};
use crate::job::settings::Loss;
use crate::math::random::Key;
use crate::mln::{Grounding, Labels, Likelihood, Names, PseudoLikelihood, Scope, Semantics};
use crate::optim::SecondOrder;

pub(super) enum Target {
    Likelihood(Box<Likelihood>),
    Pseudo(PseudoLikelihood),
}

impl Target {
    /// On all the training worlds.
    pub fn new(problem: &Problem, progress: Progress) -> Result<(Grounding, Self)> {
        progress(Event::Stage("grounding"));
        let (grounding, target) = Self::on(problem, 0..problem.worlds.len())?;
        if grounding.query_atoms(&problem.roles).next().is_none() {
            return Err(no_query_atoms(&problem.worlds[0], problem.roles.targets));
        }
        Ok((grounding, target))
    }

    /// On some of them.
    pub fn on(problem: &Problem, numbers: Range<usize>) -> Result<(Grounding, Self)> {
        let Problem { job, program, roles, .. } = problem;
        let worlds = &problem.worlds[numbers.clone()];
        let scope = if job.loss == Loss::Likelihood { Scope::Open } else { Scope::NearData };
        let grounding = Grounding::new(program, worlds, roles, Labels::Hidden, scope)?;
        let target = Self::of(problem, numbers, &grounding)?;
        Ok((grounding, target))
    }

    /// On some that are grounded already.
    pub fn of(problem: &Problem, numbers: Range<usize>, grounding: &Grounding) -> Result<Self> {
        let Problem { job, program, .. } = problem;
        let (key, worlds) =
            (Key::new(job.inference.seed).child(numbers.start as u64), &problem.worlds[numbers]);
        let names = Names { program, worlds, grounding };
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

    pub fn loss(&mut self) -> &mut dyn SecondOrder {
        match self {
            Self::Likelihood(likelihood) => likelihood.as_mut(),
            Self::Pseudo(pseudo) => pseudo,
        }
    }
}
