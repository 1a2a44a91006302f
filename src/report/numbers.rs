//! Numbers and names, made short enough for a page.

use std::borrow::Cow;

/// To this many significant digits, as in `0.002`, `12,500` and `1e-6`.
pub(crate) fn brief(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    match rounded.abs() {
        0.0 => "0".into(),
        1e-3..1e3 => rounded.to_string(),
        1e3..1e6 if rounded.fract() != 0.0 => rounded.to_string(),
        1e3..1e6 => {
            format!("{}{}", if value < 0.0 { "-" } else { "" }, grouped(rounded.abs() as usize))
        }
        _ => format!("{rounded:e}"),
    }
}

/// As in `1,234,567`.
pub(crate) fn grouped(count: usize) -> String {
    indicatif::HumanCount(count as u64).to_string()
}

/// At most this many characters, and then an ellipsis.
pub(crate) fn shortened(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_keep_their_leading_digits() {
        let values = [0.0, -0.0, 0.30000000000000004, -12_543.2, 1.23456e-7, 2e9, 999.96];
        let expected = ["0", "0", "0.3", "-12,540", "1.235e-7", "2e9", "1,000"];
        assert_eq!(values.map(|value| super::brief(value, 4)), expected);
        assert_eq!(super::shortened("Straße", 5), "Straß…");
    }
}
