//! A Markov logic network, divided for a comparison of methods.

use std::time::Instant;

use super::problem::{Problem, no_query_atoms};
use crate::error::Result;
use crate::infer::{Division, Method, Subnetwork};
use crate::job::comparison::{Comparison, Contest, Subject, Trial};
use crate::job::progress::{Event, Progress};
use crate::job::settings::{Inference, Job, Loss, RuleSettings};
use crate::math::linear::add_scaled;
use crate::math::random::Key;
use crate::mln::{Grounding, Labels, Likelihood, Naming, Scope};

pub(in crate::job) fn compare(
    job: &Job,
    settings: &RuleSettings,
    contest: &Contest,
    progress: Progress,
) -> Result<Comparison> {
    if job.loss != Loss::Likelihood {
        return Err(job.error(
            "the gradient of pseudo-likelihood is always exact, so there are no methods to compare",
            "add --set train.objective=likelihood",
        ));
    }
    let problem = Problem::read(job, settings, progress)?;
    let Problem { program, roles, worlds, start, anchor, .. } = &problem;
    progress(Event::Stage("grounding"));
    let grounding = Grounding::new(program, worlds, roles, Labels::Hidden, Scope::Open)?;
    if grounding.query_atoms(roles).next().is_none() {
        return Err(no_query_atoms(&worlds[0], roles.targets));
    }
    let names = Naming { program, worlds, grounding: &grounding };
    let estimate = |part: &Subnetwork, Inference { method, samples, seed }| {
        let began = Instant::now();
        let mut likelihood = Likelihood::of_part(names, part, method, Key::new(seed).child(0))?;
        let ready = Instant::now();
        let mut slope = likelihood.estimate(start, samples);
        let seconds = ready.elapsed().as_secs_f64();
        anchor.hold(&mut slope.gradient);
        anchor.hold(&mut slope.standard_errors);
        let chains = slope.diagnostics.map(|found| found.chains as u64);
        Ok(Trial {
            gradient: slope.gradient,
            standard_errors: slope.standard_errors,
            diagnostics: slope.diagnostics,
            setup_seconds: Some((ready - began).as_secs_f64()),
            samples: chains.map(|chains| samples.div_ceil(chains).saturating_mul(chains)),
            seconds,
        })
    };

    progress(Event::Stage("computing the exact gradient"));
    let Division { exact, solutions, rest } =
        Division::new(&grounding.network, &contest.plan.methods);
    let mut truth = vec![0.0; start.len()];
    for (method, part) in solutions {
        let trial: Trial = estimate(&part, Inference { method, ..job.inference })?;
        add_scaled(&mut truth, 1.0, &trial.gradient);
    }
    // Hard rules that cannot hold are a fault of the job, and not of each method in turn.
    Likelihood::of_part(names, &rest, Method::Gibbs, Key::new(0))?;
    // Undivided and in its own order, the network gives each seed the result of a single run.
    let whole = || Subnetwork::whole(&grounding.network);
    let (exact, rest) = if rest.atoms.is_empty() {
        (whole(), rest)
    } else if exact.network.clauses.len() == 0 {
        // Atoms that are in no clause would only show every method to be perfect.
        (Subnetwork::default(), whole())
    } else {
        (exact, rest)
    };
    let subjects = [
        Subject {
            size: exact.atoms.len(),
            truth: Some(truth),
            estimate: &|inference| estimate(&exact, inference),
        },
        Subject {
            size: rest.atoms.len(),
            truth: None,
            estimate: &|inference| estimate(&rest, inference),
        },
    ];
    Ok(contest.run("atoms", subjects, progress))
}
