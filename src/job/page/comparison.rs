//! The page of a comparison of methods.

use maud::html;

use crate::job::comparison::{Comparison, ComparisonRow, Part};
use crate::job::settings::Job;
use crate::report::Plot;
use crate::report::numbers::grouped;
use crate::report::page::{cell, document, section, table};

const KEY: &str = "Bias is the mean error over repeats, and noise is what chance alone would make \
    it. In stated standard errors (s.e.), about 1 is sound. Covered is the share of errors within \
    the stated 95% intervals, and eff./s is effective samples a second.";

pub(in crate::job) fn comparison(job: &Job, comparison: &Comparison, plots: &[Plot]) -> Vec<u8> {
    let Comparison { unit, size, exact_size, rows, .. } = comparison;
    let cells = |row: &ComparisonRow| Vec::from_iter(row.cells().into_iter().map(Some).map(cell));
    let part = |rows: &[ComparisonRow]| {
        let title = match rows[0].part {
            Part::Whole => "Against the exact gradient",
            Part::Exact => "The exact part, against its exact gradient",
            Part::Rest => "The rest, against estimates at the largest budget",
        };
        let body = html! {
            (table(&ComparisonRow::HEADINGS, rows.iter().filter(|row| row.refusal.is_none()).map(cells)))
            @for row in rows { @if let Some(reason) = &row.refusal { p.note { (row.method) " cannot take it: " (reason) } } }
        };
        section(title, KEY, body)
    };
    let body = html! {
        (section("Error and cost", "An exact method has no error, so its cost is an upright line.", html! { div.pair { @for plot in plots { (plot.to_figure()) } } }))
        @for rows in rows.chunk_by(|one, other| one.part == other.part) { (part(rows)) }
        (super::settings(job, &job.named_query()))
    };
    let subtitle = format!(
        "Methods of finding the gradient of a {}. Exact inference can solve {} of its {} {unit}.",
        job.family.description(),
        grouped(*exact_size),
        grouped(*size)
    );
    document(&super::title(job), &subtitle, body)
}
