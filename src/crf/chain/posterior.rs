//! Forward-backward: `log Z`, and the marginals of each token and each pair of neighbours.
//!
//! With `e_t = exp(scores_t)` and `M_t = exp(links_t)`, each divided by its largest entry,
//!
//! ```text
//! a_t = (a_{t-1} M_t) * e_t / sum(a_{t-1})        b_t = M_{t+1} g_{t+1},   g_t = b_t * e_t / sum(g_{t+1})
//! P(y_t) = a_t * b_t / z_t                        P(y_t, y_{t+1}) = a_t M_{t+1} g_{t+1} / z_t
//! ```
//!
//! where `z_t` normalises, and `Z` is the product of the `sum(a_t)`. Dividing by the *previous*
//! sum keeps that sum off the critical path, and the two directions run in one loop so that each
//! fills the other's waits. If some `z_t` is so small that underflow could matter, the sequence is
//! done again with logarithms.

use fearless_simd::prelude::*;

use super::links::Links;
use crate::math::real::{Aligned, Real};
use crate::math::vectors::{
    accumulate, add_outer_products, exponentiate, multiply, row, row_mut, times_matrix,
    with_fixed_length,
};

/// Tokens whose pair marginals are summed at once, from the fastest cache.
const PAIR_BLOCK: usize = 64;

/// The pair marginals of many sequences, for the plain transitions.
pub(super) struct PairSums<F> {
    labels: usize,
    /// The sum of `a_t' g_{t+1} / z_t`, which still lacks its factor `M`. Empty until needed.
    products: Aligned<F>,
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
type Pairs<'a, F> = Option<(&'a mut PairSums<F>, &'a mut [F])>;

#[derive(Default)]
pub(super) struct Lattice<F> {
    /// `e`, `a`, `b` and `g`, each a row for every token, and a spare row.
    rows: Aligned<F>,
    /// `z_t`.
    normalisers: Vec<F>,
}

impl<F: Real> Lattice<F> {
    /// Adds `scale` times the marginals to `nodes` and `pairs`. Returns `log Z`.
    pub fn add_marginals<S: Simd>(
        &mut self,
        simd: S,
        scores: &[F],
        links: &Links<F>,
        scale: f64,
        nodes: &mut [F],
        mut pairs: Pairs<F>,
    ) -> f64 {
        let scaled = simd.vectorize(
            #[inline(always)]
            || {
                with_fixed_length!(links.stride, F::Vector::<S>::LEN, |stride| {
                    let log_partition = self.run(simd, scores, links, stride)?;
                    self.add(simd, links, stride, F::from_f64(scale), nodes, &mut pairs);
                    Some(log_partition)
                })
            },
        );
        scaled.unwrap_or_else(|| add_marginals_by_logs(scores, links, scale, nodes, pairs))
    }

    /// The four tables of `tokens` rows, and the spare row.
    #[inline(always)]
    fn tables(rows: &mut [F], tokens: usize, stride: usize) -> ([&mut [F]; 4], &mut [F]) {
        let (emitted, rest) = rows.split_at_mut(tokens * stride);
        let (alphas, rest) = rest.split_at_mut(tokens * stride);
        let (betas, rest) = rest.split_at_mut(tokens * stride);
        let (gammas, spare) = rest.split_at_mut(tokens * stride);
        ([emitted, alphas, betas, gammas], &mut spare[..stride])
    }

    /// The recurrences. Returns `log Z`, unless underflow could have changed the result.
    #[inline(always)]
    fn run<S: Simd>(
        &mut self,
        simd: S,
        scores: &[F],
        links: &Links<F>,
        stride: usize,
    ) -> Option<f64> {
        let (labels, tokens) = (links.labels, scores.len() / stride);
        self.rows.resize(4 * scores.len() + stride);
        let ([emitted, alphas, betas, gammas], spare) =
            Self::tables(&mut self.rows, tokens, stride);
        let mut log_partition = 0.0;
        for token in 0..tokens {
            log_partition +=
                exponentiate(simd, row(scores, token, stride), row_mut(emitted, token, stride))
                    .to_f64();
        }
        let ones = row_mut(betas, tokens - 1, stride);
        ones.fill(F::ONE);
        let mut alpha_sum =
            multiply(simd, row(emitted, 0, stride), ones, F::ONE, row_mut(alphas, 0, stride));
        let mut gamma_sum = multiply(
            simd,
            row(emitted, tokens - 1, stride),
            ones,
            F::ONE,
            row_mut(gammas, tokens - 1, stride),
        );
        let mut product = alpha_sum.to_f64();
        for token in 1..tokens {
            let back = tokens - 1 - token;
            let beta = row_mut(betas, back, stride);
            times_matrix(
                simd,
                &row(alphas, token - 1, stride)[..labels],
                links.forward(token),
                spare,
            );
            times_matrix(
                simd,
                &row(gammas, back + 1, stride)[..labels],
                links.backward(back + 1),
                beta,
            );
            alpha_sum = multiply(
                simd,
                spare,
                row(emitted, token, stride),
                F::ONE / alpha_sum,
                row_mut(alphas, token, stride),
            );
            gamma_sum = multiply(
                simd,
                beta,
                row(emitted, back, stride),
                F::ONE / gamma_sum,
                row_mut(gammas, back, stride),
            );
            if !(1e-80..1e80).contains(&product) {
                log_partition += std::mem::replace(&mut product, 1.0).ln();
            }
            product *= alpha_sum.to_f64();
            log_partition += links.shift(token);
        }

        // `e` has served, and its rows take `a * b`.
        self.normalisers.resize(tokens, F::ZERO);
        for (token, normaliser) in self.normalisers.iter_mut().enumerate() {
            *normaliser = multiply(
                simd,
                row(alphas, token, stride),
                row(betas, token, stride),
                F::ONE,
                row_mut(emitted, token, stride),
            );
        }
        self.normalisers
            .iter()
            .all(|&normaliser| normaliser >= F::TRUSTED)
            .then(|| log_partition + product.ln())
    }

