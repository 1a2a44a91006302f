//! Reading a job file's entries into a [`Job`]: which keys there are, their checks and their defaults.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::control::Control;
use super::entries::Entries;
use super::grid::Grid;
use super::mapping;
use super::settings::{
    Family, FieldSettings, Inference, Job, KINDS, Loss, METHODS, OBJECTIVES, OPTIMIZERS, ORDERS,
    RuleSettings, SCHEDULES, name_of,
};
use crate::crf::{Categorical, Format, Image, Kind, Selection};
use crate::error::{Error, Result};
use crate::mln::{Semantics, Targets};
use crate::optim::{Pace, Penalty};
use crate::source::Source;
use crate::source::has_inner_extension;

/// The keys of every job, then those of each kind of model.
const KEYS: &str = "output seed model.kind data.train data.validation data.test data.format \
    train.objective train.optimizer train.l1 train.l2 train.init train.max_iterations \
    train.tolerance train.batch_size train.shuffle train.learning_rate train.schedule train.decay \
    train.max_seconds train.checkpoint_seconds \
    inference.method inference.samples sweep.folds sweep.score sweep.shuffle";
const RULE_KEYS: &str =
    "model.rules model.query model.hidden model.targets model.semantics model.unit_rules tables.*";
const FIELD_KEYS: &str = "model.min_count data.label data.sequence data.categorical data.ignore \
    model.template image.rows image.columns image.order image.first";
const CHAIN_KEYS: &str = "model.all_states model.all_transitions";

const FORMATS: [(&str, Format); 5] = [
    (Format::Columns.name(), Format::Columns),
    (Format::Crfsuite.name(), Format::Crfsuite),
    (Format::Conllu.name(), Format::Conllu),
    (Format::Csv.name(), Format::Csv),
    (Format::Jsonl.name(), Format::Jsonl),
];

impl Job {
    /// Reads a job file. Each override is `section.key=value`, with a TOML value or a bare word.
    /// Paths in the file are relative to it, and paths in overrides to the working directory.
    pub fn load(file: impl AsRef<Path>, overrides: &[String]) -> Result<Self> {
        let file = file.as_ref();
        let mut entries =
            Entries::read(Source::read(file)?, file.parent().unwrap_or(Path::new("")), overrides)?;
        let Some(grid) = Grid::take(&mut entries)? else { return Self::read(file, &entries) };
        let setting = |setting| {
            grid.entries(setting).for_each(|(key, value, origin)| entries.set(key, value, origin));
            Self::read(file, &entries)
        };
        let jobs: Vec<Self> = (0..grid.len()).map(setting).collect::<Result<_>>()?;
        let first = jobs[0].clone();
        grid.scores(matches!(first.family, Family::Crf(_)))?;
        Ok(Self { sweep: Some(Arc::new((grid, jobs))), ..first })
    }

    pub(super) fn read(file: &Path, entries: &Entries) -> Result<Self> {
        let keys = |lists: &[&'static str]| -> Vec<&str> {
            lists.iter().flat_map(|list| list.split(' ')).collect()
        };
        entries.reject_unknown(&keys(&[KEYS, RULE_KEYS, FIELD_KEYS, CHAIN_KEYS]))?;
        let kind = entries
            .choice("model.kind", &KINDS)?
            .ok_or_else(|| entries.missing("model.kind", "\"mln\""))?;
        let foreign = keys(match kind {
            None => &[FIELD_KEYS, CHAIN_KEYS],
            Some(Kind::Chain) => &[RULE_KEYS],
            Some(Kind::Graph | Kind::Logistic) => &[RULE_KEYS, CHAIN_KEYS],
        });
        let origin = |key: &str| match key.strip_suffix(".*") {
            Some(section) => entries.section(section).next().map(|(_, _, origin)| origin),
            None => entries.origin(key),
        };
        if let Some((key, origin)) = foreign.iter().find_map(|key| Some((key, origin(key)?))) {
            let cause = format!("`{key}` does not apply to the kind `{}`", name_of(&KINDS, kind));
            return Err(origin.error(cause, "remove it, or change model.kind"));
        }

        let data = |key| -> Result<Vec<Vec<PathBuf>>> {
            let groups = entries.path_groups(key)?.unwrap_or_default();
            if kind.is_some() {
                Ok(groups)
            } else {
                groups.iter().map(|group| Source::files_at(group)).collect()
            }
        };
        let train = Some(data("data.train")?).filter(|worlds| !worlds.is_empty());
        let (family, objectives, methods): (_, &[_], &[_]) = match kind {
            None => (Family::MarkovLogic(RuleSettings::read(entries)?), &OBJECTIVES, &METHODS),
            Some(kind) => {
                let settings =
                    FieldSettings::read(entries, kind, train.as_deref().unwrap_or_default())?;
                (
                    Family::Crf(settings),
                    &OBJECTIVES[..1],
                    &[METHODS[0], METHODS[2], METHODS[3], METHODS[5]],
                )
            }
        };
        let loss = entries.choice("train.objective", objectives)?.unwrap_or(Loss::Likelihood);
        // Alchemy's priors have the standard deviations 2 and 100.
        let usual_l2 = match &family {
            Family::MarkovLogic(RuleSettings { semantics: Semantics::Alchemy, .. }) => {
                if loss == Loss::Likelihood { 0.25 } else { 1e-4 }
            }
            _ => 1.0,
        };
        let defaults = Inference::default();
        let default_output = || Path::new("runs").join(file.file_stem().unwrap_or_default());
        Ok(Self {
            file: file.into(),
            control: Control::read(entries)?,
            output: entries.path("output")?.unwrap_or_else(default_output),
            family,
            train: train.ok_or_else(|| entries.missing("data.train", "\"FILE\""))?,
            validation: data("data.validation")?,
            test: data("data.test")?,
            loss,
            optimizer: entries.choice("train.optimizer", &OPTIMIZERS)?.flatten(),
            penalty: Penalty::new(
                entries.non_negative("train.l1")?.unwrap_or(0.0),
                entries.non_negative("train.l2")?.unwrap_or(usual_l2),
            ),
            init: entries.paths("train.init")?.unwrap_or_default(),
            max_iterations: entries.whole("train.max_iterations", 0)?.unwrap_or(1000) as usize,
            tolerance: entries.non_negative("train.tolerance")?.unwrap_or(1e-5),
            pace: Pace {
                batch_size: entries.whole("train.batch_size", 1)?.unwrap_or(32).min(u32::MAX.into())
                    as usize,
                shuffle: entries.flag("train.shuffle")?.unwrap_or(true),
                rate: entries.number_or_auto("train.learning_rate")?,
                schedule: entries.choice("train.schedule", &SCHEDULES)?.flatten(),
                decay: entries.number_or_auto("train.decay")?,
            },
            inference: Inference {
                method: entries.choice("inference.method", methods)?.unwrap_or(defaults.method),
                samples: entries.whole("inference.samples", 1)?.unwrap_or(defaults.samples),
                seed: entries.whole("seed", 0)?.unwrap_or(defaults.seed),
            },
            sweep: None,
            chosen_by: None,
        })
    }
}

