//! Random well-typed rules that use the whole language.

use std::collections::BTreeSet;

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};

use super::formula::{Formula, Rule, Term};
use super::vocabulary::{FUNCTIONS, PREDICATES, STEP, VARIABLES, Vocabulary};

const CONNECTIVES: [&str; 5] = ["^", "v", "v", "=>", "<=>"];

/// The names of the parts of the language that something uses.
pub type Features = BTreeSet<&'static str>;

/// How a variable has occurred so far in its scope.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Use {
    #[default]
    Unused,
    InFunction,
    /// As a whole argument of an atom, which lets it stand in arithmetic and comparisons.
    Bare,
}

/// Makes one rule.
pub struct Generator<'a> {
    random: &'a mut Xoshiro256PlusPlus,
    vocabulary: &'a Vocabulary,
    /// The queried predicates.
    open: &'a [usize],
    uses: [Use; VARIABLES.len()],
    /// The variables of the enclosing quantifiers.
    bound: Vec<usize>,
    per_constant: Vec<usize>,
    stars: usize,
    features: Features,
}

impl<'a> Generator<'a> {
    pub fn rule(
        random: &'a mut Xoshiro256PlusPlus,
        vocabulary: &'a Vocabulary,
        open: &'a [usize],
    ) -> (Rule, Features) {
        let mut generator = Self {
            random,
            vocabulary,
            open,
            uses: Default::default(),
            bound: Vec::new(),
            per_constant: Vec::new(),
            stars: 0,
            features: Features::new(),
        };
        let depth = generator.random.random_range(0..=3);
        let formula = generator.formula(depth);
        let free = generator.variables(|variable| generator.uses[variable] > Use::Unused);
        let Self { per_constant, stars, mut features, .. } = generator;
        if matches!(formula, Formula::Quantified { universal: true, .. }) {
            features.insert("outer FORALL");
        }
        (Rule { formula, free, per_constant, stars }, features)
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(self.random).unwrap()
    }

    fn note(&mut self, feature: &'static str, present: bool) {
        self.features.extend(present.then_some(feature));
    }

