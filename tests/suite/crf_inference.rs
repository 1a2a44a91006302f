//! Chains and graphs against brute force: a scalar sum over every labelling, from the definition.

use std::collections::{BTreeMap, HashMap};

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::{Folder, assert_close};

/// A feature of some nodes. With `only`, it is an indicator of those labels.
struct Factor {
    nodes: Vec<usize>,
    name: String,
    value: f64,
    only: Option<Vec<usize>>,
}

struct Instance {
    labels: usize,
    /// For each node, the labels that the data allows.
    allowed: Vec<Vec<usize>>,
    factors: Vec<Factor>,
    weight: f64,
}

/// Weights by their row in a table with three label columns.
type Weights = BTreeMap<String, f64>;

/// Labellings with their log probabilities.
type Ranking = Vec<(f64, Vec<usize>)>;

fn labellings(labels: usize, nodes: usize) -> impl Iterator<Item = Vec<usize>> {
    (0..labels.pow(nodes as u32)).map(move |number| {
        (0..nodes as u32).map(|node| number / labels.pow(node) % labels).collect()
    })
}

fn row(name: &str, labels: &[usize]) -> String {
    let cells = (0..3).map(|at| labels.get(at).map_or(String::new(), |label| format!("L{label}")));
    format!("{name},{}", cells.collect::<Vec<_>>().join(","))
}

fn log_sum(scores: impl Iterator<Item = f64> + Clone) -> f64 {
    let highest = scores.clone().fold(f64::MIN, f64::max);
    highest + scores.map(|score| (score - highest).exp()).sum::<f64>().ln()
}

impl Instance {
    /// A chain. Its plain transitions are a pair feature named `plain`.
    fn chain(random: &mut Xoshiro256PlusPlus, labels: usize, nodes: usize, plain: &str) -> Self {
        let mut allow = |_| match random.random_range(0..8) {
            0 => (0..labels).collect(),
            1 => vec![0, random.random_range(1..labels)],
            _ => vec![random.random_range(0..labels)],
        };
        let mut allowed: Vec<Vec<usize>> = (0..nodes).map(&mut allow).collect();
        allowed[0].truncate(1);
        let mut instance = Self {
            labels,
            allowed,
            factors: Vec::new(),
            weight: *[1.0, 2.5].choose(random).unwrap(),
        };
        for node in 0..nodes {
            for name in ["a", "b", "c"].sample(random, 2) {
                instance.add(vec![node], name, *[1.0, -0.7, 2.0].choose(random).unwrap());
            }
            if node > 0 {
                instance.add(vec![node - 1, node], plain, 1.0);
            }
        }
        instance
    }

    fn add(&mut self, nodes: Vec<usize>, name: &str, value: f64) {
        self.factors.push(Factor { nodes, name: name.into(), value, only: None });
    }

    fn random_weights(&self, random: &mut Xoshiro256PlusPlus, size: f64) -> Weights {
        let rows = self.factors.iter().flat_map(|factor| match factor.only {
            Some(_) => vec![row(&factor.name, &[])],
            None => labellings(self.labels, factor.nodes.len())
                .map(|labels| row(&factor.name, &labels))
                .collect(),
        });
        rows.map(|row| (row, random.random_range(-size..size))).collect()
    }

    fn counts(&self, labelling: &[usize]) -> Vec<(String, f64)> {
        let count = |factor: &Factor| {
            let labels: Vec<usize> = factor.nodes.iter().map(|&node| labelling[node]).collect();
            match &factor.only {
                Some(only) => (row(&factor.name, &[]), f64::from(*only == labels)),
                None => (row(&factor.name, &labels), factor.value),
            }
        };
        self.factors.iter().map(count).collect()
    }

