//! Labelling and scoring instances that a program holds.

use super::annotation::{Tagging, request};
use super::held_out::{HeldOut, solvers};
use super::model::Crf;
use crate::crf::{Instance, Kind};
use crate::error::{Error, Result};
use crate::infer::Diagnostics;
use crate::job::progress::{Progress, report_chains};
use crate::job::settings::Inference;
use crate::report::LabelScores;

/// What a model says of one instance.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Decoded<'a> {
    /// The most probable labelling.
    pub labels: Vec<&'a str>,
    /// If asked for: at each token, the probability of each of [`Crf::labels`].
    pub marginals: Vec<Vec<f64>>,
    /// If asked for: the most probable labellings, best first, each after its probability.
    pub ranked: Vec<(f64, Vec<&'a str>)>,
}

impl Crf {
    /// Each instance's most probable labelling. The tokens' own labels are not used.
    pub fn label(&self, instances: &[Instance], inference: &Inference) -> Result<Vec<Vec<&str>>> {
        let decoded = self.decode(instances, Tagging::default(), inference, &|_| {})?;
        Ok(decoded.into_iter().map(|decoded| decoded.labels).collect())
    }

    /// The same, with any probabilities that are asked for. It reports how any chains fared.
    pub fn decode(
        &self,
        instances: &[Instance],
        tagging: Tagging,
        inference: &Inference,
        progress: Progress,
    ) -> Result<Vec<Decoded<'_>>> {
        let (field, request) = (&self.0, request(tagging, inference)?);
        if tagging.nbest > 0 && field.recipe.kind() == Kind::Logistic {
            return Err(Error::input(
                "a logistic model labels each token by itself",
                "ask for marginals in place of nbest",
            ));
        }
        let (corpus, _) = field.recipe.gather(instances, Some(&field.vocabulary))?;
        let found = field.predict(
            &field.weights,
            &corpus,
            &solvers(field, &corpus, inference)?,
            request,
        )?;
        report_chains(found.sampling.into_iter().reduce(Diagnostics::worst), progress);

        let name = |label: u32| field.vocabulary.labels.name(label as usize);
        let (mut labels, mut rankings) = (found.labels.into_iter(), found.ranked.into_iter());
        let mut marginals = found.marginals.chunks_exact(field.shape.labels);
        let decoded = |instance: &Instance| {
            // The corpus has no empty instance.
            let ranked =
                (instance.len() > 0).then(|| rankings.next()).flatten().unwrap_or_default();
            Decoded {
                labels: labels.by_ref().take(instance.len()).map(name).collect(),
                marginals: marginals.by_ref().take(instance.len()).map(Vec::from).collect(),
                ranked: ranked
                    .into_iter()
                    .map(|(chance, labels)| (chance, labels.into_iter().map(name).collect()))
                    .collect(),
            }
        };
        Ok(instances.iter().map(decoded).collect())
    }

    /// Scores its predictions against the tokens' own labels.
    pub fn score(&self, instances: &[Instance], inference: &Inference) -> Result<LabelScores> {
        let field = &self.0;
        let (corpus, vocabulary) = field.recipe.gather(instances, Some(&field.vocabulary))?;
        let data = HeldOut::new(field, corpus, vocabulary.labels, inference);
        if data.corpus.labels.items().is_empty() {
            return Err(Error::input(
                "no token has a label, so there is nothing to score",
                "give some their labels",
            ));
        }
        data.score(field, &field.weights)
    }
}
