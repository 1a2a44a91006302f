//! A job written back as a job file, with every default filled in.

use std::path::{Path, PathBuf};

use toml::Value;

use super::mapping;
use super::settings::{
    Family, FieldSettings, Job, KINDS, METHODS, OPTIMIZERS, ORDERS, SCHEDULES, name_of,
};
use crate::crf::{Categorical, Kind};
use crate::mln::{Semantics, Targets};

/// So that the saved job runs from any folder.
fn absolute(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn text(path: PathBuf) -> Value {
    path.to_string_lossy().as_ref().into()
}

/// A section's name, with its keys and their values.
type Section = (&'static str, Vec<(&'static str, Value)>);

/// Every setting but `output`, `seed` and the tables. `query` is what a Markov logic job's query
/// came to, and `spelled` says how to write a path.
pub(super) fn sections(job: &Job, query: &[&str], spelled: fn(&Path) -> PathBuf) -> Vec<Section> {
    let path = |path: &Path| text(spelled(path));
    let paths = |paths: &[PathBuf]| Value::Array(paths.iter().map(|file| path(file)).collect());
    let group =
        |files: &Vec<PathBuf>| if let [file] = &files[..] { path(file) } else { paths(files) };
    let groups = |groups: &[Vec<PathBuf>]| Value::Array(groups.iter().map(group).collect());
    let whole = |number: u64| Value::Integer(number as i64);
    let or_auto = |number: Option<f64>| number.map_or("auto".into(), Value::Float);
    let mut data = vec![
        ("train", groups(&job.train)),
        ("validation", groups(&job.validation)),
        ("test", groups(&job.test)),
    ];
    let model = match &job.family {
        Family::MarkovLogic(settings) => {
            // Tables and fact files that are told apart by their names have no one format.
            if settings.mapping.is_empty() {
                data.push(("format", "db".into()));
            } else if settings.mapping.is_default_format {
                data.push(("format", "csv".into()));
            }
            vec![
                ("kind", "mln".into()),
                ("rules", paths(&settings.rules)),
                ("query", query.to_vec().into()),
                (
                    "hidden",
                    settings.hidden.as_ref().map_or(Vec::new(), |(names, _)| names.clone()).into(),
                ),
                ("targets", name_of(&Targets::NAMES, settings.targets).into()),
                ("semantics", name_of(&Semantics::NAMES, settings.semantics).into()),
                ("unit_rules", settings.unit_rules.into()),
            ]
        }
        Family::Crf(settings) => {
            data.push(("format", settings.format.name().into()));
            data.extend(settings.label.clone().map(|name| ("label", name.into())));
            data.extend(settings.sequence.clone().map(|name| ("sequence", name.into())));
            data.push(match &settings.categorical {
                Categorical::Columns(names) => ("categorical", names.clone().into()),
                other => ("categorical", (*other == Categorical::All).into()),
            });
            if !settings.ignore.is_empty() {
                data.push(("ignore", settings.ignore.clone().into()));
            }
            let mut model = vec![("kind", name_of(&KINDS, Some(settings.kind)).into())];
            model.extend(settings.template.as_ref().map(|template| ("template", path(template))));
            if settings.kind == Kind::Chain {
                model.push(("all_states", settings.selection.all_states.into()));
                model.push(("all_transitions", settings.selection.all_transitions.into()));
            }
            model.push(("min_count", whole(settings.selection.min_count)));
            model
        }
    };
    let train = vec![
        ("objective", job.loss.name().into()),
        ("optimizer", name_of(&OPTIMIZERS, job.optimizer).into()),
        ("l1", job.penalty.l1.into()),
        ("l2", job.penalty.l2.into()),
        ("init", paths(&job.init)),
        ("max_iterations", whole(job.max_iterations as u64)),
        ("tolerance", job.tolerance.into()),
        ("batch_size", whole(job.pace.batch_size as u64)),
        ("shuffle", job.pace.shuffle.into()),
        ("learning_rate", or_auto(job.pace.rate)),
        ("schedule", name_of(&SCHEDULES, job.pace.schedule).into()),
        ("decay", or_auto(job.pace.decay)),
        ("max_seconds", job.control.max_seconds.unwrap_or(0.0).into()),
        ("checkpoint_seconds", job.control.checkpoint_seconds.into()),
    ];
    let inference = vec![
        ("method", name_of(&METHODS, job.inference.method).into()),
        ("samples", whole(job.inference.samples)),
    ];
    let mut sections =
        vec![("model", model), ("data", data), ("train", train), ("inference", inference)];
    if let Family::Crf(FieldSettings { image: Some(image), .. }) = &job.family {
        let mut entries = vec![
            ("rows", whole(image.rows as u64)),
            ("columns", whole(image.columns as u64)),
            ("order", name_of(&ORDERS, image.is_by_columns).into()),
        ];
        entries.extend(image.first.clone().map(|name| ("first", name.into())));
        sections.push(("image", entries));
    }
    sections
}

pub(super) fn to_toml(job: &Job, query: &[&str]) -> String {
    let mut text =
        format!("output = {}\nseed = {}\n", text(absolute(&job.output)), job.inference.seed);
    for (section, entries) in sections(job, query, absolute) {
        text += &format!("\n[{section}]\n");
        text.extend(entries.iter().map(|(key, value)| format!("{key} = {value}\n")));
    }
    if let Family::MarkovLogic(settings) = &job.family {
        text += &mapping::to_toml(&settings.mapping);
    }
    text
}
