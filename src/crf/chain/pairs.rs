//! Where the marginals of neighbouring labels are added up.

use super::links::Links;
use crate::math::real::{Aligned, Real};

/// The pair marginals of many sequences, for the plain transitions.
pub(super) struct PairSums<F> {
    labels: usize,
    /// The sum of `a_t' g_{t+1} / z_t`, which still lacks its factor `M`. Empty until needed.
    pub products: Aligned<F>,
    /// All that did not come by that route, `labels * labels` of them. Empty until needed.
    totals: Vec<f64>,
}

impl<F: Real> PairSums<F> {
    pub fn new(labels: usize) -> Self {
        Self { labels, products: Aligned::default(), totals: Vec::new() }
    }

    #[inline(always)]
    fn totals(&mut self) -> &mut [f64] {
        self.totals.resize(self.labels * self.labels, 0.0);
        &mut self.totals
    }

    /// Adds to one pair of labels: in the token's row, if the sequence has `rows` of its own.
    #[inline(always)]
    pub fn add(&mut self, rows: &mut [F], token: usize, pair: usize, value: f64) {
        if rows.is_empty() {
            self.totals()[pair] += value;
        } else {
            rows[token * F::padded(self.labels * self.labels) + pair] += F::from_f64(value);
        }
    }

    /// Adds in a finished sequence's own rows, if it has any.
    #[inline(always)]
    pub fn add_rows(&mut self, rows: &[F]) {
        if !rows.is_empty() {
            for row in rows.chunks_exact(F::padded(self.labels * self.labels)) {
                self.totals()
                    .iter_mut()
                    .zip(row)
                    .for_each(|(total, value)| *total += value.to_f64());
            }
        }
    }

    pub fn finish(mut self, links: &Links<F>) -> Vec<f64> {
        if !self.products.is_empty() {
            self.totals();
            let rows = self
                .products
                .chunks_exact(links.stride)
                .zip(links.forward(0).chunks_exact(links.stride));
            for (totals, (products, factors)) in self.totals.chunks_exact_mut(self.labels).zip(rows)
            {
                for ((total, product), factor) in totals.iter_mut().zip(products).zip(factors) {
                    *total += product.to_f64() * factor.to_f64();
                }
            }
        }
        self.totals
    }
}

/// Where pair marginals go: the sums, and the sequence's own rows if it has any.
pub(super) type Pairs<'a, F> = Option<(&'a mut PairSums<F>, &'a mut [F])>;
