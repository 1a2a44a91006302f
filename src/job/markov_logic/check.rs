//! What a job holds, and how it would be trained.

use super::problem::Problem;
use super::target::Target;
use crate::error::Result;
use crate::job::progress::{Event, Progress};
use crate::job::results::{Check, PredicateRole, RuleCount, Sizes};
use crate::job::settings::{Job, RuleSettings};
use crate::mln::{Grounding, Labels, Role, Scope, World, idle_rules};

/// Bytes at the peak of a run, fitted to measurements: the program itself, then for each fact,
/// each atom, each ground clause and each of a clause's literals.
const BYTES: [usize; 5] = [8_000_000, 40, 200, 40, 20];

pub(in crate::job) fn check(
    job: &Job,
    settings: &RuleSettings,
    progress: Progress,
) -> Result<Check> {
    let problem = Problem::read(job, settings, progress)?;
    problem.read_held_out(&job.validation)?;
    problem.read_held_out(&job.test)?;
    let (grounding, mut target) = Target::new(&problem, progress)?;
    let (network, layout) = (grounding.network, target.layout(&problem.start));
    idle_rules(&problem.program, &network)
        .iter()
        .for_each(|warning| progress(Event::Warning(warning)));
    let facts = problem.worlds.iter().map(World::fact_count).sum();
    let counts =
        [1, facts, network.atom_count, network.clauses.len(), network.clauses.items().len()];
    Ok(Check {
        weights: problem.start.len(),
        sizes: Sizes::MarkovLogic {
            query: problem.names(Role::Query),
            hard_rules: problem.program.rules.len() - problem.start.len(),
            worlds: problem.worlds.len(),
            facts,
            unknown_atoms: network.atom_count,
            ground_clauses: network.clauses.len(),
            network: layout,
            predicates: predicates(&problem),
            rules: rules(&problem)?,
        },
        objective: job.loss.name(),
        optimizer: job.optimizer(target.is_sampled())?.name(),
        method: layout.map_or(job.loss.name(), |layout| layout.method()),
        trials: job.trials(),
        memory_bytes: counts.iter().zip(BYTES).map(|(count, bytes)| count * bytes).sum(),
    })
}

fn predicates(Problem { program, roles, worlds, .. }: &Problem) -> Vec<PredicateRole> {
    let facts = |number| worlds.iter().map(|world| world.truths(number).len()).sum();
    let described = roles.describe(program).enumerate();
    described
        .map(|(number, (predicate, role))| PredicateRole { predicate, role, facts: facts(number) })
        .collect()
}

/// Each rule's groundings in the training data, and how many are true unless unknown atoms have a
/// say. With the labels as evidence, grounding only counts.
pub(super) fn groundings(
    Problem { program, roles, worlds, .. }: &Problem,
) -> Result<Vec<(f64, Option<f64>)>> {
    let counted =
        Grounding::new(program, worlds, &roles.observed(), Labels::Hidden, Scope::Counted)?;
    let open = counted.network.weights_used();
    let mut offsets = counted.offsets(program).into_iter().zip(0..);
    let mut truths = |is_hard: bool, groundings: f64| match is_hard {
        true => Some(groundings),
        false => offsets
            .next()
            .filter(|(_, weight)| open.binary_search(weight).is_err())
            .map(|(count, _)| count),
    };
    let rules = program.rules.iter().zip(counted.groundings());
    Ok(rules.map(|(rule, all)| (all, truths(rule.is_hard(), all))).collect())
}

fn rules(problem: &Problem) -> Result<Vec<RuleCount>> {
    let program = &problem.program;
    let rules = program.rules.iter().zip(groundings(problem)?);
    let counts = Vec::from_iter(rules.map(|(rule, (all, truths))| (rule, all, truths)));
    let statements = counts.chunk_by(|left, right| left.0.statement() == right.0.statement());
    let rows = statements.map(|copies| {
        let (rule, groundings) = (copies[0].0, copies.iter().map(|copy| copy.1).sum::<f64>());
        let truths: Option<f64> = copies.iter().map(|copy| copy.2).sum();
        RuleCount {
            rule: program.statement_text(rule).into(),
            kind: if rule.is_hard() {
                "hard"
            } else if rule.is_fixed() {
                "fixed"
            } else {
                "soft"
            },
            weights: if rule.is_hard() { 0 } else { copies.len() },
            groundings,
            satisfied: truths.filter(|_| groundings > 0.0).map(|truths| truths / groundings),
        }
    });
    Ok(rows.collect())
}
