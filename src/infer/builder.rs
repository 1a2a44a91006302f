//! Collects ground clauses from many threads and merges equal ones into a [`Network`].
//!
//! The result is sorted and its multiplicities are integers, so it does not depend on which thread
//! found which clause.

use foldhash::fast::FixedState;
use indexmap::IndexSet;
use rayon::prelude::*;

use super::network::{Class, Literal, Network, Term};
use crate::math::Rows;

/// Clauses are binned by their first atom, and each bin is sorted and merged by one task.
const BINS: usize = 128;
/// A record is its length, its owner and two words of multiplicity, then its literals.
const HEADER: usize = 4;
/// Set in the owner word of a hard clause, which therefore sorts after its soft twins.
const HARD: u32 = 1 << 31;

/// What a ground clause counts toward.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Owner {
    Weight(u32),
    HardRule(u32),
}

/// One task's clauses.
pub(crate) struct ClauseSink {
    shift: u32,
    bins: Vec<Vec<u32>>,
}

impl ClauseSink {
    pub fn new(atom_count: usize) -> Self {
        let shift = atom_count.div_ceil(BINS).next_power_of_two().trailing_zeros();
        Self { shift, bins: vec![Vec::new(); BINS] }
    }

    /// The memory that a clause of this length takes here.
    pub fn record_bytes(length: usize) -> usize {
        (HEADER + length) * size_of::<u32>()
    }

    /// Adds a clause that is not empty, in any order and with any repeats. One that holds an atom
    /// and its negation can never be violated, and is dropped.
    #[inline]
    pub fn add(&mut self, literals: &mut Vec<Literal>, owner: Owner, multiplicity: i64) {
        if literals.len() > 1 {
            literals.sort_unstable();
            literals.dedup();
            if literals.windows(2).any(|pair| pair[0] == !pair[1]) {
                return;
            }
        }
        let owner = match owner {
            Owner::Weight(weight) => weight,
            Owner::HardRule(rule) => rule | HARD,
        };
        let bin = &mut self.bins[literals[0].atom() >> self.shift];
        bin.extend([
            literals.len() as u32,
            owner,
            multiplicity as u32,
            (multiplicity >> 32) as u32,
        ]);
        bin.extend(literals.iter().map(|literal| literal.0));
    }

    pub fn merge(sinks: Vec<Self>, atom_count: usize, weight_count: usize) -> Network {
        let mut bins = vec![Vec::new(); BINS];
        for sink in sinks {
            bins.iter_mut().zip(sink.bins).for_each(|(pieces, piece)| pieces.push(piece));
        }
        let merged: Vec<MergedBin> = bins.into_par_iter().map(MergedBin::new).collect();

        let mut network = Network { atom_count, weight_count, ..Network::default() };
        let mut classes = IndexSet::with_hasher(FixedState::default());
        for bin in merged {
            let numbers: Vec<u32> =
                bin.classes.into_iter().map(|class| classes.insert_full(class).0 as u32).collect();
            network.clauses.append(bin.clauses);
            network
                .clause_classes
                .extend(bin.clause_classes.iter().map(|&at| numbers[at as usize]));
        }
        network.classes = classes.into_iter().collect();
        network
    }
}

#[derive(Default)]
struct MergedBin {
    clauses: Rows<Literal>,
    clause_classes: Vec<u32>,
    classes: IndexSet<Class, FixedState>,
}

impl MergedBin {
    fn new(pieces: Vec<Vec<u32>>) -> Self {
        // Most comparisons are settled by the first two literals, packed into one key.
        let mut records: Vec<(u64, &[u32])> = Vec::new();
        for piece in &pieces {
            let mut rest = piece.as_slice();
            while let Some(&length) = rest.first() {
                let record;
                (record, rest) = rest.split_at(HEADER + length as usize);
                let second = record.get(HEADER + 1).copied().unwrap_or(0);
                records.push((u64::from(record[HEADER]) << 32 | u64::from(second), record));
            }
        }
        records.sort_unstable_by(|(left_key, left), (right_key, right)| {
            let rest = || (&left[HEADER..], left[1]).cmp(&(&right[HEADER..], right[1]));
            left_key.cmp(right_key).then_with(rest)
        });

        let mut bin = Self::default();
        let mut class = Class::Soft(Vec::new());
        let mut previous = 0;
        let same_clause = |left: &(u64, &[u32]), right: &(u64, &[u32])| {
            left.0 == right.0 && left.1[HEADER..].iter().eq(&right.1[HEADER..])
        };
        for twins in records.chunk_by(same_clause) {
            classify(twins.iter().map(|(_, record)| *record), &mut class);
            if !class.is_hard() && class.terms().is_empty() {
                continue;
            }
            if bin.classes.get_index(previous) != Some(&class) {
                let known = bin.classes.get_index_of(&class);
                previous = known.unwrap_or_else(|| bin.classes.insert_full(class.clone()).0);
            }
            bin.clauses.push(twins[0].1[HEADER..].iter().map(|&code| Literal(code)));
            bin.clause_classes.push(previous as u32);
        }
        bin
    }
}

/// Overwrites `class` with that of one clause's records, which come sorted by owner.
fn classify<'a>(records: impl Iterator<Item = &'a [u32]>, class: &mut Class) {
    let mut terms = match class {
        Class::Soft(terms) => std::mem::take(terms),
        Class::Hard { .. } => Vec::new(),
    };
    terms.clear();
    for record in records {
        let (owner, multiplicity) = (record[1], i64::from(record[2]) | i64::from(record[3]) << 32);
        if owner & HARD != 0 {
            *class = Class::Hard { rule: owner & !HARD };
            return;
        }
        match terms.last_mut() {
            Some(term) if term.weight == owner => {
                term.multiplicity = term.multiplicity.saturating_add(multiplicity);
            }
            _ => terms.push(Term { weight: owner, multiplicity }),
        }
    }
    terms.retain(|term| term.multiplicity != 0);
    *class = Class::Soft(terms);
}
