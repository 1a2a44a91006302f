//! Compares methods of finding the gradient: how wrong each is, and what its accuracy costs.

mod cells;
mod files;
mod measures;
mod results;

use std::time::Instant;

use rand::RngExt;

pub(super) use self::files::{file_names, files};
use self::measures::{Reference, accuracy};
pub use self::results::{Accuracy, Comparison, ComparisonPlan, ComparisonRow, Cost, Part};
use super::progress::{Event, Progress};
use super::settings::{Inference, METHODS, name_of};
use crate::error::{Error, Result};
use crate::infer::{Diagnostics, Method};
use crate::math::random::Key;

/// One estimate of the gradient of the loss.
pub(super) struct Trial {
    pub gradient: Vec<f64>,
    pub standard_errors: Vec<f64>,
    /// None if nothing was sampled.
    pub samples: Option<u64>,
    pub diagnostics: Option<Diagnostics>,
    /// None if it is part of `seconds`.
    pub setup_seconds: Option<f64>,
    pub seconds: f64,
}

impl Trial {
    fn has_converged(&self) -> bool {
        self.samples.is_none() || self.diagnostics.is_some_and(|found| found.converged)
    }
}

/// A part of a model that is independent of the rest.
pub(super) struct Subject<'a> {
    /// Its atoms or nodes.
    pub size: usize,
    pub truth: Option<Vec<f64>>,
    /// Fails if the method cannot take this part.
    pub estimate: &'a dyn Fn(Inference) -> Result<Trial>,
}

/// The repeats of one method at one budget.
struct Series {
    method: Method,
    budget: u64,
    seeds: Vec<u64>,
    trials: Result<Vec<Trial>>,
}

impl Series {
    fn name(&self) -> &'static str {
        name_of(&METHODS, self.method)
    }

    fn trials(&self) -> &[Trial] {
        self.trials.as_deref().unwrap_or_default()
    }

    fn is_sampled(&self) -> bool {
        self.trials().iter().any(|trial| trial.samples.is_some())
    }
}

/// A checked plan, with its budgets in ascending order and nothing listed twice.
pub(super) struct Contest {
    pub plan: ComparisonPlan,
    key: Key,
    began: Instant,
}

impl Contest {
    pub fn new(plan: &ComparisonPlan, seed: u64) -> Result<Self> {
        let mut plan = plan.clone();
        let mut seen = foldhash::HashSet::default();
        plan.methods.retain(|&method| seen.insert(name_of(&METHODS, method)));
        plan.samples.sort_unstable();
        plan.samples.dedup();
        if plan.methods.is_empty()
            || plan.samples.first().is_none_or(|&least| least == 0)
            || plan.repeats == 0
        {
            return Err(Error::input(
                "there is nothing to compare",
                "give at least one method, one repeat, and budgets of at least one sample",
            ));
        }
        Ok(Self { plan, key: Key::new(seed), began: Instant::now() })
    }

    /// `subjects` are the part whose truth is known and the rest. Either may be empty.
    pub fn run(
        &self,
        unit: &'static str,
        subjects: [Subject; 2],
        progress: Progress,
    ) -> Comparison {
        let preparation_seconds = self.began.elapsed().as_secs_f64();
        let [exact_size, rest_size] = [subjects[0].size, subjects[1].size];
        let parts = [if rest_size == 0 { Part::Whole } else { Part::Exact }, Part::Rest];
        let mut rows = Vec::new();
        for (part, subject) in parts.into_iter().zip(&subjects) {
            if subject.size == 0 && part != Part::Whole {
                continue;
            }
            let mut all = Vec::new();
            for &method in &self.plan.methods {
                for &budget in &self.plan.samples {
                    let series = self.repeat(part, subject, method, budget, progress);
                    let is_sampled = series.is_sampled();
                    all.push(series);
                    if !is_sampled {
                        break;
                    }
                }
            }
            rows.extend(all.iter().map(|series| row(part, subject, series, &all)));
        }
        let size = exact_size + rest_size;
        let exact_share = if size == 0 { 1.0 } else { exact_size as f64 / size as f64 };
        let [Subject { truth, .. }, _] = subjects;
        let exact_gradient = truth.filter(|_| exact_share > 0.0);
        Comparison {
            unit,
            size,
            exact_size,
            exact_share,
            preparation_seconds,
            exact_gradient,
            rows,
        }
    }

