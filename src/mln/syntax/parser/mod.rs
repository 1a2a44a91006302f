//! Recursive descent from tokens to statements. A line break ends a statement, except after a
//! connective and inside brackets.

mod formulas;

use super::lexer::{Kind, Lexer, Token, is_variable};
use super::tree::{Member, Statement, Strength};
use crate::error::{Error, Result};
use crate::math::LARGEST_WEIGHT;
use crate::source::Source;

/// Compiling a formula takes time in the square of these two.
const MOST_TOKENS: usize = 100_000;
const MOST_QUANTIFIED: usize = 256;

pub(crate) fn parse(source: &Source) -> Result<Vec<Statement>> {
    let mut parser =
        Parser { source, tokens: tokenize(source)?, position: 0, depth: 0, quantified: 0 };
    let mut statements = Vec::new();
    loop {
        parser.skip_line_ends();
        if parser.peek(0).kind == Kind::End {
            return Ok(statements);
        }
        (parser.depth, parser.quantified) = (0, 0);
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
            (Kind::End, _) if let Some(bracket) = open.first() => {
                let cause = format!("this `{}` is never closed", bracket.text);
                return Err(source.place(bracket.offset).error(cause, "add the closing bracket"));
            }
            _ => {}
        }
        tokens.push(token);
        if token.kind == Kind::End {
            return Ok(tokens);
        }
    }
}

struct Parser<'a> {
    source: &'a Source,
    /// The last is the end of the file.
    tokens: Vec<Token<'a>>,
    position: usize,
    depth: usize,
    /// How many variables the quantifiers of this statement have bound so far.
    quantified: usize,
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
        let (start, position) = (self.peek(0).offset, self.position);
        let formula = self.formula()?;
        for (count, most, things) in [
            (self.position - position, MOST_TOKENS, "names and signs"),
            (self.quantified, MOST_QUANTIFIED, "quantified variables"),
        ] {
            if count > most {
                let cause = format!("this formula has more than {most} {things}");
                return Err(self.fail(start, &cause, "split it into several rules"));
            }
        }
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
