//! Everything that training does before its first step, and nothing after.

use serde::Serialize;

use super::folder;
use super::problem::Problem;
use super::progress::Progress;
use super::settings::Job;
use super::train::FILES;
use crate::error::Result;
use crate::infer::Layout;
use crate::mln::World;

/// Bytes at the peak of a run, fitted to measurements: the program itself, then for each fact,
/// each atom, each ground clause and each of a clause's literals.
const BYTES: [usize; 5] = [8_000_000, 40, 200, 40, 20];

/// A job's size, and how it would be trained.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The predicates that are modelled. The others are evidence.
    pub query: Vec<String>,
    /// Soft rules, one weight each.
    pub weights: usize,
    /// Hard rules.
    pub hard_rules: usize,
    /// Training worlds.
    pub worlds: usize,
    /// Distinct facts in them.
    pub facts: usize,
    /// Ground atoms that are not evidence.
    pub unknown_atoms: usize,
    /// Distinct ground clauses that training needs.
    pub ground_clauses: usize,
    /// How inference divides them. Pseudo-likelihood needs no inference.
    pub network: Option<Layout>,
    /// `likelihood` or `pseudo-likelihood`.
    pub objective: &'static str,
    /// The optimiser that would be used.
    pub optimizer: &'static str,
    /// How expectations would be found at the starting weights, or `pseudo-likelihood`.
    pub method: &'static str,
    /// An estimate of the most memory that training would use.
    pub memory_bytes: usize,
}

/// Reads, validates and grounds a job. It trains nothing and writes nothing.
pub fn check(job: &Job, progress: Progress) -> Result<Check> {
    folder::protect_inputs(&job.output, &FILES, job.inputs())?;
    let problem = Problem::read(job, progress)?;
    problem.read_held_out(&job.validation)?;
    problem.read_held_out(&job.test)?;
    let (grounding, mut target) = problem.ground(progress)?;
    let (network, layout) = (grounding.network, target.layout(&problem.start));
    let facts = problem.worlds.iter().map(World::fact_count).sum();
    let counts =
        [1, facts, network.atom_count, network.clauses.len(), network.clauses.items().len()];
    Ok(Check {
        query: problem.program.names_in(&problem.query).into_iter().map(String::from).collect(),
        weights: problem.start.len(),
        hard_rules: problem.program.rules.len() - problem.start.len(),
        worlds: problem.worlds.len(),
        facts,
        unknown_atoms: network.atom_count,
        ground_clauses: network.clauses.len(),
        network: layout,
        objective: job.loss.name(),
        optimizer: target.optimizer(job)?.name(),
        method: layout.map_or(job.loss.name(), |layout| layout.method()),
        memory_bytes: counts.iter().zip(BYTES).map(|(count, bytes)| count * bytes).sum(),
    })
}