    fn json(&self, with_factors: bool) -> String {
        let names =
            |labels: &[usize]| Vec::from_iter(labels.iter().map(|label| format!("L{label}")));
        let (mut features, mut factors, mut indicators) =
            (vec![json!({}); self.allowed.len()], Vec::new(), Vec::new());
        for Factor { nodes, name, value, only } in &self.factors {
            match (only, &nodes[..]) {
                (Some(only), _) => {
                    indicators.push(json!({"nodes": nodes, "labels": names(only), "name": name}))
                }
                (None, &[node]) => features[node][name] = json!(value),
                (None, _) => factors.push(json!({"nodes": nodes, "features": {name: value}})),
            }
        }
        let label = |allowed: &Vec<usize>| {
            if allowed.len() == self.labels { Value::Null } else { json!(names(allowed)) }
        };
        let mut line = json!({"features": features, "labels": Vec::from_iter(self.allowed.iter().map(label)), "weight": self.weight});
        if with_factors {
            (line["factors"], line["indicators"]) = (json!(factors), json!(indicators));
        }
        line.to_string()
    }

    /// Every labelling with its log probability, most probable first, and the loss and its gradient.
    fn solve(&self, weights: &Weights) -> (Ranking, f64, HashMap<String, f64>) {
        let score = |labelling: Vec<usize>| {
            (
                self.counts(&labelling).iter().map(|(row, count)| weights[row] * count).sum(),
                labelling,
            )
        };
        let mut all: Vec<(f64, Vec<usize>)> =
            labellings(self.labels, self.allowed.len()).map(score).collect();
        let agrees = |labelling: &[usize]| {
            labelling.iter().zip(&self.allowed).all(|(label, allowed)| allowed.contains(label))
        };
        let (free, held) = (
            log_sum(all.iter().map(|entry| entry.0)),
            log_sum(all.iter().filter(|entry| agrees(&entry.1)).map(|entry| entry.0)),
        );
        let mut gradient = HashMap::new();
        for (score, labelling) in &mut all {
            let pull =
                (*score - free).exp() - if agrees(labelling) { (*score - held).exp() } else { 0.0 };
            self.counts(labelling).into_iter().for_each(|(row, count)| {
                *gradient.entry(row).or_default() += self.weight * pull * count
            });
            *score -= free;
        }
        all.sort_by(|left, right| right.0.total_cmp(&left.0));
        (all, self.weight * (free - held), gradient)
    }

    /// Checks the objective and the gradient of a job that starts from these weights.
    fn check_gradient(&self, folder: &Folder, weights: &Weights, settings: &str, tolerance: f64) {
        let rows: String =
            weights.iter().map(|(row, weight)| format!("{row},{weight}\n")).collect();
        folder.write("start.csv", format!("feature,label_1,label_2,label_3,weight\n{rows}"));
        folder.write(
            "job.toml",
            folder.read("job.toml") + "[train]\nl2 = 0\ninit = 'start.csv'\nmax_iterations = 0",
        );
        let (_, loss, gradient) = self.solve(weights);
        let found =
            folder.json(&format!("gradient --config job.toml --json --output slope{settings}"));
        found["objective"].as_f64().inspect(|&objective| assert_close(objective, loss, tolerance));
        let slopes = folder.table("slope/gradient.csv");
        for (row, &slope) in &gradient {
            assert_close(
                *slopes.get(row).unwrap_or_else(|| &slopes[&row[..row.len() - 1]]),
                slope,
                tolerance,
            );
        }
    }

    /// Then checks the best labelling and the marginals, and the next best.
    fn check_predictions(&self, folder: &Folder, weights: &Weights) {
        let (all, ..) = self.solve(weights);
        folder.run("--config job.toml", 0);
        let found = folder.json("predict --model run train.jsonl --marginals --nbest 5");
        let chance_of = |labels: &Value| {
            let number = |label: &Value| label.as_str().unwrap()[1..].parse().unwrap();
            let labelling: Vec<usize> = labels.as_array().unwrap().iter().map(number).collect();
            all.iter().find(|entry| entry.1 == labelling).unwrap().0
        };
        assert_close(chance_of(&found["predicted"]), all[0].0, 1e-9);
        for (node, label) in (0..self.allowed.len())
            .flat_map(|node| (0..self.labels).map(move |label| (node, label)))
        {
            let chance =
                all.iter().filter(|entry| entry.1[node] == label).map(|entry| entry.0.exp()).sum();
            assert_close(
                found["marginals"][node][format!("L{label}")].as_f64().unwrap(),
                chance,
                1e-6,
            );
        }
        for (rank, (log_chance, _)) in all.iter().enumerate().take(5) {
            assert_close(chance_of(&found["ranked"][rank]["labels"]), *log_chance, 1e-9);
            assert_close(
                found["ranked"][rank]["probability"].as_f64().unwrap(),
                log_chance.exp(),
                1e-6,
            );
        }
    }
}

