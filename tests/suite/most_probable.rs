//! `predict --map`: against the naive evaluator, and local search against the clique tree.

use std::collections::HashMap;

use markov_trainer::{Inference, Method, MostProbable, Source};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::oracle::Program;
use crate::support::{Folder, METHODS, assert_close, assert_mentions, network};

fn most_probable(rules: &str, query: &[&str], facts: &str, inference: Inference) -> MostProbable {
    let model = network(rules, query);
    model.most_probable(&[Source::new("facts.db", facts)], &inference, &|_| {}).unwrap()
}

#[test]
fn every_method_reaches_the_best_score_of_random_programs() {
    for seed in 0..300 {
        let mut program = Program::random(5000 + seed, 6.0, seed % 2 == 0);
        let (facts, unknown) = program.facts(false, true);
        println!("seed {seed}\n{}\n{facts}", program.rules);
        let best = program.best_score(&unknown);
        let (shown, hidden): (Vec<usize>, Vec<usize>) =
            unknown.iter().partition(|&&atom| program.queried[atom]);
        for method in METHODS {
            let inference = Inference { method, samples: 1000, seed };
            let found = most_probable(&program.rules, &program.query, &facts, inference);
            assert_eq!(found.atoms.len(), shown.len());
            let is_search = matches!(method, Method::Gibbs | Method::McSat);
            assert_eq!(found.exact, !is_search || unknown.is_empty());
            for (atom, value) in &found.atoms {
                program.world[program.vocabulary.number(atom)] = *value;
            }
            assert_close(program.best_score(&hidden), best, 1e-9);
        }
    }
}

/// A strip of cells, each with one of three colours and a light. Neighbours pull at random, no two
/// in a row share a colour, no two in a column are both lit, and a lit cell is not red.
struct Strip {
    rules: String,
    /// A weight, and the two atoms whose agreement earns it.
    soft: Vec<(f64, [String; 2])>,
    /// Atoms that are never both true.
    exclusive: Vec<[String; 2]>,
    cells: usize,
}

const COLOURS: [&str; 3] = ["Red", "Green", "Blue"];
const QUERY: [&str; 2] = ["Colour", "Lit"];

fn colour(cell: usize, name: &str) -> String {
    format!("Colour(C{cell},{name})")
}

impl Strip {
    fn new(width: usize, length: usize, seed: u64) -> Self {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (cells, lit) = (width * length, |cell: usize| format!("Lit(C{cell})"));
        let (mut pairs, mut exclusive) = (Vec::new(), Vec::new());
        for cell in 0..cells {
            exclusive.push([lit(cell), colour(cell, "Red")]);
            pairs.push([lit(cell), colour(cell, "Blue")]);
            if cell % width > 0 {
                exclusive.extend(COLOURS.map(|name| [colour(cell - 1, name), colour(cell, name)]));
                pairs.push([lit(cell - 1), lit(cell)]);
            }
            if cell >= width {
                exclusive.push([lit(cell - width), lit(cell)]);
                pairs.extend(COLOURS.map(|name| [colour(cell - width, name), colour(cell, name)]));
            }
        }
        let soft = pairs.into_iter().map(|pair| (generator.random_range(-2.0..2.0), pair));
        let soft: Vec<(f64, _)> = soft.collect();
        let mut rules = String::from("Colour(cell, colour!)\nLit(cell)\n");
        rules.extend(soft.iter().map(|(weight, [a, b])| format!("{weight:.9} {a} <=> {b}\n")));
        rules.extend(exclusive.iter().map(|[a, b]| format!("!{a} v !{b}.\n")));
        Self { rules, soft, exclusive, cells }
    }

    /// None if the world breaks a block or a hard rule.
    fn score(&self, world: &HashMap<String, bool>) -> Option<f64> {
        let colours = |cell| COLOURS.iter().filter(|name| world[&colour(cell, name)]).count();
        let exists = (0..self.cells).all(|cell| colours(cell) == 1)
            && self.exclusive.iter().all(|[a, b]| !(world[a] && world[b]));
        let earned = self.soft.iter().filter(|(_, [a, b])| world[a] == world[b]);
        exists.then(|| earned.map(|(weight, _)| weight).sum())
    }

