//! Decides, for each component, between enumerating it and sampling it.

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;

use super::components::Components;
use super::exact::{self, Enumerator};
use super::network::{Conflict, Network};
use super::sample::{Moves, Shard};
use crate::math::block_length;
use crate::math::random::Key;

/// `auto` enumerates a component whose pass costs less than sampling it would: about this many
/// nanoseconds for each atom and clause...
const SAMPLING_COST: u64 = 1_000;
/// ...and then dearer ones, cheapest first, until their passes add up to this.
const EXACT_BUDGET: u64 = 250_000_000;
/// Components are sampled together until they have this many atoms and clauses.
const LEAST_SHARD: usize = 20_000;

/// How to find expectations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Exact on each component where that is cheap. Elsewhere Gibbs sampling, with MC-SAT moves
    /// for the atoms that need them.
    #[default]
    Auto,
    /// Exact, by visiting every world of each component.
    Enumerate,
    /// Gibbs sampling alone.
    Gibbs,
    /// An MC-SAT step on all atoms before every Gibbs sweep.
    McSat,
}

/// The size of a ground network, and how inference divides it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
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
    /// Atoms whose expectations are sampled.
    pub sampled_atoms: usize,
    /// Whether any of those get MC-SAT moves.
    pub mc_sat: bool,
}

impl Layout {
    /// The methods in use, by their names in a job file.
    pub fn method(&self) -> &'static str {
        match (self.exact_atoms > 0, self.sampled_atoms > 0, self.mc_sat) {
            (_, false, _) => "enumerate",
            (false, true, false) => "gibbs",
            (false, true, true) => "mc-sat",
            (true, true, false) => "enumerate and gibbs",
            (true, true, true) => "enumerate and mc-sat",
        }
    }
}

/// Why inference on a network cannot begin.
#[derive(Debug)]
pub(crate) enum Obstacle {
    Unsatisfiable(Conflict),
    /// The component that holds this atom has too many atoms to enumerate.
    TooLarge {
        atom: usize,
        atoms: usize,
    },
}

impl Obstacle {
    /// The same obstacle under a new numbering of the atoms.
    pub fn renumbered(mut self, numbers: &[u32]) -> Self {
        match &mut self {
            Self::Unsatisfiable(Conflict(clauses)) => {
                let literals = clauses.iter_mut().flat_map(|(_, literals)| literals);
                literals.for_each(|literal| *literal = literal.renumbered(numbers));
            }
            Self::TooLarge { atom, .. } => *atom = numbers[*atom] as usize,
        }
        self
    }
}

/// Components of one shape, solved once.
pub(super) struct ExactPart {
    pub enumerator: Enumerator,
    /// The atoms of each copy, end to end.
    pub atoms: Vec<u32>,
}

pub(super) struct Partition {
    pub exact: Vec<ExactPart>,
    pub shards: Vec<Shard>,
    pub layout: Layout,
}

impl Partition {
    pub fn new(network: &Network, method: Method, key: Key) -> Result<Self, Obstacle> {
        let components = Components::new(network);
        let (enumerated, sampled) = choose(&components, method)?;
        let atoms_of = |members: &[usize]| -> Vec<u32> {
            members.iter().flat_map(|&member| &components.atoms[member]).copied().collect()
        };
        let enumerate = |copies: &Vec<usize>| ExactPart {
            enumerator: Enumerator::new(components.extract(&copies[..1])),
            atoms: atoms_of(copies),
        };
        let moves = match method {
            Method::Gibbs => Moves::None,
            Method::McSat => Moves::Everywhere,
            Method::Auto | Method::Enumerate => Moves::WhereNeeded,
        };
        let work = |members: &[usize]| {
            members.iter().map(|&member| size(&components, member)).sum::<usize>() as f64
        };
        let total = work(&sampled);
        let sample = |(index, members): (usize, &Vec<usize>)| {
            Shard::new(
                components.extract(members),
                &atoms_of(members),
                work(members) / total,
                moves,
                key.child(index as u64),
            )
        };
        let exact: Vec<ExactPart> = enumerated.par_iter().map(enumerate).collect();
        let shards: Vec<Shard> =
            pack(&components, &sampled).par_iter().enumerate().map(sample).collect();

        let sampled_atoms = shards.iter().map(|shard| shard.atoms().len()).sum();
        let layout = Layout {
            unknown_atoms: network.atom_count,
            ground_clauses: network.clauses.len(),
            components: components.len(),
            largest_component: components.atoms.iter().map(<[u32]>::len).max().unwrap_or(0),
            exact_atoms: network.atom_count - sampled_atoms,
            sampled_atoms,
            mc_sat: false,
        };
        Ok(Self { exact, shards, layout })
    }
}

fn size(components: &Components, component: usize) -> usize {
    components.atoms[component].len() + components.clauses[component].len()
}

/// The components to enumerate, with identical ones together, and the components to sample.
fn choose(
    components: &Components,
    method: Method,
) -> Result<(Vec<Vec<usize>>, Vec<usize>), Obstacle> {
    if matches!(method, Method::Gibbs | Method::McSat) {
        return Ok((Vec::new(), (0..components.len()).collect()));
    }
    let mut shapes: IndexMap<Vec<u32>, (u64, Vec<usize>), foldhash::fast::FixedState> =
        IndexMap::default();
    let (mut sampled, mut signature) = (Vec::new(), Vec::new());
    for (component, atoms) in components.atoms.iter().enumerate() {
        match exact::cost(atoms.len(), components.clauses[component].len()) {
            Some(cost) => {
                components.signature(component, &mut signature);
                match shapes.get_mut(&signature) {
                    Some((_, copies)) => copies.push(component),
                    None => _ = shapes.insert(signature.clone(), (cost, vec![component])),
                }
            }
            None if method == Method::Enumerate => {
                return Err(Obstacle::TooLarge { atom: atoms[0] as usize, atoms: atoms.len() });
            }
            None => sampled.push(component),
        }
    }
    let mut shapes: Vec<(u64, Vec<usize>)> = shapes.into_values().collect();
    shapes.sort_by_key(|(cost, _)| *cost);
    let (mut enumerated, mut budget) = (Vec::new(), EXACT_BUDGET);
    for (cost, copies) in shapes {
        let sampling = SAMPLING_COST * (copies.len() * size(components, copies[0])) as u64;
        if method == Method::Enumerate || cost <= sampling {
            enumerated.push(copies);
        } else if cost <= budget {
            budget -= cost;
            enumerated.push(copies);
        } else {
            sampled.extend(copies);
        }
    }
    Ok((enumerated, sampled))
}

/// Groups components into shards, each worth a task of its own and few enough to keep records of.
fn pack(components: &Components, sampled: &[usize]) -> Vec<Vec<usize>> {
    let total = sampled.iter().map(|&component| size(components, component)).sum();
    let target = block_length(total, LEAST_SHARD);
    let (mut shards, mut open, mut filled) = (Vec::new(), Vec::new(), 0);
    for &component in sampled {
        open.push(component);
        filled += size(components, component);
        if filled >= target {
            shards.push(std::mem::take(&mut open));
            filled = 0;
        }
    }
    shards.extend((!open.is_empty()).then_some(open));
    shards
}
