//! WebKB, with thousands of weights, and Cora, with transitivity rules.

use markov_trainer::Targets;

use crate::{Bench, Result, compare, data};

const SAME: [&str; 4] = ["SameBib", "SameAuthor", "SameTitle", "SameVenue"];

pub fn webkb(bench: &Bench) -> Result<()> {
    let [rules, train, test] =
        ["webkb.mln", "wisconsin.db", "texas.db"].map(|name| data(&format!("webkb/{name}")));
    let arguments =
        ["-d", "-i", &rules, "-t", &train, "-ne", "Topic", "-noAddUnitClauses", "-o", "theirs.mln"];
    let theirs = bench.theirs("learnwts", &arguments)?.map(|run| run.0);
    compare("likelihood, seconds", bench.train("webkb", &[])?, theirs, false);
    for rules in ["run/learned.mln"].into_iter().chain(theirs.map(|_| "theirs.mln")) {
        bench.score(rules, &["Topic"], Targets::All, &test)?;
    }

    let [rules, evidence] =
        ["out.mln", "test.db"].map(|name| data(&format!("webkb-weighted/hypertext-class-{name}")));
    let theirs = bench.theirs(
        "infer",
        &["-ms", "-i", &rules, "-e", &evidence, "-q", "Topic", "-r", "theirs.txt"],
    )?;
    let ours = bench.ours(&["predict", "--model", &rules, "--query", "Topic", &evidence])?;
    compare("predict, seconds", ours, theirs.map(|run| run.0), false);
    Ok(())
}

pub fn cora(bench: &Bench) -> Result<()> {
    let cora = |name: &str| data(&format!("cora/{name}"));
    let (rules, train, test, query) =
        (cora("er-tied.mln"), cora("fold2.db"), cora("fold1.db"), SAME.join(","));
    let objectives: [(_, &[&str]); 2] = [
        ("pseudo-likelihood", &["-g"]),
        ("likelihood", &["-d", "-queryEvidence", "-dMaxSec", "100"]),
    ];
    for (objective, flags) in objectives {
        let arguments =
            [flags, &["-i", &rules, "-t", &train, "-ne", &query, "-o", "theirs.mln"]].concat();
        let theirs = bench.theirs("learnwts", &arguments)?.map(|run| run.0);
        let ours = bench.train("cora", &[&format!("train.objective={objective}")])?;
        compare(&format!("{objective}, seconds"), ours, theirs, false);
        println!("    stopped with: {}", bench.summary()?["stop_reason"]);
        for rules in ["run/learned.mln"].into_iter().chain(theirs.map(|_| "theirs.mln")) {
            bench.score(rules, &SAME, Targets::Listed, &test)?;
        }
    }

    let rules = cora("alchemy-learned.mln");
    let arguments =
        ["-ms", "-i", &rules, "-e", &test, "-q", &query, "-queryEvidence", "-r", "theirs.txt"];
    let theirs = bench.theirs("infer", &arguments)?.map(|run| run.0);
    let predict = ["predict", "--model", &rules, "--query", &query];
    let ours = bench.ours(&[&predict[..], &["--targets", "listed", &test]].concat())?;
    compare("predict the listed pairs, seconds", ours, theirs, false);
    let ours = bench.ours(&[&predict[..], &[&cora("fold1-evidence.db")]].concat())?;
    compare("predict all pairs, seconds", ours, None, false);
    Ok(())
}
