//! Formulas and their terms.
//!
//! Connectives, tightest first, are `!`, `^`, `v`, `=>` and `<=>`. The binary ones group to the
//! left, and a quantifier reaches as far right as it can.

use super::Parser;
use crate::error::Result;
use crate::mln::syntax::{Atom, Comparison, Formula, Kind, Term, TermKind, is_variable};

/// Bounds the height of a syntax tree, and so the stack that any walk over one needs.
const DEEPEST_NESTING: usize = 100;
const COMPARISONS: [&str; 6] = ["=", "!=", "<", "<=", ">", ">="];
/// Arithmetic operators, loosest first.
const ARITHMETIC: [&[&str]; 2] = [&["+", "-"], &["*", "/", "%"]];
const FORMULA_HELP: &str = "a formula joins atoms such as P(x,A) with ! ^ v => <=> and parentheses";

impl Parser<'_> {
    /// Counts a level of the tree. The caller restores `depth` when it has finished with it.
    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > DEEPEST_NESTING {
            let cause = format!("this formula nests more than {DEEPEST_NESTING} deep");
            return Err(self.fail(self.peek(0).offset, &cause, "split it into several rules"));
        }
        Ok(())
    }

    pub(super) fn formula(&mut self) -> Result<Formula> {
        self.grouped_left("<=>", Formula::Equivalent, |parser| {
            parser.grouped_left("=>", Formula::Implies, |parser| {
                parser.listed("v", Formula::Or, |parser| {
                    parser.listed("^", Formula::And, Self::unary)
                })
            })
        })
    }

    /// Between two formulas, the name `v` can only be the connective.
    fn eat_connective(&mut self, connective: &str) -> bool {
        let found = self.peek(0).text.eq_ignore_ascii_case(connective);
        if found {
            self.position += 1;
            self.skip_line_ends();
        }
        found
    }

    fn grouped_left(
        &mut self,
        connective: &str,
        join: fn(Box<[Formula; 2]>) -> Formula,
        side: fn(&mut Self) -> Result<Formula>,
    ) -> Result<Formula> {
        let depth = self.depth;
        let mut formula = side(self)?;
        while self.eat_connective(connective) {
            self.descend()?;
            formula = join(Box::new([formula, side(self)?]));
        }
        self.depth = depth;
        Ok(formula)
    }

    fn listed(
        &mut self,
        connective: &str,
        join: fn(Vec<Formula>) -> Formula,
        part: fn(&mut Self) -> Result<Formula>,
    ) -> Result<Formula> {
        let mut parts = vec![part(self)?];
        while self.eat_connective(connective) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { join(parts) })
    }

    /// Whether a quantifier comes next, and if so whether it is universal.
    pub(super) fn quantifier(&self) -> Option<bool> {
        let is = |word: &str| {
            self.peek(0).text.eq_ignore_ascii_case(word) && self.peek(1).kind == Kind::Name
        };
        (is("forall") || is("exist") || is("exists")).then(|| is("forall"))
    }

    fn unary(&mut self) -> Result<Formula> {
        self.descend()?;
        let formula = if self.eat("!") {
            Formula::Not(Box::new(self.unary()?))
        } else if self.eat("*") {
            Formula::EitherSign(self.call()?)
        } else if let Some(universal) = self.quantifier() {
            let offset = self.advance().offset;
            let mut variables = Vec::new();
            while variables.is_empty() || self.eat(",") {
                if !is_variable(self.peek(0).text) {
                    return Err(
                        self.unexpected("a variable", "write it as in EXIST x,y Friends(x,y)")
                    );
                }
                variables.push(self.advance().text.into());
            }
            self.quantified += variables.len();
            self.skip_line_ends();
            Formula::Quantified { universal, variables, body: Box::new(self.formula()?), offset }
        } else if self.peek(0).is("[") || (self.peek(0).is("(") && !self.brackets_hold_a_term()) {
            let closing = if self.advance().is("[") { "]" } else { ")" };
            let formula = self.formula()?;
            self.expect(closing, FORMULA_HELP)?;
            formula
        } else {
            self.atom_or_comparison()?
        };
        self.depth -= 1;
        Ok(formula)
    }

    /// Tells `(x + y) < z` from `(P(x) v Q(y))` by what follows the closing bracket.
    fn brackets_hold_a_term(&self) -> bool {
        let mut open = 0;
        let length = self.tokens[self.position..].iter().position(|token| {
            open += i32::from(token.is("(")) - i32::from(token.is(")"));
            open == 0
        });
        let mut operators = COMPARISONS.iter().chain(ARITHMETIC.iter().copied().flatten());
        length.is_some_and(|length| operators.any(|operator| self.peek(length + 1).is(operator)))
    }

    fn atom_or_comparison(&mut self) -> Result<Formula> {
        let start = self.peek(0);
        if !matches!(start.kind, Kind::Name | Kind::Number | Kind::Quoted)
            && !start.is("(")
            && !start.is("+")
        {
            return Err(self.unexpected("an atom", FORMULA_HELP));
        }
        let left = self.term(0)?;
        if COMPARISONS.iter().any(|operator| self.peek(0).is(operator)) {
            let operator = self.advance().text.into();
            return Ok(Formula::Compare(Comparison { operator, sides: [left, self.term(0)?] }));
        }
        match left.kind {
            TermKind::Call(atom) => Ok(Formula::Atom(atom)),
            _ => Err(start.unexpected(self.source, "an atom", FORMULA_HELP)),
        }
    }

    pub(super) fn call(&mut self) -> Result<Atom> {
        const HELP: &str = "write an atom as Name(argument, argument)";
        if self.peek(0).kind != Kind::Name {
            return Err(self.unexpected("a predicate", HELP));
        }
        let name = self.advance();
        self.expect("(", HELP)?;
        let mut arguments = vec![self.term(0)?];
        while !self.eat(")") {
            if !self.eat(",") {
                return Err(self.unexpected("`,` or `)`", HELP));
            }
            arguments.push(self.term(0)?);
        }
        Ok(Atom { name: name.text.into(), arguments, offset: name.offset })
    }

    /// A term whose operators bind at least as tightly as `ARITHMETIC[level]`.
    fn term(&mut self, level: usize) -> Result<Term> {
        let Some(operators) = ARITHMETIC.get(level) else { return self.simple_term() };
        let depth = self.depth;
        let mut term = self.term(level + 1)?;
        while operators.iter().any(|operator| self.peek(0).is(operator)) {
            if self.peek(0).is("-") && self.peek(1).is(">") {
                return Err(self.fail(
                    self.peek(0).offset,
                    "`->` is not a connective",
                    "write `=>` for implies",
                ));
            }
            self.descend()?;
            let (offset, operator) = (term.offset, self.advance().text.into());
            term = Term {
                kind: TermKind::Arithmetic(operator, Box::new([term, self.term(level + 1)?])),
                offset,
            };
        }
        self.depth = depth;
        Ok(term)
    }

    fn simple_term(&mut self) -> Result<Term> {
        const HELP: &str =
            "an argument is a variable such as x, or a constant such as Anna, 7 or \"a b\"";
        self.descend()?;
        let (token, next) = (self.peek(0), self.peek(1));
        let kind = if token.kind == Kind::Name && next.is("(") {
            TermKind::Call(self.call()?)
        } else if self.eat("(") {
            let term = self.term(0)?;
            self.expect(")", HELP)?;
            term.kind
        } else if token.is("+") && next.kind == Kind::Name && is_variable(next.text) {
            self.position += 2;
            TermKind::PerConstant(next.text.into())
        } else if token.kind == Kind::Name && next.is("!") {
            self.position += 2;
            TermKind::ExactlyOne(token.text.into())
        } else if matches!(token.kind, Kind::Name | Kind::Number | Kind::Quoted) {
            let name = self.advance().text.to_string();
            if is_variable(&name) { TermKind::Variable(name) } else { TermKind::Constant(name) }
        } else {
            return Err(self.unexpected("an argument", HELP));
        };
        self.depth -= 1;
        Ok(Term { kind, offset: token.offset })
    }
}
