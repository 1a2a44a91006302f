//! A component as local search sees it: integer costs, and where each atom occurs.

use crate::infer::literal::Literal;
use crate::infer::network::{Class, Network, site_numbers};
use crate::math::Rows;

/// In fixed point, so that running sums never drift and a descent always ends. The soft costs of
/// all rows add up to about 2^60 in size, so the low 64 bits of a sum are its soft part.
pub(super) type Cost = i128;
/// The cost of a hard row.
pub(super) const HARD: Cost = 1 << 64;
const SOFT_TOTAL: f64 = (1u64 << 60) as f64;

pub(super) struct Landscape {
    pub network: Network,
    /// By class.
    costs: Vec<Cost>,
    /// For each literal, the clauses that hold it.
    pub clauses: Rows<u32>,
    /// For each atom, the circuits that hold it, each with its size. Blocks are left out, since
    /// every move keeps them.
    pub circuits: Rows<(u32, u32)>,
    /// The atoms of each block, and then each other atom by itself.
    pub sites: Rows<u32>,
    /// Each atom's site.
    homes: Vec<u32>,
    /// By row, whether it holds two atoms of one block. Empty if there are no blocks.
    twice: Vec<bool>,
}

impl Landscape {
    pub fn new(network: Network, weights: &[f64]) -> Self {
        let soft = |class: &Class| class.soft_cost(weights);
        let sizes: Vec<f64> = network.classes.iter().map(|class| soft(class).abs()).collect();
        let total: f64 = network.clause_classes.iter().map(|&class| sizes[class as usize]).sum();
        let fixed =
            |class: &Class| (soft(class) / total.max(f64::MIN_POSITIVE) * SOFT_TOTAL) as Cost;
        let cost = |class: &Class| if class.is_hard() { HARD } else { fixed(class) };

        let rows = network.clauses.iter().zip(0u32..);
        let clauses = (rows.clone().filter(|&(_, row)| network.circuit(row as usize).is_none()))
            .flat_map(|(clause, row)| clause.iter().map(move |literal| (literal.0 as usize, row)));
        let circuits = (rows.filter(|&(_, row)| !network.is_block(row as usize)))
            .filter_map(|(scope, row)| Some((scope, row, network.circuit(row as usize)?.size())))
            .flat_map(|(scope, row, size)| {
                scope.iter().map(move |literal| (literal.atom(), (row, size as u32)))
            });
        let sites = network.sites();
        let homes = site_numbers(&sites);
        let is_twice = |literals: &[Literal]| {
            let mut sites: Vec<u32> =
                literals.iter().map(|literal| homes[literal.atom()]).collect();
            sites.sort_unstable();
            sites.windows(2).any(|pair| pair[0] == pair[1])
        };
        let has_blocks = sites.len() < network.atom_count;
        Self {
            twice: network.clauses.iter().take_while(|_| has_blocks).map(is_twice).collect(),
            costs: network.classes.iter().map(cost).collect(),
            clauses: Rows::grouped(2 * network.atom_count, clauses),
            circuits: Rows::grouped(network.atom_count, circuits),
            sites,
            homes,
            network,
        }
    }

    /// What it costs to violate a row. If that is negative, the row wants to be violated.
    #[inline(always)]
    pub fn cost(&self, row: usize) -> Cost {
        self.costs[self.network.clause_classes[row] as usize]
    }

    #[inline(always)]
    pub fn home(&self, atom: usize) -> usize {
        self.homes[atom] as usize
    }

    /// The rows that hold an atom, other than its block.
    pub fn rows(&self, atom: usize) -> impl Iterator<Item = usize> {
        let clauses = self.clauses[2 * atom].iter().chain(&self.clauses[2 * atom + 1]);
        clauses.chain(self.circuits[atom].iter().map(|(row, _)| row)).map(|&row| row as usize)
    }

    /// Whether one swap can flip two atoms of this row.
    #[inline(always)]
    pub fn swaps_twice(&self, row: usize) -> bool {
        self.twice.get(row) == Some(&true)
    }

    pub fn in_block(&self, atom: usize) -> bool {
        self.sites[self.home(atom)].len() > 1
    }
}
