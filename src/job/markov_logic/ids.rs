//! The original ids of predicted atoms, as columns of a table.

use foldhash::HashMap;
use indexmap::IndexSet;

use crate::mln::{Mapping, Naming, Roles};
use crate::report::{Cell, Table};

/// The first columns of a table of predictions.
const ESTIMATE_COLUMNS: [&str; 3] = ["atom", "probability", "standard_error"];
const PREDICATE_COLUMN: &str = "predicate";

/// A table of predictions as CSV: each row's first cells, and then its ids.
pub(super) fn table<'a>(
    rows: impl Iterator<Item = [Cell<'a>; 3]>,
    id_columns: &[String],
    ids: &'a [Vec<String>],
) -> String {
    table_with(rows, (id_columns, ids), &[], |_| [])
}

/// The same with further columns, whose cells `last` gives for a row's number.
pub(super) fn table_with<'a, Cells: IntoIterator<Item = Cell<'a>>>(
    rows: impl Iterator<Item = [Cell<'a>; 3]>,
    (id_columns, ids): (&[String], &'a [Vec<String>]),
    last_columns: &[String],
    last: impl Fn(usize) -> Cells,
) -> String {
    let mut table = Table::new();
    let rename =
        |name: &String| name.clone() + if last_columns.contains(name) { "_id" } else { "" };
    let later = Vec::from_iter(id_columns.iter().map(rename).chain(last_columns.iter().cloned()));
    table.row(ESTIMATE_COLUMNS.into_iter().chain(later.iter().map(String::as_str)).map(Cell::Text));
    for (at, first) in rows.enumerate() {
        let ids = ids.get(at).into_iter().flatten().map(|id| Cell::Text(id));
        table.row(first.into_iter().chain(ids).chain(last(at)));
    }
    String::from_utf8(table.finish()).expect("the cells are text")
}

/// The columns' names, `predicate` first, and a row for each query atom. Predicates share the columns
/// whose names they share, and leave the others empty.
pub(super) fn id_columns(
    names: Naming,
    mapping: &Mapping,
    roles: &Roles,
) -> (Vec<String>, Vec<Vec<String>>) {
    let mut columns = IndexSet::from([PREDICATE_COLUMN.to_string()]);
    let mut places = HashMap::<&str, Vec<usize>>::default();
    for (predicate, arity) in roles.query_signatures(names.program) {
        let place = |name: String| {
            let is_taken = name == PREDICATE_COLUMN || ESTIMATE_COLUMNS.contains(&name.as_str());
            columns.insert_full(if is_taken { name + "_id" } else { name }).0
        };
        places.insert(
            predicate,
            mapping.argument_names(predicate, arity).into_iter().map(place).collect(),
        );
    }
    let row = |atom| {
        let ((predicate, ids), mut row) = (names.ids(atom), vec![String::new(); columns.len()]);
        row[0] = predicate.into();
        places[predicate].iter().zip(ids).for_each(|(&place, id)| row[place] = id);
        row
    };
    let rows = names.grounding.query_atoms(roles).map(row).collect();
    (columns.into_iter().collect(), rows)
}
