//! How much each rule weighs on each atom's log-odds.
//!
//! Let `E` be the expectation when all other sites are independent, at their marginals. Weight `i`
//! adds `-w_i (E[v_i | a] - E[v_i | not a])` to the log-odds of atom `a`: the mean-field equation,
//! split by rule. A hard rule adds `log P(c holds | a) - log P(c holds | not a)` for each of its rows
//! `c`. Where `a` is in a block, `not a` is each other atom there in proportion to its marginal.

mod chances;

use foldhash::HashMap;
use rayon::prelude::*;

use self::chances::Chances;
use super::builder::Owner;
use super::network::{Class, Network};

/// A smaller effect is rounding, and a chance this near to one is certainty.
const NEGLIGIBLE: f64 = 1e-12;

/// A rule, and what it adds to an atom's log-odds.
pub(crate) type Influence = (Owner, f64);

/// A log weight of `finite - broken * infinity`, in two parts so that differences are defined.
#[derive(Clone, Copy, Default)]
struct Score {
    finite: f64,
    broken: f64,
}

impl Score {
    /// That of a hard row with this chance of being violated.
    fn of_hard_row(violation: f64) -> Self {
        if violation > 1.0 - NEGLIGIBLE {
            Self { finite: 0.0, broken: 1.0 }
        } else {
            Self { finite: (-violation).ln_1p(), broken: 0.0 }
        }
    }

    fn plus(self, scale: f64, other: Self) -> Self {
        Self {
            finite: self.finite + scale * other.finite,
            broken: self.broken + scale * other.broken,
        }
    }

    fn value(self) -> f64 {
        // Sums of many rows leave more rounding than one chance does.
        if self.broken.abs() > NEGLIGIBLE.sqrt() {
            -self.broken * f64::INFINITY
        } else {
            self.finite
        }
    }
}

type Scores = HashMap<Owner, Score>;

/// The weighted mean scores of some of a block's atoms.
struct Mean {
    scores: Scores,
    /// The causes, strongest first.
    ranking: Vec<Owner>,
}

impl Mean {
    /// `shares` add up to one.
    fn new(atoms: &[Scores], shares: &[f64]) -> Self {
        let mut scores = Scores::default();
        for (own, &share) in atoms.iter().zip(shares) {
            own.iter().for_each(|(&cause, &score)| add(&mut scores, cause, share, score));
        }
        let ranked = strongest(values(&scores), usize::MAX);
        Self { scores, ranking: ranked.into_iter().map(|(cause, _)| cause).collect() }
    }

    /// The strongest differences between an atom that has this share of the mean, and the rest of it:
    /// `own - (mean - share * own) / (1 - share)`, which is `(own - mean) / (1 - share)`.
    fn contrast(&self, own: &Scores, share: f64, most: usize) -> Vec<Influence> {
        // Owners that leave the atom alone keep their order, so only the first few can be listed.
        let foreign = self.ranking.iter().filter(|cause| !own.contains_key(cause)).take(most);
        let difference = |cause: &Owner| {
            let [own, mean] =
                [own, &self.scores].map(|of| of.get(cause).copied().unwrap_or_default());
            (*cause, own.plus(-1.0, mean).value() / (1.0 - share))
        };
        strongest(own.keys().chain(foreign).map(difference), most)
    }
}

fn add(scores: &mut Scores, cause: Owner, scale: f64, score: Score) {
    let sum = scores.entry(cause).or_default();
    *sum = sum.plus(scale, score);
}

fn values(scores: &Scores) -> impl Iterator<Item = Influence> {
    scores.iter().map(|(&cause, score)| (cause, score.value()))
}

/// Largest first, in an order that does not depend on the one given.
fn strongest(influences: impl Iterator<Item = Influence>, most: usize) -> Vec<Influence> {
    let mut kept = Vec::from_iter(influences.filter(|(_, value)| value.abs() > NEGLIGIBLE));
    kept.sort_unstable_by(|left, right| {
        right.1.abs().total_cmp(&left.1.abs()).then(left.0.cmp(&right.0))
    });
    kept.truncate(most);
    kept.shrink_to_fit();
    kept
}

/// The influences on each atom of a block, from their scores and their marginals.
fn within_block(scores: &[Scores], marginals: &[f64], most: usize) -> Vec<Vec<Influence>> {
    let atoms = 0..scores.len();
    let leader = atoms.clone().max_by(|&left, &right| marginals[left].total_cmp(&marginals[right]));
    let shares_without = |excluded: Option<usize>| {
        let included = |atom: usize| f64::from(Some(atom) != excluded);
        let mut shares = Vec::from_iter(atoms.clone().map(|atom| included(atom) * marginals[atom]));
        if shares.iter().all(|&share| share == 0.0) {
            shares = atoms.clone().map(included).collect();
        }
        let total: f64 = shares.iter().sum();
        Vec::from_iter(shares.iter().map(|share| share / total))
    };
    // Only the leader's share can be near one, where taking it out of the whole would lose precision.
    let shares = shares_without(None);
    let (whole, rivals) = (Mean::new(scores, &shares), Mean::new(scores, &shares_without(leader)));
    let contrast = |atom: usize| match Some(atom) == leader {
        true => rivals.contrast(&scores[atom], 0.0, most),
        false => whole.contrast(&scores[atom], shares[atom], most),
    };
    atoms.clone().map(contrast).collect()
}

impl Network {
    /// For each atom, its `most` strongest influences, strongest first.
    pub fn influences(
        &self,
        weights: &[f64],
        marginals: &[f64],
        most: usize,
    ) -> Vec<Vec<Influence>> {
        let (sites, occurrences) = (self.sites(), self.occurrences());
        let chances = Chances::new(self, &sites, marginals);
        // What the atom's being true adds, over its whole site's being false.
        let scores_of = |atom: u32| {
            let mut scores = Scores::default();
            for &row in &occurrences[atom as usize] {
                let [with, without] = chances.violation(row as usize, atom);
                match self.class(row as usize) {
                    &Class::Hard { rule } => {
                        let gain = Score::of_hard_row(with).plus(-1.0, Score::of_hard_row(without));
                        add(&mut scores, Owner::HardRule(rule), 1.0, gain);
                    }
                    class => class.entries().for_each(|(weight, multiplicity)| {
                        let gain = Score { finite: without - with, broken: 0.0 };
                        let price = multiplicity * weights[weight as usize];
                        add(&mut scores, Owner::Weight(weight), price, gain);
                    }),
                }
            }
            scores
        };
        let of_site = |site: usize| match &sites[site] {
            &[atom] => vec![strongest(values(&scores_of(atom)), most)],
            block => {
                let scores = Vec::from_iter(block.iter().map(|&atom| scores_of(atom)));
                let marginals = Vec::from_iter(block.iter().map(|&atom| marginals[atom as usize]));
                within_block(&scores, &marginals, most)
            }
        };
        let found: Vec<_> = (0..sites.len()).into_par_iter().flat_map_iter(of_site).collect();
        let mut by_atom = vec![Vec::new(); self.atom_count];
        sites.items().iter().zip(found).for_each(|(&atom, list)| by_atom[atom as usize] = list);
        by_atom
    }
}
