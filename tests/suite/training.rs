//! What training learns, and what it says about it.

use std::fs;

use markov_trainer::{Inference, Run, Source, StopReason};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::support::{
    Folder, assert_close, assert_mentions, atom_scores, in_repository, network_at, weights,
};

#[track_caller]
fn assert_weights(run: &Run, expected: &[f64], tolerance: f64) {
    assert_eq!(run.weights.len(), expected.len());
    weights(run)
        .iter()
        .zip(expected)
        .for_each(|(&found, &expected)| assert_close(found, expected, tolerance));
}

#[test]
fn the_worked_example_at_zero_weights() {
    let gradient = markov_trainer::gradient(&Folder::smokers().job(&[]), false, &|_| {}).unwrap();
    assert_close(gradient.objective.unwrap(), 5.545177444479562, 1e-14);
    gradient
        .gradient
        .iter()
        .zip([0.5, -0.25, -0.25])
        .for_each(|(&found, slope)| assert_close(found, slope, 1e-14));
}

#[test]
fn the_worked_example_by_every_optimizer_and_method() {
    for (setting, tolerance) in [
        ("train.optimizer=lbfgs", 2e-6),
        ("train.optimizer=newton", 2e-6),
        ("inference.method=clique-tree", 2e-6),
        ("inference.method=gibbs", 0.01),
        ("inference.method=mc-sat", 0.01),
    ] {
        let folder = Folder::new();
        let run = folder.train_example("smokers", &[setting]);
        assert!(run.summary.converged && run.summary.warnings.is_empty(), "{setting}");
        assert_weights(&run, &[-0.351719, 0.201434, 0.201434], tolerance);
    }
}

#[test]
fn the_worked_example_has_no_finite_optimum_without_a_penalty() {
    for (setting, tolerance) in [
        ("train.optimizer=lbfgs", 1e-4),
        ("train.optimizer=newton", 1e-4),
        ("inference.method=gibbs", 0.03),
    ] {
        let run = Folder::smokers().train(&["train.l2=0", setting]);
        assert_close(run.weights[0].weight, -6f64.ln() / 2.0, tolerance);
        assert_eq!(
            (run.summary.stop_reason, run.summary.converged),
            (StopReason::NoFiniteOptimum, false),
            "{setting}"
        );
        let warning = &run.summary.warnings[0];
        assert_mentions(
            warning,
            &["no finite optimum", "train.l2", &run.weights[1].name, &run.weights[2].name],
        );
        assert!(!warning.contains("Cancer"));
        if let Some(objective) = run.summary.objective {
            assert_close(objective, 4.839322, 2e-5);
            assert_close(run.weights[1].weight, run.weights[2].weight, 1e-6);
        }
    }
}

#[test]
fn one_rule_learns_the_log_odds_with_the_binomial_error() {
    let folder = Folder::with_job("box = {1, ..., 4}\nRed(box)\nRed(x)", "Red(1)");
    for objective in ["likelihood", "pseudo-likelihood"] {
        let run = folder.train(&["train.l2=0", &format!("train.objective={objective}")]);
        assert!(run.summary.converged);
        assert_weights(&run, &[(1.0f64 / 3.0).ln()], 1e-4);
    }
    assert_close(
        folder.train(&["train.l2=0"]).weights[0].standard_error.unwrap(),
        (4.0f64 / 3.0).sqrt(),
        1e-4,
    );
}

