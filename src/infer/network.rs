//! The sparse clause index, which is all that inference knows of a model.
//!
//! For each weight `i`, a world `x` has `v_i(x) = sum over clauses c that x violates of m(c, i)`,
//! and `P(x)` is proportional to `exp(-sum of w_i v_i(x))`. The multiplicities `m` are signed
//! integers, so any formula is a sum of clauses while remaining one feature.

use std::ops::Not;

use crate::math::Rows;

/// An atom or its negation. The two are neighbours, so a table can be indexed by literal.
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
        let price = |term: &Term| term.multiplicity as f64 * weights[term.weight as usize];
        if self.is_hard() { f64::INFINITY } else { self.terms().iter().map(price).sum() }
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
pub(crate) struct Conflict(pub Vec<(u32, Vec<Literal>)>);

#[derive(Clone, Debug, Default)]
pub(crate) struct Network {
    pub atom_count: usize,
    pub weight_count: usize,
    /// No clause is empty, and each is sorted and holds no atom twice.
    pub clauses: Rows<Literal>,
    pub clause_classes: Vec<u32>,
    pub classes: Vec<Class>,
}

/// A network with some atoms fixed.
pub(crate) struct Conditioned {
    /// Over the atoms that are still free.
    pub network: Network,
    /// Each free atom's number in the original network.
    pub atoms: Vec<u32>,
    /// The features of the clauses that the fixed atoms violate outright.
    pub violations: Vec<f64>,
}

impl Network {
    pub fn iter(&self) -> impl Iterator<Item = (&[Literal], &Class)> + Clone {
        let classes = self.clause_classes.iter().map(|&class| &self.classes[class as usize]);
        self.clauses.iter().zip(classes)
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

    /// The sorted weights that some class mentions.
    pub fn weights_used(&self) -> Vec<u32> {
        let terms = self.classes.iter().flat_map(Class::terms);
        let mut weights: Vec<u32> = terms.map(|term| term.weight).collect();
        weights.sort_unstable();
        weights.dedup();
        weights
    }

    /// Fixes the atoms that have a value.
    pub fn conditioned(&self, values: &[Option<bool>]) -> Result<Conditioned, Conflict> {
        let (mut atoms, mut numbers) = (Vec::new(), vec![0; self.atom_count]);
        for atom in (0..self.atom_count).filter(|&atom| values[atom].is_none()) {
            numbers[atom] = atoms.len() as u32;
            atoms.push(atom as u32);
        }
        let mut network = Self {
            atom_count: atoms.len(),
            weight_count: self.weight_count,
            classes: self.classes.clone(),
            ..Self::default()
        };
        let mut violations = vec![0.0; self.weight_count];
        for (literals, &class) in self.clauses.iter().zip(&self.clause_classes) {
            if literals.iter().any(|literal| values[literal.atom()] == Some(literal.is_positive()))
            {
                continue;
            }
            let free = literals.iter().filter(|literal| values[literal.atom()].is_none());
            if free.clone().next().is_some() {
                network.clauses.push(free.map(|literal| literal.renumbered(&numbers)));
                network.clause_classes.push(class);
            } else if let Class::Hard { rule } = self.classes[class as usize] {
                return Err(Conflict(vec![(rule, literals.to_vec())]));
            } else {
                self.classes[class as usize].charge(1.0, &mut violations);
            }
        }
        Ok(Conditioned { network, atoms, violations })
    }
}
