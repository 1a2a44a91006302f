//! What formulas mean: their groundings, and the truth of each in a world.

use super::formula::{Formula, Rule, Term};
use super::vocabulary::{FUNCTIONS, PREDICATES, VARIABLES, Vocabulary, call};

/// The constant of each variable that has one.
type Binding = [Option<&'static str>; VARIABLES.len()];

/// A formula with constants put in, over numbered atoms.
pub enum Ground {
    Atom(usize),
    Constant(bool),
    Not(Box<Ground>),
    All(Vec<Ground>),
    Any(Vec<Ground>),
    Same(Box<[Ground; 2]>),
}

impl Ground {
    pub fn holds(&self, world: &[bool]) -> bool {
        match self {
            Self::Atom(atom) => world[*atom],
            Self::Constant(value) => *value,
            Self::Not(body) => !body.holds(world),
            Self::All(parts) => parts.iter().all(|part| part.holds(world)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(world)),
            Self::Same(sides) => sides[0].holds(world) == sides[1].holds(world),
        }
    }
}

/// Grounds one rule, and keeps a tally of what it met.
pub struct Grounder<'a> {
    vocabulary: &'a Vocabulary,
    /// Every atom in the groundings, with repeats.
    pub atoms: Vec<usize>,
    /// Whether an undefined term left out a binding of the rule's variables.
    pub skipped_grounding: bool,
    /// Whether one left out a binding of a quantifier's.
    pub skipped_in_quantifier: bool,
}

impl<'a> Grounder<'a> {
    pub fn new(vocabulary: &'a Vocabulary) -> Self {
        Self {
            vocabulary,
            atoms: Vec::new(),
            skipped_grounding: false,
            skipped_in_quantifier: false,
        }
    }

    /// The groundings of each copy of a template. A plain rule is its own only copy.
    pub fn copies(&mut self, rule: &Rule) -> Vec<Vec<Ground>> {
        let (mut counted, mut body) = (rule.free.clone(), &rule.formula);
        counted.retain(|variable| !rule.per_constant.contains(variable));
        while let Formula::Quantified { universal: true, variables, body: inner } = body {
            counted.extend(variables);
            body = inner;
        }
        let mut copies = Vec::new();
        for binding in self.extensions(Binding::default(), &rule.per_constant) {
            for signs in 0..1 << rule.stars {
                let (groundings, skipped) = self.instances(body, binding, &counted, signs);
                self.skipped_grounding |= skipped;
                copies.push(groundings);
            }
        }
        copies
    }

