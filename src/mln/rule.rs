//! A formula with its names resolved and its types checked, ready to ground.

use std::ops::Range;

use super::cubes::{Cover, Logic};
use super::schema::{Schema, intern};
use super::syntax::{Atom, Comparison, Formula, Strength, Term, TermKind};
use crate::error::{Error, Result};
use crate::source::{Place, Source};

/// Bounds the depth of the decision tree and of the joins.
const MOST_TESTS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Argument {
    /// The number of one of the rule's variables.
    Variable(usize),
    /// A constant's type, and its number among those that the schema has for that type.
    Constant(usize, u32),
}

/// What a formula is built from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Test {
    Atom { predicate: usize, arguments: Vec<Argument> },
    Equal([Argument; 2]),
}

/// A rule as it stands in a file.
#[derive(Clone, Debug)]
pub(super) struct Written {
    pub source: Source,
    /// The file's position among the program's, and the statement's bytes in it.
    pub file: usize,
    pub span: Range<usize>,
    /// The formula on one line, which names the rule in every output.
    pub text: String,
    pub strength: Strength,
    pub formula: Formula,
}

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(super) written: Written,
    /// Each variable's name and type.
    pub(super) variables: Vec<(String, usize)>,
    pub(super) tests: Vec<Test>,
    pub(super) cover: Cover,
}

impl Rule {
    /// Adds the rule's constants to the schema. Templates are checked as if they were plain rules.
    pub(super) fn compile(written: Written, schema: &mut Schema) -> Result<Self> {
        let mut compiler =
            Compiler { source: &written.source, schema, variables: Vec::new(), tests: Vec::new() };
        // Atoms give variables their types, which a comparison further left may need.
        compiler.lower(&written.formula, false)?;
        let logic = compiler.lower(&written.formula, true)?;
        let Compiler { variables, tests, .. } = compiler;
        let cover = match written.strength {
            _ if tests.len().max(variables.len()) > MOST_TESTS => None,
            Strength::Hard => logic.falsifying_cover(),
            _ => logic.disjoint_cover(),
        };
        match cover {
            Some(cover) => Ok(Self { written, variables, tests, cover }),
            None => Err(written.source.place(written.span.start).error(
                "this formula is too intricate to expand into clauses",
                "split it into several rules, or name a part of it with a predicate of its own",
            )),
        }
    }

    pub fn text(&self) -> &str {
        &self.written.text
    }

    pub fn place(&self) -> Place {
        self.written.source.place(self.written.span.start)
    }

    pub fn is_hard(&self) -> bool {
        self.written.strength == Strength::Hard
    }

    /// The weight written before it, if there is one.
    pub fn weight(&self) -> Option<f64> {
        match self.written.strength {
            Strength::Weight(weight) | Strength::Fixed(weight) => Some(weight),
            Strength::Unweighted | Strength::Hard => None,
        }
    }

    pub(super) fn mentions(&self, wanted: usize) -> bool {
        self.tests
            .iter()
            .any(|test| matches!(test, Test::Atom { predicate, .. } if *predicate == wanted))
    }

    /// Whether it is one atom of this predicate, or its negation, with all variables distinct.
    pub(super) fn is_unit_rule_for(&self, wanted: usize) -> bool {
        let general = |arguments: &[Argument]| arguments.len() == self.variables.len();
        matches!(&self.tests[..], [Test::Atom { predicate, arguments }] if *predicate == wanted && general(arguments))
            && !self.cover.cubes.is_empty()
    }
}

/// The error for a part of Alchemy's language that parses, but that the grounder does not take.
pub(super) fn unsupported(place: Place, what: &str, remedy: &str) -> Error {
    place.error(format!("this version does not support {what}"), remedy)
}

struct Compiler<'a> {
    source: &'a Source,
    schema: &'a mut Schema,
    variables: Vec<(String, usize)>,
    tests: Vec<Test>,
}

