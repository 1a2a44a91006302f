//! A plot's axis: what it spans, where values fall on it, and its ticks.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};
use plotters::coord::types::RangedCoordf64;

use crate::report::numbers::{brief, shortened};

/// Positive values that differ by this factor are better read on a logarithmic axis.
const WIDE_RATIO: f64 = 20.0;
const MOST_TICKS: usize = 7;
const LONGEST_NAME: usize = 10;

#[derive(Clone)]
pub(crate) enum Scale {
    Linear,
    Logarithmic,
    /// Whichever of those suits the values.
    Fitting,
    /// From zero to one.
    Share,
    /// Linear, with ticks at whole numbers only.
    Count,
    /// These names, at 0, 1, 2 and so on.
    Named(Vec<String>),
}

#[derive(Clone)]
pub(super) struct Axis {
    scale: Scale,
    pub span: Range<f64>,
}

impl Axis {
    /// For those of these values that it can show, with a margin.
    pub fn new(scale: &Scale, values: impl Iterator<Item = f64>) -> Self {
        let ends = values.filter(|&value| scale.can_show(value)).map(|value| (value, value));
        let ends = ends.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)));
        let (least, most) = ends.unwrap_or((1.0, 1.0));
        let scale = match scale {
            Scale::Fitting if least > 1e-30 && most > WIDE_RATIO * least => Scale::Logarithmic,
            Scale::Fitting => Scale::Linear,
            scale => scale.clone(),
        };
        let span = match &scale {
            Scale::Logarithmic => {
                // Wide enough to have ticks.
                let margin = (12.0 * least / most).sqrt().max(1.3);
                least / margin..most * margin
            }
            Scale::Share => -0.02..1.02,
            Scale::Named(names) => -0.5..names.len() as f64 - 0.5,
            _ => {
                let margin = (0.04 * (most - least)).max(1e-4 * most.abs()).max(1e-9);
                least - margin..most + margin
            }
        };
        Self { scale, span }
    }

    pub fn can_show(&self, value: f64) -> bool {
        self.scale.can_show(value)
    }

    pub fn label(&self, tick: f64) -> String {
        match &self.scale {
            Scale::Named(names) => shortened(&names[tick as usize], LONGEST_NAME).into(),
            // A tick that should be zero may be off by rounding.
            Scale::Linear if tick.abs() < 1e-9 * (self.span.end - self.span.start) => "0".into(),
            _ => brief(tick, 6),
        }
    }
}

impl Scale {
    fn can_show(&self, value: f64) -> bool {
        (if let Self::Logarithmic = self { 1e-30 } else { -1e30 }..1e30).contains(&value)
    }
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, pixels: (i32, i32)) -> i32 {
        let even = if let Scale::Logarithmic = self.scale { f64::ln } else { f64::from };
        RangedCoordf64::from(even(self.span.start)..even(self.span.end)).map(&even(*value), pixels)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let Range { start, end } = self.span;
        let round = || RangedCoordf64::from(start..end).key_points(MOST_TICKS);
        let mut ticks = match &self.scale {
            _ if hint.weight().allow_light_points() => return Vec::new(),
            // The powers of ten and, if those are few, two and five times each.
            Scale::Logarithmic => {
                let steps: &[f64] = if end / start < 200.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
                let powers = start.log10().floor() as i32..=end.log10().ceil() as i32;
                powers
                    .flat_map(|power| steps.iter().map(move |step| step * 10f64.powi(power)))
                    .collect()
            }
            Scale::Named(names) => (0..names.len()).map(|place| place as f64).collect(),
            Scale::Count => round().into_iter().filter(|tick| tick.fract() == 0.0).collect(),
            _ => round(),
        };
        ticks.retain(|tick| self.span.contains(tick));
        ticks.iter().copied().step_by(ticks.len().div_ceil(MOST_TICKS + 1).max(1)).collect()
    }

    fn range(&self) -> Range<f64> {
        self.span.clone()
    }
}
