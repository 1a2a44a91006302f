//! Decoding under forced labels and labelling schemes.

use std::collections::HashMap;

use markov_trainer::{Annotation, Inference, Model};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::{Folder, assert_close, assert_mentions};

const BIO: [&str; 5] = ["O", "B-X", "I-X", "B-Y", "I-Y"];
const BIOES: [&str; 8] = ["O", "B-X", "I-X", "E-X", "S-X", "B-Y", "E-Y", "S-Z"];
const WORDS: [&str; 3] = ["a", "b", "c"];

/// Reads chunk after chunk.
fn is_legal(scheme: &str, labels: &[&str]) -> bool {
    let Some((first, rest)) = labels.split_first() else { return true };
    let Some(kind) = first.strip_prefix("B-") else {
        return (*first == "O" || first.starts_with("S-")) && is_legal(scheme, rest);
    };
    let inside = rest.iter().take_while(|label| **label == format!("I-{kind}")).count();
    match (scheme, &rest[inside..]) {
        ("bio", rest) => is_legal(scheme, rest),
        (_, [end, rest @ ..]) => *end == format!("E-{kind}") && is_legal(scheme, rest),
        _ => false,
    }
}

/// Every labelling that takes one of each node's choices and has a score, best first, with its probability.
fn distribution<'a>(
    choices: &[Vec<&'a str>],
    score: impl Fn(&[&str]) -> Option<f64>,
) -> Vec<(f64, Vec<&'a str>)> {
    let all = choices.iter().fold(vec![Vec::new()], |all, next| {
        all.iter()
            .flat_map(|head| next.iter().map(move |&label| [&head[..], &[label]].concat()))
            .collect()
    });
    let mut all: Vec<(f64, Vec<&str>)> =
        all.into_iter().filter_map(|labels| Some((score(&labels)?, labels))).collect();
    all.sort_by(|left, right| right.0.total_cmp(&left.0));
    let highest = all.first().map_or(0.0, |best| best.0);
    let total: f64 = all.iter().map(|(score, _)| (score - highest).exp()).sum();
    all.into_iter().map(|(score, labels)| ((score - highest).exp() / total, labels)).collect()
}

/// Compares a line of output, with any marginals and ranked labellings.
fn assert_follows(found: &Value, expected: &[(f64, Vec<&str>)], nbest: usize, tolerance: f64) {
    for (node, row) in found["marginals"].as_array().unwrap().iter().enumerate() {
        for (label, probability) in row.as_object().unwrap() {
            let those = Vec::from_iter(expected.iter().filter(|(_, labels)| labels[node] == label));
            let tolerance = if those.is_empty() { 0.0 } else { tolerance };
            assert_close(
                probability.as_f64().unwrap(),
                those.iter().map(|one| one.0).sum(),
                tolerance,
            );
        }
    }
    if nbest == 0 {
        return;
    }
    // Labellings may tie, so each is known by its probability.
    let probability =
        |labels: &Value| expected.iter().find(|one| json!(one.1) == *labels).unwrap().0;
    assert_close(probability(&found["predicted"]), expected[0].0, tolerance);
    let ranked = found["ranked"].as_array().unwrap();
    assert_eq!(ranked.len(), nbest.min(expected.len()));
    for (rank, (one, expected)) in ranked.iter().zip(expected).enumerate() {
        assert_close(one["probability"].as_f64().unwrap(), expected.0, tolerance);
        assert_close(probability(&one["labels"]), expected.0, tolerance);
        assert!(ranked[..rank].iter().all(|earlier| earlier["labels"] != one["labels"]));
    }
}

/// A chain trained on random labels, so that it knows nothing of any scheme.
fn random_chain(labels: &[&str], generator: &mut Xoshiro256PlusPlus) -> Folder {
    let mut line = |_| {
        let features = [(); 4].map(|()| [WORDS.choose(generator)]);
        format!(
            "{}\n",
            json!({"features": features, "labels": ([(); 4].map(|()| labels.choose(generator)))})
        )
    };
    let folder =
        Folder::with_crf("chain-crf", "data.jsonl", &String::from_iter((0..15).map(&mut line)));
    folder.train(&["train.l2=0.2"]);
    folder
}

fn weight(weights: &HashMap<String, f64>, key: String) -> f64 {
    weights.get(&key).copied().unwrap_or(0.0)
}

