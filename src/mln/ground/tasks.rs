//! Runs all the joins on all threads, within a memory budget.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::join::{Evidence, Join, Match, Share};
use super::plan::{Plan, Step};
use crate::error::{Error, Result};
use crate::infer::{Circuit, ClauseSink, Network, Owner};
use crate::mln::program::Program;
use crate::mln::rule::Rule;

/// Loop turns that are worth a task, and the most tasks for one join.
const TASK_WORK: f64 = 20_000.0;
const MOST_PARTS: usize = 256;
/// The most turns of one join, as estimated: days of a processor's time.
const MOST_WORK: f64 = 1e14;
/// Clauses as first found may take this part of memory: the index and the samplers need the rest.
const MEMORY_PARTS: u64 = 4;
/// Also keeps the number of literals within 32 bits.
const MOST_BYTES: u64 = 16_000_000_000;
/// What a literal under a quantifier takes.
const NESTED_BYTES: usize = size_of::<Circuit>();
/// Tasks report their use of memory in steps of this size.
const REPORT_BYTES: usize = 1 << 18;

pub(super) struct RulePlan<'a> {
    pub rule: &'a Rule,
    /// The rule's position in the program.
    pub number: usize,
    /// None for a plan that counts the rule's groundings.
    pub owner: Option<Owner>,
    pub plan: Plan<'a>,
}

/// What the joins counted for one rule.
#[derive(Clone, Copy, Default)]
pub(crate) struct Count {
    pub groundings: f64,
    /// The violations that the evidence alone settles.
    pub settled: f64,
}

/// One world and its joins.
pub(super) struct Prepared<'a> {
    pub evidence: Evidence<'a>,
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
struct Harvest<'a> {
    sink: ClauseSink,
    /// Plans, and their matches that need no open atom.
    settled: Vec<(&'a RulePlan<'a>, f64)>,
}

/// The network of these joins and of `blocks`, and a count for each rule.
pub(super) fn run(
    program: &Program,
    worlds: &[Prepared],
    blocks: ClauseSink,
    atom_count: usize,
    memory: u64,
) -> Result<(Network, Vec<Count>)> {
    let mut tasks = Vec::new();
    for world in worlds {
        for job in &world.plans {
            let parts = ((job.plan.work / TASK_WORK) as usize).clamp(1, MOST_PARTS);
            tasks.extend((0..parts).map(|part| Task { world, job, share: Share { part, parts } }));
        }
    }
    if let Some(task) = tasks.iter().find(|task| task.job.plan.work > MOST_WORK) {
        return Err(task.too_slow());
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
    let harvests: Vec<_> = (tasks.par_iter())
        .fold(start, |mut harvest, task| {
            if let Ok(sound) = &mut harvest {
                task.run(&budget, Some(sound))?;
            }
            harvest
        })
        .collect();

    let weight_count = program.soft_rules().count();
    let (mut sinks, mut counts) = (vec![blocks], vec![Count::default(); program.rules.len()]);
    for harvest in harvests {
        let harvest = harvest.map_err(|failure| match failure {
            Failure::Memory => refusal(budget.limit),
            Failure::Broken(error) => error,
        })?;
        for (job, matches) in harvest.settled {
            let Count { groundings, settled } = &mut counts[job.number];
            *if job.owner.is_some() { settled } else { groundings } += matches;
        }
        sinks.push(harvest.sink);
    }
    Ok((ClauseSink::merge(sinks, atom_count, weight_count), counts))
}

enum Failure {
    Memory,
    /// The evidence breaks a hard rule.
    Broken(Error),
}

impl<'a> Task<'a> {
    /// The estimated size of the whole join's clauses.
    fn bytes(&self) -> f64 {
        let Plan { clauses, clause_length, nested_length, .. } = self.job.plan;
        clauses
            * (ClauseSink::record_bytes(clause_length) as f64 + nested_length * NESTED_BYTES as f64)
    }

    /// Without a harvest, it only charges the budget.
    fn run(
        &self,
        budget: &Budget,
        mut harvest: Option<&mut Harvest<'a>>,
    ) -> std::result::Result<(), Failure> {
        let mut join =
            Join::new(&self.job.plan, &self.world.evidence, &self.job.rule.variables, self.share);
        let (mut literals, mut settled, mut unreported, mut broken) = (Vec::new(), 0.0, 0, false);
        let report = |bytes: usize| {
            budget.used.fetch_add(bytes as u64, Relaxed) + bytes as u64 <= budget.limit
        };
        let hard = matches!(self.job.owner, Some(Owner::HardRule(_)));
        let flow = join.run(!hard, &mut |found| {
            let Match { clause, nested, multiplicity } = found;
            if clause.is_empty() && nested.is_empty() {
                settled += multiplicity;
                broken = hard;
                return if broken { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
            }
            match (&mut harvest, self.job.owner) {
                (Some(harvest), Some(owner)) if nested.is_empty() => {
                    literals.clear();
                    literals.extend_from_slice(clause);
                    harvest.sink.add(&mut literals, owner, multiplicity as i64);
                }
                (Some(harvest), Some(owner)) => {
                    harvest.sink.add_circuit(found.circuit(), owner, multiplicity as i64)
                }
                _ => {}
            }
            unreported += ClauseSink::record_bytes(clause.len());
            unreported += NESTED_BYTES * nested.iter().map(Circuit::size).sum::<usize>();
            let within = unreported < REPORT_BYTES || report(std::mem::take(&mut unreported));
            if within { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        if broken {
            return Err(Failure::Broken(self.broken(&join.bindings)));
        } else if flow.is_break() || !report(unreported) {
            return Err(Failure::Memory);
        }
        if let Some(harvest) = harvest {
            harvest.settled.push((self.job, settled));
        }
        Ok(())
    }

    fn broken(&self, bindings: &[u32]) -> Error {
        let (world, RulePlan { rule, plan, .. }) = (self.world.evidence.world, self.job);
        let binds = |step: &Step, wanted: usize| match step {
            Step::Range { variable, .. } | Step::Copy(variable, _) | Step::Solve(variable, _) => {
                *variable == wanted
            }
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
                format!("{name} = {}", world.domains[*kind].name(bindings[variable] as usize))
            })
            .collect();
        let witness =
            if values.is_empty() { String::new() } else { format!(", for {}", values.join(", ")) };
        let cause = format!("the evidence in {} breaks this hard rule{witness}", world.name);
        rule.place()
            .error(cause, "correct the facts, or make the rule soft by removing its full stop")
    }

    fn too_slow(&self) -> Error {
        let (work, world) = (self.job.plan.work, &self.world.evidence.world.name);
        self.job.rule.place().error(
            format!("this rule has about {work:.1e} groundings to visit in {world}, and the limit is {MOST_WORK:.0e}"),
            "guard the rule with an evidence predicate, or split the data into smaller worlds",
        )
    }

    fn too_large(&self, limit: u64) -> Error {
        let cause = format!(
            "the ground clauses need more than the {:.1} GB that there is room for; this rule has the most, about {:.1e} in {}",
            limit as f64 / 1e9,
            self.job.plan.clauses * self.job.plan.nested_length.max(1.0),
            self.world.evidence.world.name,
        );
        let remedy = "guard the rule with an evidence predicate, or split the data into smaller worlds; in training, pseudo-likelihood needs far fewer";
        self.job.rule.place().error(cause, remedy)
    }
}
