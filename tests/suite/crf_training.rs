//! What CRF training learns, by every optimiser.

use std::fs;
use std::sync::Mutex;

use markov_trainer::{Event, StopReason};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::jobs::overlapping;
use crate::support::{
    Folder, assert_close, assert_mentions, in_repository, label_scores, on_threads,
};

/// Sticky labels, each token with features that hint at its label.
fn hinted(tokens: usize) -> Folder {
    let (mut random, mut text, mut label) =
        (Xoshiro256PlusPlus::seed_from_u64(2), String::new(), 0);
    for _ in 0..tokens {
        label = if random.random_bool(0.7) { label } else { random.random_range(0..19) };
        let hint = if random.random_bool(0.5) { label } else { random.random_range(0..19) };
        let (rare, end) =
            (random.random_range(0..150), if random.random_bool(0.1) { "\n" } else { "" });
        text += &format!("L{label}\tbias\thint={hint}\tword={hint}.{rare}\n{end}");
    }
    Folder::with_crf("chain-crf", "train.crfsuite", &text)
}

#[test]
fn the_examples_run_and_their_structure_helps() {
    let folder = Folder::new();
    let accuracy = |name: &str, settings: &[&str]| {
        let summary = folder.train_example(name, settings).summary;
        assert!(summary.converged && summary.warnings.is_empty(), "{name}: {summary:?}");
        label_scores(summary.test).accuracy
    };
    // The best that one pixel at a time can do on the horizons is 0.80.
    assert!(
        accuracy("words", &[]) > 0.75
            && accuracy("horizons", &[]) > 0.9
            && accuracy("exams", &[]) > 0.75
    );
    let weights = folder.table("run/weights.csv");
    assert_close(weights["hours,pass,"], 0.8, 0.15);
    assert_close(weights["bias,pass,"], -6.5, 1.5);
}

#[test]
fn small_cases_with_known_optima() {
    for (text, row, weight) in [
        ("A\te:-1\n\nB\te:-2\n", "e,A,", 0.111979),
        ("@weight:3\nA\tf\n\nB\tf\n", "f,A,", 0.252620),
    ] {
        let folder = Folder::with_crf("chain-crf", "train.crfsuite", text);
        folder.train(&["train.l2=2"]);
        let weights = folder.table("run/weights.csv");
        assert_close(weights[row], weight, 1e-5);
        assert_close(weights[&row.replace('A', "B")], -weight, 1e-5);
    }
}

#[test]
fn a_logistic_bias_is_not_penalised() {
    let folder = Folder::with_crf("logistic", "train.csv", "x,label\n0,yes\n0,yes\n0,yes\n0,no\n");
    for optimizer in ["lbfgs", "sgd", "adagrad"] {
        folder.train(&[
            "train.l2=2",
            "train.l1=5",
            "train.tolerance=1e-9",
            &format!("train.optimizer={optimizer}"),
        ]);
        assert_close(
            folder.table("run/weights.csv")["bias,yes,"],
            3f64.ln(),
            if optimizer == "lbfgs" { 1e-6 } else { 0.05 },
        );
    }
}