#[test]
fn only_weights_that_really_run_away_are_reported() {
    let cases = [
        ("Red(box)\nRed(x)", "Red(B1)", true),
        // Neither weight runs away alone: one must rise as the other falls.
        ("Red(box)\nBig(box)\nRed(x)\nBig(x) => Red(x)", "Big(1) Red(1) Big(2) !Red(3)", true),
        // A repeated rule and a rule on evidence alone are flat, not unbounded.
        ("Red(box)\nBig(box)\n3 Red(x)\n-5 Red(x)\n9 Big(x)", "Red(1) !Red(2) Big(3)", false),
    ];
    for (rules, facts, unbounded) in cases {
        for objective in ["train.objective=likelihood", "train.objective=pseudo-likelihood"] {
            let run =
                Folder::with_job(rules, facts).train(&["train.l2=0", "model.query=Red", objective]);
            assert_eq!(
                run.summary.stop_reason == StopReason::NoFiniteOptimum,
                unbounded,
                "{rules}"
            );
            assert_eq!(run.summary.converged, !unbounded, "{rules}");
        }
    }
}

#[test]
fn l1_shrinks_by_its_size_and_gives_exact_zeros() {
    // At the optimum, 10 P(Red) = 8 - l1. Big is within l1 of even.
    let facts: String = (1..=8)
        .map(|at| format!("Red({at})\n"))
        .chain((1..=6).map(|at| format!("Big({at})\n")))
        .collect();
    let folder =
        Folder::with_job("box = {1, ..., 10}\nRed(box)\nBig(box)\n-1 Red(x)\n1 Big(x)", &facts);
    for setting in ["train.optimizer=lbfgs", "train.optimizer=newton", "inference.method=gibbs"] {
        let run = folder.train(&["train.l2=0", "train.l1=1.5", setting]);
        assert!(run.summary.converged, "{setting}");
        assert_close(
            run.weights[0].weight,
            (6.5f64 / 3.5).ln(),
            if run.summary.objective.is_some() { 1e-4 } else { 0.01 },
        );
        assert_eq!(run.weights[1].weight, 0.0);
    }
}

#[test]
fn worlds_share_weights_and_a_nested_list_joins_files() {
    let folder = Folder::with_job("Likes(person,person)\nLikes(x,y)", "Likes(A,B)");
    folder.write("more.db", "Likes(C,D)");
    let train = folder.read("job.toml");
    for (worlds, true_share) in
        [("['train.db', 'more.db']", 2.0 / 8.0f64), ("[['train.db', 'more.db']]", 2.0 / 16.0)]
    {
        folder.write("job.toml", train.replace("'train.db'", worlds));
        assert_weights(
            &folder.train(&["train.l2=0"]),
            &[(true_share / (1.0 - true_share)).ln()],
            1e-4,
        );
    }
}

#[test]
fn templates_and_unit_rules_get_weights_of_their_own() {
    let facts = "Has(Round,1) Has(Round,2) Has(Round,3) Has(Flat,4) Has(Flat,5) Has(Flat,6) Red(1) Red(2) Red(4) Red(7) !Red(8)";
    let folder =
        Folder::with_job("Has(shape,box)\nRed(box)\nHas(+s,x) => Red(x) // by shape\n", facts);
    let run = folder.train(&["train.l2=0", "model.query=Red", "model.unit_rules=true"]);
    let names: Vec<&str> = run.weights.iter().map(|row| row.name.as_str()).collect();
    assert_eq!(names, ["Has(Round,x) => Red(x)", "Has(Flat,x) => Red(x)", "Red(a1)"]);
    assert_weights(&run, &[2f64.ln(), -(2f64.ln()), 0.0], 1e-4);
    assert_mentions(&folder.read("run/learned.mln"), &["// by shape"]);
}

