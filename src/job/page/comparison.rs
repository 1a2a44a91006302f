//! The page of a comparison of methods.

use maud::{Markup, html};

use crate::job::comparison::{Accuracy, Comparison, ComparisonRow, Part};
use crate::job::settings::Job;
use crate::report::Plot;
use crate::report::numbers::{brief, grouped};
use crate::report::page::{cell, document, section, table};

const HEADINGS: [&str; 10] = [
    "method",
    "samples",
    "seconds",
    "RMS error",
    "largest",
    "bias",
    "noise",
    "cosine",
    "covered",
    "converged",
];
const KEY: &str = "Bias is the mean error over repeats, and noise is what chance alone would make it. Covered is the share of errors within the stated 95% intervals.";

pub(in crate::job) fn comparison(job: &Job, comparison: &Comparison, plots: &[Plot]) -> Vec<u8> {
    let Comparison { unit, size, exact_size, rows, .. } = comparison;
    let part = |rows: &[ComparisonRow]| {
        let title = match rows[0].part {
            Part::Whole => "Against the exact gradient",
            Part::Exact => "The exact part, against its exact gradient",
            Part::Rest => "The rest, against estimates at the largest budget",
        };
        let body = html! {
            (table(&HEADINGS, rows.iter().filter(|row| row.refusal.is_none()).map(cells)))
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

fn cells(row: &ComparisonRow) -> Vec<Markup> {
    let measure = |of: fn(&Accuracy) -> Option<String>| row.accuracy.as_ref().and_then(of);
    let cells = [
        Some(row.method.into()),
        row.cost
            .map(|cost| cost.samples.map_or("exact".into(), |samples| grouped(samples as usize))),
        row.cost.map(|cost| brief(cost.seconds, 2)),
        measure(|found| Some(brief(found.rms_error, 2))),
        measure(|found| Some(brief(found.largest_error, 2))),
        measure(|found| Some(brief(found.bias?, 2))),
        measure(|found| Some(brief(found.bias_from_noise?, 2))),
        measure(|found| Some(format!("{:.5}", found.cosine?))),
        measure(|found| Some(format!("{:.0}%", 100.0 * found.coverage?))),
        row.cost.map(|cost| format!("{} of {}", cost.converged, cost.repeats)),
    ];
    cells.map(cell).into()
}
