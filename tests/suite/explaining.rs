//! What a model holds, and why a network's atom is probable.

use markov_trainer::{Explanation, Inference, MarkovLogic, Method, Source};
use serde_json::{Value, json};

use crate::support::{Folder, assert_close, assert_mentions, in_repository, probability};

fn model(rules: &str, query: &[&str]) -> MarkovLogic {
    MarkovLogic::from_rules(&Source::new("rules.mln", rules), query).unwrap()
}

fn explain(model: &MarkovLogic, facts: &str) -> Explanation {
    model.explain(&[Source::new("facts.db", facts)], &Inference::default(), &|_| {}).unwrap()
}

fn reasons<'a>(explanation: &'a Explanation, atom: &str) -> Vec<(&'a str, f64)> {
    let at = explanation.prediction.atoms.iter().position(|(name, _)| name == atom).expect(atom);
    explanation.contributions[at].iter().map(|one| (&*one.rule, one.log_odds)).collect()
}

#[track_caller]
fn assert_reasons(explanation: &Explanation, atom: &str, expected: &[(&str, f64)]) {
    let found = reasons(explanation, atom);
    assert_eq!(found.len(), expected.len(), "{atom}: {found:?}");
    for (rule, value) in expected {
        let listed = found.iter().find(|(name, _)| name == rule);
        assert_close(listed.unwrap_or_else(|| panic!("{rule}: {found:?}")).1, *value, 1e-9);
    }
    assert!(found.is_sorted_by(|left, right| left.1.abs() >= right.1.abs()), "{found:?}");
}

#[test]
fn among_evidence_the_contributions_add_up_to_the_log_odds() {
    let rules =
        "F(p,p)\nS(p)\nC(p)\n-2 C(x)\n1.5 S(x) => C(x)\n0.4 F(x,y) ^ S(y) => C(x)\n0.1 S(x) ^ C(x)";
    let found = explain(&model(rules, &["C"]), "S(A) S(B) S(D) F(A,B) F(A,D) F(A,E)");
    let listed = [("C(x)", -2.0), ("S(x) => C(x)", 1.5), ("F(x,y) ^ S(y) => C(x)", 0.8)];
    assert_reasons(&found, "C(A)", &listed);
    let table = found.to_csv();
    let lines = Vec::from_iter(table.lines());
    assert_eq!(
        lines[0],
        "atom,probability,standard_error,rule_1,contribution_1,rule_2,contribution_2,rule_3,contribution_3,remainder"
    );
    assert!(lines[1].ends_with(",\"F(x,y) ^ S(y) => C(x)\",0.8,0.1"), "{table}");
    assert!(lines[4].starts_with("C(E),") && lines[4].ends_with(",C(x),-2.0,,,,,0.0"), "{table}");
}

/// `P` has a bit for each of three constants, and `K` a value for each.
#[derive(Clone, Copy)]
struct World {
    p: [bool; 3],
    k: [usize; 3],
}

