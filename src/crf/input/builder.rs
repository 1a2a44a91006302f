//! Builds one piece's corpus from features and labels given by name.

use std::ops::Range;

use super::format::Kind;
use crate::crf::corpus::{Corpus, INDICATORS, Layer, NODES, PAIRS, Vocabulary};
use crate::error::{Error, Result};

pub(crate) const BIAS: &str = "bias";

/// What a text is read for.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    Training,
    Scoring(&'a Vocabulary),
    Predicting(&'a Vocabulary),
}

impl<'a> Purpose<'a> {
    pub fn known(self) -> Option<&'a Vocabulary> {
        match self {
            Self::Training => None,
            Self::Scoring(known) | Self::Predicting(known) => Some(known),
        }
    }

    pub fn needs_labels(self) -> bool {
        !matches!(self, Self::Predicting(_))
    }

    /// What there is before any text. Known features keep their numbers, so no names are gathered
    /// for them; labels are numbered on from the known ones.
    pub fn start(self) -> (Corpus, Vocabulary) {
        let layers = self.known().map_or(0, |known| known.features.len()).max(PAIRS + 1);
        let labels = self.known().map(|known| known.labels.clone()).unwrap_or_default();
        (
            Corpus { layers: vec![Layer::default(); layers], ..Corpus::default() },
            Vocabulary { labels, features: vec![Default::default(); layers] },
        )
    }
}

/// Adds empty layers until there are this many.
pub(super) fn widen(corpus: &mut Corpus, vocabulary: &mut Vocabulary, layers: usize) {
    corpus.widen(layers);
    vocabulary.features.resize_with(corpus.layers.len(), Default::default);
}

/// Refuses a count that 32-bit offsets cannot hold.
pub(super) fn fits(count: usize) -> Result<()> {
    if count < u32::MAX as usize {
        return Ok(());
    }
    Err(Error::input(
        format!("the data has more than {} tokens or feature occurrences", u32::MAX - 1),
        "use fewer instances or fewer features",
    ))
}

/// Takes one site at a time: its features, then the call that ends it. Errors have no place yet.
pub(super) struct Builder<'a> {
    pub kind: Kind,
    pub purpose: Purpose<'a>,
    pub corpus: Corpus,
    pub vocabulary: Vocabulary,
    /// For each node, the line or record of the piece that it came from.
    pub spans: Vec<Range<usize>>,
    adds_bias: bool,
    site: Vec<u32>,
    /// The open site's first fault, held back so that the hot path returns nothing.
    fault: Option<Error>,
}

impl<'a> Builder<'a> {
    pub fn new(kind: Kind, purpose: Purpose<'a>, adds_bias: bool) -> Self {
        let (corpus, vocabulary) = purpose.start();
        let (spans, site) = Default::default();
        Self { kind, purpose, corpus, vocabulary, spans, adds_bias, site, fault: None }
    }

    /// Makes room for pairs or factors of this many nodes, unless the model is known and has no
    /// features for them: it then has no table of their labellings.
    pub fn admits(&mut self, layer: usize) -> bool {
        let Some(known) = self.purpose.known() else {
            widen(&mut self.corpus, &mut self.vocabulary, layer + 1);
            return true;
        };
        known.features.get(layer).is_some_and(|names| !names.is_empty())
    }

    #[inline]
    pub fn feature(&mut self, layer: usize, name: &str, value: f64) {
        if name.is_empty() {
            self.fault = Some(Error::input("a feature has no name", "name it, or remove it"));
        } else if !(self.adds_bias && name == BIAS) {
            self.push(layer, name, value);
        } else if value != 1.0 {
            let cause = format!("`{BIAS}` is the feature that is always 1, but here it is {value}");
            self.fault = Some(Error::input(cause, "give this feature another name"));
        }
    }

    /// Adds a category of a node. Returns whether the model has that feature.
    pub fn category(&mut self, name: &str) -> bool {
        let before = self.site.len();
        self.push(NODES, name, 1.0);
        self.site.len() > before
    }

    #[inline]
    fn push(&mut self, layer: usize, name: &str, value: f64) {
        let number = match self.purpose.known() {
            Some(known) => known.features.get(layer).and_then(|names| names.find(name)),
            None => Some(self.vocabulary.features[layer].intern(name)),
        };
        let Some(number) = number else { return };
        let Layer { features, values, .. } = &mut self.corpus.layers[layer];
        if value != 1.0 || !values.is_empty() {
            values.resize(features.items().len() + self.site.len(), 1.0);
            values.push(value);
        }
        self.site.push(number);
    }

    pub fn end_site(&mut self, layer: usize) -> Result<()> {
        self.fault.take().map_or(Ok(()), Err)?;
        let features = &mut self.corpus.layers[layer].features;
        fits(features.len().max(features.items().len() + self.site.len()))?;
        features.push(self.site.drain(..));
        Ok(())
    }

    /// Ends a node that may have any of these labels. With none, its label is unknown.
    pub fn end_node(
        &mut self,
        span: Range<usize>,
        labels: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<()> {
        if self.adds_bias {
            self.push(NODES, BIAS, 1.0);
        }
        self.end_site(NODES)?;
        if self.purpose.needs_labels() {
            let names = &mut self.vocabulary.labels;
            self.site.extend(labels.into_iter().map(|label| names.intern(label.as_ref())));
            self.site.sort_unstable();
            self.site.dedup();
        }
        fits(self.corpus.labels.items().len() + self.site.len())?;
        self.corpus.labels.push(self.site.drain(..));
        self.spans.push(span);
        Ok(())
    }

    pub fn end_factor(&mut self, layer: usize, nodes: &[u32]) -> Result<()> {
        self.end_site(layer)?;
        let all = &mut self.corpus.layers[layer].nodes;
        fits(all.items().len() + nodes.len())?;
        all.push(nodes.iter().copied());
        Ok(())
    }

    /// Drops an indicator that names a label which a known model can never give.
    pub fn indicator(&mut self, name: &str, nodes: &[u32], labels: &[String]) -> Result<()> {
        let number = |label: &String| match self.purpose.known() {
            Some(known) => known.labels.find(label),
            None => Some(self.vocabulary.labels.intern(label)),
        };
        let Some(labels) = labels.iter().map(number).collect::<Option<Vec<_>>>() else {
            return Ok(());
        };
        self.corpus.layers[INDICATORS].labels.extend(labels);
        self.feature(INDICATORS, name, 1.0);
        self.end_factor(INDICATORS, nodes)
    }

    /// Makes an instance of the nodes since the last one, if there are any; or one of each node,
    /// for logistic regression.
    pub fn end_instance(&mut self, weight: f64) {
        let Corpus { weights, labels, layers, .. } = &mut self.corpus;
        let mut end = layers[NODES].ends.last().map_or(0, |&end| end as usize);
        while end < labels.len() {
            end = if self.kind == Kind::Logistic { end + 1 } else { labels.len() };
            weights.push(weight);
            for (number, layer) in layers.iter_mut().enumerate() {
                layer.ends.push(if number == NODES { end } else { layer.features.len() } as u32);
            }
        }
    }
}
