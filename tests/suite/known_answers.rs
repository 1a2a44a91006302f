//! Inference on models whose answers have a closed form.

use markov_trainer::{Inference, Method, Source};

use crate::support::{
    METHODS, assert_close, assert_mentions, logistic, network, on_threads, predict, probability,
};

const BOXES: &str = "box = {B1}\nRed(box)\nBig(box)\n";
/// Makes a row too wide for a clique tree, so that `auto` samples it, and changes no answer by 1e-8.
const TANGLE: &str = "1e-12 Red(x) v Red(y)";

/// Rules on a row of boxes numbered from 1, each `Next` to the one after it.
fn row(length: usize, rules: &str) -> (String, String) {
    let links = (1..length).map(|at| format!("Next({at},{})\n", at + 1)).collect();
    (format!("box = {{1, ..., {length}}}\nRed(box)\nNext(box,box)\n{rules}"), links)
}

#[test]
fn every_method_gets_the_small_cases_right() {
    let cases = [
        ("0.8 Red(x)", "", 0.689974, Some(0.5)),
        ("-0.8 Red(x)", "", 0.310026, Some(0.5)),
        ("Red(x) v Big(x).", "", 2.0 / 3.0, Some(2.0 / 3.0)),
        ("Red(x) ^ Big(x).", "", 1.0, Some(1.0)),
        ("2.0 Red(x) <=> Big(x)", "Big(B1)", 0.880797, None),
        ("3.0 Red(x) => Big(x)", "", 0.344217, Some(0.655783)),
        ("1.0 Red(x) ^ *Big(x)", "", logistic(1.0), Some(0.5)),
    ];
    for (rules, facts, red, big) in cases {
        for method in METHODS {
            let inference = Inference { method, samples: 100_000, seed: 1 };
            let prediction =
                predict(&format!("{BOXES}{rules}"), &["Red", "Big"], facts, inference).unwrap();
            let tolerance = if red == 1.0 {
                0.0
            } else if prediction.layout.sampled_atoms == 0 {
                1e-6
            } else {
                0.005
            };
            let expected = [Some(red), big].into_iter().flatten();
            assert_eq!(prediction.atoms.len(), expected.clone().count());
            for ((_, estimate), expected) in prediction.atoms.iter().zip(expected) {
                assert_close(estimate.probability, expected, tolerance);
            }
        }
    }
}

#[test]
fn hard_and_heavy_equivalences_are_crossed_and_gibbs_refuses_them() {
    for rule in ["Red(x) <=> Big(x).", "20 Red(x) <=> Big(x)", "-20 Red(x) <=> !Big(x)"] {
        for (seed, method) in (0..).zip(METHODS.repeat(3)) {
            let inference = Inference { method, samples: 100_000, seed };
            match predict(&format!("{BOXES}{rule}\n1.0 Red(x)"), &["Red", "Big"], "", inference) {
                Ok(prediction) => {
                    assert_close(probability(&prediction, "Big(B1)"), 0.731059, 0.007)
                }
                Err(error) => {
                    assert_eq!(method, Method::Gibbs);
                    assert_mentions(&error.to_string(), &["cannot cross", "mc-sat"]);
                }
            }
        }
    }
}

#[test]
fn mc_sat_moves_between_modes_that_heavy_unit_rules_separate() {
    let cases = [
        ("20 Red(x)\n19 Big(x)\n-40 Red(x) ^ Big(x)", logistic(1.0)),
        ("-15 Red(x)\n-15 Big(x)\n31 Red(x) ^ Big(x)", logistic(1.0)),
    ];
    for (rules, red) in cases {
        let inference = Inference { method: Method::McSat, samples: 200_000, seed: 0 };
        let prediction =
            predict(&format!("{BOXES}{rules}"), &["Red", "Big"], "", inference).unwrap();
        assert_close(probability(&prediction, "Red(B1)"), red, 0.007);
    }
}

#[test]
fn independent_atoms_are_exact_however_many() {
    let (rules, _) = row(500, "0.8 Red(x)");
    let prediction = predict(&rules, &["Red"], "", Inference::default()).unwrap();
    assert_eq!((prediction.atoms.len(), prediction.layout.exact_atoms), (500, 500));
    for (_, estimate) in prediction.atoms {
        assert_close(estimate.probability, logistic(0.8), 1e-14);
        assert_eq!(estimate.standard_error, 0.0);
    }
}

/// Along a chain, agreement with a known end decays by `tanh(w / 2)` a link.
fn chain_marginal(weight: f64, links: usize) -> f64 {
    (1.0 + (weight / 2.0).tanh().powi(links as i32)) / 2.0
}

#[test]
fn enumeration_over_many_blocks_matches_a_chain() {
    check_exact_chain(23, Method::Enumerate, "enumerate");
}

#[test]
fn auto_solves_chains_by_the_cheaper_exact_method() {
    check_exact_chain(5, Method::Auto, "enumerate");
    check_exact_chain(23, Method::Auto, "clique-tree");
    check_exact_chain(300, Method::Auto, "clique-tree");
}

