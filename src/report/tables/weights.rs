//! Weights read back from a table.
//!
//! A feature's name may start or end with a space, and is written without quotes. So this reads cells
//! as the writer's own library does, and not as [`crate::delimited`] does.

use csv::{ReaderBuilder, StringRecord};

use crate::delimited::{SEPARATORS, number};
use crate::error::Result;
use crate::math::LARGEST_WEIGHT;
use crate::source::Source;

/// A table's rows, each as its `key` cell, its `label_1`, `label_2`, ... cells that are not empty,
/// and its `weight`. The header's row and separator are found by looking for those names.
pub(crate) fn read_weights(source: &Source, key: &str) -> Result<Vec<(String, Vec<String>, f64)>> {
    for separator in SEPARATORS {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true);
        // Text that is already UTF-8, in rows of any length, cannot fail to parse.
        let mut records = builder.from_reader(source.text().as_bytes()).into_records().flatten();
        let column = |record: &StringRecord, name: &str| {
            record.iter().position(|cell| cell.trim().replace(' ', "_").eq_ignore_ascii_case(name))
        };
        let header = records
            .find_map(|record| Some((column(&record, key)?, column(&record, "weight")?, record)));
        let Some((name, weight, header)) = header else { continue };
        let labels: Vec<usize> =
            (1..).map_while(|number| column(&header, &format!("label_{number}"))).collect();

        // Names may start or end with spaces, unless the header shows that cells are padded.
        let is_padded = header.iter().any(|cell| cell.trim() != cell);
        let read = |mut record: StringRecord| {
            let start = record.position().map_or(0, |position| position.byte() as usize);
            if is_padded {
                record.trim();
            }
            let blank =
                source.text()[start..].find(|character| character != '\r' && character != '\n');
            let place = source.place(start + blank.unwrap_or(0));
            if record.iter().skip(header.len()).any(|cell| !cell.trim().is_empty()) {
                return Err(place.error("this row has more cells than the header", "put a name that holds the separator in double quotes, and write weights with a point"));
            }
            let text = |column: usize| {
                record
                    .get(column)
                    .map_or("", |cell| cell.strip_prefix('\'').unwrap_or(cell))
                    .to_string()
            };
            let written = record.get(weight).unwrap_or_default().trim();
            match number(written, separator) {
                Some(value) if value.abs() <= LARGEST_WEIGHT => {
                    let labels = labels
                        .iter()
                        .map(|&column| text(column))
                        .filter(|label| !label.trim().is_empty());
                    Ok((text(name), labels.collect(), value))
                }
                _ => Err(place.error(
                    format!("`{written}` is not a usable weight"),
                    "write a finite number with a point, as in -1.5",
                )),
            }
        };
        return records
            .filter(|record| record.iter().any(|cell| !cell.trim().is_empty()))
            .map(read)
            .collect();
    }
    let cause = format!("no row names the columns `{key}` and `weight`");
    Err(source
        .place(0)
        .error(cause, "start the table with a header like that of a run folder's weights.csv"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::tables::{Cell, csv};

    #[test]
    fn text_stays_text_and_reads_back() {
        let names = ["=1+1", "-P(x)", "'quoted", "P(x,\"a;b\")"];
        let table = csv(["rule", "weight"], names.map(|name| [Cell::Text(name), (-0.1).into()]));
        assert!(table.lines().all(|line| !line.starts_with(['=', '-'])));
        let expected = names.map(|name| (name.to_string(), Vec::new(), -0.1));
        assert_eq!(read_weights(&Source::new("weights.csv", table), "rule").unwrap(), expected);
    }

    #[test]
    fn a_table_saved_by_a_european_spreadsheet_is_read() {
        let table = "My weights;\r\n;\r\nWeight;RULE\r\n-1,5;P(x,y)\r\n;\r\n";
        assert_eq!(
            read_weights(&Source::new("weights.csv", table), "rule").unwrap(),
            [("P(x,y)".into(), Vec::new(), -1.5)]
        );
    }
}
