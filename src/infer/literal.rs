//! An atom or its negation, in one word.

use std::ops::Not;

/// An atom and its negation are neighbours, so a table can be indexed by literal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Literal(pub(super) u32);

impl Literal {
    #[inline(always)]
    pub fn new(atom: usize, positive: bool) -> Self {
        Self((atom as u32) << 1 | u32::from(positive))
    }

    #[inline(always)]
    pub fn atom(self) -> usize {
        (self.0 >> 1) as usize
    }

    #[inline(always)]
    pub fn is_positive(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn holds_in(self, world: &[bool]) -> bool {
        world[self.atom()] == self.is_positive()
    }

    /// The same literal under a new numbering of the atoms.
    pub fn renumbered(self, numbers: &[u32]) -> Self {
        Self::new(numbers[self.atom()] as usize, self.is_positive())
    }
}

impl Not for Literal {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}
