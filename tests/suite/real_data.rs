//! Published data sets. These tests need them under `datasets/external`, and run with `--ignored`.

use std::collections::HashMap;
use std::fs;

use markov_trainer::{Inference, Method, Prediction, Source};

use crate::support::{
    Folder, METHODS, assert_close, atom_scores, external, in_repository, label_scores, network_at,
    probability,
};

const AREAS: [&str; 5] = ["ai", "graphics", "language", "systems", "theory"];

fn predict(rules: &str, query: &[&str], evidence: &str, inference: Inference) -> Prediction {
    let model = network_at(&external(rules), query);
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
        let overrides = overrides.each_ref().map(String::as_str);
        let summary = Folder::new().train_example("uwcse", &overrides).summary;
        assert!(summary.converged);
        let test = atom_scores(summary.test);
        let (cll, area) = (test.cll, test.auc_pr.unwrap());
        println!("{held_out}: cll {cll:.5}, AUC-PR {area:.4}");
        (cll, area)
    });
    assert!(scores[0].0 >= -0.024 && scores[0].1 >= 0.39);
    assert!(scores.iter().map(|scores| scores.0).sum::<f64>() / 5.0 >= -0.0245);
    assert!(scores.iter().map(|scores| scores.1).sum::<f64>() / 5.0 >= 0.385);
}