impl RuleSettings {
    fn read(entries: &Entries) -> Result<Self> {
        let semantics = entries.choice("model.semantics", &Semantics::NAMES)?.unwrap_or_default();
        let (mapping, mapping_origins) = mapping::read(entries)?;
        let located = |key| Ok(entries.names(key)?.zip(entries.origin(key).cloned()));
        let (query, hidden) = (located("model.query")?, located("model.hidden")?);
        if let Some((hidden, origin)) = hidden.as_ref().filter(|(names, _)| !names.is_empty()) {
            let mut queried = query.iter().flat_map(|(names, _)| names);
            if let Some(name) = queried.find(|name| hidden.contains(name)) {
                let cause = format!("`{name}` is both queried and hidden");
                return Err(origin.error(cause, "remove it from model.query or from model.hidden"));
            }
            if entries.choice("train.objective", &OBJECTIVES)? == Some(Loss::PseudoLikelihood) {
                return Err(origin.error(
                    "pseudo-likelihood needs every atom's truth, so it cannot train hidden predicates",
                    "set train.objective = \"likelihood\", which sums them out",
                ));
            }
        }
        if let Some((names, origin)) = &query
            && names.is_empty()
        {
            return Err(origin.error(
                "the query is empty",
                "name a predicate, or leave `query` out to model them all",
            ));
        }
        let rules = entries.paths("model.rules")?.filter(|paths| !paths.is_empty());
        Ok(Self {
            rules: rules.ok_or_else(|| entries.missing("model.rules", "\"rules.mln\""))?,
            query,
            hidden,
            mapping,
            mapping_origins,
            targets: entries.choice("model.targets", &Targets::NAMES)?.unwrap_or_default(),
            unit_rules: entries
                .flag("model.unit_rules")?
                .unwrap_or(semantics == Semantics::Alchemy),
            semantics,
        })
    }
}

impl FieldSettings {
    fn read(entries: &Entries, kind: Kind, train: &[Vec<PathBuf>]) -> Result<Self> {
        let by_extension = train.iter().flatten().find_map(|path| Format::of(path));
        let column = |key| {
            entries.get(key, "a column's name in quotes", |value| value.as_str().map(String::from))
        };
        let categorical = match entries.flag("data.categorical") {
            Ok(Some(true)) => Categorical::All,
            Ok(_) => Categorical::None,
            Err(_) => Categorical::Columns(entries.names("data.categorical")?.unwrap_or_default()),
        };
        let format = entries.choice("data.format", &FORMATS)?.or(by_extension);
        let tabbed = train.iter().flatten().find(|path| has_inner_extension(path, "tsv"));
        if let (Kind::Logistic, None, Some(path)) = (kind, format, tabbed) {
            return Err(Error::input(
                "this file could be a table with a header, or words with their labels",
                "set data.format to \"csv\" for a table, or to \"columns\" for words",
            )
            .at(path.display()));
        }
        Ok(Self {
            kind,
            format: format.unwrap_or(Format::Columns),
            template: entries.path("model.template")?,
            label: column("data.label")?,
            sequence: column("data.sequence")?,
            categorical,
            ignore: entries.names("data.ignore")?.unwrap_or_default(),
            image: read_image(entries)?,
            selection: Selection {
                all_states: entries.flag("model.all_states")?.unwrap_or(false),
                all_transitions: entries.flag("model.all_transitions")?.unwrap_or(true),
                min_count: entries.whole("model.min_count", 0)?.unwrap_or(1),
            },
        })
    }
}

fn read_image(entries: &Entries) -> Result<Option<Image>> {
    const LONGEST_SIDE: i64 = 512;
    if entries.section("image").next().is_none() {
        return Ok(None);
    }
    let side = |key| {
        let pixels = |value: &toml::Value| {
            value.as_integer().filter(|side| (1..=LONGEST_SIDE).contains(side))
        };
        let side = entries.get(key, &format!("a whole number from 1 to {LONGEST_SIDE}"), pixels)?;
        side.map(|side| side as usize).ok_or_else(|| entries.missing(key, "16"))
    };
    Ok(Some(Image {
        rows: side("image.rows")?,
        columns: side("image.columns")?,
        is_by_columns: entries.choice("image.order", &ORDERS)?.unwrap_or(false),
        first: entries.get("image.first", "a feature's name in quotes", |value| {
            value.as_str().map(String::from)
        })?,
    }))
}
