//! Why each predicted atom is as probable as it is.

use std::sync::Arc;

use super::ids::table_with;
use super::model::MarkovLogic;
use super::predict::Prediction;
use crate::error::Result;
use crate::infer::{Influence, Owner};
use crate::job::progress::{Event, Progress};
use crate::job::settings::Inference;
use crate::mln::{Labels, Program};
use crate::report::Cell;
use crate::source::Source;

/// The most rules that are listed for one atom.
const MOST_RULES: usize = 3;

/// What one rule adds to an atom's log-odds. [`MarkovLogic::explain`] defines it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Contribution {
    /// The rule, or one copy of a template. A hard rule ends with a full stop, and an exactly-one
    /// argument is named by its declaration.
    pub rule: Arc<str>,
    /// Positive if the rule speaks for the atom. Infinite if it is hard and decides the atom.
    pub log_odds: f64,
}

/// A prediction, with the rules that weighed most on each of its atoms.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// What [`MarkovLogic::predict`] gives.
    pub prediction: Prediction,
    /// For each of its atoms, up to three rules, strongest first.
    pub contributions: Vec<Vec<Contribution>>,
}

impl Explanation {
    /// The columns of [`Prediction::to_csv`], then `rule_1,contribution_1` to `rule_3,contribution_3`,
    /// and `remainder`: the atom's log-odds less those contributions, if that is finite.
    pub fn to_csv(&self) -> String {
        let pair = |rank| [format!("rule_{rank}"), format!("contribution_{rank}")];
        let columns = Vec::from_iter((1..=MOST_RULES).flat_map(pair).chain(["remainder".into()]));
        let Prediction { atoms, id_columns, ids, .. } = &self.prediction;
        let reasons = |at: usize| {
            let (probability, listed) = (atoms[at].1.probability, &self.contributions[at]);
            let explained: f64 = listed.iter().map(|one| one.log_odds).sum();
            let remainder = (probability / (1.0 - probability)).ln() - explained;
            let pairs = (0..MOST_RULES).flat_map(|rank| match listed.get(rank) {
                Some(one) => [Cell::Text(&one.rule), one.log_odds.into()],
                None => [Cell::Number(None); 2],
            });
            pairs.chain([Cell::Number(remainder.is_finite().then(|| rounded(remainder)))])
        };
        table_with(self.prediction.rows(), (id_columns, ids), &columns, reasons)
    }
}

/// To nine decimals, so that what rounding leaves of a difference reads as zero.
fn rounded(number: f64) -> f64 {
    (number * 1e9).round() / 1e9
}

impl MarkovLogic {
    /// As [`predict`](Self::predict), with the rules that weighed most on each atom.
    ///
    /// A soft rule contributes its weight times the expected gain in its true groundings when the
    /// atom turns from false to true. A hard rule contributes the gain in the log of the chance that
    /// each of its groundings holds. Both take the other unknown atoms, hidden ones included, as
    /// independent at their predicted probabilities. So all of an atom's contributions add up to its
    /// log-odds if its rules reach only evidence, and otherwise approximate them.
    ///
    /// An atom with an exactly-one argument is compared with its alternatives, each in proportion to
    /// its probability. A soft grounding that is also a hard one always holds, and adds nothing.
    pub fn explain(
        &self,
        evidence: &[Source],
        inference: &Inference,
        progress: Progress,
    ) -> Result<Explanation> {
        let mut grounded = self.ground(&[evidence], Labels::Evidence, false, progress)?;
        let network = grounded.grounding.network.clone();
        let (prediction, estimates) = self.solve(&mut grounded, inference, progress)?;

        progress(Event::Stage("weighing the rules"));
        let marginals = Vec::from_iter(estimates.iter().map(|estimate| estimate.probability));
        let influences = network.influences(&grounded.weights, &marginals, MOST_RULES);
        let name = self.namer(grounded.names().program);
        let contribution =
            |&(cause, log_odds): &Influence| Contribution { rule: name(cause), log_odds };
        let atoms = grounded.grounding.query_atoms(&self.roles);
        let contributions =
            atoms.map(|atom| influences[atom].iter().map(contribution).collect()).collect();
        Ok(Explanation { prediction, contributions })
    }

    /// Names the causes in a network that was ground from this program.
    fn namer(&self, program: &Program) -> impl Fn(Owner) -> Arc<str> + use<> {
        let soft = Vec::from_iter(program.soft_rules().map(|rule| Arc::<str>::from(rule.text())));
        // Past the rules, numbers stand for the predicates' declarations.
        let rules = program.rules.iter().map(|rule| format!("{}.", rule.text()));
        let declarations = self.roles.describe(program).map(|(declaration, _)| declaration);
        let hard = Vec::from_iter(rules.chain(declarations).map(Arc::<str>::from));
        move |cause| match cause {
            Owner::Weight(weight) => soft[weight as usize].clone(),
            Owner::HardRule(rule) => hard[rule as usize].clone(),
        }
    }
}
