//! Turns a table's rows into facts.

use std::borrow::Cow;

use super::header::Header;
use super::ids::constant_of;
use super::mapping::{Columns, Mapping};
use crate::delimited::{ColumnIndex, records, repeats_header, split, unquoted};
use crate::error::Result;
use crate::mln::schema::Schema;
use crate::source::offset_in;

const TRUTHS: [(&[&str], Option<bool>); 3] = [
    (&["1", "true", "yes", "y", "t", "1.0", "1,0"], Some(true)),
    (&["0", "false", "no", "n", "f", "0.0", "0,0"], Some(false)),
    (&["", "?", "NA", "N/A"], None),
];

/// Where one file has a predicate's [`Columns`].
struct Located {
    predicate: usize,
    arguments: Vec<usize>,
    truth: Truth,
}

enum Truth {
    Always(Option<bool>),
    Column(usize),
}

/// Calls `state` for each row and predicate with the predicate, its constants, its truth and the
/// row's offset. The constant for an empty cell is empty.
pub(crate) fn read_rows(
    header: &Header,
    mapping: &Mapping,
    schema: &Schema,
    mut state: impl FnMut(usize, &[Cow<str>], Option<bool>, usize) -> Result<()>,
) -> Result<()> {
    let index = ColumnIndex::new(&header.names);
    let located: Vec<Located> = (mapping.of_table(header.table))
        .map(|columns| locate(header, &index, columns, schema))
        .collect::<Result<_>>()?;
    let text = header.source.text();
    let body = &text[offset_in(text, header.row) + header.row.len()..];
    let (mut cells, mut constants) = (Vec::new(), Vec::new());
    let rows = records(body.as_bytes(), header.separator).map(|span| &body[span]);
    for row in rows.filter(|row| !repeats_header(row.as_bytes(), header.row)) {
        split(row, header.separator, header.names.len(), &mut cells)
            .map_err(|fault| header.error(fault.cell, fault.cause, fault.remedy))?;
        for Located { predicate, arguments, truth } in &located {
            constants.clear();
            constants.extend(arguments.iter().map(|&column| {
                let id = unquoted(cells[column]);
                if id.trim().is_empty() { "".into() } else { constant_of(id) }
            }));
            let truth = match *truth {
                Truth::Always(truth) => truth,
                Truth::Column(column) => read_truth(header, column, cells[column])?,
            };
            state(*predicate, &constants, truth, offset_in(text, row))?;
        }
    }
    Ok(())
}

fn locate(
    header: &Header,
    index: &ColumnIndex,
    columns: &Columns,
    schema: &Schema,
) -> Result<Located> {
    let column =
        |name| index.find(name).map_err(|cause| header.error(header.row, cause, "rename one"));
    let argument = |name| column(name)?.ok_or_else(|| header.lacks(name));
    let (name, arity, place) =
        (&columns.predicate, columns.arguments.len(), || header.source.place(0));
    Ok(Located {
        predicate: match schema.predicates.get(name) {
            Some(found) if found.is_function => {
                schema.function(name, arity.saturating_sub(1), place)?
            }
            _ => schema.predicate(name, arity, place)?,
        },
        arguments: columns.arguments.iter().map(|name| argument(name)).collect::<Result<_>>()?,
        truth: match &columns.truth {
            Some(name) => column(name)?.map_or(Truth::Always(None), Truth::Column),
            None => Truth::Always(Some(true)),
        },
    })
}

fn read_truth(header: &Header, column: usize, cell: &str) -> Result<Option<bool>> {
    let text = unquoted(cell);
    let is_spelt = |word: &&str| word.eq_ignore_ascii_case(text.trim());
    let found = TRUTHS.iter().find(|(words, _)| words.iter().any(is_spelt));
    found.map(|&(_, truth)| truth).ok_or_else(|| {
        header.error(
            cell,
            format!("column `{}` needs a truth value, but has `{text}`", header.names[column]),
            "write true/false, yes/no or 1/0, or nothing if it is unknown; a column of categories is one of the predicate's `arguments`",
        )
    })
}
