//! Training from end to end: read, ground, fit, score, and write the run folder.

use std::sync::Mutex;
use std::time::Instant;

use serde::{Serialize, Serializer};

use super::fit::{Fit, fit};
use super::folder;
use super::model::Model;
use super::model_file::{self, Stored};
use super::problem::Problem;
use super::progress::{Event, Progress};
use super::settings::Job;
use crate::error::Result;
use crate::infer::Layout;
use crate::optim::StopReason;
use crate::report::{Cell, Scores, csv};
use crate::source::Source;

/// The run folder's files, in the order written. The summary is last, and so marks a whole run.
pub(super) const FILES: [&str; 6] = [
    model_file::FILE_NAME,
    "weights.csv",
    "learned.mln",
    "history.csv",
    "job.toml",
    "summary.json",
];

/// What a finished job produced.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The trained model, as stored in the run folder.
    pub model: Model,
    /// The rows of `weights.csv`.
    pub weights: Vec<Weight>,
    /// The contents of `summary.json`.
    pub summary: Summary,
}

/// A soft rule and what was learned for it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Weight {
    /// The formula, as the rule file writes it.
    pub rule: String,
    /// Its weight.
    pub weight: f64,
    /// From the inverse Hessian. Given for likelihood on complete data without `l1`.
    pub standard_error: Option<f64>,
}

/// How a run went.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Whether the weights are at the optimum.
    pub converged: bool,
    /// Why training stopped.
    #[serde(serialize_with = "as_text")]
    pub stop_reason: StopReason,
    /// The penalised objective, which is unknown when expectations are sampled.
    pub objective: Option<f64>,
    /// The optimiser's steps.
    pub iterations: usize,
    /// How many weights there are.
    pub weights: usize,
    /// The optimiser used.
    pub optimizer: &'static str,
    /// How expectations were found, or `pseudo-likelihood`, which needs none.
    pub method: &'static str,
    /// The ground network of the training worlds. Pseudo-likelihood builds only a part of it.
    pub network: Option<Layout>,
    /// Where the time went.
    pub seconds: Seconds,
    /// The scores on `data.validation`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation: Option<Scores>,
    /// The scores on `data.test`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<Scores>,
    /// Every warning given.
    pub warnings: Vec<String>,
}

/// Wall-clock seconds by stage.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Seconds {
    /// Reading and checking the inputs.
    pub read: f64,
    /// Grounding, and preparing inference.
    pub ground: f64,
    /// Optimising.
    pub train: f64,
    /// Scoring the held-out worlds.
    pub score: f64,
    /// All of these.
    pub total: f64,
}

fn as_text<S: Serializer>(
    reason: &StopReason,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_str(reason)
}

/// Trains a job, scores its held-out worlds and writes its run folder.
///
/// A fault in the job or its inputs is found before anything is written. If scoring fails, the
/// trained model is still saved, and the error is returned after that.
pub fn train(job: &Job, progress: Progress) -> Result<Run> {
    let started = Instant::now();
    let now = || started.elapsed().as_secs_f64();
    let warnings = Mutex::new(Vec::new());
    let progress: Progress = &|event| {
        if let (Event::Warning(text), Ok(mut warnings)) = (event, warnings.lock()) {
            warnings.push(text.to_string());
        }
        progress(event);
    };

    folder::protect_inputs(&job.output, &FILES, job.inputs())?;
    let problem = Problem::read(job, progress)?;
    let held_out = [problem.read_held_out(&job.validation)?, problem.read_held_out(&job.test)?];
    let read = now();
    let (grounding, mut target) = problem.ground(progress)?;
    let optimizer = target.optimizer(job)?;
    folder::prepare(&job.output, FILES[0])?;
    let grounded = now();

    let (weight_count, atom_count) = (problem.start.len(), grounding.network.atom_count);
    progress(Event::Stage(&format!(
        "fitting {weight_count} weights to {atom_count} atoms by {}",
        job.loss.name()
    )));
    let fit = fit(&problem, grounding, &mut target, optimizer, progress);
    let network = target.layout(&fit.weights);
    drop(target);
    let names = problem.rule_names();
    if let Some(advice) = advice(&fit, &names) {
        progress(Event::Warning(&advice));
    }
    let trained = now();

    let (rules, query) =
        (problem.program.with_weights(&fit.weights), problem.program.names_in(&problem.query));
    let model = Model::from_rules(
        &Source::new(job.output.join(FILES[2]).display().to_string(), &rules),
        &query,
    )?;
    let [validation, test] = held_out.map(|worlds| {
        (!worlds.is_empty()).then(|| model.evaluate(&worlds, &job.inference, progress))
    });
    let scores = |outcome: &Option<Result<Scores>>| outcome.clone().and_then(Result::ok);
    let (last, total) = (fit.history.last().map(|(iteration, _)| iteration), now());
    let summary = Summary {
        converged: fit.stop_reason.converged(),
        stop_reason: fit.stop_reason,
        objective: last.and_then(|iteration| iteration.objective),
        iterations: last.map_or(0, |iteration| iteration.number),
        weights: weight_count,
        optimizer: optimizer.name(),
        method: network.map_or(job.loss.name(), |layout| layout.method()),
        network,
        seconds: Seconds {
            read,
            ground: grounded - read,
            train: trained - grounded,
            score: total - trained,
            total,
        },
        validation: scores(&validation),
        test: scores(&test),
        warnings: warnings.lock().map(|warnings| warnings.clone()).unwrap_or_default(),
    };
    let rows = names.into_iter().zip(&fit.weights).zip(&fit.standard_errors);
    let weights = rows
        .map(|((rule, &weight), &standard_error)| Weight { rule, weight, standard_error })
        .collect();
    let run = Run { model, weights, summary };
    save(job, &run, rules, &fit)?;
    validation.transpose()?;
    test.transpose()?;
    Ok(run)
}

