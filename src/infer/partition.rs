//! Decides, for each component, among enumeration, the clique tree and sampling.

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::components::{Components, Signature};
use super::exact::{self, ClauseTree, Enumerator, Solver};
use super::network::{Conflict, Network};
use super::sample::{Moves, Shard};
use crate::math::block_length;
use crate::math::random::Key;

/// `auto` is exact on a component whose pass costs less than sampling it would: about this many
/// nanoseconds for each atom and clause...
const SAMPLING_COST: u64 = 1_000;
/// ...and then dearer ones, cheapest first, until their passes add up to this.
const EXACT_BUDGET: u64 = 250_000_000;
/// Beyond this many clauses a component is not compared with the others, and `auto` looks for its
/// clique tree only if it has fewer than [`DENSE`] clauses for each atom. Both would copy it.
const LARGE: usize = 200_000;
const DENSE: usize = 32;
/// Components are sampled together until they have this many atoms and clauses.
const LEAST_SHARD: usize = 20_000;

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

/// Why inference on a network cannot begin.
#[derive(Debug)]
pub(crate) enum Obstacle {
    Unsatisfiable(Conflict),
    /// The component that holds this atom has too many atoms to enumerate.
    TooLarge {
        atom: usize,
        atoms: usize,
    },
    /// The clique tree of the component that holds this atom would have too many cells.
    TooWide {
        atom: usize,
        atoms: usize,
    },
}

impl Obstacle {
    /// The same obstacle under a new numbering of the atoms.
    pub fn renumbered(mut self, numbers: &[u32]) -> Self {
        match &mut self {
            Self::Unsatisfiable(conflict) => conflict.renumber(numbers),
            Self::TooLarge { atom, .. } | Self::TooWide { atom, .. } => {
                *atom = numbers[*atom] as usize
            }
        }
        self
    }
}

/// Components of one shape, solved once.
pub(super) struct ExactPart {
    pub solver: Solver,
    /// The atoms of each copy, end to end.
    pub atoms: Vec<u32>,
}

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
            members.iter().map(|&member| size(&components, member)).sum::<usize>() as f64
        };
        let total = work(&sampled);
        let extract = |members: &Vec<usize>| {
            (components.extract(members), atoms_of(&components, members), work(members) / total)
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

pub(super) fn atoms_of(components: &Components, members: &[usize]) -> Vec<u32> {
    members.iter().flat_map(|&member| &components.atoms[member]).copied().collect()
}

fn size(components: &Components, component: usize) -> usize {
    components.atoms[component].len() + components.clauses[component].len()
}

/// The cheapest exact method for components of one shape.
pub(super) struct Plan {
    /// Roughly the nanoseconds of one pass.
    pub cost: u64,
    /// None for enumeration.
    tree: Option<Box<ClauseTree>>,
    copies: Vec<usize>,
}

impl Plan {
    pub fn is_tree(&self) -> bool {
        self.tree.is_some()
    }

    pub fn into_part(self, components: &Components) -> ExactPart {
        let solver = match self.tree {
            Some(tree) => Solver::Tree(tree),
            None => Solver::Enumerator(Enumerator::new(components.extract(&self.copies[..1]))),
        };
        ExactPart { solver, atoms: atoms_of(components, &self.copies) }
    }

    /// Gives the copies back if no method that is allowed can solve them.
    pub fn new(
        components: &Components,
        copies: Vec<usize>,
        method: Method,
    ) -> Result<Self, Vec<usize>> {
        let (atoms, clauses) =
            (components.atoms[copies[0]].len(), components.clauses[copies[0]].len());
        let enumeration = exact::cost(atoms, clauses).filter(|_| method != Method::CliqueTree);
        let wins = |cost: u64| enumeration.is_none_or(|enumeration| cost < enumeration);
        let is_hopeless = method == Method::Auto && clauses > LARGE.max(DENSE * atoms);
        let may_win = method != Method::Enumerate
            && !is_hopeless
            && wins(exact::least_tree_cost(atoms, clauses));
        let tree = may_win.then(|| ClauseTree::new(components.extract(&copies[..1]))).flatten();
        match (tree.filter(|tree| wins(tree.cost())), enumeration) {
            (Some(tree), _) => Ok(Self { cost: tree.cost(), tree: Some(Box::new(tree)), copies }),
            (None, Some(cost)) => Ok(Self { cost, tree: None, copies }),
            (None, None) => Err(copies),
        }
    }
}

/// The components, with identical ones together.
pub(super) fn shapes(components: &Components) -> Vec<Vec<usize>> {
    let mut shapes: IndexMap<Signature, Vec<usize>, foldhash::fast::FixedState> =
        IndexMap::default();
    let (mut signature, mut large) = (Signature::default(), Vec::new());
    for component in 0..components.len() {
        if components.clauses[component].len() > LARGE {
            large.push(vec![component]);
            continue;
        }
        components.signature(component, &mut signature);
        match shapes.get_mut(&signature) {
            Some(copies) => copies.push(component),
            None => _ = shapes.insert(std::mem::take(&mut signature), vec![component]),
        }
    }
    shapes.into_values().chain(large).collect()
}

/// The components to solve exactly, and the components to sample.
pub(super) fn choose(
    components: &Components,
    method: Method,
) -> Result<(Vec<Plan>, Vec<usize>), Obstacle> {
    if matches!(method, Method::Gibbs | Method::McSat | Method::Sample) {
        return Ok((Vec::new(), (0..components.len()).collect()));
    }
    let plan = |copies| Plan::new(components, copies, method);
    let (mut plans, mut sampled) = (Vec::new(), Vec::new());
    for outcome in shapes(components).into_par_iter().map(plan).collect::<Vec<_>>() {
        match outcome {
            Ok(plan) => plans.push(plan),
            Err(copies) => {
                let members = &components.atoms[copies[0]];
                let (atom, atoms) = (members[0] as usize, members.len());
                match method {
                    Method::Enumerate => return Err(Obstacle::TooLarge { atom, atoms }),
                    Method::CliqueTree => return Err(Obstacle::TooWide { atom, atoms }),
                    _ => sampled.extend(copies),
                }
            }
        }
    }
    plans.sort_by_key(|plan| plan.cost);
    let (mut exact, mut budget) = (Vec::new(), EXACT_BUDGET);
    for plan in plans {
        let sampling =
            SAMPLING_COST * (plan.copies.len() * size(components, plan.copies[0])) as u64;
        if method != Method::Auto || plan.cost <= sampling {
            exact.push(plan);
        } else if plan.cost <= budget {
            budget -= plan.cost;
            exact.push(plan);
        } else {
            sampled.extend(plan.copies);
        }
    }
    Ok((exact, sampled))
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