/// A rule with its true groundings in a world.
type Counted = (&'static str, f64, fn(World) -> usize);

fn count(test: impl Fn(usize) -> bool) -> usize {
    (0..3).filter(|&constant| test(constant)).count()
}

#[test]
fn formulas_and_blocks_agree_with_a_sum_over_independent_worlds() {
    let programs: [[Counted; 3]; 3] = [
        [
            ("P(x) ^ P(y) => K(x,y)", 0.7, |w| {
                (0..3).map(|x| count(|y| !(w.p[x] && w.p[y]) || w.k[x] == y)).sum()
            }),
            ("K(x,1) v K(x,2) v P(0)", -1.1, |w| count(|x| w.k[x] > 0 || w.p[0])),
            ("K(0,x) <=> K(1,x)", 0.9, |w| count(|x| (w.k[0] == x) == (w.k[1] == x))),
        ],
        [
            ("EXIST y K(x,y) ^ P(y)", 1.3, |w| count(|x| w.p[w.k[x]])),
            ("EXIST y P(y) ^ !K(y,y) ^ !P(x)", -0.8, |w| {
                count(|x| !w.p[x] && count(|y| w.p[y] && w.k[y] != y) > 0)
            }),
            ("K(x,2) ^ P(1)", 0.5, |w| count(|x| w.k[x] == 2 && w.p[1])),
        ],
        [
            ("K(0,0)", 9.0, |w| usize::from(w.k[0] == 0)),
            ("K(x,1) => P(x)", 2.0, |w| count(|x| w.k[x] != 1 || w.p[x])),
            ("FORALL y K(y,2) => P(y)", 0.6, |w| count(|y| w.k[y] != 2 || w.p[y])),
        ],
    ];
    let worlds = Vec::from_iter((0..8 * 27).map(|code: usize| World {
        p: [1, 2, 4].map(|bit| code & bit != 0),
        k: [8, 24, 72].map(|stride| code / stride % 3),
    }));
    for program in programs {
        let rules = program.map(|(text, weight, _)| format!("{weight} {text}\n")).concat();
        let found =
            explain(&model(&format!("t = {{0,1,2}}\nP(t)\nK(t,t!)\n{rules}"), &["P", "K"]), "");
        let marginal = |atom: String| probability(&found.prediction, &atom);
        let chance = |world: &World| -> f64 {
            let of = |x: usize| {
                let p = marginal(format!("P({x})"));
                marginal(format!("K({x},{})", world.k[x])) * if world.p[x] { p } else { 1.0 - p }
            };
            (0..3).map(of).product()
        };
        let check = |atom: String, holds: &dyn Fn(&World) -> bool| {
            let expected = program.map(|(text, weight, groundings)| {
                let mean = |value: bool| {
                    let given = || worlds.iter().filter(|world| holds(world) == value);
                    given().map(|&world| chance(&world) * groundings(world) as f64).sum::<f64>()
                        / given().map(chance).sum::<f64>()
                };
                (text, weight * (mean(true) - mean(false)))
            });
            let expected = Vec::from_iter(expected.into_iter().filter(|one| one.1.abs() > 1e-10));
            assert_reasons(&found, &atom, &expected);
        };
        for x in 0..3 {
            check(format!("P({x})"), &|world| world.p[x]);
            (0..3).for_each(|y| check(format!("K({x},{y})"), &|world| world.k[x] == y));
        }
    }
}

/// The probability of a predicate's atom at a constant.
type Marginal<'a> = &'a dyn Fn(&str, usize) -> f64;

#[test]
fn long_quantifiers_have_their_closed_forms() {
    let declared = "t = {1,...,50}\nP(t)\nQ(t)\nK(t!)\n-4 P(x)\n1 P(1)";
    let (clause, pairs, chosen) = ("EXIST y P(y)", "EXIST y P(y) ^ Q(y)", "EXIST y K(y) ^ P(y)");
    let gain = |rule: &str, atom: &str, expected: &dyn Fn(Marginal) -> f64| {
        let found = explain(&model(&format!("{declared}\n2 {rule}"), &["P", "Q", "K"]), "");
        let marginal = |name: &str, at| probability(&found.prediction, &format!("{name}({at})"));
        let listed = reasons(&found, atom).into_iter().find(|one| one.0 == rule).unwrap();
        assert_close(listed.1, 2.0 * expected(&marginal), 1e-9);
    };
    gain(clause, "P(1)", &|p| (2..=50).map(|y| 1.0 - p("P", y)).product());
    gain(pairs, "Q(1)", &|p| {
        p("P", 1) * (2..=50).map(|y| 1.0 - p("P", y) * p("Q", y)).product::<f64>()
    });
    gain(chosen, "K(1)", &|p| p("P", 1) - p("P", 2));
}

#[test]
fn a_template_names_the_copy_and_a_block_its_rivals_rules() {
    let rules = "c = {X,Y,Z}\nHas(d,w)\nIs(d,c!)\n2 Has(d,Ball) ^ Is(d,X)\n0.5 Has(d,+w) ^ Is(d,Y)";
    let found = explain(&model(rules, &["Is"]), "Has(D,Ball) Has(D,Goal)");
    // The scores are 2, 1 and 0.
    let rival = 1.0 / (1.0 + (-1.0f64).exp());
    let expected = [
        ("Has(d,Ball) ^ Is(d,X)", 2.0),
        ("Has(d,Ball) ^ Is(d,Y)", -0.5 * rival),
        ("Has(d,Goal) ^ Is(d,Y)", -0.5 * rival),
    ];
    assert_reasons(&found, "Is(D,X)", &expected);
}

#[test]
fn hard_rules_decide_or_lean() {
    let rules = "c = {X,Y}\nE(p)\nA(p)\nB(p)\nK(p,c!)\nE(x) => A(x).\nA(x) => B(x).\n1 A(x)";
    let found = explain(&model(rules, &["A", "B", "K"]), "E(Yes) !E(No) K(Yes,X)");
    assert_eq!(reasons(&found, "A(Yes)"), [("E(x) => A(x).", f64::INFINITY)]);
    assert_eq!(reasons(&found, "B(Yes)"), [("A(x) => B(x).", f64::INFINITY)]);
    assert_eq!(reasons(&found, "K(Yes,Y)"), [("K(p, c!)", f64::NEG_INFINITY)]);
    // The worlds of A and B weigh 1, 1 and e.
    let total = 2.0 + 1f64.exp();
    assert_reasons(&found, "B(No)", &[("A(x) => B(x).", -(2.0 / total).ln())]);
    assert!(!found.to_csv().contains("NaN"));
}

#[test]
fn hidden_atoms_weigh_at_their_probabilities_and_are_not_listed() {
    let rules = "p = {A}\nH(p)\nQ(p)\n2 H(x) => Q(x)";
    let found = explain(&model(rules, &["Q"]).with_hidden(&["H"]).unwrap(), "");
    let hidden = (1.0 + 2f64.exp()) / (1.0 + 3.0 * 2f64.exp());
    assert_eq!(found.contributions.len(), 1);
    assert_reasons(&found, "Q(A)", &[("H(x) => Q(x)", 2.0 * hidden)]);
}

#[test]
fn a_sampled_explanation_extends_the_prediction_at_any_thread_count() {
    let model = model("p = {1,...,6}\nS(p)\n-0.5 S(x)\n0.2 S(x) ^ S(y)", &["S"]);
    let inference = Inference { method: Method::Gibbs, ..Inference::default() };
    let tables = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| model.explain(&[], &inference, &|_| {}).unwrap().to_csv())
    });
    assert_eq!(tables[0], tables[1]);
    let plain = model.predict(&[], &inference, &|_| {}).unwrap().to_csv();
    assert_eq!(plain.lines().count(), 7);
    assert!(plain.lines().zip(tables[0].lines()).all(|(short, long)| long.starts_with(short)));
}

