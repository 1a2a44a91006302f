//! Numerical building blocks that know nothing of models.

pub(crate) mod cholesky;
mod curvature;
mod draws;
pub(crate) mod lanes;
pub(crate) mod linear;
pub(crate) mod random;
pub(crate) mod real;
mod rows;
mod strongest;
pub(crate) mod vectors;

use std::ops::Range;

pub(crate) use curvature::{Basis, Curvature, DENSE_LIMIT, Purpose};
pub(crate) use draws::Draws;
pub(crate) use rows::Rows;
pub(crate) use strongest::Strongest;

/// The largest weight that an input may give. Samplers add weights up in `f32`, which must not overflow.
pub(crate) const LARGEST_WEIGHT: f64 = 1e12;

/// How many blocks a parallel sum is cut into. The cuts depend on the work alone and the blocks
/// are added in order, so a sum has the same bits at any thread count.
const MOST_BLOCKS: usize = 64;

/// The block length for summing `items` things, where fewer than `least` are not worth a task.
pub(crate) fn block_length(items: usize, least: usize) -> usize {
    items.div_ceil(MOST_BLOCKS).max(least)
}

/// Cuts `0..count` into runs whose weights add up to at least `target`, but for the last.
pub(crate) fn cut(
    count: usize,
    target: usize,
    weight: impl Fn(usize) -> usize,
) -> Vec<Range<usize>> {
    let (mut runs, mut start, mut filled) = (Vec::new(), 0, 0);
    for at in 0..count {
        filled += weight(at);
        if filled >= target || at + 1 == count {
            runs.push(start..at + 1);
            (start, filled) = (at + 1, 0);
        }
    }
    runs
}
