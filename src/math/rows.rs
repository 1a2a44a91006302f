//! Rows of different lengths in two flat arrays (compressed sparse rows).

use std::ops::{Index, Range};

use serde::{Deserialize, Serialize};

/// Offsets are 32 bits wide. Whatever fills a table from user input bounds its size first.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Rows<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Self { starts: vec![0], items: Vec::new() }
    }
}

impl<T> Rows<T> {
    /// `starts` has where each row starts in `items`, and then their length.
    pub fn from_parts(starts: Vec<u32>, items: Vec<T>) -> Self {
        Self { starts, items }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = T>) {
        self.items.extend(row);
        self.starts.push(offset(self.items.len()));
    }

    pub fn append(&mut self, other: Self) {
        let base = self.items.len();
        self.starts.extend(other.starts[1..].iter().map(|&start| offset(base + start as usize)));
        self.items.extend(other.items);
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether offsets that were read from a file cut its items into rows.
    pub fn is_sound(&self) -> bool {
        self.starts.is_sorted()
            && self.starts.last().is_some_and(|&end| end as usize == self.items.len())
    }

    /// Every row's items, end to end.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// Where a row lies in [`Self::items`].
    #[inline(always)]
    pub fn span(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }

    pub fn for_each_row_mut(&mut self, mut change: impl FnMut(&mut [T])) {
        for ends in self.starts.windows(2) {
            change(&mut self.items[ends[0] as usize..ends[1] as usize]);
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> + Clone {
        self.starts.windows(2).map(|ends| &self.items[ends[0] as usize..ends[1] as usize])
    }
}

impl<T: Copy + Default> Rows<T> {
    /// Sorts `(row, item)` pairs into rows by counting. Items keep their order within a row.
    pub fn grouped(row_count: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut starts = vec![0u32; row_count + 2];
        pairs.clone().for_each(|(row, _)| starts[row + 2] += 1);
        for row in 2..starts.len() {
            starts[row] = offset(starts[row - 1] as usize + starts[row] as usize);
        }
        let mut items = vec![T::default(); starts[row_count + 1] as usize];
        // `starts[row + 1]` is the row's cursor, and ends as the start of the next row.
        pairs.for_each(|(row, item)| {
            items[starts[row + 1] as usize] = item;
            starts[row + 1] += 1;
        });
        starts.pop();
        Self { starts, items }
    }
}

impl<T> Index<usize> for Rows<T> {
    type Output = [T];

    #[inline(always)]
    fn index(&self, row: usize) -> &[T] {
        &self.items[self.span(row)]
    }
}

fn offset(length: usize) -> u32 {
    u32::try_from(length).expect("the table's size was bounded before it was filled")
}