#[test]
fn chains_and_clique_trees_match_brute_force_at_every_vector_width() {
    let shapes = [(2, 1), (2, 9), (3, 6), (8, 4), (9, 3), (16, 3), (17, 3), (33, 2), (70, 2)];
    for (seed, (labels, nodes)) in (0..).zip(shapes.repeat(2)) {
        // The larger weights are far past what exponentials can hold.
        let size = if seed < shapes.len() as u64 { 2.0 } else { 900.0 };
        for (kind, plain) in [("chain-crf", ""), ("graph-crf", "next")] {
            let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
            let instance = Instance::chain(random, labels, nodes, plain);
            let (folder, weights) = (
                Folder::with_crf(kind, "train.jsonl", &instance.json(plain == "next")),
                instance.random_weights(random, size),
            );
            instance.check_gradient(&folder, &weights, "", 1e-9);
            instance.check_predictions(&folder, &weights);
        }
    }
}

#[test]
fn graphs_with_wide_factors_and_indicators_match_brute_force_exactly_and_by_sampling() {
    for seed in 0..12 {
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut instance = Instance::chain(random, 3, 6, "next");
        // Cutting the chain leaves a forest, until other factors join it again.
        instance.factors.retain(|factor| factor.nodes != [2, 3]);
        for extra in 0..seed as usize % 6 {
            let mut nodes: Vec<usize> = (0..6).collect();
            nodes.shuffle(random);
            nodes.truncate(if extra % 2 == 0 { 3 } else { 2 });
            let only =
                (extra >= 2).then(|| nodes.iter().map(|_| random.random_range(0..3)).collect());
            instance.factors.push(Factor {
                nodes,
                name: if only.is_some() { "shared".into() } else { format!("f{extra}") },
                value: 0.5,
                only,
            });
        }
        let weights = instance.random_weights(random, 1.0);
        let [exact, sampled] =
            [(); 2].map(|()| Folder::with_crf("graph-crf", "train.jsonl", &instance.json(true)));
        instance.check_gradient(&exact, &weights, "", 1e-9);
        instance.check_predictions(&exact, &weights);
        instance.weight = 1.0;
        sampled.write("train.jsonl", instance.json(true));
        instance.check_gradient(&sampled, &weights, " --methods gibbs --samples 200000", 0.015);
    }
}

#[test]
fn transitions_that_depend_on_the_input_match_brute_force() {
    for (seed, labels) in (0..).zip([2, 5, 7]) {
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let (mut instance, mut text) = (
            Instance { labels, allowed: Vec::new(), factors: Vec::new(), weight: 1.0 },
            String::new(),
        );
        for (node, word) in ["x", "y", "x", "x", "z"].into_iter().enumerate() {
            instance.allowed.push(vec![random.random_range(0..labels)]);
            text += &format!("{word} L{}\n", instance.allowed[node][0]);
            instance.add(vec![node], &format!("U:{word}"), 1.0);
            for name in ["".into(), format!("B:{word}")].iter().filter(|_| node > 0) {
                instance.add(vec![node - 1, node], name, 1.0);
            }
        }
        for size in [2.0, 900.0] {
            let folder = Folder::with_crf("chain-crf", "train.txt", &text);
            folder.write("template", "U:%x[0,0]\nB\nB:%x[0,0]\n");
            instance.check_gradient(
                &folder,
                &instance.random_weights(random, size),
                " --set model.template=template",
                1e-9,
            );
        }
    }
}

