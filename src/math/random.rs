//! Random streams keyed by the work they serve, never by the thread that runs it.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use super::lanes::{Lanes, QUARTER, quarters};

/// A node in a tree of independent streams, whose root is the job's seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Key(u64);

impl Key {
    pub fn new(seed: u64) -> Self {
        Self(0).child(seed)
    }

    /// The key of this one's `index`th piece of work, by SplitMix64 (Steele et al., 2014).
    #[inline]
    pub fn child(self, index: u64) -> Self {
        let mut bits =
            self.0.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(bits ^ bits >> 31)
    }

    pub fn generator(self) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(self.0)
    }
}

/// Sixteen xoshiro128+ generators (Blackman and Vigna, 2021) side by side in vector registers.
pub(crate) struct Uniforms<S: Simd>([u32x16<S>; 4]);

impl<S: Simd> Uniforms<S> {
    #[inline(always)]
    pub fn new(simd: S, key: Key) -> Self {
        let mut seeds = [0u32; 4 * QUARTER];
        key.generator().fill(&mut seeds);
        Self(quarters!(at => u32x16::from_slice(simd, &seeds[at * QUARTER..][..QUARTER])))
    }

    /// A draw for each lane, from the midpoints of 2^23 equal parts of (0, 1).
    #[inline(always)]
    pub fn next(&mut self) -> Lanes<S> {
        const ONE: u32 = 1f32.to_bits();
        const ALMOST_ONE: f32 = 1.0 - f32::EPSILON / 2.0;
        Lanes(quarters!(_at => f32x16::from_bits(self.step() >> 9 | ONE) - ALMOST_ONE))
    }

    #[inline(always)]
    fn step(&mut self) -> u32x16<S> {
        let [a, b, c, d] = self.0;
        let (mixed_c, mixed_d) = (c ^ a, d ^ b);
        self.0 = [a ^ mixed_d, b ^ mixed_c, mixed_c ^ b << 9, mixed_d << 11 | mixed_d >> 21];
        a + d
    }
}