#[test]
fn a_lazy_step_is_the_step_of_the_definition() {
    // Two-class logistic regression with both penalties, every weight updated at every step.
    let rows: [([f64; 3], f64); 5] = [
        ([1.0, 0.0, 0.0], 1.0),
        ([0.0, 2.0, 0.0], 0.0),
        ([0.0, 0.0, 0.0], 1.0),
        ([0.5, 0.0, -1.0], 1.0),
        ([0.0, 0.0, 3.0], 0.0),
    ];
    let text: String =
        rows.iter().map(|([a, b, c], label)| format!("{a},{b},{c},{label}\n")).collect();
    let folder = Folder::with_crf("logistic", "train.csv", &format!("a,b,c,label\n{text}"));
    for (l1, l2) in [(0.0, 2.0), (0.3, 1.0), (0.0, 24.0)] {
        let (mut weights, mut bias, mut step) = ([0.0; 3], 0.0, 0.0f64);
        for batch in (0..4).flat_map(|_| rows.chunks(2)) {
            step += 1.0;
            let (rate, before) = (0.5 / (1.0 + step.sqrt()), (weights, bias));
            weights = weights.map(|weight| weight * (1.0 - rate * l2 / 5.0));
            for (values, label) in batch {
                let score: f64 = before.1
                    + values
                        .iter()
                        .zip(before.0)
                        .map(|(value, weight)| value * weight)
                        .sum::<f64>();
                let pull = rate * (1.0 / (1.0 + (-score).exp()) - label) / batch.len() as f64;
                bias -= pull;
                weights.iter_mut().zip(values).for_each(|(weight, value)| *weight -= pull * value);
            }
            weights = weights
                .map(|weight: f64| (weight.abs() - rate * l1 / 5.0).max(0.0).copysign(weight));
        }
        let fixed = [
            "train.optimizer=sgd",
            "train.batch_size=2",
            "train.shuffle=false",
            "train.learning_rate=0.5",
            "train.schedule=inverse-sqrt",
            "train.max_iterations=4",
        ];
        folder
            .train(&[&fixed[..], &[&format!("train.l1={l1}"), &format!("train.l2={l2}")]].concat());
        let found = folder.table("run/weights.csv");
        ["a,1,", "b,1,", "c,1,"]
            .iter()
            .zip(weights)
            .for_each(|(row, weight)| assert_close(found[*row], weight, 1e-12));
        assert_close(found["bias,1,"], bias, 1e-12);
    }
}

#[test]
fn every_optimizer_and_precision_nears_one_optimum_with_the_same_bits_on_any_threads() {
    let folder = hinted(12_000);
    for penalty in ["train.l1=0", "train.l1=0.5"] {
        let best = folder.train(&[penalty, "train.tolerance=1e-10"]).summary;
        assert_eq!(best.nonzero_weights < best.weights * 3 / 4, penalty == "train.l1=0.5");
        for (optimizer, limit, gap) in
            [("lbfgs", 1000, 1e-5), ("sgd", 300, 0.02), ("adagrad", 40, 0.02)]
        {
            let [one, three] = [1, 3].map(|threads| {
                folder.run(&format!("--config job.toml --set {penalty} --set train.optimizer={optimizer} --set train.max_iterations={limit} --overwrite --threads {threads}"), 0);
                folder.read("run/weights.csv")
            });
            assert!(one == three, "{optimizer}");
            let summary = folder.summary();
            assert_close(
                summary["objective"].as_f64().unwrap() / best.objective.unwrap(),
                1.0,
                gap,
            );
        }
    }
}

#[test]
fn a_core_of_the_hessian_saves_iterations_with_the_same_bits_on_any_threads() {
    // With under 10,000 tokens the preconditioner stays diagonal.
    let [large, small] = [10_500, 9_990].map(overlapping);
    for l1 in ["train.l1=0", "train.l1=0.2"] {
        let settling = |folder: &Folder, threads| {
            let objectives = Mutex::new(Vec::new());
            let note = |event: Event| {
                if let Event::Iteration(iteration) = event {
                    objectives.lock().unwrap().extend(iteration.objective);
                }
            };
            let job = folder.job(&["train.l2=.5", l1]);
            let run = on_threads(threads, || markov_trainer::train(&job, &note).unwrap());
            let near = run.summary.objective.unwrap() * (1.0 + 1e-5);
            (objectives.into_inner().unwrap().partition_point(|&value| value > near), run.weights)
        };
        let (with_core, without) = (settling(&large, 1), settling(&small, 1).0);
        assert!(5 * with_core.0 < 4 * without, "{l1}: {} and {without}", with_core.0);
        assert_eq!(settling(&large, 3), with_core);
    }
}

