//! Generates the small data sets of the examples in `configs/`.
//!
//! `cargo run --example toys -- [FOLDER]`

use std::error::Error;
use std::fs;
use std::path::PathBuf;

use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde_json::{Value, json};

/// Letters of five rows by three columns.
const FONT: [(char, &str); 10] = [
    ('a', ".#. #.# ### #.# #.#"),
    ('d', "##. #.# #.# #.# ##."),
    ('e', "### #.. ##. #.. ###"),
    ('h', "#.# #.# ### #.# #.#"),
    ('i', "### .#. .#. .#. ###"),
    ('n', "### #.# #.# #.# #.#"),
    ('o', "### #.# #.# #.# ###"),
    ('r', "##. #.# ##. #.# #.#"),
    ('s', ".## #.. .#. ..# ##."),
    ('t', "### .#. .#. .#. .#."),
];
const WORDS: &str = "the and there other these stone north shine train heart radio share nation \
    reason season inside shore earth those hand stand rain honest senior station";
const SIDE: usize = 6;

/// Words in that font, with one pixel in eight flipped.
fn words(count: usize, random: &mut Random) -> String {
    let pixels: String = (1..=15).map(|pixel| format!(",p{pixel}")).collect();
    let (mut text, words) = (format!("word,letter{pixels}\n"), Vec::from_iter(WORDS.split(' ')));
    for number in 1..=count {
        let word = words.choose(random).copied().unwrap_or_default();
        for (letter, glyph) in
            word.chars().filter_map(|wanted| FONT.iter().find(|(letter, _)| *letter == wanted))
        {
            let inked = glyph
                .chars()
                .filter(|&mark| mark != ' ')
                .map(|mark| (mark == '#') != random.random_bool(0.125));
            text += &format!(
                "{number},{letter}{}\n",
                inked.map(|ink| if ink { ",1" } else { ",0" }).collect::<String>()
            );
        }
    }
    text
}

/// Pictures of a sloping horizon, whose pixels are so noisy that each needs its neighbours.
fn pictures(count: usize, random: &mut Random) -> String {
    let mut picture = || {
        let (height, slope) = (random.random_range(1.0..5.0), random.random_range(-0.5..0.5));
        let is_sky =
            |node: usize| ((node / SIDE) as f64) < height + slope * ((node % SIDE) as f64 - 2.5);
        let mut grey = |node| {
            (100.0 * (f64::from(is_sky(node)) + 0.6 * random.sample::<f64, _>(StandardNormal)))
                .round()
                / 100.0
        };
        let features: Vec<Value> =
            (0..SIDE * SIDE).map(|node| json!({"grey": grey(node), "bias": 1})).collect();
        let labels: Vec<&str> =
            (0..SIDE * SIDE).map(|node| if is_sky(node) { "sky" } else { "sea" }).collect();
        let above = (0..SIDE * SIDE - SIDE)
            .map(|node| json!({"nodes": [node, node + SIDE], "features": {"above": 1}}));
        let beside = (0..SIDE * SIDE)
            .filter(|node| node % SIDE > 0)
            .map(|node| json!({"nodes": [node - 1, node], "features": {"beside": 1}}));
        format!(
            "{}\n",
            json!({"features": features, "labels": labels, "factors": above.chain(beside).collect::<Vec<_>>()})
        )
    };
    (0..count).map(|_| picture()).collect()
}

/// Students who pass with log odds `0.8 hours + 0.5 sleep - 7`, and one more if they had a tutor.
fn exams(count: usize, random: &mut Random) -> String {
    let mut text = String::from("hours,sleep,tutor,result\n");
    for _ in 0..count {
        let [hours, sleep] =
            [0..=80, 40..=90].map(|tenths| f64::from(random.random_range(tenths)) / 10.0);
        let tutor = random.random_bool(0.3);
        let log_odds = 0.8 * hours + 0.5 * sleep - 7.0 + f64::from(tutor);
        let result =
            if random.random_bool(1.0 / (1.0 + (-log_odds).exp())) { "pass" } else { "fail" };
        text += &format!("{hours},{sleep},{},{result}\n", if tutor { "yes" } else { "no" });
    }
    text
}

