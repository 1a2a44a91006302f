//! Published Markov logic networks that need the whole language. These tests need them under
//! `datasets/external`, and run with `--ignored`.

use markov_trainer::StopReason;

use crate::support::{Folder, atom_scores, external};

fn setting(key: &str, path: &str) -> String {
    format!("{key}={}", external(path))
}

#[test]
#[ignore = "needs datasets/external"]
fn every_published_rule_file_loads_unchanged() {
    let files = [
        ("smoking/smoking.mln", "smoking/smoking-test.db", "Cancer"),
        ("smoking/alchemy-learned.mln", "smoking/smoking-test.db", "Cancer"),
        ("univ/univ.mln", "univ/univ-train.db", "advisedBy"),
        ("univ/univ-extended.mln", "univ/univ-train.db", "advisedBy"),
        ("uwcse/uw.mln", "uwcse/language.db", "advisedBy"),
        ("uwcse/uw-noexist.mln", "uwcse/language.db", "advisedBy"),
        ("uwcse/alchemy-learned.mln", "uwcse/language.db", "advisedBy"),
        ("webkb/webkb.mln", "webkb/texas.db", "Topic"),
        (
            "webkb-weighted/hypertext-class-out.mln",
            "webkb-weighted/hypertext-class-test.db",
            "Topic",
        ),
        ("cora/er-tied.mln", "cora/fold2.db", "SameBib"),
        ("cora/er-perword.mln", "cora/fold2.db", "SameBib"),
        ("cora/alchemy-learned.mln", "cora/fold2.db", "SameBib"),
    ];
    for (rules, facts, query) in files {
        let (folder, rules, facts) = (Folder::new(), external(rules), external(facts));
        let job = format!(
            "[model]\nkind = 'mln'\nrules = '{rules}'\nquery = '{query}'\n[data]\ntrain = '{facts}'"
        );
        folder.write("job.toml", job);
        let job = folder.job(&["train.objective=pseudo-likelihood"]);
        assert!(markov_trainer::check(&job, &|_| {}).unwrap().weights > 0, "{rules}");
    }
}

#[test]
#[ignore = "needs datasets/external"]
fn uwcse_trains_with_all_its_formulas_and_over_all_its_predicates() {
    let rules = setting("model.rules", "uwcse/uw.mln");
    let summary = Folder::new().train_example("uwcse", &[&rules]).summary;
    let scores = atom_scores(summary.test);
    assert!(summary.converged && scores.cll >= -0.0245 && scores.auc_pr.unwrap() >= 0.385);

    let (folder, facts) = (Folder::new(), external("uwcse/systems.db"));
    folder.write("job.toml", format!("model.kind = 'mln'\ndata.train = '{facts}'"));
    let joint = folder.train(&[&rules, "train.objective=pseudo-likelihood"]).summary;
    assert!(joint.converged && joint.nonzero_weights > 40, "{joint:?}");
}

#[test]
#[ignore = "needs datasets/external"]
fn under_its_semantics_our_objective_is_as_low_as_alchemys_and_no_different() {
    // What `learnwts -g` printed for this world.
    const ALCHEMY: f64 = 0.015_749_3;
    let settings = [
        &setting("model.rules", "uwcse/uw.mln"),
        &setting("data.train", "uwcse/language.db"),
        "data.test=[]",
        "model.semantics=alchemy",
        "train.objective=pseudo-likelihood",
    ];
    let objective = Folder::new().train_example("uwcse", &settings).summary.objective.unwrap();
    assert!((0.999 * ALCHEMY..=ALCHEMY).contains(&objective), "{objective}");
}

#[test]
#[ignore = "needs datasets/external"]
fn webkb_reaches_its_scores_and_l1_keeps_few_weights() {
    let summary = Folder::new().train_example("webkb", &[]).summary;
    let scores = atom_scores(summary.test);
    assert!(summary.converged && scores.cll >= -0.243 && scores.auc_pr.unwrap() >= 0.843);

    let sparse = Folder::new().train_example("webkb", &["train.l1=0.5"]).summary;
    assert!(sparse.converged && (1..sparse.weights / 5).contains(&sparse.nonzero_weights));
}

#[test]
#[ignore = "needs datasets/external"]
fn cora_beats_alchemys_scores_and_says_that_its_chains_did_not_mix() {
    let summary = Folder::new().train_example("cora", &[]).summary;
    assert_eq!(summary.stop_reason, StopReason::WithinNoiseNearData);
    assert!(!summary.sampling.unwrap().converged);
    let scores = atom_scores(summary.test);
    assert!(scores.cll > -0.458 && scores.auc_pr.unwrap() > 0.959, "{scores:?}");
}
