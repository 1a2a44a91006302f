//! Which weights a model has, and where each lies in the weight vector.
//!
//! A feature of a site with `k` nodes may have a weight for each of the `L^k` joint labellings.
//! A bit mask says which it has, and those are stored packed. So one layout serves the pairs seen
//! in training, all pairs, and everything between; and a vector expand instruction turns packed
//! weights into a row of scores without a branch.

use std::ops::Range;

/// The joint labellings that one mask covers.
pub(super) const WORD: usize = 32;

/// Up to [`WORD`] of a feature's labellings: which have weights, and where the first lies.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cell {
    pub first: u32,
    pub mask: u32,
}

/// The weights of one layer's features.
#[derive(Clone, Debug, Default)]
pub(crate) struct Table {
    /// Joint labellings, with the first node's label changing slowest.
    pub width: usize,
    /// Cells for each feature.
    pub(super) words: usize,
    pub(super) cells: Vec<Cell>,
}

impl Table {
    /// With no weights yet.
    pub(super) fn new(features: usize, width: usize) -> Self {
        let words = width.div_ceil(WORD);
        Self { width, words, cells: vec![Cell::default(); features * words] }
    }

    pub fn feature_count(&self) -> usize {
        self.cells.len() / self.words.max(1)
    }

    #[inline(always)]
    fn cells_of(&self, feature: usize) -> &[Cell] {
        &self.cells[feature * self.words..][..self.words]
    }

    #[inline]
    pub(super) fn allow(&mut self, feature: usize, labelling: usize) {
        self.cells[feature * self.words + labelling / WORD].mask |= 1 << (labelling % WORD);
    }

    pub(super) fn allow_all(&mut self, feature: usize) {
        for word in 0..self.words {
            self.cells[feature * self.words + word].mask =
                u32::MAX >> (WORD - (self.width - word * WORD).min(WORD));
        }
    }

    /// Where a feature's weights lie.
    #[inline(always)]
    pub fn weights_of(&self, feature: usize) -> Range<usize> {
        let cells = self.cells_of(feature);
        let last = cells[cells.len() - 1];
        cells[0].first as usize..(last.first + last.mask.count_ones()) as usize
    }

    /// The labellings for which a feature has weights, in the order of those weights.
    pub fn labellings(&self, feature: usize) -> impl Iterator<Item = usize> {
        self.cells_of(feature).iter().enumerate().flat_map(|(word, cell)| {
            let masks =
                std::iter::successors(Some(cell.mask), |mask| Some(mask & mask.wrapping_sub(1)));
            masks
                .take_while(|&mask| mask != 0)
                .map(move |mask| word * WORD + mask.trailing_zeros() as usize)
        })
    }

    pub(super) fn weight(&self, feature: usize, labelling: usize) -> Option<usize> {
        let (Cell { first, mask }, bit) =
            (self.cells_of(feature)[labelling / WORD], 1 << (labelling % WORD));
        (mask & bit != 0).then(|| (first + (mask & (bit - 1)).count_ones()) as usize)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Shape {
    pub labels: usize,
    /// By layer.
    pub tables: Vec<Table>,
    /// A chain's plain transitions, as one feature; or no feature, if the model has none.
    pub transitions: Table,
    pub weight_count: usize,
}

impl Shape {
    /// Numbers the weights: layer by layer, and then the transitions. There must be under 2^32.
    pub(super) fn new(labels: usize, mut tables: Vec<Table>, mut transitions: Table) -> Self {
        let mut weight_count = 0;
        for cell in tables.iter_mut().chain([&mut transitions]).flat_map(|table| &mut table.cells) {
            cell.first = weight_count as u32;
            weight_count += cell.mask.count_ones() as usize;
        }
        Self { labels, tables, transitions, weight_count }
    }

    /// A layer's table or, with no layer, the plain transitions.
    pub(super) fn table(&self, layer: Option<usize>) -> &Table {
        layer.map_or(&self.transitions, |layer| &self.tables[layer])
    }

    /// The plain transitions' weights, and the pair of labels of each.
    pub(super) fn transition_weights(&self) -> impl Iterator<Item = (usize, usize)> {
        let features = 0..self.transitions.feature_count();
        features.flat_map(|feature| {
            self.transitions.weights_of(feature).zip(self.transitions.labellings(feature))
        })
    }
}
