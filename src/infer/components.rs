//! Connected components: sets of atoms that share no clause with the rest, and so are independent.

use super::circuit::Circuit;
use super::literal::Literal;
use super::network::Network;
use crate::math::Rows;

/// A component's clauses and classes, and its circuits with their positions among those.
pub(super) type Signature = (Vec<u32>, Vec<(usize, Circuit)>);

pub(super) struct Components<'a> {
    network: &'a Network,
    /// Each component's atoms in ascending order; components are ordered by their first atom.
    pub atoms: Rows<u32>,
    pub clauses: Rows<u32>,
    /// Each atom's position in its component.
    positions: Vec<u32>,
}

impl<'a> Components<'a> {
    pub fn new(network: &'a Network) -> Self {
        // Union-find in which a set's root is its smallest atom.
        let mut parents: Vec<u32> = (0..network.atom_count as u32).collect();
        for literals in network.clauses.iter().filter(|literals| literals.len() > 1) {
            let mut joined = root(&mut parents, literals[0].atom());
            for literal in &literals[1..] {
                let other = root(&mut parents, literal.atom());
                parents[joined.max(other)] = joined.min(other) as u32;
                joined = joined.min(other);
            }
        }
        let (mut homes, mut positions) = (Vec::new(), Vec::new());
        let mut sizes: Vec<u32> = Vec::new();
        for atom in 0..network.atom_count {
            let home = homes.get(root(&mut parents, atom)).copied().unwrap_or_else(|| {
                sizes.push(0);
                sizes.len() as u32 - 1
            });
            homes.push(home);
            positions.push(sizes[home as usize]);
            sizes[home as usize] += 1;
        }
        let atoms = homes.iter().zip(0..).map(|(&home, atom)| (home as usize, atom));
        let clauses = (network.clauses.iter().zip(0..))
            .map(|(literals, clause)| (homes[literals[0].atom()] as usize, clause));
        let (atoms, clauses) =
            (Rows::grouped(sizes.len(), atoms), Rows::grouped(sizes.len(), clauses));
        Self { network, atoms, clauses, positions }
    }

    pub fn len(&self) -> usize {
        self.atoms.len()
    }

    /// The atoms of these components, end to end.
    pub fn atoms_of(&self, components: &[usize]) -> Vec<u32> {
        components.iter().flat_map(|&component| &self.atoms[component]).copied().collect()
    }

    /// The number of a component's atoms and clauses together.
    pub fn size(&self, component: usize) -> usize {
        self.atoms[component].len() + self.clauses[component].len()
    }

    /// A description of a component that is equal for components of the same shape and weights.
    pub fn signature(&self, component: usize, (words, circuits): &mut Signature) {
        words.clear();
        circuits.clear();
        for &clause in &self.clauses[component] {
            let (literals, circuit) =
                (&self.network.clauses[clause as usize], self.network.circuit(clause as usize));
            circuits
                .extend(circuit.map(|circuit| (words.len(), circuit.renumbered(&self.positions))));
            words.extend([self.network.clause_classes[clause as usize], literals.len() as u32]);
            words.extend(literals.iter().map(|literal| literal.renumbered(&self.positions).0));
        }
    }

    /// These components as a network of their own, whose atoms are theirs in order.
    pub fn extract(&self, components: &[usize]) -> Network {
        let mut part = Network { weight_count: self.network.weight_count, ..Network::default() };
        let mut numbers = foldhash::HashMap::default();
        for &component in components {
            let first = part.atom_count;
            let number = |atom: usize| first + self.positions[atom] as usize;
            for &clause in &self.clauses[component] {
                let class = self.network.clause_classes[clause as usize];
                let class = *numbers.entry(class).or_insert_with(|| {
                    part.classes.push(self.network.classes[class as usize].clone());
                    part.classes.len() as u32 - 1
                });
                if let Some(circuit) = self.network.circuit(clause as usize) {
                    part.push_circuit(circuit.mapped(&|atom| Ok(number(atom))), class);
                    continue;
                }
                let literals = self.network.clauses[clause as usize].iter();
                part.clauses
                    .push(literals.map(|literal| {
                        Literal::new(number(literal.atom()), literal.is_positive())
                    }));
                part.clause_classes.push(class);
            }
            part.atom_count += self.atoms[component].len();
        }
        part
    }
}

fn root(parents: &mut [u32], mut atom: usize) -> usize {
    while parents[atom] as usize != atom {
        parents[atom] = parents[parents[atom] as usize];
        atom = parents[atom] as usize;
    }
    atom
}
