//! Formulas, and their text in a rule file. Variables, functions and predicates are numbered.

use std::fmt::{self, Display};

use super::vocabulary::{FUNCTIONS, PREDICATES, VARIABLES, call};

pub enum Term {
    Variable(usize),
    /// `+x`.
    PerConstant(usize),
    Constant(&'static str),
    Function(usize, Vec<Term>),
    Arithmetic(&'static str, Box<[Term; 2]>),
    Successor(Box<Term>),
}

pub enum Formula {
    Atom(usize, Vec<Term>),
    /// `*atom`, with the star's number in its rule.
    EitherSign(usize, Box<Formula>),
    Comparison(&'static str, [Term; 2]),
    Not(Box<Formula>),
    Binary(&'static str, Box<[Formula; 2]>),
    Quantified {
        universal: bool,
        variables: Vec<usize>,
        body: Box<Formula>,
    },
}

/// A formula with what its copies and groundings range over.
pub struct Rule {
    pub formula: Formula,
    /// The variables that no quantifier binds.
    pub free: Vec<usize>,
    /// Those of them that have a `+`.
    pub per_constant: Vec<usize>,
    pub stars: usize,
}

impl Display for Term {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Variable(variable) => formatter.write_str(VARIABLES[*variable].0),
            Self::PerConstant(variable) => write!(formatter, "+{}", VARIABLES[*variable].0),
            Self::Constant(name) => formatter.write_str(name),
            Self::Function(function, terms) => {
                formatter.write_str(&call(FUNCTIONS[*function].0, terms))
            }
            Self::Arithmetic(operator, operands) => {
                let [left, right] = operands.each_ref().map(|operand| match operand {
                    Self::Arithmetic(..) => format!("({operand})"),
                    _ => operand.to_string(),
                });
                write!(formatter, "{left} {operator} {right}")
            }
            Self::Successor(term) => write!(formatter, "succ({term})"),
        }
    }
}

impl Display for Formula {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Atom(predicate, terms) => {
                formatter.write_str(&call(PREDICATES[*predicate].0, terms))
            }
            Self::EitherSign(_, atom) => write!(formatter, "*{atom}"),
            Self::Comparison(operator, [left, right]) => {
                write!(formatter, "({left} {operator} {right})")
            }
            Self::Not(body) => write!(formatter, "!{body}"),
            Self::Binary(connective, sides) => {
                write!(formatter, "({} {connective} {})", sides[0], sides[1])
            }
            Self::Quantified { universal, variables, body } => {
                let word = if *universal { "FORALL" } else { "EXIST" };
                let names: Vec<&str> = variables.iter().map(|&bound| VARIABLES[bound].0).collect();
                write!(formatter, "({word} {} {body})", names.join(","))
            }
        }
    }
}
