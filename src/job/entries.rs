//! A job file and its overrides as `section.key` entries that remember where they came from.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use toml::Value;
use toml::de::{DeTable, ValueDeserializer};

use crate::error::{Error, Result, suggestion};
use crate::source::{Place, Source};

/// Where an entry was set.
#[derive(Clone, Debug)]
pub(super) enum Origin {
    File(Place),
    Override(String),
}

impl Origin {
    pub fn error(&self, cause: impl Into<String>, remedy: impl Into<String>) -> Error {
        match self {
            Self::File(place) => place.error(cause, remedy),
            Self::Override(assignment) => {
                Error::input(cause, remedy).at(format!("--set {assignment}"))
            }
        }
    }
}

pub(super) struct Entries {
    source: Source,
    /// The job file's folder, which its paths are relative to.
    folder: PathBuf,
    entries: IndexMap<String, (Value, Origin)>,
}

impl Entries {
    pub fn read(source: Source, folder: &Path, overrides: &[String]) -> Result<Self> {
        let help = if source.text().contains('\\') {
            "a job file is TOML: quote text, and put a path with backslashes in single quotes"
        } else {
            "a job file is TOML: quote text, as in kind = \"mln\", and write numbers with a point"
        };
        let syntax = |error: toml::de::Error| {
            source.place(error.span().map_or(0, |span| span.start)).error(error.message(), help)
        };
        let mut entries = IndexMap::new();
        let document = DeTable::parse(source.text()).map_err(syntax)?.into_inner();
        let top =
            document.iter().map(|(key, value)| (key.get_ref().to_string(), key.span(), value));
        let mut pending: Vec<_> = top.rev().collect();
        while let Some((key, span, value)) = pending.pop() {
            // `tables` has sections of its own, and `sweep` has all the others within it.
            let swept = key.strip_prefix("sweep.").unwrap_or(&key);
            let is_section = !swept.strip_prefix("tables.").unwrap_or(swept).contains('.');
            if let Some(table) = value.get_ref().as_table().filter(|_| is_section) {
                if key == "sweep" {
                    // With no keys at all, it still asks for cross-validation.
                    let origin = Origin::File(source.place(span.start));
                    entries.insert(key.clone(), (Value::Table(Default::default()), origin));
                }
                let members = table
                    .iter()
                    .map(|(name, value)| (format!("{key}.{}", name.get_ref()), name.span(), value));
                pending.extend(members.rev());
            } else {
                let value = serde::Deserialize::deserialize(ValueDeserializer::from(value.clone()))
                    .map_err(syntax)?;
                let place = source.place(span.start);
                // TOML takes a dotted key in quotes and one without them for different keys.
                if entries.insert(key.clone(), (value, Origin::File(place.clone()))).is_some() {
                    return Err(place.error(format!("`{key}` is set twice"), "keep one"));
                }
            }
        }
        for assignment in overrides {
            let origin = Origin::Override(assignment.clone());
            let Some((key, text)) = assignment.split_once('=') else {
                return Err(origin.error("this has no `=`", "write it as in --set train.l2=0.5"));
            };
            let value = text.trim().parse().unwrap_or_else(|_| Value::String(text.trim().into()));
            let key = key.trim();
            let key =
                if key.starts_with("sweep.") { key.replace(['"', '\''], "") } else { key.into() };
            entries.insert(key, (value, origin));
        }
        Ok(Self { source, folder: folder.into(), entries })
    }

    /// Fails on the first key that is not among `known`, where `section.*` stands for all of its keys.
    pub fn reject_unknown(&self, known: &[&str]) -> Result<()> {
        let is_known = |key: &str| {
            known.iter().any(|other| {
                other.strip_suffix('*').map_or(*other == key, |section| key.starts_with(section))
            })
        };
        let Some((key, (_, origin))) = self.entries.iter().find(|(key, _)| !is_known(key)) else {
            return Ok(());
        };
        // The right name in the wrong section is likelier than a different name.
        let name = |key: &str| key.rsplit('.').next().unwrap_or_default().to_lowercase();
        let misplaced = known.iter().find(|other| name(other) == name(key));
        let remedy = (misplaced.map(|other| format!("did you mean `{other}`?")))
            .or_else(|| suggestion(key, known.iter().copied()))
            .unwrap_or_else(|| format!("the keys are {}", known.join(", ")));
        Err(origin.error(format!("unknown key `{key}`"), remedy))
    }

    /// The entries of a section, each by the rest of its key.
    pub fn section(&self, name: &str) -> impl Iterator<Item = (&str, &Value, &Origin)> {
        self.entries.iter().filter_map(move |(key, (value, origin))| {
            Some((key.strip_prefix(name)?.strip_prefix('.')?, value, origin))
        })
    }

