//! The sparse clause index, which is all that inference knows of a model.
//!
//! For each weight `i`, a world `x` has `v_i(x) = sum over clauses c that x violates of m(c, i)`,
//! and `P(x)` is proportional to `exp(-sum of w_i v_i(x))`. The multiplicities `m` are signed
//! integers, so any formula is a sum of clauses while remaining one feature. Where that sum would
//! be long, as for `EXIST y P(y) ^ Q(y)`, a [`Circuit`] takes the place of a clause.

use super::circuit::Circuit;
use super::literal::Literal;
use crate::math::{Basis, Rows};

/// How many times a clause counts toward one weight's feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Term {
    pub weight: u32,
    pub multiplicity: i64,
}

/// What it costs to violate a clause. Millions of clauses share a few classes, so new weights
/// change one number a class and nothing else.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    /// Sorted by weight.
    Soft(Vec<Term>),
    /// Never violated. The rule is kept for error messages.
    Hard { rule: u32 },
}

impl Class {
    pub fn terms(&self) -> &[Term] {
        match self {
            Self::Soft(terms) => terms,
            Self::Hard { .. } => &[],
        }
    }

    pub fn is_hard(&self) -> bool {
        matches!(self, Self::Hard { .. })
    }

    /// Infinite for a hard class.
    pub fn cost(&self, weights: &[f64]) -> f64 {
        if self.is_hard() { f64::INFINITY } else { self.soft_cost(weights) }
    }

    /// Zero for a hard class.
    pub fn soft_cost(&self, weights: &[f64]) -> f64 {
        let price = |term: &Term| term.multiplicity as f64 * weights[term.weight as usize];
        if self.is_hard() { 0.0 } else { self.terms().iter().map(price).sum() }
    }

    /// Its terms as a row of a sparse matrix from classes to weights.
    pub fn entries(&self) -> impl Iterator<Item = (u32, f64)> {
        self.terms().iter().map(|term| (term.weight, term.multiplicity as f64))
    }

    /// Adds what `count` violated clauses of this class contribute to each feature.
    pub fn charge(&self, count: f64, features: &mut [f64]) {
        for term in self.terms() {
            features[term.weight as usize] += count * term.multiplicity as f64;
        }
    }
}

/// Hard ground clauses that cannot all hold, each with its rule.
#[derive(Debug)]
pub(crate) struct Conflict(pub Vec<(u32, Circuit)>);

