//! The tokens of `.mln` and `.db` files.

use crate::error::{Error, Result};
use crate::source::{BYTE_ORDER_MARK, Source};

/// Longer symbols come before their prefixes.
const SYMBOLS: [&str; 27] = [
    "(", ")", ",", "<=>", "=>", "<=", ">=", "!=", "...", "!", "?", "^", "=", "<", ">", "{", "}",
    "[", "]", ".", "+", "-", "*", "/", "%", "#", ";",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Name,
    Number,
    /// With its quotes, which are part of the constant's name.
    Quoted,
    Symbol,
    LineEnd,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub offset: usize,
}

impl Token<'_> {
    #[inline]
    pub fn is(&self, symbol: &str) -> bool {
        self.kind == Kind::Symbol && self.text == symbol
    }

    pub fn end(&self) -> usize {
        self.offset + self.text.len()
    }

    /// The error for finding this token where `expected` should be.
    pub fn unexpected(&self, source: &Source, expected: &str, remedy: &str) -> Error {
        let found = match self.kind {
            Kind::LineEnd => "the end of the line".into(),
            Kind::End => "the end of the file".into(),
            _ => format!("`{}`", self.text),
        };
        source.place(self.offset).error(format!("expected {expected}, found {found}"), remedy)
    }
}

/// A name that starts with a lower-case letter is a variable, and any other is a constant.
pub(crate) fn is_variable(name: &str) -> bool {
    name.starts_with(char::is_lowercase)
}

pub(crate) struct Lexer<'a> {
    source: &'a Source,
    text: &'a str,
    offset: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self { source, text: source.text(), offset: 0 }
    }

    /// The next token, past any spaces and comments.
    #[inline]
    pub fn next(&mut self) -> Result<Token<'a>> {
        loop {
            let rest = &self.text[self.offset..];
            let (kind, length) = match rest.as_bytes() {
                [] => (Some(Kind::End), 0),
                [b' ' | b'\t', ..] => (None, 1),
                [b'\n' | b'\r', ..] => (Some(Kind::LineEnd), 1),
                [b'(' | b')' | b',', ..] => (Some(Kind::Symbol), 1),
                [b'A'..=b'Z' | b'a'..=b'z' | b'_', ..] => (Some(Kind::Name), name_length(rest)),
                _ => self.rarer(rest)?,
            };
            let offset = self.offset;
            self.offset += length;
            if let Some(kind) = kind {
                return Ok(Token { kind, text: &rest[..length], offset });
            }
        }
    }

    /// The kind and length of what `rest` starts with. Spaces and comments have no kind.
    fn rarer(&self, rest: &str) -> Result<(Option<Kind>, usize)> {
        let fail = |cause: &str, remedy: &str| self.source.place(self.offset).error(cause, remedy);
        let first = rest.chars().next().unwrap_or_default();
        Ok(match rest.as_bytes() {
            [b'/', b'/', ..] => (None, rest.find(['\n', '\r']).unwrap_or(rest.len())),
            [b'/', b'*', ..] => match rest[2..].find("*/") {
                Some(length) => (None, length + 4),
                None => return Err(fail("this comment never ends", "close it with `*/`")),
            },
            [b'"', ..] => match quoted_length(rest) {
                Some(length) => (Some(Kind::Quoted), length),
                None => {
                    return Err(fail(
                        "this quoted constant never ends",
                        "close it with `\"` on the same line",
                    ));
                }
            },
            [b'0'..=b'9', ..] | [b'-' | b'.', b'0'..=b'9', ..] | [b'-', b'.', b'0'..=b'9', ..] => {
                (Some(Kind::Number), number_length(rest.as_bytes()))
            }
            [b'-', next, ..] if next.is_ascii_alphabetic() => (Some(Kind::Name), name_length(rest)),
            _ if first.is_whitespace() || rest.starts_with(BYTE_ORDER_MARK) => {
                (None, first.len_utf8())
            }
            _ if first.is_alphabetic() => (Some(Kind::Name), name_length(rest)),
            _ => match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
                Some(symbol) => (Some(Kind::Symbol), symbol.len()),
                None => {
                    return Err(fail(
                        &format!("unexpected character {first:?}"),
                        remedy_for(first),
                    ));
                }
            },
        })
    }
}

fn remedy_for(character: char) -> &'static str {
    match character {
        '&' | '∧' => "write `^` for and",
        '|' | '∨' => "write ` v ` for or",
        '~' | '¬' => "write `!` for not",
        '→' | '⇒' | '↔' | '⇔' => "write `=>` for implies and `<=>` for equivalent",
        '\'' | '“' | '”' | '‘' | '’' => "quote constants with plain double quotes",
        ':' => {
            "utilities and other uses of `:` are not supported; put a constant that holds one in double quotes"
        }
        '\0' => "save the file as UTF-8",
        _ => "remove it, or put the constant that holds it in double quotes",
    }
}

#[inline]
fn name_length(text: &str) -> usize {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'\'');
    let plain = text.bytes().position(|byte| !is_plain(byte)).unwrap_or(text.len());
    if text.as_bytes().get(plain).is_none_or(u8::is_ascii) {
        return plain;
    }
    // Outside ASCII, names take in the combining marks that many scripts need, but no spaces,
    // punctuation, arrows or logical signs.
    let ends_name = |character: char| match u8::try_from(character) {
        Ok(byte) if byte.is_ascii() => !is_plain(byte),
        _ if character.is_alphanumeric() => false,
        Ok(_) => true,
        Err(_) => character.is_whitespace() || ('\u{2010}'..='\u{2bff}').contains(&character),
    };
    text.find(ends_name).unwrap_or(text.len())
}

/// A full stop belongs to a number only before a digit; otherwise it marks a hard rule.
fn number_length(bytes: &[u8]) -> usize {
    let digits_from = |start: usize| {
        start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count()
    };
    let mut length = digits_from(usize::from(bytes[0] == b'-'));
    if let [b'.', b'0'..=b'9', ..] = bytes[length..] {
        length = digits_from(length + 1);
    }
    match bytes[length..] {
        [b'e' | b'E', b'0'..=b'9', ..] => digits_from(length + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits_from(length + 2),
        _ => length,
    }
}

fn quoted_length(text: &str) -> Option<usize> {
    let mut escaped = false;
    for (index, byte) in text.bytes().enumerate().skip(1) {
        match byte {
            b'\n' | b'\r' => break,
            b'"' if !escaped => return Some(index + 1),
            _ => escaped = byte == b'\\' && !escaped,
        }
    }
    None
}
