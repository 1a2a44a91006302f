//! Finds which table a file holds, and the row that names its columns.

use std::cmp::Reverse;
use std::path::Path;

use super::mapping::{Columns, Mapping};
use crate::delimited::{ColumnIndex, SEPARATORS, names, sample, separator};
use crate::error::{Error, Result, suggestion};
use crate::source::{Source, has_inner_extension, is_table, offset_in};

/// The row of a file that is likeliest to be one table's header.
pub(crate) struct Header<'a> {
    pub source: &'a Source,
    pub table: &'a str,
    pub separator: u8,
    pub row: &'a str,
    pub names: Vec<String>,
    /// The columns that the table needs and the row lacks.
    missing: Vec<&'a str>,
}

impl<'a> Header<'a> {
    /// `None` for a file of facts. `needs_truth` says whether a predicate's truth column must be there.
    pub fn find(
        source: &'a Source,
        mapping: &'a Mapping,
        needs_truth: impl Fn(&Columns) -> bool,
    ) -> Result<Option<Self>> {
        let path = Path::new(source.name());
        if mapping.is_empty() || has_inner_extension(path, "db") {
            return Ok(None);
        }
        let for_table = |table| {
            let columns = mapping.of_table(table).flat_map(|columns| {
                columns
                    .arguments
                    .iter()
                    .chain(columns.truth.iter().filter(|_| needs_truth(columns)))
            });
            Self::likeliest(source, table, &Vec::from_iter(columns.map(String::as_str)))
        };
        let mut headers: Vec<Self> = mapping.tables().into_iter().map(for_table).collect();
        if !(is_table(path) || mapping.is_default_format || headers.iter().any(Self::fits)) {
            return Ok(None);
        }

        let file = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let file = file.strip_suffix(".gz").unwrap_or(&file);
        let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
        narrow(&mut headers, |header| stem == header.table.to_lowercase());
        let is_named = narrow(&mut headers, |header| stem.contains(&header.table.to_lowercase()));
        let fits = narrow(&mut headers, Self::fits);
        if is_named {
            // `user_visits_2024` holds the table `user_visits`, and not `user`.
            let all = Vec::from_iter(headers.iter().map(|header| header.table.to_lowercase()));
            narrow(&mut headers, |header| {
                all.iter().all(|other| header.table.to_lowercase().contains(other))
            });
        }
        match &headers[..] {
            [_] if fits => Ok(headers.pop()),
            [header] => Err(header.lacks(header.missing[0])),
            _ => Err(undecided(source, &headers, fits)),
        }
    }

    /// The first row with the most of these columns; failing any, the first of the widest.
    fn likeliest(source: &'a Source, table: &'a str, wanted: &[&'a str]) -> Self {
        let text = source.text();
        let at = |separator, row: &'a str| {
            let names = names(row, separator);
            let index = ColumnIndex::new(&names);
            let is_missing = |name: &&str| index.find(name) == Ok(None);
            let missing = wanted.iter().copied().filter(is_missing).collect();
            Self { source, table, separator, row, names, missing }
        };
        let best_with = |separator| {
            let rows = sample(text, separator).map(|row| at(separator, row));
            let best = rows.min_by_key(|header| {
                let filled = header.names.iter().filter(|name| !name.is_empty()).count();
                (header.missing.len(), Reverse(if header.fits() { 0 } else { filled }))
            });
            best.unwrap_or_else(|| at(separator, &text[..0]))
        };
        let mut best = best_with(separator(text));
        for other in SEPARATORS.map(best_with) {
            // A header of one cell shows no separator, whatever its ids hold.
            let is_plain =
                other.separator == b',' && other.names.len() == 1 && best.names.len() == 1;
            if other.missing.len() < best.missing.len() || is_plain && other.fits() {
                best = other;
            }
        }
        best
    }

    fn fits(&self) -> bool {
        self.missing.is_empty()
    }

    pub fn lacks(&self, name: &str) -> Error {
        let table = self.table;
        let remedy = suggestion(name, self.names.iter().map(String::as_str))
            .unwrap_or(format!("add it, or check the names under [tables.{table}] in the job"));
        self.error(
            self.row,
            format!("the table `{table}` needs a column `{name}`, which the header lacks"),
            remedy,
        )
    }

    /// An error at a part of the file's text.
    pub fn error(&self, part: &str, cause: impl Into<String>, remedy: impl Into<String>) -> Error {
        self.source.place(offset_in(self.source.text(), part)).error(cause, remedy)
    }
}

/// Keeps those that pass, if any do, and says whether any did.
fn narrow<T>(candidates: &mut Vec<T>, passes: impl Fn(&T) -> bool) -> bool {
    let any = candidates.iter().any(&passes);
    candidates.retain(|candidate| !any || passes(candidate));
    any
}

/// The error for a file that `fits` several tables, or none.
fn undecided(source: &Source, headers: &[Header], fits: bool) -> Error {
    let describe = |header: &Header| match header.missing.first() {
        Some(column) => format!("`{}` (no column `{column}`)", header.table),
        None => format!("`{}`", header.table),
    };
    let tables = Vec::from_iter(headers.iter().map(describe)).join(", ");
    let cause = if fits { "fits several tables" } else { "fits none of the tables" };
    let remedy = format!(
        "name the file after its table, as in {}.csv, or leave it out of the data",
        headers[0].table
    );
    Error::input(format!("this file {cause}: {tables}"), remedy).at(source.name())
}
