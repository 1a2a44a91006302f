//! Connected components: sets of atoms that share no clause with the rest, and so are independent.

use super::network::{Literal, Network};
use crate::math::Rows;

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

    /// A description of a component that is equal for components of the same shape and weights.
    pub fn signature(&self, component: usize, signature: &mut Vec<u32>) {
        signature.clear();
        for &clause in &self.clauses[component] {
            let literals = &self.network.clauses[clause as usize];
            signature.extend([self.network.clause_classes[clause as usize], literals.len() as u32]);
            signature.extend(literals.iter().map(|literal| literal.renumbered(&self.positions).0));
        }
    }

    /// These components as a network of their own, whose atoms are theirs in order.
    pub fn extract(&self, components: &[usize]) -> Network {
        let mut part = Network { weight_count: self.network.weight_count, ..Network::default() };
        let mut numbers = foldhash::HashMap::default();
        for &component in components {
            for &clause in &self.clauses[component] {
                let literals = self.network.clauses[clause as usize].iter();
                part.clauses.push(literals.map(|literal| {
                    let atom = part.atom_count + self.positions[literal.atom()] as usize;
                    Literal::new(atom, literal.is_positive())
                }));
                let class = self.network.clause_classes[clause as usize];
                part.clause_classes.push(*numbers.entry(class).or_insert_with(|| {
                    part.classes.push(self.network.classes[class as usize].clone());
                    part.classes.len() as u32 - 1
                }));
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
