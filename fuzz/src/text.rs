//! Targets for the text readers. An input is several files, with [`BETWEEN`] between them.

use markov_trainer::{Job, MarkovLogic, Model, Source, check, gradient};

use crate::Target;
use crate::scratch::{self, FIELDS, RULES, SMOKERS, TABLES, job_text, read, write};

const BETWEEN: u8 = 0x1e;

fn parts<const COUNT: usize>(input: &[u8]) -> [&[u8]; COUNT] {
    let mut parts = input.splitn(COUNT, |&byte| byte == BETWEEN);
    [(); COUNT].map(|()| parts.next().unwrap_or_default())
}

/// Facts, a table, and rules.
pub fn logic() -> Target {
    let seed = |names: [&str; 3]| names.map(read).join(&BETWEEN);
    let seeds = vec![
        seed(["facts.db", "people.csv", "rules.mln"]),
        seed(["train.db", "people.csv", "smokers.mln"]),
    ];
    let settings = format!("{SMOKERS}\nmodel.query = ['Smokes']\n{TABLES}");
    let Model::MarkovLogic(trained) = scratch::train("people.csv", &settings) else {
        unreachable!()
    };
    let alchemy = "model.semantics = 'alchemy'\ntrain.objective = 'pseudo-likelihood'";
    let job = scratch::job("facts.db", &format!("{RULES}\n{alchemy}"));
    let run = move |input: &[u8]| {
        let [facts, table, rules] = parts(input);
        if scratch::may_include_a_path(facts) || scratch::may_include_a_path(rules) {
            return;
        }
        write("facts.db", facts);
        write("people.csv", table);
        let Ok(rules) = Source::read(write("rules.mln", rules)) else { return };
        scratch::infer(&trained, "people.csv");
        _ = gradient(&job, false, &|_| {});
        if let Ok(model) = MarkovLogic::from_rules(&rules, &["Smokes"]) {
            scratch::infer(&model, "facts.db");
        }
    };
    Target { seeds, run: Box::new(run) }
}

/// A CRF's data, which is read in every format for training and for prediction, and a template.
pub fn sequences() -> Target {
    let seeds = FIELDS.map(|(data, _)| [data, "words.template"].map(read).join(&BETWEEN)).into();
    let cases = FIELDS.map(|(data, settings)| {
        let Model::Crf(model) = scratch::train(data, settings) else { unreachable!() };
        (data, model, scratch::job(data, settings))
    });
    let run = move |input: &[u8]| {
        let [contents, template] = parts(input);
        write("words.template", template);
        for (data, model, job) in &cases {
            write(data, contents);
            _ = gradient(job, false, &|_| {});
            scratch::label(model, data);
        }
    };
    Target { seeds, run: Box::new(run) }
}

/// A job file, and a table of starting weights.
pub fn job() -> Target {
    let sweep = "[sweep]\n'train.l2' = [1, 0.5]\ntrain.optimizer = ['sgd']\nfolds = 2";
    let pace = "[train]\nl1 = 1e-3\nlearning_rate = 'auto'\nschedule = 'inverse'\nbatch_size = 2";
    let jobs = (FIELDS.iter().map(|(data, settings)| job_text(data, settings))).chain([
        job_text("people.csv", &format!("{SMOKERS}\n{TABLES}\n{pace}")),
        job_text("data.txt", &format!("{}\n{sweep}", FIELDS[0].1)),
    ]);
    let seeds = jobs.map(|job| [job.into(), read("weights.csv")].join(&BETWEEN)).collect();
    let starts = [("train.db", SMOKERS), FIELDS[2], FIELDS[7]].map(|(data, settings)| {
        scratch::job(data, &format!("{settings}\ntrain.init = 'weights.csv'"))
    });
    let run = move |input: &[u8]| {
        let [job, weights] = parts(input);
        // Its paths must stay in the folder. Nothing is trained, so nothing is written.
        let may_leave = job.contains(&b'/') || job.windows(2).any(|pair| pair == b"..");
        if !may_leave && let Ok(job) = Job::load(write("job.toml", job), &[]) {
            _ = check(&job, &|_| {});
        }
        write("weights.csv", weights);
        starts.iter().for_each(|job| _ = gradient(job, false, &|_| {}));
    };
    Target { seeds, run: Box::new(run) }
}
