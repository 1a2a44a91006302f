//! The rule language beyond plain formulas, on cases whose answers have a closed form.

use std::fs;

use markov_trainer::{Inference, Method, Model, Prediction, Run, Source};

use crate::support::{
    Folder, assert_close, assert_mentions, logistic, network, predict, probability, weights,
};

const BOXES: &str = "box = {B1}\nRed(box)\nBig(box)\n";
const ALCHEMY: [&str; 2] = ["model.semantics=alchemy", "model.unit_rules=false"];
const PSEUDO: &str = "train.objective=pseudo-likelihood";
const KINDS: &str = "class = {A, B, C}\nKind(item, class!)\nKind(x, +c)\n";
/// Each method that scales to a wide factor, and how close its probabilities must be.
const WIDE_METHODS: [(Method, f64); 3] =
    [(Method::Auto, 1e-9), (Method::CliqueTree, 1e-9), (Method::Gibbs, 0.01)];

fn predict_with(model: &Model, facts: &str) -> Prediction {
    let Model::MarkovLogic(model) = model else { panic!("{model:?}") };
    model.predict(&[Source::new("facts.db", facts)], &Inference::default(), &|_| {}).unwrap()
}

/// The integer in an atom such as `At(7)` or `Kind(I,7)`.
fn last_argument(atom: &str) -> usize {
    atom.trim_end_matches(')').rsplit(['(', ',']).next().unwrap().parse().unwrap()
}

/// Both `check` and training must refuse the job.
#[track_caller]
fn assert_refused(folder: &Folder, expected: &[&str]) {
    for command in ["check --config job.toml", "--config job.toml"] {
        let (_, message) = folder.run(command, 2);
        assert_mentions(&message, expected);
        assert_mentions(&message, &["error: ", "help: "]);
    }
}

#[test]
fn a_misspelt_constant_is_a_warning_that_names_it_and_its_rule() {
    let rule = "Colour(x,Rde) => Big(x)";
    let rules = format!("col = {{Red, Green}}\nColour(box,col)\nBig(box)\n{rule}\nBig(x)");
    let folder = Folder::with_job(&rules, "Colour(B1,Red) Colour(B2,Green) Big(B1)");
    for command in ["check --config job.toml", "--config job.toml"] {
        let (_, messages) = folder.run(&format!("{command} --quiet --set model.query=Big"), 0);
        assert_mentions(&messages, &["warning", "`Rde`"]);
        assert!(messages.contains(rule) || messages.contains("rules.mln:4"), "{messages}");
    }
    folder.write("rules.mln", rules.replace("Rde", "Red"));
    assert_eq!(folder.train(&["model.query=Big"]).summary.warnings, [""; 0]);
}

#[test]
fn a_fixed_weight_stays_exactly_as_written() {
    let optimizers = ["train.optimizer=lbfgs", "train.optimizer=newton", "train.optimizer=sgd"];
    for setting in optimizers.into_iter().chain([PSEUDO]) {
        let rules = "box = {1, ..., 4}\nRed(box)\nBig(box)\n6. Red(x)\nBig(x)";
        let folder = Folder::with_job(rules, "Red(1) Big(2)");
        for _ in 0..2 {
            let learned = weights(&folder.train(&["train.l2=2", setting]));
            assert_eq!(learned[0], 6.0, "{setting}");
            // The free weight solves 4 P(Big) - 1 + 2 w = 0.
            assert_close(4.0 * logistic(learned[1]) + 2.0 * learned[1], 1.0, 0.05);
            folder.write("rules.mln", folder.read("run/learned.mln"));
        }
    }
}

#[test]
fn a_hidden_predicate_is_summed_out() {
    let facts: String = (1..=10).map(|row| format!("A({row}) C({row})\n")).collect();
    let train = |rules: &str, query: &str| {
        let rules = format!("row = {{1, ..., 20}}\nA(row)\nH(row)\nC(row)\nOther(row)\n{rules}");
        Folder::with_job(&rules, &facts).train(&[query, "model.hidden=H"])
    };
    // Zero is a saddle point, which training must leave.
    let learned = weights(&train("A(x) <=> H(x)\nH(x) <=> C(x)", "model.query=C"));
    assert!(learned[0] * learned[1] > 1.0, "{learned:?}");

    let run = train("2. A(x) <=> H(x)\n2. H(x) <=> C(x)\nOther(x)", "model.query=C,Other");
    assert_close(probability(&predict_with(&run.model, "A(1)"), "C(1)"), 0.790013, 1e-6);
}