    fn extensions(&self, outer: Binding, variables: &[usize]) -> Vec<Binding> {
        let kinds: Vec<usize> = variables.iter().map(|&variable| VARIABLES[variable].1).collect();
        let extend = |tuple: Vec<&'static str>| {
            let mut binding = outer;
            variables
                .iter()
                .zip(tuple)
                .for_each(|(&variable, name)| binding[variable] = Some(name));
            binding
        };
        self.vocabulary.tuples(&kinds).into_iter().map(extend).collect()
    }

    /// `body` under each binding of `variables` that defines its terms, and whether any does not.
    fn instances(
        &mut self,
        body: &Formula,
        outer: Binding,
        variables: &[usize],
        signs: usize,
    ) -> (Vec<Ground>, bool) {
        let (kept, skipped): (Vec<_>, Vec<_>) = self
            .extensions(outer, variables)
            .into_iter()
            .partition(|&binding| self.is_defined(body, binding));
        let instances = kept.into_iter().map(|binding| self.ground(body, binding, signs));
        (instances.collect(), !skipped.is_empty())
    }

    /// Bit `k` of `signs` negates the atom of star `k`.
    fn ground(&mut self, formula: &Formula, binding: Binding, signs: usize) -> Ground {
        let not = |body| Ground::Not(Box::new(body));
        match formula {
            Formula::Atom(predicate, terms) => {
                let name = self.applied(PREDICATES[*predicate], terms, binding).unwrap();
                let atom = self.vocabulary.number(&name);
                self.atoms.push(atom);
                Ground::Atom(atom)
            }
            Formula::EitherSign(star, atom) => {
                let atom = self.ground(atom, binding, signs);
                if signs >> star & 1 == 1 { not(atom) } else { atom }
            }
            Formula::Comparison(operator, sides) => {
                let [left, right] = sides.each_ref().map(|side| self.value(side, binding).unwrap());
                Ground::Constant(match *operator {
                    "=" => left == right,
                    "!=" => left != right,
                    "<" => integer(&left) < integer(&right),
                    "<=" => integer(&left) <= integer(&right),
                    ">" => integer(&left) > integer(&right),
                    ">=" => integer(&left) >= integer(&right),
                    _ => unreachable!(),
                })
            }
            Formula::Not(body) => not(self.ground(body, binding, signs)),
            Formula::Binary(connective, sides) => {
                let [left, right] = sides.each_ref().map(|side| self.ground(side, binding, signs));
                match *connective {
                    "^" => Ground::All(vec![left, right]),
                    "v" => Ground::Any(vec![left, right]),
                    "=>" => Ground::Any(vec![not(left), right]),
                    "<=>" => Ground::Same(Box::new([left, right])),
                    _ => unreachable!(),
                }
            }
            Formula::Quantified { universal, variables, body } => {
                let (parts, skipped) = self.instances(body, binding, variables, signs);
                self.skipped_in_quantifier |= skipped;
                if *universal { Ground::All(parts) } else { Ground::Any(parts) }
            }
        }
    }

    /// Whether every term has a value, leaving aside those that belong to a quantifier inside
    /// `formula`. Terms that belong further out have passed this test there, and pass it again.
    fn is_defined(&self, formula: &Formula, mut binding: Binding) -> bool {
        match formula {
            Formula::Atom(predicate, terms) => {
                self.arguments_are_defined(PREDICATES[*predicate].1, terms, binding)
            }
            Formula::Comparison(_, sides) => {
                sides.iter().all(|side| self.term_is_defined(side, binding))
            }
            Formula::EitherSign(_, body) | Formula::Not(body) => self.is_defined(body, binding),
            Formula::Binary(_, sides) => sides.iter().all(|side| self.is_defined(side, binding)),
            Formula::Quantified { variables, body, .. } => {
                variables.iter().for_each(|&variable| binding[variable] = None);
                self.is_defined(body, binding)
            }
        }
    }

    fn arguments_are_defined(&self, kinds: &[usize], terms: &[Term], binding: Binding) -> bool {
        kinds.iter().zip(terms).all(|(&kind, term)| {
            if is_bound(term, binding) {
                self.argument(kind, term, binding).is_some()
            } else {
                self.term_is_defined(term, binding)
            }
        })
    }

    fn term_is_defined(&self, term: &Term, binding: Binding) -> bool {
        match term {
            _ if is_bound(term, binding) => self.value(term, binding).is_some(),
            Term::Function(function, terms) => {
                self.arguments_are_defined(FUNCTIONS[*function].1, terms, binding)
            }
            _ => operands(term).iter().all(|operand| self.term_is_defined(operand, binding)),
        }
    }

    fn value(&self, term: &Term, binding: Binding) -> Option<String> {
        match term {
            Term::Variable(variable) | Term::PerConstant(variable) => {
                Some(binding[*variable].unwrap().into())
            }
            Term::Constant(name) => Some((*name).into()),
            Term::Function(function, terms) => {
                let (name, kinds, _) = FUNCTIONS[*function];
                let text = self.applied((name, kinds), terms, binding)?;
                self.vocabulary.values.get(&text).map(|&value| value.into())
            }
            Term::Arithmetic(operator, operands) => {
                let left = integer(&self.value(&operands[0], binding)?);
                let right = integer(&self.value(&operands[1], binding)?);
                let result = match *operator {
                    "+" => left + right,
                    "-" => left - right,
                    "*" => left * right,
                    "/" => left.checked_div(right)?,
                    "%" => left.checked_rem(right)?,
                    _ => unreachable!(),
                };
                Some(result.to_string())
            }
            Term::Successor(term) => Some((integer(&self.value(term, binding)?) + 1).to_string()),
        }
    }

    /// A term's value, if it is a constant of this type.
    fn argument(&self, kind: usize, term: &Term, binding: Binding) -> Option<String> {
        let domain = self.vocabulary.domains[kind];
        self.value(term, binding).filter(|value| domain.contains(&value.as_str()))
    }

    /// The text of a predicate or a function, applied to the values of these terms.
    fn applied(
        &self,
        (name, kinds): (&str, &[usize]),
        terms: &[Term],
        binding: Binding,
    ) -> Option<String> {
        let values =
            kinds.iter().zip(terms).map(|(&kind, term)| self.argument(kind, term, binding));
        Some(call(name, &values.collect::<Option<Vec<_>>>()?))
    }
}

fn integer(constant: &str) -> i64 {
    constant.parse().unwrap()
}

fn operands(term: &Term) -> &[Term] {
    match term {
        Term::Variable(_) | Term::PerConstant(_) | Term::Constant(_) => &[],
        Term::Function(_, terms) => terms,
        Term::Arithmetic(_, terms) => terms.as_slice(),
        Term::Successor(term) => std::slice::from_ref(term),
    }
}

fn is_bound(term: &Term, binding: Binding) -> bool {
    match term {
        Term::Variable(variable) | Term::PerConstant(variable) => binding[*variable].is_some(),
        _ => operands(term).iter().all(|operand| is_bound(operand, binding)),
    }
}
