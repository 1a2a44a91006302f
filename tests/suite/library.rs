//! Training and predicting without files.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use markov_trainer::{
    Crf, Event, Facts, Inference, Instance, Model, Optimizer, Semantics, Source, StopReason,
    Tagging, Token, Trainer,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::support::{Folder, assert_close, assert_mentions, in_repository, network, probability};

/// The same instances as a program builds them, and as JSON Lines.
fn instances(count: usize, with_factors: bool) -> (Vec<Instance>, String) {
    let (mut random, mut lines) = (Xoshiro256PlusPlus::seed_from_u64(3), String::new());
    let instance = |_| {
        let mut token = |_| {
            (
                format!("w{}", random.random_range(0..9)),
                random.random::<f64>(),
                ["A", "B", "C"][random.random_range(0..3)],
            )
        };
        let tokens = [0; 3].map(&mut token);
        let features = tokens.each_ref().map(|(name, value, _)| json!({ name: value }));
        let mut line = json!({"features": features, "labels": [tokens[0].2, null, [tokens[2].2, "A"]], "weight": 0.5});
        let [first, second, third] =
            tokens.each_ref().map(|(name, value, _)| Token::new([(name, *value)]));
        let labelled =
            [first.with_label(tokens[0].2), second, third.with_label(tokens[2].2).with_label("A")];
        let mut instance = Instance::from_iter(labelled).with_weight(0.5);
        if with_factors {
            instance = instance
                .with_factor(&[2, 0], ["near"])
                .with_indicator("both", &[(0, "A"), (1, "B")]);
            line["factors"] = json!([{"nodes": [2, 0], "features": ["near"]}]);
            line["indicators"] = json!([{"nodes": [0, 1], "labels": ["A", "B"], "name": "both"}]);
        }
        lines += &format!("{line}\n");
        instance
    };
    ((0..count).map(instance).collect(), lines)
}

#[test]
fn each_kind_of_crf_is_the_model_that_its_job_file_gives() {
    let trainer = Trainer::default().l2(0.3).l1(0.01);
    let methods = [Trainer::chain, Trainer::graph, Trainer::logistic];
    for (kind, train) in ["chain-crf", "graph-crf", "logistic"].into_iter().zip(methods) {
        let (instances, lines) = instances(40, kind == "graph-crf");
        let folder = Folder::with_crf(kind, "train.jsonl", &lines);
        let filed = folder.train(&[
            "train.l2=0.3",
            "train.l1=0.01",
            &folder.setting("data.test", "train.jsonl"),
        ]);
        let model = train(&trainer, &instances, &|_| {}).unwrap().model;
        assert!(model.to_bytes() == std::fs::read(folder.path("run/model.bin")).unwrap(), "{kind}");
        assert_eq!(
            model.score(&instances, &Inference::default()).unwrap(),
            crate::support::label_scores(filed.summary.test)
        );

        model.save(folder.path("saved.bin")).unwrap();
        let printed = folder.run("predict --model saved.bin train.jsonl", 0).0;
        for (line, labels) in
            printed.lines().zip(model.label(&instances, &Inference::default()).unwrap())
        {
            assert_mentions(&line.replace(' ', ""), &[&json!(labels).to_string()]);
        }
    }
}

#[test]
fn probabilities_keep_their_places_around_an_empty_instance() {
    let (mut instances, _) = instances(30, false);
    let model = Trainer::default().chain(&instances, &|_| {}).unwrap().model;
    instances.insert(1, Instance::from_iter([]));
    let all = model
        .decode(&instances, Tagging { marginals: true, nbest: 27 }, &Inference::default(), &|_| {})
        .unwrap();
    assert_eq!((all.len(), all[1].labels.len(), all[1].ranked.len()), (31, 0, 0));
    for decoded in [&all[0], &all[2], &all[30]] {
        assert_eq!(decoded.labels, decoded.ranked[0].1);
        for (place, label) in model.labels().enumerate() {
            let with_label = decoded.ranked.iter().filter(|(_, labels)| labels[1] == label);
            assert_close(
                with_label.map(|(chance, _)| chance).sum(),
                decoded.marginals[1][place],
                1e-12,
            );
        }
    }
}

