//! A formula with its names resolved and its types checked, ready to ground.

mod arithmetic;
mod compiler;
mod cubes;
mod variables;

pub(super) use self::arithmetic::{Relation, integer};
use self::compiler::{Compiler, MOST_TESTS, too_intricate};
use self::cubes::Cover;
pub(super) use self::cubes::Cube;
pub(super) use self::variables::separated;
use super::schema::Schema;
use super::syntax::{Formula, Strength};
use crate::error::Result;
use crate::source::{Place, Source};

/// The most joins that grounding one rule may take.
const MOST_JOINS: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Argument {
    /// The number of one of the rule's variables.
    Variable(usize),
    /// A constant's type, and its number among those that the schema has for that type.
    Constant(usize, u32),
}

impl Argument {
    fn variable(&self) -> Option<usize> {
        if let Self::Variable(variable) = *self { Some(variable) } else { None }
    }
}

/// What a formula is built from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Test {
    Atom { predicate: usize, arguments: Vec<Argument> },
    Equal([Argument; 2]),
    Compare(Relation),
    Exists(Quantifier),
}

/// That some values of the `bound` variables match one of the cubes. FORALL is a negation of this.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Quantifier {
    pub bound: Vec<usize>,
    /// The other variables that it mentions.
    pub outer: Vec<usize>,
    pub cubes: Vec<Cube>,
    /// See [`joins`].
    joins: usize,
}

impl Test {
    /// The arguments of an atom or an equality.
    pub fn arguments(&self) -> &[Argument] {
        match self {
            Self::Atom { arguments, .. } => arguments,
            Self::Equal(sides) => sides,
            Self::Compare(_) | Self::Exists(_) => &[],
        }
    }

    /// The variables that it depends on.
    fn variables(&self) -> Vec<usize> {
        match self {
            Self::Compare(relation) => relation.variables(),
            Self::Exists(quantifier) => quantifier.outer.clone(),
            _ => self.arguments().iter().filter_map(Argument::variable).collect(),
        }
    }
}

/// How many joins these cubes take: one each, and those of every quantifier in each. Nested
/// quantifiers multiply them. `None` if there are too many.
fn joins(cubes: &[Cube], tests: &[Test]) -> Option<usize> {
    let nested = cubes.iter().flatten().map(|&(test, _)| match &tests[test] {
        Test::Exists(quantifier) => quantifier.joins,
        _ => 0,
    });
    Some(cubes.len() + nested.sum::<usize>()).filter(|&joins| joins <= MOST_JOINS)
}

/// A rule as it stands in a file.
#[derive(Clone, Debug)]
pub(super) struct Written {
    pub source: Source,
    pub offset: usize,
    /// The position of its statement among the program's rules.
    pub statement: usize,
    /// The formula on one line, which names the rule in every output.
    pub text: String,
    pub strength: Strength,
    pub formula: Formula,
}

impl Written {
    /// Another formula in the same place.
    pub fn with(&self, formula: Formula) -> Self {
        Self { source: self.source.clone(), text: formula.to_string(), formula, ..*self }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(super) written: Written,
    /// Each variable's name and type. One that stands for a compound term has that term's text.
    pub(super) variables: Vec<(String, usize)>,
    /// Those that no quantifier binds. A grounding gives them values that pass the guards.
    pub(super) free: Vec<usize>,
    pub(super) guards: Cube,
    pub(super) tests: Vec<Test>,
    /// Its cubes leave the guards out.
    pub(super) cover: Cover,
}

impl Rule {
    /// Adds the rule's constants to the schema. Templates are checked as if they were plain rules.
    pub(super) fn compile(written: Written, schema: &mut Schema) -> Result<Self> {
        let mut formula = separated(&written.formula);
        let variables = variables::types(&mut formula, schema, &written.source)?;
        let too_intricate = || too_intricate(written.source.place(written.offset));
        if variables.len() > MOST_TESTS {
            let cause = format!("this formula has more than {MOST_TESTS} variables");
            return Err(written
                .source
                .place(written.offset)
                .error(cause, "split it into several rules"));
        }
        let mut compiler = Compiler::new(&written.source, schema, variables.into_iter().collect());
        let logic = compiler.lower(&formula)?;
        let Compiler { variables, owners, mut guards, tests, .. } = compiler;
        let cover = match written.strength {
            _ if tests.len() > MOST_TESTS => None,
            Strength::Hard => logic.falsifying_cover(),
            _ => logic.disjoint_cover(),
        };
        let cover = cover.filter(|cover| joins(&cover.cubes, &tests).is_some());
        let cover = cover.ok_or_else(too_intricate)?;
        let free = (0..owners.len()).filter(|&variable| owners[variable] == 0).collect();
        Ok(Self { written, variables, free, guards: guards.swap_remove(0), tests, cover })
    }

    pub fn text(&self) -> &str {
        &self.written.text
    }

    pub fn place(&self) -> Place {
        self.written.source.place(self.written.offset)
    }

    /// The position of its statement among the program's rules. Copies and clauses of one share it.
    pub fn statement(&self) -> usize {
        self.written.statement
    }

    pub fn is_hard(&self) -> bool {
        self.written.strength == Strength::Hard
    }

    /// Whether training must leave its weight as it is written.
    pub fn is_fixed(&self) -> bool {
        matches!(self.written.strength, Strength::Fixed(_))
    }

    /// The weight written before it, if there is one.
    pub fn weight(&self) -> Option<f64> {
        match self.written.strength {
            Strength::Weight(weight) | Strength::Fixed(weight) => Some(weight),
            Strength::Unweighted | Strength::Hard => None,
        }
    }

    /// The predicate and the arguments of each of its atoms.
    pub(super) fn atoms(&self) -> impl Iterator<Item = (usize, &[Argument])> {
        self.tests.iter().filter_map(|test| match test {
            Test::Atom { predicate, arguments } => Some((*predicate, &arguments[..])),
            _ => None,
        })
    }

    /// Its predicate, if it is one atom or its negation, with all variables distinct.
    pub(super) fn unit_predicate(&self) -> Option<usize> {
        let [Test::Atom { predicate, arguments }] = &self.tests[..] else { return None };
        (arguments.len() == self.variables.len() && !self.cover.cubes.is_empty())
            .then_some(*predicate)
    }

    /// The types whose constants it takes as integers.
    pub(super) fn integer_types(&self) -> impl Iterator<Item = usize> {
        let compared = self.tests.iter().filter(|test| matches!(test, Test::Compare(_)));
        compared.flat_map(Test::variables).map(|variable| self.variables[variable].1)
    }
}