    /// Stops after one trial if that fails or is exact.
    fn repeat(
        &self,
        part: Part,
        subject: &Subject,
        method: Method,
        budget: u64,
        progress: Progress,
    ) -> Series {
        let mut series = Series { method, budget, seeds: Vec::new(), trials: Ok(Vec::new()) };
        let mut stage = series.name().to_string();
        if !matches!(method, Method::Enumerate | Method::CliqueTree) {
            stage += &format!(" with {budget} samples");
        }
        stage += match part {
            Part::Whole => "",
            Part::Exact => ", on the exact part",
            Part::Rest => ", on the rest",
        };
        progress(Event::Stage(&stage));
        // A row's seeds do not depend on which other rows were asked for.
        let key = series.name().bytes().fold(self.key, |key, byte| key.child(byte.into()));
        let mut random = key.child(budget).generator();
        let mut trials = Vec::new();
        for _ in 0..self.plan.repeats {
            // JSON's numbers and TOML's both hold 53 bits.
            let seed = random.random::<u64>() >> 11;
            match (subject.estimate)(Inference { method, samples: budget, seed }) {
                Err(error) => return Series { trials: Err(error), ..series },
                Ok(trial) if trial.samples.is_none() => {
                    return Series { trials: Ok(vec![trial]), ..series };
                }
                Ok(trial) => trials.push(trial),
            }
            series.seeds.push(seed);
            progress(Event::Sampled((self.plan.repeats as f64).recip()));
        }
        Series { trials: Ok(trials), ..series }
    }
}

fn row(part: Part, subject: &Subject, series: &Series, all: &[Series]) -> ComparisonRow {
    let (trials, is_sampled) = (series.trials(), series.is_sampled());
    let mean =
        |of: &dyn Fn(&Trial) -> f64| trials.iter().map(of).sum::<f64>() / trials.len() as f64;
    let seconds = mean(&|trial| trial.seconds);
    let effective = mean(&|trial| trial.diagnostics.map_or(0.0, |found| found.effective_samples));
    let cost = trials.first().map(|first| Cost {
        samples: first.samples,
        repeats: trials.len(),
        converged: trials.iter().filter(|trial| trial.has_converged()).count(),
        seconds,
        setup_seconds: first
            .setup_seconds
            .map(|_| mean(&|trial| trial.setup_seconds.unwrap_or(0.0))),
        effective_samples: is_sampled.then_some(effective),
        effective_samples_per_second: is_sampled.then(|| effective / seconds),
    });
    let reference = match &subject.truth {
        _ if trials.is_empty() => None,
        Some(truth) => Some(Reference::Truth(truth)),
        None => peers(series, all),
    };
    ComparisonRow {
        part,
        method: series.name(),
        budget: is_sampled.then_some(series.budget),
        refusal: series.trials.as_ref().err().map(|error| error.cause().into()),
        cost,
        accuracy: reference.map(|reference| accuracy(trials, &reference)),
        seeds: series.seeds.clone(),
    }
}

/// What stands in for the truth: the other methods' estimates at the largest budget, or else this
/// method's own. Chains that did not converge are no standard for those that did.
fn peers<'a>(series: &Series, all: &'a [Series]) -> Option<Reference<'a>> {
    let best = all.chunk_by(|one, other| one.method == other.method).flat_map(<[_]>::last);
    let (own, others): (Vec<_>, Vec<_>) = best.partition(|best| best.method == series.method);
    let is_strict =
        own.iter().chain(&others).flat_map(|best| best.trials()).any(Trial::has_converged);
    let (mut names, mut pool) = (Vec::new(), Vec::new());
    for other in others {
        let before = pool.len();
        pool.extend(other.trials().iter().filter(|trial| !is_strict || trial.has_converged()));
        names.extend((pool.len() > before).then(|| other.name()));
    }
    let own = own.first()?;
    if !pool.is_empty() {
        Some(Reference::Pool(names.join(" and "), pool))
    } else if own.budget != series.budget {
        Some(Reference::Pool(own.name().into(), own.trials().iter().collect()))
    } else {
        (own.trials().len() > 1).then_some(Reference::OtherRepeats)
    }
}
