//! The most probable world: exact on the components where that is cheap, searched for on the rest.

mod landscape;
mod state;
mod walk;

use rayon::prelude::*;

use self::landscape::Landscape;
use super::components::Components;
use super::method::Method;
use super::network::Network;
use super::plan::{Obstacle, Plan, choose};
use super::satisfy;
use crate::math::random::Key;

/// For each sample that is asked for, a restart visits about this many literals in all components...
const WORK_PER_SAMPLE: f64 = 2_000.0;
/// ...but visits each literal at least and at most this often.
const PASSES_PER_SAMPLE: [f64; 2] = [0.001, 0.5];

/// A world that satisfies the hard clauses.
pub(crate) struct Mode {
    pub world: Vec<bool>,
    /// The atoms whose values come from local search. With none, no world is more probable.
    pub searched_atoms: usize,
}

impl Mode {
    /// The effort of the search is proportional to `samples`.
    pub fn find(
        network: &Network,
        weights: &[f64],
        method: Method,
        samples: u64,
        key: Key,
    ) -> Result<Self, Obstacle> {
        satisfy::check(network).map_err(Obstacle::Unsatisfiable)?;
        let components = Components::new(network);
        let (plans, searched) = choose(&components, method)?;
        let solve = |plan: Plan| {
            let part = plan.into_part(&components);
            (part.solver.most_probable(weights), part.atoms)
        };
        let mut parts: Vec<_> = plans.into_par_iter().map(solve).collect();

        let rows = searched.iter().flat_map(|&component| &components.clauses[component]);
        let literals: usize = rows.map(|&row| network.clauses[row as usize].len()).sum();
        let [least, most] = PASSES_PER_SAMPLE;
        let passes = samples as f64 * (WORK_PER_SAMPLE / literals as f64).clamp(least, most);
        parts.par_extend(searched.par_iter().map(|&component| {
            let landscape = Landscape::new(components.extract(&[component]), weights);
            let world = walk::search(&landscape, passes, key.child(component as u64));
            (world, components.atoms[component].to_vec())
        }));

        let mut world = vec![false; network.atom_count];
        for (values, atoms) in parts {
            // Copies of one shape lie end to end, and share their values.
            for (&atom, &value) in atoms.iter().zip(values.iter().cycle()) {
                world[atom as usize] = value;
            }
        }
        let sizes = searched.iter().map(|&component| components.atoms[component].len());
        Ok(Self { world, searched_atoms: sizes.sum() })
    }
}
