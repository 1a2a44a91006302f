//! The tree and the chains against sums over every world, on seeded random graphs.

use rand::RngExt;
use rand::seq::SliceRandom;

use super::{CliqueTree, Entries, FactorGraph, GraphChains};
use crate::math::random::Key;

/// The scores that apply to a world, straight from the documented layout.
fn applying(graph: &FactorGraph, world: &[u32]) -> Vec<usize> {
    let state = |variable: usize| world[variable] as usize;
    let mut entries: Vec<usize> =
        (0..world.len()).map(|at| at * graph.states + state(at)).collect();
    let mut start = world.len() * graph.states;
    for scope in graph.tables.iter() {
        let (mut entry, mut size) = (start, 1);
        for &variable in scope.iter().rev() {
            entry += size * state(variable as usize);
            size *= graph.states;
        }
        entries.push(entry);
        start += size;
    }
    let holds = |pairs: &[(u32, u32)]| pairs.iter().all(|pair| world[pair.0 as usize] == pair.1);
    let held = graph.indicators.iter().zip(start..).filter(|(pairs, _)| holds(pairs));
    entries.extend(held.map(|(_, entry)| entry));
    entries
}

fn total(entries: &[usize], values: &[f64]) -> f64 {
    entries.iter().map(|&entry| values[entry]).sum()
}

struct Case {
    graph: FactorGraph,
    scores: Vec<f64>,
    /// The scores that apply to each world, and its probability.
    worlds: Vec<(Vec<usize>, f64)>,
    best: f64,
    log_partition: f64,
}

impl Case {
    /// A tenth of the first `forbiddable` scores are forbidden, but one world never is.
    fn new(seed: u64, heaviest: f64, forbiddable: fn(&FactorGraph) -> usize) -> Self {
        let mut random = Key::new(seed).generator();
        let states = random.random_range(1..=4);
        let variables = random.random_range(1..=[5, 10, 7, 5][states - 1]);
        let mut graph = FactorGraph { variables, states, ..FactorGraph::default() };
        let mut order: Vec<u32> = (0..variables as u32).collect();
        for _ in 0..random.random_range(0..2 * variables) {
            order.shuffle(&mut random);
            let scope = order[..random.random_range(1..=variables.min(4))].iter().copied();
            if random.random() {
                graph.tables.push(scope);
            } else {
                graph.indicators.push(scope.map(|at| (at, random.random_range(0..states as u32))));
            }
        }
        let count = states.pow(variables as u32);
        let entries = |number: usize| {
            let digit = |at: usize| (number / states.pow(at as u32) % states) as u32;
            applying(&graph, &(0..variables).map(digit).collect::<Vec<_>>())
        };
        let spared = entries(random.random_range(0..count));
        let score = |entry: usize| {
            let forbidden = entry < forbiddable(&graph) && random.random_bool(0.1);
            let score = random.random_range(-heaviest..heaviest);
            if forbidden && !spared.contains(&entry) { f64::NEG_INFINITY } else { score }
        };
        let scores: Vec<f64> = (0..graph.score_count()).map(score).collect();
        let totals: Vec<f64> = (0..count).map(|world| total(&entries(world), &scores)).collect();
        let best = totals.iter().copied().fold(f64::MIN, f64::max);
        let sum: f64 = totals.iter().map(|total| (total - best).exp()).sum();
        let worlds = (0..count).map(|at| (entries(at), (totals[at] - best).exp() / sum)).collect();
        Self { graph, scores, worlds, best, log_partition: best + sum.ln() }
    }

    /// For each score, the expectation of `factor` times whether the score applies.
    fn expect(&self, factor: impl Fn(&[usize]) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.scores.len()];
        for (entries, probability) in &self.worlds {
            let mass = probability * factor(entries);
            entries.iter().for_each(|&entry| sums[entry] += mass);
        }
        sums
    }

    fn tree(&self) -> CliqueTree {
        CliqueTree::new(&self.graph, usize::MAX).unwrap()
    }
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64, seed: u64) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() <= tolerance, "seed {seed}: {found} is not {expected}");
    }
}

#[test]
fn the_tree_matches_the_definition_from_light_to_overflowing_scores() {
    for (seed, heaviest) in (0..).zip([2.0, 80.0, 400.0, 1e5].repeat(150)) {
        let case = Case::new(seed, heaviest, FactorGraph::score_count);
        let (tree, mut marginals) = (case.tree(), vec![f64::NAN; case.scores.len()]);
        let log_partition = tree.marginals(&case.scores, &mut marginals);
        let best = total(&applying(&case.graph, &tree.most_probable(&case.scores)), &case.scores);
        let expected = [case.log_partition, case.best];
        assert_near(&[log_partition, best], &expected, 1e-12 * heaviest, seed);
        assert_near(&marginals, &case.expect(|_| 1.0), 1e-9, seed);
    }
}

#[test]
fn covariances_match_the_definition() {
    for seed in 1000..1200 {
        let case = Case::new(seed, 2.0, FactorGraph::score_count);
        let values: Vec<f64> = (0..case.scores.len()).map(|entry| (entry as f64).sin()).collect();
        let mean: f64 = case.worlds.iter().map(|world| world.1 * total(&world.0, &values)).sum();
        let tree = case.tree();
        let distribution = tree.distribution(&case.scores);
        let found = distribution.covariances(&mut vec![0.0; values.len()])(&values);
        assert_near(&found, &case.expect(|entries| total(entries, &values) - mean), 1e-11, seed);
    }
}

