//! The original ids of predicted atoms, as columns of a table.

use foldhash::HashMap;
use indexmap::IndexSet;

use crate::mln::{Mapping, Names};

/// The first columns of a table of predictions.
pub(super) const ESTIMATE_COLUMNS: [&str; 3] = ["atom", "probability", "standard_error"];
const PREDICATE_COLUMN: &str = "predicate";

/// The columns' names, `predicate` first, and a row for each atom. Predicates share the columns
/// whose names they share, and leave the others empty.
pub(super) fn id_columns(
    names: Names,
    mapping: &Mapping,
    atoms: impl Iterator<Item = usize>,
) -> (Vec<String>, Vec<Vec<String>>) {
    let mut columns = IndexSet::from([PREDICATE_COLUMN.to_string()]);
    let mut places = HashMap::<&str, Vec<usize>>::default();
    let mut rows = Vec::new();
    for (predicate, ids) in atoms.map(|atom| names.ids(atom)) {
        let places = places.entry(predicate).or_insert_with(|| {
            let place = |name: String| {
                let is_taken =
                    name == PREDICATE_COLUMN || ESTIMATE_COLUMNS.contains(&name.as_str());
                columns.insert_full(if is_taken { name + "_id" } else { name }).0
            };
            mapping.argument_names(predicate, ids.len()).into_iter().map(place).collect()
        });
        let mut row = vec![String::new(); columns.len()];
        row[0] = predicate.into();
        places.iter().zip(ids).for_each(|(&place, id)| row[place] = id);
        rows.push(row);
    }
    rows.iter_mut().for_each(|row| row.resize(columns.len(), String::new()));
    (columns.into_iter().collect(), rows)
}
