//! A comparison's rows as text, for a terminal or a page.

use super::results::{Accuracy, ComparisonRow};
use crate::report::numbers::{brief, grouped};

impl ComparisonRow {
    /// The headings of [`Self::cells`].
    pub const HEADINGS: [&str; 13] = [
        "method",
        "samples",
        "seconds",
        "set-up",
        "RMS error",
        "largest",
        "bias",
        "noise",
        "in s.e.",
        "cosine",
        "eff./s",
        "covered",
        "converged",
    ];

    /// Its figures, rounded for people to read. A method that refused has only its name.
    pub fn cells(&self) -> Vec<String> {
        let Some(cost) = self.cost else { return vec![self.method.into()] };
        let number = |value| brief(value, 2);
        let measure = |of: fn(&Accuracy) -> Option<f64>| self.accuracy.as_ref().and_then(of);
        let cells = [
            Some(self.method.into()),
            Some(cost.samples.map_or("exact".into(), |samples| grouped(samples as usize))),
            Some(number(cost.seconds)),
            cost.setup_seconds.map(number),
            measure(|found| Some(found.rms_error)).map(number),
            measure(|found| Some(found.largest_error)).map(number),
            measure(|found| found.bias).map(number),
            measure(|found| found.bias_from_noise).map(number),
            measure(|found| found.disagreement).map(|score| format!("{score:.1}")),
            measure(|found| found.cosine).map(|cosine| format!("{cosine:.6}")),
            cost.effective_samples_per_second.map(|rate| grouped(rate as usize)),
            measure(|found| found.coverage).map(|share| format!("{:.0}%", 100.0 * share)),
            cost.samples.map(|_| format!("{}/{}", cost.converged, cost.repeats)),
        ];
        cells.map(|cell| cell.unwrap_or("-".into())).into()
    }
}