    fn variables(&self, wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..VARIABLES.len()).filter(|&variable| wanted(variable)).collect()
    }

    fn bare_variables(&self, kind: usize) -> Vec<usize> {
        self.variables(|variable| VARIABLES[variable].1 == kind && self.uses[variable] == Use::Bare)
    }

    fn formula(&mut self, depth: usize) -> Formula {
        let formula = if depth > 0 && self.chance(0.27) {
            self.quantified(depth)
        } else if depth > 0 && self.chance(0.8) {
            let connective = self.pick(&CONNECTIVES);
            // Comparisons are made after the atoms that type them, but may be written before.
            let first = self.formula(depth - 1);
            let compares = !self.bare_variables(STEP).is_empty() && self.chance(0.3);
            let mut sides =
                [first, if compares { self.comparison() } else { self.formula(depth - 1) }];
            sides.shuffle(self.random);
            Formula::Binary(connective, Box::new(sides))
        } else if self.uses.contains(&Use::Bare) && self.chance(0.22) {
            self.comparison()
        } else {
            // Queried predicates are used more often, so that formulas tie their atoms together.
            let predicate = if self.chance(0.6) {
                self.pick(self.open)
            } else {
                self.random.random_range(0..PREDICATES.len())
            };
            let atom = self.atom(predicate);
            if self.stars < 2 && self.chance(0.04) {
                self.stars += 1;
                self.features.insert("*atom");
                return Formula::EitherSign(self.stars - 1, Box::new(atom));
            }
            atom
        };
        if self.chance(0.35) { Formula::Not(Box::new(formula)) } else { formula }
    }

    fn quantified(&mut self, depth: usize) -> Formula {
        let predicate = self.pick(self.open);
        let kind = self.pick(PREDICATES[predicate].1);
        let first = self.pick(&self.variables(|variable| VARIABLES[variable].1 == kind));
        let second = self.random.random_range(0..VARIABLES.len());
        let mut variables = vec![first];
        variables.extend((second != first && self.chance(0.6)).then_some(second));

        let (outer_uses, outer_count) = (self.uses, self.bound.len());
        variables.iter().for_each(|&variable| self.uses[variable] = Use::Unused);
        self.bound.extend(&variables);
        let is_conjunction = self.chance(0.4);
        let body = if is_conjunction {
            let other = self.pick(self.open);
            Formula::Binary("^", Box::new([self.atom(predicate), self.atom(other)]))
        } else if depth > 1 && self.chance(0.3) {
            let connective = self.pick(&CONNECTIVES);
            Formula::Binary(
                connective,
                Box::new([self.atom(predicate), self.quantified(depth - 1)]),
            )
        } else {
            let depth = self.random.random_range(depth - 1..=depth);
            self.formula(depth)
        };
        self.bound.truncate(outer_count);
        let inner_uses = self.uses;
        variables.iter().for_each(|&variable| self.uses[variable] = outer_uses[variable]);

        variables.retain(|&variable| inner_uses[variable] > Use::Unused);
        if variables.is_empty() {
            return body;
        }
        let universal = self.chance(0.4);
        self.features.insert(if universal { "FORALL" } else { "EXIST" });
        self.note("EXIST over a conjunction of open atoms", is_conjunction && !universal);
        self.note("several quantified variables", variables.len() > 1);
        self.note("nested quantifiers", self.bound.iter().any(|&at| self.uses[at] > Use::Unused));
        self.note("shadowing", variables.iter().any(|&at| outer_uses[at] > Use::Unused));
        Formula::Quantified { universal, variables, body: Box::new(body) }
    }

    fn atom(&mut self, predicate: usize) -> Formula {
        let kinds = PREDICATES[predicate].1;
        Formula::Atom(predicate, kinds.iter().map(|&kind| self.argument(kind, Use::Bare)).collect())
    }

    /// An argument in an atom: the atom's own, or that of a function there.
    fn argument(&mut self, kind: usize, place: Use) -> Term {
        if kind == STEP && !self.bare_variables(STEP).is_empty() && self.chance(0.6) {
            self.features.insert("arithmetic argument");
            return self.arithmetic();
        }
        if self.chance(if place == Use::Bare { 0.12 } else { 0.2 }) {
            self.note("nested functions", place == Use::InFunction);
            return self
                .function(kind, |generator, kind| generator.argument(kind, Use::InFunction));
        }
        if self.chance(0.15) {
            return self.constant(kind);
        }
        let fitting = self.variables(|variable| VARIABLES[variable].1 == kind);
        let bound: Vec<usize> =
            self.bound.iter().copied().filter(|at| fitting.contains(at)).collect();
        let choices = if !bound.is_empty() && self.chance(0.6) { bound } else { fitting };
        let variable = self.pick(&choices);
        if self.uses[variable] < place {
            self.uses[variable] = place;
        }
        let is_new = !self.bound.contains(&variable) && !self.per_constant.contains(&variable);
        if place == Use::Bare && is_new && self.per_constant.len() < 2 && self.chance(0.04) {
            self.per_constant.push(variable);
            self.features.insert("+variable");
            return Term::PerConstant(variable);
        }
        Term::Variable(variable)
    }

    fn constant(&mut self, kind: usize) -> Term {
        Term::Constant(self.pick(self.vocabulary.domains[kind]))
    }

    fn function(&mut self, result: usize, argument: fn(&mut Self, usize) -> Term) -> Term {
        let fitting: Vec<usize> =
            (0..FUNCTIONS.len()).filter(|&function| FUNCTIONS[function].2 == result).collect();
        let function = self.pick(&fitting);
        self.features.insert("function");
        let arguments = FUNCTIONS[function].1.iter().map(|&kind| argument(self, kind));
        Term::Function(function, arguments.collect())
    }

    fn arithmetic(&mut self) -> Term {
        let operator = self.pick(&["+", "-", "*", "/", "%", "succ"]);
        self.features.insert(operator);
        if operator == "succ" {
            return Term::Successor(Box::new(self.integer(0.9)));
        }
        let left = if self.chance(0.2) { self.arithmetic() } else { self.integer(0.9) };
        let mut operands = [left, self.integer(0.3)];
        if self.chance(0.25) {
            operands.reverse();
        }
        Term::Arithmetic(operator, Box::new(operands))
    }

    /// A variable, or else a literal that need not be in any type.
    fn integer(&mut self, variable_chance: f64) -> Term {
        if self.chance(variable_chance) {
            Term::Variable(self.pick(&self.bare_variables(STEP)))
        } else {
            Term::Constant(self.pick(&["-2", "-1", "1", "1", "2", "2", "3"]))
        }
    }

    fn comparison(&mut self) -> Formula {
        if !self.bare_variables(STEP).is_empty() && self.chance(0.6) {
            let operator = self.pick(&["<", "<=", ">", ">="]);
            self.features.insert(operator);
            let mut sides = [1.0, 0.4].map(|variable_chance| {
                if self.chance(0.35) { self.arithmetic() } else { self.integer(variable_chance) }
            });
            sides.shuffle(self.random);
            return Formula::Comparison(operator, sides);
        }
        let variable = self.pick(&self.variables(|variable| self.uses[variable] == Use::Bare));
        let (kind, operator) = (VARIABLES[variable].1, self.pick(&["=", "!="]));
        self.features.insert(operator);
        let first =
            if self.chance(0.2) { self.compared_function(kind) } else { Term::Variable(variable) };
        let mut sides = [first, self.compared(kind)];
        sides.shuffle(self.random);
        Formula::Comparison(operator, sides)
    }

    /// A term for `=` or `!=`, which brings in no new variable.
    fn compared(&mut self, kind: usize) -> Term {
        let variables = self.bare_variables(kind);
        if self.chance(0.2) {
            self.compared_function(kind)
        } else if variables.is_empty() || self.chance(0.2) {
            self.constant(kind)
        } else if kind == STEP && self.chance(0.6) {
            self.arithmetic()
        } else {
            Term::Variable(self.pick(&variables))
        }
    }

    fn compared_function(&mut self, kind: usize) -> Term {
        self.features.insert("compared function");
        self.function(kind, Self::compared)
    }
}