#[test]
fn a_block_learns_the_log_ratios_of_its_counts() {
    let classes = "AAAAAABBBC".chars().enumerate();
    let facts: String = classes.map(|(item, class)| format!("Kind({item},{class})\n")).collect();
    for (setting, tolerance) in
        [("inference.method=enumerate", 1e-3), ("inference.method=gibbs", 0.02), (PSEUDO, 1e-3)]
    {
        let learned = weights(&Folder::with_job(KINDS, &facts).train(&["train.l2=0", setting]));
        assert_eq!(learned.len(), 3);
        assert_close(learned[0] - learned[1], 2f64.ln(), tolerance);
        assert_close(learned[1] - learned[2], 3f64.ln(), tolerance);
    }
}

#[test]
fn a_wide_block_has_softmax_marginals() {
    let weight = |class: usize| if class == 7 { 5.0 } else { (class as f64).sin() };
    let total: f64 = (1..=200).map(|class| weight(class).exp()).sum();
    let units: String = (1..=200).map(|at| format!("{} Kind(x,{at})\n", weight(at))).collect();
    let rules = format!("item = {{I}}\nclass = {{1, ..., 200}}\nKind(item, class!)\n{units}");
    for (method, tolerance) in WIDE_METHODS {
        let inference = Inference { method, samples: 100_000, seed: 1 };
        let prediction = predict(&rules, &["Kind"], "", inference).unwrap();
        assert_eq!(prediction.atoms.len(), 200);
        for (atom, estimate) in &prediction.atoms {
            assert_close(
                estimate.probability,
                weight(last_argument(atom)).exp() / total,
                tolerance,
            );
        }
    }
}

#[test]
fn training_data_must_have_one_true_atom_in_each_block() {
    Folder::with_job(KINDS, "Kind(I,A) Kind(J,B) !Kind(J,C)").run("--config job.toml", 0);
    for facts in ["Kind(I,A) Kind(J,B) Kind(J,C)", "Kind(I,A) !Kind(J,B)"] {
        let folder = Folder::with_job(KINDS, facts);
        assert_refused(&folder, &["Kind"]);
        assert_mentions(&folder.run(&format!("--config job.toml --set {PSEUDO}"), 2).1, &["Kind"]);
    }
}

#[test]
fn a_wide_exist_over_a_conjunction_needs_no_normal_form() {
    let rules = "id = {1, ..., 300}\nP(id)\nQ(id)\n1.5 EXIST y P(y) ^ Q(y)\n-1 P(y)\n-5 Q(y)";
    let model = network(rules, &["P", "Q"]);
    // Under the unit rules alone atoms are independent. The first rule then multiplies every world
    // by e^1.5, but for those in which no constant has both.
    let (p, q, gain) = (logistic(-1.0), logistic(-5.0), 1.5f64.exp());
    let no_pair_among = |constants| (1.0 - p * q).powi(constants);
    let total = gain - (gain - 1.0) * no_pair_among(300);
    let marginal = |own: f64, other: f64| {
        own * (gain - (gain - 1.0) * (1.0 - other) * no_pair_among(299)) / total
    };
    for (method, tolerance) in WIDE_METHODS {
        let (inference, evidence) =
            (Inference { method, samples: 60_000, seed: 1 }, [Source::new("facts.db", "")]);
        let prediction = model.predict(&evidence, &inference, &|_| {}).unwrap();
        assert_eq!(prediction.atoms.len(), 600);
        for (atom, estimate) in &prediction.atoms {
            let expected = if atom.starts_with('P') { marginal(p, q) } else { marginal(q, p) };
            assert_close(estimate.probability, expected, tolerance);
        }
        // The rule moves no one marginal far, but its own probability from 0.42 to 0.76.
        let counts = model.expectations(&evidence, &inference, &|_| {}).unwrap().counts;
        assert_close(counts[0], gain * (1.0 - no_pair_among(300)) / total, tolerance);
    }
}

#[test]
fn a_sparse_exist_follows_the_facts() {
    let rules = "person = {0, ..., 49999}\nFriends(person,person)\nSmokes(person)\n\
        1.5 EXIST y Friends(x,y) ^ Smokes(y)";
    // In each five people, the first has the next two as friends, and the fourth has the fifth.
    let friends = |first: usize| {
        [(0, 1), (0, 2), (3, 4)].map(|(x, y)| format!("Friends({},{})\n", first + x, first + y))
    };
    let facts: String = (0..50_000).step_by(5).flat_map(friends).collect();
    let one_of_two = 2.0 / (3.0 + (-1.5f64).exp());
    let expected = [0.5, one_of_two, one_of_two, 0.5, logistic(1.5)];
    let prediction = predict(rules, &["Smokes"], &facts, Inference::default()).unwrap();
    assert_eq!(prediction.atoms.len(), 50_000);
    for (atom, estimate) in &prediction.atoms {
        assert_close(estimate.probability, expected[last_argument(atom) % 5], 1e-9);
    }
}

