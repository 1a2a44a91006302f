//! A piece of input written back in its own format, with predictions added.

use std::fmt::Write;
use std::ops::Range;

use serde_json::{Map, Value, json};

use super::conllu::MISC;
use super::crfsuite;
use super::format::Kind;
use super::pieces::{Piece, ending, is_blank};
use crate::crf::corpus::{Corpus, Explanation, Predictions};
use crate::names::Names;

/// A labelling's rank, counted from 1, and its probability.
type Rank = Option<(usize, f64)>;

pub(super) struct Annotated<'a> {
    pub piece: Piece<'a>,
    /// For each node, its line or record.
    pub spans: &'a [Range<usize>],
    pub corpus: &'a Corpus,
    pub predictions: &'a Predictions,
    pub labels: &'a Names,
    /// The most reasons that an explanation has.
    pub reasons: usize,
}

impl Annotated<'_> {
    pub fn name(&self, label: u32) -> &str {
        self.labels.name(label as usize)
    }

    pub fn line(&self, node: usize) -> &str {
        &self.piece.text[self.spans[node].clone()]
    }

    /// Nothing unless they were asked for.
    pub fn marginals(&self, node: usize) -> impl Iterator<Item = (&str, f64)> {
        let row = self.predictions.marginals.get(node * self.labels.len()..).unwrap_or_default();
        self.labels.iter().zip(row.iter().copied())
    }

    /// The runner-up with the margin, and then the reasons with their contributions. Nothing unless
    /// they were asked for.
    pub fn explanation(&self, node: usize) -> impl Iterator<Item = (&str, f64)> {
        self.predictions.explanations.get(node).into_iter().flat_map(|explanation| {
            let reasons = explanation.reasons.iter().map(|(name, value)| (name.as_str(), *value));
            [(self.name(explanation.runner_up), explanation.margin)].into_iter().chain(reasons)
        })
    }

    /// The most items that an explanation has.
    pub fn explanation_length(&self) -> usize {
        if self.predictions.explanations.is_empty() { 0 } else { 1 + self.reasons }
    }

    /// Of an instance's ranked labellings, only this one is explained.
    pub fn is_predicted(&self, instance: usize, labels: &[u32]) -> bool {
        *labels == self.predictions.labels[self.corpus.nodes(instance)]
    }

    fn ranked(&self, instance: usize) -> &[(f64, Vec<u32>)] {
        self.predictions.ranked.get(instance).map_or(&[], Vec::as_slice)
    }

    /// The ranked labellings, or else the best one alone.
    pub fn labellings(&self, instance: usize) -> impl Iterator<Item = (Rank, &[u32])> {
        let ranked = self.ranked(instance);
        let best = ranked
            .is_empty()
            .then(|| (None, &self.predictions.labels[self.corpus.nodes(instance)]));
        let ranked = ranked
            .iter()
            .zip(1..)
            .map(|((probability, labels), rank)| (Some((rank, *probability)), &labels[..]));
        ranked.chain(best)
    }

    /// Copies the text, with `write(output, instance, node)` in place of each node's line.
    fn rewrite(&self, mut write: impl FnMut(&mut String, usize, usize)) -> String {
        let (text, mut copied) = (self.piece.text, 0);
        let mut output = String::with_capacity(text.len() + 16 * self.spans.len());
        for instance in 0..self.corpus.len() {
            for node in self.corpus.nodes(instance) {
                // The nodes of one JSON line share its span.
                if self.spans[node].start >= copied {
                    output.push_str(&text[copied..self.spans[node].start]);
                    copied = self.spans[node].end;
                    write(&mut output, instance, node);
                }
            }
        }
        output.push_str(&text[copied..]);
        if !output.is_empty() && !output.ends_with(['\n', '\r']) {
            output.push('\n');
        }
        output
    }

    /// Formats with a token a line. As CRF++ does, this repeats a sequence for each ranked labelling.
    /// `token` is given a node, its label, and whether to explain that.
    fn sequences(
        &self,
        heading: impl Fn(usize, f64) -> String,
        token: impl Fn(&mut String, usize, &str, bool),
    ) -> String {
        let mut output = String::with_capacity(self.piece.text.len() + 16 * self.spans.len());
        for instance in 0..self.corpus.len() {
            let nodes = self.corpus.nodes(instance);
            for (rank, labels) in self.labellings(instance) {
                output.extend(rank.map(|(rank, probability)| heading(rank, probability)));
                let is_explained = self.is_predicted(instance, labels);
                for (node, &label) in nodes.clone().zip(labels) {
                    token(&mut output, node, self.name(label), is_explained);
                    output.push('\n');
                }
                if rank.is_some() || self.ends_sentence(nodes.end - 1) {
                    output.push('\n');
                }
            }
        }
        output
    }

    /// In logistic regression, a sentence is many instances.
    fn ends_sentence(&self, node: usize) -> bool {
        let next = self.spans.get(node + 1).map_or(self.piece.text.len(), |next| next.start);
        let between = &self.piece.text[self.spans[node].end..next];
        between.len() > ending(between).len()
    }

    pub fn columns(&self) -> String {
        let heading = |rank, probability| format!("# {rank} {probability:.6}\n");
        self.sequences(heading, |output, node, label, is_explained| {
            let line = self.line(node).trim_ascii_end();
            let separator = if line.contains(' ') && !line.contains('\t') { " " } else { "\t" };
            output.extend([line, separator, label]);
            for (label, probability) in self.marginals(node) {
                _ = write!(output, "{separator}{label}/{probability:.6}");
            }
            let mut items = self.explanation(node).filter(|_| is_explained);
            for rank in 0..self.explanation_length() {
                let key = if rank == 0 { "vs:" } else { "" };
                _ = match items.next() {
                    Some((name, value)) => {
                        let name = name.replace(char::is_whitespace, "_");
                        write!(output, "{separator}{key}{name}/{value:+.6}")
                    }
                    None => write!(output, "{separator}_"),
                };
            }
        })
    }

    pub fn crfsuite(&self) -> String {
        let heading = |_, probability| format!("@probability:{probability:.6}\n");
        self.sequences(heading, |output, node, label, is_explained| {
            let line = self.line(node);
            output.extend([label, &line[crfsuite::label(line).len()..]]);
            let keys = ["vs"].into_iter().chain(std::iter::repeat("why"));
            let explanation = keys.zip(self.explanation(node).filter(|_| is_explained));
            for (key, (name, value)) in
                self.marginals(node).map(|item| ("p", item)).chain(explanation)
            {
                let escaped = name.replace('\\', r"\\").replace(':', r"\:");
                _ = write!(output, "\t{key}({escaped}):{value:.6}");
            }
        })
    }

    pub fn conllu(&self, label_column: usize) -> String {
        let mut output = self.rewrite(|output, instance, node| {
            let position = node - self.corpus.nodes(instance).start;
            let ranked = self.ranked(instance).iter();
            let ranked =
                ranked.map(|(probability, labels)| (self.name(labels[position]), *probability));
            let notes = [
                note("Marginals", self.marginals(node)),
                note("Ranked", ranked),
                note("RunnerUp", self.explanation(node).take(1)),
                note("Reasons", self.explanation(node).skip(1)),
            ];
            for (column, cell) in self.line(node).trim_end().split('\t').enumerate() {
                let cell = if column == label_column {
                    self.name(self.predictions.labels[node])
                } else {
                    cell
                };
                output.extend((column > 0).then_some('\t'));
                if column == MISC && notes.iter().any(Option::is_some) {
                    let own = Some(cell).filter(|&cell| cell != "_").into_iter();
                    let all: Vec<_> =
                        own.chain(notes.iter().filter_map(Option::as_deref)).collect();
                    output.push_str(&all.join("|"));
                } else {
                    output.push_str(cell);
                }
            }
        });
        // A file may lack its last blank line, and the next file's first sentence must not join it.
        let last = output.strip_suffix('\n').unwrap_or(&output);
        let last = last.strip_suffix('\r').unwrap_or(last).rsplit(['\n', '\r']).next();
        if !self.spans.is_empty() && !last.is_some_and(is_blank) {
            output.push_str(if output.ends_with("\r\n") || output.ends_with('\r') {
                "\r\n"
            } else {
                "\n"
            });
        }
        output
    }

    fn to_json(&self, Explanation { runner_up, margin, reasons }: &Explanation) -> Value {
        let reason = |(name, value): &(String, f64)| json!({"name": name, "contribution": value});
        let reasons = Value::from_iter(reasons.iter().map(reason));
        json!({"runner_up": self.name(*runner_up), "margin": margin, "reasons": reasons})
    }

    pub fn jsonl(&self, kind: Kind) -> String {
        self.rewrite(|output, instance, first| {
            let count = self.spans[first..].iter().take_while(|&span| *span == self.spans[first]).count();
            let nodes = first..first + count;
            let names = |labels: &[u32]| labels.iter().map(|&label| self.name(label)).collect::<Value>();
            let mut added = vec![("predicted", names(&self.predictions.labels[nodes.clone()]))];
            if !self.predictions.marginals.is_empty() {
                added.push(("marginals", nodes.clone().map(|node| self.marginals(node).collect::<Value>()).collect()));
            }
            if !self.predictions.ranked.is_empty() {
                let entry = |(probability, labels): &(f64, Vec<u32>)| json!({"probability": probability, "labels": names(labels)});
                let list = |instance| self.ranked(instance).iter().map(entry).collect::<Value>();
                let each_node = || (instance..instance + count).map(list).collect();
                added.push(("ranked", if kind == Kind::Logistic { each_node() } else { list(instance) }));
            }
            if let Some(explanations) = self.predictions.explanations.get(nodes) {
                added.push(("explanations", explanations.iter().map(|one| self.to_json(one)).collect()));
            }
            let cleared = without_predictions(self.line(first));
            let line = cleared.as_deref().unwrap_or(self.line(first)).trim_end();
            output.push_str(line.strip_suffix('}').unwrap_or(line));
            added.iter().for_each(|(key, value)| _ = write!(output, ", \"{key}\": {value}"));
            output.push('}');
        })
    }
}

