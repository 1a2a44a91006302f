//! Random small programs, and a naive evaluator for them that shares no code with the library.
//!
//! It evaluates every formula under every substitution in every world, straight from the definition.

use std::collections::HashMap;
use std::fmt::{self, Display};

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const TYPES: [(&str, &[&str]); 2] = [("person", &["A", "B", "C"]), ("thing", &["\"a, b\"", "7"])];
const PREDICATES: [(&str, &[usize]); 6] =
    [("P", &[0]), ("Q", &[1]), ("R", &[0, 0]), ("S", &[0, 1]), ("T", &[0]), ("U", &[0, 1, 0])];
/// Each variable's name and type.
const VARIABLES: [(&str, usize); 5] = [("x", 0), ("y", 0), ("v", 0), ("s", 1), ("t", 1)];
const MOST_OPEN_ATOMS: usize = 11;

#[derive(Clone, Copy, PartialEq)]
enum Term {
    Variable(usize),
    Constant(&'static str),
}

enum Formula {
    Atom(usize, Vec<Term>),
    Equal(Term, Term),
    Not(Box<Formula>),
    Binary(&'static str, Box<Formula>, Box<Formula>),
}

impl Display for Term {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match *self {
            Self::Variable(variable) => VARIABLES[variable].0,
            Self::Constant(name) => name,
        })
    }
}

impl Display for Formula {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Atom(predicate, terms) => formatter.write_str(&atom_name(*predicate, terms)),
            Self::Equal(left, right) => write!(formatter, "({left} = {right})"),
            Self::Not(body) => write!(formatter, "!{body}"),
            Self::Binary(connective, left, right) => {
                write!(formatter, "({left} {connective} {right})")
            }
        }
    }
}

fn atom_name(predicate: usize, arguments: &[impl ToString]) -> String {
    let arguments: Vec<String> = arguments.iter().map(ToString::to_string).collect();
    format!("{}({})", PREDICATES[predicate].0, arguments.join(","))
}

