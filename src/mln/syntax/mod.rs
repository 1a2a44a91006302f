//! Alchemy's rule language: tokens, the syntax tree, and the parser between them.

mod lexer;
mod parser;
mod tree;

pub(super) use lexer::{Kind, Lexer, Token, is_variable};
pub(super) use parser::parse;
pub(super) use tree::{Atom, Comparison, Formula, Member, Statement, Strength, Term, TermKind};
