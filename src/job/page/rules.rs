//! A Markov logic network's sections: its rules, their counts, and its held-out curves.

use maud::{Markup, html};

use crate::job::results::Weight;
use crate::report::numbers::brief;
use crate::report::page::{bar, cell, name, rest, section, table};
use crate::report::{Curves, Line, Plot, Scale};

const MOST_RULES: usize = 200;
const MOST_DOTS: usize = 1000;
/// In standard errors: a 95% interval.
const WHISKER: f64 = 1.96;

/// A soft rule's true groundings in the training data.
#[derive(Clone, Copy)]
pub(in crate::job) struct Counts {
    /// Unknown if unknown atoms have a say.
    pub observed: Option<f64>,
    /// How many more the model expects, which is the likelihood's gradient.
    pub excess: Option<f64>,
}

impl Counts {
    fn expected(self) -> Option<f64> {
        Some(self.observed? + self.excess?)
    }
}

/// The positions of the largest weights, in the rule file's order if that is all of them.
fn strongest(weights: &[Weight], most: usize) -> Vec<usize> {
    let mut order = Vec::from_iter(0..weights.len());
    if order.len() > most {
        order.sort_by(|&left, &right| {
            weights[right].weight.abs().total_cmp(&weights[left].weight.abs())
        });
        order.truncate(most);
    }
    order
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
            html! { (format!("{weight:.3}")) },
            cell(standard_error.map(|error| format!("{error:.3}"))),
            bar,
        ]
    };
    let note = match weights.iter().any(|row| row.standard_error.is_some()) {
        true => {
            "A weight is the log odds that one more true grounding adds. Whiskers are 95% intervals."
        }
        false => {
            "A weight is the log odds that one more true grounding adds. Standard errors need the likelihood, no l1, and at most 1,500 weights."
        }
    };
    let body = html! {
        (table(&["rule", "weight", "std. error", ""], shown.iter().map(row)))
        (rest(shown.len(), weights.len(), "weights, the largest,", "weights.csv"))
    };
    html! { (section("Rules", note, body)) (observed_and_expected(weights, counts, &shown)) }
}

fn observed_and_expected(weights: &[Weight], counts: &[Counts], shown: &[usize]) -> Markup {
    let count = |count: Option<f64>| cell(count.map(|count| format!("{:.1}", count + 0.0)));
    let row = |&rule: &usize| {
        let own = counts[rule];
        vec![
            name(&weights[rule].name),
            cell(own.observed.map(|count| count.round() as u128)),
            count(own.expected()),
            cell(own.excess.map(|excess| brief(excess, 2))),
        ]
    };
    // One more, so that a count of zero has a place on logarithmic axes.
    let dot = |rule: usize| Some((1.0 + counts[rule].observed?, 1.0 + counts[rule].expected()?));
    let dots = Vec::from_iter(strongest(weights, MOST_DOTS).into_iter().filter_map(dot));
    let note = match counts.iter().any(|counts| counts.excess.is_some()) {
        true => {
            "True groundings in the training data, and as the model expects them. At the optimum only the penalty and any sampling noise make an excess. A rule with unknown atoms has no observed count."
        }
        false => {
            "True groundings in the training data. Expected counts come only from a finished fit of the likelihood."
        }
    };
    let plot = (!dots.is_empty()).then(|| Plot {
        title: "Each rule's true groundings",
        across: ("observed + 1", Scale::Logarithmic),
        up: ("expected + 1", Scale::Logarithmic),
        lines: vec![(String::new(), Line::Dots(dots)), ("equal".into(), Line::Diagonal)],
    });
    let body = html! {
        @if let Some(plot) = plot { div.pair { (plot.to_figure()) } }
        details open[shown.len() <= 20] {
            summary { "By rule" }
            (table(&["rule", "observed", "expected", "excess"], shown.iter().map(row)))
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
