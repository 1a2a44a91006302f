//! The tables of MC-SAT: a network's factors, and the room in which moves mark them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::infer::network::Network;
use crate::math::Rows;

/// A network's clauses, grouped by their atoms.
pub(super) struct Factors {
    pub clauses: Rows<u32>,
    pub by_atom: Rows<u32>,
    /// Left by earlier runs. Runs can be short, and fresh pages would then cost a fifth of the time.
    spare: Mutex<Vec<Marks>>,
}

impl Factors {
    pub fn new(network: &Network) -> Self {
        let scope =
            |&clause: &u32| network.clauses[clause as usize].iter().map(|literal| literal.atom());
        let mut order: Vec<u32> = (0..network.clauses.len() as u32).collect();
        order.sort_by(|left, right| scope(left).cmp(scope(right)));
        let mut clauses = Rows::default();
        // A circuit does not exclude the clauses on its atoms, so it is a factor by itself.
        let is_clause = |&row: &u32| network.circuit(row as usize).is_none();
        let together = |left: &u32, right: &u32| {
            is_clause(left) && is_clause(right) && scope(left).eq(scope(right))
        };
        for factor in order.chunk_by(together) {
            clauses.push(factor.iter().copied());
        }
        let pairs = (clauses.iter().zip(0..))
            .flat_map(|(clauses, factor)| scope(&clauses[0]).map(move |atom| (atom, factor)));
        let by_atom = Rows::grouped(network.atom_count, pairs);
        Self { clauses, by_atom, spare: Mutex::default() }
    }

    /// Marks for one run, which should [give them back](Self::give_back).
    pub fn take_marks(&self) -> Marks {
        let (spare, count) = (self.spare().pop(), self.clauses.len());
        spare.unwrap_or_else(|| Marks {
            drawn_at: vec![0; count],
            barred: vec![0; self.clauses.items().len()],
            barred_rest: vec![0; count],
            reached_at: vec![0; count],
            ..Marks::default()
        })
    }

    pub fn give_back(&self, marks: Marks) {
        self.spare().push(marks);
    }

    fn spare(&self) -> MutexGuard<'_, Vec<Marks>> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What moves note of each factor. Steps and passes only count up, so it never needs clearing.
#[derive(Default)]
pub(super) struct Marks {
    pub step: u64,
    /// A factor's ceiling is drawn when a move first reaches it, which is before any of its atoms
    /// can have changed. This is the step in which that last happened.
    pub drawn_at: Vec<u64>,
    /// For each clause, the chains in which violating it would pass the ceiling.
    pub barred: Vec<u64>,
    /// For each factor, the chains in which violating none of its clauses would.
    pub barred_rest: Vec<u64>,
    /// The last pass over factors that reached each one, so that a pass takes it once.
    pub reached_at: Vec<u64>,
    pub pass: u64,
}
