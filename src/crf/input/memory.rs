//! Instances that a program builds or JSON describes, and how they become a corpus.

use std::ops::Range;

use rayon::prelude::*;

use super::builder::{Builder, Purpose};
use super::format::Kind;
use super::merge::merge;
use super::recipe::Recipe;
use crate::crf::corpus::{Corpus, NODES, Vocabulary};
use crate::error::{Error, Result};
use crate::math::cut;

/// With two labels, a wider factor has more joint labellings than 32 bits can number.
const WIDEST_FACTOR: usize = 31;
/// The tokens that one task numbers the names of.
const PIECE_TOKENS: usize = 8192;

/// A feature: a name, whose value is then one, or a pair of a name and a value.
pub trait Feature {
    /// Its name and its value.
    fn parts(&self) -> (&str, f64);
}

impl Feature for str {
    fn parts(&self) -> (&str, f64) {
        (self, 1.0)
    }
}

impl Feature for String {
    fn parts(&self) -> (&str, f64) {
        (self, 1.0)
    }
}

impl<Name: AsRef<str>> Feature for (Name, f64) {
    fn parts(&self) -> (&str, f64) {
        (self.0.as_ref(), self.1)
    }
}

impl<F: Feature + ?Sized> Feature for &F {
    fn parts(&self) -> (&str, f64) {
        F::parts(self)
    }
}

/// One site's features: their names end to end, and each one's end and value.
#[derive(Clone, Debug, Default)]
pub(super) struct Features {
    pub names: String,
    pub items: Vec<(usize, f64)>,
}

/// A token of a chain, a node of a graph, or a row for logistic regression.
#[derive(Clone, Debug)]
pub struct Token {
    pub(super) features: Features,
    pub(super) labels: Vec<String>,
}

/// A chain of [`Token`]s, collected in order; or with factors among them, a graph.
#[derive(Clone, Debug)]
pub struct Instance {
    tokens: Vec<Token>,
    pub(super) factors: Vec<(Vec<u32>, Features)>,
    /// Each with its name, its nodes and their labels.
    pub(super) indicators: Vec<(String, Vec<u32>, Vec<String>)>,
    weight: f64,
}

impl Features {
    fn new(features: impl IntoIterator<Item = impl Feature>) -> Self {
        let mut all = Self::default();
        for feature in features {
            let (name, value) = feature.parts();
            all.names.push_str(name);
            all.items.push((all.names.len(), value));
        }
        all
    }

    fn add(&self, layer: usize, builder: &mut Builder) -> Result<()> {
        let mut start = 0;
        for &(end, value) in &self.items {
            let name = &self.names[std::mem::replace(&mut start, end)..end];
            if !value.is_finite() {
                return Err(Error::input(
                    format!("the feature `{name}` is {value}"),
                    "give it a finite value",
                ));
            }
            builder.feature(layer, name, value);
        }
        Ok(())
    }
}

impl Token {
    /// With these features, and an unknown label.
    pub fn new(features: impl IntoIterator<Item = impl Feature>) -> Self {
        Self { features: Features::new(features), labels: Vec::new() }
    }

    /// With this label. A token that is given several has one of them.
    pub fn with_label(mut self, label: impl Into<String>) -> Self {
        self.labels.push(label.into());
        self
    }
}

impl FromIterator<Token> for Instance {
    fn from_iter<I: IntoIterator<Item = Token>>(tokens: I) -> Self {
        Self {
            tokens: tokens.into_iter().collect(),
            factors: Vec::new(),
            indicators: Vec::new(),
            weight: 1.0,
        }
    }
}

impl Instance {
    /// How many tokens it has.
    pub(crate) fn len(&self) -> usize {
        self.tokens.len()
    }

    /// With its loss multiplied by this.
    pub fn with_weight(self, weight: f64) -> Self {
        Self { weight, ..self }
    }

    /// With a factor on these nodes, counted from 0. Each of its features has a weight for every
    /// joint labelling of them.
    pub fn with_factor(
        mut self,
        nodes: &[u32],
        features: impl IntoIterator<Item = impl Feature>,
    ) -> Self {
        self.factors.push((nodes.into(), Features::new(features)));
        self
    }

    /// With a feature that is one when these nodes have exactly these labels. Indicators of the
    /// same name share a weight.
    pub fn with_indicator(mut self, name: &str, labels: &[(u32, &str)]) -> Self {
        let (nodes, labels) = labels.iter().map(|&(node, label)| (node, label.to_string())).unzip();
        self.indicators.push((name.into(), nodes, labels));
        self
    }