    fn solve(&self, method: Method, samples: u64) -> HashMap<String, bool> {
        let inference = Inference { method, samples, ..Inference::default() };
        most_probable(&self.rules, &QUERY, "", inference).atoms.into_iter().collect()
    }
}

#[test]
fn local_search_is_within_half_a_percent_of_the_clique_tree_on_a_frustrated_strip() {
    for seed in 0..3 {
        let strip = Strip::new(3, 60, seed);
        let [best, found] = [Method::CliqueTree, Method::Gibbs]
            .map(|method| strip.score(&strip.solve(method, 10_000)).unwrap());
        assert!(found <= best + 1e-6);
        assert_close(found, best, 0.005 * best);
    }
}

#[test]
fn the_least_effort_still_gives_a_local_optimum() {
    let strip = Strip::new(4, 20, 7);
    let world = strip.solve(Method::Gibbs, 1);
    let found = strip.score(&world).unwrap();
    for cell in 0..strip.cells {
        let mut neighbours = vec![world.clone(); 4];
        for (neighbour, chosen) in neighbours.iter_mut().zip(COLOURS) {
            neighbour.extend(COLOURS.map(|name| (colour(cell, name), name == chosen)));
        }
        *neighbours[3].get_mut(&format!("Lit(C{cell})")).unwrap() ^= true;
        let mut scores = neighbours.iter().filter_map(|neighbour| strip.score(neighbour));
        assert!(scores.all(|score| score <= found + 1e-6));
    }
}

#[test]
fn the_search_gives_the_same_world_at_any_thread_count() {
    let folder = Folder::new();
    folder.write("strip.mln", Strip::new(14, 14, 1).rules);
    let run = |options: &str| {
        let command = "predict --map --model strip.mln --query Colour,Lit --samples 20";
        folder.run(&format!("{command} {options}"), 0)
    };
    let (world, messages) = run("--threads 1");
    assert_mentions(&messages, &["local search set 784 of 784 atoms"]);
    assert_eq!(run("--threads 3").0, world);
    assert_ne!(run("--threads 3 --seed 1").0, world);
}

#[test]
fn the_command_prints_ones_and_zeros_and_maximises_over_hidden_atoms() {
    // Three worlds with `P` score 0 and the one world without it scores 0.5, so P(P) = 0.65.
    let folder = Folder::new();
    let rules = "P(t)\nQ(t)\nH(t)\nG(t)\n-0.5 P(A)\n1 Q(A)\nP(x) <=> H(x) v G(x).\n";
    folder.write("rules.mln", rules);
    let command = "predict --model rules.mln --query P,Q --hidden H,G";
    assert_mentions(&folder.run(command, 0).0, &["P(A),0.64"]);
    let (printed, messages) = folder.run(&format!("{command} --map"), 0);
    assert_eq!(printed, "atom,probability,standard_error\nP(A),0,\nQ(A),1,\n");
    assert_mentions(&messages, &["the result is exact"]);
    assert_mentions(&folder.run(&format!("{command} --map --marginals"), 2).1, &["--marginals"]);

    folder.write("rules.mln", format!("{rules}H(x) v Q(x).\n!H(x) ^ !Q(x).\n"));
    let [plain, map] = ["", " --map"].map(|flag| folder.run(&format!("{command}{flag}"), 2).1);
    assert_eq!(plain.split_once("error:").unwrap().1, map.split_once("error:").unwrap().1);
}

#[test]
fn a_crf_is_unchanged() {
    let folder = Folder::with_crf("chain-crf", "train.crfsuite", "A\tx\nB\ty\n\nB\ty\nA\tx\n");
    folder.train(&[]);
    let [plain, map] = ["", " --map"]
        .map(|flag| folder.run(&format!("predict --model run train.crfsuite{flag}"), 0).0);
    assert_eq!(plain, map);
}
