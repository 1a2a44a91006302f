//! A comparison of methods, as text for people.

use markov_trainer::{Comparison, ComparisonRow, Part};

use super::printable;
use super::tables::grouped;

const KEY: &str = "\
seconds: one estimate with its burn-in, after its set-up. eff./s: effective samples a second.
bias: the mean error over repeats. noise: what chance alone would make it. in s.e.: the bias in
stated standard errors, where about 1 is sound. covered: by the stated 95% intervals.
";

pub fn table(comparison: &Comparison) -> String {
    let Comparison { unit, size, exact_size, exact_share, rows, .. } = comparison;
    let mut text = String::new();
    for rows in rows.chunk_by(|one, other| one.part == other.part) {
        let some = |count: usize, share: f64| {
            format!("{} of {} {unit} ({:.1}%)", grouped(count), grouped(*size), 100.0 * share)
        };
        text += &match rows[0].part {
            Part::Exact => format!(
                "The exact part, {}, against its exact gradient:\n",
                some(*exact_size, *exact_share)
            ),
            Part::Rest => format!(
                "Too large for exact inference, {}, against estimates at the largest budget:\n",
                some(size - exact_size, 1.0 - exact_share)
            ),
            _ => format!("All {} {unit}, against the exact gradient:\n", grouped(*size)),
        };
        text += &(aligned(rows) + "\n");
    }
    let seconds = comparison.preparation_seconds;
    text + KEY + &format!("Reading the job and finding the exact gradient took {seconds:.3} s.\n")
}

/// Each row is its cells and then a remark, which takes the place of any that are missing.
fn aligned(rows: &[ComparisonRow]) -> String {
    let is_rest = rows[0].part == Part::Rest;
    let heading = (
        ComparisonRow::HEADINGS.map(String::from).into(),
        if is_rest { "against" } else { "" }.into(),
    );
    let mut lines: Vec<(Vec<String>, String)> = vec![heading];
    lines.extend(rows.iter().map(|row| {
        let remark = match (&row.refusal, &row.accuracy) {
            (Some(reason), _) => format!("cannot: {reason}"),
            (None, None) => "nothing; add a sampler or a repeat".into(),
            (None, Some(found)) if is_rest => found.against.clone(),
            (None, Some(_)) => String::new(),
        };
        (row.cells(), printable::name(&remark))
    }));
    let widths: [usize; ComparisonRow::HEADINGS.len()] = std::array::from_fn(|column| {
        lines.iter().filter_map(|(cells, _)| cells.get(column)).map(String::len).max().unwrap_or(0)
    });
    let mut text = String::new();
    for (cells, remark) in &lines {
        let mut line = format!("{:1$}", cells[0], widths[0]);
        line.extend(
            cells.iter().zip(widths).skip(1).map(|(cell, width)| format!("  {cell:>width$}")),
        );
        text += format!("{line}  {remark}").trim_end();
        text.push('\n');
    }
    text
}
