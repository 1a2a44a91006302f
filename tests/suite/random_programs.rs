//! The grounder, both exact methods, both samplers and both objectives, against the naive evaluator.

use markov_trainer::{Gradient, Inference, MarkovLogic, Method, Source};

use crate::oracle::{Exact, Program};
use crate::support::{Folder, assert_close, network};

const EXACT_PROGRAMS: u64 = 400;
const L2: f64 = 0.3;

fn exact_program(seed: u64) -> Program {
    Program::random(seed, 6.0, seed.is_multiple_of(3))
}

fn model(program: &Program) -> MarkovLogic {
    network(&program.rules, &program.query)
}

/// Compares a figure for each soft rule, within a tolerance for each. A template's copies are
/// matched by rank, and sorting moves no figure further from its match than the worst one was.
#[track_caller]
fn assert_by_rule(
    program: &Program,
    found: &[f64],
    expected: &[f64],
    tolerance: impl Fn(usize) -> f64,
) {
    assert_eq!(found.len(), expected.len());
    for copies in &program.copies {
        let [found, expected] = [found, expected].map(|figures| {
            let mut figures = figures[copies.clone()].to_vec();
            figures.sort_by(f64::total_cmp);
            figures
        });
        let tolerance = copies.clone().map(&tolerance).fold(0.0, f64::max);
        for (found, expected) in found.into_iter().zip(expected) {
            assert_close(found, expected, tolerance);
        }
    }
}

#[test]
fn the_programs_use_every_part_of_the_language_often() {
    const IN_RULES: &str = "EXIST, FORALL, outer FORALL, EXIST over a conjunction of open atoms, \
        several quantified variables, nested quantifiers, shadowing, function, nested functions, \
        compared function, arithmetic argument, +, -, *, /, %, succ, <, <=, >, >=, =, !=, \
        skipped grounding, skipped quantifier binding, +variable, *atom";
    const ELSEWHERE: &str = "fixed weight, queried block, evidence block, \
        several queried blocks, several marked arguments";
    let programs: Vec<Program> = (0..EXACT_PROGRAMS).map(exact_program).collect();
    for feature in IN_RULES.split(", ").chain(ELSEWHERE.split(", ")) {
        let uses = programs.iter().filter(|program| program.features.contains(feature)).count();
        assert!(uses >= 10, "only {uses} programs use `{feature}`");
    }
    for feature in IN_RULES.split(", ") {
        let uses =
            programs.iter().filter(|program| program.hard_features.contains(feature)).count();
        assert!(uses >= 5, "only {uses} programs use `{feature}` in a hard rule");
    }
}

#[test]
fn enumeration_matches_the_definition() {
    check_exact(Method::Enumerate);
}

#[test]
fn the_clique_tree_matches_the_definition() {
    check_exact(Method::CliqueTree);
}

fn check_exact(method: Method) {
    let inference = Inference { method, ..Inference::default() };
    for seed in 0..EXACT_PROGRAMS {
        let mut program = exact_program(seed);
        let (facts, unknown) = program.facts(false, true);
        println!("seed {seed}\n{}\n{facts}", program.rules);
        let (exact, model, evidence) =
            (program.exact(&unknown), model(&program), [Source::new("facts.db", facts)]);

        let found = model.expectations(&evidence, &inference, &|_| {}).unwrap();
        assert_close(found.log_partition.unwrap(), exact.log_partition, 1e-9);
        assert_by_rule(&program, &found.counts, &exact.counts, |_| 1e-9);

        let prediction = model.predict(&evidence, &inference, &|_| {}).unwrap();
        assert_eq!(
            prediction.atoms.len(),
            unknown.iter().filter(|&&atom| program.queried[atom]).count()
        );
        for (atom, estimate) in &prediction.atoms {
            assert_close(
                estimate.probability,
                exact.marginals[program.vocabulary.number(atom)],
                1e-9,
            );
        }
    }
}

/// Each estimate must be within a few of its own standard errors, and within 0.01 outright, so a
/// bias of 0.02 fails. Together, the errors must be neither overstated nor understated.
fn check_sampler(method: Method, heaviest: f64, hard_rules: bool) {
    let mut squared_scores = Vec::new();
    for seed in 0..160 {
        let mut program = Program::random(1000 + seed, heaviest, hard_rules);
        let (facts, unknown) = program.facts(false, true);
        println!("seed {seed}\n{}\n{facts}", program.rules);
        let (exact, model, evidence) =
            (program.exact(&unknown), model(&program), [Source::new("facts.db", facts)]);
        let inference = Inference { method, samples: 200_000, seed };

        let prediction = model.predict(&evidence, &inference, &|_| {}).unwrap();
        assert!(prediction.converged && prediction.layout.exact_atoms == 0);
        for (atom, estimate) in &prediction.atoms {
            let truth = exact.marginals[program.vocabulary.number(atom)];
            // The constant allows for events too rare to have been seen at all.
            assert_close(
                estimate.probability,
                truth,
                (5.0 * estimate.standard_error + 5e-5).min(0.01),
            );
            if estimate.standard_error > 1e-4 {
                squared_scores
                    .push(((estimate.probability - truth) / estimate.standard_error).powi(2));
            }
        }
        let found = model.expectations(&evidence, &inference, &|_| {}).unwrap();
        let tolerance = |rule: usize| 5.0 * found.standard_errors[rule] + 1e-3;
        assert_by_rule(&program, &found.counts, &exact.counts, tolerance);
    }
    assert!(squared_scores.len() > 100);
    assert_close(squared_scores.iter().sum::<f64>() / squared_scores.len() as f64, 1.0, 0.35);
}

