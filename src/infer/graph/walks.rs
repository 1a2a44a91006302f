//! Visits `sum of digit * stride` for every choice of digits, with no division and no carrying.
//!
//! The digits are cut into a slow and a fast half and each half's sums are listed, so a walk of `n`
//! steps takes about `2 sqrt(n)` entries. Halves with equal strides share a list.

use crate::math::Rows;

/// A walk with no more steps than this is one list.
const SHORT_WALK: usize = 64;

/// The rows of [`Walks`] that hold a walk's two halves.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Walk {
    slow: u32,
    fast: u32,
}

#[derive(Clone, Debug)]
pub(super) struct Walks {
    states: usize,
    sums: Rows<u32>,
    known: foldhash::HashMap<Vec<usize>, u32>,
}

impl Walks {
    pub fn new(states: usize) -> Self {
        Self { states, sums: Rows::default(), known: foldhash::HashMap::default() }
    }

    /// The first stride's digit changes slowest. Every sum must fit in 32 bits.
    pub fn add(&mut self, strides: &[usize]) -> Walk {
        let is_short = self.states.pow(strides.len() as u32) <= SHORT_WALK;
        let (slow, fast) = strides.split_at(if is_short { 0 } else { strides.len() / 2 });
        Walk { slow: self.half(slow), fast: self.half(fast) }
    }

    fn half(&mut self, strides: &[usize]) -> u32 {
        if let Some(&row) = self.known.get(strides) {
            return row;
        }
        let mut sums = vec![0];
        for &stride in strides {
            let extended = |&sum: &usize| (0..self.states).map(move |digit| sum + digit * stride);
            sums = sums.iter().flat_map(extended).collect();
        }
        let row = self.sums.len() as u32;
        self.sums.push(sums.into_iter().map(|sum| sum as u32));
        self.known.insert(strides.to_vec(), row);
        row
    }

    pub fn steps(&self, walk: Walk) -> usize {
        self.sums[walk.slow as usize].len() * self.sums[walk.fast as usize].len()
    }

    /// Calls `visit` with each step's number and its sum.
    #[inline(always)]
    pub fn for_each(&self, walk: Walk, mut visit: impl FnMut(usize, usize)) {
        let fast = &self.sums[walk.fast as usize];
        for (run, &base) in self.sums[walk.slow as usize].iter().enumerate() {
            for (step, &sum) in fast.iter().enumerate() {
                visit(run * fast.len() + step, (base + sum) as usize);
            }
        }
    }
}