    /// `span` is where its text lies. An error has no place yet.
    pub(super) fn add(&self, span: Range<usize>, builder: &mut Builder) -> Result<()> {
        self.check(builder.kind)?;
        let mut singles = Vec::from_iter(self.factors.iter().filter(|(nodes, _)| nodes.len() == 1));
        singles.sort_by_key(|(nodes, _)| nodes[0]);
        let mut singles = singles.into_iter().peekable();
        for (node, token) in self.tokens.iter().enumerate() {
            token.features.add(NODES, builder)?;
            while let Some((_, features)) = singles.next_if(|(nodes, _)| nodes[0] as usize == node)
            {
                features.add(NODES, builder)?;
            }
            builder.end_node(span.clone(), &token.labels)?;
        }
        for (nodes, features) in self.factors.iter().filter(|(nodes, _)| nodes.len() > 1) {
            if builder.admits(nodes.len()) {
                features.add(nodes.len(), builder)?;
                builder.end_factor(nodes.len(), nodes)?;
            }
        }
        for (name, nodes, labels) in &self.indicators {
            builder.indicator(name, nodes, labels)?;
        }
        builder.end_instance(self.weight);
        Ok(())
    }

    fn check(&self, kind: Kind) -> Result<()> {
        let refuse = |cause: String, remedy: &str| Err(Error::input(cause, remedy));
        let count = self.tokens.len();
        if !(0.0..f64::INFINITY).contains(&self.weight) {
            return refuse(
                format!("the weight is {}", self.weight),
                "write a weight of zero or more",
            );
        }
        let labels = self.tokens.iter().map(|token| &token.labels);
        if labels
            .chain(self.indicators.iter().map(|(_, _, labels)| labels))
            .flatten()
            .any(String::is_empty)
        {
            return refuse("a label is empty".into(), "name it, or leave it out if it is unknown");
        }
        let factors = self.factors.iter().map(|(nodes, _)| nodes);
        for nodes in factors.clone().chain(self.indicators.iter().map(|(_, nodes, _)| nodes)) {
            if kind != Kind::Graph {
                return refuse(
                    "only a graph has factors and indicators".into(),
                    "train with `kind = \"graph-crf\"`, or remove them",
                );
            }
            let mut sorted = nodes.clone();
            sorted.sort_unstable();
            sorted.dedup();
            if sorted.len() < nodes.len()
                || sorted.last().is_none_or(|&last| last as usize >= count)
            {
                let cause =
                    format!("{nodes:?} are not distinct nodes of this graph, which has {count}");
                return refuse(cause, "list one node or more, each once, counting from 0");
            }
        }
        if let Some(nodes) = factors.into_iter().find(|nodes| nodes.len() > WIDEST_FACTOR) {
            let cause = format!("a factor of {} nodes has too many joint labellings", nodes.len());
            return refuse(cause, "use indicators for the labellings that matter");
        }
        match self.indicators.iter().find(|(_, nodes, labels)| nodes.len() != labels.len()) {
            Some((name, nodes, labels)) => refuse(
                format!(
                    "indicator `{name}` has {} node(s) but {} label(s)",
                    nodes.len(),
                    labels.len()
                ),
                "give it one label for each node",
            ),
            None => Ok(()),
        }
    }
}

impl Recipe {
    /// With a `known` vocabulary, features are numbered as there and others dropped, and the labels
    /// are the known ones followed by any new ones. Empty instances are left out.
    pub fn gather(
        &self,
        instances: &[Instance],
        known: Option<&Vocabulary>,
    ) -> Result<(Corpus, Vocabulary)> {
        let purpose = known.map_or(Purpose::Training, Purpose::Scoring);
        let build = |numbers: Range<usize>| {
            let mut builder = self.builder(purpose);
            for number in numbers {
                instances[number]
                    .add(0..0, &mut builder)
                    .map_err(|error| error.at(format!("instances[{number}]")))?;
            }
            Ok(builder)
        };
        let pieces = cut(instances.len(), PIECE_TOKENS, |number| instances[number].len());
        let (mut corpus, mut vocabulary) = purpose.start();
        for piece in pieces.into_par_iter().map(build).collect::<Vec<Result<Builder>>>() {
            merge(&mut corpus, &mut vocabulary, piece?)?;
        }
        Ok((corpus, vocabulary))
    }
}
