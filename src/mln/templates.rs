//! Rules that stand for many: `+x` gives a copy for each constant, and `*P(x)` one for each sign.

use rayon::prelude::*;

use super::rule::{Rule, Written, separated};
use super::schema::Domain;
use super::syntax::{Formula, TermKind};
use crate::error::Result;
use crate::memory;

/// The most rules that a program may have once its templates are copied.
const MOST_COPIES: u64 = 2_000_000;
/// What a copy of a short rule takes in training, with a margin.
const BYTES_PER_COPY: u64 = 5000;

/// The name and type of each variable that has a `+` anywhere in the rule.
pub(super) fn marked_variables(rule: &Rule) -> Vec<&(String, usize)> {
    let mut marked = Vec::new();
    separated(&rule.written.formula).visit_terms(|term| {
        if let TermKind::PerConstant(name) = &term.kind {
            marked.push(name.clone());
        }
    });
    rule.variables.iter().filter(|(name, _)| marked.contains(name)).collect()
}

/// A template's copies, or `None` for a plain rule. `domains` has the constants of each type, and
/// there are `earlier` rules before it.
pub(super) fn expand(
    rule: &Rule,
    domains: &[Domain],
    earlier: usize,
) -> Result<Option<Vec<Written>>> {
    let mut formula = separated(&rule.written.formula);
    let mut stars = 0;
    formula.visit(&mut |part| stars += usize::from(matches!(part, Formula::EitherSign(_))));
    let variables = marked_variables(rule);
    if stars == 0 && variables.is_empty() {
        return Ok(None);
    }

    let is_free = |name: &String| rule.free.iter().any(|&free| rule.variables[free].0 == *name);
    if let Some((name, _)) = variables.iter().find(|(name, _)| !is_free(name)) {
        let cause = format!(
            "`+{name}` asks for a copy of the rule for each constant, but a quantifier binds it"
        );
        return Err(rule.place().error(cause, "remove the `+`, or the quantifier"));
    }

    // A copy's number has a digit for each marked variable, and then one for each star.
    let sizes = variables.iter().map(|(_, kind)| domains[*kind].len());
    let radices: Vec<usize> = sizes.chain(std::iter::repeat_n(2, stars)).collect();
    let copies: f64 = radices.iter().map(|&radix| radix as f64).product();
    if let Some((name, _)) = variables.iter().find(|(_, kind)| domains[*kind].is_empty()) {
        let cause = format!("`+{name}` has no constants to stand for");
        return Err(rule.place().error(cause, "give facts that name some, or remove the rule"));
    }
    let most = MOST_COPIES.min(memory::limit() / BYTES_PER_COPY);
    if copies + earlier as f64 > most as f64 {
        let cause =
            format!("this rule stands for {copies:.1e} rules, and the limit is {most} in all");
        return Err(rule
            .place()
            .error(cause, "mark fewer variables with `+`, and fewer atoms with `*`"));
    }
    let copy = |mut number: usize| {
        let mut digits = vec![0; radices.len()];
        for (digit, radix) in digits.iter_mut().zip(&radices).rev() {
            (number, *digit) = (number / radix, number % radix);
        }
        let mut formula = formula.clone();
        formula.visit_terms(|term| {
            if let TermKind::Variable(name) | TermKind::PerConstant(name) = &term.kind
                && let Some(position) = variables.iter().position(|variable| variable.0 == *name)
            {
                term.kind = TermKind::Constant(
                    domains[variables[position].1].name(digits[position]).to_string(),
                );
            }
        });
        let mut signs = digits[variables.len()..].iter();
        formula.visit(&mut |part| {
            if let Formula::EitherSign(atom) = part {
                let plain = Formula::Atom(atom.clone());
                *part =
                    if signs.next() == Some(&0) { plain } else { Formula::Not(Box::new(plain)) };
            }
        });
        rule.written.with(formula)
    };
    Ok(Some((0..copies as usize).into_par_iter().map(copy).collect()))
}
