//! Why a network's atom is probable.

use markov_trainer::{Explanation, Inference, MarkovLogic, Method, Source};

use crate::support::{Folder, assert_close, assert_mentions, network, on_threads, probability};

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
    let found = explain(&network(rules, &["C"]), "S(A) S(B) S(D) F(A,B) F(A,D) F(A,E)");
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
            explain(&network(&format!("t = {{0,1,2}}\nP(t)\nK(t,t!)\n{rules}"), &["P", "K"]), "");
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
        let found = explain(&network(&format!("{declared}\n2 {rule}"), &["P", "Q", "K"]), "");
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
    let found = explain(&network(rules, &["Is"]), "Has(D,Ball) Has(D,Goal)");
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
    let found = explain(&network(rules, &["A", "B", "K"]), "E(Yes) !E(No) K(Yes,X)");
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
    let found = explain(&network(rules, &["Q"]).with_hidden(&["H"]).unwrap(), "");
    let hidden = (1.0 + 2f64.exp()) / (1.0 + 3.0 * 2f64.exp());
    assert_eq!(found.contributions.len(), 1);
    assert_reasons(&found, "Q(A)", &[("H(x) => Q(x)", 2.0 * hidden)]);
}

#[test]
fn a_sampled_explanation_extends_the_prediction_at_any_thread_count() {
    let model = network("p = {1,...,6}\nS(p)\n-0.5 S(x)\n0.2 S(x) ^ S(y)", &["S"]);
    let inference = Inference { method: Method::Gibbs, ..Inference::default() };
    let tables = [1, 3].map(|threads| {
        on_threads(threads, || model.explain(&[], &inference, &|_| {}).unwrap().to_csv())
    });
    assert_eq!(tables[0], tables[1]);
    let plain = model.predict(&[], &inference, &|_| {}).unwrap().to_csv();
    assert_eq!(plain.lines().count(), 7);
    assert!(plain.lines().zip(tables[0].lines()).all(|(short, long)| long.starts_with(short)));
}

#[test]
fn the_command_prints_the_rules_and_refuses_to_explain_a_world() {
    let folder = Folder::new();
    folder.write("rules.mln", "Smokes(person)\nCancer(person)\n1.5 Smokes(x) => Cancer(x)\n");
    folder.write("facts.db", "Smokes(Anna)\n");
    let command = "predict --model rules.mln --query Cancer --explain facts.db";
    assert_mentions(&folder.run(command, 0).0, &["rule_1", "Smokes(x) => Cancer(x),1.5,"]);
    assert_mentions(&folder.run(&format!("{command} --map"), 2).1, &["drop --map or --explain"]);
}
