//! Recursive descent from tokens to statements.
//!
//! Connectives, tightest first, are `!`, `^`, `v`, `=>` and `<=>`. The binary ones group to the
//! left, and a quantifier reaches as far right as it can. A line break ends a statement, except
//! after a connective and inside brackets.

use super::lexer::{Kind, Lexer, Token, is_variable};
use super::tree::{Atom, Comparison, Formula, Member, Statement, Strength, Term, TermKind};
use crate::error::{Error, Result};
use crate::math::LARGEST_WEIGHT;
use crate::source::Source;

/// Bounds the height of a syntax tree, and so the stack that any walk over one needs.
const DEEPEST_NESTING: usize = 100;
const COMPARISONS: [&str; 6] = ["=", "!=", "<", "<=", ">", ">="];
/// Arithmetic operators, loosest first.
const ARITHMETIC: [&[&str]; 2] = [&["+", "-"], &["*", "/", "%"]];
const FORMULA_HELP: &str = "a formula joins atoms such as P(x,A) with ! ^ v => <=> and parentheses";

pub(crate) fn parse(source: &Source) -> Result<Vec<Statement>> {
    let mut parser = Parser { source, tokens: tokenize(source)?, position: 0, depth: 0 };
    let mut statements = Vec::new();
    loop {
        parser.skip_line_ends();
        if parser.peek(0).kind == Kind::End {
            return Ok(statements);
        }
        parser.depth = 0;
        statements.push(parser.statement()?);
        if !matches!(parser.peek(0).kind, Kind::LineEnd | Kind::End) {
            let remedy =
                "put each statement on a line of its own, and join atoms with ^ v => or <=>";
            return Err(parser.unexpected("a connective or the end of the line", remedy));
        }
    }
}

/// All tokens but the line breaks inside brackets, which are checked to match.
fn tokenize(source: &Source) -> Result<Vec<Token<'_>>> {
    let (mut lexer, mut tokens, mut open) = (Lexer::new(source), Vec::new(), Vec::<Token>::new());
    loop {
        let token = lexer.next()?;
        match (token.kind, token.text) {
            (Kind::Symbol, "(" | "[" | "{") => open.push(token),
            (Kind::Symbol, ")" | "]" | "}") => _ = open.pop(),
            (Kind::LineEnd, _) if !open.is_empty() => continue,
            (Kind::End, _) => {
                break match open.first() {
                    Some(bracket) => {
                        let cause = format!("this `{}` is never closed", bracket.text);
                        Err(source.place(bracket.offset).error(cause, "add the closing bracket"))
                    }
                    None => Ok([tokens, vec![token]].concat()),
                };
            }
            _ => {}
        }
        tokens.push(token);
    }
}

