//! Targets for the text readers. An input is one file, and the job's other files are samples.

use markov_trainer::{Job, MarkovLogic, Model, Source, check, gradient};

use crate::Target;
use crate::scratch::{self, FIELDS, RULES, SMOKERS, TABLES, job_text, read, write};

/// Writes each input over the first of the `samples`, and then calls `run`.
fn replacing(samples: &[&'static str], run: impl Fn() + Send + Sync + 'static) -> Target {
    let (seeds, file) = (samples.iter().copied().map(read).collect(), samples[0]);
    let run = move |input: &[u8]| {
        if !scratch::may_include_a_path(input) {
            write(file, input);
            run();
        }
    };
    Target { seeds, run: Box::new(run) }
}

/// Rules or facts.
pub fn logic(samples: &[&'static str]) -> Target {
    let alchemy = "model.semantics = 'alchemy'\ntrain.objective = 'pseudo-likelihood'";
    let job = scratch::job("facts.db", &format!("{RULES}\n{alchemy}"));
    replacing(samples, move || {
        _ = gradient(&job, false, &|_| {});
        let rules = Source::read(scratch::path("rules.mln"));
        if let Ok(model) = rules.and_then(|rules| MarkovLogic::from_rules(&rules, &["Smokes"])) {
            scratch::infer(&model, "facts.db");
        }
    })
}

/// A table of facts.
pub fn table() -> Target {
    let settings = format!("{SMOKERS}\nmodel.query = ['Smokes']\n{TABLES}");
    let Model::MarkovLogic(model) = scratch::train("people.csv", &settings) else { unreachable!() };
    let job = scratch::job("people.csv", &settings);
    replacing(&["people.csv"], move || {
        _ = check(&job, &|_| {});
        scratch::infer(&model, "people.csv");
    })
}

/// A CRF's data, which every job that names one of the `samples` trains on and labels.
pub fn sequences(samples: &[&'static str]) -> Target {
    let file = samples[0];
    let prepare = |&(data, settings): &(&str, &str)| {
        let Model::Crf(model) = scratch::train(data, settings) else { unreachable!() };
        (model, scratch::job(file, settings))
    };
    let cases: Vec<_> =
        FIELDS.iter().filter(|(data, _)| samples.contains(data)).map(prepare).collect();
    replacing(samples, move || {
        for (model, job) in &cases {
            _ = gradient(job, false, &|_| {});
            scratch::label(model, file);
        }
    })
}

pub fn template() -> Target {
    let job = scratch::job(FIELDS[1].0, FIELDS[1].1);
    replacing(&["words.template"], move || _ = gradient(&job, false, &|_| {}))
}

/// A table of starting weights, for a network, a chain and a graph.
pub fn weights() -> Target {
    let jobs = [("train.db", SMOKERS), FIELDS[2], FIELDS[7]].map(|(data, settings)| {
        scratch::job(data, &format!("{settings}\ntrain.init = 'weights.csv'"))
    });
    replacing(&["weights.csv"], move || {
        jobs.iter().for_each(|job| _ = gradient(job, false, &|_| {}))
    })
}

pub fn job() -> Target {
    let sweep = "[sweep]\n'train.l2' = [1, 0.5]\ntrain.optimizer = ['sgd']\nfolds = 2";
    let pace = "[train]\nl1 = 1e-3\nlearning_rate = 'auto'\nschedule = 'inverse'\nbatch_size = 2";
    let jobs = (FIELDS.iter().map(|(data, settings)| job_text(data, settings))).chain([
        job_text("people.csv", &format!("{SMOKERS}\n{TABLES}\n{pace}")),
        job_text("data.txt", &format!("{}\n{sweep}", FIELDS[0].1)),
    ]);
    let run = |input: &[u8]| {
        // Its paths must stay in the folder. Nothing is trained, so nothing is written.
        let may_leave = input.contains(&b'/') || input.windows(2).any(|pair| pair == b"..");
        if !may_leave && let Ok(job) = Job::load(write("job.toml", input), &[]) {
            _ = check(&job, &|_| {});
        }
    };
    Target { seeds: jobs.map(String::into_bytes).collect(), run: Box::new(run) }
}
