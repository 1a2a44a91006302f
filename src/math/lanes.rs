//! Arithmetic on 64 lanes at once, one for each bit of a word.
//!
//! Everything here is generic over the instruction set, and is inlined into a caller that
//! [`vectorized!`] compiles once for each set and picks from at run time.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, mask8x64, mask32x16, u8x64};

use super::real::exp_f32;

/// Lanes, and so chains or worlds, in a word.
pub(crate) const LANES: usize = 64;
/// Lanes in one `f32` vector.
pub(crate) const QUARTER: usize = 16;

/// Runs `$body` with `$simd` bound to the widest instruction set that this CPU has.
macro_rules! vectorized {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}
pub(crate) use vectorized;

/// `[f(0), f(1), f(2), f(3)]`. Unlike a closure, it is sure to share its caller's instruction set.
macro_rules! quarters {
    ($index:ident => $body:expr) => {
        [
            {
                let $index = 0usize;
                $body
            },
            {
                let $index = 1usize;
                $body
            },
            {
                let $index = 2usize;
                $body
            },
            {
                let $index = 3usize;
                $body
            },
        ]
    };
}
pub(crate) use quarters;

/// An `f32` for each lane.
#[derive(Clone, Copy)]
pub(crate) struct Lanes<S: Simd>(pub [f32x16<S>; 4]);

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self([f32x16::splat(simd, value); 4])
    }

    #[inline(always)]
    fn mask(&self, word: u64, quarter: usize) -> mask32x16<S> {
        mask32x16::from_bitmask(self.0[0].simd, word >> (QUARTER * quarter))
    }

    /// Adds `value` in the lanes whose bit is set.
    #[inline(always)]
    pub fn add_where(&mut self, word: u64, value: f32) {
        self.0 = quarters!(at => self.mask(word, at).select(self.0[at] + value, self.0[at]));
    }

    /// Stores `value` in the lanes whose bit is set.
    #[inline(always)]
    pub fn set_where(&mut self, word: u64, value: f32) {
        let value = f32x16::splat(self.0[0].simd, value);
        self.0 = quarters!(at => self.mask(word, at).select(value, self.0[at]));
    }

    /// Adds `scale` times each lane's count.
    #[inline(always)]
    pub fn add_counts(&mut self, counts: Tally<S>, scale: f32) {
        let counts = counts.to_lanes();
        self.0 = quarters!(at => counts.0[at].mul_add(scale, self.0[at]));
    }

    /// `1 / (1 + exp(-x))`.
    #[inline(always)]
    pub fn sigmoid(self) -> Self {
        Self(quarters!(at => (exp_f32(-self.0[at]) + 1.0).recip()))
    }

    /// `scale * exp(x)`.
    #[inline(always)]
    pub fn scaled_exp(self, scale: Self) -> Self {
        Self(quarters!(at => exp_f32(self.0[at]) * scale.0[at]))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(quarters!(at => self.0[at].max(other.0[at])))
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        Self(quarters!(at => self.0[at].recip()))
    }

    /// The word whose bits mark the lanes where `self < other`.
    #[inline(always)]
    pub fn below(self, other: Self) -> u64 {
        let [a, b, c, d] = quarters!(at => self.0[at].simd_lt(other.0[at]).to_bitmask());
        a | b << 16 | c << 32 | d << 48
    }

    /// Entry `i` is the sum of lanes `i`, `i + 16`, `i + 32` and `i + 48`.
    #[inline(always)]
    pub fn fold(self) -> f32x16<S> {
        (self.0[0] + self.0[1]) + (self.0[2] + self.0[3])
    }

    #[inline(always)]
    pub fn to_f64(self) -> [f64x8<S>; 8] {
        let [(a, b), (c, d), (e, f), (g, h)] = quarters!(at => self.0[at].widen());
        [a, b, c, d, e, f, g, h]
    }
}

macro_rules! lane_by_lane {
    ($($operator:ident $method:ident),*) => {$(
        impl<S: Simd> std::ops::$operator for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(quarters!(at => self.0[at].$method(other.0[at])))
            }
        }
    )*};
}
lane_by_lane!(Add add, Sub sub, Mul mul);

/// Counts, for each lane, the words in which its bit was set. One byte a lane makes a word cost
/// a quarter of what a masked `f32` addition does.
#[derive(Clone, Copy)]
pub(crate) struct Tally<S: Simd>(u8x64<S>);

/// The most words that one [`Tally`] can count.
pub(crate) const TALLY_LIMIT: usize = u8::MAX as usize;

impl<S: Simd> Tally<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self(u8x64::splat(simd, 0))
    }

    #[inline(always)]
    pub fn add(&mut self, word: u64) {
        self.0 = mask8x64::from_bitmask(self.0.simd, word).select(self.0 + 1, self.0);
    }

    #[inline(always)]
    pub fn to_lanes(self) -> Lanes<S> {
        let (low, high) = self.0.widen();
        let ((a, b), (c, d)) = (low.widen(), high.widen());
        let counts = [a, b, c, d];
        Lanes(quarters!(at => counts[at].cast_signed().to_float()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fearless_simd::{Level, dispatch};

    #[test]
    fn tallies_and_masked_additions_follow_each_bit() {
        let words = (1..=TALLY_LIMIT as u64).map(|k| k.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1);
        for level in [Level::new(), Level::baseline()] {
            dispatch!(level, simd => {
                let (mut tally, mut sum) = (Tally::new(simd), Lanes::splat(simd, 0.0));
                for word in words.clone() {
                    tally.add(word);
                    sum.add_where(word, 2.0);
                }
                sum.add_counts(tally, 1.0);
                for lane in 0..LANES {
                    let count = words.clone().filter(|word| word >> lane & 1 == 1).count();
                    assert_eq!(sum.to_f64()[lane / 8][lane % 8], 3.0 * count as f64);
                }
            });
        }
    }
}
