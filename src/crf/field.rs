//! A conditional random field: how it reads text, its names, and its weights.

use std::ops::Range;

use rayon::prelude::*;

use super::chain::{Chain, Transitions};
use super::corpus::{Corpus, NODES, Predictions, Vocabulary};
use super::graph::{MOST_CELLS, Request, Scorer, Solver};
use super::input::{BIAS, Kind, Recipe};
use super::sampler::Side;
use super::scheme::{Grammar, Scheme};
use super::scoring::Weights;
use super::selection::{NamedWeight, Selection, select};
use super::shape::{Shape, Table};
use crate::error::{Error, Result};
use crate::infer::Method;
use crate::math::cut;
use crate::math::lanes::vectorized;
use crate::math::random::Key;

/// The nodes that one task of prediction takes, and the features that one piece of a listing has.
const TASK_NODES: usize = 1024;
const PIECE_FEATURES: usize = 8192;

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub recipe: Recipe,
    pub vocabulary: Vocabulary,
    pub shape: Shape,
    pub weights: Vec<f64>,
    /// What a chain's predictions obey. It is no part of training, or of the model file.
    pub grammar: Option<Grammar>,
}

/// A weight's name where one string must hold it: `w=the [DET]`, or `[DET NOUN]` for a transition.
pub(crate) fn weight_name(feature: &str, labels: &[&str]) -> String {
    match (feature, labels) {
        (_, []) => feature.into(),
        ("", _) => format!("[{}]", labels.join(" ")),
        _ => format!("{feature} [{}]", labels.join(" ")),
    }
}

/// Some consecutive features of one layer or, with no layer, the plain transitions.
pub(crate) struct Piece(Option<usize>, Range<usize>);

impl Field {
    /// A model of this corpus, with all weights zero but those given.
    pub fn new(
        recipe: Recipe,
        corpus: &mut Corpus,
        mut vocabulary: Vocabulary,
        selection: Selection,
        given: &[NamedWeight],
    ) -> Result<Self> {
        let (shape, weights) = select(
            (recipe.kind(), recipe.has_transitions()),
            corpus,
            &mut vocabulary,
            selection,
            given,
        )?;
        Ok(Self { recipe, vocabulary, shape, weights, grammar: None })
    }

    /// Forbids the labellings that break a scheme.
    pub fn obey(&mut self, scheme: Scheme) -> Result<()> {
        let kind = match self.recipe.kind() {
            Kind::Chain => {
                self.grammar = Some(Grammar::new(scheme, &self.vocabulary.labels)?);
                return Ok(());
            }
            Kind::Graph => "a graph CRF",
            Kind::Logistic => "a logistic model",
        };
        let cause = format!("a scheme orders the labels of a chain, and this is {kind}");
        Err(Error::input(cause, "remove --scheme, or train a chain-crf"))
    }

    /// A logistic model's bias feature. Other kinds of model treat theirs like any feature.
    pub(super) fn logistic_bias(&self) -> Option<usize> {
        let bias = self.vocabulary.features[NODES].find(BIAS)?;
        (self.recipe.kind() == Kind::Logistic).then_some(bias as usize)
    }

    /// The weights that no penalty applies to: a logistic model's bias.
    pub fn unpenalised(&self) -> Range<usize> {
        self.logistic_bias().map_or(0..0, |bias| self.shape.tables[NODES].weights_of(bias))
    }

    /// Whether a corpus has any of this model's features, other than the bias that readers add.
    pub fn recognises(&self, corpus: &Corpus) -> bool {
        let bias = self.vocabulary.features[NODES].find(BIAS);
        corpus
            .layers
            .iter()
            .flat_map(|layer| layer.features.items())
            .any(|&feature| Some(feature) != bias)
    }

    /// The most labels that one weight joins.
    pub fn widest_weight(&self) -> usize {
        self.shape.tables.iter().rposition(|table| table.feature_count() > 0).unwrap_or(0)
    }

    /// All the weights, in order, in pieces that threads can list side by side.
    pub fn pieces(&self) -> Vec<Piece> {
        let pieces = |layer, table: &Table| {
            let count = table.feature_count();
            (0..count)
                .step_by(PIECE_FEATURES)
                .map(move |first| Piece(layer, first..count.min(first + PIECE_FEATURES)))
        };
        let layers = self
            .shape
            .tables
            .iter()
            .enumerate()
            .flat_map(|(layer, table)| pieces(Some(layer), table));
        layers.chain(pieces(None, &self.shape.transitions)).collect()
    }

