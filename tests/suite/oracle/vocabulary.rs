//! The names that programs use, and one program's constants, atoms and function values.

use std::collections::BTreeMap;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, seq::IndexedRandom};

pub const PERSON: usize = 0;
pub const THING: usize = 1;
/// The type whose constants are all integers.
pub const STEP: usize = 2;
pub const TYPES: [&str; 3] = ["person", "thing", "step"];

/// Each predicate's name and argument types.
pub const PREDICATES: [(&str, &[usize]); 8] = [
    ("P", &[PERSON]),
    ("Q", &[THING]),
    ("R", &[PERSON, PERSON]),
    ("At", &[STEP]),
    ("S", &[PERSON, THING]),
    ("T", &[PERSON]),
    ("W", &[STEP, THING]),
    ("U", &[PERSON, THING, PERSON]),
];
/// Each function's name, argument types and result type.
pub const FUNCTIONS: [(&str, &[usize], usize); 5] = [
    ("mother", &[PERSON], PERSON),
    ("owner", &[THING], PERSON),
    ("gift", &[PERSON, PERSON], THING),
    ("age", &[PERSON], STEP),
    ("actor", &[STEP], PERSON),
];
/// Each variable's name and type.
pub const VARIABLES: [(&str, usize); 7] = [
    ("x", PERSON),
    ("y", PERSON),
    ("v", PERSON),
    ("s", THING),
    ("t", THING),
    ("i", STEP),
    ("j", STEP),
];

/// `name(first,second)`.
pub fn call(name: &str, arguments: &[impl ToString]) -> String {
    let arguments: Vec<String> = arguments.iter().map(ToString::to_string).collect();
    format!("{name}({})", arguments.join(","))
}

pub struct Vocabulary {
    /// The constants of each type.
    pub domains: [&'static [&'static str]; 3],
    /// Every ground atom, by predicate.
    pub atoms: Vec<String>,
    /// The listed values of functions, by a ground term's text.
    pub values: BTreeMap<String, &'static str>,
}

impl Vocabulary {
    pub fn random(random: &mut Xoshiro256PlusPlus) -> Self {
        let domains: [&[&str]; 3] = [
            &["A", "B", "C"][..random.random_range(2..=3)],
            &["\"a, b\"", "7"][..random.random_range(1..=2)],
            &["-2", "-1", "0", "1", "2", "3", "4"][random.random_range(0..=3)..]
                [..random.random_range(2..=4)],
        ];
        let mut vocabulary = Self { domains, atoms: Vec::new(), values: BTreeMap::new() };
        for (name, kinds) in PREDICATES {
            let tuples = vocabulary.tuples(kinds);
            vocabulary.atoms.extend(tuples.iter().map(|tuple| call(name, tuple)));
        }
        for (name, kinds, result) in FUNCTIONS {
            let listed_share = *[0.6, 0.8, 1.0].choose(random).unwrap();
            for tuple in vocabulary.tuples(kinds) {
                if random.random_bool(listed_share) {
                    let value = domains[result].choose(random).unwrap();
                    vocabulary.values.insert(call(name, &tuple), value);
                }
            }
        }
        vocabulary
    }

    /// Every way to pick one constant of each of these types.
    pub fn tuples(&self, kinds: &[usize]) -> Vec<Vec<&'static str>> {
        kinds.iter().fold(vec![Vec::new()], |picks, &kind| {
            let longer = |pick: Vec<_>| {
                self.domains[kind].iter().map(move |&item| [pick.as_slice(), &[item]].concat())
            };
            picks.into_iter().flat_map(longer).collect()
        })
    }

    #[track_caller]
    pub fn number(&self, atom: &str) -> usize {
        self.atoms.iter().position(|name| name == atom).expect(atom)
    }

    /// The lines of a rule file that declare the types and the functions.
    pub fn declarations(&self) -> String {
        let [people, things, steps] = self.domains;
        let mut text = format!(
            "person = {{{}}}\nthing = {{{}}}\nstep = {{{}, ..., {}}}\n",
            people.join(", "),
            things.join(", "),
            steps[0],
            steps[steps.len() - 1]
        );
        for (name, kinds, result) in FUNCTIONS {
            let kinds: Vec<&str> = kinds.iter().map(|&kind| TYPES[kind]).collect();
            text += &format!("{} {}\n", TYPES[result], call(name, &kinds));
        }
        text
    }

    /// The lines of a fact file that give the functions' values.
    pub fn value_lines(&self) -> String {
        self.values.iter().map(|(term, value)| format!("{value} = {term}\n")).collect()
    }
}
