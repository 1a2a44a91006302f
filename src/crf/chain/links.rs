//! The scores between neighbouring labels, in the forms that the recurrences read.

use fearless_simd::Simd;

use crate::crf::scheme::Grammar;
use crate::crf::shape::Shape;
use crate::math::lanes::vectorized;
use crate::math::real::{Aligned, Real};
use crate::math::vectors::exponentiate;

/// One matrix for every token, or one that all share. A token's matrix joins it to the one before.
#[derive(Default)]
pub(super) struct Links<F> {
    pub labels: usize,
    pub stride: usize,
    /// The distance between two tokens' matrices: zero if they share one.
    spacing: usize,
    /// A padded row for each earlier label. The padding is minus infinity.
    scores: Aligned<F>,
    /// `exp(score - shift)`, and its transpose. The padding is zero.
    forward: Aligned<F>,
    backward: Aligned<F>,
    shifts: Vec<f64>,
}

impl<F: Real> Links<F> {
    /// Each of `matrices` starts with `labels * labels` scores.
    #[inline(always)]
    pub fn fill<'a, S: Simd>(
        &mut self,
        simd: S,
        labels: usize,
        matrices: impl ExactSizeIterator<Item = &'a [F]>,
    ) {
        let stride = F::padded(labels);
        let size = labels * stride;
        (self.labels, self.stride, self.spacing) =
            (labels, stride, if matrices.len() > 1 { size } else { 0 });
        for buffer in [&mut self.scores, &mut self.forward, &mut self.backward] {
            buffer.resize(size * matrices.len());
        }
        self.scores.fill(F::from_f64(f64::NEG_INFINITY));
        self.backward.fill(F::ZERO);
        self.shifts.clear();
        let exponentials =
            self.forward.chunks_exact_mut(size).zip(self.backward.chunks_exact_mut(size));
        for ((matrix, scores), (forward, backward)) in
            matrices.zip(self.scores.chunks_exact_mut(size)).zip(exponentials)
        {
            for (row, given) in scores.chunks_exact_mut(stride).zip(matrix.chunks_exact(labels)) {
                row[..labels].copy_from_slice(given);
            }
            self.shifts.push(exponentiate(simd, scores, forward).to_f64());
            for (from, row) in forward.chunks_exact_mut(stride).enumerate() {
                row[labels..].fill(F::ZERO);
                backward[from..]
                    .iter_mut()
                    .step_by(stride)
                    .zip(&*row)
                    .for_each(|(entry, &value)| *entry = value);
            }
        }
    }

    /// The same matrices, in `f64`.
    pub fn widened(&self) -> Links<f64> {
        let scores = self.scores.chunks_exact(self.stride).flat_map(|row| &row[..self.labels]);
        let (scores, mut wide) =
            (Vec::from_iter(scores.map(|score| score.to_f64())), Links::default());
        vectorized!(simd => wide.fill(simd, self.labels, scores.chunks_exact(self.labels.pow(2))));
        wide
    }

    #[inline(always)]
    fn of<'a>(&self, matrices: &'a [F], token: usize) -> &'a [F] {
        &matrices[token * self.spacing..][..self.labels * self.stride]
    }

    #[inline(always)]
    pub fn scores(&self, token: usize) -> &[F] {
        self.of(&self.scores, token)
    }

    #[inline(always)]
    pub fn forward(&self, token: usize) -> &[F] {
        self.of(&self.forward, token)
    }

    #[inline(always)]
    pub fn backward(&self, token: usize) -> &[F] {
        self.of(&self.backward, token)
    }

    #[inline(always)]
    pub fn shift(&self, token: usize) -> f64 {
        self.shifts[token.min(self.shifts.len() - 1)]
    }
}

/// A model's plain transitions at some weights.
pub(crate) struct Transitions<F> {
    /// `labels * labels` of them, zero where a pair has no weight.
    pub(super) scores: Vec<F>,
    pub(super) links: Links<F>,
    /// The logarithms of the matrix as it was rounded. Every token meets the same rounding errors,
    /// and they would add up unless the labels' own score had them too.
    pub(super) rounded: Vec<f64>,
}

impl<F: Real> Transitions<F> {
    pub fn new(shape: &Shape, weights: &[F]) -> Self {
        Self::obeying(None, shape, weights)
    }

    /// With minus infinity for the pairs that a grammar forbids.
    pub fn obeying(grammar: Option<&Grammar>, shape: &Shape, weights: &[F]) -> Self {
        let mut scores = vec![F::ZERO; shape.transitions.width];
        shape.transition_weights().for_each(|(weight, pair)| scores[pair] = weights[weight]);
        for (pair, score) in scores.iter_mut().enumerate() {
            if grammar
                .is_some_and(|grammar| !grammar.allows(pair / shape.labels, pair % shape.labels))
            {
                *score = F::from_f64(f64::NEG_INFINITY);
            }
        }
        // A model of single nodes has a width of zero here, and needs no matrix.
        let (mut links, matrix) =
            (Links::default(), (!scores.is_empty()).then_some(scores.as_slice()));
        vectorized!(simd => links.fill(simd, shape.labels, matrix.into_iter()));
        let rounded = |(pair, score): (usize, &F)| {
            if size_of::<F>() == size_of::<f64>() {
                return score.to_f64();
            }
            let factor = links.forward(0)[pair / shape.labels * links.stride + pair % shape.labels];
            if factor > F::TRUSTED { factor.to_f64().ln() + links.shift(0) } else { score.to_f64() }
        };
        Self { rounded: scores.iter().enumerate().map(rounded).collect(), scores, links }
    }
}
