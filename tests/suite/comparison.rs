//! Comparisons of methods, against single runs and closed forms.

use markov_trainer::Method::{self, Auto, CliqueTree, Enumerate, Gibbs, McSat, Sample};
use markov_trainer::{Accuracy, Comparison, ComparisonPlan, Job, Part, compare, gradient};
use serde_json::{Value, json};

use crate::support::{Folder, assert_close, assert_mentions, in_repository, logistic};

fn run(job: &Job, methods: &[Method], samples: &[u64], repeats: usize) -> Comparison {
    let plan = ComparisonPlan { methods: methods.into(), samples: samples.into(), repeats };
    compare(job, &plan, false, &|_| {}).unwrap()
}

/// Without a penalty, so that single runs give the gradient that is compared.
fn clubs() -> Job {
    Folder::new().load(in_repository("configs/compare.toml"), &["train.l2=0"])
}

fn accuracy(found: &Comparison, row: usize) -> &Accuracy {
    found.rows[row].accuracy.as_ref().unwrap()
}

fn root_mean_square(values: &[f64]) -> f64 {
    (values.iter().map(|value| value * value).sum::<f64>() / values.len() as f64).sqrt()
}

#[test]
fn measures_are_those_of_single_runs_with_the_same_seeds() {
    let mut job = clubs();
    let found = run(&job, &[Gibbs], &[300], 12);
    let truth = gradient(&job, false, &|_| {}).unwrap().gradient;
    let single = |&seed: &u64| {
        *job.inference_mut() = markov_trainer::Inference { method: Gibbs, samples: 300, seed };
        gradient(&job, false, &|_| {}).unwrap()
    };
    let runs = Vec::from_iter(found.rows[0].seeds.iter().map(single));
    let (mut errors, mut means, mut noises, mut covered) = (vec![], vec![], vec![], 0.0);
    for (at, exact) in truth.iter().enumerate() {
        let own = Vec::from_iter(runs.iter().map(|run| run.gradient[at] - exact));
        let mean = own.iter().sum::<f64>() / 12.0;
        means.push(mean);
        noises.push((own.iter().map(|error| (error - mean).powi(2)).sum::<f64>() / 132.0).sqrt());
        for (error, run) in own.iter().zip(&runs) {
            covered += f64::from(error.abs() <= 1.96 * run.standard_error[at]);
        }
        errors.extend(own);
    }
    let cosines = runs.iter().map(|run| {
        let product: f64 = run.gradient.iter().zip(&truth).map(|(one, other)| one * other).sum();
        product / (4.0 * root_mean_square(&run.gradient) * root_mean_square(&truth))
    });

    let (measured, cost) = (accuracy(&found, 0), found.rows[0].cost.unwrap());
    assert_close(measured.rms_error, root_mean_square(&errors), 1e-9);
    assert_close(
        measured.largest_error,
        errors.iter().fold(0.0, |most, e| e.abs().max(most)),
        1e-9,
    );
    assert_close(measured.bias.unwrap(), root_mean_square(&means), 1e-9);
    assert_close(measured.bias_from_noise.unwrap(), root_mean_square(&noises), 1e-9);
    assert_close(measured.cosine.unwrap(), cosines.sum::<f64>() / 12.0, 1e-9);
    assert_close(measured.coverage.unwrap(), covered / 48.0, 1e-9);
    let effective: f64 = runs.iter().map(|run| run.sampling.unwrap().effective_samples).sum();
    assert_close(cost.effective_samples.unwrap(), effective / 12.0, 1e-9);
    assert_eq!((cost.samples, cost.converged, found.rows[0].part), (Some(384), 12, Part::Whole));
}

#[test]
fn errors_fall_as_the_root_of_the_samples_and_intervals_cover() {
    let found = run(&clubs(), &[CliqueTree, Auto, Gibbs, McSat], &[4096, 256], 60);
    let rows = Vec::from_iter(found.rows.iter().map(|row| (row.method, row.budget)));
    assert_eq!(
        rows[..4],
        [("clique-tree", None), ("auto", None), ("gibbs", Some(256)), ("gibbs", Some(4096))]
    );
    assert!(accuracy(&found, 0).largest_error < 1e-9 && accuracy(&found, 0).coverage.is_none());
    for row in [2, 4] {
        let (few, many) = (accuracy(&found, row), accuracy(&found, row + 1));
        assert_close(few.rms_error / many.rms_error, 4.0, 1.5);
        assert_close(many.coverage.unwrap(), 0.95, 0.049);
        assert!(many.bias.unwrap() < 3.0 * many.bias_from_noise.unwrap());
    }
}

