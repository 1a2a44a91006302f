//! Where chains begin when they do not begin at the data.
//!
//! Chains that agree prove nothing if all began in one basin. Random worlds lie in the widest basin,
//! and miss a narrow one however much probability it has. So some chains begin at the extremes, and
//! some where the heaviest clauses want them.

use rand::RngExt;

use crate::infer::literal::Literal;
use crate::infer::network::Network;
use crate::infer::satisfy::Solver;
use crate::infer::worlds::Worlds;
use crate::math::lanes::QUARTER;
use crate::math::random::Key;

/// The chains of the first of the 16 groups from which standard errors come.
const FIRST_GROUP: u64 = 0x0001_0001_0001_0001;
/// Lighter clauses than this cannot hold a narrow mode against its surroundings.
const HEAVY: f64 = 3.0;

/// One word of chains that satisfy the hard clauses. Each group of chains has a start of its own.
pub(super) fn dispersed(network: &Network, costs: &[f64], key: Key) -> Worlds {
    let uniform = |value| (0..network.atom_count).map(|atom| Literal::new(atom, value)).collect();
    let wishes: [Vec<Literal>; 3] = [uniform(false), uniform(true), heaviest_first(network, costs)];
    let mut generator = key.generator();
    let mut truth: Vec<u64> = (0..network.atom_count).map(|_| generator.random()).collect();
    let mut set = |group: usize, atom: usize, value: bool| {
        let chains = FIRST_GROUP << group;
        truth[atom] = if value { truth[atom] | chains } else { truth[atom] & !chains };
    };
    let mut solver = network.has_hard_clauses().then(|| Solver::new(network, key));
    for group in 0..QUARTER {
        let wishes = wishes.get(group).map_or(&[][..], Vec::as_slice);
        match &mut solver {
            Some(solver) => {
                let solution =
                    solver.solve(wishes).expect("the engine has checked the hard clauses");
                solution.into_iter().enumerate().for_each(|(atom, value)| set(group, atom, value));
            }
            None => wishes.iter().for_each(|wish| set(group, wish.atom(), wish.is_positive())),
        }
    }
    Worlds::new(truth.len(), |atom| truth[atom])
}

/// Literals that give each heavy soft clause its way, as far as the heavier ones allow.
fn heaviest_first(network: &Network, costs: &[f64]) -> Vec<Literal> {
    let rows = (0..network.clauses.len()).filter(|&row| network.circuit(row).is_none());
    let clauses =
        rows.map(|row| (costs[network.clause_classes[row] as usize], &network.clauses[row]));
    let mut heavy: Vec<_> =
        clauses.filter(|(cost, _)| cost.is_finite() && cost.abs() >= HEAVY).collect();
    heavy.sort_by(|left, right| right.0.abs().total_cmp(&left.0.abs()));
    let (mut values, mut wishes) = (vec![None; network.atom_count], Vec::<Literal>::new());
    for (cost, literals) in heavy {
        if literals.iter().any(|literal| values[literal.atom()] == Some(literal.is_positive())) {
            continue;
        }
        // A clause that costs wants one literal true; one that pays wants all false.
        let free = literals.iter().filter(|literal| values[literal.atom()].is_none());
        let first = wishes.len();
        if cost > 0.0 {
            wishes.extend(free.take(1))
        } else {
            wishes.extend(free.map(|&literal| !literal))
        }
        wishes[first..].iter().for_each(|wish| values[wish.atom()] = Some(wish.is_positive()));
    }
    wishes
}
