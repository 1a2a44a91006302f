//! Labelling files with a CRF.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::held_out::solvers;
use super::model::Crf;
use crate::crf::{Annotator, Corpus, Request};
use crate::error::{Error, Result};
use crate::infer::Diagnostics;
use crate::job::progress::{Event, Progress, report_chains};
use crate::job::settings::Inference;

/// The most labellings, and the most reasons, that can be asked for at once.
const MOST_RANKED: usize = 10_000;
const MOST_REASONS: usize = 1000;

/// What to add to the input besides each instance's most probable labelling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tagging {
    /// The probability of each label at each token.
    pub marginals: bool,
    /// This many of the most probable labellings, with their probabilities. Not for sampled graphs.
    pub nbest: usize,
}

/// How [`Crf::annotate`] labels its input. The default adds only the most probable labelling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Annotation {
    /// Adds the probability of each label at each token.
    pub marginals: bool,
    /// Adds this many of the most probable labellings. Not for sampled graphs.
    pub nbest: usize,
    /// Keeps the input's labels, or one of each list, and predicts the rest given those. `?` and
    /// `_` are unknown in every format, unless the model has such a label.
    pub keep_labels: bool,
    /// Adds each token's runner-up, and up to this many of the features, transitions and factors
    /// that weighed most between that and its label, with the other tokens' labels held.
    pub reasons: usize,
}

fn at_most(count: usize, most: usize, what: &str, option: &str) -> Result<()> {
    if count > most {
        return Err(Error::input(
            format!("at most {most} {what} can be listed"),
            format!("lower --{option}"),
        ));
    }
    Ok(())
}

pub(super) fn request(
    Tagging { marginals, nbest }: Tagging,
    inference: &Inference,
) -> Result<Request> {
    at_most(nbest, MOST_RANKED, "labellings", "nbest")?;
    Ok(Request { marginals, ranked: nbest, samples: inference.samples })
}

impl Crf {
    /// [`Self::annotate`] for one file, whose own labels, if it has any, are not used.
    pub fn predict(
        &self,
        input: impl AsRef<Path>,
        tagging: Tagging,
        inference: &Inference,
        write: &mut (dyn FnMut(&str) -> Result<()> + Send),
        progress: Progress,
    ) -> Result<()> {
        let Tagging { marginals, nbest } = tagging;
        let annotation = Annotation { marginals, nbest, ..Annotation::default() };
        self.annotate(&[input], annotation, inference, write, progress)
    }

    /// Reads files, and hands `write` their text with the predictions added, piece by piece and in
    /// order. CSV files share the first one's header.
    pub fn annotate(
        &self,
        inputs: &[impl AsRef<Path>],
        annotation: Annotation,
        inference: &Inference,
        write: &mut (dyn FnMut(&str) -> Result<()> + Send),
        progress: Progress,
    ) -> Result<()> {
        let (field, Annotation { marginals, nbest, keep_labels, reasons }) = (&self.0, annotation);
        let request = request(Tagging { marginals, nbest }, inference)?;
        at_most(reasons, MOST_REASONS, "reasons", "explain")?;
        let (seen, recognised) = (AtomicBool::new(false), AtomicBool::new(false));
        let (sampling, doubts) = (Mutex::new(None), Mutex::new(BTreeSet::new()));
        let predict = |corpus: &Corpus| {
            seen.store(true, Relaxed);
            recognised.fetch_or(field.recognises(corpus), Relaxed);
            if let Ok(mut doubts) = doubts.lock() {
                doubts.extend(corpus.doubt.clone());
            }
            let solvers = solvers(field, corpus, inference)?;
            let mut found = field.predict_given_labels(corpus, &solvers, request)?;
            if reasons > 0 {
                found.explanations = field.explain(corpus, &found.labels, reasons);
            }
            if let Ok(mut worst) = sampling.lock() {
                *worst = found.sampling.iter().copied().chain(*worst).reduce(Diagnostics::worst);
            }
            Ok(found)
        };
        let mut annotator = Annotator::new(&field.recipe, &field.vocabulary);
        (annotator.keeps_labels, annotator.reasons) = (keep_labels, reasons);
        annotator.grammar = field.grammar.as_ref();
        for input in inputs.iter().map(AsRef::as_ref) {
            annotator.annotate(input, &predict, write)?;
            if seen.swap(false, Relaxed) & !recognised.swap(false, Relaxed) {
                let input = input.display();
                progress(Event::Warning(&format!(
                    "{input} has no feature that this model knows, so its labels are guesses; check its format against the training data"
                )));
            }
        }
        // Pieces finish in any order, and the least of their warnings does not depend on that.
        if let Some(doubt) = doubts.into_inner().unwrap_or_default().first() {
            progress(Event::Warning(doubt));
        }
        report_chains(sampling.into_inner().unwrap_or_default(), progress);
        annotator.finish(write)
    }
}
