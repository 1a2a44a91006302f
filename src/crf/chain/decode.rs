//! The most probable labellings of a sequence.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use fearless_simd::prelude::*;

use super::links::Links;
use crate::math::vectors::{in_blocks, load, splat, store_block};

/// Viterbi's recurrence: for each token and label, the best score of a prefix that ends there.
#[inline(always)]
pub(super) fn best_prefixes<S: Simd>(
    simd: S,
    scores: &[f64],
    links: &Links<f64>,
    best: &mut [f64],
) {
    let (lanes, stride) = (S::f64s::LEN, links.stride);
    best[..stride].copy_from_slice(&scores[..stride]);
    for (token, scores) in scores.chunks_exact(stride).enumerate().skip(1) {
        let (earlier, row) = best[(token - 1) * stride..].split_at_mut(stride);
        in_blocks!(stride, lanes, |first, N| {
            let mut highest = [splat(simd, f64::NEG_INFINITY); N];
            for (&prefix, link) in earlier.iter().zip(links.scores(token).chunks_exact(stride)) {
                for (at, highest) in highest.iter_mut().enumerate() {
                    *highest = highest.max(load(simd, &link[first + at * lanes..]) + prefix);
                }
            }
            for (at, highest) in highest.iter_mut().enumerate() {
                *highest += load(simd, &scores[first + at * lanes..]);
            }
            store_block::<f64, S, N>(highest, &mut row[first..]);
        });
    }
}

/// Appends the best labelling. Finding each step back anew is cheaper than storing every pointer.
/// Of equal labels it takes the first.
pub(super) fn append_best(best: &[f64], links: &Links<f64>, labels: &mut Vec<u32>) {
    let (start, mut next) = (labels.len(), None);
    for (token, row) in best.chunks_exact(links.stride).enumerate().rev() {
        let mut winner = (f64::NEG_INFINITY, 0);
        for (label, prefix) in row[..links.labels].iter().enumerate() {
            let score = prefix
                + next.map_or(0.0, |next: usize| {
                    links.scores(token + 1)[label * links.stride + next]
                });
            winner = if score > winner.0 { (score, label) } else { winner };
        }
        next = Some(winner.1);
        labels.push(winner.1 as u32);
    }
    labels[start..].reverse();
}

/// Sets to zero the marginals of labels that no allowed labelling has, since the fast exponential
/// of minus infinity is only very small. It leaves minus infinity for those in `best`.
pub(super) fn clear_impossible(best: &mut [f64], links: &Links<f64>, marginals: &mut [f64]) {
    let (stride, tokens) = (links.stride, best.len() / links.stride);
    for token in (0..tokens).rev() {
        for label in 0..links.labels {
            let goes_on = |next: usize| {
                best[(token + 1) * stride + next] + links.scores(token + 1)[label * stride + next]
                    > f64::NEG_INFINITY
            };
            let at = token * stride + label;
            if best[at] == f64::NEG_INFINITY
                || (token + 1 < tokens && !(0..links.labels).any(goes_on))
            {
                (best[at], marginals[at]) = (f64::NEG_INFINITY, 0.0);
            }
        }
    }
}

/// A suffix of a labelling, ordered by the best whole labelling that ends with it.
struct Suffix {
    bound: f64,
    token: usize,
    label: u32,
    /// The position of the next token's suffix among those taken from the queue.
    parent: usize,
}

impl Ord for Suffix {
    /// Among equals the longest goes first, so that ties are finished and not multiplied.
    fn cmp(&self, other: &Self) -> Ordering {
        self.bound
            .total_cmp(&other.bound)
            .then((other.token, other.label).cmp(&(self.token, self.label)))
    }
}

impl PartialOrd for Suffix {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Suffix {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Suffix {}

/// The `count` best labellings and their scores, by A* from the end. The best prefixes are an exact
/// estimate of what remains, so each labelling takes one walk along the sequence. None is forbidden.
pub(super) fn ranked(best: &[f64], links: &Links<f64>, count: usize) -> Vec<(f64, Vec<u32>)> {
    let (stride, last) = (links.stride, best.len() / links.stride - 1);
    let ends = (0..links.labels).map(|label| Suffix {
        bound: best[last * stride + label],
        token: last,
        label: label as u32,
        parent: usize::MAX,
    });
    let (mut queue, mut taken, mut found) =
        (BinaryHeap::from_iter(ends), Vec::<Suffix>::new(), Vec::new());
    while found.len() < count
        && let Some(suffix) = queue.pop().filter(|suffix| suffix.bound > f64::NEG_INFINITY)
    {
        let (token, label) = (suffix.token, suffix.label as usize);
        if token == 0 {
            let path = std::iter::successors(Some(&suffix), |suffix| taken.get(suffix.parent));
            found.push((suffix.bound, path.map(|suffix| suffix.label).collect()));
            continue;
        }
        let link = |from: usize| links.scores(token)[from * stride + label];
        let arrival = |from: usize| best[(token - 1) * stride + from] + link(from);
        // Measured from the best way in, so that rounding cannot lower the best child's bound.
        let highest = (0..links.labels).map(arrival).fold(f64::MIN, f64::max);
        queue.extend((0..links.labels).map(|from| Suffix {
            bound: suffix.bound + (arrival(from) - highest),
            token: token - 1,
            label: from as u32,
            parent: taken.len(),
        }));
        taken.push(suffix);
    }
    found
}
