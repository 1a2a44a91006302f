//! A Markov logic network's sections: its rules, their counts, and its held-out curves.

use maud::{Markup, html};

use crate::job::file_names;
use crate::job::results::Weight;
use crate::math::Strongest;
use crate::report::numbers::brief;
use crate::report::page::{bar, cell, name, rest, section, table};
use crate::report::{Curves, Line, Plot, Scale};

const FEW_RULES: usize = 20;
const MOST_RULES: usize = 200;
const MOST_DOTS: usize = 1000;
/// In standard errors: a 95% interval.
const WHISKER: f64 = 1.96;

/// A soft rule's groundings in the training data.
#[derive(Clone, Copy)]
pub(in crate::job) struct Counts {
    /// How many there are and how many are true, unless unknown atoms have a say.
    pub groundings: Option<(f64, f64)>,
    /// How many more the model expects to be true, which is the likelihood's gradient.
    pub excess: Option<f64>,
}

impl Counts {
    /// Which groundings are counted, how many there are, and the excess. Nearly all those of an
    /// implication are true only since its condition is false, so the rarer kind says more.
    fn rarer(self) -> (&'static str, Option<f64>, Option<f64>) {
        match self.groundings {
            Some((all, truths)) if 2.0 * truths > all => {
                ("false", Some(all - truths), self.excess.map(|excess| -excess))
            }
            known => ("true", known.map(|(_, truths)| truths), self.excess),
        }
    }
}

/// The positions of the largest weights; or of all, in the rule file's order, if they are few.
fn strongest(weights: &[Weight], most: usize) -> Vec<usize> {
    if weights.len() <= FEW_RULES {
        return (0..weights.len()).collect();
    }
    let all = weights.iter().map(|row| row.weight).enumerate();
    Strongest::among(most, all).into_iter().map(|(rule, _)| rule).collect()
}

pub(in crate::job) fn rules(weights: &[Weight], counts: &[Counts]) -> Markup {
    let shown = strongest(weights, MOST_RULES);
    let reach = |row: &Weight| row.weight.abs() + WHISKER * row.standard_error.unwrap_or(0.0);
    let largest = shown.iter().map(|&rule| reach(&weights[rule])).fold(0.0, f64::max);
    let row = |&rule: &usize| {
        let Weight { name: text, weight, standard_error } = &weights[rule];
        let bar = bar(*weight, standard_error.map(|error| WHISKER * error), largest);
        vec![
            name(text),
            html! { (brief(*weight, 4)) },
            cell(standard_error.map(|error| brief(error, 2))),
            bar,
        ]
    };
    let note = match weights.iter().any(|row| row.standard_error.is_some()) {
        true => {
            "A weight is the log odds that one more true grounding adds. Whiskers are 95% intervals."
        }
        false => {
            "A weight is the log odds that one more true grounding adds. Standard errors need a finished fit of the likelihood, no l1, and at most 1,500 weights."
        }
    };
    let body = html! {
        (table(&["rule", "weight", "std. error", ""], shown.iter().map(row)))
        (rest(shown.len(), weights.len(), "weights, the largest,", file_names::WEIGHTS))
    };
    html! { (section("Rules", note, body)) @if counts.iter().any(|counts| counts.groundings.is_some() || counts.excess.is_some()) { (observed_and_expected(weights, counts, &shown)) } }
}

fn observed_and_expected(weights: &[Weight], counts: &[Counts], shown: &[usize]) -> Markup {
    let row = |&rule: &usize| {
        let (kind, observed, excess) = counts[rule].rarer();
        let expected =
            observed.zip(excess).map(|(observed, excess)| format!("{:.1}", observed + excess));
        let cells = [
            Some(kind.into()),
            observed.map(|count| format!("{:.0}", count + 0.0)),
            expected,
            excess.map(|excess| brief(excess, 2)),
        ];
        [name(&weights[rule].name)].into_iter().chain(cells.map(cell)).collect()
    };
    // One more, so that a count of zero has a place on logarithmic axes.
    let dot = |rule: usize| {
        let (_, observed, excess) = counts[rule].rarer();
        Some((1.0 + observed?, 1.0 + observed? + excess?))
    };
    let dots = Vec::from_iter(strongest(weights, MOST_DOTS).into_iter().filter_map(dot));
    let note = match counts.iter().any(|counts| counts.excess.is_some()) {
        true => {
            "A rule's true or false groundings, whichever are fewer, in the training data, and as the model expects them. At the optimum only the penalty and any sampling noise make an excess. A rule with unknown atoms has no observed count."
        }
        false => {
            "A rule's true or false groundings, whichever are fewer, in the training data. Expected counts come only from a finished fit of the likelihood."
        }
    };
    let plot = (!dots.is_empty()).then(|| Plot {
        title: "Each rule's groundings",
        across: ("observed + 1", Scale::Logarithmic),
        up: ("expected + 1", Scale::Logarithmic),
        lines: vec![(String::new(), Line::Dots(dots)), ("equal".into(), Line::Diagonal)],
    });
    let body = html! {
        @if let Some(plot) = plot { div.pair { (plot.to_figure()) } }
        details open[shown.len() <= FEW_RULES] {
            summary { "By rule" }
            (table(&["rule", "counting", "observed", "expected", "excess"], shown.iter().map(row)))
        }
    };
    section("Observed and expected counts", note, body)
}

/// Each is named for its data.
pub(in crate::job) fn curves(all: &[(&str, Curves)]) -> Markup {
    let figure = |title,
                  (across, up),
                  guide: Option<(String, Line)>,
                  of: fn(&Curves) -> &Vec<(f64, f64)>| {
        let lines =
            all.iter().map(|(data, curves)| (data.to_string(), Line::Through(of(curves).clone())));
        Plot {
            title,
            across: (across, Scale::Share),
            up: (up, Scale::Share),
            lines: lines.chain(guide).collect(),
        }
        .to_figure()
    };
    let guide = ("calibrated".into(), Line::Diagonal);
    let body = html! {
        div.pair {
            (figure("Precision and recall", ("recall", "precision"), None, |curves| &curves.precision))
            (figure("Calibration", ("predicted probability", "share that are true"), Some(guide), |curves| &curves.calibration))
        }
    };
    let note =
        "Over every held-out query atom. Calibration pools them in ten bands of probability.";
    html! { @if !all.is_empty() { (section("Held-out atoms", note, body)) } }
}
