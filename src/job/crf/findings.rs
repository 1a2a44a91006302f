//! What the report page says of a CRF: its weights, and its predictions on held-out data.

use std::path::PathBuf;

use maud::{Markup, html};

use super::held_out::HeldOut;
use crate::crf::{Field, Pixels};
use crate::error::Result;
use crate::job::page::{self, Strip, Token};
use crate::job::results::Weight;
use crate::report::{LabelScores, truth_among};

const MOST_STRIPS: usize = 12;
/// The tokens shown on each side of an instance's first mistake.
const REACH: usize = 6;
/// The pixels that one section may draw.
const PIXEL_BUDGET: usize = 300_000;

/// Held-out data with its predictions.
pub(super) struct Outcome<'a> {
    data: &'a HeldOut,
    name: &'a str,
    paths: Vec<PathBuf>,
    predicted: Vec<u32>,
    pub scores: LabelScores,
}

pub(super) fn findings(
    field: &Field,
    largest: &[Weight],
    pixels: Option<&Pixels>,
    outcome: Option<&Outcome>,
) -> Markup {
    html! {
        @if let Some(outcome) = outcome { (outcome.sections(field, pixels)) }
        @if let Some(pixels) = pixels { (page::weight_pictures(field, pixels, PIXEL_BUDGET / pixels.count)) }
        (page::field(field, largest))
    }
}

impl<'a> Outcome<'a> {
    /// `name` is what the job calls the data, and `paths` where it was read.
    pub fn new(
        field: &Field,
        data: &'a HeldOut,
        name: &'a str,
        paths: Vec<PathBuf>,
    ) -> Result<Self> {
        let found = data.predict(field, &field.weights)?;
        Ok(Self { data, name, paths, scores: data.scores_of(&found), predicted: found.labels })
    }

    /// A node's true and predicted labels, unless the truth is unknown.
    fn pair(&self, node: usize) -> Option<[usize; 2]> {
        truth_among(&self.data.corpus.labels[node], self.predicted[node])
    }

    /// Its true label, if another was predicted.
    fn missed(&self, node: usize) -> Option<usize> {
        self.pair(node).filter(|[truth, predicted]| truth != predicted).map(|[truth, _]| truth)
    }

    fn sections(&self, field: &Field, pixels: Option<&Pixels>) -> Markup {
        const KEY: &str = "Under each token is its predicted label. A wrong one is shaded, with the true one below it.";
        let (corpus, name) = (&self.data.corpus, self.name);
        let labels = Vec::from_iter(self.data.labels.iter());
        let is_wrong =
            |&instance: &usize| corpus.nodes(instance).any(|node| self.missed(node).is_some());
        // Neighbours are often alike, so pictures come from all over. Words must be read again.
        let spread = |all: Vec<usize>| {
            Vec::from_iter(all.iter().copied().step_by(all.len().div_ceil(MOST_STRIPS).max(1)))
        };
        let wrong = (0..corpus.len()).filter(is_wrong);
        let mistakes = if pixels.is_some() {
            spread(wrong.collect())
        } else {
            wrong.take(MOST_STRIPS).collect()
        };
        html! {
            @if pixels.is_some() {
                (page::strips("Predictions", &format!("From the {name} data. {KEY}"), &self.strips(field, pixels, &spread((0..corpus.len()).collect()))))
            }
            (page::label_scores(name, &self.scores, &labels, (0..corpus.labels.len()).filter_map(|node| self.pair(node))))
            (page::strips("Some mistakes", &format!("From the {name} data. {KEY}"), &self.strips(field, pixels, &mistakes)))
        }
    }

    /// Each instance around its first mistake.
    fn strips(
        &self,
        field: &Field,
        pixels: Option<&Pixels>,
        instances: &[usize],
    ) -> Vec<Strip<'_>> {
        let HeldOut { corpus, labels, .. } = self.data;
        let quotes =
            if pixels.is_some() { Vec::new() } else { field.recipe.quote(&self.paths, instances) };
        let mut budget = PIXEL_BUDGET;
        let strip = |(place, &instance): (usize, &usize)| {
            let nodes = corpus.nodes(instance);
            let first = nodes.clone().position(|node| self.missed(node).is_some()).unwrap_or(0);
            let end = nodes.len().min(first.max(REACH) + REACH + 1);
            let shown = end.saturating_sub(2 * REACH + 1)..end;
            let token = |token: usize| {
                let (node, word) =
                    (nodes.start + token, quotes.get(place).and_then(|words| words.get(token)));
                let drawn = pixels
                    .filter(|pixels| pixels.count <= budget)
                    .inspect(|pixels| budget -= pixels.count);
                Token {
                    text: word.cloned().unwrap_or_else(|| (token + 1).to_string()),
                    picture: drawn.map(|pixels| (pixels.of_node(corpus, node), pixels.columns)),
                    predicted: labels.name(self.predicted[node] as usize),
                    truth: self.missed(node).map(|truth| labels.name(truth)),
                }
            };
            let mut place = format!("instance {}", instance + 1);
            if shown.len() < nodes.len() {
                place +=
                    &format!(", tokens {} to {} of {}", shown.start + 1, shown.end, nodes.len());
            }
            Strip { place, tokens: shown.map(token).collect() }
        };
        instances.iter().enumerate().map(strip).collect()
    }
}