/// Several groups of `size` people, each group one component.
fn groups(size: usize, extra_rules: &str) -> Folder {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(7);
    let mut facts = String::new();
    for group in 0..12 {
        let habit = if group % 2 == 0 { 0.75 } else { 0.2 };
        for person in group * size..(group + 1) * size {
            let smokes = random.random_bool(habit);
            let cancer = smokes && random.random_bool(0.6);
            let [smokes, cancer] = [smokes, cancer].map(|truth| if truth { "" } else { "!" });
            facts += &format!("{smokes}Smokes({person}) {cancer}Cancer({person})\n");
            for friend in (group * size..person)
                .filter(|&friend| friend + 1 == person || random.random_bool(1.6 / size as f64))
            {
                facts += &format!("Friends({person},{friend})\n");
            }
        }
    }
    let rules = "Friends(person,person)\nSmokes(person)\nCancer(person)\nSmokes(x)\nCancer(x)\nFriends(x,y) => (Smokes(x) <=> Smokes(y))\n";
    let folder = Folder::with_job(&format!("{rules}{extra_rules}"), &facts);
    folder.edit_job("[data]", "query = ['Smokes', 'Cancer']\n[data]");
    folder
}

#[test]
fn sampled_training_finds_the_exact_optimum() {
    for (rules, method) in
        [("Smokes(x) => Cancer(x)", "gibbs"), ("Cancer(x) => Smokes(x).", "mc-sat")]
    {
        let folder = groups(8, rules);
        let (exact, sampled) = (
            folder.train(&["inference.method=enumerate"]),
            folder.train(&[&format!("inference.method={method}")]),
        );
        assert_eq!(
            (exact.summary.method, sampled.summary.stop_reason),
            ("enumerate", StopReason::WithinNoise)
        );
        for (exact, sampled) in exact.weights.iter().zip(&sampled.weights) {
            let error = exact.standard_error.unwrap();
            assert_close(sampled.weight, exact.weight, 0.08 * error);
            assert_close(sampled.standard_error.unwrap(), error, 0.08 * error);
        }
    }
}

#[test]
fn the_clique_tree_gives_the_weights_and_errors_of_enumeration() {
    // The last rule's count is constant: it holds wherever the hard rule does, once a person.
    let constant = "Cancer(x) => Smokes(x).\n(Smokes(x) ^ Cancer(x)) v !Cancer(x)";
    for rules in ["Smokes(x) => Cancer(x)", constant] {
        let folder = groups(8, rules);
        let [enumerated, tree] = ["enumerate", "clique-tree"].map(|method| {
            let run =
                folder.train(&[&format!("inference.method={method}"), "train.optimizer=newton"]);
            assert_eq!((run.summary.method, run.summary.converged), (method, true));
            run
        });
        for (enumerated, tree) in enumerated.weights.iter().zip(&tree.weights) {
            assert_close(tree.weight, enumerated.weight, 1e-8);
            assert_close(tree.standard_error.unwrap(), enumerated.standard_error.unwrap(), 1e-8);
        }
    }
}

#[test]
fn the_exact_optimum_has_no_slope_by_finite_differences() {
    // Training on components this large goes through the histogram of counts, and `gradient` does not.
    let folder = groups(9, "Smokes(x) => Cancer(x)");
    let run = folder.train(&["inference.method=enumerate"]);
    let objective = |nudged: usize, nudge: f64| {
        let row = |(at, row): (usize, &markov_trainer::Weight)| {
            format!("\"{}\",{}\n", row.name, row.weight + f64::from(at == nudged) * nudge)
        };
        folder.write(
            "start.csv",
            format!("rule,weight\n{}", run.weights.iter().enumerate().map(row).collect::<String>()),
        );
        let job = folder.job(&[&folder.setting("train.init", "start.csv")]);
        markov_trainer::gradient(&job, false, &|_| {}).unwrap().objective.unwrap()
    };
    assert_close(objective(0, 0.0), run.summary.objective.unwrap(), 1e-9);
    for rule in 0..run.weights.len() {
        assert_close((objective(rule, 1e-5) - objective(rule, -1e-5)) / 2e-5, 0.0, 1e-4);
    }
}

