//! How well predicted labels match the true ones: by token, by sequence, by label and by chunk.

use serde::{Deserialize, Serialize};

use crate::infer::Diagnostics;

/// The quality of a CRF's predictions. Tokens whose label is not known are left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LabelScores {
    /// The share of tokens, nodes or rows that are right.
    pub accuracy: f64,
    /// The share of instances that are right throughout.
    pub sequence_accuracy: f64,
    /// conlleval's F1 over chunks. Given where the labels mark chunks, as `B-NP` and `I-NP` do.
    pub f1: Option<f64>,
    /// The share of predicted chunks that are right.
    pub precision: Option<f64>,
    /// The share of true chunks that were predicted.
    pub recall: Option<f64>,
    /// The tokens scored.
    pub tokens: usize,
    /// Scores for each label, by token, in the order of their names.
    pub labels: Vec<LabelScore>,
    /// How the chains fared on the worst graph, if any was sampled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampling: Option<Diagnostics>,
}

/// How well one label was predicted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LabelScore {
    /// Its name.
    pub label: String,
    /// The share of its predictions that are right.
    pub precision: f64,
    /// The share of its tokens that were predicted.
    pub recall: f64,
    /// The harmonic mean of those two.
    pub f1: f64,
    /// The tokens that truly have it.
    pub support: usize,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    right: usize,
    predicted: usize,
    actual: usize,
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Counts {
    /// Precision, recall and F1, each zero where it is undefined.
    fn scores(self) -> [f64; 3] {
        [
            share(self.right, self.predicted),
            share(self.right, self.actual),
            share(2 * self.right, self.predicted + self.actual),
        ]
    }
}

/// The true label and the predicted one, unless no label is known. Where several are allowed, a
/// prediction among them is the truth.
pub(crate) fn truth_among(allowed: &[u32], predicted: u32) -> Option<[usize; 2]> {
    let truth = if allowed.contains(&predicted) { predicted } else { *allowed.first()? };
    Some([truth as usize, predicted as usize])
}

impl LabelScores {
    /// Each instance has, for each token, the labels that it may truly have and the one predicted.
    pub(crate) fn new<'a>(
        names: &[&str],
        instances: impl Iterator<Item = Vec<(&'a [u32], u32)>>,
    ) -> Self {
        let tags: Option<Vec<Tag>> = names.iter().map(|name| Tag::parse(name)).collect();
        let tags =
            tags.filter(|tags| tags.iter().any(|tag| tag.prefix == 'B' || !tag.kind.is_empty()));
        let (mut by_label, mut sequences, mut chunks) =
            (vec![Counts::default(); names.len()], Counts::default(), Counts::default());
        for tokens in instances {
            let pairs = Vec::from_iter(
                tokens.iter().map(|&(allowed, predicted)| truth_among(allowed, predicted)),
            );
            for &[actual, predicted] in pairs.iter().flatten() {
                by_label[actual].actual += 1;
                by_label[predicted].predicted += 1;
                by_label[actual].right += usize::from(actual == predicted);
            }
            if pairs.iter().any(Option::is_some) {
                sequences.actual += 1;
                sequences.right += usize::from(
                    pairs.iter().flatten().all(|[actual, predicted]| actual == predicted),
                );
            }
            if let Some(tags) = &tags {
                let [actual, predicted] = [0, 1].map(|side| {
                    find_chunks(
                        pairs.iter().map(|pair| pair.map_or(OUTSIDE, |pair| tags[pair[side]])),
                    )
                });
                chunks.right +=
                    predicted.iter().filter(|chunk| actual.binary_search(chunk).is_ok()).count();
                (chunks.actual, chunks.predicted) =
                    (chunks.actual + actual.len(), chunks.predicted + predicted.len());
            }
        }
        let tokens = by_label.iter().map(|counts| counts.actual).sum();
        let score = |(name, counts): (&&str, &Counts)| {
            let [precision, recall, f1] = counts.scores();
            LabelScore { label: name.to_string(), precision, recall, f1, support: counts.actual }
        };
        let mut labels: Vec<LabelScore> = names.iter().zip(&by_label).map(score).collect();
        labels.sort_by(|left, right| left.label.cmp(&right.label));
        let [precision, recall, f1] = chunks.scores().map(|score| tags.is_some().then_some(score));
        Self {
            accuracy: share(by_label.iter().map(|counts| counts.right).sum(), tokens),
            sequence_accuracy: share(sequences.right, sequences.actual),
            f1,
            precision,
            recall,
            tokens,
            labels,
            sampling: None,
        }
    }
}

