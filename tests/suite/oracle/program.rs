//! A random rule file, a world that obeys it, and fact files that show parts of that world.

use std::collections::BTreeMap;
use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::generator::{Features, Generator};
use super::ground::{Ground, Grounder};
use super::vocabulary::{PREDICATES, TYPES, Vocabulary, call};

const MOST_OPEN_ATOMS: usize = 11;
/// The most atoms, with repeats, in the groundings of one rule. It keeps sums over worlds quick.
const LARGEST_RULE: usize = 400;

/// A rule that has a weight, or one copy of such a template.
pub struct Soft {
    pub weight: f64,
    pub fixed: bool,
    pub(super) groundings: Vec<Ground>,
}

pub struct Program {
    pub rules: String,
    pub query: Vec<&'static str>,
    pub vocabulary: Vocabulary,
    /// For each ground atom, whether its predicate is queried, and its truth in one world that
    /// satisfies the hard rules and the blocks.
    pub queried: Vec<bool>,
    pub world: Vec<bool>,
    pub soft: Vec<Soft>,
    /// Where the copies of each written rule are in `soft`. Among them the order is arbitrary.
    pub copies: Vec<Range<usize>>,
    /// What the declarations use, and the soft rules that touch a queried atom.
    pub features: Features,
    /// What the hard rules that touch a queried atom use.
    pub hard_features: Features,
    pub(super) hard: Vec<Ground>,
    /// Sets of atoms of which exactly one is true.
    pub(super) blocks: Vec<Vec<usize>>,
    random: Xoshiro256PlusPlus,
}

