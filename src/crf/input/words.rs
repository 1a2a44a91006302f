//! The built-in template: the spelling and neighbours of the word in column 0, and windows over any
//! further columns. Saved models depend on these names.

use std::ops::Range;

use super::builder::{BIAS, Builder};
use super::template::{Tokens, push_lower_case};
use crate::crf::corpus::NODES;

const OFFSETS: [&str; 5] = ["[-2]", "[-1]", "[0]", "[1]", "[2]"];
const PREFIXES: [&str; 6] = ["prefix1", "prefix2", "prefix3", "prefix4", "prefix5", "prefix6"];
const SUFFIXES: [&str; 5] = ["suffix1", "suffix2", "suffix3", "suffix4", "suffix5"];
const LENGTHS: [&str; 8] = ["1", "2", "3", "4", "5", "6", "7", "8+"];
const NEIGHBOURS: [isize; 4] = [-2, -1, 1, 2];
const WINDOWS: [&[isize]; 12] = [
    &[-2],
    &[-1],
    &[0],
    &[1],
    &[2],
    &[-2, -1],
    &[-1, 0],
    &[0, 1],
    &[1, 2],
    &[-2, -1, 0],
    &[-1, 0, 1],
    &[0, 1, 2],
];

/// One sentence's derived forms, computed once and then read from five positions.
#[derive(Default)]
pub(super) struct Words {
    text: String,
    lower: Vec<Range<usize>>,
    shapes: Vec<Range<usize>>,
    /// The names of the columns after the first.
    columns: Vec<String>,
    /// How the sentence uses capitals, which says what one word's capital is worth.
    casing: &'static str,
    name: String,
}

impl Words {
    pub fn prepare(&mut self, tokens: Tokens) {
        self.text.clear();
        self.lower.clear();
        self.shapes.clear();
        let (mut words, mut capitals) = (0, 0);
        for word in tokens.cells.iter().step_by(tokens.width) {
            let start = self.text.len();
            push_lower_case(&mut self.text, word);
            let middle = self.text.len();
            push_shape(&mut self.text, word);
            self.lower.push(start..middle);
            self.shapes.push(middle..self.text.len());
            words += usize::from(word.starts_with(char::is_alphabetic));
            capitals += usize::from(word.starts_with(char::is_uppercase));
        }
        self.casing = match capitals {
            0 => "shape-in-lower-case",
            _ if 2 * capitals > words => "shape-in-title",
            _ => "shape-in-prose",
        };
        self.columns
            .extend((self.columns.len() + 1..tokens.width).map(|column| format!("column{column}")));
    }