/// A label, cut at its first hyphen.
#[derive(Clone, Copy)]
struct Tag<'a> {
    prefix: char,
    kind: &'a str,
}

const OUTSIDE: Tag = Tag { prefix: 'O', kind: "" };

impl<'a> Tag<'a> {
    /// BILOU's `L` and `U` are BIOES's `E` and `S`.
    fn parse(label: &'a str) -> Option<Self> {
        let (prefix, kind) = label.split_once('-').unwrap_or((label, ""));
        let prefixes =
            [("B", 'B'), ("I", 'I'), ("O", 'O'), ("E", 'E'), ("L", 'E'), ("S", 'S'), ("U", 'S')];
        prefixes.iter().find(|(name, _)| *name == prefix).map(|&(_, prefix)| Self { prefix, kind })
    }
}

/// A warning about a label that alone, or with few others, keeps chunks from being scored.
pub(crate) fn doubt_about_chunks<'a>(labels: impl Iterator<Item = &'a str>) -> Option<String> {
    let (tags, strays): (Vec<_>, Vec<_>) = labels.partition(|label| Tag::parse(label).is_some());
    let stray = strays
        .first()
        .filter(|_| tags.iter().filter(|tag| tag.contains('-')).count() > strays.len())?;
    Some(format!(
        "most labels mark chunks, but `{stray}` does not, so there is no chunk F1; if it is a slip, correct it"
    ))
}

/// Each chunk's first token, last token and type. As in conlleval, a stray `I` opens a chunk.
fn find_chunks<'a>(tags: impl Iterator<Item = Tag<'a>>) -> Vec<(usize, usize, &'a str)> {
    let (mut chunks, mut previous) = (Vec::<(usize, usize, &str)>::new(), OUTSIDE);
    for (token, tag) in tags.enumerate() {
        let continues = matches!((previous.prefix, tag.prefix), ('B' | 'I', 'I' | 'E'))
            && previous.kind == tag.kind;
        match chunks.last_mut() {
            Some(chunk) if continues => chunk.1 = token,
            _ => chunks.extend((tag.prefix != 'O').then_some((token, token, tag.kind))),
        }
        previous = tag;
    }
    chunks
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scores(actual: &str, predicted: &str) -> LabelScores {
        let mut names: Vec<&str> = actual.split(' ').chain(predicted.split(' ')).collect();
        names.sort_unstable();
        names.dedup();
        let numbers = |text: &str| {
            Vec::from_iter(text.split(' ').map(|name| names.binary_search(&name).unwrap() as u32))
        };
        let actual = numbers(actual);
        LabelScores::new(&names, [actual.chunks(1).zip(numbers(predicted)).collect()].into_iter())
    }

    #[test]
    fn chunks_must_agree_in_both_ends_and_in_type() {
        // Three true chunks. Of the four predicted, the one that a stray I opens and the last are right.
        let found = scores("B-NP I-NP O B-VP I-VP B-NP", "I-NP I-NP O B-VP B-VP B-NP");
        assert_eq!(
            (found.precision, found.recall, found.f1),
            (Some(0.5), Some(2.0 / 3.0), Some(4.0 / 7.0))
        );
        assert_eq!((found.accuracy, found.sequence_accuracy), (4.0 / 6.0, 0.0));
    }

    #[test]
    fn bioes_closes_chunks_and_plain_tags_have_none() {
        assert_eq!(
            scores("S-A S-A B-A E-A B-A I-A E-A", "B-A B-A B-A I-A B-A I-A I-A").f1,
            Some(1.0)
        );
        assert_eq!(scores("NOUN VERB", "NOUN NOUN").f1, None);
    }
}