#[test]
fn draws_have_the_exact_marginals() {
    const DRAWS: usize = 40_000;
    for seed in 2000..2020 {
        let case = Case::new(seed, 1.5, FactorGraph::score_count);
        let (tree, mut random) = (case.tree(), Key::new(seed).child(0).generator());
        let (distribution, mut found) =
            (tree.distribution(&case.scores), vec![0.0; case.scores.len()]);
        for _ in 0..DRAWS {
            let entries = applying(&case.graph, &distribution.draw(&mut random));
            assert!(total(&entries, &case.scores).is_finite());
            entries.iter().for_each(|&entry| found[entry] += 1.0 / DRAWS as f64);
        }
        assert_near(&found, &case.expect(|_| 1.0), 0.01, seed);
    }
}

#[test]
fn chains_find_the_marginals_and_avoid_forbidden_states() {
    for seed in 3000..3030 {
        let case = Case::new(seed, 1.0, |graph| graph.variables * graph.states);
        let mut chains = GraphChains::new(&case.graph, &case.scores, 8, Key::new(seed).child(0));
        let expected = case.expect(|_| 1.0);
        let found = chains.clone().run(&case.scores, 1, Entries::All).mean();
        assert!(found.iter().zip(&expected).all(|(&found, &truth)| truth > 0.0 || found == 0.0));
        // Plain, on the first ladder, and on a respaced one.
        for _ in 0..3 {
            chains.burn(&case.scores, 50);
            assert_near(
                &chains.run(&case.scores, 5_000, Entries::All).mean(),
                &expected,
                0.012,
                seed,
            );
            chains.temper(&case.scores);
        }
    }
}

fn pairwise(variables: u32, edges: impl Iterator<Item = [u32; 2]>) -> FactorGraph {
    let mut graph = FactorGraph { variables: variables as usize, states: 2, ..Default::default() };
    edges.filter(|[from, to]| from != to).for_each(|edge| graph.tables.push(edge));
    graph
}

#[test]
fn chains_have_the_same_bits_at_any_thread_count() {
    let graph = pairwise(3_000, (1..3_000).map(|at| [at - 1, at]));
    let scores: Vec<f64> = (0..graph.score_count()).map(|entry| (entry as f64).sin()).collect();
    let [alone, together] = [1, 3].map(|threads| {
        let mut chains = GraphChains::new(&graph, &scores, 5, Key::new(0));
        chains.temper(&scores);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| chains.run(&scores, 4, Entries::All).mean())
    });
    assert_eq!(alone, together);
}

#[test]
fn long_chains_stars_and_ladders_stay_narrow_and_finite() {
    const SIZE: u32 = 50_000;
    let chain = pairwise(SIZE, (1..SIZE).map(|at| [at - 1, at]));
    let star = pairwise(SIZE, (1..SIZE).map(|at| [0, at]));
    for graph in [chain, star] {
        let cells = 4 * SIZE as usize - 2;
        assert!(CliqueTree::new(&graph, cells - 1).is_none());
        let tree = CliqueTree::new(&graph, cells).unwrap();
        // With the first variable fixed, each edge agrees independently with odds of e^3.
        let mut scores = vec![0.0; 2 * SIZE as usize];
        scores[0] = f64::NEG_INFINITY;
        scores.extend([3.0, 0.0, 0.0, 3.0].repeat(SIZE as usize - 1));
        let found = tree.marginals(&scores, &mut vec![0.0; scores.len()]);
        assert_near(&[found / f64::from(SIZE - 1)], &[3f64.exp().ln_1p()], 1e-10, 0);
    }
    let rungs = (0..SIZE / 2).map(|at| [2 * at, 2 * at + 1]);
    let ladder = pairwise(SIZE, rungs.chain((2..SIZE).map(|at| [at - 2, at])));
    assert!(CliqueTree::new(&ladder, usize::MAX).unwrap().cells() <= 8 * SIZE as usize);
}

#[test]
fn wide_graphs_are_refused() {
    let mut random = Key::new(0).generator();
    for (variables, edges) in [(120_000, 1_000_000), (2_000, 5_000)] {
        let edges = (0..edges).map(|_| [0; 2].map(|_| random.random_range(0..variables)));
        assert!(CliqueTree::new(&pairwise(variables, edges), 1 << 24).is_none());
    }
}

#[test]
fn no_variables_make_one_world_and_forbidding_all_makes_none() {
    assert_eq!(CliqueTree::new(&FactorGraph::default(), 0).unwrap().marginals(&[], &mut []), 0.0);
    let tree = CliqueTree::new(&pairwise(2, [[0, 1]].into_iter()), 6).unwrap();
    let mut marginals = [f64::NAN; 8];
    assert_eq!(tree.marginals(&[f64::NEG_INFINITY; 8], &mut marginals), f64::NEG_INFINITY);
    assert_eq!(marginals, [0.0; 8]);
}
