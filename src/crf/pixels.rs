//! Features that are the pixels of an image: `p12`, or `p12:2` for a category.

use super::corpus::{Corpus, NODES};
use super::field::Field;
use crate::error::{Error, Result};

/// What a job says of its image.
#[derive(Clone, Debug)]
pub(crate) struct Image {
    pub rows: usize,
    pub columns: usize,
    /// Whether pixels are numbered down each column, rather than along each row.
    pub is_by_columns: bool,
    /// The first pixel's feature. Without it, the commonest prefix and the numbers seen decide.
    pub first: Option<String>,
}

/// Where a model's features lie in an image.
pub(crate) struct Pixels {
    pub columns: usize,
    pub count: usize,
    /// For each feature that is a pixel: its place, row by row, and its category if it is one.
    places: foldhash::HashMap<u32, (usize, Option<f64>)>,
    /// The lowest category and the highest.
    shades: (f64, f64),
}

/// A name's prefix, the number that follows it, and any category.
fn parts(name: &str) -> Option<(&str, usize, Option<f64>)> {
    fn numbered(name: &str) -> Option<(&str, usize)> {
        let prefix = name.trim_end_matches(|character: char| character.is_ascii_digit());
        Some((prefix, name[prefix.len()..].parse().ok()?))
    }
    let category = name
        .rsplit_once([':', '='])
        .and_then(|(pixel, shade)| Some((numbered(pixel)?, shade.parse::<f64>().ok()?)));
    match category {
        Some(((prefix, number), shade)) => {
            shade.is_finite().then_some((prefix, number, Some(shade)))
        }
        None => numbered(name).map(|(prefix, number)| (prefix, number, None)),
    }
}

impl Pixels {
    /// An error has no place yet.
    pub fn new(
        field: &Field,
        Image { rows, columns, is_by_columns, first }: &Image,
    ) -> Result<Self> {
        let names = &field.vocabulary.features[NODES];
        let mut families = indexmap::IndexMap::<&str, Vec<_>>::new();
        for (name, feature) in names.iter().zip(0..) {
            if let Some((prefix, number, shade)) = parts(name) {
                families.entry(prefix).or_default().push((feature, number, shade));
            }
        }
        let (like, first) =
            (first.as_ref().map(|name| format!(", like `{name}`")), first.as_deref().map(parts));
        let family = match first {
            Some(first) => first.and_then(|(prefix, ..)| families.get(prefix)),
            None => families.values().max_by_key(|family| family.len()),
        };
        let Some(family) = family else {
            return Err(Error::input(
                format!("no features are numbered as pixels are{}", like.unwrap_or_default()),
                "name them as in p0, p1, p2, and set image.first to the first; or remove [image]",
            ));
        };
        let count = rows * columns;
        let guess = || {
            usize::from(
                family.iter().all(|pixel| pixel.1 > 0)
                    && family.iter().any(|pixel| pixel.1 == count),
            )
        };
        let start = first.flatten().map_or_else(guess, |(_, number, _)| number);
        let place = |&(feature, number, shade): &(u32, usize, Option<f64>)| match number
            .checked_sub(start)
        {
            Some(index) if index < count => Ok((
                feature,
                (if *is_by_columns { index % rows * columns + index / rows } else { index }, shade),
            )),
            _ => Err(Error::input(
                format!(
                    "the feature `{}` lies outside an image of {rows} by {columns} pixels",
                    names.name(feature as usize)
                ),
                "correct image.rows and image.columns, or set image.first to the first pixel's feature",
            )),
        };
        let shades = family
            .iter()
            .filter_map(|pixel| pixel.2)
            .fold((f64::MAX, f64::MIN), |(least, most), shade| (least.min(shade), most.max(shade)));
        Ok(Self {
            columns: *columns,
            count,
            places: family.iter().map(place).collect::<Result<_>>()?,
            shades,
        })
    }

    /// A category's darkness, from 0 to 1.
    fn darkness(&self, shade: f64) -> f64 {
        let (least, most) = self.shades;
        if least < most { (shade - least) / (most - least) } else { 1.0 }
    }

    /// A node's picture, from 0 where it is lightest to 1.
    pub fn of_node(&self, corpus: &Corpus, node: usize) -> Vec<f64> {
        let (layer, mut values) = (&corpus.layers[NODES], vec![0.0; self.count]);
        for position in layer.features.span(node) {
            if let Some(&(place, shade)) = self.places.get(&layer.features.items()[position]) {
                values[place] += layer.values.get(position).unwrap_or(&1.0)
                    * shade.map_or(1.0, |shade| self.darkness(shade));
            }
        }
        let (least, most) = values.iter().fold((0.0, f64::MIN_POSITIVE), |(least, most), value| {
            (value.min(least), value.max(most))
        });
        values.iter().map(|value| (value - least) / (most - least)).collect()
    }

    /// What ink at each pixel adds to a label's score. Of two categories, that is the darker one's
    /// weight less the lighter one's.
    pub fn of_weights(&self, field: &Field, label: usize) -> Vec<f64> {
        let mut values = vec![0.0; self.count];
        for (feature, _, weight) in field.node_weights().filter(|weight| weight.1 == label) {
            if let Some(&(place, shade)) = self.places.get(&(feature as u32)) {
                values[place] +=
                    weight * shade.map_or(1.0, |shade| 2.0 * self.darkness(shade) - 1.0);
            }
        }
        values
    }
}
