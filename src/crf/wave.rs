//! A group of instances whose gradient is computed together, and its index from features to sites.
//!
//! A wave has two parallel phases. In the first, tasks take instances, and write a row of
//! *residuals* (marginals less observations) for each site. In the second, tasks take stripes of
//! features, and add up the rows of each feature's sites. No two tasks write to one place and every
//! sum has a fixed order, so there are no copies of the gradient to merge, and the result has the
//! same bits on any number of threads.

use std::hint::black_box;
use std::ops::Range;

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::corpus::{Corpus, Layer, NODES};
use super::shape::{Table, WORD};
use crate::math::lanes::vectorized;
use crate::math::real::Real;
use crate::math::vectors::{combine, with_fixed_length};
use crate::math::{Rows, cut};

/// A wave is cut into about this many tasks a phase, if each then has enough to do.
const TASKS: usize = 64;
const LEAST_TASK_WORK: usize = 60_000;
const LEAST_STRIPE: usize = 3000;
/// A wave with less work than this is done in the time it takes to wake another thread twice.
const LEAST_SHARED_WORK: usize = 400_000;

/// More instances than this would leave the cache again before they were used.
const MOST_READ_AHEAD: usize = 512;
const FACTOR_WORK: usize = 1000;

/// Roughly the vector operations that an instance takes.
pub(super) fn work(corpus: &Corpus, tables: &[Table], instance: usize) -> usize {
    let in_layer = |(layer, table): (&Layer, &Table)| {
        let sites = layer.sites(instance);
        let features = if sites.is_empty() {
            0
        } else {
            layer.features.span(sites.end - 1).end - layer.features.span(sites.start).start
        };
        // A graph's factor costs its share of a clique tree or of sampling.
        let factor = if layer.nodes.len() > 0 { FACTOR_WORK } else { 0 };
        (4 * features + sites.len() * (100 + factor + 6 * table.width)) * table.words
    };
    corpus.layers.iter().zip(tables).map(in_layer).sum()
}

/// A shuffled batch lies all over memory. These tight loops have many cache misses in flight at once,
/// where building its index would meet them one by one.
fn read_ahead(corpus: &Corpus, instances: &[u32]) {
    let layer = &corpus.layers[NODES];
    let nodes =
        Vec::from_iter(instances.iter().map(|&instance| layer.sites(instance as usize).start));
    let spans = Vec::from_iter(nodes.iter().map(|&node| layer.features.span(node)));
    for position in spans.into_iter().flat_map(|span| span.step_by(8).take(8)) {
        black_box((layer.features.items()[position], layer.values.get(position).copied()));
    }
}

/// One of `count` runs of these instances, which take alike amounts of work. They are found by
/// halving, as waves are. So 2, 4 or 8 ranks have the very waves of one, and round as it does.
pub(super) fn run_of<'a>(
    corpus: &Corpus,
    tables: &[Table],
    instances: &'a [usize],
    number: usize,
    count: usize,
) -> &'a [usize] {
    if count <= 1 {
        return instances;
    }
    let ends = instances.iter().scan(0, |end, &instance| {
        *end += work(corpus, tables, instance);
        Some(*end)
    });
    let (ends, half) = (Vec::from_iter(ends), count / 2);
    let middle = ends.last().map_or(0, |total| total / count * half);
    // Neither side is empty, if there are two instances.
    let place =
        ends.partition_point(|&end| end <= middle).max(1).min(instances.len().saturating_sub(1));
    let (left, right) = instances.split_at(place);
    match number.checked_sub(half) {
        None => run_of(corpus, tables, left, number, half),
        Some(number) => run_of(corpus, tables, right, number, count - half),
    }
}

pub(crate) struct Wave<F> {
    pub instances: Vec<u32>,
    /// Runs of `instances`.
    pub tasks: Vec<Range<usize>>,
    /// By layer.
    pub indexes: Vec<SiteIndex<F>>,
}

/// For each feature in a wave, the sites that have it, numbered through the wave.
pub(crate) struct SiteIndex<F> {
    pub site_count: usize,
    /// Ascending.
    pub features: Vec<u32>,
    sites: Rows<u32>,
    /// Parallel to the items of `sites`. Empty when all are one.
    values: Vec<F>,
    /// Runs of `features`.
    stripes: Vec<Range<usize>>,
}

impl<F: Real> Wave<F> {
    /// `scratch` is all zeros before and after.
    pub fn new(
        corpus: &Corpus,
        tables: &[Table],
        instances: Vec<u32>,
        scratch: &mut Vec<u32>,
    ) -> Self {
        if instances.len() <= MOST_READ_AHEAD {
            read_ahead(corpus, &instances);
        }
        let work = |at: usize| work(corpus, tables, instances[at] as usize);
        let total: usize = (0..instances.len()).map(work).sum();
        // A task pays once for a matrix of label pairs, so with many labels it needs more tokens.
        let least = LEAST_TASK_WORK.max(tables[NODES].width.pow(2).saturating_mul(40));
        let is_shared = total >= LEAST_SHARED_WORK;
        let target = if is_shared { (total / TASKS).max(least) } else { usize::MAX };
        let tasks = cut(instances.len(), target, work);
        let index = |(layer, table)| SiteIndex::new(layer, table, &instances, is_shared, scratch);
        Self { indexes: corpus.layers.iter().zip(tables).map(index).collect(), instances, tasks }
    }
}

