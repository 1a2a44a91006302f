//! Collects ground clauses from many threads and merges equal ones into a [`Network`].
//!
//! The result is sorted and its multiplicities are integers, so it does not depend on which thread
//! found which clause.

use foldhash::fast::FixedState;
use indexmap::IndexSet;
use rayon::prelude::*;

use super::circuit::Circuit;
use super::literal::Literal;
use super::network::{Class, Network, Term};
use crate::math::Rows;

/// Clauses are binned by their first atom, and each bin is sorted and merged by one task.
const BINS: usize = 128;
/// A record is its length, its owner and two words of multiplicity, then its literals.
const HEADER: usize = 4;
/// Set in the owner word of a hard clause, which therefore sorts after its soft twins.
const HARD: u32 = 1 << 31;

/// What a ground clause counts toward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Owner {
    Weight(u32),
    HardRule(u32),
}

impl Owner {
    fn code(self) -> u32 {
        match self {
            Self::Weight(weight) => weight,
            Self::HardRule(rule) => rule | HARD,
        }
    }
}

/// One task's clauses.
pub(crate) struct ClauseSink {
    shift: u32,
    bins: Vec<Vec<u32>>,
    /// Each with its owner's code and its multiplicity.
    circuits: Vec<(Circuit, u32, i64)>,
}

impl ClauseSink {
    pub fn new(atom_count: usize) -> Self {
        let shift = atom_count.div_ceil(BINS).next_power_of_two().trailing_zeros();
        Self { shift, bins: vec![Vec::new(); BINS], circuits: Vec::new() }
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
        let bin = &mut self.bins[literals[0].atom() >> self.shift];
        bin.extend([
            literals.len() as u32,
            owner.code(),
            multiplicity as u32,
            (multiplicity >> 32) as u32,
        ]);
        bin.extend(literals.iter().map(|literal| literal.0));
    }

    /// Adds a circuit that is no constant, as clauses wherever that is as good.
    pub fn add_circuit(&mut self, circuit: Circuit, owner: Owner, multiplicity: i64) {
        match (circuit.as_clause(), circuit, owner) {
            (Some(mut literals), ..) => self.add(&mut literals, owner, multiplicity),
            (_, Circuit::All(parts), Owner::HardRule(_)) => {
                parts.into_iter().for_each(|part| self.add_circuit(part, owner, multiplicity));
            }
            (_, circuit, _) => self.circuits.push((circuit, owner.code(), multiplicity)),
        }
    }

    pub fn merge(sinks: Vec<Self>, atom_count: usize, weight_count: usize) -> Network {
        let (mut bins, mut circuits) = (vec![Vec::new(); BINS], Vec::new());
        for sink in sinks {
            circuits.extend(sink.circuits);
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
        circuits.par_sort_unstable();
        let mut class = Class::Soft(Vec::new());
        for twins in circuits.chunk_by_mut(|left, right| left.0 == right.0) {
            if classify(twins.iter().map(|twin| (twin.1, twin.2)), &mut class) {
                let circuit = std::mem::replace(&mut twins[0].0, Circuit::constant(true));
                network.push_circuit(circuit, classes.insert_full(class.clone()).0 as u32);
            }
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
            let owners = twins
                .iter()
                .map(|(_, record)| (record[1], i64::from(record[2]) | i64::from(record[3]) << 32));
            if !classify(owners, &mut class) {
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

/// Overwrites `class` with that of one clause, given its sorted owners and their multiplicities.
/// Returns false if they cancel.
fn classify(owners: impl Iterator<Item = (u32, i64)>, class: &mut Class) -> bool {
    let mut terms = match class {
        Class::Soft(terms) => std::mem::take(terms),
        Class::Hard { .. } => Vec::new(),
    };
    terms.clear();
    for (owner, multiplicity) in owners {
        if owner & HARD != 0 {
            *class = Class::Hard { rule: owner & !HARD };
            return true;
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
    !class.terms().is_empty()
}