/// An entry for CoNLL-U's MISC column, if there is anything to list.
fn note<'a>(key: &str, items: impl Iterator<Item = (&'a str, f64)>) -> Option<String> {
    let item = |(name, value): (&str, f64)| format!("{}:{value:.6}", name.replace('|', "+"));
    let items: Vec<_> = items.map(item).collect();
    (!items.is_empty()).then(|| format!("{key}={}", items.join(",")))
}

/// The line without an earlier run's predictions, if it has any.
fn without_predictions(line: &str) -> Option<String> {
    line.contains("\"predicted\"").then_some(())?;
    let mut object: Map<String, Value> = serde_json::from_str(line).ok()?;
    object.remove("predicted")?;
    object.retain(|key, _| !["marginals", "ranked", "explanations"].contains(&key.as_str()));
    Some(Value::Object(object).to_string())
}

#[cfg(test)]
mod tests {
    use crate::crf::input::testing::*;

    #[test]
    fn columns_gain_a_column_whether_or_not_they_have_a_label() {
        let tag = |text, detailed| {
            annotated(recipe(Kind::Chain, Format::Columns), "a A\nb B\n", text, detailed)
        };
        assert_eq!(tag("a A\r\nb B\r\n\r\n\r\nc A", false), "a A B\nb B B\n\nc A B\n\n");
        assert_eq!(tag("a\n\nb\n", false), "a\tB\n\nb\tB\n\n");
        let marginals = "A/0.250000\tB/0.750000";
        assert_eq!(
            tag("a\n", true),
            format!("# 1 0.750000\na\tB\t{marginals}\n\n# 2 0.250000\na\tA\t{marginals}\n\n")
        );
    }

