//! Wapiti's subset of regular expressions, matched on characters rather than bytes.

use serde::{Deserialize, Serialize};

/// Matching recurses once for each atom.
const MOST_ATOMS: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Pattern {
    at_start: bool,
    at_end: bool,
    atoms: Vec<(Atom, Repeat)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Atom {
    Any,
    Literal(char),
    /// The letter after the backslash, whose capital form negates.
    Class(char),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Repeat {
    Once,
    /// `?`, which tries to consume first.
    Optional,
    /// `*`, which takes the shortest run that works.
    Shortest,
}

impl Atom {
    fn accepts(self, character: char) -> bool {
        let class = match self {
            Self::Any => return true,
            Self::Literal(literal) => return literal == character,
            Self::Class(class) => class,
        };
        let is_member = match class.to_ascii_lowercase() {
            'a' => character.is_alphabetic(),
            'd' => character.is_numeric(),
            'w' => character.is_alphanumeric(),
            'l' => character.is_lowercase(),
            'u' => character.is_uppercase(),
            's' => character.is_whitespace(),
            _ => {
                !(character.is_alphanumeric()
                    || character.is_whitespace()
                    || character.is_control())
            }
        };
        is_member == class.is_ascii_lowercase()
    }
}

impl Pattern {
    /// The error is a cause, without a place.
    pub fn new(text: &str) -> Result<Self, String> {
        let mut pattern =
            Self { at_start: text.starts_with('^'), at_end: false, atoms: Vec::new() };
        let mut rest = text.strip_prefix('^').unwrap_or(text).chars().peekable();
        while let Some(character) = rest.next() {
            let atom = match character {
                '$' if rest.peek().is_none() => {
                    pattern.at_end = true;
                    break;
                }
                '.' => Atom::Any,
                '\\' => match rest.next().ok_or("the pattern ends in a backslash")? {
                    class if "adwlupsADWLUPS".contains(class) => Atom::Class(class),
                    literal => Atom::Literal(literal),
                },
                '?' | '*' => return Err(format!("`{character}` has nothing to repeat")),
                '+' | '[' | '(' | '|' => {
                    return Err(format!("patterns have no `{character}` operator"));
                }
                literal => Atom::Literal(literal),
            };
            let repeat = match rest.next_if(|next| matches!(next, '?' | '*')) {
                Some('?') => Repeat::Optional,
                Some(_) => Repeat::Shortest,
                None => Repeat::Once,
            };
            pattern.atoms.push((atom, repeat));
        }
        if pattern.atoms.len() > MOST_ATOMS {
            return Err(format!("the pattern has more than {MOST_ATOMS} atoms"));
        }
        Ok(pattern)
    }

    /// The leftmost match. `tried` is scratch space.
    pub fn find<'a>(&self, text: &'a str, tried: &mut Vec<bool>) -> Option<&'a str> {
        tried.clear();
        tried.resize(self.atoms.len() * (text.len() + 1), false);
        let last = if self.at_start { 0 } else { text.len() };
        (0..=last)
            .filter(|&start| text.is_char_boundary(start))
            .find_map(|start| Some(&text[start..self.end(0, text, start, tried)?]))
    }

    /// Where a match of the atoms from `index` on, started `at`, ends. The first success ends the
    /// search, so a state met again has failed before; skipping it keeps the work linear.
    fn end(&self, index: usize, text: &str, mut at: usize, tried: &mut [bool]) -> Option<usize> {
        let Some(&(atom, repeat)) = self.atoms.get(index) else {
            return (!self.at_end || at == text.len()).then_some(at);
        };
        while !std::mem::replace(&mut tried[at * self.atoms.len() + index], true) {
            let next = text[at..].chars().next().filter(|&character| atom.accepts(character));
            let after = next.map(|character| at + character.len_utf8());
            let mut rest = |from| self.end(index + 1, text, from, tried);
            match repeat {
                Repeat::Once => return rest(after?),
                Repeat::Optional => return after.and_then(&mut rest).or_else(|| rest(at)),
                Repeat::Shortest => match rest(at) {
                    None => at = after?,
                    found => return found,
                },
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_are_leftmost_and_stars_shortest() {
        let many = ".?".repeat(60) + "!";
        for (pattern, text, expected) in [
            ("^.?.?.?", "Öl", Some("Öl")),
            (".?.?.?$", "Straße", Some("aße")),
            (r"\d\d*", "a123", Some("1")),
            (r"^\u\l*$", "Élan", Some("Élan")),
            (r"^\D*$", "a1", None),
            (r"\p\.", "a-.", Some("-.")),
            (&many, &"a".repeat(80), None),
        ] {
            assert_eq!(Pattern::new(pattern).unwrap().find(text, &mut Vec::new()), expected);
        }
        assert!(["[A-Z]", "*a", r"\d+", "a\\"].iter().all(|text| Pattern::new(text).is_err()));
    }
}