#[test]
fn arithmetic_links_a_long_chain() {
    const STEPS: usize = 50_000;
    let rules = format!("step = {{1, ..., {STEPS}}}\nAt(step)\n2 At(t) => At(t + 1)");
    // The odds that `k` links on its left give an atom. By symmetry, links on its right give the inverse.
    let broken = (-2f64).exp();
    let next = |odds: &f64| Some((1.0 + odds) / (1.0 + odds * broken));
    let odds: Vec<f64> = std::iter::successors(Some(1.0), next).take(STEPS).collect();
    let prediction = predict(&rules, &["At"], "", Inference::default()).unwrap();
    assert_eq!(prediction.atoms.len(), STEPS);
    for (atom, estimate) in &prediction.atoms {
        let step = last_argument(atom);
        let (left, right) = (odds[step - 1], odds[STEPS - step]);
        assert_close(estimate.probability, left / (left + right), 1e-9);
    }
}

#[test]
fn included_files_are_found_from_their_includer_and_stored_in_the_model() {
    let folder = Folder::with_job(
        "#include \"parts/more.mln\"\nBig(x) => Red(x)",
        "#include \"parts/red.db\"",
    );
    fs::create_dir(folder.path("parts")).unwrap();
    folder.write("parts/more.mln", "Red(box)\nBig(box)\n#include \"facts.db\"\n");
    folder.write("parts/facts.db", "Big(B1)");
    folder.write("parts/red.db", "#include \"label.db\"\n!Red(B2)");
    folder.write("parts/label.db", "Red(B1)");
    folder.write("second.db", "Red(B1)");
    folder.write("third.db", "!Red(B1)");
    folder.edit_job("'train.db'", "['train.db', 'second.db', 'third.db']");
    // B1 is big in all three worlds, and red in two.
    let run = folder.train(&["model.query=Red", "train.l2=0"]);
    assert_close(run.weights[0].weight, 2f64.ln(), 1e-4);

    fs::remove_dir_all(folder.path("parts")).unwrap();
    let stored = Model::open(folder.path("run"), None).unwrap();
    let written = Model::open(folder.path("run/learned.mln"), Some(&["Red".into()])).unwrap();
    for model in [&run.model, &stored, &written] {
        let prediction = predict_with(model, "!Big(B2)");
        assert_close(probability(&prediction, "Red(B1)"), logistic(run.weights[0].weight), 1e-12);
        assert_close(probability(&prediction, "Red(B2)"), 0.5, 1e-12);
    }
}

#[test]
fn faulty_includes_are_located() {
    let cases: [(&str, &[&str]); 3] = [
        ("loop.mln", &["loop.mln:2:", "rules.mln"]),
        ("absent.mln", &["rules.mln:4:", "absent.mln"]),
        ("code.cpp", &["rules.mln:4:", "code.cpp"]),
    ];
    for (file, expected) in cases {
        let folder = Folder::with_job(&format!("{BOXES}#include \"{file}\"\nRed(x)"), "Red(B1)");
        folder.write("loop.mln", "Big(x)\n#include \"rules.mln\"");
        // This would pass as a rule file, so it is the name that must be refused.
        folder.write("code.cpp", "// nothing");
        assert_refused(&folder, expected);
    }
    let folder = Folder::with_job(&format!("{BOXES}Red(x)"), "Red(B1)\n#include \"train.db\"");
    assert_refused(&folder, &["train.db:2:"]);
}

#[test]
fn what_the_language_lacks_is_refused_by_name() {
    const DECLARATIONS: &str = "At(step)\nSmokes(person)\nperson mother(person)\n";
    let cases: [(&str, &str, &[&str]); 5] = [
        ("Smokes(x) => Smokes(concat(x,x))", "", &["rules.mln:4:", "`concat`"]),
        ("Smokes(x) ^ Smokes(y) => substr(x,y)", "", &["rules.mln:4:", "`substr`"]),
        ("At(t) => At(t-1)", "", &["rules.mln:4:", "`t-1`", "t - 1"]),
        ("Smokes(x) => Smokes(x + 1)", "", &["rules.mln:4:", "Anna"]),
        (
            "Smokes(x) => Smokes(mother(x))",
            "Beth = mother(Anna)\nCleo = mother(Anna)",
            &["train.db:2", "train.db:3", "mother"],
        ),
    ];
    for (rule, facts, expected) in cases {
        let (rules, facts) =
            (format!("{DECLARATIONS}{rule}"), format!("At(1) At(2) Smokes(Anna)\n{facts}"));
        assert_refused(&Folder::with_job(&rules, &facts), expected);
    }
}

