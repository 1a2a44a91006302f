//! Indexes over listed atoms: given some arguments, the rest of each atom that matches.

use super::tables::{KeyMap, States, Table};
use crate::math::Rows;

/// Which index a join needs. Rules that need the same one share it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct IndexKind {
    pub predicate: usize,
    pub states: States,
    /// For each argument, whether the join knows it already.
    pub known: Vec<bool>,
}

impl IndexKind {
    /// What each argument is multiplied by in a key, zero for the unknown ones; and the keys' bound.
    pub fn strides(&self, table: &Table) -> (Vec<u64>, u64) {
        let (mut strides, mut bound) = (vec![0; self.known.len()], 1u64);
        for position in (0..self.known.len()).filter(|&position| self.known[position]) {
            (strides[position], bound) = (bound, bound.saturating_mul(table.sizes[position]));
        }
        (strides, bound)
    }
}

pub(super) struct Index {
    /// From a key to its group. Group zero is empty.
    groups: KeyMap,
    /// For each atom of a group: its unknown arguments, then its cell.
    entries: Rows<u32>,
}

impl Index {
    pub fn new(kind: &IndexKind, table: &Table) -> Self {
        let (strides, bound) = kind.strides(table);
        let atoms = table.arguments.chunks_exact(strides.len()).zip(&table.listed);
        let atoms = atoms.filter(|(_, cell)| kind.states.admit(**cell));
        let mut groups = KeyMap::new(bound, table.listed.len());
        let mut count = 0;
        let group_of = |(arguments, _): (&[u32], _)| {
            let key = arguments
                .iter()
                .zip(&strides)
                .map(|(&constant, stride)| u64::from(constant) * stride)
                .sum();
            let group = groups.slot(key);
            if *group == 0 {
                count += 1;
                *group = count;
            }
            *group as usize
        };
        let homes: Vec<usize> = atoms.clone().map(group_of).collect();
        let entries = atoms.zip(&homes).flat_map(|((arguments, cell), &home)| {
            let unknown = arguments.iter().zip(&kind.known).filter(|(_, known)| !**known);
            unknown.map(|(&constant, _)| constant).chain([cell.0]).map(move |word| (home, word))
        });
        Self { entries: Rows::grouped(count as usize + 1, entries), groups }
    }

    #[inline(always)]
    pub fn matches(&self, key: u64) -> &[u32] {
        &self.entries[self.groups.get(key) as usize]
    }
}
