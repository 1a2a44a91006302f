//! JSON Lines: a chain or a graph a line.

mod flatten;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::builder::Builder;
use super::memory::{Features, Instance, Token};
use super::pieces::{Piece, is_blank};
use crate::error::{Error, Result};

const SHAPE: &str =
    r#"write one object a line, as in {"features": [{"w": "elm"}], "labels": ["TREE"]}"#;

#[derive(Deserialize)]
#[serde(expecting = "an object with `features` and `labels`")]
struct Line {
    features: Vec<Features>,
    labels: Option<Vec<Value>>,
    weight: Option<f64>,
    factors: Option<Vec<Factor>>,
    indicators: Option<Vec<Indicator>>,
    /// Users keep their own keys, such as an id, beside ours.
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Factor {
    nodes: Vec<u32>,
    features: Features,
}

#[derive(Deserialize)]
struct Indicator {
    nodes: Vec<u32>,
    labels: Vec<Value>,
    name: String,
}

pub(super) fn parse(piece: Piece, builder: &mut Builder) -> Result<()> {
    for line in piece.lines().filter(|line| !is_blank(line)) {
        let parsed: Line = serde_json::from_str(line).map_err(|error| {
            let message = error.to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            piece.error(
                &line[line.floor_char_boundary(error.column().saturating_sub(1))..],
                cause,
                SHAPE,
            )
        })?;
        let instance = parsed.instance(builder.purpose.needs_labels());
        instance
            .and_then(|instance| instance.add(piece.span(line), builder))
            .map_err(|error| error.at(piece.place(line)))?;
    }
    Ok(())
}

impl Line {
    /// Its labels are left out unless they are needed.
    fn instance(self, needs_labels: bool) -> Result<Instance> {
        for (slip, key) in
            [("factor", "factors"), ("indicator", "indicators"), ("weights", "weight")]
        {
            if self.others.contains_key(slip) {
                return Err(Error::input(
                    format!("unknown key `{slip}`"),
                    format!("did you mean `{key}`?"),
                ));
            }
        }
        let (count, labels) =
            (self.features.len(), self.labels.filter(|_| needs_labels).unwrap_or_default());
        if needs_labels && labels.len() != count {
            return Err(Error::input(
                format!("there are {count} node(s) but {} label(s)", labels.len()),
                "give `labels` an entry for each one in `features`, with null for an unknown label",
            ));
        }
        let token = |(node, features)| {
            let labels = match labels.get(node) {
                None | Some(Value::Null) => Vec::new(),
                Some(Value::Array(list)) if !list.is_empty() => names(list)?,
                Some(one) => vec![name(one)?],
            };
            Ok(Token { features, labels })
        };
        let mut instance: Instance =
            self.features.into_iter().enumerate().map(token).collect::<Result<_>>()?;
        instance.factors.extend(
            self.factors.into_iter().flatten().map(|factor| (factor.nodes, factor.features)),
        );
        for Indicator { name, nodes, labels } in self.indicators.into_iter().flatten() {
            instance.indicators.push((name, nodes, names(&labels)?));
        }
        Ok(instance.with_weight(self.weight.unwrap_or(1.0)))
    }
}

fn name(label: &Value) -> Result<String> {
    match label {
        Value::String(text) if !text.is_empty() => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(label.to_string()),
        _ => Err(Error::input(
            format!("`{label}` is not a label"),
            "write a name; a node may also have null for unknown, or a list of names",
        )),
    }
}

fn names(labels: &[Value]) -> Result<Vec<String>> {
    labels.iter().map(name).collect()
}

#[cfg(test)]
mod tests {
    use crate::crf::input::testing::*;

    const GRAPH: &str = r#"{"id": 7, "features": [["a"], ["b"], {}], "labels": ["X", null, ["Y", "X", "Y"]], "weight": 2, "factors": [{"nodes": [2, 0, 1], "features": {"t": 3}}, {"nodes": [1], "features": ["c"]}, {"nodes": [0, 1], "features": ["p"]}], "indicators": [{"nodes": [1, 2], "labels": ["Y", "Z"], "name": "i"}]}"#;
    const PLAIN: &str = r#"{"features": [["a"]], "labels": ["Y"]}"#;

    #[test]
    fn features_flatten_as_in_python_crfsuite() {
        let text = r#"{"features": [{"s":"x","b":true,"f":false,"n":{"k":"v","z":2},"l":["p","q"],"a":[0.5,-1],"none":null}, ["=\n,\""]], "labels": ["B-Straße", 3]}"#;
        let expected = "B-Straße: s:x b f*0 n:k:v n:z*2 l:p l:q a:0*0.5 a:1*-1; 3: =\n,\"";
        assert_eq!(read(recipe(Kind::Chain, Format::Jsonl), text), [expected]);
    }

    #[test]
    fn graphs_fill_a_layer_for_each_width() {
        let graph = "2 x X: a; : b c; Y|X:  / 0[1, 2]=Y|Z i / 2[0, 1] p / 3[2, 0, 1] t*3";
        let text = [PLAIN, GRAPH, "", PLAIN].join("\n");
        assert_eq!(read(recipe(Kind::Graph, Format::Jsonl), text), ["Y: a", graph, "Y: a"]);
    }

    #[test]
    fn held_out_data_keeps_only_what_the_model_knows() {
        let mut recipe = recipe(Kind::Graph, Format::Jsonl);
        let known = train(&mut recipe, PLAIN).unwrap().1;
        let (corpus, labels) =
            with_file("data", GRAPH, |path| recipe.read_labelled(&[path], &known)).unwrap();
        assert_eq!(corpus.layers.len(), 3);
        assert_eq!(describe(&corpus, &Vocabulary { labels, ..known }), ["2 x X: a; : ; Y|X: "]);
    }

    #[test]
    fn faults_are_located() {
        refused(recipe(Kind::Chain, Format::Jsonl), GRAPH, &["data:1:", "graph-crf"]);
        for (old, new, cause) in [
            ("[2, 0, 1]", "[3, 0, 1]", "distinct"),
            ("[2, 0, 1]", "[0, 0]", "distinct"),
            ("[2, 0, 1]", "[]", "distinct"),
            ("null, ", "", "2 label(s)"),
            ("null", "[]", "not a label"),
            ("\"Y\", \"Z\"", "\"Y\"", "indicator `i`"),
            ("\"weight\": 2", "\"weight\": -2", "zero or more"),
            ("\"t\": 3", "\"t\": NaN", "expected value"),
            ("factors", "factor", "`factors`?"),
        ] {
            let text = format!("{PLAIN}\n{}", GRAPH.replace(old, new));
            refused(recipe(Kind::Graph, Format::Jsonl), text, &["data:2:", cause]);
        }
    }
}