#[test]
fn a_very_long_chain_has_its_closed_form() {
    // With only a bonus for repeating a label, Z = 2 (1 + e^3)^(n - 1).
    let folder = Folder::with_crf("chain-crf", "train.crfsuite", &"A\tx\n".repeat(50_000));
    folder.write("start.csv", "feature,label_1,label_2,weight\n,A,A,3\n,B,B,3\n");
    let found = folder
        .json("gradient --config job.toml --set train.init=start.csv --set train.l2=0 --json");
    assert_close(
        found["objective"].as_f64().unwrap(),
        2f64.ln() + 49_999.0 * (-3f64).exp().ln_1p(),
        1e-7,
    );
}

#[test]
fn two_tokens_have_their_worked_probabilities_and_partial_loss() {
    let line = r#"{"features": [{"x": 1}, {"y": 1}], "labels": [null, "B"]}"#;
    let folder = Folder::with_crf("chain-crf", "train.jsonl", line);
    folder.write("start.csv", "feature,label_1,label_2,weight\nx,A,,1\ny,B,,0.5\n,A,A,2\n,B,B,2\n");
    let summary = folder
        .train(&[
            "train.l2=0",
            "train.max_iterations=0",
            &folder.setting("train.init", "start.csv"),
        ])
        .summary;
    assert_close(summary.objective.unwrap(), 0.817716, 1e-6);
    let found = folder.json("predict --model run train.jsonl --nbest 4");
    let expected = [
        (["A", "A"], 0.532071),
        (["B", "B"], 0.322717),
        (["A", "B"], 0.118721),
        (["B", "A"], 0.026490),
    ];
    for (rank, (labels, chance)) in expected.into_iter().enumerate() {
        assert_eq!(found["ranked"][rank]["labels"], json!(labels));
        assert_close(found["ranked"][rank]["probability"].as_f64().unwrap(), chance, 1e-6);
    }
    // BA scores zero, so its probability is 1 / Z.
    assert_close(-found["ranked"][3]["probability"].as_f64().unwrap().ln(), 3.630978, 1e-6);
}

#[test]
fn sites_of_a_width_that_has_no_features_score_nothing() {
    let graph = |factors: &str| {
        format!(
            "{{\"features\": [[\"x\"], [\"y\"]], \"labels\": [\"A\", \"B\"], \"factors\": [{factors}]}}\n"
        )
    };
    let factor =
        |features: &str| graph(&format!("{{\"nodes\": [0, 1], \"features\": [{features}]}}"));
    let marginals = |folder: &Folder, file: &str| {
        folder.run("--config job.toml", 0);
        folder.run(&format!("predict --model run --marginals {file}"), 0).0
    };
    let tails = [graph(""), factor("")].map(|training| {
        let folder = Folder::with_crf("graph-crf", "train.jsonl", &training);
        folder.write("new.jsonl", factor("\"near\"") + &graph(""));
        let lines = marginals(&folder, "new.jsonl");
        Vec::from_iter(lines.lines().map(|line| {
            serde_json::from_str::<serde_json::Value>(line).unwrap()["marginals"].to_string()
        }))
    });
    assert!(
        tails[0][0].contains("0.") && tails.concat().iter().all(|tail| *tail == tails[0][0]),
        "{tails:?}"
    );

    // Sequences of one token have no pairs for a template to read.
    let printed = ["U:%x[0,0]\n", "U:%x[0,0]\nB1:%x[0,0]\n"].map(|template| {
        let folder = Folder::with_crf("chain-crf", "train.txt", "a A\n\nb B\n\nc C\n\nd D\n");
        folder.write("template", template);
        folder.edit_job("[model]", "[model]\ntemplate = 'template'");
        folder.write("new.txt", "d\nc\nb\n");
        marginals(&folder, "new.txt")
    });
    assert_eq!(printed[0], printed[1]);
}
