//! A CRF's weights as a CSV table.

use rayon::prelude::*;

use crate::crf::{Field, Piece};
use crate::report::{Cell, Table};

/// `feature,label_1,label_2`, with more labels for wider factors, and then these columns.
/// It is in pieces, which fit in memory that training has freed, where one long text would not.
pub(super) fn weights_table(field: &Field, columns: &[(&str, &[f64])]) -> Vec<Vec<u8>> {
    let label_columns: Vec<String> =
        (1..=field.widest_weight().max(2)).map(|number| format!("label_{number}")).collect();
    let mut header = Table::new();
    let names = ["feature"].into_iter().chain(label_columns.iter().map(String::as_str));
    header.row(names.chain(columns.iter().map(|(name, _)| *name)).map(Cell::Text));
    let write = |piece: &Piece| {
        let mut table = Table::new();
        field.list(piece, |position, feature, labels| {
            let labels =
                labels.iter().copied().chain(std::iter::repeat("")).take(label_columns.len());
            let numbers = columns.iter().map(|(_, values)| Cell::from(values[position]));
            table.row([feature].into_iter().chain(labels).map(Cell::Text).chain(numbers));
        });
        table.finish()
    };
    let mut pieces = vec![header.finish()];
    pieces.par_extend(field.pieces().par_iter().map(write));
    pieces
}
