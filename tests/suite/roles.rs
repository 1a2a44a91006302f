//! Hidden predicates and listed targets.

use crate::support::{Folder, assert_close, assert_mentions, logistic, weights};

const CHAIN: &str = "E(thing)\nH(thing)\nQ(thing)\n1 E(x) => H(x)\n2 H(x) => Q(x)\n";
const PAIRS: &str = "Same(thing, thing)\n0.5 Same(x,y)\n1 Same(x,y) => Same(y,x)\n";

/// Checks what `predict` prints for these facts, and returns its warnings.
#[track_caller]
fn predicts(folder: &Folder, options: &str, facts: &str, expected: &[(&str, f64)]) -> String {
    folder.write("input.db", facts);
    let (table, warnings) = folder.run(&format!("predict -q input.db --model {options}"), 0);
    let rows: Vec<_> = csv::Reader::from_reader(table.as_bytes()).into_records().collect();
    assert_eq!(rows.len(), expected.len(), "{table}");
    for (row, &(atom, probability)) in rows.into_iter().flatten().zip(expected) {
        assert_eq!(&row[0], atom);
        assert_close(row[1].parse().unwrap(), probability, 1e-9);
    }
    warnings
}

#[test]
fn a_hidden_predicate_is_summed_out_and_remembered() {
    let folder = Folder::with_job(CHAIN, "E(A)\nQ(A)\nH(A)\n");
    folder.train(&["model.query=Q", "model.hidden=H", "train.max_iterations=0"]);
    let [both, only_hidden, without] = [3.0, 1.0, 2.0].map(f64::exp);
    let total = both + only_hidden + 2.0 * without;
    let (query, hidden) = ((both + without) / total, (both + only_hidden) / total);
    let warnings = predicts(&folder, "run", "E(A)\n!H(A)", &[("Q(A)", query)]);
    assert_mentions(&warnings, &["facts for H", "never observed"]);
    predicts(&folder, "rules.mln --query Q --hidden H", "E(A)", &[("Q(A)", query)]);
    predicts(&folder, "run --query Q,H", "E(A)", &[("H(A)", hidden), ("Q(A)", query)]);
    predicts(&folder, "run --hidden=", "H(A)", &[("Q(A)", logistic(2.0))]);
    let scores = folder.json("evaluate --model run train.db --json");
    assert_eq!(scores["atoms"], 1);
    assert_close(scores["cll"].as_f64().unwrap(), query.ln(), 1e-9);
}

#[test]
fn a_hidden_predicate_trains_as_one_whose_atoms_are_all_unknown() {
    let facts = "E(A)\nQ(A)\nE(B)\nQ(B)\n!Q(C)\n";
    let unknown = Folder::with_job(CHAIN, &format!("{facts}?H(A)\n?H(B)\n?H(C)\n"));
    let expected = weights(&unknown.train(&["model.unit_rules=true"]));
    let folder = Folder::with_job(CHAIN, &format!("{facts}H(A)\n"));
    let test = folder.setting("data.test", "train.db");
    let run = folder.train(&["model.hidden=H", "model.unit_rules=true", &test]);
    assert_eq!(run.summary.warnings.len(), 1, "{:?}", run.summary.warnings);
    assert_eq!(run.weights.len(), 5);
    weights(&run).iter().zip(expected).for_each(|(&found, other)| assert_close(found, other, 1e-6));
    assert_mentions(&folder.read("run/job.toml"), &[r#"query = ["E", "Q"]"#, r#"hidden = ["H"]"#]);
}

#[test]
fn roles_that_cannot_hold_are_refused() {
    let folder = Folder::with_job(CHAIN, "Q(A)");
    for (settings, message) in [
        ("H --set model.query=Q,H", "both queried and hidden"),
        ("H --set train.objective=pseudo-likelihood", "\"likelihood\""),
        ("HH", "did you mean `H`"),
        ("E,H,Q", "no predicate is left"),
    ] {
        let (_, error) = folder.run(&format!("--config job.toml --set model.hidden={settings}"), 2);
        assert_mentions(&error, &["--set model.hidden", message]);
    }
}

#[test]
fn listed_targets_are_learned_alone_however_many_atoms_there_are() {
    let rules = "thing = {1, ..., 100000}\nSame(thing, thing)\nSame(x,y)\n";
    let folder = Folder::with_job(rules, "Same(1,2)\nSame(2,3)\nSame(9,9)\n!Same(5,6)\n");
    for objective in ["train.objective=likelihood", "train.objective=pseudo-likelihood"] {
        let run =
            folder.train(&["model.query=Same", "model.targets=listed", "train.l2=0", objective]);
        assert_close(weights(&run)[0], 3f64.ln(), 1e-4);
    }
    assert_eq!(folder.json("evaluate --model run train.db --json")["atoms"], 4);
    assert_mentions(&folder.read("run/job.toml"), &["targets = \"listed\""]);
}

#[test]
fn the_input_chooses_the_listed_targets_to_predict() {
    let folder = Folder::with_job(PAIRS, "");
    let model = "rules.mln --query Same --targets listed";
    // The unlisted reverse is false, so the atom gains 0.5 and breaks the rule of weight 1.
    let [alone, returned] = [-0.5, 1.5].map(logistic);
    let expected = [("Same(A,B)", alone), ("Same(C,A)", returned)];
    predicts(&folder, model, "?Same(A,B)\n?Same(C,A)\nSame(A,C)", &expected);
    predicts(&folder, model, "Same(A,B)\n!Same(C,A)", &[expected[0], ("Same(C,A)", alone)]);
    folder.write("rules.mln", format!("thing = {{A}}\n{PAIRS}"));
    let warnings = predicts(&folder, model, "", &[("Same(A,A)", logistic(0.5))]);
    assert_mentions(&warnings, &["every atom is open"]);
}
