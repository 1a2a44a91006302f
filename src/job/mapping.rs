//! The `[tables.NAME]` sections of a job file, read and written.

use toml::Value;

use super::entries::{Entries, Origin};
use crate::error::{Result, suggestion};
use crate::mln::{Columns, Mapping};

const KEYS: [&str; 2] = ["arguments", "truth"];
const HELP: &str = "under [tables.NAME], write Predicate = [\"column\", ...] or Predicate = { arguments = [\"column\", ...], truth = \"column\" }";

/// The mapping, and where each of its columns was set.
pub(super) fn read(entries: &Entries) -> Result<(Mapping, Vec<Origin>)> {
    let (mut mapping, mut origins) = (Mapping::default(), Vec::new());
    for (key, value, origin) in entries.section("tables") {
        mapping.columns.push(columns(key, value, origin)?);
        origins.push(origin.clone());
    }
    let is_csv = entries.choice("data.format", &[("db", false), ("csv", true)])?;
    mapping.is_default_format = is_csv == Some(true);
    match entries.origin("data.format") {
        Some(origin) if is_csv == Some(mapping.is_empty()) => Err(if mapping.is_empty() {
            origin.error("the format is `csv`, but the job maps no tables", HELP)
        } else {
            origin.error("the format is `db`, but the job maps tables", "remove data.format")
        }),
        _ => Ok((mapping, origins)),
    }
}

/// `key` is `table.Predicate`.
fn columns(key: &str, value: &Value, origin: &Origin) -> Result<Columns> {
    let malformed = || origin.error(format!("`tables.{key}` cannot be {value}"), HELP);
    let (table, predicate) = key.rsplit_once('.').ok_or_else(malformed)?;
    let mut keys = value.as_table().into_iter().flat_map(|entries| entries.keys());
    if let Some(unknown) = keys.find(|key| !KEYS.contains(&key.as_str())) {
        let remedy = suggestion(unknown, KEYS).unwrap_or(HELP.into());
        return Err(origin.error(format!("unknown key `{unknown}` for `{predicate}`"), remedy));
    }
    let name = |value: &Value| {
        let name = value.as_str().map(str::trim).filter(|name| !name.is_empty());
        name.map(String::from).ok_or_else(malformed)
    };
    let arguments = value.get("arguments").unwrap_or(value);
    let arguments = arguments.as_array().map_or(std::slice::from_ref(arguments), Vec::as_slice);
    Ok(Columns {
        table: table.into(),
        predicate: predicate.into(),
        arguments: arguments.iter().map(name).collect::<Result<_>>()?,
        truth: value.get("truth").map(name).transpose()?,
    })
}

pub(super) fn to_toml(mapping: &Mapping) -> String {
    let entry = |columns: &Columns| {
        let mut value = toml::Table::new();
        value.insert("arguments".into(), columns.arguments.clone().into());
        value.extend(columns.truth.clone().map(|truth| ("truth".into(), truth.into())));
        format!("{} = {value}\n", key(&columns.predicate), value = Value::Table(value))
    };
    let section = |table: &str| {
        let entries: String = mapping.of_table(table).map(entry).collect();
        format!("\n[tables.{}]\n{entries}", key(table))
    };
    mapping.tables().into_iter().map(section).collect()
}

/// In quotes, if TOML needs them.
fn key(name: &str) -> String {
    let is_bare = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_bare && !name.is_empty() { name.into() } else { Value::from(name).to_string() }
}
