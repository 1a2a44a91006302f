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
//! done again in `f64`, and failing that with logarithms.

use fearless_simd::prelude::*;
use rand::{Rng, RngExt};

use super::links::Links;
use super::logarithms::add_marginals_by_logs;
use super::pairs::{PairSums, Pairs};
use crate::math::real::{Aligned, Real};
use crate::math::vectors::{
    accumulate, add_outer_products, exponentiate, multiply, row, row_mut, times_matrix,
    with_fixed_length,
};

/// Tokens whose pair marginals are summed at once, from the fastest cache.
const PAIR_BLOCK: usize = 64;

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
        let Some(log_partition) = self.solve(simd, scores, links) else {
            return match size_of::<F>() < size_of::<f64>() {
                true => add_marginals_in_f64(simd, scores, links, scale, nodes, pairs),
                false => add_marginals_by_logs(scores, links, scale, nodes, pairs),
            };
        };
        simd.vectorize(
            #[inline(always)]
            || {
                with_fixed_length!(links.stride, F::Vector::<S>::LEN, |stride| {
                    self.add(simd, links, stride, F::from_f64(scale), nodes, &mut pairs)
                })
            },
        );
        log_partition
    }

    /// [`Self::run`], compiled once for all its callers.
    fn solve<S: Simd>(&mut self, simd: S, scores: &[F], links: &Links<F>) -> Option<f64> {
        simd.vectorize(
            #[inline(always)]
            || {
                with_fixed_length!(links.stride, F::Vector::<S>::LEN, |stride| {
                    self.run(simd, scores, links, stride)
                })
            },
        )
    }

    /// Overwrites `draws` with `count` labellings, unless underflow could matter. Each is drawn from
    /// its end, by `P(y_t | y_{t+1})`, which is proportional to `a_t(y_t) M_{t+1}(y_t, y_{t+1})`.
    #[inline(always)]
    pub fn draw<S: Simd>(
        &mut self,
        simd: S,
        scores: &[F],
        links: &Links<F>,
        count: usize,
        random: &mut impl Rng,
        draws: &mut Vec<u32>,
    ) {
        let (labels, stride, tokens) = (links.labels, links.stride, scores.len() / links.stride);
        draws.clear();
        if self.solve(simd, scores, links).is_none() {
            return;
        }
        draws.resize(count * tokens, 0);
        let ([_, alphas, betas, _], masses) = Self::tables(&mut self.rows, tokens, stride);
        for token in (0..tokens).rev() {
            for draw in draws.chunks_exact_mut(tokens) {
                let onward = match draw.get(token + 1) {
                    Some(&next) => row(links.backward(token + 1), next as usize, stride),
                    None => row(betas, token, stride),
                };
                let total = multiply(simd, row(alphas, token, stride), onward, F::ONE, masses);
                let mut left = total * F::from_f64(random.random());
                let is_reached = |&mass: &F| {
                    left -= mass;
                    left < F::ZERO
                };
                draw[token] =
                    masses[..labels - 1].iter().position(is_reached).unwrap_or(labels - 1) as u32;
            }
        }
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

/// Under a weak penalty, weights lie so far apart that most sequences come this way.
#[cold]
fn add_marginals_in_f64<F: Real, S: Simd>(
    simd: S,
    scores: &[F],
    links: &Links<F>,
    scale: f64,
    nodes: &mut [F],
    pairs: Pairs<F>,
) -> f64 {
    let (labels, stride, tokens) = (links.labels, links.stride, scores.len() / links.stride);
    let (links, width) = (links.widened(), f64::padded(labels * labels));
    // The padding of narrower floats is at least as long.
    let scores = scores.chunks_exact(stride).flat_map(|row| &row[..links.stride]);
    let scores = Vec::from_iter(scores.map(|score| score.to_f64()));
    let has_rows = pairs.as_ref().is_some_and(|(_, rows)| !rows.is_empty());
    let (mut own_nodes, mut own_sums) = (vec![0.0; scores.len()], PairSums::new(labels));
    let mut own_rows = vec![0.0; if has_rows { tokens * width } else { 0 }];
    let own_pairs = Some((&mut own_sums, &mut own_rows[..]));
    let log_partition =
        Lattice::default().add_marginals(simd, &scores, &links, scale, &mut own_nodes, own_pairs);

    for (row, own) in nodes.chunks_exact_mut(stride).zip(own_nodes.chunks_exact(links.stride)) {
        row.iter_mut().zip(own).for_each(|(sum, &own)| *sum += F::from_f64(own));
    }
    if let Some((sums, rows)) = pairs {
        let totals = own_sums.finish(&links);
        for (token, own) in own_rows.chunks_exact(width).enumerate().chain([(0, &totals[..])]) {
            let own = own.iter().take(labels * labels).enumerate();
            own.for_each(|(pair, &value)| sums.add(rows, token, pair, value));
        }
    }
    log_partition
}