#[test]
fn trapped_chains_are_reported_with_their_bias_and_constant_entries_are_not_covered() {
    let rules = "t = {A,B,C,D,E,F,G,H}\nP(t)\nP(x) <=> P(y).\n0.25 P(x)\n1 P(x) v !P(y)\n";
    let found = run(&Folder::with_job(rules, "!P(A)").job(&[]), &[Gibbs, Sample], &[2000], 5);
    let truth = found.exact_gradient.as_ref().unwrap();
    assert_close(truth[0], 8.0 * logistic(2.0), 1e-9);
    let (stuck, sound) = (accuracy(&found, 0), accuracy(&found, 1));
    assert!(stuck.bias.unwrap() > 3.0 * stuck.bias_from_noise.unwrap(), "{stuck:?}");
    assert!(stuck.coverage.unwrap() < 0.5 && sound.rms_error < 0.1, "{stuck:?} {sound:?}");
    assert_eq!([0, 1].map(|row| found.rows[row].cost.unwrap().converged), [0, 5]);
}

/// A clique of 40 atoms that no exact method takes, and 40 atoms on their own, of which one is unknown.
fn partly_exact() -> Folder {
    let names = Vec::from_iter((0..40).map(|number| format!("C{number}"))).join(",");
    let rules = format!("t = {{{names}}}\nP(t)\nQ(t)\n0.01 P(x) => P(y)\n0.5 Q(x)\n");
    Folder::with_job(&rules, "P(C0)\nQ(C1)\nQ(C2)\n?Q(C3)\n")
}

#[test]
fn a_model_too_large_is_split_into_its_exact_part_and_the_rest() {
    let folder = partly_exact();
    let job = &folder.job(&[]);
    let alone = run(job, &[Gibbs], &[1000], 30);
    assert_eq!(accuracy(&alone, 1).against, "other repeats");
    assert!(accuracy(&alone, 1).bias.is_none() && accuracy(&alone, 1).coverage > Some(0.8));
    assert!(run(job, &[Gibbs], &[1000], 1).rows[1].accuracy.is_none());

    let found = run(job, &[CliqueTree, Gibbs, McSat], &[1000], 10);
    assert_eq!((found.size, found.exact_size, found.exact_share), (80, 40, 0.5));
    let truth = found.exact_gradient.as_ref().unwrap();
    assert_close(truth[0], 0.0, 1e-12);
    assert_close(truth[1], 39.0 * logistic(0.5) - 2.0, 1e-9);
    let parts = Vec::from_iter(found.rows.iter().map(|row| row.part));
    assert_eq!(parts, [[Part::Exact; 3], [Part::Rest; 3]].concat());
    assert!(accuracy(&found, 1).rms_error < 0.2);
    assert_mentions(found.rows[3].refusal.as_ref().unwrap(), &["P(C0)", "clique tree"]);
    let (gibbs, mc_sat) = (accuracy(&found, 4), accuracy(&found, 5));
    assert_eq!([&gibbs.against, &mc_sat.against], ["mc-sat", "gibbs"]);
    assert_close(gibbs.bias.unwrap(), mc_sat.bias.unwrap(), 1e-9);
    assert!(gibbs.disagreement.unwrap() < 3.0 && gibbs.rms_error > 0.0);
}

#[test]
fn atoms_in_no_clause_are_no_exact_part() {
    let folder = partly_exact();
    folder.write("rules.mln", folder.read("rules.mln").replace("0.5 Q(x)", ""));
    let found = run(&folder.job(&[]), &[Gibbs], &[100], 2);
    assert_eq!((found.exact_size, found.rows.len(), found.rows[0].part), (0, 1, Part::Rest));
    assert!(found.exact_gradient.is_none());
}

