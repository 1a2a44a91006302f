//! A network's clauses, laid out in the order in which a Gibbs sweep reads them.

use std::ops::Range;
use std::sync::atomic::AtomicU64;

use super::schedule::LONG_CLAUSE;
use crate::infer::literal::Literal;
use crate::infer::network::Network;
use crate::infer::worlds::WorldsView;
use crate::math::Rows;
use crate::math::lanes::TALLY_LIMIT;

/// A cost or a bias of this size, met by an equal force the other way, holds an atom in place for
/// dozens of sweeps.
const LOCKING_COST: f32 = 4.0;

/// Clauses of one class and length, in which an atom has one sign.
#[derive(Clone, Copy)]
pub(super) struct Group {
    /// `2 * class + 1` if the atom's literal is positive, `2 * class` if not.
    pub signed_class: u32,
    /// The other literals in each clause.
    pub others: u32,
    pub clauses: u32,
}

/// A row that is not copied for each of its atoms.
#[derive(Clone, Copy)]
pub(super) enum Rare {
    /// The atom's slot among the [`LongClauses`].
    Long { slot: u32, signed_class: u32 },
    /// The class is signed as for a positive literal.
    Circuit { row: u32, signed_class: u32 },
}

/// Clauses that a sweep reads in time linear in their length.
///
/// Each has a slot before its first literal, and one for each literal. A sweep meets the literals in
/// order. Until it does, a slot has the chains in which all later literals are false; afterwards,
/// those in which this and all earlier ones are. So two neighbouring slots tell where an atom decides.
pub(super) struct LongClauses {
    /// Each one's row, in ascending order, and its first slot.
    rows: Vec<(u32, u32)>,
    slot_count: usize,
}

impl LongClauses {
    pub fn new(network: &Network) -> Self {
        // A block's atoms change together, which would leave the slots between them stale.
        let in_block = network.block_members();
        let mut long = Self { rows: Vec::new(), slot_count: 0 };
        for (row, literals) in network.clauses.iter().enumerate() {
            if literals.len() > LONG_CLAUSE
                && network.circuit(row).is_none()
                && !literals.iter().any(|literal| in_block[literal.atom()])
            {
                long.rows.push((row as u32, long.slot_count as u32));
                long.slot_count += literals.len() + 1;
            }
        }
        long
    }

    /// The slots at the start of a sweep.
    pub fn suffixes(&self, network: &Network, worlds: WorldsView) -> Vec<AtomicU64> {
        let mut slots = vec![!0; self.slot_count];
        for &(row, first) in &self.rows {
            let slots = &mut slots[first as usize..];
            for (position, &literal) in
                network.clauses[row as usize].iter().enumerate().skip(1).rev()
            {
                slots[position] = slots[position + 1] & worlds.falsity(literal);
            }
        }
        slots.into_iter().map(AtomicU64::new).collect()
    }

    fn first_slot(&self, row: u32) -> Option<u32> {
        let found = self.rows.binary_search_by_key(&row, |long| long.0).ok()?;
        Some(self.rows[found].1)
    }
}

/// Consecutive atoms that one thread updates. Its rows and blocks number them from zero.
#[derive(Default)]
pub(super) struct Chunk {
    pub atoms: Range<usize>,
    pub blocks: Vec<Range<usize>>,
    /// Signed classes of each atom's soft unit clauses.
    units: Rows<u32>,
    pub groups: Rows<Group>,
    pub literals: Vec<Literal>,
    rare: Rows<Rare>,
    /// The log odds from the unit clauses, at the current weights.
    pub biases: Vec<f32>,
}

impl Chunk {
    /// `sites` has the first atom of each of its sites, and then its end.
    pub fn new(
        network: &Network,
        occurrences: &Rows<u32>,
        long: &LongClauses,
        sites: &[u32],
    ) -> Self {
        let atoms = sites[0] as usize..sites[sites.len() - 1] as usize;
        let spans = sites
            .windows(2)
            .map(|ends| (ends[0] - sites[0]) as usize..(ends[1] - sites[0]) as usize);
        let blocks = spans.filter(|span| span.len() > 1).collect();
        let mut chunk = Self { atoms: atoms.clone(), blocks, ..Self::default() };
        let (mut entries, mut units, mut groups, mut rare) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for atom in atoms {
            entries.clear();
            for &row in occurrences[atom].iter().filter(|&&row| !network.is_block(row as usize)) {
                let literals = &network.clauses[row as usize];
                let position = literals.partition_point(|literal| literal.atom() < atom);
                let class = network.clause_classes[row as usize];
                let signed_class = 2 * class + u32::from(literals[position].is_positive());
                if network.circuit(row as usize).is_some() {
                    rare.push(Rare::Circuit { row, signed_class });
                } else if literals.len() == 1 && !network.classes[class as usize].is_hard() {
                    units.push(signed_class);
                } else if literals.len() > LONG_CLAUSE
                    && let Some(first) = long.first_slot(row)
                {
                    rare.push(Rare::Long { slot: first + position as u32 + 1, signed_class });
                } else {
                    entries.push(((literals.len() as u32 - 1, signed_class), literals));
                }
            }
            entries.sort_by_key(|entry| entry.0);
            let alike = entries.chunk_by(|left, right| left.0 == right.0);
            for group in alike.flat_map(|entries| entries.chunks(TALLY_LIMIT)) {
                let (others, signed_class) = group[0].0;
                groups.push(Group { signed_class, others, clauses: group.len() as u32 });
                for (_, literals) in group {
                    chunk.literals.extend(literals.iter().filter(|literal| literal.atom() != atom));
                }
            }
            chunk.units.push(units.drain(..));
            chunk.groups.push(groups.drain(..));
            chunk.rare.push(rare.drain(..));
        }
        chunk.literals.shrink_to_fit();
        chunk
    }

    #[inline(always)]
    pub fn rare(&self, atom: usize) -> &[Rare] {
        if self.rare.items().is_empty() { &[] } else { &self.rare[atom] }
    }

    /// `pulls` has, for each signed class, what deciding one of its clauses adds to the log odds.
    pub fn set_biases(&mut self, pulls: &[f64]) {
        let bias =
            |units: &[u32]| units.iter().map(|&unit| pulls[unit as usize]).sum::<f64>() as f32;
        self.biases = self.units.iter().map(bias).collect();
    }

    /// The atoms that hard or heavy clauses pull both ways. A circuit may pull either way, and in a
    /// block a pull on one atom is the opposite pull on the others.
    pub fn locked_atoms<'a>(&'a self, pulls: &'a [f32]) -> impl Iterator<Item = usize> + 'a {
        let is_locked = move |&atom: &usize| {
            let groups = self.groups[atom].iter().filter(|group| group.others > 0);
            let rare = self.rare(atom).iter().flat_map(|rare| match *rare {
                Rare::Long { signed_class, .. } => [signed_class; 2],
                Rare::Circuit { signed_class, .. } => [signed_class, signed_class ^ 1],
            });
            let classes = groups.map(|group| group.signed_class).chain(rare);
            let (low, high) = classes
                .map(|class| pulls[class as usize])
                .fold((0f32, 0f32), |(low, high), pull| (low.min(pull), high.max(pull)));
            let block = self.blocks.get(self.blocks.partition_point(|block| block.end <= atom));
            if block.is_some_and(|block| block.contains(&atom)) {
                high.max(-low) >= LOCKING_COST
            } else {
                high.max(self.biases[atom]).min(-low.min(self.biases[atom])) >= LOCKING_COST
            }
        };
        (0..self.atoms.len()).filter(is_locked).map(|atom| self.atoms.start + atom)
    }
}
