//! Divides a network into the components whose truth can be known, and the rest.

use rayon::prelude::*;

use super::components::Components;
use super::method::Method;
use super::network::Network;
use super::plan::{Plan, shapes};

/// Unless it was asked for, enumeration may take about this many nanoseconds on one component.
const LONGEST_ENUMERATION: u64 = 20_000_000_000;

/// Whole components of a network, as a network of their own.
#[derive(Default)]
pub(crate) struct Subnetwork {
    pub network: Network,
    /// Each atom's number in the original network.
    pub atoms: Vec<u32>,
}

impl Subnetwork {
    pub fn whole(network: &Network) -> Self {
        Self { network: network.clone(), atoms: (0..network.atom_count as u32).collect() }
    }
}

/// Components are independent, so an expectation over the network is the sum of those over its parts.
pub(crate) struct Division {
    /// The components that an exact method can solve...
    pub exact: Subnetwork,
    /// ...and the same again, grouped by the method that is cheapest for them.
    pub solutions: [(Method, Subnetwork); 2],
    pub rest: Subnetwork,
}

impl Division {
    /// It spends far more on being exact than `auto` does, and has no limit of its own for the exact
    /// methods among those that are `wanted`.
    pub fn new(network: &Network, wanted: &[Method]) -> Self {
        let components = Components::new(network);
        let place = |copies: Vec<usize>| {
            let plan = |method| Plan::new(&components, vec![copies[0]], method).ok();
            let is_affordable = |plan: &Plan| plan.is_tree() || plan.cost <= LONGEST_ENUMERATION;
            let mut asked = [Method::CliqueTree, Method::Enumerate]
                .into_iter()
                .filter(|method| wanted.contains(method));
            let plan = plan(Method::Auto).filter(is_affordable).or_else(|| asked.find_map(plan));
            (plan.map(|plan| plan.is_tree()), copies)
        };
        let placed: Vec<_> = shapes(&components).into_par_iter().map(place).collect();
        let gather = |belongs: fn(Option<bool>) -> bool| {
            let groups = placed.iter().filter(|(is_tree, _)| belongs(*is_tree));
            let mut members = Vec::from_iter(groups.flat_map(|(_, copies)| copies).copied());
            members.sort_unstable();
            Subnetwork {
                network: components.extract(&members),
                atoms: components.atoms_of(&members),
            }
        };
        Self {
            exact: gather(|is_tree| is_tree.is_some()),
            solutions: [
                (Method::Enumerate, gather(|is_tree| is_tree == Some(false))),
                (Method::CliqueTree, gather(|is_tree| is_tree == Some(true))),
            ],
            rest: gather(|is_tree| is_tree.is_none()),
        }
    }
}