#[test]
fn gibbs_is_right_within_its_errors() {
    check_sampler(Method::Gibbs, 2.5, false);
}

#[test]
fn mc_sat_is_right_within_its_errors_with_heavy_rules() {
    check_sampler(Method::McSat, 12.0, false);
}

#[test]
fn mc_sat_is_right_within_its_errors_with_hard_rules() {
    check_sampler(Method::McSat, 4.0, true);
}

fn gradient(program: &Program, facts: &str, objective: &str) -> Gradient {
    println!("{}\n{facts}", program.rules);
    let (query, objective) = (
        format!("model.query={}", program.query.join(",")),
        format!("train.objective={objective}"),
    );
    let folder = Folder::with_job(&program.rules, facts);
    markov_trainer::gradient(
        &folder.job(&[&query, &objective, &format!("train.l2={L2}")]),
        false,
        &|_| {},
    )
    .unwrap()
}

/// Checks a sum of terms `-log P(what is known | the rest)`, each given as its two sums over worlds,
/// plus the penalty on the weights that are not fixed.
fn check_objective(program: &Program, found: &Gradient, terms: &[(Exact, Exact)]) {
    let mut objective =
        terms.iter().map(|(free, known)| free.log_partition - known.log_partition).sum();
    let mut slopes = vec![0.0; program.soft.len()];
    assert_eq!(found.weights.len(), program.soft.len());
    for (at, rule) in program.soft.iter().enumerate() {
        assert_eq!(found.weights[at], rule.weight);
        if !rule.fixed {
            let gaps = terms.iter().map(|(free, known)| free.counts[at] - known.counts[at]);
            slopes[at] = gaps.sum::<f64>() + L2 * rule.weight;
            objective += L2 / 2.0 * rule.weight.powi(2);
        }
    }
    assert_close(found.objective.unwrap(), objective, 1e-9);
    let tolerance = |rule: usize| if program.soft[rule].fixed { 0.0 } else { 1e-9 };
    assert_by_rule(program, &found.gradient, &slopes, tolerance);
}

#[test]
fn likelihood_matches_the_definition_also_with_unknown_facts() {
    for seed in 2000..2200 {
        let mut program = Program::random(seed, 4.0, seed % 3 == 0);
        let (facts, unknown) = program.facts(true, seed % 2 == 0);
        let is_open = |atom: &usize| program.queried[*atom] || unknown.contains(atom);
        let open: Vec<usize> = (0..program.world.len()).filter(is_open).collect();
        check_objective(
            &program,
            &gradient(&program, &facts, "likelihood"),
            &[(program.exact(&open), program.exact(&unknown))],
        );
    }
}

#[test]
fn pseudo_likelihood_matches_the_definition() {
    for seed in 3000..3300 {
        let mut program = Program::random(seed, 4.0, seed % 3 == 0);
        let (facts, _) = program.facts(true, false);
        let terms: Vec<_> =
            program.sites().iter().map(|site| (program.exact(site), program.exact(&[]))).collect();
        check_objective(&program, &gradient(&program, &facts, "pseudo-likelihood"), &terms);
    }
}

#[test]
fn drawn_worlds_have_the_exact_marginals() {
    const DRAWS: usize = 12_000;
    let methods = [Method::Enumerate, Method::McSat].repeat(4);
    for (seed, method) in (4000..).zip(methods.into_iter().chain([Method::CliqueTree; 4])) {
        let mut program = Program::random(seed, 3.0, true);
        let (facts, unknown) = program.facts(false, true);
        let (exact, inference) =
            (program.exact(&unknown), Inference { method, seed, ..Inference::default() });
        let worlds =
            model(&program).sample(&[Source::new("facts.db", facts)], DRAWS, &inference, &|_| {});
        let mut frequencies = vec![0.0; program.world.len()];
        for world in worlds.unwrap() {
            let true_atoms =
                world.lines().filter(|line| !line.starts_with('!') && !line.contains('='));
            true_atoms.for_each(|atom| {
                frequencies[program.vocabulary.number(atom)] += 1.0 / DRAWS as f64
            });
        }
        frequencies
            .iter()
            .zip(exact.marginals)
            .for_each(|(&found, truth)| assert_close(found, truth, 0.015));
    }
}