impl Program {
    /// Weights are at most `heaviest` in size. With `hard_rules`, some formulas are hard.
    pub fn random(seed: u64, heaviest: f64, hard_rules: bool) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let vocabulary = Vocabulary::random(&mut random);
        let mut program = Self {
            rules: vocabulary.declarations(),
            query: Vec::new(),
            queried: vec![false; vocabulary.atoms.len()],
            world: vocabulary.atoms.iter().map(|_| random.random_bool(0.4)).collect(),
            vocabulary,
            soft: Vec::new(),
            copies: Vec::new(),
            features: Features::new(),
            hard_features: Features::new(),
            hard: Vec::new(),
            blocks: Vec::new(),
            random,
        };
        // Any predicate but the last is small enough to be queried. Those on steps are listed
        // twice, so that arithmetic often links open atoms.
        let first = *[0, 1, 2, 3, 3, 4, 5, 6, 6].choose(&mut program.random).unwrap();
        let mut open = Vec::new();
        for predicate in (0..PREDICATES.len()).map(|offset| (first + offset) % PREDICATES.len()) {
            let size = program.vocabulary.tuples(PREDICATES[predicate].1).len();
            let queried = size < program.spare_atoms()
                && (predicate == first || program.random.random_bool(0.7));
            program.declare(predicate, queried);
            open.extend(queried.then_some(predicate));
        }
        let soft_rules = program.random.random_range(2..=5);
        while program.copies.len() < soft_rules {
            program.try_rule(&open, heaviest, hard_rules);
        }
        program
    }

    /// How many atoms may be open beside the queried ones.
    fn spare_atoms(&self) -> usize {
        MOST_OPEN_ATOMS - self.queried.iter().filter(|&&queried| queried).count()
    }

    /// Declares a predicate, perhaps with exactly-one arguments, which the world is made to obey.
    fn declare(&mut self, predicate: usize, queried: bool) {
        let (name, kinds) = PREDICATES[predicate];
        let marks: u32 = if self.random.random_bool(0.2) {
            self.random.random_range(1..1 << kinds.len())
        } else {
            0
        };
        let is_marked = |position: usize| marks >> position & 1 == 1;
        let argument = |at| format!("{}{}", TYPES[kinds[at]], if is_marked(at) { "!" } else { "" });
        self.rules += &(call(name, &Vec::from_iter((0..kinds.len()).map(argument))) + "\n");
        self.query.extend(queried.then_some(name));

        let mut blocks = BTreeMap::<Vec<&str>, Vec<usize>>::new();
        for tuple in self.vocabulary.tuples(kinds) {
            let atom = self.vocabulary.number(&call(name, &tuple));
            self.queried[atom] = queried;
            if marks != 0 {
                let unmarked = (0..kinds.len()).filter(|&at| !is_marked(at)).map(|at| tuple[at]);
                blocks.entry(unmarked.collect()).or_default().push(atom);
            }
        }
        if marks != 0 {
            self.features.insert(if queried { "queried block" } else { "evidence block" });
            self.features.extend((marks.count_ones() > 1).then_some("several marked arguments"));
            self.features.extend((queried && blocks.len() > 1).then_some("several queried blocks"));
        }
        for block in blocks.into_values() {
            let chosen = *block.choose(&mut self.random).unwrap();
            block.iter().for_each(|&atom| self.world[atom] = atom == chosen);
            self.blocks.push(block);
        }
    }

    /// Makes a rule, and adds it as hard, as soft or not at all.
    fn try_rule(&mut self, open: &[usize], heaviest: f64, hard_rules: bool) {
        let (rule, mut features) = Generator::rule(&mut self.random, &self.vocabulary, open);
        let mut grounder = Grounder::new(&self.vocabulary);
        let copies = grounder.copies(&rule);
        if grounder.atoms.len() > LARGEST_RULE {
            return;
        }
        features.extend(grounder.skipped_grounding.then_some("skipped grounding"));
        features.extend(grounder.skipped_in_quantifier.then_some("skipped quantifier binding"));
        let matters = grounder.atoms.iter().any(|&atom| self.queried[atom]);
        features.retain(|_| matters);

        if hard_rules && copies.iter().flatten().all(|grounding| grounding.holds(&self.world)) {
            self.rules += &format!("{}.\n", rule.formula);
            self.hard.extend(copies.into_iter().flatten());
            self.hard_features.extend(features);
        } else if !hard_rules || self.random.random_bool(0.15) {
            let groundings = copies.iter().map(Vec::len).sum::<usize>().max(1);
            // Groundings that share an atom pull on it together, by at most twice `heaviest`.
            let uses = |atom| grounder.atoms.iter().filter(|&other| other == atom).count();
            let sharing = grounder.atoms.iter().map(uses).max().unwrap_or(0).min(groundings);
            let scale = (groundings as f64).sqrt().max(sharing as f64 / 2.0);
            let weight = self.random.random_range(-heaviest..heaviest) / scale;
            // The first weight is free, so that there is always one to learn.
            let fixed = !self.soft.is_empty() && self.random.random_bool(0.15);
            self.rules += &format!("{weight}{} {}\n", if fixed { "." } else { "" }, rule.formula);
            self.copies.push(self.soft.len()..self.soft.len() + copies.len());
            self.soft.extend(copies.into_iter().map(|groundings| Soft {
                weight,
                fixed,
                groundings,
            }));
            self.features.extend(features);
            self.features.extend((fixed && matters).then_some("fixed weight"));
        }
    }

    /// A fact file and the atoms that it leaves unknown. With `labels`, the query atoms are listed
    /// as for training. With `gaps`, a few atoms of any predicate are listed as unknown.
    pub fn facts(&mut self, labels: bool, gaps: bool) -> (String, Vec<usize>) {
        let (mut text, mut unknown) = (self.vocabulary.value_lines(), Vec::new());
        let mut spare = self.spare_atoms();
        for (atom, name) in self.vocabulary.atoms.iter().enumerate() {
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

    /// The atoms of each term of the pseudo-likelihood: a queried block, or a queried atom in none.
    pub fn sites(&self) -> Vec<Vec<usize>> {
        let alone = (0..self.world.len())
            .filter(|atom| !self.blocks.iter().any(|block| block.contains(atom)))
            .map(|atom| vec![atom]);
        alone.chain(self.blocks.iter().cloned()).filter(|site| self.queried[site[0]]).collect()
    }
}