impl Conflict {
    pub fn renumber(&mut self, numbers: &[u32]) {
        self.0.iter_mut().for_each(|(_, clause)| *clause = clause.renumbered(numbers));
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Network {
    pub atom_count: usize,
    pub weight_count: usize,
    /// No clause is empty or equal to another, and each is sorted and holds no atom twice. The row
    /// of a circuit has only its atoms.
    pub clauses: Rows<Literal>,
    /// By row, up to the last that is a circuit.
    pub(super) circuits: Vec<Option<Box<Circuit>>>,
    pub clause_classes: Vec<u32>,
    pub classes: Vec<Class>,
}

/// A row of a network.
#[derive(Clone, Copy)]
pub(crate) enum Constraint<'a> {
    Clause(&'a [Literal]),
    Circuit(&'a Circuit),
}

impl Constraint<'_> {
    /// The worlds that violate it, given those in which each literal is false.
    #[inline(always)]
    pub fn falsity(self, of: impl Fn(Literal) -> u64) -> u64 {
        match self {
            Self::Clause(literals) => literals.iter().fold(!0, |word, &literal| word & of(literal)),
            Self::Circuit(circuit) => circuit.falsity(&of),
        }
    }

    /// Whether it holds in the world in which `truth` gives each atom's value.
    #[inline(always)]
    pub fn holds(self, truth: impl Fn(usize) -> bool) -> bool {
        self.falsity(|literal| u64::from(truth(literal.atom()) != literal.is_positive())) & 1 == 0
    }

    pub fn to_circuit(self) -> Circuit {
        match self {
            Self::Clause(literals) => Circuit::clause(literals),
            Self::Circuit(circuit) => circuit.clone(),
        }
    }
}

impl Network {
    pub fn iter(&self) -> impl Iterator<Item = (Constraint<'_>, &Class)> + Clone {
        (0..self.clauses.len()).map(|row| (self.constraint(row), self.class(row)))
    }

    #[inline(always)]
    pub fn constraint(&self, row: usize) -> Constraint<'_> {
        self.circuit(row)
            .map_or_else(|| Constraint::Clause(&self.clauses[row]), Constraint::Circuit)
    }

    #[inline(always)]
    pub fn class(&self, row: usize) -> &Class {
        &self.classes[self.clause_classes[row] as usize]
    }

    #[inline(always)]
    pub fn circuit(&self, row: usize) -> Option<&Circuit> {
        self.circuits.get(row)?.as_deref()
    }

    pub fn is_block(&self, row: usize) -> bool {
        matches!(self.circuit(row), Some(Circuit::Block(_)))
    }

    /// The atoms of each exactly-one block.
    pub fn blocks(&self) -> impl Iterator<Item = &[u32]> {
        self.circuits.iter().flatten().filter_map(|circuit| match &**circuit {
            Circuit::Block(atoms) => Some(atoms.as_slice()),
            _ => None,
        })
    }

    /// For each atom, whether it is in a block.
    pub(super) fn block_members(&self) -> Vec<bool> {
        let mut in_block = vec![false; self.atom_count];
        self.blocks().flatten().for_each(|&atom| in_block[atom as usize] = true);
        in_block
    }

    /// The atoms of each block, and then each other atom by itself.
    pub fn sites(&self) -> Rows<u32> {
        let (mut sites, in_block) = (Rows::default(), self.block_members());
        self.blocks().for_each(|block| sites.push(block.iter().copied()));
        (0..self.atom_count)
            .filter(|&atom| !in_block[atom])
            .for_each(|atom| sites.push([atom as u32]));
        sites
    }

    pub(super) fn push_circuit(&mut self, circuit: Circuit, class: u32) {
        self.circuits.resize(self.clauses.len(), None);
        self.clauses.push(circuit.scope());
        self.clause_classes.push(class);
        self.circuits.push(Some(Box::new(circuit)));
    }

    /// Gives each atom its new number.
    pub(super) fn renumber(&mut self, numbers: &[u32]) {
        self.clauses.for_each_row_mut(|literals| {
            literals.iter_mut().for_each(|literal| *literal = literal.renumbered(numbers));
            literals.sort_unstable();
        });
        for circuit in self.circuits.iter_mut().flatten() {
            **circuit = circuit.renumbered(numbers);
        }
    }

    pub fn has_hard_clauses(&self) -> bool {
        self.classes.iter().any(Class::is_hard)
    }

    /// For each atom, the clauses that hold it.
    pub fn occurrences(&self) -> Rows<u32> {
        let pairs = (self.clauses.iter().enumerate()).flat_map(|(clause, literals)| {
            literals.iter().map(move |literal| (literal.atom(), clause as u32))
        });
        Rows::grouped(self.atom_count, pairs)
    }

    /// The features in terms of the violated clauses of each class.
    pub fn class_basis(&self) -> Basis {
        let mut basis = Rows::default();
        self.classes.iter().for_each(|class| basis.push(class.entries()));
        basis.into()
    }

    /// The sorted weights that some class mentions.
    pub fn weights_used(&self) -> Vec<u32> {
        let terms = self.classes.iter().flat_map(Class::terms);
        let mut weights: Vec<u32> = terms.map(|term| term.weight).collect();
        weights.sort_unstable();
        weights.dedup();
        weights
    }
}

/// For each atom, its place among a network's [sites](Network::sites).
pub(super) fn site_numbers(sites: &Rows<u32>) -> Vec<u32> {
    let mut numbers = vec![0; sites.items().len()];
    for (atoms, site) in sites.iter().zip(0..) {
        atoms.iter().for_each(|&atom| numbers[atom as usize] = site);
    }
    numbers
}

/// The basis of statistics that are themselves the features of these weights.
pub(super) fn feature_basis(weights: &[u32]) -> Basis {
    let mut basis = Rows::default();
    weights.iter().for_each(|&weight| basis.push([(weight, 1.0)]));
    basis.into()
}
