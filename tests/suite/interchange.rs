//! CRFsuite's model files in both directions, and the other formats of `export`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Command;

use markov_trainer::{Crf, ErrorKind, Inference, Model, Tagging};
use serde_json::{Value, json};

use crate::support::{Folder, assert_close, assert_mentions, external, in_repository};

const CHAINS: &str = "B\tw=a\tlen:2\nI\tw=\\:é\nO\tw=c\tlen:-1\n\nO\tw=c\nB\tw=a\nO\tw=\\:é\n\n";
const EXPORT: &str = "export --model run --format crfsuite --output model";

fn exported(kind: &str, file: &str, data: &str, overrides: &[&str]) -> (Folder, String) {
    let folder = Folder::with_crf(kind, file, data);
    folder.train(overrides);
    let warnings = folder.run(EXPORT, 0).1;
    (folder, warnings)
}

#[test]
fn a_chain_comes_back_with_the_same_weights_and_predictions() {
    let (folder, warnings) = exported("chain-crf", "data.crfsuite", CHAINS, &[]);
    assert_eq!(warnings, "");
    folder.write("new.jsonl", r#"{"features": [{"len": 0.5}, ["w=:é", "w=a"], ["other"]]}"#);
    for command in [
        "predict data.crfsuite --nbest 3",
        "predict new.jsonl --marginals",
        "evaluate data.crfsuite",
    ] {
        let run = |model| folder.run(&format!("{command} --model {model}"), 0);
        assert_eq!(run("model"), run("run"));
    }
    let table = folder.run("export --model model --format csv --output -", 0).0;
    assert_eq!(table, folder.read("run/weights.csv"));
    folder.run("export --model model --format crfsuite --output again", 0);
    assert_eq!(fs::read(folder.path("again")).unwrap(), fs::read(folder.path("model")).unwrap());
}

#[test]
fn a_crfsuite_model_of_any_name_starts_training() {
    let (folder, _) = exported("chain-crf", "data.crfsuite", CHAINS, &[]);
    fs::copy(folder.path("model"), folder.path("model.txt")).unwrap();
    let gradient =
        |model| folder.json(&format!("gradient --config job.toml --json --set train.init={model}"));
    let own = gradient("run");
    assert!(own["weights"].as_array().unwrap().iter().all(|weight| weight != 0.0));
    assert_eq!([gradient("model"), gradient("model.txt")], [own.clone(), own]);
}

#[test]
fn weights_of_zero_and_their_features_are_left_out() {
    let (folder, _) = exported("chain-crf", "data.crfsuite", CHAINS, &["train.l1=0.6"]);
    folder.run("export --model model --format csv --output kept.csv", 0);
    let mut weights = folder.table("run/weights.csv");
    let all = weights.len();
    weights.retain(|_, weight| *weight != 0.0);
    assert!((1..all).contains(&weights.len()));
    assert_eq!(folder.table("kept.csv"), weights);
}

#[test]
fn a_logistic_model_is_a_chain_that_must_be_given_its_bias() {
    let table = "x,colour,label\n1,red,no\n3,red,yes\n4,blue,yes\n2,blue,yes\n";
    let (folder, warning) =
        exported("logistic", "data.csv", table, &["data.categorical=['colour']"]);
    assert_mentions(&warning, &["`bias`", "`column:value`"]);
    folder.write("new.jsonl", r#"{"features": [{"x": 2.5, "colour": "red", "bias": 1}]}"#);
    let weights = folder.table("run/weights.csv");
    let odds = 2.5 * weights["x,yes,"] + weights["colour:red,yes,"] + weights["bias,yes,"];
    let found = folder.json("predict --model model new.jsonl --marginals");
    assert_close(
        found["marginals"][0]["yes"].as_f64().unwrap(),
        1.0 / (1.0 + (-odds).exp()),
        1e-12,
    );
}

#[test]
fn what_the_format_cannot_hold_is_refused_with_the_reason() {
    let refused = |folder: Folder, overrides: &[&str], reason| {
        folder.train(overrides);
        assert_mentions(&folder.run(EXPORT, 2).1, &["run: a CRFsuite model cannot hold", reason]);
        assert!(!folder.path("model").exists());
    };
    let line = |feature, label| {
        json!({"features": [[feature], ["b"]], "labels": [label, "B"]}).to_string()
    };
    refused(Folder::smokers(), &[], "Markov logic");
    refused(Folder::with_crf("graph-crf", "data.jsonl", &line("a", "A")), &[], "graph");
    refused(Folder::with_crf("chain-crf", "data.jsonl", &line("a\0z", "A")), &[], r"`a\0z`");
    refused(Folder::with_crf("chain-crf", "data.jsonl", &line("a", "A\0")), &[], "NUL");
    let folder = Folder::with_crf("chain-crf", "data.txt", "a A\nb B\n");
    folder.write("template", "U:%x[0,0]\nB1:%x[0,0]\n");
    let template = folder.setting("model.template", "template");
    refused(folder, &[&template], "pairs of labels, such as `B1:b`");
}

#[test]
fn a_network_is_exported_as_rules_or_as_a_table_but_not_over_itself() {
    let folder = Folder::smokers();
    let run = folder.train(&[]);
    let export =
        |format| folder.run(&format!("export --model run --format {format} --output -"), 0).0;
    assert_eq!(export("mln"), folder.read("run/learned.mln"));
    let table = export("csv");
    let rows: Vec<(String, f64)> =
        csv::Reader::from_reader(table.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert_eq!(rows, Vec::from_iter(run.weights.iter().map(|row| (row.name.clone(), row.weight))));
    let error = folder.run("export --model run --format csv --output run/model.bin", 2).1;
    assert_mentions(&error, &["also an input"]);
}

#[test]
fn a_damaged_model_is_refused_or_usable() {
    let (folder, _) = exported("chain-crf", "data.crfsuite", CHAINS, &[]);
    let whole = fs::read(folder.path("model")).unwrap();
    for length in 0..whole.len() {
        // Also with a header that owns up to the new length.
        let mut cut = whole[..length].to_vec();
        assert!(Crf::from_crfsuite(&cut, "cut").is_err(), "{length}");
        if let Some(size) = cut.get_mut(4..8) {
            size.copy_from_slice(&(length as u32).to_le_bytes());
            assert!(Crf::from_crfsuite(&cut, "cut").is_err(), "{length}");
        }
    }
    // The long runs of zeros are empty hash tables, which are not read.
    let is_near_data = |&at: &usize| whole[at.saturating_sub(8)..=at].iter().any(|&byte| byte != 0);
    for (at, flip) in (0..whole.len()).filter(is_near_data).flat_map(|at| [(at, 1), (at, 0xff)]) {
        let mut bytes = whole.clone();
        bytes[at] ^= flip;
        match Crf::from_crfsuite(&bytes, "flipped") {
            Err(error) => assert_eq!(error.kind(), ErrorKind::Input),
            Ok(model) => {
                let (input, tagging) =
                    (folder.path("data.crfsuite"), Tagging { marginals: true, nbest: 2 });
                let mut write = |text: &str| {
                    assert!(!text.contains("NaN"), "{at}: {text}");
                    Ok(())
                };
                model.predict(input, tagging, &Inference::default(), &mut write, &|_| {}).unwrap();
            }
        }
    }
    folder.write("cut", &whole[..100]);
    let error = Model::open(folder.path("cut"), None).unwrap_err().to_string();
    assert_mentions(&error, &["cut: this CRFsuite model is cut short"]);
}

/// Runs `interchange_peer.py` in the folder.
fn peer(folder: &Folder, arguments: &[&str]) {
    let python = std::env::var("CRFSUITE_PYTHON")
        .expect("set CRFSUITE_PYTHON to the absolute path of a Python that has python-crfsuite, as .ci/run does");
    let mut command = Command::new(python);
    command.arg(in_repository("tests/suite/interchange_peer.py")).args(arguments);
    assert!(command.current_dir(folder.path("")).status().unwrap().success());
}

/// Has the peer tag CoNLL-2000's test set with `theirs`, and compares the predictions of `ours`.
fn assert_agreement(folder: &Folder, theirs: &str, ours: &str) {
    peer(folder, &["tag", &external("conll2000/test.crfsuite.gz"), theirs, "peer.jsonl"]);
    folder.run(&format!("predict --model {ours} peer.jsonl --marginals --output both.jsonl"), 0);
    let mut tokens = 0;
    for line in BufReader::new(fs::File::open(folder.path("both.jsonl")).unwrap()).lines() {
        let sentence: Value = serde_json::from_str(&line.unwrap()).unwrap();
        assert_eq!(sentence["predicted"], sentence["peer_labels"]);
        for (token, row) in sentence["peer_marginals"].as_array().unwrap().iter().enumerate() {
            assert_eq!(row.as_object().unwrap().len(), 22);
            for (label, theirs) in row.as_object().unwrap() {
                let ours = sentence["marginals"][token][label].as_f64().unwrap();
                assert_close(ours, theirs.as_f64().unwrap(), 1e-5);
            }
            tokens += 1;
        }
    }
    assert_eq!(tokens, 47_377);
}

#[test]
#[ignore = "needs datasets/external and CRFSUITE_PYTHON"]
fn python_crfsuite_tags_conll2000_as_we_do_with_our_model() {
    let folder = Folder::new();
    peer(&folder, &["check"]);
    folder.train_example("conll2000", &[]);
    folder.run(EXPORT, 0);
    assert_agreement(&folder, "model", "run");
}

#[test]
#[ignore = "needs datasets/external and CRFSUITE_PYTHON"]
fn we_tag_conll2000_as_python_crfsuite_does_with_its_model() {
    let folder = Folder::new();
    peer(&folder, &["train", &external("conll2000/train.crfsuite.gz"), "model"]);
    assert_agreement(&folder, "model", "model");
}
