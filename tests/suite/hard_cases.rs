//! Samplers on networks made to defeat them, against exact inference: errors must fall as one over
//! the root of the samples, and the stated intervals must cover the truth as often as they say.

use std::fmt::Write;

use markov_trainer::{Inference, Method};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::support::{assert_close, network};

/// An interval is judged only where the rarer value is expected this often. The normal
/// approximation means nothing for an event seen once or never.
const LEAST_EVENTS: f64 = 20.0;
/// Fewer samples than this give each of 128 chains under 16 sweeps.
const SHORT_CHAINS: u64 = 2_048;

/// Ground rules over some `P` atoms and some blocks of `K`, with weights up to 20. The hard ones
/// hold in one planted world.
fn random_network(seed: u64) -> String {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let (atoms, blocks, values) =
        (random.random_range(4..=10), random.random_range(1..=3), random.random_range(2..=4));
    let mut world: Vec<(String, bool)> =
        (1..=atoms).map(|atom| (format!("P({atom})"), random.random())).collect();
    for block in 1..=blocks {
        let chosen = random.random_range(1..=values);
        world.extend((1..=values).map(|value| (format!("K({block},{value})"), value == chosen)));
    }
    let mut rules = format!(
        "atom = {{1, ..., {atoms}}}\nblock = {{1, ..., {blocks}}}\nvalue = {{1, ..., {values}}}\nP(atom)\nK(block, value!)\n"
    );
    for _ in 0..random.random_range(world.len() / 2..=3 * world.len() / 2) {
        let (length, connective) = (random.random_range(1..=3), random.random_range(0..3));
        let mut literal = || {
            let ((name, truth), positive) =
                (&world[random.random_range(0..world.len())], random.random());
            (format!("{}{name}", if positive { "" } else { "!" }), *truth == positive)
        };
        let (text, holds) = (1..length).fold(literal(), |(text, holds), _| {
            let (next, also) = literal();
            match connective {
                0 => (format!("{text} v {next}"), holds || also),
                1 => (format!("{text} ^ {next}"), holds && also),
                _ => (format!("{text} <=> {next}"), holds == also),
            }
        });
        let size = if random.random_bool(0.4) { 20.0 } else { 2.0 };
        _ = if holds && length > 1 && connective != 1 && random.random_bool(0.4) {
            writeln!(rules, "{text}.")
        } else {
            writeln!(rules, "{} {text}", random.random_range(-size..size))
        };
    }
    rules
}

/// Rails of atoms with rungs between them. `coupling` starts and ends each link's rule. With links
/// of mixed signs, two rails are frustrated.
fn ladder(length: usize, rails: usize, coupling: [&str; 2], is_mixed: bool, seed: u64) -> String {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut rules = String::from("P(atom)\nK(atom)\n");
    for atom in 0..length * rails {
        _ = writeln!(
            rules,
            "{} P({atom})",
            random.random_range(-1.0..1.0) * 3.0 / (length as f64).sqrt()
        );
        let rung = (atom % rails > 0).then(|| atom - 1);
        for other in atom.checked_sub(rails).into_iter().chain(rung) {
            let sign = if is_mixed && random.random() { "!" } else { "" };
            _ = writeln!(rules, "{}P({atom}) <=> {sign}P({other}){}", coupling[0], coupling[1]);
        }
    }
    rules + "!K(x).\n"
}

#[derive(Debug, Default)]
struct Outcome {
    squared_errors: f64,
    largest_error: f64,
    judged: usize,
    covered: usize,
    unconverged: usize,
}

fn outcome(networks: &[String], exact: Method, method: Method, samples: u64) -> Outcome {
    let run = |(seed, rules): (usize, &String)| {
        let model = network(rules, &["P", "K"]);
        let predict = |method| {
            model
                .predict(&[], &Inference { method, samples, seed: seed as u64 + samples }, &|_| {})
                .unwrap()
        };
        (predict(exact), predict(method))
    };
    let mut outcome = Outcome::default();
    for (seed, (exact, sampled)) in
        networks.par_iter().enumerate().map(run).collect::<Vec<_>>().into_iter().enumerate()
    {
        assert_eq!((exact.layout.sampled_atoms, sampled.layout.exact_atoms), (0, 0));
        outcome.unconverged += usize::from(!sampled.converged);
        let mut worst = 0.0f64;
        for ((_, truth), (_, found)) in exact.atoms.iter().zip(&sampled.atoms) {
            let (truth, error) = (truth.probability, (found.probability - truth.probability).abs());
            outcome.squared_errors += error * error;
            outcome.largest_error = outcome.largest_error.max(error);
            worst = worst.max(error / (found.standard_error + 1.0 / samples as f64));
            // An atom that hardly depends on any other is averaged with next to no error.
            if truth.min(1.0 - truth) * samples as f64 >= LEAST_EVENTS
                && found.standard_error > 2.0 / samples as f64
            {
                outcome.judged += 1;
                outcome.covered += usize::from(error <= 1.96 * found.standard_error);
            }
        }
        if worst > 5.0 || !sampled.converged {
            println!(
                "network {seed}: {worst:.1} standard errors out; {}",
                sampled.sampling.unwrap()
            );
        }
    }
    outcome
}

