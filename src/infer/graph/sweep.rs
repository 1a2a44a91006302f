//! A Gibbs sweep of a graph, for eight chains side by side in the lanes of a vector.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::factors::{FactorGraph, stride};
use crate::math::Rows;
use crate::math::real::exp_f64;

pub(super) const WIDTH: usize = 8;
/// A variable's state in each chain.
pub(super) type States = [u32; WIDTH];
pub(super) type Values = [f64; WIDTH];

/// Stands for a forbidden score of a table or an indicator. A chain that starts in a forbidden
/// world then moves to the states that break the fewest, and never breaks one that it need not.
const FORBIDDEN: f64 = -1e290;
/// A state that is this much less probable than another, in logarithms, is never drawn.
const NEGLIGIBLE: f64 = -500.0;
/// In a table this small, offering every score to all lanes beats a lookup for each lane.
const SMALL_TABLE: usize = 32;
/// The work of a sweep for each state of a variable, and for each factor of one.
const STATE_WORK: usize = 10;
const FACTOR_WORK: usize = 8;

/// A graph, with the factors that hold each variable.
pub(super) struct Index {
    pub graph: FactorGraph,
    /// Where each table's scores start, and then where the indicators' do.
    starts: Vec<usize>,
    /// Each table with the variable's stride in it.
    tables: Rows<(u32, u32)>,
    /// Each indicator with the state that it asks of the variable.
    indicators: Rows<(u32, u32)>,
}

/// `[f(0), f(1), ...]`, in a loop that shares its caller's instruction set.
#[inline(always)]
pub(super) fn each<T: Copy + Default>(mut of: impl FnMut(usize) -> T) -> [T; WIDTH] {
    let mut all = [T::default(); WIDTH];
    for (lane, value) in all.iter_mut().enumerate() {
        *value = of(lane);
    }
    all
}

impl Index {
    pub fn new(graph: &FactorGraph) -> Self {
        let tables = graph.tables.iter().zip(0..).flat_map(|(scope, table)| {
            let entry = move |member| (table, stride(scope, graph.states, member) as u32);
            scope.iter().map(move |&member| (member as usize, entry(member)))
        });
        let indicators = graph.indicators.iter().zip(0..).flat_map(|(pairs, indicator)| {
            pairs.iter().map(move |&(variable, state)| (variable as usize, (indicator, state)))
        });
        Self {
            graph: graph.clone(),
            starts: graph
                .table_spans()
                .map(|span| span.start)
                .chain([graph.first_indicator()])
                .collect(),
            tables: Rows::grouped(graph.variables, tables),
            indicators: Rows::grouped(graph.variables, indicators),
        }
    }

    /// At most the nanoseconds that one sweep of one world takes.
    pub fn work(&self) -> usize {
        let FactorGraph { variables, states, .. } = self.graph;
        STATE_WORK * variables * states
            + (FACTOR_WORK + states) * self.tables.items().len()
            + FACTOR_WORK * self.indicators.items().len()
    }

    /// Where each world falls in a table.
    #[inline(always)]
    fn positions(&self, table: usize, worlds: &[States]) -> States {
        let (mut positions, states) = ([0; WIDTH], self.graph.states as u32);
        for &variable in &self.graph.tables[table] {
            let own = worlds[variable as usize];
            positions = each(
                #[inline(always)]
                |lane| positions[lane] * states + own[lane],
            );
        }
        positions
    }

    /// An indicator's entry among the scores, and `value` in the worlds where it holds.
    #[inline(always)]
    fn where_held(
        &self,
        indicator: usize,
        worlds: &[States],
        value: impl Fn(usize) -> f64,
    ) -> (usize, Values) {
        let entry = self.starts[self.starts.len() - 1] + indicator;
        let mut values = [value(entry); WIDTH];
        for &(variable, state) in &self.graph.indicators[indicator] {
            let own = worlds[variable as usize];
            values = each(
                #[inline(always)]
                |lane| if own[lane] == state { values[lane] } else { 0.0 },
            );
        }
        (entry, values)
    }

