//! Builds a network's solvers: an exact one for each shape that has a plan, and chains for the rest.

use rayon::prelude::*;

use super::components::Components;
use super::exact::Solver;
use super::method::{Layout, Method};
use super::network::Network;
use super::plan::{ExactPart, Obstacle, Plan, choose};
use super::sample::{Moves, Shard};
use crate::math::block_length;
use crate::math::random::Key;

/// Components are sampled together until they have this many atoms and clauses.
const LEAST_SHARD: usize = 20_000;

pub(super) struct Partition {
    pub exact: Vec<ExactPart>,
    pub shards: Vec<Shard>,
    pub layout: Layout,
}

impl Partition {
    pub fn new(network: Network, method: Method, key: Key) -> Result<Self, Obstacle> {
        let components = Components::new(&network);
        let (plans, sampled) = choose(&components, method)?;
        let solve = |plan: Plan| plan.into_part(&components);
        let moves = match method {
            Method::Gibbs => Moves::None,
            Method::McSat => Moves::Everywhere,
            Method::Auto | Method::Sample | Method::Enumerate | Method::CliqueTree => {
                Moves::WhereNeeded
            }
        };
        let work = |members: &[usize]| {
            members.iter().map(|&member| components.size(member)).sum::<usize>() as f64
        };
        let total = work(&sampled);
        let extract = |members: &Vec<usize>| {
            (components.extract(members), components.atoms_of(members), work(members) / total)
        };
        let exact: Vec<ExactPart> = plans.into_par_iter().map(solve).collect();
        let pieces: Vec<_> = pack(&components, &sampled).par_iter().map(extract).collect();

        let sampled_atoms = pieces.iter().map(|(piece, ..)| piece.atom_count).sum();
        let trees = exact.iter().filter(|part| matches!(part.solver, Solver::Tree(_)));
        let layout = Layout {
            unknown_atoms: network.atom_count,
            ground_clauses: network.clauses.len(),
            components: components.len(),
            largest_component: components.atoms.iter().map(<[u32]>::len).max().unwrap_or(0),
            exact_atoms: network.atom_count - sampled_atoms,
            clique_tree_atoms: trees.map(|part| part.atoms.len()).sum(),
            sampled_atoms,
            mc_sat: false,
        };
        // The samplers' tables are the peak of memory, so the whole network goes first.
        drop(components);
        drop(network);
        let sample = |(index, (piece, atoms, share)): (usize, (Network, Vec<u32>, f64))| {
            Shard::new(piece, &atoms, share, moves, key.child(index as u64))
        };
        let shards = pieces.into_par_iter().enumerate().map(sample).collect();
        Ok(Self { exact, shards, layout })
    }
}

/// Groups components into shards, each worth a task of its own and few enough to keep records of.
fn pack(components: &Components, sampled: &[usize]) -> Vec<Vec<usize>> {
    let total = sampled.iter().map(|&component| components.size(component)).sum();
    let target = block_length(total, LEAST_SHARD);
    let (mut shards, mut open, mut filled) = (Vec::new(), Vec::new(), 0);
    for &component in sampled {
        open.push(component);
        filled += components.size(component);
        if filled >= target {
            shards.push(std::mem::take(&mut open));
            filled = 0;
        }
    }
    shards.extend((!open.is_empty()).then_some(open));
    shards
}
