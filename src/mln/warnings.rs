//! Signs that the rules do not say what their author meant.

use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

use super::facts::World;
use super::program::Program;
use super::rule::{Argument, Rule, Test};
use super::templates::marked_variables;
use crate::error::suggestion;
use crate::infer::Network;

/// The most constants or rules that get a warning of their own.
const MOST_WARNINGS: usize = 10;

/// Warnings about constants that only the rules name or that lack their quotes, and for a model that
/// `is_weighted` already, about categories that only these worlds' tables name.
pub(crate) fn stray_constants(
    program: &Program,
    worlds: &[World],
    is_weighted: bool,
) -> Vec<String> {
    let mut warnings = constants_in_no_fact(program, worlds, is_weighted);
    warnings.extend(unquoted_constant(program, worlds));
    let tables = worlds.iter().filter(|world| is_weighted && world.has_tables);
    warnings.extend(tables.filter_map(|world| new_categories(program, world)));
    warnings
}

/// A warning about a variable that a rule uses once, and that is spelt as a value in the facts is.
fn unquoted_constant(program: &Program, worlds: &[World]) -> Option<String> {
    program.rules.iter().find_map(|rule| {
        let is_meant = |&(number, variable @ (name, kind)): &(usize, &(String, usize))| {
            let uses = rule.tests.iter().flat_map(Test::arguments);
            name.len() > 1
                && name != program.schema.type_name(*kind)
                && worlds.iter().any(|world| world.domains[*kind].find(&format!("\"{name}\"")).is_some())
                && uses.filter(|argument| **argument == Argument::Variable(number)).count() == 1
                && !marked_variables(rule).contains(&variable)
        };
        let (_, (name, _)) = rule.variables.iter().enumerate().find(is_meant)?;
        Some(format!(
            "{}: `{name}` is a variable, and stands for any value; for the value of that name, write \"{name}\" in quotes",
            rule.place()
        ))
    })
}

/// A warning about the values of a category that no rule names. A category is an argument at which the
/// rules have several constants and never a variable, as a trained `+x` leaves it.
fn new_categories(program: &Program, world: &World) -> Option<String> {
    let schema = &program.schema;
    // By predicate and position. `None` stands for any variable.
    let mut named = HashMap::<(usize, usize), HashSet<Option<&str>>>::default();
    for (predicate, arguments) in program.rules.iter().flat_map(Rule::atoms) {
        for (position, argument) in arguments.iter().enumerate() {
            named.entry((predicate, position)).or_default().insert(match *argument {
                Argument::Constant(kind, number) => Some(schema.types[kind].name(number as usize)),
                Argument::Variable(_) => None,
            });
        }
    }
    let mut named = Vec::from_iter(named);
    named.retain(|(_, names)| names.len() > 1 && !names.contains(&None));
    named.sort_unstable_by_key(|(place, _)| *place);
    let mut new = IndexSet::new();
    for &((predicate, position), ref names) in &named {
        let (types, facts) = (&schema.predicates[predicate].types, &world.facts[predicate]);
        let listed = facts.arguments.iter().skip(position).step_by(types.len());
        let listed = listed.map(|&constant| world.domains[types[position]].name(constant as usize));
        new.extend(
            listed.filter(|name| !names.contains(&Some(name))).map(|name| (name, predicate)),
        );
    }
    let &(example, predicate) = new.first()?;
    Some(format!(
        "{} has {} value(s) that the model has no weight for, such as `{example}` in {}, so they count for nothing; if they should count, train on data that has them",
        world.name,
        new.len(),
        schema.predicate_name(predicate),
    ))
}

/// A warning for each constant of a rule that is not declared and is in no fact of these worlds.
/// With `only_declared_types`, a type that has no list of its own may have any constants: a trained
/// model names many that new data lacks.
fn constants_in_no_fact(
    program: &Program,
    worlds: &[World],
    only_declared_types: bool,
) -> Vec<String> {
    let schema = &program.schema;
    let mut strays: IndexMap<(usize, u32), &Rule> = Default::default();
    for rule in &program.rules {
        for argument in rule.tests.iter().flat_map(Test::arguments) {
            if let Argument::Constant(kind, number) = *argument
                && program.is_undeclared(kind, number)
                && (!only_declared_types || program.has_declared_constants(kind))
            {
                strays.entry((kind, number)).or_insert(rule);
            }
        }
    }
    if strays.is_empty() {
        return Vec::new();
    }
    let mut in_use: Vec<HashSet<&str>> = vec![Default::default(); schema.types.len()];
    for world in worlds {
        for (kind, used) in world.constants_in_facts(schema).into_iter().enumerate() {
            let named = world.domains[kind].iter().zip(used);
            in_use[kind].extend(named.filter(|(_, used)| *used).map(|(name, _)| name));
        }
    }
    strays.retain(|&(kind, number), _| {
        !in_use[kind].contains(schema.types[kind].name(number as usize))
    });
    let describe = |(&(kind, number), rule): (&(usize, u32), &&Rule)| {
        let name = schema.types[kind].name(number as usize);
        let declared =
            schema.types[kind].iter().zip(0..).filter(|(_, at)| !program.is_undeclared(kind, *at));
        let mut known: Vec<&str> =
            declared.map(|(name, _)| name).chain(in_use[kind].iter().copied()).collect();
        known.sort_unstable();
        format!(
            "{}: the {} `{name}` is not declared and is in no fact, so the atom that names it never applies in `{}`; {}",
            rule.place(),
            schema.type_name(kind),
            rule.text(),
            suggestion(name, known).unwrap_or_else(|| "check its spelling, or declare it".into()),
        )
    };
    shortened(strays.iter().take(MOST_WARNINGS).map(describe).collect(), strays.len(), "constants")
}

/// A warning for each statement none of whose weights has a clause in the training network.
pub(crate) fn idle_rules(program: &Program, network: &Network) -> Vec<String> {
    let used = network.weights_used();
    let weights: Vec<(&Rule, bool)> = program
        .soft_rules()
        .zip(0..)
        .map(|(rule, weight)| (rule, used.binary_search(&weight).is_ok()))
        .collect();
    let statements = weights.chunk_by(|left, right| left.0.statement() == right.0.statement());
    let idle: Vec<&Rule> = statements
        .filter(|copies| !copies.iter().any(|copy| copy.1))
        .map(|copies| copies[0].0)
        .collect();
    let describe = |rule: &&Rule| {
        format!(
            "{}: `{}` never applies: the evidence settles it, so the training data says nothing of its weight",
            rule.place(),
            program.statement_text(rule)
        )
    };
    shortened(idle.iter().take(MOST_WARNINGS).map(describe).collect(), idle.len(), "rules")
}

fn shortened(mut warnings: Vec<String>, count: usize, things: &str) -> Vec<String> {
    let more = count - warnings.len();
    warnings.extend((more > 0).then(|| format!("the same goes for {more} more {things}")));
    warnings
}
