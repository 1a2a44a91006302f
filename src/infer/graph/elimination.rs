//! The order in which to sum variables out, by the min-fill rule (Kjaerulff, 1990).
//!
//! Summing a variable out needs a table over it and its remaining neighbours, and joins those
//! neighbours to each other. The next variable is always the one that adds the fewest edges.

use std::collections::BTreeSet;

use super::factors::FactorGraph;
use crate::math::Rows;

/// One clique for each variable, in the order of elimination: its remaining neighbours in ascending
/// order and then itself. None if the cliques would have more than `most_cells` cells together.
pub(super) fn cliques(graph: &FactorGraph, most_cells: usize) -> Option<Rows<u32>> {
    if graph.states <= 1 {
        // A variable with one state is a constant, and ties nothing together.
        let alone = (0..graph.variables as u32).map(|variable| (variable as usize, variable));
        let fits = graph.variables <= most_cells * graph.states;
        return fits.then(|| Rows::grouped(graph.variables, alone));
    }
    let widest = most_cells.max(1).ilog(graph.states) as usize;
    let neighbours = neighbours(graph, widest, most_cells)?;
    // The bound holds for any subgraph, and is far tighter without the sparse fringe.
    let is_busy = |variable: usize| {
        2 * neighbours[variable].len() * graph.variables > neighbours.items().len()
    };
    let busy = || (0..graph.variables).filter(|&variable| is_busy(variable));
    let busy_ends = busy()
        .flat_map(|variable| &neighbours[variable])
        .filter(|&&other| is_busy(other as usize))
        .count();
    if busy_ends > 0 && !may_fit(graph.states, busy().count(), busy_ends / 2, most_cells) {
        return None;
    }
    let mut remainder = Remainder::new(&neighbours, widest);
    let (mut cliques, mut cells_left) = (Rows::default(), most_cells);
    for variables_left in (1..=graph.variables).rev() {
        if !may_fit(graph.states, variables_left, remainder.edges, cells_left) {
            return None;
        }
        let clique = remainder.eliminate()?;
        cells_left = cells_left.checked_sub(graph.states.pow(clique.len() as u32))?;
        cliques.push(clique);
    }
    Some(cliques)
}

/// Each edge widens the clique of whichever end goes first, so by convexity any order needs at
/// least `variables * states^(1 + edges / variables)` cells.
fn may_fit(states: usize, variables: usize, edges: usize, cells: usize) -> bool {
    let least = variables as f64 * (states as f64).powf(1.0 + edges as f64 / variables as f64);
    least <= cells as f64 * (1.0 + 1e-9)
}

/// The variables that share a factor with each, or None as soon as they are plainly too many.
fn neighbours(graph: &FactorGraph, widest: usize, most_cells: usize) -> Option<Rows<u32>> {
    let mut scopes = graph.tables.clone();
    graph.indicators.iter().for_each(|pairs| scopes.push(pairs.iter().map(|pair| pair.0)));
    if scopes.iter().any(|scope| scope.len() > widest) {
        return None;
    }
    let memberships = (scopes.iter().zip(0u32..))
        .flat_map(|(scope, factor)| scope.iter().map(move |&member| (member as usize, factor)));
    let factors = Rows::grouped(graph.variables, memberships);
    let (mut neighbours, mut seen_by) = (Rows::default(), vec![usize::MAX; graph.variables]);
    for (variable, factors) in factors.iter().enumerate() {
        seen_by[variable] = variable;
        let others = factors.iter().flat_map(|&factor| &scopes[factor as usize]).copied();
        neighbours.push(others.filter(|&other| {
            std::mem::replace(&mut seen_by[other as usize], variable) != variable
        }));
        if !may_fit(graph.states, graph.variables, neighbours.items().len() / 2, most_cells) {
            return None;
        }
    }
    Some(neighbours)
}

/// Ordered so that the least is eliminated next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    fill: u32,
    degree: u32,
    variable: u32,
}

/// The graph over the variables that are not yet eliminated.
struct Remainder {
    neighbours: Vec<BTreeSet<u32>>,
    edges: usize,
    /// The most variables in a clique. One with too many neighbours is no candidate, so the fill
    /// of a hub, which is quadratic in its degree, is never counted.
    widest: usize,
    candidates: Vec<Option<Candidate>>,
    queue: BTreeSet<Candidate>,
}

impl Remainder {
    fn new(neighbours: &Rows<u32>, widest: usize) -> Self {
        let mut remainder = Self {
            neighbours: neighbours.iter().map(|row| row.iter().copied().collect()).collect(),
            edges: neighbours.items().len() / 2,
            widest,
            candidates: vec![None; neighbours.len()],
            queue: BTreeSet::new(),
        };
        (0..neighbours.len() as u32).for_each(|variable| remainder.assess(variable));
        remainder
    }

    /// The pairs of a variable's neighbours that are not each other's.
    fn missing_edges(&self, variable: u32) -> impl Iterator<Item = (u32, u32)> {
        let around = &self.neighbours[variable as usize];
        let pairs =
            around.iter().flat_map(|&high| around.range(..high).map(move |&low| (low, high)));
        pairs.filter(|(low, high)| !self.neighbours[*high as usize].contains(low))
    }

    fn assess(&mut self, variable: u32) {
        let degree = self.neighbours[variable as usize].len();
        let candidate = (degree < self.widest).then(|| Candidate {
            fill: self.missing_edges(variable).count() as u32,
            degree: degree as u32,
            variable,
        });
        self.requeue(variable, candidate);
    }

    fn requeue(&mut self, variable: u32, candidate: Option<Candidate>) {
        if let Some(old) = std::mem::replace(&mut self.candidates[variable as usize], candidate) {
            self.queue.remove(&old);
        }
        self.queue.extend(candidate);
    }

    /// Removes the best candidate, if there is one, and returns its clique.
    fn eliminate(&mut self) -> Option<Vec<u32>> {
        let variable = self.queue.first()?.variable;
        self.requeue(variable, None);
        for (low, high) in self.missing_edges(variable).collect::<Vec<_>>() {
            self.join(low, high);
        }
        let around = std::mem::take(&mut self.neighbours[variable as usize]);
        self.edges -= around.len();
        for &neighbour in &around {
            self.neighbours[neighbour as usize].remove(&variable);
            self.assess(neighbour);
        }
        Some(around.into_iter().chain([variable]).collect())
    }

    /// Adds an edge, which every common neighbour of its ends then need not add. The caller
    /// assesses the ends afresh, so until then their fill may be too low.
    fn join(&mut self, low: u32, high: u32) {
        let common = &self.neighbours[low as usize] & &self.neighbours[high as usize];
        for variable in common {
            let eased = self.candidates[variable as usize]
                .map(|old| Candidate { fill: old.fill.saturating_sub(1), ..old });
            self.requeue(variable, eased);
        }
        self.neighbours[low as usize].insert(high);
        self.neighbours[high as usize].insert(low);
        self.edges += 1;
    }
}