#[test]
#[ignore = "needs datasets/external"]
fn one_job_gives_uwcses_five_fold_table() {
    let trial = &Folder::new().train_example("uwcse-folds", &[]).summary.sweep.unwrap().trials[0];
    let table =
        [(-0.0231, 0.409), (-0.0182, 0.273), (-0.0354, 0.488), (-0.0207, 0.375), (-0.0219, 0.431)];
    assert_eq!(trial.converged_folds(), table.len());
    for (fold, (cll, area)) in trial.folds.iter().zip(table) {
        assert_close(fold.scores["cll"], cll, 2e-4);
        assert_close(fold.scores["auc_pr"], area, 0.01);
    }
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

/// A job on the data of the exercise "CRF Learning for OCR".
fn exercise(kind: &str, train: &str, more: &str) -> Folder {
    let (folder, train) = (Folder::new(), external(&format!("pa7/{train}")));
    folder.write("job.toml", format!("model.kind = '{kind}'\ndata.train = '{train}'\n{more}"));
    folder
}

/// The score of the true letters of one of the exercise's words.
fn score_of(word: &str, weights: &HashMap<String, f64>) -> f64 {
    let text = fs::read_to_string(external(&format!("pa7/{word}.csv"))).unwrap();
    let rows: Vec<Vec<&str>> = text.lines().skip(1).map(|line| line.split(',').collect()).collect();
    let letter = |row: &Vec<&str>| {
        let pixels =
            (1..=32).map(|pixel| weights[&format!("p{pixel}:{},{},", row[pixel + 1], row[1])]);
        pixels.sum::<f64>() + weights[&format!("bias,{},", row[1])]
    };
    let transitions =
        rows.windows(2).map(|pair| weights[&format!(",{},{}", pair[0][1], pair[1][1])]);
    rows.iter().map(letter).chain(transitions).sum()
}

const LETTERS: &str = "model.all_states = true\ndata.label = 'letter'\ndata.sequence = 'word'\ndata.categorical = true";

#[test]
#[ignore = "needs datasets/external"]
fn the_ocr_exercise_has_its_objectives_and_gradients() {
    let answers = [
        ("sample", 14.000186200149816, 14.126845092942455),
        ("repeated", 13.321303346799482, 15.147148475008466),
    ];
    for (word, log_partition, objective) in answers {
        let folder = exercise("chain-crf", &format!("{word}.csv"), LETTERS);
        let init = format!("train.init={}", external("pa7/sample-weights.csv"));
        let found =
            markov_trainer::gradient(&folder.job(&[&init, "train.l2=0.003"]), true, &|_| {})
                .unwrap();
        assert_close(found.objective.unwrap(), objective, 1e-9);
        let weights = folder.table(external("pa7/sample-weights.csv"));
        let penalty = 0.003 / 2.0 * weights.values().map(|weight| weight * weight).sum::<f64>();
        assert_close(
            found.objective.unwrap() - penalty + score_of(word, &weights),
            log_partition,
            1e-9,
        );
        let (found, expected) = (
            folder.table("run/gradient.csv"),
            folder.table(external(&format!("pa7/{word}-gradient.csv"))),
        );
        assert_eq!((found.len(), expected.len()), (2366, 2366));
        expected.iter().for_each(|(row, &slope)| assert_close(found[row], slope, 1e-9));
    }
}

#[test]
#[ignore = "needs datasets/external"]
fn the_ocr_exercise_has_its_accuracies() {
    let accuracy = |folder: &Folder, test: &str, settings: &[&str]| {
        let test = format!("data.test={}", external(&format!("pa7/{test}")));
        label_scores(folder.train(&[settings, &[&test]].concat()).summary.test).accuracy
    };
    let steps = "[train]\noptimizer = 'sgd'\nbatch_size = 1\nshuffle = false\nlearning_rate = 0.1\nschedule = 'inverse-sqrt'\nmax_iterations = 25";
    let folder = exercise("logistic", "logistic-train.csv", steps);
    assert_eq!(accuracy(&folder, "logistic-train.csv", &["train.l2=0"]), 0.96);
    let found = [0.0, 0.1, 0.2, 0.4, 0.8, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0].map(|lambda| {
        accuracy(&folder, "logistic-validation.csv", &[&format!("train.l2={}", 200.0 * lambda)])
    });
    assert_eq!(found, [0.925, 0.93, 0.915, 0.915, 0.91, 0.91, 0.88, 0.845, 0.74, 0.515, 0.515]);

    for optimizer in ["train.optimizer=lbfgs", "train.optimizer=sgd"] {
        let found =
            label_scores(Folder::new().train_example("ocr-exercise", &[optimizer]).summary.test)
                .accuracy;
        println!("{optimizer}: {found}");
        assert!(found >= 0.65);
    }
}

#[test]
#[ignore = "needs datasets/external"]
fn one_job_gives_the_ocr_exercises_lambda_table() {
    let sweep = Folder::new().train_example("ocr-lambda", &[]).summary.sweep.unwrap();
    let found = Vec::from_iter(sweep.trials.iter().map(|trial| trial.scores["accuracy"].mean));
    assert_eq!(found, [0.925, 0.93, 0.915, 0.915, 0.91, 0.91, 0.88, 0.845, 0.74, 0.515, 0.515]);
    assert_eq!(sweep.best, Some(2));
}

#[test]
#[ignore = "needs datasets/external"]
fn crfsuites_settings_give_its_weight_counts_and_its_true_optima() {
    for (name, weights, optimum) in
        [("conll2000", 452_755, 13139.270877), ("ocr", 4030, 17636.514991)]
    {
        let summary = Folder::new().train_example(name, &["train.tolerance=1e-7"]).summary;
        assert_eq!((summary.weights, summary.converged), (weights, true));
        println!("{name}: {:?}", summary.objective);
        assert_close(summary.objective.unwrap() / optimum, 1.0, 1e-6);
        assert!(label_scores(summary.test).f1.is_none_or(|f1| f1 >= 0.935));
    }
    let job = Folder::new().load(in_repository("configs/conll2000-template.toml"), &[]);
    assert_eq!(markov_trainer::check(&job, &|_| {}).unwrap().weights, 7_448_606);
}

#[test]
#[ignore = "needs datasets/external"]
fn the_built_in_template_tags_english() {
    assert!(
        label_scores(Folder::new().train_example("ud-english", &[]).summary.test).accuracy >= 0.948
    );
}