/// A formula with constants put in, over numbered atoms.
enum Ground {
    Atom(usize),
    Constant(bool),
    Not(Box<Ground>),
    Binary(&'static str, Box<Ground>, Box<Ground>),
}

impl Ground {
    fn holds(&self, world: &[bool]) -> bool {
        match self {
            Self::Atom(atom) => world[*atom],
            Self::Constant(value) => *value,
            Self::Not(body) => !body.holds(world),
            Self::Binary(connective, left, right) => {
                match (*connective, left.holds(world), right.holds(world)) {
                    ("^", left, right) => left && right,
                    ("v", left, right) => left || right,
                    ("=>", left, right) => !left || right,
                    (_, left, right) => left == right,
                }
            }
        }
    }
}

/// Every way to pick one item from each list.
fn product(lists: &[&[&'static str]]) -> Vec<Vec<&'static str>> {
    lists.iter().fold(vec![Vec::new()], |picks, list| {
        picks
            .iter()
            .flat_map(|pick| list.iter().map(move |&item| [pick.as_slice(), &[item]].concat()))
            .collect()
    })
}

struct Generator {
    random: Xoshiro256PlusPlus,
    domains: [&'static [&'static str]; 2],
    /// The variables in the atoms of the formula being made.
    used: Vec<usize>,
}

impl Generator {
    fn term(&mut self, kind: usize, among: &[usize]) -> Term {
        let fitting: Vec<usize> =
            among.iter().copied().filter(|&variable| VARIABLES[variable].1 == kind).collect();
        match fitting.choose(&mut self.random).filter(|_| self.random.random_bool(0.85)) {
            Some(&variable) => Term::Variable(variable),
            None => Term::Constant(self.domains[kind].choose(&mut self.random).unwrap()),
        }
    }

    fn formula(&mut self, depth: usize, predicates: &[usize]) -> Formula {
        let used = self.used.clone();
        let formula = if depth > 0 && self.random.random_bool(0.8) {
            let connective = ["^", "v", "v", "=>", "<=>"].choose(&mut self.random).unwrap();
            let left = self.formula(depth - 1, predicates);
            Formula::Binary(
                connective,
                Box::new(left),
                Box::new(self.formula(depth - 1, predicates)),
            )
        } else if let Some(&variable) =
            used.choose(&mut self.random).filter(|_| self.random.random_bool(0.12))
        {
            Formula::Equal(Term::Variable(variable), self.term(VARIABLES[variable].1, &used))
        } else {
            let predicate = *predicates.choose(&mut self.random).unwrap();
            let terms: Vec<Term> = PREDICATES[predicate]
                .1
                .iter()
                .map(|&kind| self.term(kind, &[0, 1, 2, 3, 4]))
                .collect();
            self.used.extend(
                (0..VARIABLES.len()).filter(|&variable| terms.contains(&Term::Variable(variable))),
            );
            Formula::Atom(predicate, terms)
        };
        if self.random.random_bool(0.35) { Formula::Not(Box::new(formula)) } else { formula }
    }
}

fn ground(formula: &Formula, binding: &HashMap<usize, &str>, atoms: &[String]) -> Ground {
    let value = |term: &Term| match *term {
        Term::Variable(variable) => binding[&variable],
        Term::Constant(name) => name,
    };
    let part = |part| Box::new(ground(part, binding, atoms));
    match formula {
        Formula::Atom(predicate, terms) => {
            let name = atom_name(*predicate, &terms.iter().map(value).collect::<Vec<_>>());
            Ground::Atom(atoms.iter().position(|atom| *atom == name).unwrap())
        }
        Formula::Equal(left, right) => Ground::Constant(value(left) == value(right)),
        Formula::Not(body) => Ground::Not(part(body)),
        Formula::Binary(connective, left, right) => {
            Ground::Binary(connective, part(left), part(right))
        }
    }
}

pub struct Program {
    pub rules: String,
    pub query: Vec<&'static str>,
    /// Every ground atom, whether its predicate is queried, and its truth in one world that
    /// satisfies the hard rules.
    pub atoms: Vec<String>,
    pub queried: Vec<bool>,
    pub world: Vec<bool>,
    pub weights: Vec<f64>,
    soft: Vec<Vec<Ground>>,
    hard: Vec<Ground>,
    random: Xoshiro256PlusPlus,
}

/// Sums over the worlds that agree with the evidence.
pub struct Exact {
    pub log_partition: f64,
    pub counts: Vec<f64>,
    /// By atom.
    pub marginals: Vec<f64>,
}

impl Program {
    /// Weights are at most `heaviest` in size. With `hard_rules`, some formulas are hard.
    pub fn random(seed: u64, heaviest: f64, hard_rules: bool) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let domains =
            [&TYPES[0].1[..random.random_range(2..=3)], &TYPES[1].1[..random.random_range(1..=2)]];
        let mut program = Self {
            rules: (0..2)
                .map(|kind| format!("{} = {{{}}}\n", TYPES[kind].0, domains[kind].join(", ")))
                .collect(),
            query: Vec::new(),
            atoms: Vec::new(),
            queried: Vec::new(),
            world: Vec::new(),
            weights: Vec::new(),
            soft: Vec::new(),
            hard: Vec::new(),
            random: Xoshiro256PlusPlus::seed_from_u64(!seed),
        };
        // Predicates in the query are used more often, so that formulas tie their atoms together.
        let (mut favoured, first) =
            (Vec::from_iter(0..PREDICATES.len()), random.random_range(0..5));
        for predicate in (0..PREDICATES.len()).map(|offset| (first + offset) % PREDICATES.len()) {
            let (name, kinds) = PREDICATES[predicate];
            let tuples = product(&kinds.iter().map(|&kind| domains[kind]).collect::<Vec<_>>());
            let room = program.queried.iter().filter(|&&queried| queried).count() + tuples.len()
                < MOST_OPEN_ATOMS;
            let queried = room && (predicate == first || random.random_bool(0.7));
            program.query.extend(queried.then_some(name));
            favoured.extend([predicate; 2].iter().filter(|_| queried));
            program.rules += &(atom_name(
                predicate,
                &kinds.iter().map(|&kind| TYPES[kind].0).collect::<Vec<_>>(),
            ) + "\n");
            for tuple in tuples {
                program.atoms.push(atom_name(predicate, &tuple));
                program.queried.push(queried);
                program.world.push(random.random_bool(0.4));
            }
        }

        let mut generator = Generator { random, domains, used: Vec::new() };
        let soft_rules = generator.random.random_range(2..=5);
        while program.soft.len() < soft_rules {
            generator.used.clear();
            let depth = generator.random.random_range(0..=3);
            let formula = generator.formula(depth, &favoured);
            let variables: Vec<usize> =
                (0..VARIABLES.len()).filter(|variable| generator.used.contains(variable)).collect();
            let tuples = product(
                &variables
                    .iter()
                    .map(|&variable| domains[VARIABLES[variable].1])
                    .collect::<Vec<_>>(),
            );
            let bindings =
                tuples.into_iter().map(|tuple| variables.iter().copied().zip(tuple).collect());
            let groundings: Vec<Ground> =
                bindings.map(|binding| ground(&formula, &binding, &program.atoms)).collect();
            if hard_rules && groundings.iter().all(|grounding| grounding.holds(&program.world)) {
                program.rules += &format!("{formula}.\n");
                program.hard.extend(groundings);
            } else if !hard_rules || generator.random.random_bool(0.15) {
                let weight = generator.random.random_range(-heaviest..heaviest)
                    / (groundings.len() as f64).sqrt();
                program.rules += &format!("{weight} {formula}\n");
                program.weights.push(weight);
                program.soft.push(groundings);
            }
        }
        program
    }

    /// A fact file and the atoms that it leaves unknown. With `labels`, the query atoms are listed
    /// as for training. With `gaps`, a few atoms of any predicate are listed as unknown.
    pub fn facts(&mut self, labels: bool, gaps: bool) -> (String, Vec<usize>) {
        let (mut text, mut unknown) = (String::new(), Vec::new());
        let mut spare = MOST_OPEN_ATOMS - self.queried.iter().filter(|&&queried| queried).count();
        for (atom, name) in self.atoms.iter().enumerate() {
            if gaps && (self.queried[atom] || spare > 0) && self.random.random_bool(0.1) {
                spare -= usize::from(!self.queried[atom]);
                text += &format!("?{name}\n");
                unknown.push(atom);
            } else if self.queried[atom] && !labels && self.random.random_bool(0.85) {
                unknown.push(atom);
            } else if self.world[atom] {
                text += &format!("{name}\n");
            } else if (self.queried[atom] && !labels) || self.random.random_bool(0.3) {
                text += &format!("!{name}\n");
            }
        }
        (text, unknown)
    }

    /// Sums over all values of the `open` atoms. The others are as in `world`.
    pub fn exact(&self, open: &[usize]) -> Exact {
        let mut worlds = Vec::new();
        for bits in 0..1u32 << open.len() {
            let mut world = self.world.clone();
            open.iter().enumerate().for_each(|(bit, &atom)| world[atom] = bits >> bit & 1 == 1);
            if self.hard.iter().all(|grounding| grounding.holds(&world)) {
                let count = |groundings: &Vec<Ground>| {
                    groundings.iter().filter(|grounding| grounding.holds(&world)).count() as f64
                };
                let counts: Vec<f64> = self.soft.iter().map(count).collect();
                let score: f64 =
                    counts.iter().zip(&self.weights).map(|(count, weight)| count * weight).sum();
                worlds.push((score, counts, world));
            }
        }
        let highest = worlds.iter().map(|world| world.0).fold(f64::MIN, f64::max);
        let log_partition =
            highest + worlds.iter().map(|world| (world.0 - highest).exp()).sum::<f64>().ln();
        let mut exact = Exact {
            log_partition,
            counts: vec![0.0; self.soft.len()],
            marginals: vec![0.0; self.atoms.len()],
        };
        for (score, counts, world) in worlds {
            let chance = (score - log_partition).exp();
            exact.counts.iter_mut().zip(counts).for_each(|(sum, count)| *sum += chance * count);
            exact
                .marginals
                .iter_mut()
                .zip(world)
                .for_each(|(sum, truth)| *sum += chance * f64::from(truth));
        }
        exact
    }
}
