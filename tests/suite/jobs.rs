//! A small job of every kind, for tests that must hold whatever the model and the optimiser.

use std::fmt::Write;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::support::{Folder, in_repository};

pub struct Case {
    pub name: &'static str,
    pub folder: Folder,
    pub settings: Vec<String>,
    pub is_sampled: bool,
}

impl Case {
    /// As arguments of the binary.
    pub fn arguments(&self) -> String {
        self.settings
            .iter()
            .fold("--config job.toml".into(), |text, setting| text + " --set " + setting)
    }

    pub fn job(&self, more: &[&str]) -> markov_trainer::Job {
        let settings = self.settings.iter().map(String::as_str).chain(more.iter().copied());
        self.folder.job(&Vec::from_iter(settings))
    }
}

/// A job of `configs/`, in a folder of its own.
fn example(name: &str) -> Folder {
    let text = std::fs::read_to_string(in_repository(&format!("configs/{name}.toml"))).unwrap();
    let folder = Folder::new();
    folder.write(
        "job.toml",
        format!("output = 'run'\n{}", text.replace("../datasets", &in_repository("datasets"))),
    );
    folder
}

/// Four worlds of friends and smokers. `words` further rules give each of that many words a weight.
fn towns(words: usize) -> Folder {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(11);
    let template = if words > 0 { "Says(x,+w) => Smokes(x)" } else { "" };
    let rules = format!(
        "Friends(person,person)\nSays(person,word)\nSmokes(person)\nSmokes(x)\nFriends(x,y) => (Smokes(x) <=> Smokes(y))\n{template}"
    );
    let folder = Folder::with_job(&rules, "");
    for town in 0..4 {
        let mut facts = String::new();
        for person in 0..40 {
            let sign = if random.random_bool(if person / 10 % 2 == 0 { 0.7 } else { 0.2 }) {
                ""
            } else {
                "!"
            };
            _ = writeln!(
                facts,
                "{sign}Smokes({person}) Friends({person},{})",
                person / 10 * 10 + random.random_range(0..10)
            );
            (0..words / 20).for_each(|_| {
                _ = writeln!(facts, "Says({person},{})", random.random_range(0..words))
            });
        }
        folder.write(&format!("{town}.db"), facts);
    }
    folder.edit_job("'train.db'", "['0.db', '1.db', '2.db', '3.db']");
    folder.edit_job("[data]", "query = 'Smokes'\n[data]");
    folder
}

/// As in real tagging, features overlap: each token has the classes of three neighbours, singly and
/// in pairs, and a word that implies its class.
pub fn overlapping(tokens: usize) -> Folder {
    let (mut random, mut text) = (Xoshiro256PlusPlus::seed_from_u64(5), String::new());
    let classes = Vec::from_iter((0..tokens + 2).map(|_| 9f64.powf(random.random()) as usize));
    for (at, &[before, own, after]) in classes.array_windows().enumerate() {
        let label = if random.random_bool(0.9) { before / 2 + own + after / 3 } else { at } % 5;
        let word = 400f64.powf(random.random()) as usize;
        _ = writeln!(
            text,
            "L{label}\tb{before}\to{own}\ta{after}\tl{before}{own}\tr{own}{after}\tw{own}.{word}"
        );
        text += if at % 15 == 14 { "\n" } else { "" };
    }
    Folder::with_crf("chain-crf", "train.crfsuite", &text)
}

/// Groups whose members are all the same as each other, which transitivity then holds in place.
pub fn partitions() -> Folder {
    let mut facts = String::new();
    for (one, other) in (0..24).flat_map(|one| (0..24).map(move |other| (one, other))) {
        let is_same = one / 8 == other / 8;
        if is_same {
            _ = writeln!(facts, "Same({one},{other})");
        }
        if is_same != ((one * 7 + other * 11) % 10 == 0) {
            _ = writeln!(facts, "Alike({one},{other})");
        }
    }
    let rules = "Alike(id,id)\nSame(id,id)\nSame(x,y)\nAlike(x,y) => Same(x,y)\n3. Same(x,y) ^ Same(y,z) => Same(x,z)";
    let folder = Folder::with_job(rules, &facts);
    folder.edit_job("[data]", "query = 'Same'\n[data]");
    folder
}

pub fn case(name: &'static str) -> Case {
    const SAMPLED: &str = "inference.method=gibbs";
    let (folder, settings): (_, &[&str]) = match name {
        "chain by L-BFGS" => (example("words"), &[]),
        "chain with a core" => (overlapping(10_500), &[]),
        "chain by OWL-QN" => (example("words"), &["train.l1=0.5", "train.tolerance=1e-7"]),
        "chain by SGD" => {
            (example("words"), &["train.optimizer=sgd", "train.l1=0.1", "train.max_iterations=25"])
        }
        "chain by AdaGrad" => {
            (example("words"), &["train.optimizer=adagrad", "train.max_iterations=12"])
        }
        "logistic model" => (example("exams"), &[]),
        "exact graphs" => (example("horizons"), &["train.max_iterations=20"]),
        "sampled graphs" => {
            (example("horizons"), &[SAMPLED, "train.max_iterations=8", "data.test=[]"])
        }
        "exact network" => (towns(0), &[]),
        "exact network by Newton" => (towns(400), &["train.optimizer=newton"]),
        "network by pseudo-likelihood" => (towns(400), &["train.objective=pseudo-likelihood"]),
        "network by SGD" => {
            (towns(0), &["train.optimizer=sgd", "train.batch_size=2", "train.max_iterations=12"])
        }
        "sampled network" => (towns(0), &[SAMPLED, "train.init=init.csv"]),
        "sampled network by MC-SAT" => {
            (towns(0), &["inference.method=mc-sat", "train.init=init.csv"])
        }
        "sampled network by L-BFGS" => {
            (towns(0), &[SAMPLED, "train.optimizer=lbfgs", "train.init=init.csv"])
        }
        "sampled network by SGD" => {
            (towns(0), &[SAMPLED, "train.optimizer=sgd", "train.max_iterations=8"])
        }
        "sampled network of many weights" => (towns(400), &[SAMPLED]),
        "one sampled world" => (example("compare"), &[SAMPLED]),
        "one exact world" => (example("compare"), &[]),
        _ => panic!("there is no case `{name}`"),
    };
    // Far from the optimum, so that there are steps to interrupt.
    folder.write("init.csv", "rule,weight\nSmokes(x),9");
    let locate = |setting: &&str| {
        setting.replace("init.csv", &folder.path("init.csv").display().to_string())
    };
    Case {
        name,
        settings: settings.iter().map(locate).collect(),
        is_sampled: name.contains("sampled"),
        folder,
    }
}

pub fn cases() -> impl Iterator<Item = Case> {
    let names = [
        "chain by L-BFGS",
        "chain with a core",
        "chain by OWL-QN",
        "chain by SGD",
        "chain by AdaGrad",
        "logistic model",
        "exact graphs",
        "sampled graphs",
        "exact network",
        "exact network by Newton",
        "network by pseudo-likelihood",
        "network by SGD",
        "sampled network",
        "sampled network by MC-SAT",
        "sampled network by L-BFGS",
        "sampled network by SGD",
        "sampled network of many weights",
        "one sampled world",
        "one exact world",
    ];
    names.into_iter().map(case)
}
