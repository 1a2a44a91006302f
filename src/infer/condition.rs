//! A network with some of its atoms fixed.

use super::builder::{ClauseSink, Owner};
use super::literal::Literal;
use super::network::{Class, Conflict, Constraint, Network};

pub(crate) struct Conditioned {
    /// Over the atoms that are still free.
    pub network: Network,
    /// Each free atom's number in the original network.
    pub atoms: Vec<u32>,
    /// The features of the clauses that the fixed atoms violate outright.
    pub violations: Vec<f64>,
}

impl Network {
    /// Fixes the atoms that have a value.
    pub fn conditioned(&self, values: &[Option<bool>]) -> Result<Conditioned, Conflict> {
        let (mut atoms, mut numbers) = (Vec::new(), vec![0; self.atom_count]);
        for atom in (0..self.atom_count).filter(|&atom| values[atom].is_none()) {
            numbers[atom] = atoms.len();
            atoms.push(atom as u32);
        }
        let image = |atom: usize| values[atom].map_or(Ok(numbers[atom]), Err);
        let holds = |literal: &Literal| values[literal.atom()] == Some(literal.is_positive());
        // Clauses that differed only in fixed atoms become equal, and the sink merges them.
        let (mut sink, mut violations) =
            (ClauseSink::new(atoms.len()), vec![0.0; self.weight_count]);
        for (constraint, class) in self.iter() {
            if matches!(constraint, Constraint::Clause(literals) if literals.iter().any(holds)) {
                continue;
            }
            let rest = constraint.to_circuit().mapped(&image);
            match (rest.value(), class) {
                (Some(true), _) => {}
                (Some(false), Class::Hard { rule }) => {
                    return Err(Conflict(vec![(*rule, constraint.to_circuit())]));
                }
                (Some(false), Class::Soft(_)) => class.charge(1.0, &mut violations),
                (None, Class::Hard { rule }) => sink.add_circuit(rest, Owner::HardRule(*rule), 1),
                (None, Class::Soft(terms)) => terms.iter().for_each(|term| {
                    sink.add_circuit(rest.clone(), Owner::Weight(term.weight), term.multiplicity);
                }),
            }
        }
        let network = ClauseSink::merge(vec![sink], atoms.len(), self.weight_count);
        Ok(Conditioned { network, atoms, violations })
    }
}
