//! JSON Lines: a chain or a graph a line, with features flattened as python-crfsuite does.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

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

fn add(instance: Instance, span: std::ops::Range<usize>, builder: &mut Builder) -> Result<()> {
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

/// One site's flattened features: their names end to end, and each one's end and value.
#[derive(Default)]
struct Features {
    names: String,
    items: Vec<(usize, f64)>,
}

impl Features {
    fn add(&self, layer: usize, builder: &mut Builder) {
        let mut start = 0;
        for &(end, value) in &self.items {
            builder.feature(layer, &self.names[start..end], value);
            start = end;
        }
    }
}

impl<'de> Deserialize<'de> for Features {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let mut features = Self::default();
        Flatten { features: &mut features, path: &mut String::new(), index: None }
            .deserialize(deserializer)?;
        Ok(features)
    }
}

/// Reads one value. `path` holds the keys above it, each followed by a colon, and `index` its place
/// in a list, which names anything but a string.
struct Flatten<'a> {
    features: &'a mut Features,
    path: &'a mut String,
    index: Option<usize>,
}

impl Flatten<'_> {
    fn enter(&mut self) {
        if let Some(index) = self.index {
            _ = write!(self.path, "{index}:");
        }
    }

    fn child(&mut self, index: Option<usize>) -> Flatten<'_> {
        Flatten { features: self.features, path: self.path, index }
    }
}

impl<'de> DeserializeSeed<'de> for Flatten<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(
        self,
        deserializer: D,
    ) -> std::result::Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Flatten<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("features")
    }

    fn visit_unit<E>(self) -> std::result::Result<(), E> {
        Ok(())
    }

    fn visit_bool<E: serde::de::Error>(self, value: bool) -> std::result::Result<(), E> {
        self.visit_f64(value.into())
    }

    fn visit_i64<E: serde::de::Error>(self, value: i64) -> std::result::Result<(), E> {
        self.visit_f64(value as f64)
    }

    fn visit_u64<E: serde::de::Error>(self, value: u64) -> std::result::Result<(), E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E>(mut self, value: f64) -> std::result::Result<(), E> {
        self.enter();
        self.features.names.push_str(self.path.strip_suffix(':').unwrap_or_default());
        self.features.items.push((self.features.names.len(), value));
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> std::result::Result<(), E> {
        self.features.names.extend([self.path.as_str(), text]);
        self.features.items.push((self.features.names.len(), 1.0));
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> std::result::Result<(), A::Error> {
        self.enter();
        let (length, mut index) = (self.path.len(), 0);
        while list.next_element_seed(self.child(Some(index)))?.is_some() {
            self.path.truncate(length);
            index += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<(), A::Error> {
        self.enter();
        let length = self.path.len();
        while map.next_key_seed(Key(self.path))?.is_some() {
            map.next_value_seed(self.child(None))?;
            self.path.truncate(length);
        }
        Ok(())
    }
}

/// Appends a key to the path, without allocating.
struct Key<'a>(&'a mut String);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(
        self,
        deserializer: D,
    ) -> std::result::Result<(), D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> std::result::Result<(), E> {
        self.0.extend([key, ":"]);
        Ok(())
    }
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
        assert_eq!(
            describe(&corpus, &Vocabulary { labels, ..known }),
            ["2 x X: a; : ; Y|X:  / 2[0, 1]"]
        );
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
