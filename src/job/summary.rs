//! Summing a run up, with advice if it did not converge.

use super::log::Log;
use super::optimize::Trained;
use super::progress::{Event, Progress, Warnings};
use super::results::{Scores, Summary};
use super::settings::Job;
use crate::error::Result;
use crate::optim::StopReason;

/// `progress` must pass through `warnings`.
pub(super) fn summarise<M>(
    job: &Job,
    trained: &Trained<M>,
    log: &mut Log,
    warnings: &Warnings,
    progress: Progress,
) -> Summary {
    // A run with no folder is interrupted only by its caller, and has no checkpoint to point to.
    let is_expected = trained.stop_reason == StopReason::Interrupted && log.keeper.is_none();
    if let Some(advice) = advice(trained.stop_reason, &trained.unbounded).filter(|_| !is_expected) {
        progress(Event::Warning(&advice));
    }
    let [validation, test] = &trained.scores;
    let scores = |outcome: &Option<Result<Scores>>| outcome.clone().and_then(Result::ok);
    log.lap();
    Summary {
        converged: trained.stop_reason.converged(),
        stop_reason: trained.stop_reason,
        objective: trained.objective,
        iterations: log.iterations(),
        weights: trained.weight_counts[0],
        nonzero_weights: trained.weight_counts[1],
        optimizer: trained.optimizer.name(),
        method: trained.method,
        ranks: job.control.cluster.size(),
        threads: rayon::current_num_threads(),
        network: trained.network,
        sampling: trained.sampling,
        seconds: log.seconds,
        validation: scores(validation),
        test: scores(test),
        sweep: job.chosen_by.clone(),
        warnings: warnings.list(),
    }
}

/// What to do about a run that did not converge.
fn advice(stop_reason: StopReason, unbounded: &[String]) -> Option<String> {
    const MOST_NAMED: usize = 5;
    let remedy = match stop_reason {
        StopReason::NoFiniteOptimum if unbounded.is_empty() => {
            "the features separate the training labels, so the fit improves for ever as the weights grow. Set train.l2 above 0"
        }
        StopReason::NoFiniteOptimum => {
            let mut named: Vec<String> =
                unbounded.iter().take(MOST_NAMED).map(|name| format!("`{name}`")).collect();
            named.extend(
                (unbounded.len() > MOST_NAMED)
                    .then(|| format!("{} more", unbounded.len() - MOST_NAMED)),
            );
            &format!(
                "the fit improves for ever as the weights of {} grow in size, so their values only show where the optimiser stopped. Set train.l2 above 0, or make a rule that always holds hard by ending it with a full stop",
                named.join(" and ")
            )
        }
        StopReason::ChainsDidNotMix => {
            "the weights may be far from the optimum. Raise train.l2, or set inference.method = \"auto\"; a Markov logic network can also be trained by pseudo-likelihood"
        }
        StopReason::WithinNoiseNearData => {
            "the model has modes that chains cannot cross, as transitivity rules make. So they were restarted at the data for each step (contrastive divergence), and the weights fit the likelihood only among the worlds near the data. Judge them on held-out data"
        }
        StopReason::NoStepFound => {
            "the weights may be far from the optimum. Raise train.l2, and rescale any feature whose values are very large"
        }
        StopReason::Stalled => {
            "features on very different scales are the usual cause. Rescale them, or set train.optimizer = \"lbfgs\""
        }
        StopReason::Interrupted => {
            "the model so far and a checkpoint are saved. Run the same command to go on"
        }
        StopReason::IterationLimit => {
            "the weights are not yet at the optimum. Raise train.max_iterations"
        }
        _ => return None,
    };
    Some(format!("{stop_reason}: {remedy}"))
}
