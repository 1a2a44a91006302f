//! CSV's syntax: records, cells and numbers. Cells borrow from the text, so errors can point at them.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr3};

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
pub(super) fn records(bytes: &[u8], separator: u8) -> impl Iterator<Item = Range<usize>> {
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
pub(super) fn cells(record: &str, separator: u8) -> impl Iterator<Item = &str> {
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
pub(super) fn is_malformed(cell: &str) -> bool {
    cell.starts_with('"') && after_quoted(cell.as_bytes(), 0) != Some(cell.len())
}

#[inline]
pub(super) fn unquoted(cell: &str) -> Cow<'_, str> {
    match cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if inner.contains('"') => inner.replace("\"\"", "\"").into(),
        Some(inner) => inner.into(),
        None => cell.into(),
    }
}

/// A finite number. A comma is the decimal mark in a table with semicolons, and elsewhere if it
/// cannot be one that groups thousands.
#[inline]
pub(super) fn number(text: &str, separator: u8) -> Option<f64> {
    if let [digit @ b'0'..=b'9'] = text.as_bytes() {
        return Some(f64::from(digit - b'0'));
    }
    let with_comma = || {
        let (whole, fraction) = text.trim().split_once(',')?;
        let digits = whole.trim_start_matches(['-', '+']);
        let may_group = fraction.len() == 3 && (1..=3).contains(&digits.len()) && digits != "0";
        (separator == b';' || !may_group).then(|| format!("{whole}.{fraction}").parse().ok())?
    };
    text.trim().parse().ok().or_else(with_comma).filter(|value: &f64| value.is_finite())
}
