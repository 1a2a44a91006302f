//! The grounder: joins each rule with the evidence, and emits the clauses that stay open.
//!
//! Rules become conjunctive queries ([`query`]), queries become nested loops ([`plan`]) over each
//! world's [`tables`], and threads share out the outermost loops ([`join`], [`tasks`]). All worlds
//! go into one network, where they are separate components that share weights.

mod index;
mod join;
mod naming;
mod plan;
mod query;
mod tables;
mod tasks;

use rayon::prelude::*;

use self::index::Index;
pub(crate) use self::naming::Names;
use self::plan::{IndexKinds, Plan};
use self::query::Query;
pub(crate) use self::tables::Labels;
use self::tables::{AtomRun, OpenAtoms, Table};
use self::tasks::{Prepared, RulePlan};
use super::facts::World;
use super::program::Program;
use super::roles::Roles;
use super::rule::Rule;
use crate::error::Result;
use crate::infer::{Network, Owner};
use crate::memory;

/// Which groundings are wanted.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    /// Those that the evidence leaves open.
    Open,
    /// The same, but for the rules whose weight here is zero.
    Weighted(&'a [f64]),
    /// Those that the data, or the data with one atom flipped, violates: all that pseudo-likelihood needs.
    NearData,
    /// The open ones, and a count of the rest.
    Counted,
}

/// A program grounded on some worlds.
pub(crate) struct Grounding {
    pub network: Network,
    /// Under [`Scope::Counted`], a formula's true groundings are its offset less its violations.
    pub offsets: Vec<f64>,
    /// Each open atom's truth in the data, where that is known.
    pub observed: Vec<Option<bool>>,
    runs: Vec<AtomRun>,
}

impl Grounding {
    /// The worlds must hold no facts of hidden predicates: see [`Roles::drop_hidden_facts`].
    pub fn new(
        program: &Program,
        worlds: &[World],
        roles: &Roles,
        labels: Labels,
        scope: Scope,
    ) -> Result<Self> {
        let memory = memory::limit();
        let mut atoms = OpenAtoms::default();
        let mut tables = Vec::new();
        for world in worlds.iter().enumerate() {
            let table = |predicate| {
                Table::new(&program.schema, world, predicate, (roles, labels), memory, &mut atoms)
            };
            let predicates = 0..program.schema.predicates.len();
            tables.push(predicates.map(table).collect::<Result<Vec<Table>>>()?);
        }
        let prepare = |(world, tables)| prepare(program, world, tables, scope);
        let prepared: Vec<Prepared> = worlds.par_iter().zip(tables).map(prepare).collect();
        let (network, settled) = tasks::run(program, &prepared, atoms.observed.len(), memory)?;

        let offset = |(rule, settled): (&Rule, f64)| {
            let groundings = |world: &World| -> f64 {
                rule.variables.iter().map(|(_, kind)| world.domains[*kind].len() as f64).product()
            };
            (if rule.cover.value { 0.0 } else { worlds.iter().map(groundings).sum() }) - settled
        };
        let offsets = program.soft_rules().zip(settled).map(offset).collect();
        Ok(Self { network, offsets, observed: atoms.observed, runs: atoms.runs })
    }

    /// The training data as a world of the network, unless some of it is unknown.
    pub fn observed_world(&self) -> Option<Vec<bool>> {
        self.observed.iter().copied().collect()
    }
}

/// Plans every rule's joins on one world, and builds the indexes that they need.
fn prepare<'a>(
    program: &'a Program,
    world: &'a World,
    tables: Vec<Table<'a>>,
    scope: Scope,
) -> Prepared<'a> {
    let constant = |kind: usize, number: u32| {
        let found = world.domains[kind].get_index_of(&program.schema.types[kind][number as usize]);
        found.expect("a world has every constant that the rules name") as u32
    };
    let (mut plans, mut kinds, mut weights) = (Vec::new(), IndexKinds::default(), 0..);
    for (rule, number) in program.rules.iter().zip(0..) {
        let weight = if rule.is_hard() { None } else { weights.next() };
        if matches!((scope, weight), (Scope::Weighted(values), Some(weight)) if values[weight as usize] == 0.0)
        {
            continue;
        }
        let mut queries = Vec::new();
        for query in rule.cover.cubes.iter().filter_map(|cube| Query::new(rule, cube, constant)) {
            if !(rule.is_hard() || matches!(scope, Scope::Counted) || query.may_be_open(&tables)) {
                continue;
            }
            for query in if matches!(scope, Scope::NearData) {
                query.near_the_data(&tables)
            } else {
                vec![query]
            } {
                // A hard rule's matches are needed one by one, to name any that break it.
                if rule.is_hard() {
                    queries.push(query)
                } else {
                    query.by_complement(&tables, 0, &mut queries)
                }
            }
        }
        let owner = weight.map_or(Owner::HardRule(number), Owner::Weight);
        let sizes: Vec<usize> =
            rule.variables.iter().map(|(_, kind)| world.domains[*kind].len()).collect();
        let plan =
            |query| RulePlan { rule, owner, plan: Plan::new(query, &sizes, &tables, &mut kinds) };
        plans.extend(queries.into_iter().map(plan));
    }
    let kinds: Vec<_> = kinds.into_iter().collect();
    let indexes = kinds.par_iter().map(|kind| Index::new(kind, &tables[kind.predicate])).collect();
    Prepared { world, tables, indexes, plans }
}
