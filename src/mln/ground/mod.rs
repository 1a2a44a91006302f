//! The grounder: joins each rule with the evidence, and emits the clauses that stay open.
//!
//! Rules become conjunctive queries ([`query`]), queries become nested loops ([`plan`]) over each
//! world's [`tables`], and threads share out the outermost loops ([`join`], [`tasks`]). All worlds
//! go into one network, where they are separate components that share weights.

mod blocks;
mod index;
mod integers;
mod join;
mod naming;
mod plan;
mod query;
mod tables;
mod tasks;

use rayon::prelude::*;

use self::index::Index;
use self::join::Evidence;
pub(crate) use self::naming::Naming;
use self::plan::{IndexKinds, Plan};
use self::query::Query;
pub(crate) use self::tables::Labels;
use self::tables::{AtomRun, OpenAtoms, Table};
use self::tasks::{Count, Prepared, RulePlan};
use super::facts::World;
use super::program::Program;
use super::roles::Roles;
use super::rule::Rule;
use crate::error::Result;
use crate::infer::{ClauseSink, Network, Owner};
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
#[derive(Clone)]
pub(crate) struct Grounding {
    pub network: Network,
    /// By rule, and complete only under [`Scope::Counted`].
    counts: Vec<Count>,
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
        let mut blocks = ClauseSink::new(atoms.observed.len());
        for (world, tables) in worlds.iter().zip(&tables) {
            for table in tables.iter().enumerate().filter(|(_, table)| table.has_blocks) {
                blocks::ground(program, world, table, &mut blocks)?;
            }
        }
        let prepare = |(world, tables)| prepare(program, world, tables, scope);
        let prepared: Vec<_> = worlds.par_iter().zip(tables).map(prepare).collect();
        let prepared: Vec<Prepared> = prepared.into_iter().collect::<Result<_>>()?;
        let (network, counts) =
            tasks::run(program, &prepared, blocks, atoms.observed.len(), memory)?;
        Ok(Self { network, counts, observed: atoms.observed, runs: atoms.runs })
    }

    /// Under [`Scope::Counted`], each rule's groundings.
    pub fn groundings(&self) -> impl Iterator<Item = f64> {
        self.counts.iter().map(|count| count.groundings)
    }

    /// Under [`Scope::Counted`], a soft rule's true groundings are its offset less its violations.
    pub fn offsets(&self, program: &Program) -> Vec<f64> {
        let soft = program.rules.iter().zip(&self.counts).filter(|(rule, _)| !rule.is_hard());
        soft.map(
            |(rule, count)| if rule.cover.value { 0.0 } else { count.groundings } - count.settled,
        )
        .collect()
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
) -> Result<Prepared<'a>> {
    let constant = |kind: usize, number: u32| {
        let found = world.domains[kind].find(program.schema.types[kind].name(number as usize));
        found.expect("a world has every constant that the rules name")
    };
    let (mut plans, mut kinds, mut weights) = (Vec::new(), IndexKinds::default(), 0..);
    for (rule, number) in program.rules.iter().zip(0..) {
        let weight = if rule.is_hard() { None } else { weights.next() };
        if matches!((scope, weight), (Scope::Weighted(values), Some(weight)) if values[weight as usize] == 0.0)
        {
            continue;
        }
        let queries = queries(rule, &constant, &tables, scope);
        let owner = weight.map_or(Owner::HardRule(number), Owner::Weight);
        let sizes: Vec<usize> =
            rule.variables.iter().map(|(_, kind)| world.domains[*kind].len()).collect();
        let every =
            matches!(scope, Scope::Counted).then(|| Query::new(rule, &Vec::new(), &constant));
        let queries = queries.into_iter().map(|query| (Some(owner), query));
        plans.extend(queries.chain(every.flatten().map(|query| (None, query))).map(
            |(owner, query)| {
                let plan = Plan::new(query, &sizes, &tables, &mut kinds);
                RulePlan { rule, number: number as usize, owner, plan }
            },
        ));
    }
    let kinds: Vec<_> = kinds.into_iter().collect();
    let indexes = kinds.par_iter().map(|kind| Index::new(kind, &tables[kind.predicate])).collect();
    let integers = integers::integers(program, world)?;
    Ok(Prepared { evidence: Evidence { world, tables, indexes, integers }, plans })
}

/// Queries whose matches add up to those of a rule's violations that the scope needs.
fn queries<'a>(
    rule: &'a Rule,
    constant: &impl Fn(usize, u32) -> u32,
    tables: &[Table],
    scope: Scope,
) -> Vec<Query<'a>> {
    let sign = if rule.cover.value { -1.0 } else { 1.0 };
    let is_needed = |query: &Query| {
        rule.is_hard() || matches!(scope, Scope::Counted) || query.may_be_open(tables)
    };
    let cubes = rule.cover.cubes.iter().filter_map(|cube| Query::new(rule, cube, constant));
    let mut split = Vec::new();
    for query in cubes.filter(is_needed).map(|query| Query { sign, ..query }) {
        let near = if matches!(scope, Scope::NearData) {
            query.near_the_data(tables)
        } else {
            vec![query]
        };
        near.into_iter().for_each(|query| query.by_openness(tables, 0, &mut split));
    }
    // A hard rule's matches are needed one by one, to name any that break it.
    if rule.is_hard() {
        return split;
    }
    let mut queries = Vec::new();
    split
        .into_iter()
        .filter(is_needed)
        .for_each(|query| query.by_complement(tables, 0, &mut queries));
    queries
}
