//! From a syntax tree to logic over numbered tests.
//!
//! A compound term becomes a variable of its own, and a *guard*: a test that ties the variable to
//! the term's value. Both belong to the innermost quantifier that binds one of the term's variables,
//! or else to the rule. A binding that fails a guard is no grounding at all.

use std::cmp::Ordering;

use super::arithmetic::{Expression, Operator, Relation, integer};
use super::cubes::{Cube, Logic};
use super::{Argument, Quantifier, Test, joins};
use crate::error::{Error, Result};
use crate::mln::schema::Schema;
use crate::mln::syntax::{Atom, Comparison, Formula, Term, TermKind};
use crate::source::{Place, Source};

/// Bounds the depth of the decision tree and of the joins.
pub(super) const MOST_TESTS: usize = 256;

pub(super) fn too_intricate(place: Place) -> Error {
    place.error(
        "this formula is too intricate to expand into clauses",
        "split it into several rules, or name a part of it with a predicate of its own",
    )
}

pub(super) struct Compiler<'a> {
    source: &'a Source,
    schema: &'a mut Schema,
    /// Each variable's name, or the text of its term, and its type.
    pub variables: Vec<(String, usize)>,
    /// For each variable, the scope that binds it. Scope zero is the rule's.
    pub owners: Vec<usize>,
    /// For each scope. A quantifier's scope has a higher number than those around it.
    pub guards: Vec<Cube>,
    pub tests: Vec<Test>,
}

impl<'a> Compiler<'a> {
    pub fn new(
        source: &'a Source,
        schema: &'a mut Schema,
        variables: Vec<(String, usize)>,
    ) -> Self {
        let owners = vec![0; variables.len()];
        Self { source, schema, variables, owners, guards: vec![Cube::new()], tests: Vec::new() }
    }

    pub fn lower(&mut self, formula: &Formula) -> Result<Logic> {
        let mut all = |parts: &[Formula]| -> Result<Vec<Logic>> {
            parts.iter().map(|part| self.lower(part)).collect()
        };
        Ok(match formula {
            Formula::And(parts) => Logic::joined(true, all(parts)?),
            Formula::Or(parts) => Logic::joined(false, all(parts)?),
            Formula::Not(body) => self.lower(body)?.negated(),
            Formula::Implies(sides) => {
                Logic::joined(false, vec![self.lower(&sides[0])?.negated(), self.lower(&sides[1])?])
            }
            Formula::Equivalent(sides) => {
                Logic::Equivalent(Box::new([self.lower(&sides[0])?, self.lower(&sides[1])?]))
            }
            Formula::Atom(atom) | Formula::EitherSign(atom) => {
                let (predicate, arguments) = self.arguments(atom)?;
                Logic::Test(self.test(Test::Atom { predicate, arguments }))
            }
            Formula::Compare(comparison) => self.comparison(comparison)?,
            Formula::Quantified { universal, variables, body, offset } => {
                let scope = self.guards.len();
                self.guards.push(Cube::new());
                for variable in Vec::from_iter(variables.iter().filter_map(|name| self.find(name)))
                {
                    self.owners[variable] = scope;
                }
                let signed = |logic: Logic| if *universal { logic.negated() } else { logic };
                let body = signed(self.lower(body)?);
                signed(
                    self.exists(scope, body)
                        .ok_or_else(|| too_intricate(self.source.place(*offset)))?,
                )
            }
        })
    }

    /// Parts that do not mention the quantifier's variables move outside it, where joins can use them.
    fn exists(&mut self, scope: usize, body: Logic) -> Option<Logic> {
        let is_inside = |part: &Logic| {
            let mut variables =
                part.tests().into_iter().flat_map(|test| self.tests[test].variables());
            variables.any(|variable| self.owners[variable] == scope)
        };
        // Guards can leave nothing to range over, and then even a true disjunct does not count.
        let is_guarded = !self.guards[scope].is_empty();
        match body {
            _ if !is_guarded && !is_inside(&body) => return Some(body),
            Logic::And(ref parts) | Logic::Or(ref parts) if !parts.iter().all(is_inside) => {
                let is_conjunction = matches!(body, Logic::And(_));
                if is_conjunction || !is_guarded {
                    let (inside, mut outside): (_, Vec<_>) =
                        parts.iter().cloned().partition(is_inside);
                    outside.push(self.exists(scope, Logic::joined(is_conjunction, inside))?);
                    return Some(Logic::joined(is_conjunction, outside));
                }
            }
            _ => {}
        }
        let mut cubes = body.cubes()?;
        cubes.iter_mut().for_each(|cube| cube.extend(&self.guards[scope]));
        let joins = joins(&cubes, &self.tests)?;
        let mut outer: Vec<usize> =
            cubes.iter().flatten().flat_map(|&(test, _)| self.tests[test].variables()).collect();
        outer.retain(|&variable| self.owners[variable] != scope);
        let bound =
            (0..self.owners.len()).filter(|&variable| self.owners[variable] == scope).collect();
        Some(Logic::Test(self.test(Test::Exists(Quantifier { bound, outer, cubes, joins }))))
    }

    fn test(&mut self, test: Test) -> usize {
        self.tests.iter().take(MOST_TESTS).position(|known| *known == test).unwrap_or_else(|| {
            self.tests.push(test);
            self.tests.len() - 1
        })
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.variables.iter().position(|variable| variable.0 == name)
    }

    fn variable(&self, name: &str) -> usize {
        self.find(name).expect("every variable has been given a type")
    }