/// `memory` loosens the bound on the largest error, for chains that take longer to forget their state.
fn check(networks: &[String], [exact, method]: [Method; 2], budgets: [u64; 2], memory: f64) {
    let [few, many] = budgets.map(|samples| outcome(networks, exact, method, samples));
    let slope = (many.squared_errors / few.squared_errors).sqrt().ln()
        / (budgets[1] as f64 / budgets[0] as f64).ln();
    let coverage = [&few, &many].map(|outcome| outcome.covered as f64 / outcome.judged as f64);
    println!("{method:?}: slope {slope:.3}, coverage {coverage:.3?}\n{few:?}\n{many:?}");
    assert_eq!((few.unconverged, many.unconverged), (0, 0));
    // A chain shorter than its memory still gives one independent draw, which is more than the root
    // law allows it, so the first part of the fall is shallower. A floor would also spoil the coverage.
    let shallowest = if budgets[0] < SHORT_CHAINS { -0.35 } else { -0.42 };
    assert!((-0.58..shallowest).contains(&slope), "{slope}");
    assert!(many.largest_error < 5.0 * (memory / budgets[1] as f64).sqrt());
    coverage.into_iter().for_each(|coverage| assert_close(coverage, 0.95, 0.03));
}

#[test]
fn auto_is_right_on_small_networks_with_heavy_rules_hard_rules_and_blocks() {
    check(
        &Vec::from_iter((0..200).map(random_network)),
        [Method::Enumerate, Method::Sample],
        [4_000, 64_000],
        1.0,
    );
}

#[test]
fn mc_sat_is_right_on_small_networks_with_heavy_rules_hard_rules_and_blocks() {
    check(
        &Vec::from_iter((0..200).map(random_network)),
        [Method::Enumerate, Method::McSat],
        [4_000, 64_000],
        1.0,
    );
}

/// All atoms of one of these move nearly as one, so each gives about one independent trial.
fn long_networks() -> Vec<String> {
    let rules = |seed: u64| match seed % 4 {
        0 => ladder(200, 1, ["", "."], true, seed),
        1 => ladder(100, 2, ["3 ", ""], true, seed),
        2 => ladder(100, 2, ["6 ", ""], false, seed),
        _ => ladder(100, 2, ["20 ", ""], false, seed),
    };
    (0..160).map(rules).collect()
}

#[test]
#[ignore = "takes a minute"]
fn auto_is_right_on_long_chains_and_ladders() {
    check(&long_networks(), [Method::CliqueTree, Method::Sample], [1_024, 16_384], 4.0);
}

#[test]
#[ignore = "takes a minute"]
fn mc_sat_is_right_on_long_chains_and_ladders() {
    check(&long_networks(), [Method::CliqueTree, Method::McSat], [1_024, 16_384], 4.0);
}

/// Each true atom draws the others on, so nearly all are true or nearly all false, and no local move
/// leads from one mode to the other. The count of true atoms has a closed form.
#[test]
fn auto_weighs_the_modes_of_a_dense_group_by_tempering_and_gibbs_says_that_it_cannot() {
    const ATOMS: i32 = 60;
    let (coupling, bias) = (0.1, -5.98);
    let rules = format!("atom = {{1, ..., {ATOMS}}}\nP(atom)\n{coupling} P(x) ^ P(y)\n{bias} P(x)");
    let (mut ways, mut total, mut mean) = (1.0, 0.0, 0.0);
    for count in 0..=ATOMS {
        let mass = ways * (bias * f64::from(count) + coupling * f64::from(count * count)).exp();
        (total, mean) = (total + mass, mean + mass * f64::from(count) / f64::from(ATOMS));
        ways *= f64::from(ATOMS - count) / f64::from(count + 1);
    }
    let model = network(&rules, &["P"]);
    let predict = |method| {
        model.predict(&[], &Inference { method, samples: 100_000, seed: 0 }, &|_| {}).unwrap()
    };

    let tempered = predict(Method::Auto);
    assert!(tempered.converged && tempered.sampling.unwrap().temperatures > 1);
    tempered
        .atoms
        .iter()
        .for_each(|(_, found)| assert_close(found.probability, mean / total, 0.015));
    let stuck = predict(Method::Gibbs).sampling.unwrap();
    assert!(!stuck.converged && stuck.r_hat > 3.0 && stuck.effective_samples < 200.0);
}
