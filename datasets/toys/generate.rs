//! Generates the small data sets of the CRF examples in `configs/`.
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
    Ok(())
}