#[test]
fn the_gradient_matches_finite_differences() {
    let folder = hinted(300);
    folder.train(&["train.max_iterations=3"]);
    let table = folder.read("run/weights.csv");
    let at = |table: &str| {
        folder.write("start.csv", table);
        folder.json("gradient --config job.toml --set train.init=start.csv --json")
    };
    let gradient = at(&table)["gradient"].clone();
    for (position, line) in table.lines().skip(1).enumerate().step_by(61) {
        let (row, weight) = line.rsplit_once(',').unwrap();
        let nudged = |nudge: f64| {
            at(&table.replace(line, &format!("{row},{}", weight.parse::<f64>().unwrap() + nudge)))["objective"].as_f64().unwrap()
        };
        assert_close(
            gradient[position].as_f64().unwrap(),
            (nudged(1e-5) - nudged(-1e-5)) / 2e-5,
            1e-6,
        );
    }
}

#[test]
fn validation_keeps_the_best_pass() {
    let folder = Folder::new();
    let validation = format!("data.validation={}", in_repository("datasets/toys/words-test.csv"));
    let noisy = ["train.optimizer=sgd", "train.learning_rate=1", "train.schedule=constant"];
    let kept = folder.train_example("words", &[&noisy[..], &[&validation]].concat()).summary;
    assert_eq!(kept.stop_reason, StopReason::NoBetterOnValidation);
    let after = |passes| {
        label_scores(
            folder
                .train_example(
                    "words",
                    &[&noisy[..], &[&format!("train.max_iterations={passes}")]].concat(),
                )
                .summary
                .test,
        )
        .accuracy
    };
    let accuracies: Vec<f64> = (1..=kept.iterations).map(after).collect();
    assert_eq!(
        label_scores(kept.validation).accuracy,
        accuracies.iter().copied().fold(0.0, f64::max)
    );
    assert!(accuracies.iter().any(|&accuracy| accuracy != accuracies[0]));
}

#[test]
fn a_sampled_graph_trains_to_the_exact_optimum() {
    let folder = Folder::new();
    let best = folder.train_example("horizons", &[]).summary;
    let sampled = folder
        .train_example("horizons", &["inference.method=gibbs", "inference.samples=500"])
        .summary;
    assert_eq!((sampled.method, sampled.objective), ("gibbs", None));
    fs::rename(folder.path("run"), folder.path("sampled")).unwrap();
    let init = folder.setting("train.init", "sampled");
    let reached = folder.train_example("horizons", &[&init, "train.max_iterations=0"]).summary;
    assert_close(reached.objective.unwrap() / best.objective.unwrap(), 1.0, 0.03);
}

