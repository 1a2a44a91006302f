//! Vectors of either float type, at the width that the CPU prefers.

use std::ops::{Deref, DerefMut};

use fearless_simd::SimdFloatElement;
use fearless_simd::prelude::*;

use super::lanes::vectorized;

/// `f32` or `f64`, for kernels that are written once for both.
pub(crate) trait Real: SimdFloatElement + Send + Sync + 'static {
    type Vector<S: Simd>: SimdFloat<S, Element = Self>;
    const ZERO: Self;
    const ONE: Self;
    /// A sum of exponentials this large is exact to rounding, in spite of the floor on `exp`.
    const TRUSTED: Self;

    fn from_f64(value: f64) -> Self;
    fn to_f64(self) -> f64;
    /// `values` in this type, converted into `spare` if need be.
    fn converted<'a>(values: &'a [f64], spare: &'a mut Vec<Self>) -> &'a [Self];
    fn exp<S: Simd>(x: Self::Vector<S>) -> Self::Vector<S>;

    /// A row's length, once padded to whole vectors and to a multiple of four.
    fn padded(length: usize) -> usize {
        fn lanes<F: Real, S: Simd>(_: S) -> usize {
            F::Vector::<S>::LEN
        }
        length.next_multiple_of(vectorized!(simd => lanes::<Self, _>(simd)).max(4))
    }
}

macro_rules! define_real {
    ($float:ident, $vector:ident, $exp:ident, trusted: $trusted:expr, |$values:ident, $spare:ident| $converted:expr) => {
        impl Real for $float {
            type Vector<S: Simd> = S::$vector;
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const TRUSTED: Self = $trusted;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as _
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as _
            }

            fn converted<'a>($values: &'a [f64], $spare: &'a mut Vec<Self>) -> &'a [Self] {
                $converted
            }

            #[inline(always)]
            fn exp<S: Simd>(x: S::$vector) -> S::$vector {
                $exp(x)
            }
        }
    };
}
define_real!(f32, f32s, exp_f32, trusted: 1e-17, |values, spare| {
    use rayon::prelude::*;
    values.par_iter().with_min_len(1 << 15).map(|&value| value as f32).collect_into_vec(spare);
    spare
});
define_real!(f64, f64s, exp_f64, trusted: 1e-200, |values, _spare| values);

/// A buffer that starts on a cache line, so that no vector in it straddles two.
#[derive(Default)]
pub(crate) struct Aligned<F> {
    storage: Vec<F>,
    start: usize,
    length: usize,
}

impl<F: Real> Aligned<F> {
    /// Sets the length. The contents are then unspecified.
    #[inline]
    pub fn resize(&mut self, length: usize) {
        const LINE: usize = 64;
        if self.storage.len() < length + LINE {
            self.storage = vec![F::ZERO; length + length / 2 + LINE];
            self.start = self.storage.as_ptr().align_offset(LINE).min(LINE);
        }
        self.length = length;
    }
}

impl<F> Deref for Aligned<F> {
    type Target = [F];

    #[inline(always)]
    fn deref(&self) -> &[F] {
        &self.storage[self.start..self.start + self.length]
    }
}

impl<F> DerefMut for Aligned<F> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [F] {
        &mut self.storage[self.start..self.start + self.length]
    }
}

/// Defines `exp` for one float type, as `2^n * exp(r)` with `x = n ln 2 + r` and `|r| <= ln 2 / 2`.
///
/// Adding `1.5 * 2^mantissa + bias` rounds `x / ln 2` to `n` and leaves the biased exponent in the
/// low bits, whence a shift moves it into place. `ln 2` is split in two so that `n` times the first
/// part is exact. `exp(r)` is its Taylor series. Arguments are clamped to `±limit`.
macro_rules! define_exp {
    ($name:ident, $float:ident, limit: $limit:expr, degree: $degree:expr) => {
        #[inline(always)]
        pub(crate) fn $name<S: Simd, V: SimdFloat<S, Element = $float>>(x: V) -> V {
            const MANTISSA: u32 = $float::MANTISSA_DIGITS - 1;
            const SHIFTER: $float = ((3i64 << (MANTISSA - 1)) + $float::MAX_EXP as i64 - 1) as _;
            const LN_2_HIGH: $float = 355.0 / 512.0;
            const LN_2_LOW: $float = -2.121_944_400_546_905_8e-4_f64 as _;
            const SERIES: [$float; $degree + 1] = {
                let mut series = [1.0; $degree + 1];
                let mut power = 1;
                while power <= $degree {
                    series[power] = series[power - 1] / power as $float;
                    power += 1;
                }
                series
            };
            let x = x.max(-$limit).min($limit);
            let shifted = x.mul_add(std::$float::consts::LOG2_E, SHIFTER);
            let n = shifted - SHIFTER;
            let r = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, x));
            let mut sum = V::splat(x.token(), SERIES[$degree]);
            for power in (0..$degree).rev() {
                sum = sum.mul_add(r, SERIES[power]);
            }
            sum * V::from_bits(shifted.to_bits() << MANTISSA)
        }
    };
}
// The limits keep results, and products of them with a uniform draw, clear of subnormal numbers.
define_exp!(exp_f32, f32, limit: 60.0, degree: 6);
define_exp!(exp_f64, f64, limit: 600.0, degree: 12);

#[cfg(test)]
mod tests {
    use super::*;
    use fearless_simd::{Level, dispatch, f32x16, f64x8};

    #[test]
    fn exp_matches_the_standard_library_on_the_best_and_the_baseline_instruction_set() {
        for level in [Level::new(), Level::baseline()] {
            for step in -1000..=1000 {
                let x = f64::from(step) * 0.5993;
                let wide = dispatch!(level, simd => exp_f64(f64x8::splat(simd, x))[0]);
                assert!((wide / x.exp() - 1.0).abs() < 1e-15, "exp({x}) = {wide}");
                let x = (x / 10.0) as f32;
                let narrow = dispatch!(level, simd => exp_f32(f32x16::splat(simd, x))[0]);
                assert!((narrow / x.exp() - 1.0).abs() < 5e-7, "exp({x}) = {narrow}");
            }
        }
    }
}
