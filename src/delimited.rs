//! CSV's syntax: separators, records, cells and numbers. Cells borrow from the text, so errors can point at them.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use memchr::{memchr, memchr3};

use crate::source::{BYTE_ORDER_MARK, folded};

/// How many rows decide the separator, and hold the header.
pub(crate) const SAMPLE: usize = 50;
pub(crate) const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];

/// One past the quote that closes the one at `open`.
fn after_quoted(bytes: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at += memchr(b'"', &bytes[at..])? + 1;
        if bytes.get(at) != Some(&b'"') {
            return Some(at);
        }
        at += 1;
    }
}

/// Where the records lie, without line endings and empty rows. An unclosed quote runs to the end.
pub(crate) fn records(bytes: &[u8], separator: u8) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    let all = std::iter::from_fn(move || {
        let (start, mut at) = (next, next);
        bytes.get(start)?;
        loop {
            at = memchr3(b'\n', b'\r', b'"', &bytes[at..]).map_or(bytes.len(), |found| at + found);
            if bytes.get(at) != Some(&b'"') {
                next = at + 1;
                return Some(start..at);
            }
            // A quote is special only at the start of a cell.
            let before = bytes[start..at].iter().rfind(|&&byte| byte != b' ');
            let opens = before.is_none_or(|&byte| byte == separator);
            at = if opens { after_quoted(bytes, at).unwrap_or(bytes.len()) } else { at + 1 };
        }
    });
    all.filter(move |record| {
        bytes[record.clone()].iter().any(|&byte| byte != separator && !b" \t\"".contains(&byte))
    })
}

/// A record's cells as they are written, without the spaces around them.
pub(crate) fn cells(record: &str, separator: u8) -> impl Iterator<Item = &str> {
    let (bytes, mut at) = (record.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = at + bytes.get(at..)?.iter().take_while(|&&byte| byte == b' ').count();
        at = start;
        if bytes.get(at) == Some(&b'"') {
            at = after_quoted(bytes, at).unwrap_or(bytes.len());
        }
        at += bytes[at..].iter().take_while(|&&byte| byte != separator).count() + 1;
        Some(record[start..at - 1].trim_ascii_end())
    })
}

/// Whether a cell opens a quote that does not close at its end.
fn is_malformed(cell: &str) -> bool {
    cell.starts_with('"') && after_quoted(cell.as_bytes(), 0) != Some(cell.len())
}

#[inline]
pub(crate) fn unquoted(cell: &str) -> Cow<'_, str> {
    match cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if inner.contains('"') => inner.replace("\"\"", "\"").into(),
        Some(inner) => inner.into(),
        None => cell.into(),
    }
}

/// A finite number. A comma is the decimal mark in a table with semicolons, and elsewhere if it
/// cannot be one that groups thousands.
#[inline]
pub(crate) fn number(text: &str, separator: u8) -> Option<f64> {
    if let [digit @ b'0'..=b'9'] = text.as_bytes() {
        return Some(f64::from(digit - b'0'));
    }
    let text = text.trim();
    let respelt = || {
        let plain = text.replace('−', "-");
        let is_clear = separator == b';' || !may_group_thousands(&plain, ',');
        is_clear.then(|| plain.replacen(',', ".", 1).parse().ok())?
    };
    text.parse().ok().or_else(respelt).filter(|value: &f64| value.is_finite())
}

/// Whether a number is written as `1,234` is, with this mark.
pub(crate) fn may_group_thousands(text: &str, mark: char) -> bool {
    text.trim().trim_start_matches(['-', '+']).split_once(mark).is_some_and(|(whole, rest)| {
        let is_group = rest.len() == 3 && rest.bytes().all(|byte| byte.is_ascii_digit());
        is_group && (1..=3).contains(&whole.len()) && whole != "0"
    })
}

/// A cell that does not belong in its row.
pub(crate) struct Fault<'a> {
    pub cell: &'a str,
    pub cause: &'static str,
    pub remedy: &'static str,
}

/// Fills `row` with `width` cells. Spreadsheets leave out empty ones at the end.
pub(crate) fn split<'a>(
    record: &'a str,
    separator: u8,
    width: usize,
    row: &mut Vec<&'a str>,
) -> Result<(), Fault<'a>> {
    row.clear();
    row.extend(cells(record, separator));
    if record.contains('"')
        && let Some(cell) = row.iter().find(|cell| is_malformed(cell))
    {
        let remedy = "put the whole cell in double quotes, and double any quote inside it";
        return Err(Fault {
            cell,
            cause: "this quote does not close at the end of its cell",
            remedy,
        });
    }
    if let Some(cell) = row.iter().skip(width).find(|cell| !cell.is_empty()) {
        let remedy =
            "put text that holds the separator in double quotes, and write numbers with a point";
        return Err(Fault { cell, cause: "this row has more cells than the header", remedy });
    }
    row.resize(width, &record[record.len()..]);
    Ok(())
}

/// Whether a record is the header again, as joining two exports leaves it.
pub(crate) fn repeats_header(record: &[u8], header: &str) -> bool {
    record.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(record) == header.as_bytes()
}

/// The first records.
pub(crate) fn sample(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    records(text.as_bytes(), separator).take(SAMPLE).map(|record| &text[record])
}

/// A record read as a header.
pub(crate) fn names(row: &str, separator: u8) -> Vec<String> {
    cells(row, separator).map(|cell| unquoted(cell).trim().to_string()).collect()
}

/// A header's columns, by name.
pub(crate) struct ColumnIndex<'a> {
    names: &'a [String],
    by_folded_name: HashMap<String, Vec<usize>>,
}

impl<'a> ColumnIndex<'a> {
    pub fn new(names: &'a [String]) -> Self {
        let mut by_folded_name = HashMap::<_, Vec<usize>>::default();
        for (column, name) in names.iter().enumerate() {
            by_folded_name.entry(folded(name)).or_default().push(column);
        }
        Self { names, by_folded_name }
    }

    /// The column of exactly this name or, failing that, of this name in another letter case. The
    /// error is the cause, if there are two.
    pub fn find(&self, name: &str) -> Result<Option<usize>, String> {
        let alike = self.by_folded_name.get(&folded(name)).map_or(&[][..], Vec::as_slice);
        let exact = Vec::from_iter(alike.iter().copied().filter(|&at| self.names[at] == name));
        match *if exact.is_empty() { alike } else { &exact } {
            [] => Ok(None),
            [column] => Ok(Some(column)),
            _ => Err(format!("two columns are named `{name}`")),
        }
    }
}

/// The one that gives the most rows the same number of cells. A tie goes against the comma, which
/// may be a decimal mark.
pub(crate) fn separator(text: &str) -> u8 {
    let agreement = |&separator: &u8| {
        let widths: Vec<_> =
            sample(text, separator).map(|row| cells(row, separator).count()).collect();
        let rows = |width: &usize| widths.iter().filter(|other| *other == width).count();
        widths.iter().filter(|&&width| width > 1).map(rows).max()
    };
    let best = SEPARATORS.into_iter().max_by_key(agreement);
    best.filter(|separator| agreement(separator).is_some()).unwrap_or(b',')
}
