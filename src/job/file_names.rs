//! The names of a run folder's text files. The model and the checkpoint are named with their formats.

pub(super) const WEIGHTS: &str = "weights.csv";
pub(super) const RULES: &str = "learned.mln";
/// The facts that a rule file includes, which the learned rules then include from here.
pub(super) const INCLUDED_FACTS: &str = "included.db";
pub(super) const HISTORY: &str = "history.csv";
pub(super) const JOB: &str = "job.toml";
pub(super) const PAGE: &str = "report.html";
pub(super) const SUMMARY: &str = "summary.json";
pub(super) const SWEEP: &str = "sweep.csv";
/// The folder of a sweep's stored trials.
pub(super) const TRIALS: &str = "trials";
