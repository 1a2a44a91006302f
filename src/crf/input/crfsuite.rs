//! CRFsuite's data format: a token a line, as a label and then `name:value` fields between tabs.

use memchr::{memchr, memchr_iter, memchr2};

use super::builder::Builder;
use super::pieces::{Piece, is_blank};
use crate::crf::corpus::NODES;
use crate::error::Result;

pub(super) fn parse(piece: Piece, builder: &mut Builder) -> Result<()> {
    let (mut weight, mut unescaped) = (1.0, String::new());
    for line in piece.lines() {
        if is_blank(line) {
            builder.end_instance(weight);
            weight = 1.0;
            continue;
        }
        if line.starts_with('@') {
            weight = directive(piece, line)?;
            continue;
        }
        let label = label(line);
        if label.len() == line.trim_end().len() && label.trim().contains(' ') {
            return Err(piece.error(
                line,
                "this line has spaces but no tabs",
                "put tabs between the label and its features, or train with `format = \"columns\"`",
            ));
        }
        // Most lines have no value and no escape, and one scan of the line shows it.
        let is_plain = memchr2(b':', b'\\', line.as_bytes()).is_none();
        let (mut start, spaced) = (label.len() + 1, line.ends_with(' '));
        for end in memchr_iter(b'\t', line.as_bytes()).chain([line.len()]).skip(1) {
            let field = &line[start..end];
            start = end + 1;
            let is_loose = spaced && end == line.len();
            if field.is_empty() || is_loose && is_blank(field) {
                continue;
            }
            let (mut name, mut value) =
                if is_plain { (field, "") } else { split(field, &mut unescaped) };
            if is_loose {
                (name, value) = (without_stray_spaces(name, builder), value.trim_end());
            }
            builder.feature(
                NODES,
                name,
                if value.is_empty() { 1.0 } else { number(piece, value)? },
            );
        }
        let label = Some(label.trim()).filter(|label| !label.is_empty());
        builder.end_node(piece.span(line), label).map_err(|error| error.at(piece.place(line)))?;
    }
    builder.end_instance(weight);
    Ok(())
}

/// Spaces at the end of a line are no part of its last name, unless the model has a feature so spelt.
fn without_stray_spaces<'a>(name: &'a str, builder: &Builder) -> &'a str {
    let known = builder.purpose.known().and_then(|known| known.features[NODES].find(name));
    if known.is_some() { name } else { name.trim_end_matches(' ') }
}

/// A line's first field.
pub(super) fn label(line: &str) -> &str {
    &line[..memchr(b'\t', line.as_bytes()).unwrap_or(line.len())]
}

/// A field's name, and what follows its first bare colon.
fn split<'a: 'b, 'b>(field: &'a str, unescaped: &'b mut String) -> (&'b str, &'a str) {
    unescaped.clear();
    let mut rest = field;
    loop {
        let at = memchr2(b':', b'\\', rest.as_bytes()).unwrap_or(rest.len());
        let (before, after) = rest.split_at(at);
        let Some(escaped) = after.strip_prefix('\\') else {
            let value = after.strip_prefix(':').unwrap_or(after);
            if unescaped.is_empty() {
                return (before, value);
            }
            unescaped.push_str(before);
            return (unescaped, value);
        };
        unescaped.push_str(before);
        unescaped.push(if escaped.starts_with(':') { ':' } else { '\\' });
        rest = escaped.strip_prefix([':', '\\']).unwrap_or(escaped);
    }
}

fn number(piece: Piece, text: &str) -> Result<f64> {
    text.trim().parse().ok().filter(|value: &f64| value.is_finite()).ok_or_else(|| {
        piece.error(
            text,
            format!("`{text}` follows a colon, but is not a finite number"),
            "write a colon that is part of a name as `\\:`, and a value with a point, as in len:1.5",
        )
    })
}

fn directive(piece: Piece, line: &str) -> Result<f64> {
    let weight = line.strip_prefix("@weight:").and_then(|text| text.trim().parse().ok());
    weight.filter(|weight| (0.0..f64::INFINITY).contains(weight)).ok_or_else(|| {
        piece.error(
            line,
            "a line that starts with `@` must give its sequence's weight",
            "write a finite number, zero or more, as in @weight:2.5; a label cannot start with `@`",
        )
    })
}

#[cfg(test)]
mod tests {
    use crate::crf::input::testing::*;

    fn chain() -> Recipe {
        recipe(Kind::Chain, Format::Crfsuite)
    }

    #[test]
    fn files_as_they_are_saved_give_the_clean_result() {
        let windows = "A\tx\r\nB\ty\r\n\r\nB\ty\r\nA\tx\r\n";
        let marked = format!("\u{feff}{windows}");
        let wide: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let texts = [
            windows,
            &marked,
            windows.trim_end(),
            "A\tx\nB\ty\n \nB\ty\nA\tx\n",
            "A\tx\rB\ty\r\rB\ty\rA\t\tx\t",
        ];
        for bytes in texts.map(str::as_bytes).into_iter().chain([&wide[..]]) {
            assert_eq!(read(chain(), bytes), ["A: x; B: y", "B: y; A: x"]);
        }
    }

    #[test]
    fn escapes_values_and_weights_are_read() {
        let text =
            "B-Straße:1\ta\\:b\tc\\\\:2\td\\e\tf:\tf\n@weight:3\n\nB\te:-1\t=a, \"b\"\n\te\n";
        let expected = [r"3 x B-Straße:1: a:b c\*2 d\e f f", "B: e*-1 =a, \"b\"; : e"];
        assert_eq!(read(chain(), text), expected);
    }

    #[test]
    fn faults_are_located_with_their_remedy() {
        refused(chain(), "A\tx\n\nURL\tw=http://a.example\n", &["data:3:", r"`\:`"]);
        refused(chain(), "A x y\n", &["data:1:", "tabs", "format = \"columns\""]);
        for line in ["A\tx:NaN", "A\tx:inf", "A\tx:1e999", "A\tt:1:2", "A\t:2", "@weight:-1", "@x"]
        {
            refused(chain(), format!("A\tx\r\n\r\n{line}\n"), &["data:3:"]);
        }
        refused(chain(), b"A\tx\n\nB\t\xe9\n", &["data:3:", "UTF-8"]);
        refused(chain(), "\n\n", &["data:", "no instances"]);
    }

    #[test]
    fn logistic_tokens_are_instances_with_one_bias() {
        let logistic = recipe(Kind::Logistic, Format::Crfsuite);
        let text = "@weight:2\nA\tbias\tx\tbias\nB\n\nA\ty\n";
        assert_eq!(read(logistic.clone(), text), ["2 x A: x bias", "2 x B: bias", "A: y bias"]);
        refused(logistic, "A\tbias:2\n", &["data:1:", "another name"]);
    }
}
