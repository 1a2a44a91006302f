//! Published data sets. These tests need them under `datasets/external`, and run with `--ignored`.

use std::fs;

use markov_trainer::{Inference, Method, Model, Prediction, Source};

use crate::support::{Folder, METHODS, assert_close, in_repository, probability};

const AREAS: [&str; 5] = ["ai", "graphics", "language", "systems", "theory"];

fn external(path: &str) -> String {
    in_repository(&format!("datasets/external/{path}"))
}

fn predict(rules: &str, query: &[&str], evidence: &str, inference: Inference) -> Prediction {
    let model = Model::from_rules(&Source::read(external(rules)).unwrap(), query).unwrap();
    model.predict(&[Source::read(external(evidence)).unwrap()], &inference, &|_| {}).unwrap()
}

#[test]
#[ignore = "needs datasets/external"]
fn uwcse_reaches_its_scores_on_ai_and_over_the_five_folds() {
    let scores = AREAS.map(|held_out| {
        let path = |area: &&str| external(&format!("uwcse/{area}.db"));
        let others: Vec<String> =
            AREAS.iter().filter(|area| **area != held_out).map(path).collect();
        let overrides =
            [format!("data.train={others:?}"), format!("data.test={:?}", path(&held_out))];
        let folder = Folder::new();
        let job = folder
            .load(in_repository("configs/uwcse.toml"), &overrides.each_ref().map(String::as_str));
        let summary = markov_trainer::train(&job, &|_| {}).unwrap().summary;
        assert!(summary.converged);
        let (cll, area) = summary.test.map(|test| (test.cll, test.auc_pr.unwrap())).unwrap();
        println!("{held_out}: cll {cll:.5}, AUC-PR {area:.4}");
        (cll, area)
    });
    assert!(scores[0].0 >= -0.024 && scores[0].1 >= 0.39);
    assert!(scores.iter().map(|scores| scores.0).sum::<f64>() / 5.0 >= -0.0245);
    assert!(scores.iter().map(|scores| scores.1).sum::<f64>() / 5.0 >= 0.385);
}

#[test]
#[ignore = "needs datasets/external"]
fn uwcse_marginals_agree_with_alchemys_gibbs_sampler() {
    let reference = fs::read_to_string(external("uwcse/alchemy-gibbs-ai.result")).unwrap();
    for method in [Method::Auto, Method::McSat] {
        let inference = Inference { method, ..Inference::default() };
        let prediction =
            predict("uwcse/alchemy-learned.mln", &["advisedBy"], "uwcse/ai-evidence.db", inference);
        assert_eq!(prediction.atoms.len(), reference.lines().count());
        for (atom, theirs) in reference.lines().filter_map(|line| line.split_once(' ')) {
            // Alchemy's figure is a frequency in 10,000 correlated draws.
            let ours = probability(&prediction, atom);
            assert_close(
                theirs.parse().unwrap(),
                ours,
                0.001 + 8.0 * (ours * (1.0 - ours) / 1e4).sqrt(),
            );
        }
    }
}

#[test]
#[ignore = "needs datasets/external"]
fn alchemys_smoking_tutorial_has_its_exact_marginals() {
    let expected = [
        ("Smokes(John)", 0.721287),
        ("Smokes(Katherine)", 0.337056),
        ("Smokes(Michael)", 0.911079),
        ("Cancer(Ivan)", 0.498553),
        ("Cancer(John)", 0.360438),
        ("Cancer(Lars)", 0.170035),
    ];
    for method in METHODS {
        let inference = Inference { method, samples: 400_000, seed: 0 };
        let prediction = predict(
            "smoking/alchemy-learned.mln",
            &["Smokes", "Cancer"],
            "smoking/smoking-test.db",
            inference,
        );
        let tolerance = if prediction.layout.sampled_atoms == 0 { 1e-6 } else { 0.005 };
        expected.iter().for_each(|&(atom, truth)| {
            assert_close(probability(&prediction, atom), truth, tolerance)
        });
    }
}