#[test]
fn odd_names_survive_the_table_and_the_model_and_new_ones_join() {
    let line =
        r#"{"features": [{"=1+1": 1, "a,\"b\"\nc": 2}, {" x": 1}], "labels": ["B-Straße", "@O"]}"#;
    let folder = Folder::with_crf("chain-crf", "train.jsonl", line);
    folder.run("--config job.toml --output first", 0);
    let first = folder.table("first/weights.csv");
    assert!(first.contains_key("'=1+1,B-Straße,") && first.contains_key(" x,'@O,"));
    folder.write("train.jsonl", r#"{"features": [{"new": 1}], "labels": ["NEW"]}"#);
    for init in ["first", "first/weights.csv"] {
        folder.run(
            &format!("--config job.toml --set train.init={init} --set train.max_iterations=0"),
            0,
        );
        let joined = folder.table("run/weights.csv");
        assert!(
            first.iter().all(|(row, weight)| joined[row] == *weight) && joined["new,NEW,"] == 0.0
        );
    }
    let bytes = fs::read(folder.path("run/model.bin")).unwrap();
    folder.write("cut.bin", &bytes[..bytes.len() - 9]);
    assert_mentions(&folder.run("predict --model cut.bin train.jsonl", 2).1, &["damaged"]);
}

#[test]
fn awkward_data_is_learned_or_refused_by_name() {
    let rare: String = (0..200)
        .map(|at| if at % 34 == 0 { format!("name{at} B-X\n") } else { format!("w{} O\n", at % 7) })
        .collect();
    let folder = Folder::with_crf("chain-crf", "train.txt", &rare);
    folder.run("--config job.toml --set train.l2=0.01", 0);
    assert_eq!(folder.json("evaluate --model run train.txt --json")["f1"], 1.0);

    let stamped: String = (0..60)
        .map(|at| format!("L{}\ttime:{}\tf{}\n\n", at % 2, 1_700_000_000 + at, at % 2))
        .collect();
    let folder = Folder::with_crf("chain-crf", "train.crfsuite", &stamped);
    assert!(folder.train(&[]).summary.converged);
    assert_eq!(folder.json("evaluate --model run train.crfsuite --json")["accuracy"], 1.0);
    folder.write("train.crfsuite", stamped.replace("time:1700000003", "time:1e200"));
    assert_mentions(
        &folder.run("--config job.toml", 2).1,
        &["train.crfsuite", "`time`", "rescale"],
    );

    let folder = Folder::with_crf("logistic", "train.csv", "x,label\n1,yes\n-1,no\n");
    assert_mentions(
        &folder.train(&["train.l2=0"]).summary.warnings[0],
        &["no finite optimum", "train.l2"],
    );

    let wide: String = (0..=100_000).map(|at| format!("w{at} L{}\n", at % 300)).collect();
    let folder = Folder::with_crf("chain-crf", "train.txt", &wide);
    folder.write("template", "B:%x[0,0]\n");
    assert_mentions(
        &folder.run("--config job.toml --set model.template=template", 2).1,
        &["9.0e9 weights", "GB"],
    );
    assert!(!folder.path("run").exists());
}

#[test]
fn offset_columns_change_only_the_bias_and_a_stalled_run_says_so() {
    let table = |offset: f64, scale: f64| {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(4);
        let mut row = |_| {
            let (time, size) =
                (random.random_range(-1.0..1.0f64), random.random_range(-1.0..1.0f64));
            let class = (1.5 + time + size + random.random_range(-0.7..0.7)).clamp(0.0, 2.0) as u8;
            format!("{},{size},C{class}\n", offset + (time * scale).round())
        };
        Folder::with_crf(
            "logistic",
            "train.csv",
            &format!("time,size,label\n{}", (0..400).map(&mut row).collect::<String>()),
        )
    };
    let (plain, stamped) = (table(0.5, 1e5), table(1.7e9 + 0.5, 1e5));
    assert_close(
        stamped.train(&[]).summary.objective.unwrap(),
        plain.train(&[]).summary.objective.unwrap(),
        1e-4,
    );
    let accuracy = |folder: &Folder| {
        folder.json("evaluate --model run train.csv --json")["accuracy"].as_f64().unwrap()
    };
    assert!(accuracy(&stamped) == accuracy(&plain) && accuracy(&plain) > 0.7);

    let summary = stamped.train(&["train.optimizer=sgd"]).summary;
    assert!(!summary.converged && !summary.warnings.is_empty(), "{summary:?}");
}

#[test]
fn likely_mistakes_get_warnings() {
    let folder = Folder::with_crf("logistic", "train.csv", "x,label\n1,0\n2,1\n3,1.0\n");
    assert_mentions(&folder.train(&[]).summary.warnings[0], &["`1` and `1.0`"]);
    for (labels, doubted) in [("B-X I-X O 0", "`0` does not"), ("A B N/A", "`N/A` is learned")] {
        let text = String::from_iter(labels.split(' ').map(|label| format!("w {label}\n")));
        let summary = Folder::with_crf("chain-crf", "train.txt", &text).train(&[]).summary;
        assert_mentions(&summary.warnings.concat(), &[doubted]);
    }
    folder.write("other.crfsuite", "0\tunheard\n");
    assert_mentions(
        &folder.run("predict --model run other.crfsuite", 0).1,
        &["no feature that this model knows"],
    );
    folder.write(
        "train.csv",
        format!("y,x\n{}", (0..100).map(|at| format!("{},{at}.5\n", at % 2)).collect::<String>()),
    );
    assert_mentions(&folder.train(&[]).summary.warnings[0], &["100 labels", "which column"]);
}

#[test]
fn the_saved_job_repeats_the_run() {
    let folder = Folder::new();
    folder.train_example("exams", &["train.optimizer=adagrad", "train.max_iterations=3"]);
    folder.run("--config run/job.toml --output again", 0);
    assert_eq!(folder.read("again/weights.csv"), folder.read("run/weights.csv"));
}