    #[inline(always)]
    fn add<S: Simd>(
        &mut self,
        simd: S,
        links: &Links<F>,
        stride: usize,
        scale: F,
        nodes: &mut [F],
        pairs: &mut Pairs<F>,
    ) {
        let (labels, tokens) = (links.labels, self.normalisers.len());
        let ([joint, alphas, _, gammas], spare) = Self::tables(&mut self.rows, tokens, stride);
        for (token, &normaliser) in self.normalisers.iter().enumerate() {
            let factor = scale / normaliser;
            accumulate(simd, row_mut(nodes, token, stride), factor, row(joint, token, stride));
            row_mut(alphas, token, stride).iter_mut().for_each(|alpha| *alpha *= factor);
        }
        match pairs {
            Some((sums, [])) if tokens > 1 => {
                if sums.products.is_empty() {
                    sums.products.resize(labels.next_multiple_of(4) * stride);
                    sums.products.fill(F::ZERO);
                }
                for first in (0..tokens - 1).step_by(PAIR_BLOCK) {
                    let block = first * stride..(tokens - 1).min(first + PAIR_BLOCK) * stride;
                    add_outer_products(
                        simd,
                        &alphas[block.clone()],
                        &gammas[stride..][block],
                        stride,
                        &mut sums.products,
                    );
                }
            }
            Some((_, rows)) if tokens > 1 => {
                let width = rows.len() / tokens;
                for token in 1..tokens {
                    let (pairs, factors) = (row_mut(rows, token, width), links.forward(token));
                    for (from, &alpha) in
                        row(alphas, token - 1, stride)[..labels].iter().enumerate()
                    {
                        multiply(
                            simd,
                            row(factors, from, stride),
                            row(gammas, token, stride),
                            alpha,
                            spare,
                        );
                        row_mut(pairs, from, labels)
                            .iter_mut()
                            .zip(&*spare)
                            .for_each(|(pair, &chance)| *pair += chance);
                    }
                }
            }
            _ => {}
        }
    }
}

fn log_sum_exp(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let highest = terms.clone().fold(f64::MIN, f64::max);
    highest + terms.map(|term| (term - highest).exp()).sum::<f64>().ln()
}

/// The same in `f64` logarithms: slow, but finite for any finite scores.
#[cold]
fn add_marginals_by_logs<F: Real>(
    scores: &[F],
    links: &Links<F>,
    scale: f64,
    nodes: &mut [F],
    mut pairs: Pairs<F>,
) -> f64 {
    let (labels, stride, tokens) = (links.labels, links.stride, scores.len() / links.stride);
    let score = |token: usize, label: usize| scores[token * stride + label].to_f64();
    let link = |token: usize, from: usize, to: usize| {
        links.scores(token)[from * stride + to].to_f64() + score(token, to)
    };
    let (mut alphas, mut betas) =
        (vec![vec![0.0; labels]; tokens], vec![vec![0.0; labels]; tokens]);
    alphas[0] = (0..labels).map(|label| score(0, label)).collect();
    for (token, back) in (1..tokens).zip((0..tokens - 1).rev()) {
        for label in 0..labels {
            alphas[token][label] = log_sum_exp(
                (0..labels).map(|from| alphas[token - 1][from] + link(token, from, label)),
            );
            betas[back][label] =
                log_sum_exp((0..labels).map(|to| link(back + 1, label, to) + betas[back + 1][to]));
        }
    }
    let log_partition = log_sum_exp(alphas[tokens - 1].iter().copied());
    // Rounding in huge scores can leave a log probability above zero.
    let share = |log_mass: f64| scale * (log_mass - log_partition).min(0.0).exp();
    for (token, label) in (0..tokens).flat_map(|token| (0..labels).map(move |label| (token, label)))
    {
        nodes[token * stride + label] +=
            F::from_f64(share(alphas[token][label] + betas[token][label]));
        if let Some((sums, rows)) = pairs.as_mut().filter(|_| token > 0) {
            for (from, alpha) in alphas[token - 1].iter().enumerate() {
                sums.add(
                    rows,
                    token,
                    from * labels + label,
                    share(alpha + link(token, from, label) + betas[token][label]),
                );
            }
        }
    }
    log_partition
}
