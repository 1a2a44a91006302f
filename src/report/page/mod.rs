//! The parts of a page that needs no network and runs no script. All text is escaped as it is added.

mod picture;

use maud::{DOCTYPE, Markup, PreEscaped, Render, html};

pub(crate) use self::picture::{Palette, picture};
use super::numbers::{grouped, shortened};

/// Names are cut to this many characters, which with the caps on rows bounds a page's size.
const LONGEST_NAME: usize = 200;

pub(crate) fn document(title: &str, subtitle: &str, body: Markup) -> Vec<u8> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header { h1 { (title) } p.note { (subtitle) } }
                main { (body) }
                footer.note { "markov-trainer " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    page.into_string().into_bytes()
}

/// `note` says how to read it, and may be empty.
pub(crate) fn section(title: &str, note: &str, body: Markup) -> Markup {
    html! { section { h2 { (title) } @if !note.is_empty() { p.note { (note) } } (body) } }
}

/// A user's rule, feature or label.
pub(crate) fn name(text: &str) -> Markup {
    html! { code { (shortened(text, LONGEST_NAME)) } }
}

/// Says so if a list was cut, and where the rest is.
pub(crate) fn rest(shown: usize, all: usize, what: &str, file: &str) -> Markup {
    html! {
        @if shown < all { p.note { (grouped(shown)) " of " (grouped(all)) " " (what) " are shown. All are in " (file) "." } }
    }
}

/// Figures in large type, each under its name.
pub(crate) fn tiles<'a>(figures: impl IntoIterator<Item = (impl Render + 'a, String)>) -> Markup {
    html! { dl.tiles { @for (name, value) in figures { div { dt { (name) } dd { (value) } } } } }
}

/// The first column is a name, and the others are numbers.
pub(crate) fn table(
    headings: &[impl AsRef<str>],
    rows: impl IntoIterator<Item = Vec<Markup>>,
) -> Markup {
    html! {
        div.scroll { table.figures {
            thead { tr { @for heading in headings { th { (heading.as_ref()) } } } }
            tbody { @for row in rows { tr { @for cell in row { td { (cell) } } } } }
        } }
    }
}

/// A cell of a table, or a dash where there is no value.
pub(crate) fn cell(value: Option<impl Render>) -> Markup {
    html! { @match value { Some(value) => (value), None => "–" } }
}

/// A bar from the middle, with a whisker that reaches this far each way. Both ends stand for `largest`.
pub(crate) fn bar(value: f64, reach: Option<f64>, largest: f64) -> Markup {
    let place =
        |value: f64| 50.0 + 50.0 * (value / largest.max(f64::MIN_POSITIVE)).clamp(-1.0, 1.0);
    let between = |from: f64, to: f64| {
        format!("left:{:.1}%;width:{:.1}%", place(from), place(to) - place(from))
    };
    html! {
        span.bar {
            i.negative[value < 0.0] style=(between(value.min(0.0), value.max(0.0))) {}
            @if let Some(reach) = reach { b style=(between(value - reach, value + reach)) {} }
        }
    }
}

/// A square of cells. `cell` gives a row and a column's text, and its colour from -1 to 1.
pub(crate) fn heat_map(
    corner: &str,
    names: &[&str],
    cell: impl Fn(usize, usize) -> Option<(String, f64)>,
) -> Markup {
    const LONGEST: usize = 16;
    let names = Vec::from_iter(names.iter().map(|name| shortened(name, LONGEST)));
    let is_narrow = names.iter().all(|name| name.chars().count() <= 3);
    let colour = |strength: f64| {
        format!(
            "background:rgb(var(--{})/{:.2})",
            if strength < 0.0 { "down" } else { "up" },
            0.75 * strength.abs()
        )
    };
    html! {
        div.scroll { table.heat.upright[!is_narrow] {
            thead { tr { td.note { (corner) } @for name in &names { th { span { (name) } } } } }
            tbody {
                @for (row, name) in names.iter().enumerate() {
                    tr {
                        th { (name) }
                        @for column in 0..names.len() {
                            @match cell(row, column) {
                                Some((text, strength)) => td style=(colour(strength)) { (text) },
                                None => td {},
                            }
                        }
                    }
                }
            }
        } }
    }
}
