//! Fuzzes the readers and loaders through the public API. `FUZZ_TARGET` names the target.

#![no_main]

mod scratch;
mod stored;
mod text;

use std::sync::LazyLock;
use std::{env, fs};

use libfuzzer_sys::fuzz_target;

/// Inputs to start from, and what to do with an input. Any error is a right answer.
struct Target {
    seeds: Vec<Vec<u8>>,
    run: Box<dyn Fn(&[u8]) + Send + Sync>,
}

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    // One thread makes an input's coverage repeatable.
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let target = match env::var("FUZZ_TARGET").as_deref() {
        Ok("rules") => text::logic(&["rules.mln", "smokers.mln"]),
        Ok("facts") => text::logic(&["facts.db", "train.db"]),
        Ok("table") => text::table(),
        Ok("columns") => text::sequences(&["data.txt"]),
        Ok("crfsuite") => text::sequences(&["data.crfsuite"]),
        Ok("conllu") => text::sequences(&["data.conllu"]),
        Ok("csv") => text::sequences(&["data.csv"]),
        Ok("jsonl") => text::sequences(&["chain.jsonl", "graph.jsonl"]),
        Ok("template") => text::template(),
        Ok("weights") => text::weights(),
        Ok("job") => text::job(),
        Ok("model") => stored::model(),
        Ok("crfsuite-model") => stored::crfsuite_model(),
        Ok("checkpoint") => stored::checkpoint(),
        _ => panic!("set FUZZ_TARGET to a target that fuzz/README.md lists"),
    };
    if let Ok(corpus) = env::var("FUZZ_SEEDS") {
        for (number, seed) in target.seeds.iter().enumerate() {
            fs::write(format!("{corpus}/seed-{number}"), seed).unwrap();
        }
    }
    target
});

fuzz_target!(init: LazyLock::force(&TARGET), |input: &[u8]| (TARGET.run)(input));
