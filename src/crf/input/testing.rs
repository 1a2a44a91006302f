//! Helpers for the readers' tests. They read every text cut in many ways, on one thread and on
//! several, and insist on one result, so each test also checks that neither matters.

use std::fmt::Debug;
use std::path::PathBuf;

pub(super) use super::{Categorical, Format, Kind, Recipe};
pub(super) use crate::crf::corpus::Vocabulary;
use crate::crf::corpus::{Corpus, INDICATORS, NODES, Predictions};
use crate::error::Result;
use crate::source::Source;

pub(super) fn recipe(kind: Kind, format: Format) -> Recipe {
    Recipe::new(kind, format, None, None, None, Categorical::None).unwrap()
}

pub(super) fn templated(format: Format, template: &str) -> Result<Recipe> {
    let template = Source::new("template", template);
    Recipe::new(Kind::Chain, format, Some(&template), None, None, Categorical::None)
}

/// CSV chains, with the columns `word` and `letter`.
pub(super) fn words(categorical: Categorical) -> Recipe {
    let (label, sequence) = (Some("letter".into()), Some("word".into()));
    Recipe::new(Kind::Chain, Format::Csv, None, label, sequence, categorical).unwrap()
}

pub(super) fn with_file<T>(
    name: &str,
    bytes: impl AsRef<[u8]>,
    read: impl FnOnce(PathBuf) -> T,
) -> T {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    read(path)
}

pub(super) fn train(recipe: &mut Recipe, bytes: impl AsRef<[u8]>) -> Result<(Corpus, Vocabulary)> {
    with_file("data", bytes, |path| recipe.read_training(&[path]))
}

fn every_way<T: Debug + PartialEq + Send>(recipe: Recipe, run: impl Fn(Recipe) -> T + Sync) -> T {
    let whole = run(recipe.clone());
    for threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        for size in [1, 2, 3, 5, 7, 11, 19, 40] {
            let mut recipe = recipe.clone();
            recipe.piece_size = Some(size);
            assert_eq!(pool.install(|| run(recipe)), whole, "{size} bytes, {threads} threads");
        }
    }
    whole
}

fn outcome(recipe: Recipe, bytes: &[u8]) -> std::result::Result<Vec<String>, String> {
    let run = |path: PathBuf| {
        every_way(recipe, |mut recipe| {
            let read = recipe.read_training(std::slice::from_ref(&path));
            let (corpus, vocabulary) = read.map_err(|error| error.to_string())?;
            Ok((describe(&corpus, &vocabulary), format!("{corpus:?}")))
        })
    };
    with_file("data", bytes, run).map(|(instances, _)| instances)
}

/// The training instances, as [`describe`] puts them.
pub(super) fn read(recipe: Recipe, bytes: impl AsRef<[u8]>) -> Vec<String> {
    outcome(recipe, bytes.as_ref()).unwrap()
}

pub(super) fn refused(recipe: Recipe, bytes: impl AsRef<[u8]>, phrases: &[&str]) {
    let message = outcome(recipe, bytes.as_ref()).unwrap_err();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{phrases:?}: {message}");
}

/// Each instance as `weight x labels: feature feature*value; ... / layer[nodes] features`.
pub(super) fn describe(corpus: &Corpus, vocabulary: &Vocabulary) -> Vec<String> {
    let labels = |labels: &[u32]| {
        labels
            .iter()
            .map(|&label| vocabulary.labels.name(label as usize))
            .collect::<Vec<_>>()
            .join("|")
    };
    let features = |number: usize, site: usize| {
        let layer = &corpus.layers[number];
        let feature = |item: usize| {
            let name = vocabulary.features[number].name(layer.features.items()[item] as usize);
            let value = if layer.values.is_empty() { 1.0 } else { layer.values[item] };
            if value == 1.0 { name.to_string() } else { format!("{name}*{value}") }
        };
        layer.features.span(site).map(feature).collect::<Vec<_>>().join(" ")
    };
    let instance = |instance: usize| {
        let node = |node| format!("{}: {}", labels(&corpus.labels[node]), features(NODES, node));
        let mut text = corpus.nodes(instance).map(node).collect::<Vec<_>>().join("; ");
        for (number, layer) in
            corpus.layers.iter().enumerate().filter(|(number, _)| *number != NODES)
        {
            for site in layer.sites(instance) {
                let nodes = if site < layer.nodes.len() { &layer.nodes[site] } else { &[] };
                text += &format!(" / {number}{nodes:?}");
                if number == INDICATORS {
                    text += &format!("={}", labels(&layer.labels[layer.nodes.span(site)]));
                }
                text += format!(" {}", features(number, site)).trim_end();
            }
        }
        let weight = corpus.weights[instance];
        if weight == 1.0 { text } else { format!("{weight} x {text}") }
    };
    (0..corpus.len()).map(instance).collect()
}

/// The output of a model of two labels that gives the second a probability of 3/4 everywhere.
pub(super) fn annotated(mut recipe: Recipe, training: &str, text: &str, detailed: bool) -> String {
    let known = train(&mut recipe, training).unwrap().1;
    let predict = |corpus: &Corpus| {
        assert!(corpus.labels.items().is_empty());
        let nodes = corpus.labels.len();
        let mut predictions = Predictions { labels: vec![1; nodes], ..Predictions::default() };
        if detailed {
            let lengths = (0..corpus.len()).map(|instance| corpus.nodes(instance).len());
            predictions.ranked = lengths
                .map(|length| vec![(0.75, vec![1; length]), (0.25, vec![0; length])])
                .collect();
            predictions.marginals = [0.25, 0.75].repeat(nodes);
        }
        Ok(predictions)
    };
    with_file("data", text, |path| {
        every_way(recipe, |recipe| {
            let mut output = String::new();
            let mut write = |text: &str| {
                output.push_str(text);
                Ok(())
            };
            recipe.annotate(&path, &known, &predict, &mut write).unwrap();
            output
        })
    })
}
