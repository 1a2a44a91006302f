//! Grounding, enumeration and both samplers, through the library, on inputs in this repository.

use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use markov_trainer::{Inference, MarkovLogic, Method, Source};

fn model(rules: &str, query: &[&str]) -> MarkovLogic {
    MarkovLogic::from_rules(&Source::new("rules.mln", rules), query).unwrap()
}

/// The generated town, with its labels removed.
fn town(file: &str) -> (MarkovLogic, [Source; 1]) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/datasets/social");
    let query = ["Smokes", "Cancer"];
    let model =
        MarkovLogic::from_rules(&Source::read(format!("{folder}/truth.mln")).unwrap(), &query)
            .unwrap();
    let compressed = std::fs::File::open(format!("{folder}/{file}")).unwrap();
    let facts = std::io::read_to_string(flate2::read::GzDecoder::new(compressed)).unwrap();
    let is_evidence = |line: &&str| !query.iter().any(|name| line.starts_with(name));
    (
        model,
        [Source::new(file, facts.split_inclusive('\n').filter(is_evidence).collect::<String>())],
    )
}

/// Everyone chooses among the same people: few atoms, each in many clauses.
fn rivals(people: usize, exclusion: &str) -> (MarkovLogic, [Source; 1]) {
    let rules = format!(
        "person = {{1, ..., {people}}}\nChooses(person,person)\n-3 Chooses(x,y)\n{exclusion}"
    );
    (model(&rules, &["Chooses"]), [Source::new("none.db", "")])
}

fn grounding(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("grounding, in ground clauses");
    let transitivity = rivals(100, "0.1 Chooses(x,y) ^ Chooses(y,z) => Chooses(x,z)");
    for (name, (model, evidence)) in
        [("town, with reading", town("train.db.gz")), ("transitivity", transitivity)]
    {
        let ground = || model.layout(&evidence, &Inference::default()).unwrap();
        group.throughput(Throughput::Elements(ground().ground_clauses as u64));
        group.bench_function(name, |bencher| bencher.iter(ground));
    }
}

fn enumeration(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("enumeration, in worlds");
    let inference = Inference { method: Method::Enumerate, ..Inference::default() };
    // The Friends(x,x) atoms drop out, which leaves one component of n^2 + n atoms.
    for people in [4, 5] {
        let rules = format!(
            "person = {{1, ..., {people}}}\nSmokes(person)\nCancer(person)\nFriends(person,person)\n\
             1.5 Smokes(x) => Cancer(x)\n1.1 Friends(x,y) => (Smokes(x) <=> Smokes(y))"
        );
        let (model, atoms) =
            (model(&rules, &["Smokes", "Cancer", "Friends"]), people * people + people);
        group.throughput(Throughput::Elements(1 << atoms));
        group.bench_function(format!("{atoms} atoms"), |bencher| {
            bencher.iter(|| model.expectations(&[], &inference, &|_| {}).unwrap());
        });
    }
}

fn samplers(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("sampling, in atom updates");
    let exclusion = "Chooses(x,y) ^ Chooses(x,z) => y = z";
    for (name, method, (model, evidence)) in [
        ("gibbs, sparse", Method::Gibbs, town("test.db.gz")),
        ("gibbs, dense", Method::Gibbs, rivals(70, &format!("0.5 {exclusion}"))),
        ("mc-sat, sparse", Method::McSat, town("test.db.gz")),
        ("mc-sat, hard rules", Method::McSat, rivals(40, &format!("{exclusion}."))),
    ] {
        let inference = Inference { method, ..Inference::default() };
        let predict = || model.predict(&evidence, &inference, &|_| {}).unwrap();
        group.throughput(Throughput::Elements(predict().updates));
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|runs| (0..runs).map(|_| predict().inference_time).sum());
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
    targets = grounding, enumeration, samplers
}
criterion_main!(benches);
