//! Alchemy's features: the clauses of each formula's conjunctive normal form.
//!
//! A formula's weight is shared equally among its clauses. Its one-literal clauses count as one,
//! their conjunction, which is written as the opposite clause with the opposite weight. Equal
//! clauses of different formulas are one feature.

use std::cell::Cell;
use std::str::FromStr;

use foldhash::HashMap;

use super::rule::{Written, separated};
use super::syntax::{Formula, Strength, TermKind};
use crate::error::Result;

/// The most clauses that one formula may have.
const MOST_CLAUSES: usize = 1000;
/// The most parts that may be visited to find them. Each `<=>` doubles the visits beneath it.
const MOST_VISITS: usize = 200_000;
/// The most orders of a clause's literals that are tried in search of its canonical form.
const MOST_ORDERS: usize = 5040;

/// What a weight belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Semantics {
    /// A whole formula, whose feature counts its true groundings.
    #[default]
    Formula,
    /// A clause of a formula's conjunctive normal form, with Alchemy's conventions.
    Alchemy,
}

impl Semantics {
    pub(crate) const NAMES: [(&str, Self); 2] =
        [("formula", Self::Formula), ("alchemy", Self::Alchemy)];
}

/// Reads `formula` or `alchemy`.
impl FromStr for Semantics {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let found = Self::NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(|&(_, semantics)| semantics).ok_or("the semantics are `formula` or `alchemy`")
    }
}

/// An atom, a comparison or a quantified formula, with its sign.
#[derive(Clone)]
struct Literal {
    is_positive: bool,
    body: Formula,
    text: String,
}

impl Literal {
    fn is(&self, other: &Self, same_sign: bool) -> bool {
        self.text == other.text && (self.is_positive == other.is_positive) == same_sign
    }
}

type Clause = Vec<Literal>;

/// The clauses of these rules, in order; hard rules stay whole. Also returns the rules whose
/// quantifiers Alchemy would expand into several clauses, and which stay one feature here.
pub(super) fn split(rules: Vec<Written>) -> Result<(Vec<Written>, Vec<Written>)> {
    let (mut features, mut inexact) = (Vec::<Written>::new(), Vec::new());
    let mut positions: HashMap<(String, bool), usize> = HashMap::default();
    for rule in rules {
        let (weight, is_fixed) = match rule.strength {
            Strength::Hard => {
                features.push(rule);
                continue;
            }
            Strength::Unweighted => (0.0, false),
            Strength::Weight(weight) => (weight, false),
            Strength::Fixed(weight) => (weight, true),
        };
        let clauses = normal_form(&separated(&rule.formula), true, &Cell::new(0)).ok_or_else(|| {
            rule.source.place(rule.offset).error(
                format!("this formula has more than {MOST_CLAUSES} clauses, or too many nested `<=>`"),
                "split it into several rules, or set model.semantics = \"formula\"",
            )
        })?;
        if clauses
            .iter()
            .flatten()
            .any(|literal| !is_disjunction(&literal.body, literal.is_positive))
        {
            inexact.push(rule.clone());
        }
        let clauses = with_units_joined(clauses);
        let share = weight / clauses.len() as f64;
        // A clause with no atom takes its share, but is a constant.
        for (clause, sign) in clauses.into_iter().filter(|(clause, _)| has_atom(clause)) {
            let position = *positions.entry((canonical(&clause), is_fixed)).or_insert_with(|| {
                let strength = if is_fixed { Strength::Fixed(0.0) } else { Strength::Weight(0.0) };
                features.push(Written { strength, ..rule.with(disjunction(&clause)) });
                features.len() - 1
            });
            if let Strength::Weight(sum) | Strength::Fixed(sum) = &mut features[position].strength {
                *sum += sign * share;
            }
        }
    }
    Ok((features, inexact))
}

/// The clauses of a formula, or of its negation. None if there are too many.
fn normal_form(formula: &Formula, is_positive: bool, visits: &Cell<usize>) -> Option<Vec<Clause>> {
    visits.update(|count| count + 1);
    let normal_form = |part: &Formula, sign| {
        (visits.get() < MOST_VISITS).then(|| normal_form(part, sign, visits))?
    };
    let join = |is_conjunction: bool, parts: &[(&Formula, bool)]| {
        let forms = parts.iter().map(|&(part, sign)| normal_form(part, sign == is_positive));
        combined(is_conjunction == is_positive, forms)
    };
    match formula {
        Formula::Not(body) => normal_form(body, !is_positive),
        Formula::And(parts) | Formula::Or(parts) => join(
            matches!(formula, Formula::And(_)),
            &Vec::from_iter(parts.iter().map(|part| (part, true))),
        ),
        Formula::Implies(sides) => join(false, &[(&sides[0], false), (&sides[1], true)]),
        Formula::Equivalent(sides) => {
            let half = |sign: bool| {
                combined(
                    false,
                    [normal_form(&sides[0], sign), normal_form(&sides[1], sign != is_positive)],
                )
            };
            combined(true, [half(false), half(true)])
        }
        // A universal variable becomes free.
        Formula::Quantified { universal, body, .. } if *universal == is_positive => {
            normal_form(body, is_positive)
        }
        _ => Some(vec![vec![Literal {
            is_positive,
            body: formula.clone(),
            text: formula.to_string(),
        }]]),
    }
}

