//! CSV: a node a row, with a feature for each column.

use std::borrow::Cow;
use std::ops::Range;

use super::builder::{BIAS, Builder};
use super::header::Header;
use super::pieces::Piece;
use crate::crf::corpus::NODES;
use crate::delimited::{
    cells, may_group_thousands, number, records, repeats_header, split, unquoted,
};
use crate::error::{Error, Result};
use crate::source::longest_text;

/// Where the rows of data lie.
fn rows(bytes: &[u8], header: &Header) -> impl Iterator<Item = Range<usize>> {
    records(bytes, header.separator).filter(|row| !repeats_header(&bytes[row.clone()], &header.row))
}

/// The start of the last sequence, or of the last row: either may go on in text not yet read.
pub(super) fn boundary(bytes: &[u8], header: &Header) -> Option<usize> {
    // The list must stay smaller than the text may be. A cut among its first rows is as good as any.
    let most = longest_text() / (4 * size_of::<Range<usize>>());
    let mut rows: Vec<_> = rows(bytes, header).take(most).collect();
    let mut cut = rows.pop()?;
    if let Some(column) = header.sequence {
        let sequence = |row: &Range<usize>| {
            let row = String::from_utf8_lossy(&bytes[row.clone()]);
            cells(&row, header.separator).nth(column).map(|cell| unquoted(cell).into_owned())
        };
        // The last row may be cut short, even inside its sequence's name.
        cut = rows.pop()?;
        let last = sequence(&cut);
        while sequence(rows.last()?) == last {
            cut = rows.pop()?;
        }
    }
    // No piece is without a row, since the first one's predictions decide the output's header.
    (!rows.is_empty()).then_some(cut.start)
}

pub(super) fn parse(piece: Piece, header: &Header, builder: &mut Builder) -> Result<()> {
    let (mut row, mut name, mut sequence) = (Vec::new(), String::new(), Cow::from(""));
    for span in rows(piece.text.as_bytes(), header) {
        let record = &piece.text[span.clone()];
        split(record, header.separator, header.names.len(), &mut row)
            .map_err(|fault| piece.error(fault.cell, fault.cause, fault.remedy))?;
        if let Some(column) = header.sequence {
            let next = unquoted(row[column]);
            if next.is_empty() {
                let cause =
                    format!("`{}` is empty, so this row has no sequence", header.names[column]);
                return Err(piece.error(
                    row[column],
                    cause,
                    "name the sequence on each of its rows",
                ));
            }
            if next != sequence {
                builder.end_instance(1.0);
                sequence = next;
            }
        }
        for (column, key, categorical) in &header.features {
            let text = unquoted(row[*column]);
            if !categorical {
                let value = number(&text, header.separator)
                    .ok_or_else(|| not_a_number(piece, row[*column], key))?;
                if let Some(mark) =
                    header.doubtful_marks.iter().find(|&&mark| may_group_thousands(&text, mark))
                {
                    return Err(piece.error(
                        row[*column],
                        format!("the `{mark}` in `{text}` may group thousands, or may be a decimal mark"),
                        format!("write no mark between thousands and one decimal mark throughout; as a decimal, this is `{text}0`"),
                    ));
                } else if value != 0.0 || key == BIAS {
                    builder.feature(NODES, key, value);
                }
            } else if !text.is_empty() {
                name.clear();
                name.extend([key, ":", &text]);
                if !builder.category(&name) && builder.corpus.doubt.is_none() {
                    builder.corpus.doubt = header.spellings.doubt(&name);
                }
            }
        }
        let label = header.label.map(|column| unquoted(row[column]));
        let label = label.as_deref().map(str::trim).filter(|label| !label.is_empty());
        builder.end_node(span, label).map_err(|error| error.at(piece.place(record)))?;
    }
    builder.end_instance(1.0);
    Ok(())
}

#[cold]
fn not_a_number(piece: Piece, cell: &str, column: &str) -> Error {
    let found = if cell.is_empty() { "an empty cell".into() } else { format!("`{cell}`") };
    piece.error(
        cell,
        format!("column `{column}` needs a finite number, but has {found}"),
        format!("write a number such as 0 or 1234.5, or train with `categorical = [\"{column}\"]` if the column holds categories, or with `ignore = [\"{column}\"]`"),
    )
}

#[cfg(test)]
mod tests {
    use crate::crf::input::testing::*;

    fn logistic() -> Recipe {
        recipe(Kind::Logistic, Format::Csv)
    }

    #[test]
    fn tables_as_spreadsheets_save_them_give_the_clean_result() {
        for text in [
            "x,y,class\n1.5,0,A\n0,-2,B\n",
            "LABEL,x,y\r\nA,1.5,0\r\n,,\r\n\r\nB,0,-2",
            "\u{feff}Trees, 2024;;\n;;\nx;y;class\n1,5;0;A\n0,0;-2,000;B\n",
            "Trees\nx\ty\tclass\n1,5\t0\tA\n0\t-2\tB\n",
            ",x,y,class,\n0,\"1,5\",0,\"A\",\n1, 0, -2, B,\n",
        ] {
            assert_eq!(read(logistic(), text), ["A: x*1.5 bias", "B: y*-2 bias"], "{text}");
        }
    }

    #[test]
    fn runs_of_rows_are_sequences_and_categories_are_features() {
        let text =
            "word,letter,p1,n\n1,a,\"x\n\n\"\"y\",2\n1,,5\" z,0\n11,b,,1\n11,b,,1\n1,a,2,0\n";
        let expected =
            ["a: p1:x\n\n\"y n*2 bias; : p1:5\" z bias", "b: n bias; b: n bias", "a: p1:2 bias"];
        assert_eq!(read(words(Categorical::Columns(vec!["P1".into()])), text), expected);
    }

    #[test]
    fn faults_are_located_with_their_remedy() {
        for cell in ["NaN", "inf", "red", "", "\"1,234\""] {
            refused(logistic(), format!("x,label\n1,A\n{cell},B\n"), &["data:3:", "categorical"]);
        }
        refused(logistic(), "x,label\n1,5,A\n2,5,B\n", &["data:2:", "more cells"]);
        refused(logistic(), "x,label\n1,\"A\n2,B\n", &["data:2:", "quote"]);
        refused(logistic(), "1,2,A\n3,4,B\n", &["data:1:", "header"]);
        refused(logistic(), "x,x,label\n1,2,A\n", &["data:1:", "two columns"]);
        refused(logistic(), "x,label\n", &["no instances"]);
        refused(logistic(), "", &["no instances"]);
        refused(words(Categorical::All), "word,leter,p\n1,a,1\n", &["data:1:", "`leter`?"]);
        refused(
            words(Categorical::All),
            "word,letter,p\n1,a,1\n,b,1\n",
            &["data:3:", "no sequence"],
        );
    }
}