#[test]
fn weights_have_the_same_bits_at_any_thread_count() {
    for (size, setting, method) in [
        (9, "inference.method=enumerate", "enumerate"),
        (30, "train.optimizer=newton", "clique-tree"),
        (150, "seed=3", "mc-sat"),
        (12, "inference.method=mc-sat", "mc-sat"),
        (400, "train.objective=pseudo-likelihood", ""),
    ] {
        let folder = groups(size, "Smokes(x) => Cancer(x)");
        let [one, two, five] = [1, 2, 5].map(|threads| {
            folder.run(&format!("--config job.toml --set {setting} --set train.max_iterations=4 --overwrite --threads {threads}"), 0);
            folder.read("run/weights.csv")
        });
        assert_eq!((&one, &one), (&two, &five), "{setting}");
        assert_mentions(&folder.read("run/summary.json"), &[method]);
    }
}

#[test]
fn a_run_that_hits_the_iteration_limit_says_so() {
    let run = groups(4, "").train(&["train.max_iterations=1"]);
    assert_eq!(
        (run.summary.stop_reason, run.summary.iterations, run.summary.converged),
        (StopReason::IterationLimit, 1, false)
    );
    assert_mentions(&run.summary.warnings[0], &["train.max_iterations"]);
}

#[test]
fn the_big_job_recovers_its_true_weights() {
    let folder = Folder::new();
    let run = folder.train_example("big", &[]);
    let network = run.summary.network.unwrap();
    assert!(
        run.summary.converged
            && network.largest_component >= 100_000
            && network.ground_clauses >= 1_000_000
    );
    assert!(fs::metadata(in_repository("datasets/social/train.db.gz")).unwrap().len() < 4_500_000);

    let truth = network_at(&in_repository("datasets/social/truth.mln"), &["Smokes", "Cancer"]);
    for (learned, (rule, weight)) in run.weights.iter().zip(truth.weights()) {
        assert_eq!(learned.name, rule);
        assert_close(learned.weight, weight, 3.0 * learned.standard_error.unwrap());
    }
    let test = [vec![Source::read(in_repository("datasets/social/test.db.gz")).unwrap()]];
    assert_close(
        atom_scores(run.summary.test).cll,
        truth.evaluate(&test, &Inference::default(), &|_| {}).unwrap().cll,
        1e-3,
    );
}

#[test]
fn stochastic_optimizers_near_the_optimum_with_exact_and_sampled_gradients() {
    let folder = Folder::smokers();
    folder.write("other.db", "Smokes(A) Cancer(A) Friends(A,B)");
    folder.edit_job("'train.db'", "['train.db', 'other.db', 'train.db']");
    let best = weights(&folder.train(&[]));
    for optimizer in ["train.optimizer=sgd", "train.optimizer=adagrad"] {
        for method in ["inference.method=auto", "inference.method=gibbs"] {
            assert_weights(&folder.train(&[optimizer, method, "train.batch_size=3"]), &best, 0.03);
        }
    }
}

#[test]
fn a_mode_that_the_data_is_not_in_still_counts() {
    // Summing over the number of true atoms gives the optimum. From the data alone, a chain would
    // never see the all-false world, and the first weight would stay near zero.
    let facts: String = (1..=40).map(|at| format!("S({at})\n")).collect();
    let run = Folder::with_job("S(t)\nS(x)\nS(x) <=> S(y)", &facts).train(&[]);
    assert_eq!(run.summary.stop_reason, StopReason::WithinNoise);
    assert_weights(&run, &[0.1413, 0.128], 0.02);
}

#[test]
fn unknown_facts_do_not_strand_training_at_a_saddle() {
    let row = |at: usize| {
        format!(
            "?H({at}) {}\n",
            if at.is_multiple_of(2) { format!("A({at}) C({at})") } else { String::new() }
        )
    };
    let folder = Folder::with_job(
        "A(t)\nH(t)\nC(t)\nA(x) <=> H(x)\nH(x) <=> C(x)",
        &(0..20).map(row).collect::<String>(),
    );
    assert!(weights(&folder.train(&["model.query=H,C"])).iter().all(|&weight| weight > 1.0));
}