    pub fn expand(&mut self, tokens: Tokens, token: usize, builder: &mut Builder) {
        let Self { text, lower, shapes, columns, casing, name } = self;
        let form = |spans: &[Range<usize>], offset: isize| {
            Some(&text[spans.get(token.checked_add_signed(offset)?)?.clone()])
        };
        let cell = |offset: isize, column| tokens.cell(token as isize + offset, column);
        let (word, lowered) = (cell(0, 0).unwrap_or_default(), form(lower, 0).unwrap_or_default());

        let has_capital = word.chars().any(char::is_uppercase);
        let starts_with_capital = word.starts_with(char::is_uppercase);
        let flags = [
            (BIAS, true),
            ("digit", word.contains(char::is_numeric)),
            ("hyphen", word.contains(['-', '‐', '‑', '–'])),
            ("capitals", has_capital && !word.contains(char::is_lowercase)),
            ("capital-first-word", starts_with_capital && token == 0),
            ("capital-later-word", starts_with_capital && token > 0),
        ];
        flags.iter().filter(|flag| flag.1).for_each(|flag| builder.feature(NODES, flag.0, 1.0));

        let mut add = Features { name, builder };
        add.window("word", &[0], |_| Some(word));
        let length = lowered.chars().count();
        add.window("length", &[0], |_| Some(LENGTHS[length.clamp(1, LENGTHS.len()) - 1]));
        add.window("stem", &[0], |_| {
            lowered.strip_suffix('s').filter(|_| length > 3).or(Some(lowered))
        });
        add.window(casing, &[0], |_| form(shapes, 0));
        add.name.clear();
        add.name.extend([
            "shape-suffix2[0]=",
            form(shapes, 0).unwrap_or_default(),
            "|",
            suffix(lowered, 2),
        ]);
        add.builder.feature(NODES, add.name, 1.0);
        let ends = lowered.char_indices().map(|(at, character)| at + character.len_utf8());
        for (key, end) in PREFIXES.into_iter().zip(ends) {
            add.window(key, &[0], |_| Some(&lowered[..end]));
        }
        for (key, (start, _)) in SUFFIXES.into_iter().zip(lowered.char_indices().rev()) {
            add.window(key, &[0], |_| Some(&lowered[start..]));
        }
        for offsets in WINDOWS[..5].iter().copied().chain([&[-1, 0][..], &[0, 1]]) {
            add.window("lower", offsets, |offset| form(lower, offset));
            add.window("shape", offsets, |offset| form(shapes, offset));
        }
        add.window("lower", &[-1, 1], |offset| form(lower, offset));
        for offset in NEIGHBOURS {
            let Some(neighbour) = form(lower, offset) else { continue };
            add.window(SUFFIXES[2], &[offset], |_| Some(suffix(neighbour, 3)));
            if offset.abs() == 1 {
                add.window(SUFFIXES[1], &[offset], |_| Some(suffix(neighbour, 2)));
            }
        }
        for (key, column) in columns.iter().zip(1..tokens.width) {
            for offsets in WINDOWS {
                add.window(key, offsets, |offset| cell(offset, column));
            }
        }
    }
}

struct Features<'a, 'b> {
    name: &'a mut String,
    builder: &'a mut Builder<'b>,
}

impl Features<'_, '_> {
    /// Adds a feature such as `lower[-1][0]=the|elm`. Outside the sentence a value is empty.
    #[inline]
    fn window<'a>(
        &mut self,
        key: &str,
        offsets: &[isize],
        value: impl Fn(isize) -> Option<&'a str>,
    ) {
        self.name.clear();
        self.name.push_str(key);
        offsets.iter().for_each(|offset| self.name.push_str(OFFSETS[(offset + 2) as usize]));
        for (index, &offset) in offsets.iter().enumerate() {
            self.name.push(if index == 0 { '=' } else { '|' });
            self.name.push_str(value(offset).unwrap_or_default());
        }
        self.builder.feature(NODES, self.name, 1.0);
    }
}

fn suffix(word: &str, length: usize) -> &str {
    &word[word.char_indices().nth_back(length - 1).map_or(0, |(start, _)| start)..]
}

/// Letters and digits by class, with runs cut to two: `McCoy-1984` is `XxXxx-dd`.
fn push_shape(target: &mut String, word: &str) {
    let mut before = [None; 2];
    for character in word.chars() {
        let class = match character {
            _ if character.is_lowercase() => 'x',
            _ if character.is_uppercase() => 'X',
            _ if character.is_numeric() => 'd',
            _ if character.is_alphabetic() => 'a',
            _ => character,
        };
        if before != [Some(class); 2] {
            target.push(class);
        }
        before = [before[1], Some(class)];
    }
}

#[cfg(test)]
mod tests {
    use crate::crf::input::testing::*;

    #[test]
    fn words_get_their_spelling_neighbours_and_further_columns() {
        let sentence =
            read(recipe(Kind::Chain, Format::Columns), "ÖL-1984 N A\nfließt V B\n").remove(0);
        let first: Vec<_> = sentence.split(';').next().unwrap().split(' ').collect();
        let expected = "bias digit hyphen capitals word[0]=ÖL-1984 prefix2[0]=öl suffix5[0]=-1984 \
            length[0]=7 shape-in-prose[0]=XX-dd shape-suffix2[0]=XX-dd|84 \
            shape[0]=XX-dd suffix3[1]=eßt lower[-1]= lower[0][1]=öl-1984|fließt column1[0][1]=N|V";
        for feature in expected.split(' ') {
            assert!(first.contains(&feature), "{feature} is not in {first:?}");
        }
        assert!(!sentence.contains("column2"));
    }
}
