//! The `[sweep]` section of a job file: the values to try, and how to score them.

use toml::Value;

use super::entries::{Entries, Origin};
use crate::error::{Result, suggestion};

/// The keys of `[sweep]` that are not keys of the job.
const OWN_KEYS: [&str; 3] = ["folds", "score", "shuffle"];
/// As in `summary.json`.
const ATOM_SCORES: [&str; 2] = ["cll", "auc_pr"];
const LABEL_SCORES: [&str; 5] = ["f1", "accuracy", "sequence_accuracy", "precision", "recall"];
/// Each trial is checked when the job is loaded, and has a file of its own.
const MOST_TRIALS: usize = 10_000;

/// One key, and the values that it takes.
#[derive(Clone, Debug)]
struct Axis {
    key: String,
    values: Vec<Value>,
    origin: Origin,
}

#[derive(Clone, Debug)]
pub(super) struct Grid {
    /// In the order of their keys, so that the trials' numbers do not depend on how it is written.
    axes: Vec<Axis>,
    pub folds: Option<usize>,
    pub shuffle: bool,
    /// The score to choose by, and where that was set.
    pub score: Option<(String, Origin)>,
}

impl Grid {
    /// Removes `[sweep]` from the entries, if they have it.
    pub fn take(entries: &mut Entries) -> Result<Option<Self>> {
        let is_empty = |value: &Value| value.as_table().filter(|keys| keys.is_empty()).map(drop);
        let expected = "{}, or set its keys one by one, as in --set sweep.folds=5";
        if entries.get("sweep", expected, is_empty)?.is_none()
            && entries.section("sweep").next().is_none()
        {
            return Ok(None);
        }
        let (mut axes, mut trials) = (Vec::new(), 1usize);
        for (key, value, origin) in entries.section("sweep") {
            if OWN_KEYS.contains(&key) {
                continue;
            }
            let axis = Axis::new(key, value, origin)?;
            match (entries.origin(key), origin) {
                (Some(Origin::Override(_)), Origin::File(_)) => continue,
                (Some(Origin::Override(_)), _) => {
                    return Err(origin.error(format!("`{key}` is both set and swept"), "keep one"));
                }
                _ => trials = trials.saturating_mul(axis.values.len()),
            }
            if trials > MOST_TRIALS {
                let cause = format!("this sweep has more than {MOST_TRIALS} trials");
                return Err(origin.error(cause, "try fewer values, or fewer keys at once"));
            }
            axes.push(axis);
        }
        axes.sort_by(|left, right| left.key.cmp(&right.key));
        let score = entries.get("sweep.score", "a score's name in quotes", |value| {
            Some(value.as_str()?.to_lowercase().replace('-', "_"))
        })?;
        let grid = Self {
            axes,
            folds: entries.whole("sweep.folds", 2)?.map(|folds| folds as usize),
            shuffle: entries.flag("sweep.shuffle")?.unwrap_or(true),
            score: score.zip(entries.origin("sweep.score").cloned()),
        };
        entries.remove_section("sweep");
        Ok(Some(grid))
    }

    /// The names of the scores of a family of models, with the one that is chosen by default first.
    /// It fails if the sweep asks for another.
    pub fn scores(&self, is_crf: bool) -> Result<&'static [&'static str]> {
        let names: &[&str] = if is_crf { &LABEL_SCORES } else { &ATOM_SCORES };
        match &self.score {
            Some((name, origin)) if !names.contains(&name.as_str()) => Err(origin.error(
                format!("this kind of model has no score `{name}`"),
                format!("its scores are {}", names.join(", ")),
            )),
            _ => Ok(names),
        }
    }

    /// How many settings there are. With no keys, there is the job's own.
    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.values.len()).product()
    }

    /// For each key, which of its values a setting has. The last key changes fastest.
    pub fn positions(&self, mut setting: usize) -> Vec<(&str, usize)> {
        let mut positions = Vec::new();
        for axis in self.axes.iter().rev() {
            positions.insert(0, (axis.key.as_str(), setting % axis.values.len()));
            setting /= axis.values.len();
        }
        positions
    }

    /// A setting's keys and values, and where each was written.
    pub fn entries(&self, setting: usize) -> impl Iterator<Item = (&str, &Value, &Origin)> {
        let positions = self.positions(setting).into_iter();
        positions.zip(&self.axes).map(|((key, at), axis)| (key, &axis.values[at], &axis.origin))
    }
}

impl Axis {
    fn new(key: &str, value: &Value, origin: &Origin) -> Result<Self> {
        let reason = match key {
            "output" => Some("all the trials share one run folder"),
            "data.test" => Some("the test data has no part in the choice"),
            _ if key.split('.').next() == Some("sweep") => Some("all the trials are scored alike"),
            _ => None,
        };
        if let Some(reason) = reason {
            let cause = format!("`{key}` cannot be swept: {reason}");
            return Err(origin.error(cause, "remove it from [sweep]"));
        }
        let Some(values) = value.as_array().filter(|values| !values.is_empty()) else {
            let remedy = suggestion(key, OWN_KEYS).filter(|_| !key.contains('.')).unwrap_or(
                "list the values to try, with text in quotes, as in \"train.l2\" = [0.1, 1, 10]"
                    .into(),
            );
            return Err(origin.error(format!("`sweep.{key}` cannot be {value}"), remedy));
        };
        Ok(Self { key: key.into(), values: values.clone(), origin: origin.clone() })
    }
}