    pub fn remove_section(&mut self, name: &str) {
        self.entries.retain(|key, _| key.split('.').next() != Some(name));
    }

    pub fn set(&mut self, key: &str, value: &Value, origin: &Origin) {
        self.entries.insert(key.into(), (value.clone(), origin.clone()));
    }

    pub fn origin(&self, key: &str) -> Option<&Origin> {
        self.entries.get(key).map(|(_, origin)| origin)
    }

    pub fn missing(&self, key: &str, example: &str) -> Error {
        let (section, name) = key.split_once('.').unwrap_or_default();
        let remedy = format!("add `{name} = {example}` under [{section}]");
        Error::input(format!("`{key}` is missing"), remedy).at(self.source.name())
    }

    /// An entry, if it is set, converted by `convert`. `expected` says what that takes.
    pub fn get<T>(
        &self,
        key: &str,
        expected: &str,
        convert: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some((value, origin)) = self.entries.get(key) else { return Ok(None) };
        match convert(value) {
            Some(converted) => Ok(Some(converted)),
            None => {
                Err(origin
                    .error(format!("`{key}` cannot be {value}"), format!("set it to {expected}")))
            }
        }
    }

    pub fn non_negative(&self, key: &str) -> Result<Option<f64>> {
        self.get(
            key,
            "a number of zero or more, written with a point and no quotes, such as 0.5",
            |value| {
                // TOML has no `.5`, so `--set` passes that on as text.
                let typed = value.as_str().and_then(|text| text.parse().ok());
                let number = value
                    .as_float()
                    .or(value.as_integer().map(|number| number as f64))
                    .or(typed)?;
                (number.is_finite() && number >= 0.0).then_some(number)
            },
        )
    }

    /// `None` if it is "auto" or not set.
    pub fn number_or_auto(&self, key: &str) -> Result<Option<f64>> {
        if self.choice(key, &[("auto", ())]).is_ok() { Ok(None) } else { self.non_negative(key) }
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.get(key, "true or false", Value::as_bool)
    }

    pub fn whole(&self, key: &str, least: u64) -> Result<Option<u64>> {
        self.get(key, &format!("a whole number of {least} or more"), |value| {
            // People write large counts as 1e6.
            let written_as_float =
                value.as_float().filter(|number| number.fract() == 0.0).map(|number| number as i64);
            u64::try_from(value.as_integer().or(written_as_float)?)
                .ok()
                .filter(|&number| number >= least)
        })
    }

    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let names: Vec<String> = choices.iter().map(|(name, _)| format!("\"{name}\"")).collect();
        self.get(key, &names.join(" or "), |value| {
            let wanted = value.as_str()?.replace('_', "-");
            choices
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(&wanted))
                .map(|&(_, choice)| choice)
        })
    }

    /// A list of names, or one text with commas between them.
    pub fn names(&self, key: &str) -> Result<Option<Vec<String>>> {
        self.get(key, "a list of names, such as [\"Smokes\", \"Cancer\"]", |value| {
            let texts: Option<Vec<&str>> = as_list(value).iter().map(Value::as_str).collect();
            Some(
                texts?
                    .iter()
                    .flat_map(|text| text.split(','))
                    .map(|name| name.trim().to_string())
                    .collect(),
            )
        })
    }

    fn to_paths(&self, key: &str, value: &Value) -> Option<Vec<PathBuf>> {
        let base = if let Some(Origin::File(_)) = self.origin(key) {
            self.folder.as_path()
        } else {
            Path::new("")
        };
        let resolve = |value: &Value| match value.as_str()? {
            "" => None,
            "-" => Some("-".into()),
            path => Some(base.join(path)),
        };
        as_list(value).iter().map(resolve).collect()
    }

    pub fn path(&self, key: &str) -> Result<Option<PathBuf>> {
        self.get(key, "a path in quotes", |value| {
            self.to_paths(key, value).filter(|paths| paths.len() == 1)?.pop()
        })
    }

    pub fn paths(&self, key: &str) -> Result<Option<Vec<PathBuf>>> {
        self.get(key, "a path in quotes, or a list of them", |value| self.to_paths(key, value))
    }

    /// A list in which each entry is a path or a list of them.
    pub fn path_groups(&self, key: &str) -> Result<Option<Vec<Vec<PathBuf>>>> {
        self.get(
            key,
            "a path in quotes, or a list whose entries are paths or lists of them",
            |value| {
                as_list(value)
                    .iter()
                    .map(|group| self.to_paths(key, group).filter(|paths| !paths.is_empty()))
                    .collect()
            },
        )
    }
}

fn as_list(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
