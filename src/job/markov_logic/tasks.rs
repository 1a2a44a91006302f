//! Training a Markov logic network, and its gradient.

use maud::html;

use super::model::MarkovLogic;
use super::predict::judge;
use super::problem::Problem;
use super::target::Target;
use super::{check, fit};
use crate::error::Result;
use crate::job::file_names;
use crate::job::log::Log;
use crate::job::model_file::{self, Stored, StoredNetwork};
use crate::job::optimize::Trained;
use crate::job::page::{self, Counts};
use crate::job::progress::{Event, Progress};
use crate::job::results::{Gradient, HELD_OUT, Scores, Weight};
use crate::job::settings::{Job, RuleSettings};
use crate::optim::{Objective, StopReason};
use crate::report::{Cell, Curves, csv};
use crate::source::Source;

/// `given` rules and worlds take the place of the job's files.
pub(in crate::job) fn train(
    job: &Job,
    settings: &RuleSettings,
    given: Option<(&Source, &[Vec<Source>])>,
    log: &mut Log,
    progress: Progress,
) -> Result<Trained<MarkovLogic>> {
    let cluster = &job.control.cluster;
    let mut prepare = || {
        let problem = match given {
            Some((rules, worlds)) => {
                Problem::new(job, settings, std::slice::from_ref(rules), worlds, progress)
            }
            None => Problem::read(job, settings, progress),
        }?;
        let read =
            |paths| if cluster.is_first() { problem.read_held_out(paths) } else { Ok(Vec::new()) };
        let held_out = [read(&job.validation)?, read(&job.test)?];
        log.seconds.read = log.lap();
        let grounded = Target::new(&problem, progress)?;
        log.prepare(problem.included.clone())?;
        Ok((problem, held_out, grounded))
    };
    let (problem, held_out, (grounding, mut target)) = cluster.agree(prepare())?;
    target.join(&problem);
    let optimizer = job.optimizer(target.is_sampled())?;
    log.seconds.prepare = log.lap();

    let (weight_count, atom_count) = (problem.start.len(), grounding.network.atom_count);
    progress(Event::Stage(&format!("fitting {weight_count} weights to {atom_count} atoms")));
    let fit = fit::fit(&problem, grounding, &mut target, optimizer, &held_out[0], log)?;
    let is_finished = fit.minimum.stop_reason != StopReason::Interrupted;
    // The page needs this. Every rank takes part, though only the first writes.
    let excess = match &mut target {
        Target::Likelihood(likelihood) if is_finished && log.keeper.is_some() => {
            fit.gradient.or_else(|| {
                let mut gradient = vec![0.0; weight_count];
                likelihood.evaluate(&fit.minimum.weights, &mut gradient);
                Some(gradient)
            })
        }
        _ => None,
    };
    let network = target.layout(&fit.minimum.weights);
    let sampling =
        if let Target::Likelihood(likelihood) = &target { likelihood.diagnostics() } else { None };
    drop(target);
    log.seconds.train = log.lap();

    let model = problem.model(&fit.minimum.weights)?;
    let ranked = held_out.map(|worlds| {
        (!worlds.is_empty() && is_finished).then(|| model.rank(&worlds, &job.inference, progress))
    });
    log.seconds.score = log.lap();

    let rows = problem.rule_names().into_iter().zip(&fit.minimum.weights).zip(fit.standard_errors);
    let weights: Vec<Weight> = rows
        .map(|((name, &weight), standard_error)| Weight { name, weight, standard_error })
        .collect();
    let curves = HELD_OUT.into_iter().zip(&ranked);
    let curves = curves
        .filter_map(|(data, ranked)| Some((data, Curves::new(&ranked.as_ref()?.as_ref().ok()?.1))));
    let written = || {
        let findings = html! {
            (page::rules(&weights, &counts(&problem, excess, is_finished)))
            (page::curves(&Vec::from_iter(curves)))
        };
        Ok((files(problem.stored(&fit.minimum.weights)?, &weights), findings))
    };
    let (files, findings) = log.writes().then(written).transpose()?.unwrap_or_default();
    let scores = ranked.map(|ranked| Some(ranked?.map(|(scores, _)| Scores::Atoms(scores))));
    Ok(Trained {
        files,
        findings,
        weight_counts: [weight_count, weights.iter().filter(|row| row.weight != 0.0).count()],
        stop_reason: fit.minimum.stop_reason,
        unbounded: fit.unbounded.iter().map(|&weight| weights[weight].name.clone()).collect(),
        objective: fit.minimum.objective,
        method: network.map_or(job.loss.name(), |layout| layout.method()),
        model,
        weights,
        optimizer,
        network,
        sampling,
        scores,
    })
}

