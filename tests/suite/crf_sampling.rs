//! Sampled graphs against the clique tree: their errors, their diagnostics and what they learn.

use markov_trainer::{Gradient, StopReason};
use serde_json::{Value, json};

use crate::support::{Folder, assert_close, assert_mentions};

/// A square grid whose nodes have the feature `x` and whose edges have `next`. A label is a letter.
fn grid(labels: &str) -> String {
    let (nodes, side) = (labels.len(), labels.len().isqrt());
    let across = (0..nodes).filter(|at| at % side > 0).map(|at| [at - 1, at]);
    let edges = across.chain((side..nodes).map(|at| [at - side, at]));
    let factors =
        Vec::from_iter(edges.map(|nodes| json!({"nodes": nodes, "features": {"next": 1}})));
    let labels = Vec::from_iter(labels.chars().map(|label| (label != '?').then_some(label)));
    json!({"features": vec![json!({"x": 1}); nodes], "labels": labels, "factors": factors})
        .to_string()
        + "\n"
}

/// A job that starts at a Potts model of three labels, with a slight field toward `A`.
fn potts(labels: &str, coupling: f64) -> Folder {
    let folder = Folder::with_crf("graph-crf", "train.jsonl", &grid(labels));
    let pairs = ["A,A", "B,B", "C,C"].map(|pair| format!("next,{pair},{coupling}\n")).concat();
    folder.write("start.csv", format!("feature,label_1,label_2,weight\nx,A,,0.05\n{pairs}"));
    folder.write("job.toml", folder.read("job.toml") + "[train]\ninit = 'start.csv'\n");
    folder
}

fn gradient(folder: &Folder, overrides: &[&str]) -> Gradient {
    markov_trainer::gradient(&folder.job(overrides), false, &|_| {}).unwrap()
}

#[test]
fn intervals_cover_the_exact_gradient() {
    for (coupling, is_tempered) in [(0.7, false), (4.0, true)] {
        let folder = potts("AB?CA?BBC", coupling);
        let (exact, mut covered, mut tempered) = (gradient(&folder, &[]), Vec::new(), 0);
        assert!(exact.sampling.is_none());
        for seed in 0..150 {
            let seed = format!("seed={seed}");
            let found =
                gradient(&folder, &["inference.method=sample", "inference.samples=2000", &seed]);
            let chains = found.sampling.unwrap();
            assert!(chains.converged, "{chains}");
            tempered += usize::from(chains.temperatures > 1);
            // The rest count events that are too rare for a normal interval.
            let common = ["x [A]", "x [B]", "x [C]", "next [A A]", "next [B B]", "next [C C]"];
            for at in (0..found.names.len()).filter(|&at| common.contains(&&*found.names[at])) {
                let error = found.gradient[at] - exact.gradient[at];
                covered.push(error.abs() <= 1.96 * found.standard_error[at]);
            }
        }
        assert_eq!((covered.len(), tempered), (900, if is_tempered { 150 } else { 0 }));
        assert_close(
            covered.iter().filter(|&&covered| covered).count() as f64 / 900.0,
            0.945,
            0.035,
        );
    }
}

#[test]
fn a_strongly_coupled_grid_is_tempered_and_plain_gibbs_is_marked() {
    let folder = potts(&"ABCAB".repeat(5), 3.0);
    folder.train(&["train.max_iterations=0"]);
    let predict = |method: &str| {
        let options = format!("--marginals --method {method} --samples 150000");
        let (output, messages) =
            folder.run(&format!("predict --model run train.jsonl {options}"), 0);
        let found: Value = serde_json::from_str(&output).unwrap();
        (found["marginals"].clone(), messages.matches("did not mix").count())
    };
    let [(exact, _), (sampled, warnings), (_, stuck)] =
        ["clique-tree", "sample", "gibbs"].map(predict);
    assert_eq!((warnings, stuck), (0, 1));
    for (node, label) in (0..25).flat_map(|node| ["A", "B", "C"].map(|label| (node, label))) {
        let [found, truth] = [&sampled, &exact].map(|all| all[node][label].as_f64().unwrap());
        assert_close(found, truth, 0.015);
    }

    assert!(!gradient(&folder, &["inference.method=gibbs"]).sampling.unwrap().converged);
    let (output, messages) =
        folder.run("evaluate --model run train.jsonl --method gibbs --json", 0);
    assert_eq!(serde_json::from_str::<Value>(&output).unwrap()["sampling"]["converged"], false);
    assert_mentions(&messages, &["did not mix"]);
}

#[test]
fn sampled_gradients_learn_the_exact_weights() {
    let grids = ["AABAABCCB", "BBBABCAAC", "CCACBABB?", "AAAABACCA", "BCCBBCAB?", "ABBAACACC"];
    let folder = Folder::with_crf("graph-crf", "train.jsonl", &grids.map(grid).concat());
    folder.train(&["train.l2=3"]);
    let exact = folder.table("run/weights.csv");
    assert!(exact.values().any(|weight| weight.abs() > 0.2));
    let summary = folder.train(&["train.l2=3", "inference.method=sample"]).summary;
    assert!(summary.sampling.unwrap().converged);
    let found = folder.table("run/weights.csv");
    exact.iter().for_each(|(name, &weight)| assert_close(found[name], weight, 0.03));
}

#[test]
fn training_on_strong_coupling_is_tempered_or_says_that_chains_did_not_mix() {
    // Grids of one label throughout, so that the couplings grow until only the penalty holds them.
    let grids = ["A", "A", "A", "B", "B", "C"].map(|label| grid(&label.repeat(16))).concat();
    let folder = Folder::with_crf("graph-crf", "train.jsonl", &grids);
    let train = |overrides: &[&str]| folder.train(overrides).summary;
    let best = train(&["train.l2=1"]).objective.unwrap();
    let chains = train(&["train.l2=1", "inference.method=sample"]).sampling.unwrap();
    assert!(chains.converged && chains.temperatures > 1, "{chains}");
    folder.write("found.csv", folder.read("run/weights.csv"));
    let init = folder.setting("train.init", "found.csv");
    let reached = gradient(&folder, &["train.l2=1", &init]).objective.unwrap();
    assert_close(reached / best, 1.0, 0.1);

    // Under the weaker penalty fresh chains do settle, but far too slowly for training to follow.
    for penalty in ["train.l2=1", "train.l2=0.05"] {
        let stuck = train(&[penalty, "inference.method=gibbs"]);
        assert_eq!((stuck.converged, stuck.stop_reason), (false, StopReason::ChainsDidNotMix));
        assert!(!stuck.sampling.unwrap().converged);
    }
}
