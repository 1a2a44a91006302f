//! Worlds that satisfy the hard clauses, or the clauses that rule all worlds out.

use batsat::{BasicCallbacks, BasicSolver, Lit, SolverInterface, SolverOpts, Var, lbool};
use rand::RngExt;

use super::literal::Literal;
use super::network::{Class, Conflict, Constraint, Network};
use crate::math::random::Key;

/// Succeeds if some world satisfies every hard clause.
pub(super) fn check(network: &Network) -> Result<(), Conflict> {
    let hard = || network.iter().filter(|(_, class)| class.is_hard());
    let uniform_world_works = |value| hard().all(|(constraint, _)| constraint.holds(|_| value));
    if !network.has_hard_clauses() || uniform_world_works(false) || uniform_world_works(true) {
        return Ok(());
    }
    if Solver::new(network, Key::new(0)).solve(&[]).is_some() {
        return Ok(());
    }
    // Give each clause a switch. The switches in the unsatisfiable core name the culprits.
    let mut solver = Solver::empty(network.atom_count, Key::new(0));
    let mut switches = Vec::new();
    for (constraint, _) in hard() {
        let switch = Lit::new(solver.inner.new_var_default(), true);
        solver.add(constraint, Some(!switch));
        switches.push(switch);
    }
    solver.inner.solve_limited(&switches);
    let blamed = (hard().zip(switches))
        .filter(|(_, switch)| solver.inner.unsat_core_contains_var(switch.var()));
    let named = blamed.filter_map(|((constraint, class), _)| match *class {
        Class::Hard { rule } => Some((rule, constraint.to_circuit())),
        Class::Soft(_) => None,
    });
    Err(Conflict(named.collect()))
}

/// A SAT solver over a network's hard clauses. It guesses at random, so its solutions differ.
pub(super) struct Solver {
    inner: BasicSolver,
    atom_count: usize,
    /// The network's atoms, and then those that stand for parts of circuits.
    variables: Vec<Var>,
}

impl Solver {
    pub fn new(network: &Network, key: Key) -> Self {
        let mut solver = Self::empty(network.atom_count, key);
        for (constraint, _) in network.iter().filter(|(_, class)| class.is_hard()) {
            solver.add(constraint, None);
        }
        solver
    }

    fn empty(atom_count: usize, key: Key) -> Self {
        // The solver's own generator wants a seed between 1 and 2^31 - 2.
        let random_seed = f64::from(key.generator().random_range(1..i32::MAX - 1));
        let options =
            SolverOpts { random_seed, rnd_pol: true, rnd_init_act: true, ..Default::default() };
        let mut inner = BasicSolver::new(options, BasicCallbacks::new());
        let variables = (0..atom_count).map(|_| inner.new_var_default()).collect();
        Self { inner, atom_count, variables }
    }

    fn add(&mut self, constraint: Constraint, escape: Option<Lit>) {
        match constraint {
            Constraint::Clause(literals) => self.add_clause(literals, escape),
            Constraint::Circuit(circuit) => {
                circuit.lower(&mut self.variables.len(), &mut |literals, _| {
                    let needed = literals.iter().map(|literal| literal.atom() + 1).max();
                    let count = self.variables.len().max(needed.unwrap_or(0));
                    self.variables.resize_with(count, || self.inner.new_var_default());
                    self.add_clause(literals, escape);
                });
            }
        }
    }

    fn add_clause(&mut self, literals: &[Literal], escape: Option<Lit>) {
        let convert =
            |literal: &Literal| Lit::new(self.variables[literal.atom()], literal.is_positive());
        let mut clause: Vec<Lit> = literals.iter().map(convert).chain(escape).collect();
        self.inner.add_clause_reuse(&mut clause);
    }

    /// A solution that grants as many of the first `wishes` as it can.
    pub fn solve(&mut self, wishes: &[Literal]) -> Option<Vec<bool>> {
        let mut wishes: Vec<Lit> = wishes
            .iter()
            .map(|wish| Lit::new(self.variables[wish.atom()], wish.is_positive()))
            .collect();
        let mut solved = self.inner.solve_limited(&wishes) == lbool::TRUE;
        while !solved && !wishes.is_empty() {
            // Keep those before the one that failed. Dropping an eighth at least bounds the tries.
            let failed =
                wishes.iter().rposition(|wish| self.inner.unsat_core_contains_var(wish.var()));
            wishes.truncate(failed.unwrap_or(0).min(wishes.len() * 7 / 8));
            solved = self.inner.solve_limited(&wishes) == lbool::TRUE;
        }
        let value = |&variable: &Var| self.inner.value_var(variable) == lbool::TRUE;
        solved.then(|| self.variables[..self.atom_count].iter().map(value).collect())
    }
}
