//! CSV tables that are safe to open in a spreadsheet, and weights read back from one.

mod weights;

use std::fmt::Write;

use csv::{Writer, WriterBuilder};

pub(crate) use self::weights::read_weights;

/// Whether a spreadsheet would run a cell with this text. A leading apostrophe keeps it text.
pub(crate) fn starts_a_formula(text: &str) -> bool {
    text.starts_with(['=', '+', '-', '@', '\t', '\r'])
}

#[derive(Clone, Copy)]
pub(crate) enum Cell<'a> {
    Text(&'a str),
    /// Written with as many digits as it takes to read back exactly. `None` leaves the cell empty.
    Number(Option<f64>),
    Count(usize),
}

impl From<f64> for Cell<'_> {
    fn from(number: f64) -> Self {
        Self::Number(Some(number))
    }
}

/// CSV in memory, row by row.
pub(crate) struct Table {
    writer: Writer<Vec<u8>>,
    cell: String,
}

impl Table {
    const INFALLIBLE: &str = "rows of text can be written to memory";

    pub fn new() -> Self {
        Self {
            writer: WriterBuilder::new().flexible(true).from_writer(Vec::new()),
            cell: String::new(),
        }
    }

    pub fn row<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) {
        for cell in cells {
            self.cell.clear();
            _ = match cell {
                // An apostrophe gets one too, so that removing one always undoes the escape.
                Cell::Text(text) if starts_a_formula(text) || text.starts_with('\'') => {
                    write!(self.cell, "'{text}")
                }
                Cell::Text(text) => self.cell.write_str(text),
                // Adding zero turns a negative zero into a plain one.
                Cell::Number(number) => {
                    number.map_or(Ok(()), |number| write!(self.cell, "{:?}", number + 0.0))
                }
                Cell::Count(count) => write!(self.cell, "{count}"),
            };
            self.writer.write_field(&self.cell).expect(Self::INFALLIBLE);
        }
        self.writer.write_record(None::<&[u8]>).expect(Self::INFALLIBLE);
    }

    pub fn finish(self) -> Vec<u8> {
        self.writer.into_inner().expect(Self::INFALLIBLE)
    }
}

pub(crate) fn csv<'a, const COLUMNS: usize>(
    header: [&'a str; COLUMNS],
    rows: impl IntoIterator<Item = [Cell<'a>; COLUMNS]>,
) -> String {
    let mut table = Table::new();
    table.row(header.map(Cell::Text));
    rows.into_iter().for_each(|row| table.row(row));
    String::from_utf8(table.finish()).expect(Table::INFALLIBLE)
}
