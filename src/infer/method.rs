//! The methods that a job can ask for, and how a network was divided among them.

use serde::{Deserialize, Serialize};

/// How to find expectations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Exact on each component where that is cheap. Elsewhere Gibbs sampling, with MC-SAT moves
    /// for the atoms that need them, and tempered if that does not mix.
    #[default]
    Auto,
    /// Exact, by visiting every world of each component.
    Enumerate,
    /// Exact, by passing messages along a clique tree of each component.
    CliqueTree,
    /// Gibbs sampling alone.
    Gibbs,
    /// An MC-SAT step on all atoms before every Gibbs sweep, tempered if that does not mix.
    McSat,
    /// As `Auto`, but it samples every component.
    Sample,
}

/// The size of a ground network, and how inference divides it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Layout {
    /// Ground atoms whose truth the evidence leaves open.
    pub unknown_atoms: usize,
    /// Distinct ground clauses that the evidence leaves open.
    pub ground_clauses: usize,
    /// Sets of atoms that share no clause with the rest.
    pub components: usize,
    /// The atoms in the largest of them.
    pub largest_component: usize,
    /// Atoms whose expectations are exact.
    pub exact_atoms: usize,
    /// How many of those a clique tree solves. The rest are enumerated.
    pub clique_tree_atoms: usize,
    /// Atoms whose expectations are sampled.
    pub sampled_atoms: usize,
    /// Whether any of those get MC-SAT moves.
    pub mc_sat: bool,
}

impl Layout {
    /// Of two networks side by side.
    pub(crate) fn beside(self, other: Self) -> Self {
        Self {
            unknown_atoms: self.unknown_atoms + other.unknown_atoms,
            ground_clauses: self.ground_clauses + other.ground_clauses,
            components: self.components + other.components,
            largest_component: self.largest_component.max(other.largest_component),
            exact_atoms: self.exact_atoms + other.exact_atoms,
            clique_tree_atoms: self.clique_tree_atoms + other.clique_tree_atoms,
            sampled_atoms: self.sampled_atoms + other.sampled_atoms,
            mc_sat: self.mc_sat || other.mc_sat,
        }
    }

    /// The methods in use, by their names in a job file.
    pub fn method(&self) -> &'static str {
        let names = match (self.exact_atoms > self.clique_tree_atoms, self.clique_tree_atoms > 0) {
            (false, false) => ["enumerate", "gibbs", "mc-sat"],
            (true, false) => ["enumerate", "enumerate and gibbs", "enumerate and mc-sat"],
            (false, true) => ["clique-tree", "clique-tree and gibbs", "clique-tree and mc-sat"],
            (true, true) => [
                "enumerate and clique-tree",
                "enumerate, clique-tree and gibbs",
                "enumerate, clique-tree and mc-sat",
            ],
        };
        names[if self.sampled_atoms == 0 { 0 } else { 1 + usize::from(self.mc_sat) }]
    }
}
