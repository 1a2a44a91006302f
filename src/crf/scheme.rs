//! Which label may follow which, where labels mark chunks.

use std::str::FromStr;

use super::corpus::Corpus;
use crate::error::{Error, Result};
use crate::names::Names;

/// How labels such as `B-NP` mark the chunks of a sequence. `O` is outside any chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheme {
    /// A chunk is a `B`, and any number of `I` of the same type. Also known as IOB2.
    Bio,
    /// A chunk is an `S`, or a `B`, any number of `I` and an `E` of the same type. BILOU's `U` and
    /// `L` stand for `S` and `E`.
    Bioes,
}

impl Scheme {
    fn name(self) -> &'static str {
        match self {
            Self::Bio => "bio",
            Self::Bioes => "bioes",
        }
    }
}

impl FromStr for Scheme {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        match name.to_lowercase().as_str() {
            "bio" | "iob2" => Ok(Self::Bio),
            "bioes" | "iobes" | "bilou" => Ok(Self::Bioes),
            _ => Err("expected bio or bioes".into()),
        }
    }
}

/// A label's place in its chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Outside,
    Begin,
    Inside,
    End,
    Single,
}

/// A label's place, and the number of its chunk's type.
type Tag = (Place, u32);

/// A scheme, for one model's labels. Each of them occurs in some legal sequence, and sequences of
/// every length exist.
#[derive(Clone, Debug)]
pub(crate) struct Grammar {
    scheme: Scheme,
    tags: Vec<Tag>,
}

impl Grammar {
    pub fn new(scheme: Scheme, labels: &Names) -> Result<Self> {
        let refuse = |cause: String, remedy: &str| {
            Error::input(format!("this model's labels are not {}: {cause}", scheme.name()), remedy)
        };
        let mut types = Names::default();
        let mut tag = |label: &str| {
            let (prefix, kind) = label.split_once('-').unwrap_or((label, ""));
            let foreign = |remedy| Err(refuse(format!("it has `{label}`"), remedy));
            let place = match (prefix, scheme) {
                ("O", _) => Place::Outside,
                ("B", _) => Place::Begin,
                ("I", _) => Place::Inside,
                ("E" | "L", Scheme::Bioes) => Place::End,
                ("S" | "U", Scheme::Bioes) => Place::Single,
                ("E" | "L" | "S" | "U", Scheme::Bio) => return foreign("use --scheme bioes"),
                _ => return foreign("remove --scheme, or train on labels such as O and B-NP"),
            };
            Ok((place, types.intern(kind)))
        };
        let tags = labels.iter().map(&mut tag).collect::<Result<Vec<Tag>>>()?;
        // Without these, a label could never be predicted, and nothing would show it.
        for (label, &(place, kind)) in labels.iter().zip(&tags) {
            if matches!(place, Place::Inside | Place::End) && !tags.contains(&(Place::Begin, kind))
            {
                let remedy = "remove --scheme, or train on data in which B starts every chunk";
                return Err(refuse(format!("`{label}` has no B of its type"), remedy));
            }
            if (scheme, place) == (Scheme::Bioes, Place::Begin)
                && !tags.contains(&(Place::End, kind))
            {
                return Err(refuse(format!("`{label}` has no E of its type"), "use --scheme bio"));
            }
        }
        let grammar = Self { scheme, tags };
        if !(0..labels.len()).any(|label| grammar.may_start(label) && grammar.may_end(label)) {
            return Err(refuse(
                "none of them can stand alone, as O does".into(),
                "remove --scheme",
            ));
        }
        Ok(grammar)
    }

    fn may_start(&self, label: usize) -> bool {
        !matches!(self.tags[label].0, Place::Inside | Place::End)
    }

    fn is_open(&self, label: usize) -> bool {
        matches!(self.tags[label].0, Place::Begin | Place::Inside)
    }

    fn may_end(&self, label: usize) -> bool {
        self.scheme == Scheme::Bio || !self.is_open(label)
    }

    pub(super) fn allows(&self, from: usize, to: usize) -> bool {
        if self.may_start(to) {
            return self.may_end(from);
        }
        self.is_open(from) && self.tags[from].1 == self.tags[to].1
    }

    /// Sets to minus infinity the scores of the labels that cannot start or end a sequence, which
    /// has a row of length `stride` for each token.
    pub(super) fn rule_out_ends(&self, scores: &mut [f64], stride: usize) {
        let last = scores.len() - stride;
        for label in 0..self.tags.len() {
            for (row, is_legal) in [(0, self.may_start(label)), (last, self.may_end(label))] {
                if !is_legal {
                    scores[row + label] = f64::NEG_INFINITY;
                }
            }
        }
    }

    /// The first of a sequence's nodes at which its given labels leave no legal labelling, and why.
    pub(super) fn conflict(&self, corpus: &Corpus, instance: usize) -> Option<(usize, String)> {
        let (nodes, mut reached) = (corpus.nodes(instance), Vec::new());
        for node in nodes.clone() {
            let (given, is_first) = (&corpus.labels[node], node == nodes.start);
            let is_reached = |&label: &usize| {
                (given.is_empty() || given.contains(&(label as u32)))
                    && if is_first {
                        self.may_start(label)
                    } else {
                        reached.iter().any(|&from| self.allows(from, label))
                    }
            };
            reached = (0..self.tags.len()).filter(is_reached).collect();
            let fault = if reached.is_empty() {
                if is_first {
                    "start a sequence"
                } else {
                    "follow the labels that are kept before it"
                }
            } else if node + 1 == nodes.end && !reached.iter().any(|&label| self.may_end(label)) {
                "end this sequence"
            } else {
                continue;
            };
            return Some((node, format!("cannot {fault} under --scheme {}", self.scheme.name())));
        }
        None
    }
}
