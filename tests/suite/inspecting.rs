//! What `inspect` says that a model holds.

use serde_json::{Value, json};

use crate::support::{Folder, assert_mentions, in_repository};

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