#[test]
fn constrained_chains_match_enumeration() {
    let generator = &mut Xoshiro256PlusPlus::seed_from_u64(1);
    let mut annotation = Annotation::default();
    (annotation.marginals, annotation.nbest, annotation.keep_labels) = (true, 12, true);
    for (scheme, names) in [(None, &BIO[..]), (Some("bio"), &BIO), (Some("bioes"), &BIOES)] {
        let folder = random_chain(names, generator);
        let weights = folder.table("run/weights.csv");
        let Ok(Model::Crf(mut model)) = Model::open(folder.path("run"), None) else { panic!() };
        if let Some(scheme) = scheme {
            model = model.with_scheme(scheme.parse().unwrap()).unwrap();
        }
        let mut refused = 0;
        for case in 0..120 {
            // The largest values are beyond scaled arithmetic.
            let (length, value) = (1 + case % 4, [1.0, 3.0, 2000.0][case % 3]);
            let words = Vec::from_iter((0..length).map(|_| *WORDS.choose(generator).unwrap()));
            let mut choose = |_| {
                let count = [0, 0, 1, 2][generator.random_range(0..4)];
                Vec::from_iter(names.sample(generator, count).copied())
            };
            let given = Vec::from_iter((0..length).map(&mut choose));
            let labels =
                given.iter().map(|given| if given.is_empty() { json!(null) } else { json!(given) });
            let features = Vec::from_iter(words.iter().map(|&word| json!({word: value})));
            folder.write(
                "new.jsonl",
                format!("\n{}", json!({"features": features, "labels": Value::from_iter(labels)})),
            );

            let choices =
                given.iter().map(|given| if given.is_empty() { names } else { given }.to_vec());
            let expected = distribution(&Vec::from_iter(choices), |labels| {
                scheme.is_none_or(|scheme| is_legal(scheme, labels)).then(|| {
                    let states = words
                        .iter()
                        .zip(labels)
                        .map(|(word, label)| value * weight(&weights, format!("{word},{label},")));
                    let pairs = labels
                        .windows(2)
                        .map(|pair| weight(&weights, format!(",{},{}", pair[0], pair[1])));
                    states.chain(pairs).sum()
                })
            });
            let mut output = String::new();
            let mut write = |text: &str| {
                output += text;
                Ok(())
            };
            let input = [folder.path("new.jsonl")];
            match model.annotate(&input, annotation, &Inference::default(), &mut write, &|_| {}) {
                Ok(()) => {
                    assert_follows(&serde_json::from_str(&output).unwrap(), &expected, 12, 1e-9)
                }
                Err(error) => {
                    assert!(expected.is_empty(), "{error}");
                    assert_mentions(&error.to_string(), &["new.jsonl:2: ", "cannot"]);
                    refused += 1;
                }
            }
        }
        assert_eq!(refused > 5, scheme.is_some());
    }
}

#[test]
fn a_scheme_also_binds_transitions_that_depend_on_the_input_and_scores() {
    let folder =
        Folder::with_crf("chain-crf", "data.txt", &"a O\nb I-X\n\nb I-X\n\nc B-X\n\n".repeat(5));
    folder.write("template", "U:%x[0,0]\nB:%x[0,0]\n");
    folder.train(&[&folder.setting("model.template", "template")]);
    let labels = |options| {
        let output = folder.run(&format!("predict --model run data.txt{options}"), 0).0;
        let labels = |sequence: &str| {
            Vec::from_iter(
                sequence.lines().map(|line| line.rsplit(' ').next().unwrap().to_string()),
            )
        };
        Vec::from_iter(output.split("\n\n").map(labels))
    };
    let legal =
        |labels: &Vec<String>| is_legal("bio", &Vec::from_iter(labels.iter().map(String::as_str)));
    assert!(!labels("").iter().all(legal));
    assert!(labels(" --scheme bio").iter().all(legal));
    // Of the three sequences, only the last is legal.
    let right = |options| {
        folder.json(&format!("evaluate --model run data.txt --json{options}"))["sequence_accuracy"]
            .clone()
    };
    assert_eq!([right(""), right(" --scheme BIO")], [1.0, 1.0 / 3.0]);
}

#[test]
fn forced_labels_on_a_graph_match_enumeration_exactly_and_by_sampling() {
    let graph = |labels: Value| {
        let factors = [[0, 1], [1, 2], [2, 3], [3, 0]]
            .map(|nodes| json!({"nodes": nodes, "features": ["e"]}));
        format!(
            "{}\n",
            json!({"features": [["a"], ["b"], ["a"], ["c"]], "labels": labels, "factors": factors})
        )
    };
    let data =
        [["P", "P", "P", "Q"], ["Q", "Q", "Q", "R"], ["R", "R", "R", "R"], ["P", "P", "P", "P"]];
    let folder = Folder::with_crf(
        "graph-crf",
        "data.jsonl",
        &data.map(|labels| graph(json!(labels))).concat(),
    );
    folder.train(&[]);
    let weights = folder.table("run/weights.csv");
    let all = vec!["P", "Q", "R"];
    let expected = distribution(&[all.clone(), vec!["Q"], all, vec!["P", "R"]], |labels| {
        let node = |node: usize| {
            weights[&format!("{},{},", ["a", "b", "a", "c"][node], labels[node])]
                + weights[&format!("e,{},{}", labels[node], labels[(node + 1) % 4])]
        };
        Some((0..4).map(node).sum())
    });
    folder.write("new.jsonl", graph(json!([["P", "?"], "Q", "?", ["P", "R"]])));
    let command = "predict --model run new.jsonl --keep-labels --marginals";
    assert_follows(&folder.json(&format!("{command} --nbest 30")), &expected, 30, 1e-12);
    let (output, warnings) = folder.run(&format!("{command} --method gibbs --samples 40000"), 0);
    assert_follows(&serde_json::from_str(&output).unwrap(), &expected, 0, 0.01);
    assert!(!warnings.contains("warning"), "{warnings}");
}

