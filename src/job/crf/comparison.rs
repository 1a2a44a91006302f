//! A graph CRF, divided for a comparison of methods.

use std::time::Instant;

use super::estimate::Estimator;
use crate::crf::Kind;
use crate::error::Result;
use crate::infer::Method;
use crate::job::comparison::{Comparison, Contest, Subject, Trial};
use crate::job::progress::{Event, Progress};
use crate::job::settings::{FieldSettings, Inference, Job};

pub(in crate::job) fn compare(
    job: &Job,
    settings: &FieldSettings,
    contest: &Contest,
    progress: Progress,
) -> Result<Comparison> {
    if settings.kind != Kind::Graph {
        return Err(job.error(
            "the gradient of a chain CRF or a logistic model is always exact, so there are no methods to compare",
            "leave out --methods, --samples and --repeats, or use a job of the kind `mln` or `graph-crf`",
        ));
    }
    let estimator = Estimator::read(job, settings, progress)?;
    let estimate = |instances: &[usize], inference| {
        let began = Instant::now();
        let found = estimator.gradient(instances, &inference)?;
        Ok(Trial {
            seconds: began.elapsed().as_secs_f64(),
            setup_seconds: None,
            samples: (found.sampled > 0).then_some(found.samples),
            gradient: found.gradient,
            standard_errors: found.standard_errors,
            diagnostics: found.diagnostics,
        })
    };

    progress(Event::Stage("computing the exact gradient"));
    let (is_exact, nodes) = (estimator.exact_instances(), estimator.node_counts());
    let (exact, rest): (Vec<usize>, Vec<usize>) = (0..nodes.len()).partition(|&at| is_exact[at]);
    let truth: Trial = estimate(&exact, Inference { method: Method::CliqueTree, ..job.inference })?;
    let size = |instances: &[usize]| instances.iter().map(|&instance| nodes[instance]).sum();
    let subjects = [
        Subject {
            size: size(&exact),
            truth: Some(truth.gradient),
            estimate: &|inference| estimate(&exact, inference),
        },
        Subject {
            size: size(&rest),
            truth: None,
            estimate: &|inference| estimate(&rest, inference),
        },
    ];
    Ok(contest.run("nodes", subjects, progress))
}
