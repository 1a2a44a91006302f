//! Sixty-four worlds side by side, one in each bit of a word, and counting what they violate.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fearless_simd::Simd;
use serde::{Deserialize, Serialize};

use super::circuit::Circuit;
use super::literal::Literal;
use super::network::Network;
use crate::math::Rows;
use crate::math::lanes::{TALLY_LIMIT, Tally};

/// For each literal, the worlds in which it is false.
///
/// The words are atomic only so that threads can update different atoms at once. No thread reads
/// an atom while another writes it, so relaxed loads and stores, which are plain moves, suffice.
#[derive(Serialize, Deserialize)]
pub(super) struct Worlds(Vec<AtomicU64>);

impl Worlds {
    /// `truth(atom)` is the worlds in which that atom is true.
    pub fn new(atom_count: usize, truth: impl FnMut(usize) -> u64) -> Self {
        Self(
            (0..atom_count).map(truth).flat_map(|word| [word, !word]).map(AtomicU64::new).collect(),
        )
    }

    pub fn atom_count(&self) -> usize {
        self.0.len() / 2
    }

    /// A handle that keeps the table's address and length in registers through a hot loop.
    #[inline(always)]
    pub fn view(&self) -> WorldsView<'_> {
        WorldsView(&self.0)
    }
}

impl Clone for Worlds {
    fn clone(&self) -> Self {
        Self::new(self.atom_count(), |atom| self.view().truth(atom))
    }
}

#[derive(Clone, Copy)]
pub(super) struct WorldsView<'a>(&'a [AtomicU64]);

impl WorldsView<'_> {
    #[inline(always)]
    pub fn falsity(self, literal: Literal) -> u64 {
        self.0[literal.0 as usize].load(Relaxed)
    }

    #[inline(always)]
    pub fn truth(self, atom: usize) -> u64 {
        self.0[2 * atom].load(Relaxed)
    }

    #[inline(always)]
    pub fn set(self, atom: usize, truth: u64) {
        self.0[2 * atom].store(truth, Relaxed);
        self.0[2 * atom + 1].store(!truth, Relaxed);
    }

    /// The worlds in which all of these literals are false.
    #[inline(always)]
    pub fn all_false(self, literals: &[Literal]) -> u64 {
        literals.iter().fold(!0, |word, &literal| word & self.falsity(literal))
    }

    /// Calls `visit` with [`Self::all_false`] of each run of `length` literals, `length >= 1`.
    /// The common lengths get loops of their own, which the compiler unrolls.
    #[inline(always)]
    pub fn for_each_run(self, literals: &[Literal], length: usize, mut visit: impl FnMut(u64)) {
        macro_rules! runs_of {
            ($length:expr) => {
                for run in literals.chunks_exact($length) {
                    visit(self.all_false(run));
                }
            };
        }
        match length {
            1 => runs_of!(1),
            2 => runs_of!(2),
            3 => runs_of!(3),
            _ => runs_of!(length),
        }
    }

    /// For each world, how many of these runs are wholly false. At most [`TALLY_LIMIT`] runs.
    #[inline(always)]
    pub fn tally<S: Simd>(self, simd: S, literals: &[Literal], length: usize) -> Tally<S> {
        let mut tally = Tally::new(simd);
        self.for_each_run(
            literals,
            length,
            #[inline(always)]
            |word| tally.add(word),
        );
        tally
    }
}

/// A network's clauses in batches of one class and one length, each small enough for a [`Tally`].
pub(super) struct Batches {
    /// The class and the clause length of each batch, sorted by class. Circuits have length zero.
    labels: Vec<(u32, u32)>,
    literals: Rows<Literal>,
    circuits: Rows<Circuit>,
}

impl Batches {
    pub fn new(network: &Network) -> Self {
        let pairs = network.clause_classes.iter().zip(0..).map(|(&class, at)| (class as usize, at));
        let by_class: Rows<u32> = Rows::grouped(network.classes.len(), pairs);
        let mut batches =
            Self { labels: Vec::new(), literals: Rows::default(), circuits: Rows::default() };
        let circuit = |&clause: &u32| network.circuit(clause as usize);
        let literals = |clause: &u32| match circuit(clause) {
            Some(_) => &[],
            None => &network.clauses[*clause as usize],
        };
        for (clauses, class) in by_class.iter().zip(0..) {
            let mut clauses = clauses.to_vec();
            clauses.sort_by_key(|clause| literals(clause).len());
            let alike =
                clauses.chunk_by(|left, right| literals(left).len() == literals(right).len());
            for batch in alike.flat_map(|clauses| clauses.chunks(TALLY_LIMIT)) {
                batches.labels.push((class, literals(&batch[0]).len() as u32));
                batches.literals.push(batch.iter().flat_map(literals).copied());
                batches.circuits.push(batch.iter().filter_map(circuit).cloned());
            }
        }
        batches
    }

    pub fn len(&self) -> usize {
        self.labels.len()
    }

    pub fn literal_count(&self) -> usize {
        self.literals.items().len()
    }

    /// Each batch's class and number of clauses.
    pub fn sizes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.labels.iter().enumerate().map(|(batch, &(class, length))| {
            let clauses = self.literals[batch].len().checked_div(length as usize);
            (class as usize, clauses.unwrap_or(self.circuits[batch].len()))
        })
    }

    /// A batch's class, and how many of its clauses each world violates.
    #[inline(always)]
    pub fn violated<S: Simd>(
        &self,
        simd: S,
        batch: usize,
        worlds: WorldsView,
    ) -> (usize, Tally<S>) {
        let (class, length) = self.labels[batch];
        if length > 0 {
            return (class as usize, worlds.tally(simd, &self.literals[batch], length as usize));
        }
        let mut tally = Tally::new(simd);
        for circuit in &self.circuits[batch] {
            tally.add(circuit.falsity(&|literal| worlds.falsity(literal)));
        }
        (class as usize, tally)
    }
}