#[test]
fn each_format_marks_its_unknown_labels() {
    type Line = fn(usize, &str) -> String;
    let formats: [(&str, &str, Line, &[&str]); 4] = [
        ("txt", "", |_, label| format!("w {label}\n"), &["?", "_"]),
        ("crfsuite", "", |_, label| format!("{label}\tw\n"), &["?", ""]),
        ("conllu", "", |id, label| format!("{id}\tw\t_\t{label}\t_\t_\t_\t_\t_\t_\n"), &["_"]),
        ("csv", "s,x,label\n", |_, label| format!("1,1,{label}\n"), &["?", ""]),
    ];
    for (extension, header, line, markers) in formats {
        // Labels come in runs, so one that is kept decides its neighbour.
        let run = |label: &str| String::from_iter((1..=8).map(|id| line(id, label)));
        let data = format!("{header}{}\n{}", run("A"), run("B").replace("1,1,", "2,1,"));
        let folder = Folder::with_crf("chain-crf", &format!("data.{extension}"), &data);
        folder.train(if header.is_empty() { &[] } else { &["data.sequence=s"] });
        for (marker, [kept, other]) in
            markers.iter().flat_map(|marker| [(marker, ["A", "B"]), (marker, ["B", "A"])])
        {
            let file = format!("new.{extension}");
            folder.write(&file, [header, &line(1, kept), &line(2, marker)].concat());
            let output = folder.run(&format!("predict --model run {file} --keep-labels"), 0).0;
            let second = output.trim_end().lines().last().unwrap();
            assert!(second.contains(kept) && !output.contains(other), "{output}");
        }
    }
}

#[test]
fn what_cannot_be_obeyed_is_refused_by_name() {
    let chain = |labels: &str| {
        let data = String::from_iter(labels.split(' ').map(|label| format!("w {label}\n")));
        let folder = Folder::with_crf("chain-crf", "data.txt", &data);
        folder.train(&[]);
        folder
    };
    let folder = chain("O B-PER I-PER E-PER S-LOC");
    for (text, parts) in [
        ("w O\n\nw ?\nw B-PRE\n", ["new.txt:4: `B-PRE`", "did you mean `B-PER`?"]),
        ("w O\n\nw I-PER\nw ?\n", ["new.txt:3: `I-PER`", "cannot start"]),
        ("w ?\nw O\nw E-PER\n", ["new.txt:3: `E-PER`", "cannot follow"]),
        ("w ?\nw B-PER\n\nw O\n", ["new.txt:2: `B-PER`", "cannot end"]),
        ("w\n", ["new.txt:1", "a label"]),
    ] {
        folder.write("new.txt", text);
        assert_mentions(
            &folder.run("predict --model run new.txt --keep-labels --scheme bioes", 2).1,
            &parts,
        );
    }
    for (labels, scheme, cause) in [
        ("O B-X E-X", "bio", "use --scheme bioes"),
        ("O B-X I-X", "bioes", "`B-X` has no E"),
        ("O I-X", "bio", "`I-X` has no B"),
        ("B-X E-X", "bioes", "stand alone"),
        ("O NOUN", "bio", "`NOUN`"),
    ] {
        let error =
            chain(labels).run(&format!("evaluate --model run data.txt --scheme {scheme}"), 2).1;
        assert_mentions(&error, &[cause]);
    }
    for (kind, name) in [("graph-crf", "graph"), ("logistic", "logistic")] {
        let folder = Folder::with_crf(
            kind,
            "data.jsonl",
            r#"{"features": [["a"], ["b"]], "labels": ["O", "B"]}"#,
        );
        folder.train(&[]);
        assert_mentions(&folder.run("predict --model run data.jsonl --scheme bio", 2).1, &[name]);
    }
    let folder = Folder::smokers();
    folder.train(&[]);
    for option in ["--scheme=bio", "--keep-labels"] {
        assert_mentions(
            &folder.run(&format!("predict --model run {option}"), 2).1,
            &["is for", "Markov logic"],
        );
    }
}
