//! Runs all the joins on all threads, within a memory budget.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::index::Index;
use super::join::{Join, Match, Share};
use super::plan::{Plan, Step};
use super::tables::Table;
use crate::error::{Error, Result};
use crate::infer::{ClauseSink, Network, Owner};
use crate::mln::facts::World;
use crate::mln::program::Program;
use crate::mln::rule::Rule;

/// Loop turns that are worth a task, and the most tasks for one join.
const TASK_WORK: f64 = 20_000.0;
const MOST_PARTS: usize = 256;
/// Clauses as first found may take this part of memory: the index and the samplers need the rest.
const MEMORY_PARTS: u64 = 4;
/// Also keeps the number of literals within 32 bits.
const MOST_BYTES: u64 = 16_000_000_000;
/// Tasks report their use of memory in steps of this size.
const REPORT_BYTES: usize = 1 << 18;

pub(super) struct RulePlan<'a> {
    pub rule: &'a Rule,
    pub owner: Owner,
    pub plan: Plan,
}

/// One world, ready for its joins.
pub(super) struct Prepared<'a> {
    pub world: &'a World,
    pub tables: Vec<Table<'a>>,
    pub indexes: Vec<Index>,
    pub plans: Vec<RulePlan<'a>>,
}

#[derive(Clone, Copy)]
struct Task<'a> {
    world: &'a Prepared<'a>,
    job: &'a RulePlan<'a>,
    share: Share,
}

struct Budget {
    limit: u64,
    used: AtomicU64,
}

/// What one thread has found.
struct Harvest {
    sink: ClauseSink,
    /// Weights, and violations of their rules that the evidence alone settles.
    settled: Vec<(u32, f64)>,
}

/// The network, and for each weight the violations that the evidence alone settles.
pub(super) fn run(
    program: &Program,
    worlds: &[Prepared],
    atom_count: usize,
    memory: u64,
) -> Result<(Network, Vec<f64>)> {
    let mut tasks = Vec::new();
    for world in worlds {
        for job in &world.plans {
            let parts = ((job.plan.work / TASK_WORK) as usize).clamp(1, MOST_PARTS);
            tasks.extend((0..parts).map(|part| Task { world, job, share: Share { part, parts } }));
        }
    }
    let budget =
        || Budget { limit: (memory / MEMORY_PARTS).min(MOST_BYTES), used: AtomicU64::new(0) };
    let largest = || tasks.iter().max_by(|left, right| left.bytes().total_cmp(&right.bytes()));
    let refusal = |limit| {
        largest().map_or_else(
            || Error::input("out of memory", "use a smaller model"),
            |task| task.too_large(limit),
        )
    };

    // Where the estimates say that memory will not do, count before allocating anything.
    let estimate: f64 = tasks.iter().map(|task| task.bytes() / task.share.parts as f64).sum();
    let trial = budget();
    if estimate > trial.limit as f64
        && tasks.par_iter().any(|task| matches!(task.run(&trial, None), Err(Failure::Memory)))
    {
        return Err(refusal(trial.limit));
    }

    let budget = budget();
    let start = || Ok(Harvest { sink: ClauseSink::new(atom_count), settled: Vec::new() });
    let work = |harvest: std::result::Result<Harvest, Failure>, task: &Task| {
        let mut harvest = harvest?;
        task.run(&budget, Some(&mut harvest))?;
        Ok(harvest)
    };
    let harvests: Vec<_> = tasks.par_iter().fold(start, work).collect();

    let weight_count = program.soft_rules().count();
    let (mut sinks, mut settled) = (Vec::new(), vec![0.0; weight_count]);
    for harvest in harvests {
        let harvest = harvest.map_err(|failure| match failure {
            Failure::Memory => refusal(budget.limit),
            Failure::Broken(error) => error,
        })?;
        harvest.settled.iter().for_each(|&(weight, count)| settled[weight as usize] += count);
        sinks.push(harvest.sink);
    }
    Ok((ClauseSink::merge(sinks, atom_count, weight_count), settled))
}

enum Failure {
    Memory,
    /// The evidence breaks a hard rule.
    Broken(Error),
}

impl Task<'_> {
    /// The estimated size of the whole join's clauses.
    fn bytes(&self) -> f64 {
        self.job.plan.clauses * ClauseSink::record_bytes(self.job.plan.clause_length) as f64
    }

    /// Without a harvest, it only charges the budget.
    fn run(
        &self,
        budget: &Budget,
        mut harvest: Option<&mut Harvest>,
    ) -> std::result::Result<(), Failure> {
        let mut join =
            Join::new(&self.job.plan, &self.world.tables, &self.world.indexes, self.share);
        let (mut literals, mut settled, mut unreported, mut broken) = (Vec::new(), 0.0, 0, false);
        let report = |bytes: usize| {
            budget.used.fetch_add(bytes as u64, Relaxed) + bytes as u64 <= budget.limit
        };
        let hard = self.job.rule.is_hard();
        let flow = join.run(!hard, &mut |Match { clause, multiplicity }| {
            if clause.is_empty() {
                settled += multiplicity;
                broken = hard;
                return if broken { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
            }
            if let Some(harvest) = &mut harvest {
                literals.clear();
                literals.extend_from_slice(clause);
                harvest.sink.add(&mut literals, self.job.owner, multiplicity as i64);
            }
            unreported += ClauseSink::record_bytes(clause.len());
            let within = unreported < REPORT_BYTES || report(std::mem::take(&mut unreported));
            if within { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        if broken {
            return Err(Failure::Broken(self.broken(&join.bindings)));
        } else if flow.is_break() || !report(unreported) {
            return Err(Failure::Memory);
        }
        if let (Some(harvest), Owner::Weight(weight)) = (harvest, self.job.owner) {
            harvest.settled.push((weight, settled));
        }
        Ok(())
    }

    fn broken(&self, bindings: &[u32]) -> Error {
        let Self { world: Prepared { world, .. }, job: RulePlan { rule, plan, .. }, .. } = self;
        let binds = |step: &Step, wanted: usize| match step {
            Step::Range { variable, .. } => *variable == wanted,
            Step::Scan { targets, .. } => targets.contains(&(wanted, true)),
            _ => false,
        };
        let bound = rule
            .variables
            .iter()
            .enumerate()
            .filter(|(variable, _)| plan.steps.iter().any(|step| binds(step, *variable)));
        let values: Vec<String> = bound
            .map(|(variable, (name, kind))| {
                format!("{name} = {}", world.domains[*kind][bindings[variable] as usize])
            })
            .collect();
        let witness =
            if values.is_empty() { String::new() } else { format!(", for {}", values.join(", ")) };
        let cause = format!("the evidence in {} breaks this hard rule{witness}", world.name);
        rule.place()
            .error(cause, "correct the facts, or make the rule soft by removing its full stop")
    }

    fn too_large(&self, limit: u64) -> Error {
        let cause = format!(
            "the ground clauses need more than the {:.1} GB that there is room for; this rule has the most, about {:.1e} in {}",
            limit as f64 / 1e9,
            self.job.plan.clauses,
            self.world.world.name,
        );
        let remedy = "guard the rule with an evidence predicate, or split the data into smaller worlds; in training, pseudo-likelihood needs far fewer";
        self.job.rule.place().error(cause, remedy)
    }
}
