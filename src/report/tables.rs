//! CSV tables that are safe to open in a spreadsheet, and weights read back from one.

use csv::{ReaderBuilder, StringRecord, Trim, Writer};

use crate::error::Result;
use crate::math::LARGEST_WEIGHT;
use crate::source::Source;

/// A spreadsheet runs a cell that starts with one of these. The apostrophe, which makes a cell
/// text, is here so that removing one from the front always undoes the escape.
const TRIGGERS: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\''];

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

pub(crate) fn csv<'a, const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [Cell<'a>; COLUMNS]>,
) -> String {
    let text = |cell| match cell {
        Cell::Text(text) if text.starts_with(TRIGGERS) => format!("'{text}"),
        Cell::Text(text) => text.to_string(),
        // Adding zero turns a negative zero into a plain one.
        Cell::Number(number) => {
            number.map(|number| format!("{:?}", number + 0.0)).unwrap_or_default()
        }
        Cell::Count(count) => count.to_string(),
    };
    let write = || {
        let mut writer = Writer::from_writer(Vec::new());
        writer.write_record(header).ok()?;
        rows.into_iter().try_for_each(|row| writer.write_record(row.map(text))).ok()?;
        String::from_utf8(writer.into_inner().ok()?).ok()
    };
    write().expect("rows of text and of one length can be written to memory")
}

/// The `rule` and `weight` columns of a table. The header's row and separator are found by looking
/// for those two names; with semicolons, a comma in a number is the decimal mark.
pub(crate) fn read_weights(source: &Source) -> Result<Vec<(String, f64)>> {
    for separator in [b',', b';', b'\t'] {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
        // Text that is already UTF-8, in rows of any length, cannot fail to parse.
        let mut records = builder.from_reader(source.text().as_bytes()).into_records().flatten();
        let column = |record: &StringRecord, name: &str| {
            record.iter().position(|cell| cell.eq_ignore_ascii_case(name))
        };
        let header = records.find_map(|record| {
            Some((column(&record, "rule")?, column(&record, "weight")?, record.len()))
        });
        let Some((rule, weight, width)) = header else { continue };

        let read = |record: StringRecord| {
            let start = record.position().map_or(0, |position| position.byte() as usize);
            let blank =
                source.text()[start..].find(|character| character != '\r' && character != '\n');
            let place = source.place(start + blank.unwrap_or(0));
            if record.iter().skip(width).any(|cell| !cell.is_empty()) {
                return Err(place.error("this row has more cells than the header", "put a rule that holds the separator in double quotes, and write weights with a point"));
            }
            let (name, number) =
                (record.get(rule).unwrap_or_default(), record.get(weight).unwrap_or_default());
            let pointed = if separator == b';' { number.replace(',', ".") } else { number.into() };
            match pointed.parse::<f64>() {
                Ok(value) if value.abs() <= LARGEST_WEIGHT => {
                    Ok((name.strip_prefix('\'').unwrap_or(name).to_string(), value))
                }
                _ => Err(place.error(
                    format!("`{number}` is not a usable weight"),
                    "write a finite number with a point, as in -1.5",
                )),
            }
        };
        return records
            .filter(|record| record.iter().any(|cell| !cell.is_empty()))
            .map(read)
            .collect();
    }
    Err(source.place(0).error(
        "no row names the columns `rule` and `weight`",
        "start the table with the header `rule,weight`",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_reads_back() {
        let names = ["=1+1", "-P(x)", "'quoted", "P(x,\"a;b\")"];
        let table = csv(["rule", "weight"], names.map(|name| [Cell::Text(name), (-0.1).into()]));
        assert!(table.lines().all(|line| !line.starts_with(['=', '-'])));
        let expected = names.map(|name| (name.to_string(), -0.1));
        assert_eq!(read_weights(&Source::new("weights.csv", table)).unwrap(), expected);
    }

    #[test]
    fn a_table_saved_by_a_european_spreadsheet_is_read() {
        let table = "My weights;\r\n;\r\nWeight;RULE\r\n-1,5;P(x,y)\r\n;\r\n";
        assert_eq!(
            read_weights(&Source::new("weights.csv", table)).unwrap(),
            [("P(x,y)".into(), -1.5)]
        );
    }
}
