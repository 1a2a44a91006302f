//! The training loops of L-BFGS and Newton: they step an optimiser until it stops, or is to pause.

use std::iter::successors;

use maud::Markup;

use super::log::{Log, own_part};
use super::results::{Scores, Weight};
use super::settings::{Job, Optimizer};
use crate::cluster::to_bytes;
use crate::error::Result;
use crate::infer::{Diagnostics, Layout};
use crate::optim::{
    Expansion, Lbfgs, Newton, Objective, Penalty, Preconditioner, SecondOrder, StopReason,
    Tolerance,
};

/// What training a model of either family comes to.
pub(super) struct Trained<M> {
    pub model: M,
    /// The run folder's files that belong to this family, with the model file first.
    pub files: Vec<(&'static str, Vec<u8>)>,
    /// Its own sections of the report page.
    pub findings: Markup,
    /// Those to show, and how many there are: in all, and other than zero.
    pub weights: Vec<Weight>,
    pub weight_counts: [usize; 2],
    pub stop_reason: StopReason,
    /// The names of the weights that have no finite optimum, where they are known.
    pub unbounded: Vec<String>,
    pub objective: Option<f64>,
    pub optimizer: Optimizer,
    pub method: &'static str,
    pub network: Option<Layout>,
    pub sampling: Option<Diagnostics>,
    /// On the validation data and on the test data.
    pub scores: [Option<Result<Scores>>; 2],
}

pub(super) struct Minimum {
    pub weights: Vec<f64>,
    pub stop_reason: StopReason,
    /// The penalised objective there, and the loss's derivatives, if the optimiser had them.
    pub objective: Option<f64>,
    pub expansion: Option<Expansion>,
}

/// Curvature changes with the weights, so L-BFGS seeks a better preconditioner now and then.
pub(super) struct Renewal<F> {
    /// After this iteration, and whenever the iterations have since grown by this factor.
    pub first: usize,
    pub growth: usize,
    /// From the loss and the weights. None keeps the present one.
    pub find: F,
}

impl<F> Renewal<F> {
    fn is_due(&self, iteration: usize) -> bool {
        let mut due = successors(Some(self.first), |due| due.checked_mul(self.growth));
        due.any(|due| due == iteration)
    }
}

/// `diagonal` estimates the Hessian's diagonal at the start.
pub(super) fn by_lbfgs<L: Objective + ?Sized>(
    loss: &mut L,
    start: Vec<f64>,
    (penalty, tolerance, limit): (Penalty, Tolerance, usize),
    diagonal: impl FnOnce(&mut L, &[f64]) -> Vec<f64>,
    renewal: Renewal<impl Fn(&mut L, &[f64]) -> Option<Preconditioner>>,
    log: &mut Log,
) -> Minimum {
    let cluster = log.cluster();
    let (mut lbfgs, mut stopped) =
        match log.resume(|lbfgs: &Lbfgs, blocks| lbfgs.fits(blocks, start.len())) {
            Some((mut lbfgs, blocks)) => {
                lbfgs.rejoin(&cluster, blocks.into_iter().flatten().collect());
                (lbfgs, None)
            }
            None => {
                let first = diagonal(loss, &start);
                let lbfgs = Lbfgs::new(loss, start, first.into(), penalty, tolerance, &cluster);
                let stopped = log.record(lbfgs.iteration(), lbfgs.stopped(), limit);
                (lbfgs, stopped)
            }
        };
    while stopped.is_none() && !log.pause(|| lbfgs.saved()) {
        if renewal.is_due(lbfgs.iteration().number)
            && let Some(preconditioner) = (renewal.find)(loss, &lbfgs.weights())
        {
            lbfgs.precondition(preconditioner);
        }
        lbfgs.step(loss);
        stopped = log.record(lbfgs.iteration(), lbfgs.stopped(), limit);
    }
    Minimum {
        objective: lbfgs.iteration().objective,
        weights: lbfgs.weights(),
        stop_reason: stopped.unwrap_or(StopReason::Interrupted),
        expansion: None,
    }
}

pub(super) fn by_newton(
    loss: &mut dyn SecondOrder,
    start: Vec<f64>,
    job: &Job,
    log: &mut Log,
) -> Minimum {
    let cluster = &job.control.cluster;
    let fit = |newton: &Newton, all: &[(Expansion, Vec<u8>)]| {
        newton.weights().len() == start.len() && all.iter().all(|(own, _)| own.fits(start.len()))
    };
    let (mut newton, mut stopped) = match log.resume(fit) {
        Some((mut newton, all)) => {
            let own = own_part(all, cluster).inspect(|(_, chains)| loss.restore(chains));
            newton.rejoin(loss, cluster, own.map(|(expansion, _)| expansion));
            (newton, None)
        }
        None => {
            let newton = Newton::new(loss, start, job.penalty, job.tolerance);
            let stopped = log.record(newton.iteration(), newton.stopped(), job.max_iterations);
            (newton, stopped)
        }
    };
    while stopped.is_none()
        && !log.pause(|| (to_bytes(&newton), to_bytes(&(newton.expansion(), loss.saved()))))
    {
        newton.step(loss);
        stopped = log.record(newton.iteration(), newton.stopped(), job.max_iterations);
    }
    Minimum {
        weights: newton.weights().to_vec(),
        stop_reason: stopped.unwrap_or(StopReason::Interrupted),
        objective: newton.iteration().objective,
        expansion: Some(newton.into_expansion()),
    }
}