/// What to do about a run that did not converge.
fn advice(fit: &Fit, names: &[String]) -> Option<String> {
    const MOST_NAMED: usize = 5;
    let remedy = match fit.stop_reason {
        StopReason::NoFiniteOptimum => {
            let mut named: Vec<String> = fit
                .unbounded
                .iter()
                .take(MOST_NAMED)
                .map(|&weight| format!("`{}`", names[weight]))
                .collect();
            named.extend(
                (fit.unbounded.len() > MOST_NAMED)
                    .then(|| format!("{} more", fit.unbounded.len() - MOST_NAMED)),
            );
            &format!(
                "the fit improves for ever as the weights of {} grow in size, so their values only show where the optimiser stopped. Set train.l2 above 0, or make a rule that always holds hard by ending it with a full stop",
                named.join(" and ")
            )
        }
        StopReason::ChainsDidNotMix | StopReason::NoStepFound => {
            "the weights may be far from the optimum. Raise train.l2, set inference.method = \"auto\" or \"mc-sat\", or set train.objective = \"pseudo-likelihood\""
        }
        StopReason::IterationLimit => {
            "the weights are not yet at the optimum. Raise train.max_iterations"
        }
        StopReason::SmallGradient | StopReason::NoMoreProgress | StopReason::WithinNoise => {
            return None;
        }
    };
    Some(format!("{}: {remedy}", fit.stop_reason))
}

fn save(job: &Job, run: &Run, rules: String, fit: &Fit) -> Result<()> {
    let weights = run
        .weights
        .iter()
        .map(|row| [Cell::Text(&row.rule), row.weight.into(), Cell::Number(row.standard_error)]);
    let weights = csv(["rule", "weight", "standard_error"], weights);
    let history = fit.history.iter().map(|(iteration, seconds)| {
        [
            Cell::Count(iteration.number),
            Cell::Number(iteration.objective),
            iteration.gradient_norm.into(),
            iteration.step.into(),
            (*seconds).into(),
        ]
    });
    let history = csv(["iteration", "objective", "gradient_norm", "step", "seconds"], history);
    let query = run.model.query();
    let model = model_file::encode(&Stored::MarkovLogic {
        rules: rules.clone(),
        query: query.iter().map(|&name| name.into()).collect(),
    });
    let settings = job.to_toml(query);
    let summary =
        serde_json::to_string_pretty(&run.summary).expect("a summary has only text keys") + "\n";
    let contents = [
        &model,
        weights.as_bytes(),
        rules.as_bytes(),
        history.as_bytes(),
        settings.as_bytes(),
        summary.as_bytes(),
    ];
    folder::write(&job.output, &FILES.into_iter().zip(contents).collect::<Vec<_>>())
}
