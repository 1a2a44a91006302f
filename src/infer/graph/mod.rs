//! Inference on a factor graph: exact by a clique tree, or sampled where that would be too wide.
//!
//! A world `x` gives each variable a state, and `P(x)` is proportional to the exponential of the
//! sum of the scores that apply to it. Scores and marginals share one layout:
//!
//! 1. `variables * states` unary entries, variable by variable;
//! 2. each table's `states^width` entries, with the first variable of its scope slowest;
//! 3. one entry for each indicator.
//!
//! A score is finite, or minus infinity for what is forbidden.

mod chains;
mod elimination;
mod passes;
mod run;
mod settling;
#[cfg(test)]
mod tests;
mod tree;
mod walks;

use std::ops::Range;

pub(crate) use chains::{Entries, GraphChains, SavedChains};
pub(crate) use run::Run;
pub(crate) use settling::Settling;
pub(crate) use tree::CliqueTree;

use crate::math::Rows;

/// Variables that all have `states` states.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FactorGraph {
    pub variables: usize,
    pub states: usize,
    /// The scope of each dense table: at least one variable, none twice, in any order.
    pub tables: Rows<u32>,
    /// Pairs of a variable and a state, at least one and no variable twice. The indicator's score
    /// applies when they all hold.
    pub indicators: Rows<(u32, u32)>,
}

impl FactorGraph {
    pub fn score_count(&self) -> usize {
        self.first_indicator() + self.indicators.len()
    }

    /// Where each table lies among the scores.
    fn table_spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.tables.iter().scan(self.variables * self.states, |end, scope| {
            let start = *end;
            *end += self.states.pow(scope.len() as u32);
            Some(start..*end)
        })
    }

    fn first_indicator(&self) -> usize {
        self.table_spans().last().map_or(self.variables * self.states, |span| span.end)
    }
}

/// Where `world` falls in a table over `scope`.
fn position(scope: &[u32], states: usize, world: &[u32]) -> usize {
    scope
        .iter()
        .fold(0, |position, &variable| position * states + world[variable as usize] as usize)
}

/// How far [`position`] moves for each state of `variable`: not at all if it is outside the scope.
fn stride(scope: &[u32], states: usize, variable: u32) -> usize {
    let later = scope.iter().rev().position(|&other| other == variable);
    later.map_or(0, |later| states.pow(later as u32))
}

fn largest(values: &[f64]) -> f64 {
    values.iter().fold(f64::NEG_INFINITY, |largest, &value| largest.max(value))
}

/// Scales masses to add up to one, unless all are zero. Returns their sum.
fn normalize(masses: &mut [f64]) -> f64 {
    let sum: f64 = masses.iter().sum();
    let scale = if sum > 0.0 { sum.recip() } else { 0.0 };
    masses.iter_mut().for_each(|mass| *mass *= scale);
    sum
}

/// Turns scores into probabilities, or zeros if all are forbidden. Returns the largest score and
/// the sum of `exp(score - largest)`.
fn soften(scores: &mut [f64]) -> (f64, f64) {
    let shift = largest(scores).max(f64::MIN);
    scores.iter_mut().for_each(|score| *score = (*score - shift).exp());
    (shift, normalize(scores))
}

/// The state at which the distribution function passes `level`. It never has probability zero,
/// even if rounding leaves the total under the level, unless every state has.
fn pick(probabilities: &[f64], mut level: f64) -> u32 {
    let mut picked = 0;
    for (state, &probability) in (0..).zip(probabilities).filter(|(_, mass)| **mass > 0.0) {
        picked = state;
        level -= probability;
        if level < 0.0 {
            break;
        }
    }
    picked
}
