//! UW-CSE: both samplers, the most probable world, and both objectives.

use std::collections::HashMap;

use markov_trainer::{Inference, MarkovLogic, Method, Prediction, Source};

use crate::{Bench, Result, compare, median};

const AREAS: [&str; 4] = ["graphics", "language", "systems", "theory"];
/// By default Alchemy runs 10 chains, for 100 sweeps of burn-in and 1,000 more. MC-SAT has one chain.
const ALCHEMY_STEPS: f64 = 1100.0;
const ALCHEMY_CHAINS: f64 = 10.0;

fn data(name: &str) -> String {
    crate::data(&format!("uwcse/{name}"))
}

pub fn run(bench: &Bench) -> Result<()> {
    inference(bench)?;
    learning(bench)?;
    objective(bench)
}

/// The seconds that `infer` says it sampled for.
fn sampling_seconds(log: &str) -> Result<f64> {
    let rest = log.split_once("Time-Results:").and_then(|(_, rest)| rest.split_once("Run"));
    Ok(rest
        .ok_or("Alchemy printed no sampling time")?
        .1
        .split_whitespace()
        .next()
        .unwrap_or_default()
        .parse()?)
}

fn inference(bench: &Bench) -> Result<()> {
    let (rules, evidence_file) = (data("alchemy-learned.mln"), data("ai-evidence.db"));
    let arguments = ["-i", &rules, "-e", &evidence_file, "-q", "advisedBy", "-r", "theirs.txt"];
    let theirs = bench.theirs("infer", &[&["-p"], &arguments[..]].concat())?;
    let ours =
        bench.ours(&["predict", "--model", &rules, "--query", "advisedBy", &evidence_file])?;
    compare("predict, seconds", ours, theirs.as_ref().map(|run| run.0), false);

    let (model, evidence) = (
        MarkovLogic::from_rules(&Source::read(&rules)?, &["advisedBy"])?,
        [Source::read(&evidence_file)?],
    );
    let predict = |method, samples, seed| {
        model.predict(&evidence, &Inference { method, samples, seed }, &|_| {})
    };
    let reference: HashMap<_, _> =
        predict(Method::Gibbs, 4_000_000, 1)?.atoms.into_iter().collect();
    let error = |pairs: Vec<(String, f64)>| {
        let squares =
            pairs.iter().map(|(atom, chance)| (chance - reference[atom].probability).powi(2));
        (squares.sum::<f64>() / pairs.len() as f64).sqrt()
    };
    let their_error =
        theirs.as_ref().map(|_| bench.their_results("theirs.txt").map(error)).transpose()?;
    let ours = |method, samples| -> Result<f64> {
        let atoms = predict(method, samples, 0)?.atoms.into_iter();
        Ok(1e3 * error(atoms.map(|(atom, estimate)| (atom, estimate.probability)).collect()))
    };
    compare(
        "predict, RMS error x 1000",
        ours(Method::Auto, 10_000)?,
        their_error.map(|error| 1e3 * error),
        false,
    );

    let atoms = reference.len() as f64;
    let their_seconds = theirs.map(|(_, log)| sampling_seconds(&log)).transpose()?;
    let their_rate =
        their_seconds.map(|seconds| atoms * ALCHEMY_CHAINS * ALCHEMY_STEPS / seconds / 1e6);
    let rate = |threads, method, work: fn(&Prediction) -> u64| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        median(|| {
            let prediction = pool.install(|| predict(method, 100_000, 0))?;
            Ok(work(&prediction) as f64 / prediction.inference_time.as_secs_f64())
        })
    };
    let gibbs = |threads| rate(threads, Method::Gibbs, |found| found.updates);
    let (one, two) = (gibbs(1)? / 1e6, gibbs(2)? / 1e6);
    compare("Gibbs, million updates/s, 1 thread", one, their_rate, true);
    compare("Gibbs, million updates/s, 2 threads", two, their_rate, true);
    println!("    two threads over one: {:.2}x", two / one);

    // A step of ours counts only once a move has been tried from every atom of one chain.
    let theirs = bench.theirs("infer", &[&["-ms"], &arguments[..]].concat())?;
    let their_seconds = theirs.as_ref().map(|(_, log)| sampling_seconds(log)).transpose()?;
    let steps = rate(2, Method::McSat, |found| found.moves)? / atoms;
    compare(
        "MC-SAT, steps/s, 2 threads",
        steps,
        their_seconds.map(|seconds| ALCHEMY_STEPS / seconds),
        true,
    );
    let their_error = theirs.map(|_| bench.their_results("theirs.txt").map(error)).transpose()?;
    compare(
        "MC-SAT, RMS error x 1000",
        ours(Method::McSat, 10_000)?,
        their_error.map(|error| 1e3 * error),
        false,
    );

    let theirs = bench.theirs("infer", &[&["-a"], &arguments[..]].concat())?;
    let ours = bench.ours(&[
        "predict",
        "--map",
        "--model",
        &rules,
        "--query",
        "advisedBy",
        &evidence_file,
    ])?;
    compare("most probable world, seconds", ours, theirs.map(|run| run.0), false);
    Ok(())
}

