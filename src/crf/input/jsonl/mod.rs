//! JSON Lines: a chain or a graph a line.

mod flatten;

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use self::flatten::Features;
use super::builder::Builder;
use super::format::Kind;
use super::pieces::{Piece, is_blank};
use crate::crf::corpus::NODES;
use crate::error::{Error, Result};

/// With two labels, a wider factor has more joint labellings than 32 bits can number.
const WIDEST_FACTOR: usize = 31;
const SHAPE: &str =
    r#"write one object a line, as in {"features": [{"w": "elm"}], "labels": ["TREE"]}"#;

#[derive(Deserialize)]
#[serde(expecting = "an object with `features` and `labels`")]
struct Instance {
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
        let instance = serde_json::from_str(line).map_err(|error| {
            let message = error.to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            piece.error(
                &line[line.floor_char_boundary(error.column().saturating_sub(1))..],
                cause,
                SHAPE,
            )
        })?;
        add(instance, piece.span(line), builder).map_err(|error| error.at(piece.place(line)))?;
    }
    Ok(())
}

fn add(instance: Instance, span: Range<usize>, builder: &mut Builder) -> Result<()> {
    instance.check(builder)?;
    let mut factors = instance.factors.unwrap_or_default();
    let mut singles: Vec<_> = factors.extract_if(.., |factor| factor.nodes.len() == 1).collect();
    singles.sort_by_key(|factor| factor.nodes[0]);
    let mut singles = singles.iter().peekable();
    let labels = instance.labels.filter(|_| builder.purpose.needs_labels()).unwrap_or_default();

    for (node, features) in instance.features.iter().enumerate() {
        features.add(NODES, builder);
        while let Some(factor) = singles.next_if(|factor| factor.nodes[0] as usize == node) {
            factor.features.add(NODES, builder);
        }
        let allowed = match labels.get(node) {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(list)) if !list.is_empty() => names(list)?,
            Some(one) => vec![name(one)?],
        };
        builder.end_node(span.clone(), allowed)?;
    }
    for Factor { nodes, features } in &factors {
        if builder.admits(nodes.len()) {
            features.add(nodes.len(), builder);
            builder.end_factor(nodes.len(), nodes)?;
        }
    }
    for indicator in instance.indicators.iter().flatten() {
        builder.indicator(&indicator.name, &indicator.nodes, &names(&indicator.labels)?)?;
    }
    builder.end_instance(instance.weight.unwrap_or(1.0));
    Ok(())
}

impl Instance {
    fn check(&self, builder: &Builder) -> Result<()> {
        let refuse = |cause: String, remedy: &str| Err(Error::input(cause, remedy));
        let count = self.features.len();
        for (slip, key) in
            [("factor", "factors"), ("indicator", "indicators"), ("weights", "weight")]
        {
            if self.others.contains_key(slip) {
                return refuse(format!("unknown key `{slip}`"), &format!("did you mean `{key}`?"));
            }
        }
        let labels = self.labels.as_ref().map_or(0, Vec::len);
        if builder.purpose.needs_labels() && labels != count {
            let remedy =
                "give `labels` an entry for each one in `features`, with null for an unknown label";
            return refuse(format!("there are {count} node(s) but {labels} label(s)"), remedy);
        }
        if let Some(weight) = self.weight.filter(|&weight| weight < 0.0) {
            return refuse(format!("the weight is {weight}"), "write a weight of zero or more");
        }
        let factors = self.factors.iter().flatten().map(|factor| &factor.nodes);
        let indicators = self.indicators.iter().flatten();
        for nodes in factors.clone().chain(indicators.clone().map(|indicator| &indicator.nodes)) {
            if builder.kind != Kind::Graph {
                let remedy = "train with `kind = \"graph-crf\"`, or remove them";
                return refuse("only a graph has factors and indicators".into(), remedy);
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
        match indicators
            .into_iter()
            .find(|indicator| indicator.nodes.len() != indicator.labels.len())
        {
            Some(Indicator { name, nodes, labels }) => refuse(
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
