//! Negative log pseudo-likelihood: the sum over sites of `-log P(site as observed | all the rest)`.
//!
//! A site is an atom, or an exactly-one block. If its other values would change the true groundings
//! by `d_1, d_2, ...`, its term is `log(1 + sum of exp(w.d_k))`. Sites with equal changes are merged,
//! which leaves a small logistic regression.

use std::ops::Range;

use foldhash::fast::FixedState;
use indexmap::IndexMap;
use rayon::prelude::*;

use crate::infer::{Class, Conflict, Constraint, Network};
use crate::math::linear::add_scaled;
use crate::math::{Basis, Curvature, Purpose, Rows, block_length};
use crate::optim::{Chains, Expansion, Objective, SecondOrder, Share};

/// Fewer sites than this, or fewer entries in their changes, are not worth a task.
const LEAST_SITES: usize = 4096;
const LEAST_ENTRIES: usize = 32_768;
/// Closes one change in a list of them.
const END: (u32, i64) = (u32::MAX, 0);

/// Distinct lists of changes, each with the total mass of the sites that have it.
type Merged = IndexMap<Vec<(u32, i64)>, f64, FixedState>;

pub(crate) struct PseudoLikelihood {
    /// Each row is a `d`, as weights and changes.
    changes: Basis,
    /// Each term's rows, and its mass.
    terms: Vec<(Range<usize>, f64)>,
    pub share: Share,
}

impl PseudoLikelihood {
    /// The network needs only the clauses that `world` violates, or would after a change at one
    /// site. `mass` gives what the term of an atom's site is multiplied by.
    pub fn new(
        network: &Network,
        world: &[bool],
        mass: impl Fn(usize) -> f64 + Sync,
    ) -> Result<Self, Conflict> {
        let (effects, sites) = (effects(network, world)?, network.sites());
        let length = block_length(sites.len(), LEAST_SITES);
        let merge_block = |block: usize| {
            let mut merger = Merger::new(network);
            for site in block * length..sites.len().min((block + 1) * length) {
                let atoms = sites[site].iter().map(|&atom| atom as usize);
                let others = atoms.filter(|&atom| sites[site].len() == 1 || !world[atom]);
                merger.add(others.map(|atom| &effects[atom]), mass(sites[site][0] as usize));
            }
            merger.merged
        };
        let blocks: Vec<Merged> =
            (0..sites.len().div_ceil(length)).into_par_iter().map(merge_block).collect();
        let mut merged = Merged::default();
        for (changes, mass) in blocks.into_iter().flatten() {
            *merged.entry(changes).or_default() += mass;
        }
        let (mut changes, mut terms) = (Rows::default(), Vec::new());
        for (list, mass) in merged {
            let first = changes.len();
            for change in list.split_inclusive(|entry| *entry == END) {
                let entries = &change[..change.len() - 1];
                changes.push(entries.iter().map(|&(weight, change)| (weight, change as f64)));
            }
            terms.push((first..changes.len(), mass));
        }
        Ok(Self { changes: changes.into(), terms, share: Share::default() })
    }

    /// A term's loss. It overwrites `chances` with the probability of each of its changes.
    #[inline]
    fn term(&self, rows: Range<usize>, weights: &[f64], chances: &mut Vec<f64>) -> f64 {
        let entry = |&(weight, change): &(u32, f64)| weights[weight as usize] * change;
        chances.clear();
        chances.extend(rows.map(|row| self.changes[row].iter().map(entry).sum::<f64>()));
        let highest = chances.iter().copied().fold(0.0, f64::max);
        chances.iter_mut().for_each(|score| *score = (*score - highest).exp());
        let excess = chances.iter().sum::<f64>() + (-highest).exp_m1();
        chances.iter_mut().for_each(|mass| *mass /= 1.0 + excess);
        highest + excess.ln_1p()
    }
}

/// For each atom, the classes of the clauses that its move would mend (true) or break. A move flips
/// the atom and, in a block, the atom that is true there.
fn effects(network: &Network, world: &[bool]) -> Result<Rows<(u32, bool)>, Conflict> {
    let mut homes: Vec<Option<(&[u32], usize)>> = Vec::new();
    for block in network.blocks() {
        homes.resize(network.atom_count, None);
        let chosen = block.iter().find(|&&atom| world[atom as usize]).unwrap_or(&block[0]);
        block.iter().for_each(|&atom| homes[atom as usize] = Some((block, *chosen as usize)));
    }
    let home = |atom: usize| homes.get(atom).copied().flatten();
    let mut effects = Vec::new();
    for (row, (constraint, class)) in network.iter().enumerate() {
        let (number, holds) = (network.clause_classes[row], constraint.holds(|atom| world[atom]));
        if let (false, Class::Hard { rule }) = (holds, class) {
            return Err(Conflict(vec![(*rule, constraint.to_circuit())]));
        }
        let atoms = network.clauses[row].iter().map(|literal| literal.atom());
        if let Constraint::Clause(literals) = constraint
            && atoms.clone().all(|atom| home(atom).is_none())
        {
            let mut holding = literals.iter().filter(|literal| literal.holds_in(world));
            match (holding.next(), holding.next()) {
                (None, _) => effects.extend(atoms.map(|atom| (atom as u32, number, true))),
                (Some(only), None) => effects.push((only.atom() as u32, number, false)),
                _ => {}
            }
        } else if !network.is_block(row) {
            let mut try_move = |atom: usize, partner: usize| {
                if constraint.holds(|at| world[at] ^ (at == atom || at == partner)) != holds {
                    effects.push((atom as u32, number, !holds));
                }
            };
            for atom in atoms.clone() {
                match home(atom) {
                    None => try_move(atom, atom),
                    Some((block, chosen)) if chosen == atom => {
                        let others = block.iter().filter(|&&other| other as usize != chosen);
                        others.for_each(|&other| try_move(other as usize, chosen));
                    }
                    Some((_, chosen)) if atoms.clone().all(|at| at != chosen) => {
                        try_move(atom, chosen)
                    }
                    Some(_) => {}
                }
            }
        }
    }
    let effects = effects.iter().map(|&(atom, class, mends)| (atom as usize, (class, mends)));
    Ok(Rows::grouped(network.atom_count, effects))
}