fn learning(bench: &Bench) -> Result<()> {
    let files = AREAS.map(|area| data(&format!("{area}.db")));
    let arguments = [
        "-g",
        "-i",
        &data("uw-noexist.mln"),
        "-t",
        &files.join(","),
        "-ne",
        "advisedBy",
        "-o",
        "theirs.mln",
    ];
    let theirs = bench.theirs("learnwts", &arguments)?.map(|run| run.0);
    if theirs.is_some() {
        println!("Alchemy's pseudo-likelihood weights");
        score(bench, "theirs.mln")?;
    }
    let one_world = [&format!("data.train=[{files:?}]"), "train.objective=pseudo-likelihood"];
    for (name, settings) in
        [("pseudo-likelihood, seconds", &one_world[..]), ("likelihood, seconds", &[])]
    {
        compare(name, bench.train("uwcse", settings)?, theirs, false);
        score(bench, "run/learned.mln")?;
    }
    Ok(())
}

/// Under Alchemy's semantics, both programs minimise the same function.
fn objective(bench: &Bench) -> Result<()> {
    let (rules, world) = (data("uw.mln"), data("systems.db"));
    let theirs = bench.theirs(
        "learnwts",
        &["-g", "-i", &rules, "-t", &world, "-ne", "advisedBy", "-o", "theirs.mln"],
    )?;
    let their_value = theirs.map(|(_, log)| -> Result<f64> {
        let (_, rest) =
            log.rsplit_once("pseudo-log-likelihood = ").ok_or("Alchemy printed no objective")?;
        Ok(-1e3 * rest.split_whitespace().next().unwrap_or_default().parse::<f64>()?)
    });
    let settings = [
        &format!("model.rules={rules}"),
        &format!("data.train={world}"),
        "model.semantics=alchemy",
        "train.objective=pseudo-likelihood",
    ];
    bench.train("uwcse", &settings)?;
    let ours = bench.summary()?["objective"].as_f64().ok_or("the summary has no objective")?;
    compare("its own objective on one area x 1000", 1e3 * ours, their_value.transpose()?, false);

    // Alchemy must be able to use what we learn.
    let arguments = [
        "-p",
        "-i",
        "run/learned.mln",
        "-e",
        &data("ai-evidence.db"),
        "-q",
        "advisedBy",
        "-r",
        "loaded.txt",
        "-maxSteps",
        "10",
        "-burnMaxSteps",
        "10",
    ];
    if bench.theirs("infer", &arguments)?.is_some() {
        println!(
            "    Alchemy predicts {} atoms with our learned.mln",
            bench.their_results("loaded.txt")?.len()
        );
    }
    Ok(())
}

fn score(bench: &Bench, rules: &str) -> Result<()> {
    bench.score(rules, &["advisedBy"], Default::default(), &data("ai.db"))
}