#[test]
fn a_network_is_the_model_that_its_job_file_gives_and_saves_its_roles() {
    let [rules, facts] = ["smokers.mln", "train.db"]
        .map(|name| Source::read(in_repository(&format!("datasets/smokers/{name}"))).unwrap());
    let run = Trainer::default()
        .unit_rules(true)
        .markov_logic(&rules, &["Cancer", "Smokes"], &[vec![facts]], &|_| {})
        .unwrap();
    let folder = Folder::smokers();
    assert_eq!(
        run.weights,
        folder.train(&["model.unit_rules=true", "model.query=Cancer,Smokes"]).weights
    );
    assert!(run.model.to_bytes().unwrap() == std::fs::read(folder.path("run/model.bin")).unwrap());

    run.model.clone().with_hidden(&["Smokes"]).unwrap().save(folder.path("saved.bin")).unwrap();
    let Model::MarkovLogic(opened) = Model::open(folder.path("saved.bin"), None).unwrap() else {
        panic!()
    };
    assert_eq!((opened.query(), opened.hidden()), (vec!["Cancer"], vec!["Smokes"]));
    assert!(run.model.with_semantics(Semantics::Alchemy).to_bytes().is_err());
}

#[test]
fn pseudo_likelihood_is_the_job_files_too() {
    let folder = Folder::smokers();
    let [rules, facts] =
        ["rules.mln", "train.db"].map(|name| Source::read(folder.path(name)).unwrap());
    let trainer = Trainer::default().pseudo_likelihood();
    let run = trainer.markov_logic(&rules, &[], &[vec![facts]], &|_| {}).unwrap();
    assert_eq!(run.weights, folder.train(&["train.objective=pseudo-likelihood"]).weights);
}

#[test]
fn any_text_is_a_constant() {
    let model = network("Red(box)\nBig(box)\n2 Red(x) <=> Big(x)", &["Big"]);
    let mut facts = Facts::default();
    facts.add("Red", ["a) \"b\"\n"], true).add("Red", ["x"], false).add("Big", ["x"], None);
    let prediction = model.predict(&[facts.into()], &Inference::default(), &|_| {}).unwrap();
    assert_close(probability(&prediction, r#"Big("a) \"b\"\n")"#), 0.880797, 1e-6);
    assert_close(probability(&prediction, "Big(\"x\")"), 0.119203, 1e-6);
}

#[test]
fn a_callback_can_stop_training() {
    let stop = Arc::new(AtomicBool::new(false));
    let progress = |event: Event| {
        stop.store(matches!(event, Event::Iteration(step) if step.number == 3), Relaxed)
    };
    let run = Trainer::default()
        .stop_flag(stop.clone())
        .chain(&instances(30, false).0, &progress)
        .unwrap();
    assert_eq!((run.summary.stop_reason, run.summary.iterations), (StopReason::Interrupted, 3));
}

#[test]
fn faults_name_their_setting_or_instance() {
    let (good, _) = instances(2, false);
    let refusal = |trainer: Trainer, instances: &[Instance]| {
        trainer.chain(instances, &|_| {}).unwrap_err().to_string()
    };
    let plain = Trainer::default;
    assert_mentions(&refusal(plain().l2(f64::NAN), &good), &["train.l2"]);
    assert_mentions(&refusal(plain().hidden(&["H"]), &good), &["model.hidden", "does not apply"]);
    assert_mentions(&refusal(plain().optimizer(Optimizer::Newton), &good), &["Markov logic"]);
    assert_mentions(&refusal(plain(), &[]), &["no label"]);
    let bad = Instance::from_iter([Token::new([("size", f64::INFINITY)])]);
    assert_mentions(&refusal(plain(), &[good[0].clone(), bad]), &["instances[1]", "`size`"]);
    assert_mentions(
        &refusal(plain(), &[good[0].clone().with_factor(&[0, 1], ["f"])]),
        &["only a graph"],
    );
    assert!(plain().markov_logic(&Source::new("rules", "P(t)\nP(x)"), &[], &[], &|_| {}).is_err());
    assert!(
        plain().markov_logic(&Source::new("rules", "P(t)\nP(x)"), &[], &[vec![]], &|_| {}).is_err()
    );
    assert_mentions(&Crf::from_bytes(b"MARKOVTR").unwrap_err().to_string(), &["damaged"]);
}