fn check_exact_chain(length: usize, method: Method, chosen: &str) {
    let (rules, links) = row(length, "2.5 Next(x,y) => (Red(x) <=> Red(y))");
    let model = network(&rules, &["Red"]);
    let evidence = [Source::new("facts.db", links + "Red(1)")];
    let inference = Inference { method, ..Inference::default() };
    let prediction = model.predict(&evidence, &inference, &|_| {}).unwrap();
    assert_eq!((prediction.layout.exact_atoms, prediction.layout.method()), (length - 1, chosen));
    for (links, (_, estimate)) in (1..).zip(&prediction.atoms) {
        assert_close(estimate.probability, chain_marginal(2.5, links), 1e-12);
    }
    let expectations = model.expectations(&evidence, &inference, &|_| {}).unwrap();
    let linked = (length - 1) as f64;
    let unlinked = (length * length) as f64 - linked;
    assert_close(
        expectations.log_partition.unwrap(),
        2.5 * unlinked + linked * 2.5f64.exp().ln_1p(),
        1e-9,
    );
    assert_close(expectations.counts[0], unlinked + linked * logistic(2.5), 1e-9);
}

#[test]
fn auto_samples_a_long_chain_right_from_weak_to_heavy_links() {
    for weight in [1.0, 3.5, 7.0] {
        let (rules, links) =
            row(60, &format!("{weight} Next(x,y) => (Red(x) <=> Red(y))\n{TANGLE}"));
        let inference = Inference { samples: 200_000, ..Inference::default() };
        let prediction = predict(&rules, &["Red"], &(links + "Red(1)"), inference).unwrap();
        assert!(prediction.converged && prediction.layout.sampled_atoms == 59);
        for (links, (_, estimate)) in (1..).zip(&prediction.atoms) {
            let tolerance = (5.0 * estimate.standard_error).min(0.015);
            assert_close(estimate.probability, chain_marginal(weight, links), tolerance);
        }
    }
}

#[test]
fn auto_flips_a_long_chain_of_hard_equivalences_as_one() {
    let (rules, links) =
        row(100, &format!("Next(x,y) => (Red(x) <=> Red(y)).\n0.01 Red(x)\n{TANGLE}"));
    let prediction =
        predict(&rules, &["Red"], &links, Inference { samples: 50_000, ..Inference::default() })
            .unwrap();
    assert!(prediction.converged && prediction.layout.mc_sat);
    prediction
        .atoms
        .iter()
        .for_each(|(_, estimate)| assert_close(estimate.probability, logistic(1.0), 0.01));
}

#[test]
fn a_component_large_enough_for_many_threads_is_sampled_right_and_reproducibly() {
    // Links of a chain agree independently, so the expected count has a closed form.
    let (rules, links) = row(30_000, "1.2 Next(x,y) => (Red(x) <=> Red(y))");
    let model = network(&rules, &["Red"]);
    let evidence = [Source::new("facts.db", links)];
    let inference = Inference { method: Method::Gibbs, ..Inference::default() };
    let [alone, together] = [1, 3].map(|threads| {
        on_threads(threads, || model.expectations(&evidence, &inference, &|_| {}).unwrap())
    });
    assert_eq!(alone.counts, together.counts);
    assert_close(alone.counts[0], 9e8 - 29_999.0 * logistic(-1.2), 4.0 * alone.standard_errors[0]);
    assert!(alone.standard_errors[0] < 3.0);
}

#[test]
fn a_sparse_join_over_huge_domains_is_counted_not_looped_over() {
    let rules = "id = {1, ..., 3000}\nLink(id,id,id)\nFlag(id)\n1 Link(x,y,z) => Flag(x)\n1e-7 Link(x,y,z) v Flag(x)";
    let prediction =
        predict(rules, &["Flag"], "Link(1,2,3)\nLink(1,5,6)", Inference::default()).unwrap();
    assert_close(probability(&prediction, "Flag(1)"), logistic(2.0 + 0.9 - 2e-7), 1e-12);
    assert_close(probability(&prediction, "Flag(2)"), logistic(0.9), 1e-12);
}

#[test]
fn a_narrow_dominant_mode_is_found_or_the_result_is_marked() {
    // Random worlds almost never have Whole, yet its probability is 1 / (1 + 2^60 / e^48).
    let rules = "part = {1, ..., 60}\nall = {All}\nSound(part)\nWhole(all)\nWhole(y) => Sound(x).\n48 Whole(y)";
    for method in [Method::Auto, Method::McSat] {
        let prediction =
            predict(rules, &["Sound", "Whole"], "", Inference { method, ..Inference::default() })
                .unwrap();
        let is_right = (probability(&prediction, "Whole(All)") - logistic(48.0 - 60.0 * 2f64.ln()))
            .abs()
            < 0.01;
        assert!(is_right || (method == Method::McSat && !prediction.converged));
    }
}