struct Merger<'a> {
    classes: &'a [Class],
    merged: Merged,
    list: Vec<(u32, i64)>,
    /// By weight; zero between changes.
    totals: Vec<i64>,
    touched: Vec<u32>,
}

impl<'a> Merger<'a> {
    fn new(network: &'a Network) -> Self {
        let (classes, totals) = (&network.classes, vec![0; network.weight_count]);
        Self { classes, totals, merged: Merged::default(), list: Vec::new(), touched: Vec::new() }
    }

    /// Adds a site, given the effects of each of its moves.
    fn add<'b>(&mut self, moves: impl Iterator<Item = &'b [(u32, bool)]>, mass: f64) {
        let Self { classes, merged, list, totals, touched } = self;
        list.clear();
        // A move that breaks a hard rule has probability zero.
        for effects in moves
            .filter(|effects| !effects.iter().any(|effect| classes[effect.0 as usize].is_hard()))
        {
            for &(class, mends) in effects {
                for term in classes[class as usize].terms() {
                    let total = &mut totals[term.weight as usize];
                    touched.extend((*total == 0).then_some(term.weight));
                    *total = total.saturating_add(if mends {
                        term.multiplicity
                    } else {
                        term.multiplicity.saturating_neg()
                    });
                }
            }
            touched.sort_unstable();
            let sums = touched
                .drain(..)
                .map(|weight| (weight, std::mem::take(&mut totals[weight as usize])));
            list.extend(sums.filter(|&(_, total)| total != 0).chain([END]));
        }
        match merged.get_mut(list) {
            Some(total) => *total += mass,
            None => _ = merged.insert(list.clone(), mass),
        }
    }
}

impl Chains for PseudoLikelihood {}

impl Objective for PseudoLikelihood {
    fn evaluate(&mut self, weights: &[f64], gradient: &mut [f64]) -> f64 {
        self.share.whole(Some(self.own(weights, gradient)), gradient).unwrap_or(f64::NAN)
    }
}

impl PseudoLikelihood {
    /// This rank's part of the loss. It overwrites `gradient`.
    fn own(&self, weights: &[f64], gradient: &mut [f64]) -> f64 {
        let (entries, count) = (self.changes.items().len().max(1), self.terms.len());
        let least = (count * LEAST_ENTRIES.max(8 * weights.len())).div_ceil(entries).max(1);
        let sum_block = |terms: &[(Range<usize>, f64)]| {
            let (mut loss, mut gradient, mut chances) = (0.0, vec![0.0; weights.len()], Vec::new());
            for (rows, mass) in terms {
                loss += mass * self.term(rows.clone(), weights, &mut chances);
                for (row, chance) in rows.clone().zip(&chances) {
                    for &(weight, change) in &self.changes[row] {
                        gradient[weight as usize] += mass * chance * change;
                    }
                }
            }
            (loss, gradient)
        };
        let blocks: Vec<_> =
            self.terms.par_chunks(block_length(count, least)).map(sum_block).collect();
        gradient.fill(0.0);
        blocks.iter().for_each(|(_, part)| add_scaled(gradient, 1.0, part));
        blocks.iter().fold(0.0, |sum, (loss, _)| sum + loss)
    }
}

impl SecondOrder for PseudoLikelihood {
    /// The Hessian leaves out the correlation between a block's other values, which steps can bear.
    fn expand(&mut self, weights: &[f64]) -> Expansion {
        let mut gradient = vec![0.0; weights.len()];
        let loss = Some(self.own(weights, &mut gradient));
        let (mut variances, mut chances) = (Vec::new(), Vec::new());
        for (rows, mass) in &self.terms {
            self.term(rows.clone(), weights, &mut chances);
            variances.extend(chances.iter().map(|chance| mass * chance * (1.0 - chance)));
        }
        let mut curvature = Curvature::zero(weights.len(), Purpose::Steps);
        curvature.add_independent(&self.changes, variances);
        self.share.whole_expansion(Expansion {
            loss,
            gradient,
            curvature,
            noise: Vec::new(),
            trusted: true,
            work: 0.0,
        })
    }
}