    #[test]
    fn crfsuite_labels_are_replaced() {
        for kind in [Kind::Chain, Kind::Logistic] {
            let output = annotated(
                recipe(kind, Format::Crfsuite),
                "A\tx\nB\ty\n",
                "?\tx\n\tz:2\n\nA\ty",
                false,
            );
            assert_eq!(output, "B\tx\nB\tz:2\n\nB\ty\n\n");
        }
    }

    #[test]
    fn conllu_keeps_all_but_its_label_column() {
        let word =
            |label: &str, misc: &str| format!("# c\n1\tw\t_\t{label}\t_\t_\t_\t_\t_\t{misc}\n\n");
        let training = word("A", "_") + &word("B", "_");
        let tag = |text: &str, detailed| {
            annotated(recipe(Kind::Chain, Format::Conllu), &training, text, detailed)
        };
        assert_eq!(tag(&word("_", "_").repeat(3), false), word("B", "_").repeat(3));
        let misc = "K=v|Marginals=A:0.250000,B:0.750000|Ranked=B:0.750000,A:0.250000";
        assert_eq!(tag(&word("_", "K=v"), true), word("B", misc));
    }

    #[test]
    fn csv_gains_columns_and_runs_no_formula() {
        let tag = |text, detailed| {
            annotated(
                recipe(Kind::Logistic, Format::Csv),
                "x,y,label\n1,2,A\n3,4,=B\n",
                text,
                detailed,
            )
        };
        assert_eq!(
            tag("Y;note;X\n-1,5;=1+1;2\n1;\"a\nb\";2\n", false),
            "Y;note;X;predicted\n\"-1,5\";'=1+1;2;'=B\n1;\"a\nb\";2;'=B\n"
        );
        assert_eq!(
            tag("x,y\n1,2\n", true),
            "x,y,predicted,rank,probability,p(A),p(=B)\n1,2,'=B,1,0.75,0.25,0.75\n1,2,A,2,0.25,0.25,0.75\n"
        );
    }

    #[test]
    fn json_lines_gain_keys() {
        let training = r#"{"features": [["a"], ["b"]], "labels": ["A", "B"]}"#;
        let tag = |text: &str, detailed| {
            annotated(recipe(Kind::Chain, Format::Jsonl), training, text, detailed)
        };
        let output =
            tag("{\"id\": 1, \"features\": [[], []]}\n{\"features\":[[]],\"predicted\":1}", false);
        assert_eq!(
            output,
            "{\"id\": 1, \"features\": [[], []], \"predicted\": [\"B\",\"B\"]}\n{\"features\":[[]], \"predicted\": [\"B\"]}\n"
        );
        let detailed: serde_json::Value = serde_json::from_str(&tag(training, true)).unwrap();
        assert_eq!(detailed["marginals"][1]["B"], 0.75);
        assert_eq!(detailed["ranked"][1]["labels"][1], "A");
    }
}
