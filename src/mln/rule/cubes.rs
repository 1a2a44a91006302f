//! Writes a formula as a sum of conjunctions that exclude each other.
//!
//! Splitting on one test at a time (Shannon expansion) gives a decision tree. Its false leaves add
//! up to `1 - formula`, and its true leaves to the formula. So counting a formula's true groundings
//! is counting the matches of a few conjunctions, which is a join; and each match that the evidence
//! leaves open is the negation of one ground clause. The identity is propositional, so it also
//! holds when a grounding makes two atoms the same.

/// The most leaves that a rule's decision tree may have.
const MOST_LEAVES: usize = 10_000;

/// A formula over numbered tests.
#[derive(Clone, Debug)]
pub(super) enum Logic {
    Constant(bool),
    Test(usize),
    Not(Box<Logic>),
    And(Vec<Logic>),
    Or(Vec<Logic>),
    Equivalent(Box<[Logic; 2]>),
}

/// A conjunction: tests, and the value that each must have.
pub(in crate::mln) type Cube = Vec<(usize, bool)>;

/// The groundings in which a formula has `value` are those that match one of `cubes`.
#[derive(Clone, Debug)]
pub(in crate::mln) struct Cover {
    pub value: bool,
    pub cubes: Vec<Cube>,
}

impl Logic {
    /// Disjoint cubes for whichever value needs fewer. `None` if there are too many.
    pub fn disjoint_cover(&self) -> Option<Cover> {
        let mut leaves = [Vec::new(), Vec::new()];
        self.expand(&mut Vec::new(), &mut leaves)?;
        let value = leaves[1].len() < leaves[0].len();
        Some(Cover { value, cubes: std::mem::take(&mut leaves[usize::from(value)]) })
    }

    /// Cubes for the value false, which may overlap, as those of a hard rule can.
    pub fn falsifying_cover(self) -> Option<Cover> {
        Some(Cover { value: false, cubes: self.negated().cubes()? })
    }

    /// Cubes for the value true, which may overlap. `None` if there are too many.
    pub fn cubes(&self) -> Option<Vec<Cube>> {
        let disjuncts = if let Self::Or(parts) = self { parts } else { std::slice::from_ref(self) };
        let mut leaves = [Vec::new(), Vec::new()];
        disjuncts.iter().try_for_each(|part| part.expand(&mut Vec::new(), &mut leaves))?;
        Some(std::mem::take(&mut leaves[1]))
    }

    fn expand(&self, path: &mut Cube, leaves: &mut [Vec<Cube>; 2]) -> Option<()> {
        let Some(test) = self.first_test() else {
            // With no test left, putting any value in folds the formula to a constant.
            let value = matches!(self.given(0, false), Self::Constant(true));
            leaves[usize::from(value)].push(path.clone());
            return (leaves[0].len() + leaves[1].len() <= MOST_LEAVES).then_some(());
        };
        for value in [false, true] {
            path.push((test, value));
            self.given(test, value).expand(path, leaves)?;
            path.pop();
        }
        Some(())
    }

    fn first_test(&self) -> Option<usize> {
        match self {
            Self::Constant(_) => None,
            Self::Test(test) => Some(*test),
            Self::Not(body) => body.first_test(),
            Self::And(parts) | Self::Or(parts) => parts.iter().find_map(Self::first_test),
            Self::Equivalent(sides) => sides.iter().find_map(Self::first_test),
        }
    }

    pub fn tests(&self) -> Vec<usize> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Test(test) => vec![*test],
            Self::Not(body) => body.tests(),
            Self::And(parts) | Self::Or(parts) => parts.iter().flat_map(Self::tests).collect(),
            Self::Equivalent(sides) => sides.iter().flat_map(Self::tests).collect(),
        }
    }

    /// A conjunction or a disjunction, none of whose parts is of the same kind.
    pub fn joined(is_conjunction: bool, parts: Vec<Self>) -> Self {
        let mut flat = Vec::new();
        for part in parts {
            match (part, is_conjunction) {
                (Self::And(inner), true) | (Self::Or(inner), false) => flat.extend(inner),
                (part, _) => flat.push(part),
            }
        }
        match flat.len() {
            0 => Self::Constant(is_conjunction),
            1 => flat.remove(0),
            _ if is_conjunction => Self::And(flat),
            _ => Self::Or(flat),
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Constant(value) => Self::Constant(!value),
            Self::Not(body) => *body,
            Self::And(parts) => Self::Or(parts.into_iter().map(Self::negated).collect()),
            Self::Or(parts) => Self::And(parts.into_iter().map(Self::negated).collect()),
            other => Self::Not(Box::new(other)),
        }
    }

    /// With one test's value put in. The result is a constant, or has none inside it.
    fn given(&self, test: usize, value: bool) -> Self {
        match self {
            Self::Test(found) if *found == test => Self::Constant(value),
            Self::Constant(_) | Self::Test(_) => self.clone(),
            Self::Not(body) => body.given(test, value).negated(),
            Self::And(parts) | Self::Or(parts) => {
                let deciding = matches!(self, Self::Or(_));
                let mut open = Vec::new();
                for part in parts {
                    match part.given(test, value) {
                        Self::Constant(found) if found == deciding => {
                            return Self::Constant(deciding);
                        }
                        Self::Constant(_) => {}
                        part => open.push(part),
                    }
                }
                Self::joined(!deciding, open)
            }
            Self::Equivalent(sides) => {
                match [sides[0].given(test, value), sides[1].given(test, value)] {
                    [Self::Constant(true), other] | [other, Self::Constant(true)] => other,
                    [Self::Constant(false), other] | [other, Self::Constant(false)] => {
                        other.negated()
                    }
                    sides => Self::Equivalent(Box::new(sides)),
                }
            }
        }
    }
}
