//! Finds a CSV file's separator and header, and the columns that a model reads.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::format::Categorical;
use super::pieces::Piece;
use super::spellings::Spellings;
use crate::delimited::{ColumnIndex, may_group_thousands, names, number, sample, separator};
use crate::error::{Error, Result, suggestion};
use crate::source::folded;

const LABEL: &str = "label";

/// What the columns mean, by name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Schema {
    pub label: Option<String>,
    pub sequence: Option<String>,
    pub categorical: Categorical,
    /// From the first training file: each feature column, and whether it is categorical.
    pub features: Option<Vec<(String, bool)>>,
    /// The columns that `features` is to leave out.
    #[serde(skip)]
    pub ignored: Vec<String>,
}

/// Where one file has them.
#[derive(Default)]
pub(super) struct Header {
    pub separator: u8,
    pub names: Vec<String>,
    /// As it is written.
    pub row: String,
    /// The marks that may group thousands here, since neither the separator nor the first rows show
    /// them to be decimal.
    pub doubtful_marks: &'static [char],
    /// A known model's categories.
    pub spellings: Spellings,
    /// The offset at which the header ends.
    pub end: usize,
    pub label: Option<usize>,
    pub sequence: Option<usize>,
    /// The column, its name in the model, and whether it is categorical.
    pub features: Vec<(usize, String, bool)>,
}

impl Header {
    /// Completes `schema` if this is the first file with a header.
    pub fn new(
        head: Piece,
        schema: &mut Schema,
        needs_labels: bool,
        needs_sequence: bool,
    ) -> Result<Self> {
        let separator = separator(head.text);
        let rows: Vec<_> =
            sample(head.text, separator).map(|row| (row, names(row, separator))).collect();
        let Some((row, names)) = header_row(&rows, schema) else {
            return Ok(Self { separator, ..Self::default() });
        };
        let is_number = |name: &&String| number(name, separator).is_some();
        let is_named = schema.label.is_some() || names.iter().any(|name| same(name, LABEL));
        if !is_named && 2 * names.iter().filter(is_number).count() >= names.len() {
            let remedy =
                "start with a row that names every column; if this is that row, set `label`";
            return Err(head.error(row, "this looks like data, not a header", remedy));
        }

        let index = ColumnIndex::new(names);
        let find = |name: &str| -> Result<usize> {
            let found = index.find(name).map_err(|cause| head.error(row, cause, "rename one"))?;
            found.ok_or_else(|| missing(head, row, name, names))
        };

        if schema.features.is_none() {
            schema.learn(names, find)?;
        }
        let feature =
            |(name, categorical): &(String, bool)| Ok((find(name)?, name.clone(), *categorical));
        let features: Vec<_> =
            schema.features.iter().flatten().map(feature).collect::<Result<_>>()?;
        let body = rows.iter().filter(|(other, _)| other.as_ptr() > row.as_ptr());
        let numbers = body.flat_map(|(_, cells)| {
            let numeric = features.iter().filter(|(_, _, categorical)| !categorical);
            numeric.filter_map(|(column, ..)| cells.get(*column))
        });
        let is_decimal = |mark: char| {
            let mut marked = numbers.clone().filter(|cell| cell.contains(mark));
            marked.any(|cell| is_number(&cell) && !may_group_thousands(cell, mark))
        };
        Ok(Self {
            separator,
            row: (*row).into(),
            doubtful_marks: match (is_decimal(','), separator) {
                (true, _) => &['.'],
                (false, b';') if is_decimal('.') => &[','],
                (false, b';') => &['.', ','],
                (false, _) => &[],
            },
            spellings: Spellings::default(),
            names: names.clone(),
            end: head.span(row).end,
            label: schema.label.as_deref().filter(|_| needs_labels).map(find).transpose()?,
            sequence: schema
                .sequence
                .as_deref()
                .filter(|_| needs_sequence)
                .map(find)
                .transpose()?,
            features,
        })
    }
}

impl Schema {
    fn learn(&mut self, names: &[String], find: impl Fn(&str) -> Result<usize>) -> Result<()> {
        let sequence = self.sequence.as_deref().map(&find).transpose()?;
        // A column with no name is a row index, or the trace of a trailing separator.
        let named = names
            .iter()
            .enumerate()
            .filter(|&(column, name)| !name.is_empty() && Some(column) != sequence);
        let default =
            named.clone().find(|(_, name)| same(name, LABEL)).or(named.clone().next_back());
        let label =
            self.label.get_or_insert_with(|| default.map_or(LABEL, |(_, name)| name).into());
        let label = find(label)?;
        let listed = match &self.categorical {
            Categorical::Columns(listed) => {
                listed.iter().map(|name| find(name)).collect::<Result<_>>()?
            }
            _ => HashSet::default(),
        };
        let all = self.categorical == Categorical::All;
        let ignored: HashSet<usize> =
            self.ignored.iter().map(|name| find(name)).collect::<Result<_>>()?;
        let features = named.filter(|(column, _)| *column != label && !ignored.contains(column));
        self.features = Some(
            features
                .map(|(column, name)| (name.clone(), all || listed.contains(&column)))
                .collect(),
        );
        Ok(())
    }
}

fn missing(head: Piece, row: &str, name: &str, names: &[String]) -> Error {
    let remedy = suggestion(name, names.iter().map(String::as_str))
        .unwrap_or("add it, or check the columns that the job names".into());
    head.error(row, format!("the header has no column `{name}`"), remedy)
}

fn same(left: &str, right: &str) -> bool {
    folded(left) == folded(right)
}

/// The first row that is as wide as most and is no title, unless one names a column that we know.
fn header_row<'a, 'b>(
    rows: &'a [(&'b str, Vec<String>)],
    schema: &Schema,
) -> Option<&'a (&'b str, Vec<String>)> {
    let width = |names: &[String]| {
        names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)
    };
    let mut widths: Vec<_> = rows.iter().map(|row| width(&row.1)).collect();
    widths.sort_unstable();
    let usual = *widths.get(widths.len() / 2)?;
    let is_title =
        |names: &[String]| names.iter().filter(|name| !name.is_empty()).count() < usual.min(2);
    let mut candidates = rows.iter().filter(|row| !is_title(&row.1));

    let feature = schema.features.iter().flatten().next().map(|feature| &feature.0);
    let known = feature.or(schema.label.as_ref()).or(schema.sequence.as_ref());
    let has =
        |names: &[String]| names.iter().any(|name| same(name, known.map_or(LABEL, |known| known)));
    let wide = candidates.clone().find(|row| width(&row.1) >= usual);
    // Without a known name, `label` further down may be a mere value.
    let reach = |row: &&(&str, Vec<String>)| {
        known.is_some() || wide.is_none_or(|wide| row.0.as_ptr() <= wide.0.as_ptr())
    };
    candidates.find(|row| reach(row) && has(&row.1)).or(wide).or(rows.first())
}
