//! Categories that are probably one, such as `plan:Pro` and `plan:pro`.

use foldhash::HashMap;

use crate::names::Names;
use crate::source::folded;

/// More categories than this are words or ids, in which letter case may well matter.
const MOST_CATEGORIES: usize = 10_000;

fn plain(name: &str) -> String {
    folded(name.trim_end_matches('.'))
}

/// A model's features, by their plain names.
#[derive(Default)]
pub(super) struct Spellings(HashMap<String, String>);

impl Spellings {
    pub fn new(features: &Names) -> Self {
        let names = features.iter().filter(|_| features.len() <= MOST_CATEGORIES);
        Self(names.map(|name| (plain(name), name.into())).collect())
    }

    /// A warning, if a feature has this name but for letter case, Unicode form or a final full stop.
    /// Single letters are often categories in both cases.
    pub fn doubt(&self, name: &str) -> Option<String> {
        let is_letter = name.chars().nth_back(1) == Some(':');
        if self.0.is_empty() || is_letter {
            return None;
        }
        let other = self.0.get(&plain(name)).filter(|other| *other != name)?;
        Some(format!(
            "`{name}` and `{other}` count as different categories; if they are one, spell them alike"
        ))
    }
}