    /// Overwrites `rows` with each state's score, given the other variables.
    #[inline(always)]
    fn condition<S: Simd>(
        &self,
        simd: S,
        variable: usize,
        worlds: &mut [States],
        scores: &[f64],
        rows: &mut [f64x8<S>],
    ) {
        let (states, zero) = (rows.len(), f64x8::splat(simd, 0.0));
        for (row, &score) in rows.iter_mut().zip(&scores[variable * states..]) {
            *row = f64x8::splat(simd, score);
        }
        worlds[variable] = [0; WIDTH];
        for &(table, stride) in &self.tables[variable] {
            let (table, stride) = (table as usize, stride as usize);
            let (firsts, scores) = (
                self.positions(table, worlds),
                &scores[self.starts[table]..self.starts[table + 1]],
            );
            if scores.len() > SMALL_TABLE {
                for (state, row) in rows.iter_mut().enumerate() {
                    let found = each(
                        #[inline(always)]
                        |lane| scores[firsts[lane] as usize + state * stride],
                    );
                    *row += f64x8::load_array(simd, found).max(FORBIDDEN);
                }
                continue;
            }
            let firsts = f64x8::load_array(
                simd,
                each(
                    #[inline(always)]
                    |lane| f64::from(firsts[lane]),
                ),
            );
            let mut run = 0;
            while run < scores.len() {
                for first in run..run + stride {
                    let is_there = firsts.simd_eq(first as i32 as f64);
                    for (state, row) in rows.iter_mut().enumerate() {
                        *row += is_there.select(
                            f64x8::splat(simd, scores[first + state * stride]).max(FORBIDDEN),
                            zero,
                        );
                    }
                }
                run += stride * states;
            }
        }
        for &(indicator, state) in &self.indicators[variable] {
            worlds[variable] = [state; WIDTH];
            let (_, held) =
                self.where_held(indicator as usize, worlds, |entry| scores[entry].max(FORBIDDEN));
            rows[state as usize] += f64x8::load_array(simd, held);
        }
    }

    /// Redraws each variable given the rest, at `levels` that are uniform below one. The
    /// distributions that it draws from are added to `sums`, unless that is empty.
    #[inline(always)]
    pub fn sweep<S: Simd>(
        &self,
        simd: S,
        worlds: &mut [States],
        (scores, coldness): (&[f64], f64),
        mut levels: impl FnMut() -> Values,
        sums: &mut [Values],
    ) {
        let (states, zero) = (self.graph.states, f64x8::splat(simd, 0.0));
        let mut rows = vec![zero; states];
        for variable in 0..self.graph.variables {
            self.condition(simd, variable, worlds, scores, &mut rows);
            let (mut highest, mut total) = (f64x8::splat(simd, f64::MIN), zero);
            for row in &mut rows {
                // What is forbidden stays so at every temperature.
                *row = row.simd_gt(FORBIDDEN).select(*row * coldness, *row);
                highest = highest.max(*row);
            }
            for row in &mut rows {
                *row = (*row - highest).simd_gt(NEGLIGIBLE).select(exp_f64(*row - highest), zero);
                total += *row;
            }
            // The last possible state whose mass begins at or below the level, whatever the rounding.
            let (level, mut below, mut chosen) =
                (f64x8::load_array(simd, levels()) * total, zero, zero);
            for (state, &mass) in (0..).zip(&rows) {
                chosen = (below.simd_le(level) & mass.simd_gt(0.0))
                    .select(f64x8::splat(simd, f64::from(state)), chosen);
                below += mass;
            }
            // Adding 2^52 leaves a small whole number in the low bits.
            let chosen = *(chosen + (1u64 << 52) as f64);
            worlds[variable] = each(
                #[inline(always)]
                |lane| chosen[lane].to_bits() as u32,
            );
            if let Some(sums) = sums.get_mut(variable * states..(variable + 1) * states) {
                let scale = f64x8::splat(simd, 1.0) / total.max(1.0);
                for (sum, &mass) in sums.iter_mut().zip(&rows) {
                    *sum = *(f64x8::load_array(simd, *sum) + mass * scale);
                }
            }
        }
    }

    /// Adds one to the entry of each table, and each indicator, that applies to a world.
    #[inline(always)]
    pub fn count_factors(&self, worlds: &[States], sums: &mut [Values]) {
        for table in 0..self.graph.tables.len() {
            for (lane, position) in self.positions(table, worlds).into_iter().enumerate() {
                sums[self.starts[table] + position as usize][lane] += 1.0;
            }
        }
        for indicator in 0..self.graph.indicators.len() {
            let (entry, held) = self.where_held(indicator, worlds, |_| 1.0);
            sums[entry] = each(
                #[inline(always)]
                |lane| sums[entry][lane] + held[lane],
            );
        }
    }

    /// Each world's score.
    #[inline(always)]
    pub fn totals(&self, worlds: &[States], scores: &[f64]) -> Values {
        let mut totals = [0.0; WIDTH];
        let mut add = |first: usize, positions: States| {
            totals = each(
                #[inline(always)]
                |lane| totals[lane] + scores[first + positions[lane] as usize].max(FORBIDDEN),
            );
        };
        for (variable, &states) in worlds.iter().enumerate() {
            add(variable * self.graph.states, states);
        }
        for table in 0..self.graph.tables.len() {
            add(self.starts[table], self.positions(table, worlds));
        }
        for indicator in 0..self.graph.indicators.len() {
            let (_, held) =
                self.where_held(indicator, worlds, |entry| scores[entry].max(FORBIDDEN));
            totals = each(
                #[inline(always)]
                |lane| totals[lane] + held[lane],
            );
        }
        totals
    }
}