    /// Calls `visit` with each weight's position, its feature and its labels.
    pub fn list<'a>(
        &'a self,
        Piece(layer, features): &Piece,
        mut visit: impl FnMut(usize, &'a str, &[&'a str]),
    ) {
        let table = self.shape.table(*layer);
        let mut labels = vec![""; layer.unwrap_or(2)];
        for feature in features.clone() {
            let name = layer.map_or("", |layer| self.vocabulary.features[layer].name(feature));
            for (position, mut labelling) in
                table.weights_of(feature).zip(table.labellings(feature))
            {
                for label in labels.iter_mut().rev() {
                    *label = self.vocabulary.labels.name(labelling % self.shape.labels);
                    labelling /= self.shape.labels;
                }
                visit(position, name, &labels);
            }
        }
    }

    pub(super) fn solver(
        &self,
        corpus: &Corpus,
        instance: usize,
        method: Method,
        key: Key,
    ) -> Result<Solver> {
        Solver::new(corpus, instance, self.shape.labels, method, key.child(instance as u64))
            .ok_or_else(|| {
                let cause = format!(
                    "a graph of {} nodes needs a clique tree of more than {MOST_CELLS} cells",
                    corpus.nodes(instance).len()
                );
                Error::input(cause, "use the method `auto`, which samples such graphs")
            })
    }

    /// One for each graph of a corpus, by its own method, and none for other kinds of model.
    pub fn solvers(
        &self,
        corpus: &Corpus,
        method: impl Fn(usize) -> Method + Sync,
        key: Key,
    ) -> Result<Vec<Solver>> {
        let solver = |instance| self.solver(corpus, instance, method(instance), key);
        let count = if self.recipe.kind() == Kind::Graph { corpus.len() } else { 0 };
        (0..count).into_par_iter().map(solver).collect::<Vec<_>>().into_iter().collect()
    }

    /// Predicts with these weights, which need not be the model's own, and the corpus's solvers.
    /// The corpus's labels are not used.
    pub fn predict(
        &self,
        weights: &[f64],
        corpus: &Corpus,
        solvers: &[Solver],
        request: Request,
    ) -> Result<Predictions> {
        self.decode(weights, corpus, solvers, request, Side::Free)
    }

    /// Predicts among the labellings that the corpus allows, of which the grammar must leave one.
    pub fn predict_given_labels(
        &self,
        corpus: &Corpus,
        solvers: &[Solver],
        request: Request,
    ) -> Result<Predictions> {
        self.decode(&self.weights, corpus, solvers, request, Side::Held)
    }

    fn decode(
        &self,
        weights: &[f64],
        corpus: &Corpus,
        solvers: &[Solver],
        request: Request,
        side: Side,
    ) -> Result<Predictions> {
        let shape = &self.shape;
        if request.ranked > 0 && !solvers.iter().all(Solver::is_exact) {
            return Err(Error::input(
                "a graph that is sampled has no ranked labellings",
                "remove --nbest; --marginals shows how sure each label is",
            ));
        }
        let grammar = self.grammar.as_ref();
        let transitions = Transitions::obeying(grammar, shape, weights);
        let run = |instances: Range<usize>| {
            let mut predictions = Predictions::default();
            if solvers.is_empty() {
                let mut chain = Chain::new(shape, corpus, Weights::packed(weights), &transitions);
                vectorized!(simd => for instance in instances {
                    chain.load_allowed(simd, instance, side, grammar);
                    chain.predict(simd, request.marginals, request.ranked, &mut predictions);
                });
            } else {
                for instance in instances {
                    solvers[instance].predict(
                        Scorer { shape, corpus, weights },
                        instance,
                        (request, side),
                        &mut predictions,
                    );
                }
            }
            predictions
        };
        let tasks = cut(corpus.len(), TASK_NODES, |instance| corpus.nodes(instance).len());
        let mut all = Predictions::default();
        for part in tasks.into_par_iter().map(run).collect::<Vec<_>>() {
            all.labels.extend(part.labels);
            all.marginals.extend(part.marginals);
            all.ranked.extend(part.ranked);
            all.sampling.extend(part.sampling);
        }
        Ok(all)
    }
}
