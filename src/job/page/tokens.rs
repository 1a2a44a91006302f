//! Held-out instances, token by token, with their predictions.

use maud::{Markup, html};

use crate::report::numbers::shortened;
use crate::report::page::{Palette, name, picture, section};

/// Some neighbouring tokens of one instance.
pub(in crate::job) struct Strip<'a> {
    /// Where it is in the data.
    pub place: String,
    pub tokens: Vec<Token<'a>>,
}

pub(in crate::job) struct Token<'a> {
    /// Its word, or whatever else says which it is.
    pub text: String,
    /// Its pixels, row by row, and how many make a row.
    pub picture: Option<(Vec<f64>, usize)>,
    pub predicted: &'a str,
    /// The true label, if it is another.
    pub truth: Option<&'a str>,
}

pub(in crate::job) fn strips(title: &str, note: &str, strips: &[Strip]) -> Markup {
    let token = |token: &Token| {
        html! {
            span.wrong[token.truth.is_some()] {
                @match &token.picture {
                    Some((values, columns)) => (picture(values, *columns, Palette::Ink, token.truth.unwrap_or(token.predicted))),
                    None => b { (shortened(&token.text, 120)) },
                }
                @match token.truth {
                    Some(truth) => { del { (name(token.predicted)) } ins { (name(truth)) } },
                    None => (name(token.predicted)),
                }
            }
        }
    };
    let body = html! {
        div.strips { @for strip in strips { div { p.note { (strip.place) } div.strip { @for own in &strip.tokens { (token(own)) } } } } }
    };
    html! { @if !strips.is_empty() { (section(title, note, body)) } }
}