    /// The number of an atom's predicate or a call's function, and its arguments.
    fn arguments(&mut self, atom: &Atom) -> Result<(usize, Vec<Argument>)> {
        let number =
            self.schema.predicates.get_index_of(&atom.name).expect("names have been checked");
        let types = self.schema.predicates[number].types.clone();
        let arguments =
            atom.arguments.iter().zip(types).map(|(term, kind)| self.argument(term, kind));
        Ok((number, arguments.collect::<Result<_>>()?))
    }

    fn argument(&mut self, term: &Term, kind: usize) -> Result<Argument> {
        if let TermKind::Constant(name) = &term.kind {
            return Ok(Argument::Constant(kind, self.schema.types[kind].intern(name)));
        } else if let Some(variable) = self.as_variable(term)? {
            return Ok(Argument::Variable(variable));
        }
        let value = self.expression(term)?;
        Ok(Argument::Variable(self.derive(term, kind, value.variables(), |variable| {
            let sides = [Expression::Variable(variable), value];
            Test::Compare(Relation { ordering: Ordering::Equal, sides })
        })))
    }

    /// A variable's number, or that of the variable which stands for a function's value.
    fn as_variable(&mut self, term: &Term) -> Result<Option<usize>> {
        Ok(match &term.kind {
            TermKind::Variable(name) | TermKind::PerConstant(name) => Some(self.variable(name)),
            TermKind::Call(call) if !self.schema.is_successor(call) => {
                let (predicate, mut arguments) = self.arguments(call)?;
                let kind = self.schema.predicates[predicate].types[arguments.len()];
                let inputs = arguments.iter().filter_map(Argument::variable).collect();
                Some(self.derive(term, kind, inputs, |variable| {
                    arguments.push(Argument::Variable(variable));
                    Test::Atom { predicate, arguments }
                }))
            }
            _ => None,
        })
    }

    /// The variable that stands for a term of these variables.
    fn derive(
        &mut self,
        term: &Term,
        kind: usize,
        inputs: Vec<usize>,
        guard: impl FnOnce(usize) -> Test,
    ) -> usize {
        let variable = (term.to_string(), kind);
        self.variables.iter().position(|known| *known == variable).unwrap_or_else(|| {
            let (number, scope) =
                (self.variables.len(), self.guard(&inputs, guard(self.variables.len())));
            self.variables.push(variable);
            self.owners.push(scope);
            number
        })
    }

    /// Adds a guard to the innermost scope of these variables, and returns that scope.
    fn guard(&mut self, inputs: &[usize], test: Test) -> usize {
        let scope = inputs.iter().map(|&variable| self.owners[variable]).max().unwrap_or(0);
        let test = self.test(test);
        self.guards[scope].push((test, true));
        scope
    }

    fn expression(&mut self, term: &Term) -> Result<Expression> {
        if let Some(variable) = self.as_variable(term)? {
            return Ok(Expression::Variable(variable));
        }
        let (operator, sides) = match &term.kind {
            TermKind::Call(successor) => {
                (Operator::Add, [self.expression(&successor.arguments[0])?, Expression::Number(1)])
            }
            TermKind::Arithmetic(symbol, sides) => {
                let operator = match symbol.as_str() {
                    "+" => Operator::Add,
                    "-" => Operator::Subtract,
                    "*" => Operator::Multiply,
                    "/" => Operator::Divide,
                    _ => Operator::Remainder,
                };
                (operator, [self.expression(&sides[0])?, self.expression(&sides[1])?])
            }
            _ => {
                return integer(&term.to_string()).map(Expression::Number).ok_or_else(|| {
                    self.source.place(term.offset).error(
                        format!("arithmetic and order take only integers, and `{term}` is not one"),
                        "write a whole number with no leading zeros; real-valued terms are not supported",
                    )
                });
            }
        };
        let value = Expression::Apply(operator, Box::new(sides));
        if matches!(operator, Operator::Divide | Operator::Remainder) {
            // A value equals itself just where it is defined.
            let sides = [value.clone(), value.clone()];
            self.guard(
                &value.variables(),
                Test::Compare(Relation { ordering: Ordering::Equal, sides }),
            );
        }
        Ok(value)
    }

    fn comparison(&mut self, Comparison { operator, sides }: &Comparison) -> Result<Logic> {
        let (ordering, is_negated) = match operator.as_str() {
            "<" | ">=" => (Ordering::Less, operator == ">="),
            ">" | "<=" => (Ordering::Greater, operator == "<="),
            _ => (Ordering::Equal, operator == "!="),
        };
        let variables = [self.as_variable(&sides[0])?, self.as_variable(&sides[1])?];
        let is_plain =
            |at: usize| variables[at].is_some() || matches!(sides[at].kind, TermKind::Constant(_));
        let kinds = variables.map(|variable| Some(self.variables[variable?].1));
        let logic = if ordering != Ordering::Equal || !is_plain(0) || !is_plain(1) {
            let sides = [self.expression(&sides[0])?, self.expression(&sides[1])?];
            Logic::Test(self.test(Test::Compare(Relation { ordering, sides })))
        } else if let [Some(left), Some(right)] = kinds
            && left != right
        {
            let (left, right) = (self.schema.type_name(left), self.schema.type_name(right));
            let cause = format!("type error: this compares a `{left}` with a `{right}`");
            let remedy = "compare terms of one type; for integers of two types, write `x + 0 = y`";
            return Err(self.source.place(sides[0].offset).error(cause, remedy));
        } else if let Some(kind) = kinds[0].or(kinds[1]) {
            let sides = [self.argument(&sides[0], kind)?, self.argument(&sides[1], kind)?];
            Logic::Test(self.test(Test::Equal(sides)))
        } else {
            Logic::Constant(sides[0].to_string() == sides[1].to_string())
        };
        Ok(if is_negated { logic.negated() } else { logic })
    }
}