/// The name and the weight of each entry.
fn listed(weights: &Value) -> Vec<(String, f64)> {
    let entry =
        |row: &Value| (row["name"].as_str().unwrap().into(), row["weight"].as_f64().unwrap());
    weights.as_array().unwrap().iter().map(entry).collect()
}

#[test]
fn a_crf_is_inspected_as_its_table_of_weights_reads() {
    let folder = Folder::new();
    let words = in_repository("configs/words.toml");
    folder.run(&format!("--config {words} --set train.max_iterations=5 --output run"), 0);
    let mut table = Vec::from_iter(folder.table("run/weights.csv"));
    table.sort_by(|left, right| right.1.abs().total_cmp(&left.1.abs()));
    // `name` gives the name of each row that is wanted, from its feature and its labels.
    let strongest = |name: &dyn Fn(&[&str]) -> Option<String>| {
        let row =
            |(key, weight): &(String, f64)| Some((name(&Vec::from_iter(key.split(',')))?, *weight));
        Vec::from_iter(table.iter().filter_map(row).take(4))
    };

    let found = folder.json("inspect --model run --top 4 --json");
    assert_eq!((&found["kind"], &found["weights"]), (&json!("chain-crf"), &json!(table.len())));
    let overall = listed(&found["strongest"]).into_iter().map(|row| row.1);
    assert!(overall.eq(table.iter().take(4).map(|row| row.1)));
    let transition = |key: &[&str]| key[0].is_empty().then(|| format!("[{} {}]", key[1], key[2]));
    assert_eq!(listed(&found["transitions"]), strongest(&transition));
    let labels = found["labels"].as_array().unwrap();
    assert_eq!(table.len(), labels.len() * (16 + labels.len()));
    for label in labels {
        let state =
            |key: &[&str]| (key[2].is_empty() && label["label"] == key[1]).then(|| key[0].into());
        assert_eq!(listed(&label["strongest"]), strongest(&state));
    }
    let input = &found["input"];
    assert_eq!([&input["format"], &input["label"], &input["sequence"]], ["csv", "letter", "word"]);
    assert_eq!(input["numeric"].as_array().unwrap().len(), 15);
    assert_eq!(found["job"]["train"]["max_iterations"], 5);
    assert_eq!(
        found["summary"].to_string(),
        folder.read("run/summary.json").parse::<Value>().unwrap().to_string()
    );

    folder.run("export --model run --format crfsuite --output peer.model", 0);
    for model in ["run/model.bin", "peer.model"] {
        let alone = folder.json(&format!("inspect --model {model} --top 4 --json"));
        assert!(alone["job"].is_null() && alone["summary"].is_null());
        assert_eq!(
            (&alone["labels"], &alone["transitions"]),
            (&found["labels"], &found["transitions"])
        );
    }
}