#[test]
fn a_graph_crf_is_split_by_instance() {
    let clique = |nodes: usize| {
        let pairs = (0..nodes).flat_map(|one| (0..one).map(move |other| [other, one]));
        json!({
            "features": vec![json!({"bias": 1}); nodes],
            "labels": Vec::from_iter((0..nodes).map(|node| ["a", "b", "b"][node % 3])),
            "factors": Vec::from_iter(pairs.map(|pair| json!({"nodes": pair, "features": {"link": 1}}))),
        })
    };
    let folder =
        Folder::with_crf("graph-crf", "both.jsonl", &format!("{}\n{}\n", clique(30), clique(6)));
    folder.write("small.jsonl", clique(6).to_string());
    folder.write("start.csv", "feature,label_1,label_2,weight\nbias,a,,0.4\nlink,a,a,0.03\n");
    let found = folder.json("gradient --config job.toml --model start.csv --methods mc-sat,clique-tree,gibbs --samples 200,3200 --repeats 8 --json");
    let small = folder.json("gradient --config job.toml --model start.csv --set data.train=small.jsonl --set train.l2=0 --json");
    assert!(small["weights"].as_array().unwrap().contains(&json!(0.4)));
    assert_eq!(
        [&found["unit"], &found["size"], &found["exact_size"]],
        [&json!("nodes"), &json!(36), &json!(6)]
    );
    let sorted = |entries: &Value| {
        let mut entries: Vec<f64> = serde_json::from_value(entries.clone()).unwrap();
        entries.sort_by(f64::total_cmp);
        entries
    };
    for (one, other) in sorted(&found["exact_gradient"]).into_iter().zip(sorted(&small["gradient"]))
    {
        assert_close(one, other, 1e-9);
    }
    let rows = &found["rows"];
    assert_mentions(rows[0]["refusal"].as_str().unwrap(), &["MC-SAT"]);
    assert_mentions(rows[5]["refusal"].as_str().unwrap(), &["30 nodes"]);
    assert_eq!(rows[3]["cost"]["converged"], 8);
    let error = |row: usize| rows[row]["accuracy"]["rms_error"].as_f64().unwrap();
    assert!(error(1) < 1e-9 && error(3) < error(2) / 2.0 && error(7) < error(6) / 2.0);
}

#[test]
fn the_command_prints_a_table_and_writes_files_that_do_not_depend_on_the_threads() {
    let folder = partly_exact();
    let command = "gradient --config job.toml --methods enumerate,gibbs,sample --samples 100,1000 --repeats 3";
    let (table, progress) = folder.run(&format!("{command} --threads 1 --output one"), 0);
    assert_mentions(&table, &["40 of 80 atoms (50.0%)", "1,024", "3/3", "cannot: P(C0)"]);
    assert_mentions(&progress, &["gibbs with 1000 samples, on the rest"]);
    let untimed = |mut found: Value| {
        found["preparation_seconds"].take();
        for row in found["rows"].as_array_mut().unwrap() {
            for key in ["seconds", "setup_seconds", "effective_samples_per_second"] {
                row["cost"][key].take();
            }
        }
        found
    };
    let saved = untimed(serde_json::from_str(&folder.read("one/comparison.json")).unwrap());
    assert_eq!(saved, untimed(folder.json(&format!("{command} --threads 3 --json"))));
    assert_ne!(saved, untimed(folder.json(&format!("{command} --set seed=1 --json"))));
    assert!(!folder.path("run").exists());

    let mut reader = csv::Reader::from_path(folder.path("one/comparison.csv")).unwrap();
    let column = reader.headers().unwrap().iter().position(|name| name == "rms_error").unwrap();
    let errors = Vec::from_iter(reader.records().map(|row| row.unwrap()[column].parse().ok()));
    let rows = saved["rows"].as_array().unwrap().iter();
    assert_eq!(errors, Vec::from_iter(rows.map(|row| row["accuracy"]["rms_error"].as_f64())));
    for name in ["samples", "seconds"] {
        let svg = folder.read(&format!("one/error-by-{name}.svg"));
        assert_mentions(&svg, &["gibbs, exact part", "sample, the rest", "1/sqrt(n)"]);
        assert_eq!(svg.matches("<circle").count(), 8);
    }
}

#[test]
fn exact_methods_alone_still_give_plots() {
    let folder = Folder::smokers();
    folder.run("gradient --config job.toml --methods enumerate,clique-tree --output out", 0);
    assert_mentions(&folder.read("out/error-by-seconds.svg"), &["enumerate", "clique-tree"]);
}

#[test]
fn jobs_with_nothing_to_sample_and_faulty_jobs_are_refused() {
    let command = "gradient --config job.toml --repeats 2";
    let pseudo = format!("{command} --set train.objective=pseudo-likelihood");
    assert_mentions(&Folder::smokers().run(&pseudo, 2).1, &["always exact", "train.objective"]);
    let chain = Folder::with_crf("chain-crf", "words.txt", "a X\nb Y\n");
    assert_mentions(&chain.run(command, 2).1, &["always exact", "graph-crf"]);
    let broken = partly_exact();
    broken.write("rules.mln", broken.read("rules.mln") + "P(C0) => P(C5).\n");
    assert_mentions(&broken.run(command, 2).1, &["breaks a hard rule", "P(C5)"]);
    let plan = ComparisonPlan { methods: vec![Enumerate], samples: vec![], repeats: 1 };
    assert!(compare(&clubs(), &plan, false, &|_| {}).is_err());
}
