//! Model and checkpoint files: every format still opens, and a damaged file is refused.

use std::fs;

use markov_trainer::Model;

use crate::stopping::ONE_STEP;
use crate::support::{Folder, assert_close, assert_mentions, in_repository};

#[test]
fn a_network_of_the_first_format_still_opens() {
    let Ok(Model::MarkovLogic(model)) =
        Model::open(in_repository("tests/fixtures/mln-format-1.bin"), None)
    else {
        panic!("it did not open as a network")
    };
    assert_eq!(model.query(), ["Smokes", "Cancer", "Friends"]);
    assert_eq!(model.weights().count(), 3);
    model
        .weights()
        .zip([-0.351719, 0.201434, 0.201434])
        .for_each(|((_, found), weight)| assert_close(found, weight, 2e-6));
}

#[test]
fn a_stored_network_with_tables_and_listed_targets_still_opens() {
    let folder = Folder::new();
    let mut evaluate = folder.command("evaluate --json --model");
    evaluate.args(
        ["tests/fixtures/network-format-1.bin", "datasets/toys/churn/test"].map(in_repository),
    );
    let scores: serde_json::Value =
        serde_json::from_slice(&evaluate.output().unwrap().stdout).unwrap();
    assert_eq!(scores["atoms"], 200);
    assert_close(scores["cll"].as_f64().unwrap(), -0.418_641_6, 1e-6);
}

#[test]
fn a_chain_of_the_first_format_still_opens() {
    let Ok(Model::Crf(model)) = Model::open(in_repository("tests/fixtures/crf-format-1.bin"), None)
    else {
        panic!("it did not open as a CRF")
    };
    let scores = model
        .evaluate(&[in_repository("datasets/toys/words-test.csv").into()], &Default::default())
        .unwrap();
    assert!(model.labels().count() == 10 && scores.accuracy > 0.75);
}

#[test]
fn a_graph_and_a_logistic_model_of_the_first_format_still_give_their_closed_forms() {
    let folder = Folder::new();
    let predict = |kind: &str, file: &str, input: &str| {
        folder.write(
            "model.bin",
            fs::read(in_repository(&format!("tests/fixtures/{kind}-format-1.bin"))).unwrap(),
        );
        folder.write(file, input);
        folder.run(&format!("predict --model model.bin --marginals {file}"), 0).0
    };
    // `grey` weighs 1 for sky and -1 for sea, `near` 0.5 for like labels, and `both` 0.25.
    let graph = r#"{"features": [{"grey": 1}, {"grey": -1}], "factors": [{"nodes": [0, 1], "features": ["near"]}], "indicators": [{"nodes": [0, 1], "labels": ["sky", "sea"], "name": "both"}]}"#;
    let line: serde_json::Value =
        serde_json::from_str(&predict("graph", "new.jsonl", graph)).unwrap();
    let [sky_sea, alike, sea_sky] = [2.25, 0.5, -2.0].map(f64::exp);
    let expected = (sky_sea + alike) / (sky_sea + 2.0 * alike + sea_sky);
    assert_close(line["marginals"][0]["sky"].as_f64().unwrap(), expected, 1e-12);

    // The log odds of passing are -2, plus 0.5 an hour and 1 for a tutor. Failing comes last.
    let table = predict("logistic", "new.csv", "tutor,hours\nyes,5\n");
    assert_close(
        table.trim().rsplit(',').next().unwrap().parse().unwrap(),
        1.0 / (1.0 + 1.5f64.exp()),
        1e-12,
    );
}

/// Each fixture is the worked example's job, stopped after two iterations.
#[test]
fn the_first_checkpoint_format_still_resumes() {
    let jobs = [
        ("lbfgs", "train.optimizer=lbfgs", 1e-5),
        ("newton", "train.optimizer=newton --set inference.method=mc-sat", 0.02),
        ("sgd", "train.optimizer=sgd", 0.02),
    ];
    for (name, settings, tolerance) in jobs {
        let folder = Folder::smokers();
        fs::create_dir(folder.path("run")).unwrap();
        fs::copy(
            in_repository(&format!("tests/fixtures/checkpoint-format-1-{name}.bin")),
            folder.path("run/checkpoint.bin"),
        )
        .unwrap();
        assert_mentions(
            &folder.run(&format!("--config job.toml --set {settings}"), 0).1,
            &["resuming after iteration"],
        );
        let first = folder
            .read("run/weights.csv")
            .lines()
            .nth(1)
            .unwrap()
            .rsplit(',')
            .nth(1)
            .unwrap()
            .parse()
            .unwrap();
        assert_close(first, -0.351719, tolerance);
    }
}

#[test]
fn a_model_file_cut_or_changed_anywhere_is_refused() {
    let folder = Folder::smokers();
    folder.train(&[]);
    let bytes = fs::read(folder.path("run/model.bin")).unwrap();
    for position in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[position] ^= 0x10;
        for damaged in [&bytes[..position], &changed] {
            folder.write("damaged.bin", damaged);
            assert_mentions(
                &Model::open(folder.path("damaged.bin"), None).unwrap_err().to_string(),
                &["damaged.bin", "damaged\n"],
            );
        }
    }
}

/// The checksum is sound, and the optimiser inside is that of a job with more weights.
#[test]
fn a_checkpoint_whose_optimiser_does_not_fit_is_damaged() {
    for optimizer in ["lbfgs", "newton", "sgd"] {
        let command =
            format!("--config job.toml --set train.optimizer={optimizer} --set {ONE_STEP}");
        let [(folder, own), (_, other)] = ["", "Big(x)\n"].map(|more| {
            let rules = format!("Red(box)\nBig(box)\nRed(x) => Big(x)\n{more}");
            let folder = Folder::with_job(&rules, "Red(B1)\nBig(B2)\n");
            folder.run(&command, 75);
            let bytes = fs::read(folder.path("run/checkpoint.bin")).unwrap();
            (folder, bytes)
        });
        // The fingerprint ends with the data's name, length and checksum, which both jobs share.
        let cut = |bytes: &[u8]| bytes.windows(8).rposition(|name| name == b"train.db").unwrap();
        let body = [&own[..cut(&own)], &other[cut(&other)..other.len() - 4]].concat();
        let checksum = crc32fast::hash(&body).to_le_bytes();
        folder.write("run/checkpoint.bin", [&body[..], &checksum].concat());
        assert_mentions(&folder.run(&command, 2).1, &["checkpoint.bin", "damaged"]);
    }
}
