//! A factor graph, and where each of its scores lies.

use std::ops::Range;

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
    pub(super) fn table_spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.tables.iter().scan(self.variables * self.states, |end, scope| {
            let start = *end;
            *end += self.states.pow(scope.len() as u32);
            Some(start..*end)
        })
    }

    pub(super) fn first_indicator(&self) -> usize {
        self.table_spans().last().map_or(self.variables * self.states, |span| span.end)
    }
}

/// Where `world` falls in a table over `scope`.
pub(super) fn position(scope: &[u32], states: usize, world: &[u32]) -> usize {
    scope
        .iter()
        .fold(0, |position, &variable| position * states + world[variable as usize] as usize)
}

/// How far [`position`] moves for each state of `variable`: not at all if it is outside the scope.
pub(super) fn stride(scope: &[u32], states: usize, variable: u32) -> usize {
    let later = scope.iter().rev().position(|&other| other == variable);
    later.map_or(0, |later| states.pow(later as u32))
}
