//! The syntax tree of a rule file. Offsets are bytes into its source.

use std::fmt::{self, Display, Formatter};
use std::ops::{Range, RangeInclusive};

#[derive(Clone, Debug)]
pub(crate) enum Statement {
    /// `person = {Anna, Bob}`
    Domain { name: String, members: Vec<Member>, offset: usize },
    /// `person motherOf(person)`
    Function { result: String, signature: Atom },
    /// `#include "more.mln"`
    Include { path: String, span: Range<usize> },
    /// A formula. A bare atom of a new predicate is that predicate's declaration.
    Rule {
        strength: Strength,
        formula: Formula,
        /// The formula alone, and the whole statement.
        text: Range<usize>,
        span: Range<usize>,
    },
}

#[derive(Clone, Debug)]
pub(crate) enum Member {
    Constant(String),
    /// `1, ..., 9`
    Range(RangeInclusive<i64>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Strength {
    Unweighted,
    /// `1.5 formula`
    Weight(f64),
    /// `1.5. formula`
    Fixed(f64),
    /// `formula.`
    Hard,
}

#[derive(Clone, Debug)]
pub(crate) enum Formula {
    Atom(Atom),
    /// `*P(x)`: one copy of the rule with the atom, and one with its negation.
    EitherSign(Atom),
    Compare(Comparison),
    Not(Box<Formula>),
    And(Vec<Formula>),
    Or(Vec<Formula>),
    Implies(Box<[Formula; 2]>),
    Equivalent(Box<[Formula; 2]>),
    Quantified {
        universal: bool,
        variables: Vec<String>,
        body: Box<Formula>,
        offset: usize,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Atom {
    pub name: String,
    pub arguments: Vec<Term>,
    pub offset: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Comparison {
    /// One of `=`, `!=`, `<`, `<=`, `>` and `>=`.
    pub operator: String,
    pub sides: [Term; 2],
}

#[derive(Clone, Debug)]
pub(crate) struct Term {
    pub kind: TermKind,
    pub offset: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum TermKind {
    Variable(String),
    Constant(String),
    /// `+x`: one copy of the rule for each constant.
    PerConstant(String),
    /// `class!`, in a declaration.
    ExactlyOne(String),
    Call(Atom),
    Arithmetic(String, Box<[Term; 2]>),
}

impl Term {
    /// Visits this term and then the terms inside it.
    pub fn visit(&mut self, visitor: &mut impl FnMut(&mut Term)) {
        visitor(self);
        let inner: &mut [Term] = match &mut self.kind {
            TermKind::Call(call) => &mut call.arguments,
            TermKind::Arithmetic(_, sides) => sides.as_mut(),
            _ => &mut [],
        };
        inner.iter_mut().for_each(|term| term.visit(visitor));
    }
}

impl Formula {
    /// The formulas directly inside it.
    pub fn parts(&mut self) -> &mut [Formula] {
        match self {
            Self::Atom(_) | Self::EitherSign(_) | Self::Compare(_) => &mut [],
            Self::Not(body) | Self::Quantified { body, .. } => std::slice::from_mut(body),
            Self::And(parts) | Self::Or(parts) => parts,
            Self::Implies(sides) | Self::Equivalent(sides) => sides.as_mut(),
        }
    }

    /// An atom's arguments, or a comparison's sides.
    pub fn terms(&mut self) -> &mut [Term] {
        match self {
            Self::Atom(atom) | Self::EitherSign(atom) => &mut atom.arguments,
            Self::Compare(comparison) => &mut comparison.sides,
            _ => &mut [],
        }
    }

    /// Visits this formula and then its parts, from left to right.
    pub fn visit(&mut self, visitor: &mut impl FnMut(&mut Formula)) {
        visitor(self);
        self.parts().iter_mut().for_each(|part| part.visit(visitor));
    }

    /// Visits every term, at any depth.
    pub fn visit_terms(&mut self, mut visitor: impl FnMut(&mut Term)) {
        self.visit(&mut |formula| {
            formula.terms().iter_mut().for_each(|term| term.visit(&mut visitor))
        });
    }

    /// Higher binds tighter.
    fn precedence(&self) -> u8 {
        match self {
            Self::Quantified { .. } | Self::Compare(_) => 0,
            Self::Equivalent(_) => 1,
            Self::Implies(_) => 2,
            Self::Or(_) => 3,
            Self::And(_) => 4,
            Self::Not(_) | Self::Atom(_) | Self::EitherSign(_) => 5,
        }
    }

    /// Writes parts with a connective between them, bracketing those that bind no tighter.
    fn join(&self, formatter: &mut Formatter, parts: &[Formula], connective: &str) -> fmt::Result {
        for (index, part) in parts.iter().enumerate() {
            formatter.write_str(if index == 0 { "" } else { connective })?;
            if part.precedence() <= self.precedence().min(4) {
                write!(formatter, "({part})")?;
            } else {
                write!(formatter, "{part}")?;
            }
        }
        Ok(())
    }
}

impl Display for Formula {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        match self {
            Self::Atom(atom) => write!(formatter, "{atom}"),
            Self::EitherSign(atom) => write!(formatter, "*{atom}"),
            Self::Compare(Comparison { operator, sides: [left, right] }) => {
                write!(formatter, "{left} {operator} {right}")
            }
            Self::Not(body) => {
                formatter.write_str("!")?;
                self.join(formatter, std::slice::from_ref(body), "")
            }
            Self::And(parts) => self.join(formatter, parts, " ^ "),
            Self::Or(parts) => self.join(formatter, parts, " v "),
            Self::Implies(sides) => self.join(formatter, sides.as_ref(), " => "),
            Self::Equivalent(sides) => self.join(formatter, sides.as_ref(), " <=> "),
            Self::Quantified { universal, variables, body, .. } => {
                let quantifier = if *universal { "FORALL" } else { "EXIST" };
                write!(formatter, "{quantifier} {} {body}", variables.join(","))
            }
        }
    }
}

impl Display for Atom {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let arguments: Vec<String> = self.arguments.iter().map(Term::to_string).collect();
        write!(formatter, "{}({})", self.name, arguments.join(","))
    }
}

impl Display for Term {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        match &self.kind {
            TermKind::Variable(name) | TermKind::Constant(name) => formatter.write_str(name),
            TermKind::PerConstant(name) => write!(formatter, "+{name}"),
            TermKind::ExactlyOne(name) => write!(formatter, "{name}!"),
            TermKind::Call(call) => write!(formatter, "{call}"),
            TermKind::Arithmetic(operator, sides) => {
                write!(formatter, "({} {operator} {})", sides[0], sides[1])
            }
        }
    }
}
