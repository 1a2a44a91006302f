//! Decides, for each component, among enumeration, the clique tree and sampling.

use indexmap::IndexMap;
use rayon::prelude::*;

use super::components::{Components, Signature};
use super::exact::{ClauseTree, Enumerator, Solver, enumeration_cost, least_tree_cost};
use super::method::Method;
use super::network::Conflict;

/// `auto` is exact on a component whose pass costs less than sampling it would: about this many
/// nanoseconds for each atom and clause...
const SAMPLING_COST: u64 = 1_000;
/// ...and then dearer ones, cheapest first, until their passes add up to this.
const EXACT_BUDGET: u64 = 250_000_000;
/// Beyond this many clauses a component is not compared with the others, and `auto` looks for its
/// clique tree only if it has fewer than [`DENSE`] clauses for each atom. Both would copy it.
const LARGE: usize = 200_000;
const DENSE: usize = 32;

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
        ExactPart { solver, atoms: components.atoms_of(&self.copies) }
    }

    /// Gives the copies back if no method that is allowed can solve them.
    pub fn new(
        components: &Components,
        copies: Vec<usize>,
        method: Method,
    ) -> Result<Self, Vec<usize>> {
        let (atoms, clauses) =
            (components.atoms[copies[0]].len(), components.clauses[copies[0]].len());
        let enumeration = enumeration_cost(atoms, clauses).filter(|_| method != Method::CliqueTree);
        let wins = |cost: u64| enumeration.is_none_or(|enumeration| cost < enumeration);
        let is_hopeless = method == Method::Auto && clauses > LARGE.max(DENSE * atoms);
        let may_win =
            method != Method::Enumerate && !is_hopeless && wins(least_tree_cost(atoms, clauses));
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
        let sampling = SAMPLING_COST * (plan.copies.len() * components.size(plan.copies[0])) as u64;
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