fn train_as_alchemy(rules: &str, facts: &str, settings: &[&str]) -> Run {
    Folder::with_job(rules, facts).train(&[&ALCHEMY, settings].concat())
}

#[test]
fn alchemy_shares_a_weight_among_clauses_and_takes_it_as_the_prior_mean() {
    // Each case has its number of weights, some evidence, and then the probability of Red.
    let conjunction = (1.0 + 3f64.exp()) / (3.0 + 3f64.exp());
    let cases = [
        ("2.0 Red(x) <=> Big(x)", 2, "Big(B1)", 0.731059),
        ("Old(box)\n2 Old(x) => Red(x) ^ Big(x)", 2, "Old(B1)", 0.731059),
        ("3 Red(x) ^ Big(x)", 1, "", conjunction),
        ("In(box,box)\n1 In(x,y) => Red(x)\n0.5 Red(b) v !In(b,a)", 1, "In(B1,B1)", logistic(1.5)),
    ];
    for (rules, count, evidence, red) in cases {
        for (setting, tolerance) in [("train.max_iterations=0", 1e-6), ("train.l2=1e6", 1e-5)] {
            let run = train_as_alchemy(&format!("{BOXES}{rules}"), "Big(B1)", &[setting]);
            assert_eq!(run.summary.weights, count, "{rules}");
            assert_close(
                probability(&predict_with(&run.model, evidence), "Red(B1)"),
                red,
                tolerance,
            );
        }
    }
}

#[test]
fn alchemy_learns_a_weight_for_each_half_of_an_equivalence() {
    // Four boxes are both and four neither, against two that are only red and one only big.
    let rules = "box = {1, ..., 11}\nRed(box)\nBig(box)\nRed(x) <=> Big(x)";
    let both: String = (1..=4).map(|at| format!("Red({at}) Big({at})\n")).collect();
    let run = train_as_alchemy(rules, &(both + "Red(5) Red(6) Big(7)"), &["train.l2=0"]);
    assert_eq!(run.weights.len(), 2);
    let prediction = predict_with(&run.model, "Red(1) Big(2)");
    assert_close(probability(&prediction, "Big(1)"), 4.0 / 6.0, 1e-4);
    assert_close(probability(&prediction, "Red(2)"), 4.0 / 5.0, 1e-4);
}

#[test]
fn alchemy_has_a_default_prior_for_each_objective() {
    // At the optimum, l2 w = mass (1 - P(Red)). Pseudo-likelihood gives the four atoms a mass of 1.
    for (objective, mass, l2) in [("train.objective=likelihood", 4.0, 0.25), (PSEUDO, 1.0, 1e-4)] {
        let (rules, facts) = ("Red(box)\nRed(x)", "Red(1) Red(2) Red(3) Red(4)");
        let weight =
            weights(&train_as_alchemy(rules, facts, &[objective, "train.tolerance=1e-9"]))[0];
        assert_close(mass * logistic(-weight) / weight, l2, 0.01 * l2);
    }
}

#[test]
fn alchemy_averages_the_pseudo_likelihood_of_each_predicate_in_each_world() {
    let rules = "Red(box)\nNear(box,box)\n0.7 Red(x)\n-0.4 Near(x,y)";
    let folder = Folder::with_job(rules, "Red(1) Near(1,2)");
    folder.write("second.db", "Red(1) Red(2) Near(1,3) Near(3,2) Near(2,2) Near(2,1)");
    folder.edit_job("'train.db'", "['train.db', 'second.db']");
    let job = folder.job(&[&ALCHEMY[..], &[PSEUDO, "train.l2=0"]].concat());
    let found = markov_trainer::gradient(&job, false, &|_| {}).unwrap();

    // Each predicate's weight, and the share of its atoms that are true in each world.
    let predicates = [(0.7f64, [1.0 / 2.0, 2.0 / 3.0]), (-0.4, [1.0 / 4.0, 4.0 / 9.0])];
    let mut objective = 0.0;
    for (rule, (weight, shares)) in predicates.into_iter().enumerate() {
        objective += shares.iter().map(|share| weight.exp().ln_1p() - share * weight).sum::<f64>();
        let slope = shares.iter().map(|share| logistic(weight) - share).sum();
        assert_close(found.gradient[rule], slope, 1e-12);
    }
    assert_close(found.objective.unwrap(), objective, 1e-12);
}
