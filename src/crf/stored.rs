//! A field as plain data for the model file. Its fields are stored by position: change none.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::corpus::{PAIRS, Vocabulary};
use super::field::Field;
use super::input::{Kind, Recipe};
use super::shape::{Shape, Table, WORD};
use crate::names::Names;

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredField<'a> {
    recipe: Cow<'a, Recipe>,
    #[serde(borrow)]
    labels: StoredNames<'a>,
    /// By layer: the features' names, and their tables.
    #[serde(borrow)]
    layers: Vec<(StoredNames<'a>, StoredTable)>,
    transitions: StoredTable,
    weights: Cow<'a, [f64]>,
}

/// Names end to end, and the length of each in bytes.
type StoredNames<'a> = (&'a str, Vec<usize>);

/// For each feature, a mask for each 32 of the `width` labellings.
#[derive(Serialize, Deserialize)]
struct StoredTable {
    width: usize,
    masks: Vec<u32>,
}

impl StoredTable {
    fn new(table: &Table) -> Self {
        Self { width: table.width, masks: table.cells.iter().map(|cell| cell.mask).collect() }
    }

    fn restore(&self, features: usize) -> Option<Table> {
        let words = self.width.div_ceil(WORD);
        if features.checked_mul(words)? != self.masks.len() {
            return None;
        }
        let spare = (WORD - self.width % WORD) % WORD;
        let within = self
            .masks
            .chunks(words.max(1))
            .all(|masks| masks[masks.len() - 1].leading_zeros() as usize >= spare);
        let mut table = Table::new(features, self.width);
        table.cells.iter_mut().zip(&self.masks).for_each(|(cell, &mask)| cell.mask = mask);
        within.then_some(table)
    }
}

impl<'a> StoredField<'a> {
    pub fn new(Field { recipe, vocabulary, shape, weights, .. }: &'a Field) -> Self {
        let layers = vocabulary.features.iter().zip(&shape.tables);
        Self {
            recipe: Cow::Borrowed(recipe),
            labels: vocabulary.labels.joined(),
            layers: layers
                .map(|(names, table)| (names.joined(), StoredTable::new(table)))
                .collect(),
            transitions: StoredTable::new(&shape.transitions),
            weights: Cow::Borrowed(weights),
        }
    }

    /// `None` if the parts do not fit together.
    pub fn restore(self) -> Option<Field> {
        let restore = |(text, lengths): &StoredNames| Names::from_joined(text, lengths);
        let (labels, is_chain) = (self.labels.1.len(), self.recipe.kind() == Kind::Chain);
        let table = |(layer, ((_, names), table)): (usize, &(StoredNames, StoredTable))| {
            let fits = Some(table.width) == labels.checked_pow(layer as u32)
                || (names.is_empty() && table.width == 1 && layer >= PAIRS);
            table.restore(names.len()).filter(|_| fits)
        };
        let (features, tables) = rayon::join(
            || self.layers.iter().map(|(names, _)| restore(names)).collect::<Option<Vec<Names>>>(),
            || self.layers.iter().enumerate().map(table).collect::<Option<Vec<Table>>>(),
        );
        let shape = Shape::new(labels, tables?, self.transitions.restore(usize::from(is_chain))?);
        let sound = labels > 0
            && shape.tables.len() > PAIRS
            && shape.transitions.width == if is_chain { labels * labels } else { 0 }
            && shape.weight_count == self.weights.len()
            && self.weights.iter().all(|weight| weight.is_finite());
        let vocabulary = Vocabulary { labels: restore(&self.labels)?, features: features? };
        sound.then(|| Field {
            recipe: self.recipe.into_owned(),
            vocabulary,
            shape,
            weights: self.weights.into_owned(),
            grammar: None,
        })
    }
}