/// Customers and who referred whom. A customer leaves with log odds -1, plus 1.2 after a complaint
/// and a term for the plan, less 1.5 for each referral to or from a customer who does otherwise.
/// Returns the customers with their outcomes, the same without, and the referrals.
fn customers(ids: std::ops::Range<usize>, random: &mut Random) -> [String; 3] {
    const PLANS: [(&str, f64); 3] = [("monthly", 1.0), ("annual", -0.8), ("family", 0.0)];
    let count = ids.len();
    let traits: Vec<_> =
        (0..count).map(|_| (PLANS[random.random_range(0..3)], random.random_bool(0.3))).collect();
    let mut links = Vec::new();
    for friend in 1..count {
        if random.random_bool(0.7) {
            links.push([random.random_range(0..friend), friend]);
        }
    }
    // Gibbs sampling, which mixes quickly on a forest.
    let mut left = vec![false; count];
    for customer in (0..500).flat_map(|_| 0..count) {
        let ((_, plan), complained) = traits[customer];
        let others = links.iter().filter(|link| link.contains(&customer));
        let pull: f64 =
            others.map(|[one, other]| if left[one + other - customer] { 1.5 } else { -1.5 }).sum();
        let log_odds = -1.0 + 1.2 * f64::from(complained) + plan + pull;
        left[customer] = random.random_bool(1.0 / (1.0 + (-log_odds).exp()));
    }

    let (id, word) =
        (|at: usize| format!("{:05}", ids.start + at), |truth| if truth { "yes" } else { "no" });
    let mut tables =
        ["id,plan,complained,churned\n", "id,plan,complained\n", "referrer,referred\n"]
            .map(String::from);
    for (at, &((plan, _), complained)) in traits.iter().enumerate() {
        let row = format!("{},{plan},{}", id(at), word(complained));
        tables[0] += &format!("{row},{}\n", word(left[at]));
        tables[1] += &format!("{row}\n");
    }
    tables[2].extend(links.iter().map(|&[one, other]| format!("{},{}\n", id(one), id(other))));
    tables
}

/// Clubs of 9, 10 and 11 people. Each member is a friend of the one before and of some others in the
/// club, and mostly smokes as the one before does.
fn clubs(random: &mut Random) -> String {
    let mut text = String::new();
    for (club, size) in [('A', 9), ('B', 10), ('C', 11)] {
        let mut smokes = random.random_bool(0.5);
        for member in 1..=size {
            smokes ^= random.random_bool(0.25);
            let is_ill = random.random_bool(if smokes { 0.6 } else { 0.2 });
            text.extend(smokes.then(|| format!("Smokes({club}{member})\n")));
            text.extend(is_ill.then(|| format!("Cancer({club}{member})\n")));
            for other in (1..member).filter(|other| other + 1 == member || random.random_bool(0.2))
            {
                text += &format!("Friends({club}{other},{club}{member})\n");
            }
        }
    }
    text
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args().nth(1).unwrap_or("datasets/toys".into()));
    let random = &mut Random::seed_from_u64(1);
    fs::create_dir_all(&folder)?;
    for (part, [word_count, picture_count, exam_count]) in
        [("train", [300, 24, 800]), ("test", [100, 12, 200])]
    {
        fs::write(folder.join(format!("words-{part}.csv")), words(word_count, random))?;
        fs::write(folder.join(format!("horizons-{part}.jsonl")), pictures(picture_count, random))?;
        fs::write(folder.join(format!("exams-{part}.csv")), exams(exam_count, random))?;
    }
    for (part, ids) in [("train", 1..401), ("test", 401..601), ("new", 601..621)] {
        let [labelled, unlabelled, referrals] = customers(ids, random);
        let folder = folder.join("churn").join(part);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("customers.csv"), if part == "new" { unlabelled } else { labelled })?;
        fs::write(folder.join("referrals.csv"), referrals)?;
    }
    fs::write(folder.join("clubs.db"), clubs(random))?;
    Ok(())
}
