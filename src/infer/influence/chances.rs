//! The chance that a row of a network is violated, when its sites are independent.
//!
//! A *site* is an exactly-one block, or an atom that is in none. Its value is its true atom, if any.

use rayon::prelude::*;

use crate::infer::circuit::Circuit;
use crate::infer::literal::Literal;
use crate::infer::network::{Constraint, Network, site_numbers};
use crate::math::Rows;

/// A smaller factor counts as zero, so that dividing a product by a factor is accurate.
const LEAST_FACTOR: f64 = 1e-150;
/// A formula is split into cases only while their number times its size stays within this.
const MOST_WORK: usize = 4096;

/// A site's number, and its true atom. `None` if it has none, or none that the row mentions.
type Value = (u32, Option<u32>);

/// What is worked out once for a row.
enum Form {
    /// A clause whose literals have a site each. It is violated with the product of their chances
    /// of being false, which is kept as the zeros among those and the product of the rest.
    Clause {
        product: f64,
        zeros: u32,
    },
    Formula(Box<Formula>),
    Block,
}

struct Formula {
    circuit: Circuit,
    /// The mentioned atoms of each site that it mentions twice, and so is split on.
    shared: Vec<Vec<u32>>,
}

pub(super) struct Chances<'a> {
    network: &'a Network,
    marginals: &'a [f64],
    site_of: Vec<u32>,
    forms: Vec<Form>,
}

impl<'a> Chances<'a> {
    pub fn new(network: &'a Network, sites: &Rows<u32>, marginals: &'a [f64]) -> Self {
        let site_of = site_numbers(sites);
        let mut chances = Self { network, marginals, site_of, forms: Vec::new() };
        let rows = (0..network.clauses.len()).into_par_iter();
        chances.forms = rows.map_init(Vec::new, |room, row| chances.form(row, room)).collect();
        chances
    }

    /// The chances that a row is violated if this atom of it is true, and if no atom of that site
    /// that it mentions is. A block's own row never is.
    pub fn violation(&self, row: usize, atom: u32) -> [f64; 2] {
        match &self.forms[row] {
            Form::Block => [0.0; 2],
            &Form::Clause { product, zeros } => {
                let literals = &self.network.clauses[row];
                let own = literals[literals.partition_point(|other| other.atom() < atom as usize)];
                let others = match (self.falsity(own), zeros) {
                    (Some(factor), 0) => (product / factor).min(1.0),
                    (None, 1) => product,
                    _ => 0.0,
                };
                if own.is_positive() { [0.0, others] } else { [others, 0.0] }
            }
            Form::Formula(formula) => [Some(atom), None].map(|value| {
                let mut fixed = vec![(self.site_of[atom as usize], value)];
                1.0 - self.by_cases(&formula.circuit, &formula.shared, &mut fixed)
            }),
        }
    }

    /// The chance that a literal is false, unless that counts as zero.
    fn falsity(&self, literal: Literal) -> Option<f64> {
        Some(self.truth(!literal, &[])).filter(|&chance| chance >= LEAST_FACTOR)
    }

    fn form(&self, row: usize, mentions: &mut Vec<(u32, u32)>) -> Form {
        let constraint = self.network.constraint(row);
        mentions.clear();
        let mut mention = |atom: usize| mentions.push((self.site_of[atom], atom as u32));
        match constraint {
            Constraint::Circuit(Circuit::Block(_)) => return Form::Block,
            Constraint::Circuit(circuit) => circuit.for_each_atom(&mut mention),
            Constraint::Clause(literals) => literals.iter().for_each(|one| mention(one.atom())),
        }
        mentions.sort_unstable();
        let by_site = mentions.chunk_by(|left, right| left.0 == right.0);
        let mut repeated = Vec::from_iter(by_site.filter(|site| site.len() > 1));
        if let (Constraint::Clause(literals), []) = (constraint, &repeated[..]) {
            let factors = || literals.iter().map(|&literal| self.falsity(literal));
            let zeros = factors().filter(Option::is_none).count() as u32;
            return Form::Clause { product: factors().flatten().product(), zeros };
        }

        repeated.sort_by_key(|site| std::cmp::Reverse(site.len()));
        let (mut shared, mut work) = (Vec::new(), mentions.len());
        for site in repeated {
            let mut atoms = Vec::from_iter(site.iter().map(|&(_, atom)| atom));
            atoms.dedup();
            if work * (atoms.len() + 1) <= MOST_WORK {
                work *= atoms.len() + 1;
                shared.push(atoms);
            }
        }
        Form::Formula(Box::new(Formula { circuit: constraint.to_circuit(), shared }))
    }

    /// The chance that a circuit holds, as a sum over the values of the `shared` sites.
    fn by_cases(&self, circuit: &Circuit, shared: &[Vec<u32>], fixed: &mut Vec<Value>) -> f64 {
        let Some((atoms, rest)) = shared.split_first() else { return self.holds(circuit, fixed) };
        let site = self.site_of[atoms[0] as usize];
        if fixed[0].0 == site {
            return self.by_cases(circuit, rest, fixed);
        }
        let cases = atoms.iter().map(|&atom| (Some(atom), self.marginals[atom as usize]));
        let none = 1.0 - cases.clone().map(|(_, chance)| chance).sum::<f64>();
        let mut sum = 0.0;
        for (value, chance) in cases.chain([(None, none)]).filter(|case| case.1 > 0.0) {
            fixed.push((site, value));
            sum += chance * self.by_cases(circuit, rest, fixed);
            fixed.pop();
        }
        sum
    }

    /// The same, taking every mention of a site that is not fixed as independent of the others.
    fn holds(&self, circuit: &Circuit, fixed: &[Value]) -> f64 {
        match circuit {
            Circuit::Literal(literal) => self.truth(*literal, fixed),
            Circuit::All(parts) => parts.iter().map(|part| self.holds(part, fixed)).product(),
            Circuit::Any(parts) => {
                1.0 - parts.iter().map(|part| 1.0 - self.holds(part, fixed)).product::<f64>()
            }
            Circuit::Block(_) => unreachable!("a block is no part of a formula"),
        }
    }

    fn truth(&self, literal: Literal, fixed: &[Value]) -> f64 {
        let atom = literal.atom();
        let chance = match fixed.iter().find(|(site, _)| *site == self.site_of[atom]) {
            Some(&(_, value)) => f64::from(value == Some(atom as u32)),
            None => self.marginals[atom],
        };
        if literal.is_positive() { chance } else { 1.0 - chance }
    }
}