struct Parser<'a> {
    source: &'a Source,
    /// The last is the end of the file.
    tokens: Vec<Token<'a>>,
    position: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> Token<'a> {
        self.tokens[(self.position + ahead).min(self.tokens.len() - 1)]
    }

    fn advance(&mut self) -> Token<'a> {
        let token = self.peek(0);
        self.position += usize::from(token.kind != Kind::End);
        token
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let found = self.peek(0).is(symbol);
        self.position += usize::from(found);
        found
    }

    fn expect(&mut self, symbol: &str, remedy: &str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.unexpected(&format!("`{symbol}`"), remedy)) }
    }

    fn skip_line_ends(&mut self) {
        while self.peek(0).kind == Kind::LineEnd {
            self.position += 1;
        }
    }

    fn unexpected(&self, expected: &str, remedy: &str) -> Error {
        self.peek(0).unexpected(self.source, expected, remedy)
    }

    fn fail(&self, offset: usize, cause: &str, remedy: &str) -> Error {
        self.source.place(offset).error(cause, remedy)
    }

    fn end_of_previous(&self) -> usize {
        self.tokens[self.position - 1].end()
    }

    /// Counts a level of the tree. The caller restores `depth` when it has finished with it.
    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > DEEPEST_NESTING {
            let cause = format!("this formula nests more than {DEEPEST_NESTING} deep");
            return Err(self.fail(self.peek(0).offset, &cause, "split it into several rules"));
        }
        Ok(())
    }

    fn statement(&mut self) -> Result<Statement> {
        let [first, second, third] = [0, 1, 2].map(|ahead| self.peek(ahead));
        if self.eat("#") {
            if second.text != "include" || third.kind != Kind::Quoted {
                return Err(self.fail(
                    first.offset,
                    "`#` does not start a comment",
                    "start a comment with `//`",
                ));
            }
            self.position += 2;
            return Ok(Statement::Include {
                path: third.text.into(),
                span: first.offset..third.end(),
            });
        }
        if first.kind == Kind::Name
            && second.is("=")
            && (third.is("{") || third.kind == Kind::LineEnd)
        {
            self.position += 2;
            self.skip_line_ends();
            return Ok(Statement::Domain {
                name: first.text.into(),
                members: self.members()?,
                offset: first.offset,
            });
        }
        if first.kind == Kind::Name
            && second.kind == Kind::Name
            && third.is("(")
            && self.quantifier().is_none()
        {
            if first.text.eq_ignore_ascii_case("v") {
                return Err(self.fail(
                    first.offset,
                    "a line cannot start with `v`",
                    "move it to the end of the line above",
                ));
            }
            self.position += 1;
            return Ok(Statement::Function { result: first.text.into(), signature: self.call()? });
        }

        let mut strength = self.weight()?;
        let start = self.peek(0).offset;
        let formula = self.formula()?;
        let text = start..self.end_of_previous();
        if self.eat(".") {
            if strength != Strength::Unweighted {
                let cause = "this rule has both a weight and the full stop that makes it hard";
                return Err(self.fail(text.end, cause, "remove one of the two"));
            }
            strength = Strength::Hard;
        }
        Ok(Statement::Rule { strength, formula, text, span: first.offset..self.end_of_previous() })
    }

    fn weight(&mut self) -> Result<Strength> {
        self.position += usize::from(self.peek(0).is("+") && self.peek(1).kind == Kind::Number);
        if self.peek(0).kind != Kind::Number {
            return Ok(Strength::Unweighted);
        }
        let token = self.advance();
        if self.peek(0).is(",") {
            return Err(self.fail(
                token.offset,
                "this weight has a decimal comma",
                "write it with a point, as in 1.5",
            ));
        }
        match token.text.parse::<f64>() {
            Ok(weight) if weight.abs() <= LARGEST_WEIGHT => {
                Ok(if self.eat(".") { Strength::Fixed(weight) } else { Strength::Weight(weight) })
            }
            _ => Err(self.fail(
                token.offset,
                "this weight is too large",
                "to make a rule hard, drop its weight and end it with a full stop",
            )),
        }
    }

    fn members(&mut self) -> Result<Vec<Member>> {
        const HELP: &str = "list constants as in {Anna, Bob}, or integers as in {1, ..., 9}";
        self.expect("{", HELP)?;
        let mut members = Vec::new();
        while !self.eat("}") {
            let token = self.peek(0);
            if token.kind == Kind::Name && is_variable(token.text) {
                let cause =
                    format!("the constant `{}` starts with a lower-case letter", token.text);
                return Err(self.fail(
                    token.offset,
                    &cause,
                    "capitalise it, or put it in double quotes",
                ));
            } else if !matches!(token.kind, Kind::Name | Kind::Number | Kind::Quoted) {
                return Err(self.unexpected("a constant", HELP));
            }
            self.position += 1;
            if self.peek(0).is(",") && self.peek(1).is("...") {
                self.position += 2;
                self.expect(",", HELP)?;
                match (token.text.parse(), self.advance().text.parse()) {
                    (Ok(low), Ok(high)) if low <= high => members.push(Member::Range(low..=high)),
                    _ => {
                        return Err(self.fail(
                            token.offset,
                            "a range must rise from one integer to another",
                            HELP,
                        ));
                    }
                }
            } else {
                members.push(Member::Constant(token.text.into()));
            }
            if !self.peek(0).is("}") {
                self.expect(",", HELP)?;
            }
        }
        Ok(members)
    }

    fn formula(&mut self) -> Result<Formula> {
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
    fn quantifier(&self) -> Option<bool> {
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

    fn call(&mut self) -> Result<Atom> {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn reprinted(text: &str) -> String {
        match &parse(&Source::new("rules.mln", text)).unwrap()[..] {
            [Statement::Rule { formula, .. }] => formula.to_string(),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn connectives_bind_and_group_as_in_alchemy() {
        for (text, expected) in [
            ("P(x) => Q(x) => R(x)", "(P(x) => Q(x)) => R(x)"),
            ("((!P(x)) ^ Q(x)) v R(x) =>\n S(x) <=> T(x)", "!P(x) ^ Q(x) v R(x) => S(x) <=> T(x)"),
            ("!(P(x)v Q(x)) ^ (R(v) v S(x'))", "!(P(x) v Q(x)) ^ (R(v) v S(x'))"),
            ("P(x) ^ exist y,z Q(y) v R(z)", "P(x) ^ (EXIST y,z Q(y) v R(z))"),
            ("(z + z) < x + y * 2 => *P(+c, f(i-1))", "((z + z) < (x + (y * 2))) => *P(+c,f(i-1))"),
        ] {
            assert_eq!(reprinted(text), expected);
            assert_eq!(reprinted(expected), expected);
        }
    }
}