fn files(stored: StoredNetwork, weights: &[Weight]) -> Vec<(&'static str, Vec<u8>)> {
    let rows = weights
        .iter()
        .map(|row| [Cell::Text(&row.name), row.weight.into(), Cell::Number(row.standard_error)]);
    let (mut rules, facts) = (stored.rules.clone(), stored.facts.clone());
    let mut files = vec![
        (model_file::FILE_NAME, model_file::encode(&Stored::Network(stored))),
        (file_names::WEIGHTS, csv(["rule", "weight", "standard_error"], rows).into()),
    ];
    if !facts.is_empty() {
        rules += &format!("#include \"{}\"\n", file_names::INCLUDED_FACTS);
        files.push((file_names::INCLUDED_FACTS, facts.into()));
    }
    files.push((file_names::RULES, rules.into()));
    files
}

/// For each soft rule. `excess` is the likelihood's gradient. A run that must stop does not count.
fn counts(problem: &Problem, excess: Option<Vec<f64>>, is_finished: bool) -> Vec<Counts> {
    let groundings = is_finished.then(|| check::groundings(problem).ok()).flatten();
    let soft = problem.program.rules.iter().enumerate().filter(|(_, rule)| !rule.is_hard());
    let counts = soft.enumerate().map(|(weight, (number, rule))| Counts {
        groundings: groundings.as_ref().and_then(|all| Some((all[number].0, all[number].1?))),
        excess: excess.as_ref().filter(|_| !rule.is_fixed()).map(|all| all[weight]),
    });
    counts.collect()
}

/// With `save`, it also returns `gradient.csv`, whose `standard_error` is the gradient's.
pub(in crate::job) fn gradient(
    job: &Job,
    settings: &RuleSettings,
    save: bool,
    progress: Progress,
) -> Result<(Gradient, Option<Vec<u8>>)> {
    let problem = Problem::read(job, settings, progress)?;
    let (_, mut target) = Target::new(&problem, progress)?;
    progress(Event::Stage("computing the gradient"));
    let weights = &problem.start;
    let (loss, mut gradient, mut standard_error, sampling) = match &mut target {
        Target::Likelihood(likelihood) => {
            let slope = likelihood.estimate(weights, job.inference.samples);
            judge(slope.diagnostics, progress)?;
            (slope.loss, slope.gradient, slope.standard_errors, slope.diagnostics)
        }
        Target::Pseudo(pseudo) => {
            let mut gradient = vec![0.0; weights.len()];
            (
                Some(pseudo.evaluate(weights, &mut gradient)),
                gradient,
                vec![0.0; weights.len()],
                None,
            )
        }
    };
    problem.anchor.hold(&mut gradient);
    problem.anchor.hold(&mut standard_error);
    let offsets = problem.anchor.offsets(weights);
    let found = Gradient {
        objective: loss.map(|loss| loss + job.penalty.value(&offsets)),
        method: target.layout(weights).map_or(job.loss.name(), |layout| layout.method()),
        names: problem.rule_names(),
        gradient: job.penalty.slopes(&offsets, &gradient),
        standard_error,
        weights: weights.clone(),
        sampling,
    };
    let row = |at: usize| {
        [
            Cell::Text(&found.names[at]),
            weights[at].into(),
            found.standard_error[at].into(),
            found.gradient[at].into(),
        ]
    };
    let header = ["rule", "weight", "standard_error", "gradient"];
    let table = save.then(|| csv(header, (0..weights.len()).map(row)).into());
    Ok((found, table))
}
