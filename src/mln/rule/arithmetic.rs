//! Integer expressions over a rule's variables, and comparisons of them.

use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::mln) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::mln) enum Expression {
    Number(i64),
    Variable(usize),
    Apply(Operator, Box<[Expression; 2]>),
}

/// The value of a constant that is an integer written in the usual way: not `007`, and not `+7`.
pub(in crate::mln) fn integer(constant: &str) -> Option<i64> {
    constant.parse().ok().filter(|number: &i64| number.to_string() == constant)
}

impl Expression {
    /// None on division by zero and on overflow.
    fn value(&self, of: &impl Fn(usize) -> i64) -> Option<i64> {
        let (operator, [left, right]) = match self {
            Self::Number(number) => return Some(*number),
            Self::Variable(variable) => return Some(of(*variable)),
            Self::Apply(operator, sides) => (operator, &**sides),
        };
        let (left, right) = (left.value(of)?, right.value(of)?);
        match operator {
            Operator::Add => left.checked_add(right),
            Operator::Subtract => left.checked_sub(right),
            Operator::Multiply => left.checked_mul(right),
            Operator::Divide => left.checked_div(right),
            Operator::Remainder => left.checked_rem(right),
        }
    }

    /// Each mention of a variable, and whether only additions and subtractions lie above it.
    fn mentions(&self, is_additive: bool, found: &mut Vec<(usize, bool)>) {
        match self {
            Self::Number(_) => {}
            Self::Variable(variable) => found.push((*variable, is_additive)),
            Self::Apply(operator, sides) => {
                let adds = matches!(operator, Operator::Add | Operator::Subtract);
                sides.iter().for_each(|side| side.mentions(is_additive && adds, found));
            }
        }
    }

    pub fn variables(&self) -> Vec<usize> {
        let mut found = Vec::new();
        self.mentions(true, &mut found);
        found.into_iter().map(|mention| mention.0).collect()
    }
}

/// That the left side is less than, equal to or greater than the right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::mln) struct Relation {
    pub ordering: Ordering,
    pub sides: [Expression; 2],
}

impl Relation {
    /// None if a side is undefined.
    pub fn holds(&self, of: impl Fn(usize) -> i64) -> Option<bool> {
        Some(self.sides[0].value(&of)?.cmp(&self.sides[1].value(&of)?) == self.ordering)
    }

    pub fn variables(&self) -> Vec<usize> {
        self.sides.iter().flat_map(Expression::variables).collect()
    }

    /// Whether it is an equation that [`Self::solve`] can solve for this variable.
    pub fn determines(&self, variable: usize) -> bool {
        let mut found = Vec::new();
        self.sides.iter().for_each(|side| side.mentions(true, &mut found));
        found.retain(|mention| mention.0 == variable);
        self.ordering == Ordering::Equal && found == [(variable, true)]
    }

    /// The sides differ by `±variable + c`, so their differences at zero and at one give the root.
    pub fn solve(&self, variable: usize, of: impl Fn(usize) -> i64) -> Option<i64> {
        let gap = |guess: i64| {
            let of = |other| if other == variable { guess } else { of(other) };
            self.sides[0].value(&of)?.checked_sub(self.sides[1].value(&of)?)
        };
        let offset = gap(0)?;
        offset.checked_mul(offset.checked_sub(gap(1)?)?)
    }
}