impl<F: Real> SiteIndex<F> {
    fn new(
        layer: &Layer,
        table: &Table,
        instances: &[u32],
        is_shared: bool,
        cursors: &mut Vec<u32>,
    ) -> Self {
        cursors.resize(cursors.len().max(table.feature_count()), 0);
        let sites = || instances.iter().flat_map(|&instance| layer.sites(instance as usize));
        let occurrences: usize = sites().map(|site| layer.features[site].len()).sum();
        // Count each feature. Its first occurrence stays in the list, and the others are overwritten.
        let (mut features, mut distinct) = (vec![0; occurrences + 1], 0);
        for site in sites() {
            for &feature in &layer.features[site] {
                features[distinct] = feature;
                distinct += usize::from(cursors[feature as usize] == 0);
                cursors[feature as usize] += 1;
            }
        }
        features.truncate(distinct);
        features.shrink_to_fit();
        features.sort_unstable();

        let mut starts = vec![0];
        for &feature in &features {
            let start = starts[starts.len() - 1];
            starts.push(start + std::mem::replace(&mut cursors[feature as usize], start));
        }
        let mut items = vec![0; occurrences];
        let mut values = vec![F::ZERO; if layer.values.is_empty() { 0 } else { occurrences }];
        for (site, number) in sites().zip(0..) {
            for (&feature, position) in layer.features[site].iter().zip(layer.features.span(site)) {
                let cursor = &mut cursors[feature as usize];
                items[*cursor as usize] = number;
                if let Some(value) = values.get_mut(*cursor as usize) {
                    *value = F::from_f64(layer.values[position]);
                }
                *cursor += 1;
            }
        }
        features.iter().for_each(|&feature| cursors[feature as usize] = 0);

        let (site_count, sites) = (sites().count(), Rows::from_parts(starts, items));
        let work = |at: usize| (sites[at].len() + 4) * table.words;
        let target = ((occurrences + 4 * distinct) * table.words / TASKS).max(LEAST_STRIPE);
        let stripes = cut(distinct, if is_shared { target } else { usize::MAX }, work);
        Self { site_count, features, sites, values, stripes }
    }

    /// Adds to each weight's gradient the residuals of its labelling at its feature's sites.
    pub fn gather(&self, table: &Table, residuals: &[F], mut gradient: &mut [f64]) {
        let mut taken = 0;
        let parts = self.stripes.iter().map(|stripe| {
            let end = table.weights_of(self.features[stripe.end - 1] as usize).end;
            let first = std::mem::replace(&mut taken, end);
            (stripe.clone(), first, gradient.split_off_mut(..end - first).unwrap_or_default())
        });
        let gather = |(stripe, first, gradient)| vectorized!(simd => self.gather_stripe(simd, table, residuals, stripe, first, gradient));
        if self.stripes.len() <= 1 {
            parts.for_each(gather);
        } else {
            parts.collect::<Vec<_>>().into_par_iter().for_each(gather);
        }
    }

    /// `gradient` starts at the weight numbered `first`.
    #[inline(always)]
    fn gather_stripe<S: Simd>(
        &self,
        simd: S,
        table: &Table,
        residuals: &[F],
        stripe: Range<usize>,
        first: usize,
        gradient: &mut [f64],
    ) {
        let mut sums = [F::ZERO; WORD];
        with_fixed_length!(
            residuals.len() / self.site_count,
            F::Vector::<S>::LEN,
            |stride| for at in stripe {
                for word in 0..stride.div_ceil(WORD) {
                    let cell =
                        table.cells[self.features[at] as usize * stride.div_ceil(WORD) + word];
                    let length = (stride - word * WORD).min(WORD);
                    let row =
                        |&site: &u32| &residuals[site as usize * stride + word * WORD..][..length];
                    let sites = &self.sites[at];
                    // Most features are rare. One that occurs once needs no sum.
                    let sums = match (sites, self.values.get(self.sites.span(at))) {
                        (_, Some(values)) => {
                            combine(
                                simd,
                                sites.len(),
                                #[inline(always)]
                                |at| (values[at], row(&sites[at])),
                                &mut sums[..length],
                            );
                            &sums
                        }
                        ([site], None) => row(site),
                        (_, None) => {
                            combine(
                                simd,
                                sites.len(),
                                #[inline(always)]
                                |at| (F::ONE, row(&sites[at])),
                                &mut sums[..length],
                            );
                            &sums
                        }
                    };
                    let slopes = &mut gradient[cell.first as usize - first..]
                        [..cell.mask.count_ones() as usize];
                    if slopes.len() >= 8 && cell.mask & cell.mask.wrapping_add(1) == 0 {
                        slopes.iter_mut().zip(sums).for_each(|(slope, sum)| *slope += sum.to_f64());
                        continue;
                    }
                    let mut mask = cell.mask;
                    for slope in slopes {
                        *slope += sums[mask.trailing_zeros() as usize].to_f64();
                        mask &= mask - 1;
                    }
                }
            }
        );
    }
}