/// The conjunction or the disjunction of some normal forms, without clauses that always hold or
/// that others imply.
fn combined(
    is_conjunction: bool,
    forms: impl IntoIterator<Item = Option<Vec<Clause>>>,
) -> Option<Vec<Clause>> {
    let implies = |short: &Clause, long: &Clause| {
        short.iter().all(|one| long.iter().any(|other| one.is(other, true)))
    };
    let mut whole = if is_conjunction { Vec::new() } else { vec![Clause::new()] };
    for form in forms {
        let form = form?;
        let candidates = if is_conjunction {
            [whole, form].concat()
        } else if whole.len() * form.len() <= MOST_CLAUSES {
            let union = |left: &Clause, right: &Clause| {
                let new = right.iter().filter(|one| !left.iter().any(|other| one.is(other, true)));
                left.iter().chain(new).cloned().collect()
            };
            whole.iter().flat_map(|left| form.iter().map(move |right| union(left, right))).collect()
        } else {
            return None;
        };
        whole = Vec::new();
        for clause in candidates {
            let always_holds =
                clause.iter().any(|one| clause.iter().any(|other| one.is(other, false)));
            if !always_holds && !whole.iter().any(|earlier| implies(earlier, &clause)) {
                whole.retain(|earlier| !implies(&clause, earlier));
                whole.push(clause);
            }
        }
        if whole.len() > MOST_CLAUSES {
            return None;
        }
    }
    Some(whole)
}

/// Whether putting constants in for its quantifiers leaves one clause.
fn is_disjunction(formula: &Formula, is_positive: bool) -> bool {
    match formula {
        Formula::Atom(_) | Formula::EitherSign(_) | Formula::Compare(_) => true,
        Formula::Not(body) => is_disjunction(body, !is_positive),
        Formula::And(parts) | Formula::Or(parts) => {
            matches!(formula, Formula::Or(_)) == is_positive
                && parts.iter().all(|part| is_disjunction(part, is_positive))
        }
        Formula::Implies(sides) => {
            is_positive && is_disjunction(&sides[0], false) && is_disjunction(&sides[1], true)
        }
        Formula::Equivalent(_) => false,
        Formula::Quantified { universal, body, .. } => {
            *universal != is_positive && is_disjunction(body, is_positive)
        }
    }
}

/// Each clause with the sign of its weight.
fn with_units_joined(clauses: Vec<Clause>) -> Vec<(Clause, f64)> {
    let is_unit = |clause: &Clause| matches!(&clause[..], [only] if !matches!(only.body, Formula::Quantified { .. }));
    let joins = clauses.iter().filter(|clause| is_unit(clause)).count() > 1;
    let (units, rest): (Vec<_>, Vec<_>) =
        clauses.into_iter().partition(|clause| joins && is_unit(clause));
    let opposite =
        units.into_iter().flatten().map(|unit| Literal { is_positive: !unit.is_positive, ..unit });
    rest.into_iter()
        .map(|clause| (clause, 1.0))
        .chain(joins.then(|| (opposite.collect(), -1.0)))
        .collect()
}

fn has_atom(clause: &Clause) -> bool {
    clause.iter().any(|literal| !matches!(literal.body, Formula::Compare(_)))
}

fn disjunction<'a>(literals: impl IntoIterator<Item = &'a Literal>) -> Formula {
    let signed = |Literal { is_positive, body, .. }: &Literal| {
        if *is_positive { body.clone() } else { Formula::Not(Box::new(body.clone())) }
    };
    let mut parts: Vec<Formula> = literals.into_iter().map(signed).collect();
    if parts.len() == 1 { parts.remove(0) } else { Formula::Or(parts) }
}

/// A text that is equal for clauses that differ only in their order and their variables' names.
fn canonical(clause: &Clause) -> String {
    let mut shapes: Vec<(String, &Literal)> =
        clause.iter().map(|literal| (renamed([literal]), literal)).collect();
    shapes.sort_by(|left, right| left.0.cmp(&right.0));
    // Only literals of one shape can change places.
    let mut orders: Vec<Vec<&Literal>> = vec![Vec::new()];
    for alike in shapes.chunk_by(|left, right| left.0 == right.0) {
        for (placed, (_, literal)) in alike.iter().enumerate() {
            let choices = if orders.len() * (placed + 1) <= MOST_ORDERS { placed } else { 0 };
            let mut longer = Vec::new();
            for order in &orders {
                for at in order.len() - choices..=order.len() {
                    longer.push([&order[..at], &[*literal], &order[at..]].concat());
                }
            }
            orders = longer;
        }
    }
    orders.into_iter().map(renamed).min().unwrap_or_default()
}

/// The text of a clause, with its variables numbered in order of appearance.
fn renamed<'a>(literals: impl IntoIterator<Item = &'a Literal>) -> String {
    let (mut formula, mut names) = (disjunction(literals), indexmap::IndexSet::<String>::new());
    formula.visit(&mut |part| {
        let mut rename =
            |name: &mut String| *name = format!("v{}", names.insert_full(name.clone()).0);
        if let Formula::Quantified { variables, .. } = part {
            variables.iter_mut().for_each(&mut rename);
        }
        for term in part.terms() {
            term.visit(&mut |term| {
                if let TermKind::Variable(name) = &mut term.kind {
                    rename(name);
                }
            });
        }
    });
    formula.to_string()
}
