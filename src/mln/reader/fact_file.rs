//! The syntax of `.db` files.

use super::store::Store;
use crate::error::Result;
use crate::mln::syntax::{Kind, Lexer, Token, is_variable};
use crate::source::Source;

const FACT_HELP: &str = "write a fact as Name(Constant, Constant), with ! before a false one and ? before an unknown one";

impl Store<'_> {
    pub(super) fn read_facts(&mut self, source: &Source) -> Result<()> {
        let file = self.begin(source);
        self.includes.enter(source);
        let (mut lexer, mut constants) = (Lexer::new(source), Vec::new());
        loop {
            let first = lexer.next()?;
            let (truth, name) = match (first.kind, first.text) {
                (Kind::End, _) => break,
                // People end facts as Prolog does, and separate them as in a list.
                (Kind::LineEnd, _) | (Kind::Symbol, "." | "," | ";") => continue,
                (Kind::Symbol, "#") => {
                    self.include(source, first, &mut lexer)?;
                    continue;
                }
                (Kind::Symbol, "!") => (Some(false), lexer.next()?),
                (Kind::Symbol, "?") => (None, lexer.next()?),
                (Kind::Symbol, _) => return Err(first.unexpected(source, "a fact", FACT_HELP)),
                _ => (Some(true), first),
            };
            let next = lexer.next()?;
            let predicate = if next.is("=") && truth == Some(true) {
                let function = lexer.next()?;
                if function.is("{") {
                    return Err(source.place(name.offset).error(
                        "a fact file cannot list a type's constants",
                        "move this to the rule file",
                    ));
                }
                read_arguments(source, function, lexer.next()?, &mut lexer, &mut constants)?;
                constants.push(constant(source, name)?);
                self.schema.function(function.text, constants.len() - 1, || {
                    source.place(function.offset)
                })?
            } else {
                read_arguments(source, name, next, &mut lexer, &mut constants)?;
                self.schema.predicate(name.text, constants.len(), || source.place(name.offset))?
            };
            self.add(predicate, &constants, truth, file, first.offset)?;
        }
        self.includes.leave();
        Ok(())
    }

    fn include(&mut self, source: &Source, hash: Token, lexer: &mut Lexer) -> Result<()> {
        let is_include = lexer.next().is_ok_and(|word| word.text == "include");
        let Some(path) = lexer.next().ok().filter(|path| is_include && path.kind == Kind::Quoted)
        else {
            return Err(hash.unexpected(source, "a fact", "start a comment with `//`"));
        };
        let included = self.includes.open(source, hash.offset, path.text, &["db"])?;
        included.map_or(Ok(()), |included| self.read_facts(&included))
    }
}

/// Reads `A, B)` after a name and what should be its opening bracket.
fn read_arguments<'a>(
    source: &Source,
    name: Token,
    mut separator: Token<'a>,
    lexer: &mut Lexer<'a>,
    constants: &mut Vec<&'a str>,
) -> Result<()> {
    if name.kind != Kind::Name {
        return Err(name.unexpected(source, "a fact", FACT_HELP));
    } else if !separator.is("(") {
        return Err(separator.unexpected(source, "`(`", FACT_HELP));
    }
    constants.clear();
    while !separator.is(")") {
        constants.push(constant(source, lexer.next()?)?);
        separator = lexer.next()?;
        if !separator.is(",") && !separator.is(")") {
            let remedy = "separate arguments with commas, and put a constant with other characters in double quotes";
            return Err(separator.unexpected(source, "`,` or `)`", remedy));
        }
    }
    Ok(())
}

#[inline]
fn constant<'a>(source: &Source, token: Token<'a>) -> Result<&'a str> {
    if !matches!(token.kind, Kind::Name | Kind::Number | Kind::Quoted) {
        Err(token.unexpected(source, "a constant", FACT_HELP))
    } else if is_variable(token.text) {
        let cause =
            format!("`{}` starts with a lower-case letter, so it is a variable", token.text);
        Err(source
            .place(token.offset)
            .error(cause, "capitalise the constant, or put it in double quotes"))
    } else {
        Ok(token.text)
    }
}