#[test]
fn column_input_is_inspected_with_its_template() {
    let folder = Folder::with_crf("chain-crf", "train.txt", "the DT B\ncat NN I\n");
    folder.write("words.template", "U:%x[0,0]\n");
    for (setting, template) in
        [("", "built-in"), (" --set model.template=words.template", "custom")]
    {
        folder.run(&format!("--config job.toml --overwrite{setting}"), 0);
        let input = &folder.json("inspect --model run --json")["input"];
        assert_eq!([&input["format"], &input["template"]], ["columns", template]);
        assert_eq!(input["input_columns"], 2);
    }
}

#[test]
fn a_network_is_inspected_with_its_roles_and_its_run() {
    let rules = "A(p)\nB(p)\nH(p)\n0.5 A(x)\n-2 A(x) => B(x)\n0 B(x)\nH(x) => B(x).";
    let folder = Folder::with_job(rules, "A(X) B(X) B(Y)");
    let file = folder.json("inspect --model rules.mln --top 2 --json");
    assert_eq!(listed(&file["strongest"]), [("A(x) => B(x)".into(), -2.0), ("A(x)".into(), 0.5)]);
    assert_eq!([&file["weights"], &file["nonzero_weights"]], [3, 2]);
    assert_eq!(file["hard_rules"], json!(["H(x) => B(x)"]));
    assert_eq!(file["predicates"][0], json!({"predicate": "A(p)", "role": null}));

    let settings = "--set model.query=B --set model.hidden=H --set model.semantics=alchemy";
    folder.run(&format!("--config job.toml {settings} --set data.test=train.db"), 0);
    let (text, _) = folder.run("inspect --model run", 0);
    assert_mentions(
        &text,
        &["alchemy", "closed evidence  A(p)", "hidden           H(p)", "train.db", "cll"],
    );
    folder.write("run/summary.json", "{");
    let (text, warnings) = folder.run("inspect --model run --top 0", 0);
    assert!(text.contains("H(x) => B(x).") && !text.contains("cll") && !text.contains("Strongest"));
    assert_mentions(&warnings, &["summary.json is left out"]);
}

#[test]
fn control_characters_in_names_do_not_reach_the_terminal() {
    let (label, feature) = ("\u{1b}[2J\u{9b}\nb", "\u{7}f\u{202e}");
    let line = json!({"features": [{feature: 1}, {"g": 1}], "labels": [label, "c"]});
    let folder = Folder::with_crf("chain-crf", "train.jsonl", &line.to_string());
    let commands = [
        "--config job.toml",
        "gradient --config job.toml",
        "evaluate --model run train.jsonl",
        "inspect --model run",
    ];
    let is_safe = |text: &str| text.chars().all(|one| one == '\n' || (' '..='~').contains(&one));
    for command in commands {
        let (text, _) = folder.run(command, 0);
        assert!(is_safe(&text) && text.contains(r"\u{1b}[2J\u{9b}\nb"), "{command}: {text:?}");
    }
    assert!(is_safe(&folder.run("inspect --model run --json", 0).0));
    assert_eq!(folder.json("inspect --model run --json")["labels"][0]["label"], label);
    assert!(is_safe(&folder.run("inspect --model \u{1b}[2J", 2).1));
}
