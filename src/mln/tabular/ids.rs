//! Ids as constants, one to one: as they are where the rule language allows, or else in quotes.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::mln::facts::World;
use crate::mln::program::Program;
use crate::mln::syntax::{Kind, Lexer, is_variable};
use crate::source::{Source, folded};

pub(in crate::mln) fn constant_of(id: Cow<'_, str>) -> Cow<'_, str> {
    if is_constant(&id) {
        return id;
    }
    let mut quoted = String::with_capacity(id.len() + 2);
    quoted.push('"');
    for character in id.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\n' => quoted += "\\n",
            '\r' => quoted += "\\r",
            _ => quoted.push(character),
        }
    }
    (quoted + "\"").into()
}

/// Whether it reads as one name or number that is no variable.
fn is_constant(id: &str) -> bool {
    let is_word = id.starts_with(|first: char| first.is_ascii_uppercase())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let is_one_token = || {
        Lexer::new(&Source::new("", id))
            .next()
            .is_ok_and(|token| matches!(token.kind, Kind::Name | Kind::Number) && token.text == id)
    };
    is_word || id.bytes().all(|byte| byte.is_ascii_digit()) || !is_variable(id) && is_one_token()
}

/// The inverse of [`constant_of`].
pub(crate) fn id_of(constant: &str) -> String {
    let Some(inner) = constant.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return constant.into();
    };
    let mut characters = inner.chars();
    let next = || {
        Some(match characters.next()? {
            '\\' => match characters.next()? {
                'n' => '\n',
                'r' => '\r',
                escaped => escaped,
            },
            plain => plain,
        })
    };
    std::iter::from_fn(next).collect()
}

/// A warning about ids that differ only in letter case, encoding, ending or leading zeros from
/// another id, or from a constant of the rules.
pub(crate) fn near_misses(program: &Program, world: &World) -> Option<String> {
    let plain = |constant: &str| match constant.bytes().all(|byte| byte.is_ascii_digit()) {
        true => constant.trim_start_matches('0').into(),
        false => folded(id_of(constant).trim_end_matches(['.', ' '])),
    };
    let mut misses = Vec::new();
    for (named, domain) in program.schema.types.values().zip(&world.domains) {
        let mut known: HashMap<_, _> = named.iter().map(|name| (plain(name), name)).collect();
        for other in domain.iter().filter(|other| named.find(other).is_none()) {
            misses.extend(known.insert(plain(other), other).map(|earlier| (other, earlier)));
        }
    }
    let ((found, named), count) = (misses.first()?, misses.len());
    Some(format!(
        "{} has {count} id(s) spelt almost as another is, such as `{found}` for `{named}`; these are different constants, so spell them alike if they mean the same",
        world.name
    ))
}