impl Compiler<'_> {
    fn lower(&mut self, formula: &Formula, comparisons: bool) -> Result<Logic> {
        let mut all = |parts: &[Formula]| -> Result<Vec<Logic>> {
            parts.iter().map(|part| self.lower(part, comparisons)).collect()
        };
        Ok(match formula {
            Formula::And(parts) => Logic::And(all(parts)?),
            Formula::Or(parts) => Logic::Or(all(parts)?),
            Formula::Not(body) => self.lower(body, comparisons)?.negated(),
            Formula::Implies(sides) | Formula::Equivalent(sides) => {
                let (left, right) =
                    (self.lower(&sides[0], comparisons)?, self.lower(&sides[1], comparisons)?);
                match formula {
                    Formula::Implies(_) => Logic::Or(vec![left.negated(), right]),
                    _ => Logic::Equivalent(Box::new([left, right])),
                }
            }
            Formula::Atom(atom) | Formula::EitherSign(atom) => self.atom(atom)?,
            Formula::Compare(comparison) if comparisons => self.comparison(comparison)?,
            Formula::Compare(_) => Logic::Constant(true),
            Formula::Quantified { universal, offset, .. } => {
                let (what, remedy) = match universal {
                    true => ("FORALL", "leave an outer FORALL out: free variables are universal"),
                    false => ("EXIST", "write out the disjunction, or remove the rule"),
                };
                return Err(unsupported(self.source.place(*offset), what, remedy));
            }
        })
    }

    fn test(&mut self, test: Test) -> Logic {
        Logic::Test(
            self.tests.iter().take(MOST_TESTS).position(|known| *known == test).unwrap_or_else(
                || {
                    self.tests.push(test);
                    self.tests.len() - 1
                },
            ),
        )
    }

    fn atom(&mut self, atom: &Atom) -> Result<Logic> {
        let predicate = self
            .schema
            .predicate(&atom.name, atom.arguments.len(), || self.source.place(atom.offset))?;
        let types = self.schema.predicates[predicate].types.clone();
        let arguments =
            atom.arguments.iter().zip(types).map(|(term, kind)| self.argument(term, kind));
        let arguments = arguments.collect::<Result<_>>()?;
        Ok(self.test(Test::Atom { predicate, arguments }))
    }

    fn comparison(&mut self, Comparison { operator, sides }: &Comparison) -> Result<Logic> {
        let place = self.source.place(sides[0].offset);
        if operator != "=" && operator != "!=" {
            let remedy = "list the pairs for which it holds as facts of a predicate; for implies, write `=>`";
            return Err(unsupported(place, &format!("the comparison `{operator}`"), remedy));
        }
        let kind = sides.iter().find_map(|side| match &side.kind {
            TermKind::Variable(name) | TermKind::PerConstant(name) => self
                .variables
                .iter()
                .find(|variable| variable.0 == *name)
                .map(|variable| variable.1),
            _ => None,
        });
        let equal = match (kind, &sides[0].kind, &sides[1].kind) {
            (Some(kind), ..) => {
                let sides = [self.argument(&sides[0], kind)?, self.argument(&sides[1], kind)?];
                self.test(Test::Equal(sides))
            }
            (None, TermKind::Constant(left), TermKind::Constant(right)) => {
                Logic::Constant(left == right)
            }
            _ => {
                return Err(place.error(
                    "neither side of this comparison has a type",
                    "use one of its variables in an atom of the same rule",
                ));
            }
        };
        Ok(if operator == "=" { equal } else { equal.negated() })
    }

    fn argument(&mut self, term: &Term, kind: usize) -> Result<Argument> {
        let place = || self.source.place(term.offset);
        let name = match &term.kind {
            TermKind::Variable(name) | TermKind::PerConstant(name) => name,
            TermKind::Constant(name) => {
                return Ok(Argument::Constant(kind, intern(&mut self.schema.types[kind], name)));
            }
            TermKind::ExactlyOne(_) => {
                return Err(
                    place().error("`!` can follow an argument only in a declaration", "remove it")
                );
            }
            TermKind::Call(_) | TermKind::Arithmetic(..) => {
                let what = format!("functions or arithmetic, as in `{term}`");
                return Err(unsupported(
                    place(),
                    &what,
                    "use a predicate that relates the arguments to the result",
                ));
            }
        };
        let number =
            self.variables.iter().position(|variable| variable.0 == *name).unwrap_or_else(|| {
                self.variables.push((name.clone(), kind));
                self.variables.len() - 1
            });
        if self.variables[number].1 != kind {
            let (here, before) =
                (self.schema.type_name(kind), self.schema.type_name(self.variables[number].1));
            return Err(place().error(
                format!("type error: `{name}` is a `{here}` here, but a `{before}` elsewhere in the rule"),
                "use another variable, or check the order of the arguments against the declaration",
            ));
        }
        Ok(Argument::Variable(number))
    }
}
