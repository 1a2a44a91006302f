//! The objective and its gradient at a job's starting weights.

use serde::Serialize;

use super::folder;
use super::predict::judge;
use super::problem::{Problem, Target};
use super::progress::{Event, Progress};
use super::settings::Job;
use crate::error::Result;
use crate::infer::standard_errors;
use crate::optim::Objective;
use crate::report::{Cell, csv};

const FILE_NAME: &str = "gradient.csv";

/// The penalised objective at one point. The lists are in the order of `weights.csv`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Gradient {
    /// Unknown when expectations are sampled.
    pub objective: Option<f64>,
    /// How expectations were found, or `pseudo-likelihood`.
    pub method: &'static str,
    /// The soft rules.
    pub names: Vec<String>,
    /// Their weights.
    pub weights: Vec<f64>,
    /// The gradient. Under `l1`, a weight of zero gets the subgradient nearest zero.
    pub gradient: Vec<f64>,
    /// The sampling error of each entry. Zero where it is exact.
    pub standard_error: Vec<f64>,
}

/// Computes the objective and its gradient at the job's starting weights.
pub fn gradient(job: &Job, progress: Progress) -> Result<Gradient> {
    let problem = Problem::read(job, progress)?;
    let (_, mut target) = problem.ground(progress)?;
    progress(Event::Stage("computing the gradient"));
    let weights = &problem.start;
    let (loss, gradient, noise) = match &mut target {
        Target::Likelihood(likelihood) => {
            let slope = likelihood.estimate(weights, job.inference.samples);
            judge(slope.mixing, progress)?;
            (slope.loss, slope.gradient, slope.noise)
        }
        Target::Pseudo(pseudo) => {
            let mut gradient = vec![0.0; weights.len()];
            (Some(pseudo.evaluate(weights, &mut gradient)), gradient, Vec::new())
        }
    };
    Ok(Gradient {
        objective: loss.map(|loss| loss + job.penalty.value(weights)),
        method: target.layout(weights).map_or(job.loss.name(), |layout| layout.method()),
        names: problem.rule_names(),
        gradient: job.penalty.slopes(weights, &gradient),
        standard_error: standard_errors(&noise, weights.len()),
        weights: problem.start,
    })
}

impl Gradient {
    /// Writes `gradient.csv` in the job's output folder: the columns of `weights.csv`, of which
    /// `standard_error` is here the gradient's, and then `gradient`.
    pub fn save(&self, job: &Job) -> Result<()> {
        folder::protect_inputs(&job.output, &[FILE_NAME], job.inputs())?;
        folder::prepare(&job.output, FILE_NAME)?;
        let row = |at: usize| {
            [
                Cell::Text(&self.names[at]),
                self.weights[at].into(),
                self.standard_error[at].into(),
                self.gradient[at].into(),
            ]
        };
        let table =
            csv(["rule", "weight", "standard_error", "gradient"], (0..self.names.len()).map(row));
        folder::write(&job.output, &[(FILE_NAME, table.as_bytes())])
    }
}
