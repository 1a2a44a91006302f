//! Generated jobs of any size, in each input format.

use std::fmt::Write;

use markov_trainer::{Instance, Token};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::json;

const LABELS: usize = 7;
const SENTENCE: usize = 12;
pub const RULES: &str = "Knows(person, person)\nAge(person, band)\nBuys(person)\nRich(person)\n\
    Buys(x)\nRich(x)\nAge(x, +b) => Rich(x)\nRich(x) => Buys(x)\nKnows(x, y) ^ Buys(x) => Buys(y)\n";
const TABLES: &str = "[tables.people]\nAge = ['id', 'age']\nBuys = { arguments = ['id'], truth = 'buys' }\n\
    Rich = { arguments = ['id'], truth = 'rich' }\n[tables.knows]\nKnows = ['from', 'to']\n";

/// Files by name. `job.toml` trains on `train`, and `new` is to be predicted.
pub struct Files {
    pub files: Vec<(String, String)>,
    pub train: String,
    pub new: String,
}

fn random() -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(1)
}

/// Words with a long tail of rare ones, each of which usually has one label.
fn words(count: usize) -> Vec<(String, String)> {
    let mut random = random();
    let word = |_| {
        let rank = (count as f64).powf(random.random()) as usize;
        let label = if random.random_bool(0.8) { rank } else { random.random_range(0..LABELS) };
        (format!("w{rank:x}"), format!("L{}", label % LABELS))
    };
    (0..count).map(word).collect()
}

fn features(sentence: &[(String, String)], at: usize) -> [String; 4] {
    let word = |at: usize| sentence.get(at).map_or("", |token| &token.0);
    let (before, own, after) = (word(at.wrapping_sub(1)), word(at), word(at + 1));
    [
        format!("w={own}"),
        format!("before={before}"),
        format!("after={after}"),
        format!("pair={before}|{own}"),
    ]
}

pub fn instances(tokens: usize) -> Vec<Instance> {
    let instance = |sentence: &[(String, String)]| {
        (0..sentence.len())
            .map(|at| Token::new(features(sentence, at)).with_label(&sentence[at].1))
            .collect()
    };
    words(tokens).chunks(SENTENCE).map(instance).collect()
}

fn field(kind: &str, format: &str, text: String, settings: &str) -> Files {
    let name = format!("data.{format}");
    let job = format!("model.kind = '{kind}'\ndata.train = '{name}'\n{settings}");
    Files {
        files: vec![("job.toml".into(), job), (name.clone(), text)],
        train: name.clone(),
        new: name,
    }
}

pub fn sequences(kind: &str, format: &str, tokens: usize) -> Files {
    let mut text =
        String::from(if format == "csv" { "id,label,w,before,after,pair\n" } else { "" });
    for (number, sentence) in words(tokens).chunks(SENTENCE).enumerate() {
        let all = Vec::from_iter((0..sentence.len()).map(|at| features(sentence, at)));
        for (at, ((word, label), features)) in sentence.iter().zip(&all).enumerate() {
            _ = match format {
                "txt" => writeln!(text, "{word} {label}"),
                "conllu" => writeln!(text, "{}\t{word}\t_\t{label}\t_\t_\t_\t_\t_\t_", at + 1),
                "crfsuite" => writeln!(text, "{label}\t{}", features.join("\t")),
                "csv" => writeln!(text, "{number},{label},{}", features.join(",")),
                _ => Ok(()),
            };
        }
        let labels = Vec::from_iter(sentence.iter().map(|token| &token.1));
        text += &match format {
            "jsonl" => format!("{}\n", json!({"features": all, "labels": labels})),
            "csv" => String::new(),
            _ => "\n".into(),
        };
    }
    field(
        kind,
        format,
        text,
        if format == "csv" { "data.sequence = 'id'\ndata.categorical = true" } else { "" },
    )
}

/// Twenty columns of numbers, and three classes.
pub fn rows(count: usize) -> Files {
    let (mut random, mut text) =
        (random(), String::from_iter((0..20).map(|column| format!("x{column},"))) + "label\n");
    for _ in 0..count {
        let class = random.random_range(0..3);
        text.extend((0..20).map(|column| {
            format!("{:.3},", random.random::<f64>() + 0.2 * f64::from(column % 3 == class))
        }));
        _ = writeln!(text, "c{class}");
    }
    field("logistic", "csv", text, "")
}

/// Noisy square pictures of three bands, as grids.
pub fn grids(side: usize, nodes: usize, method: &str) -> Files {
    let (mut random, mut text) = (random(), String::new());
    for _ in 0..nodes.div_ceil(side * side) {
        let labels = Vec::from_iter(
            (0..side * side).map(|node| (node / side + random.random_range(0..2)) * 3 / (side + 1)),
        );
        let features = Vec::from_iter(labels.iter().map(|&label| json!({"bias": 1, "grey": label as f64 + f64::from(random.random_range(-15..15)) / 10.0})));
        let beside = (0..side * side).filter(|node| node % side > 0).map(|node| [node - 1, node]);
        let pairs = beside.chain((side..side * side).map(|node| [node - side, node]));
        let factors =
            Vec::from_iter(pairs.map(|nodes| json!({"nodes": nodes, "features": ["near"]})));
        _ = writeln!(
            text,
            "{}",
            json!({"features": features, "labels": labels, "factors": factors})
        );
    }
    field("graph-crf", "jsonl", text, &format!("inference.method = '{method}'"))
}

/// People who each know two others within their circle. Small circles are solved exactly.
pub fn people(count: usize, circle: usize, as_tables: bool) -> Files {
    let (mut random, circle) = (random(), circle.min(count));
    let [mut evidence, mut labels, mut knows, mut known, mut unknown] =
        ["", "", "from,to\n", "id,age,rich,buys\n", "id,age\n"].map(String::from);
    for person in 0..count {
        let age = random.random_range(0..5);
        let is_rich = random.random_bool(0.1 + 0.1 * f64::from(age));
        let buys = random.random_bool(if is_rich { 0.7 } else { 0.3 });
        _ = (
            writeln!(known, "P{person},A{age},{is_rich},{buys}"),
            writeln!(unknown, "P{person},A{age}"),
        );
        _ = writeln!(evidence, "Age(P{person}, A{age})");
        labels.extend(
            [("Rich", is_rich), ("Buys", buys)]
                .iter()
                .filter(|atom| atom.1)
                .map(|atom| format!("{}(P{person})\n", atom.0)),
        );
        for _ in 0..2 {
            let other = (person / circle * circle + random.random_range(0..circle)) % count;
            _ = (
                writeln!(knows, "P{person},P{other}"),
                writeln!(evidence, "Knows(P{person}, P{other})"),
            );
        }
    }
    let (train, new) = if as_tables { ("train", "new") } else { ("train.db", "new.db") };
    let job = format!(
        "model = {{ kind = 'mln', rules = 'rules.mln', query = ['Buys', 'Rich'] }}\ndata.train = '{train}'\n"
    );
    let mut files =
        vec![("rules.mln", RULES.into()), ("job.toml", job + if as_tables { TABLES } else { "" })];
    files.extend(match as_tables {
        true => vec![
            ("train/people.csv", known),
            ("train/knows.csv", knows.clone()),
            ("new/people.csv", unknown),
            ("new/knows.csv", knows),
        ],
        false => vec![(train, evidence.clone() + &labels), (new, evidence)],
    });
    Files {
        files: files.into_iter().map(|(name, text)| (name.into(), text)).collect(),
        train: train.into(),
        new: new.into(),
    }
}
