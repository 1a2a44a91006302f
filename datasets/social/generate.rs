//! Generates the social network of `configs/big.toml`, with labels drawn at known weights.
//!
//! `cargo run --release --example social -- [FOLDER] [PEOPLE] [SEED]`
//!
//! The labels come from a plain Gibbs sampler written for these rules alone. It shares nothing with
//! the library, so recovering the weights tests the grounder, the sampler and the optimiser at once.

use std::error::Error;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::Write as _;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{LogNormal, Normal};

const SMOKES: f64 = 0.6;
const CANCER: f64 = -2.2;
const SMOKING_HARMS: f64 = 1.5;
const STRESS: f64 = 0.9;
const AGE: f64 = 0.7;
const FRIENDS: f64 = 0.06;
const SPOUSES: f64 = 1.0;
const SECOND_HAND: f64 = 0.5;
const RULES: [(f64, &str); 8] = [
    (SMOKES, "Smokes(x)"),
    (CANCER, "Cancer(x)"),
    (SMOKING_HARMS, "Smokes(x) => Cancer(x)"),
    (STRESS, "Stressed(x) => Smokes(x)"),
    (AGE, "Older(x) => Cancer(x)"),
    (FRIENDS, "Friends(x,y) => (Smokes(x) <=> Smokes(y))"),
    (SPOUSES, "Married(x,y) => (Smokes(x) <=> Smokes(y))"),
    (SECOND_HAND, "Married(x,y) ^ Smokes(x) ^ !Smokes(y) => Cancer(y)"),
];
const DECLARATIONS: &str = "\
// Evidence. A friendship is listed once, and a marriage in both directions.
Friends(person, person)
Married(person, person)
Stressed(person)
Older(person)

// Query.
Smokes(person)
Cancer(person)
";
/// The chain forgets its start within a few dozen sweeps.
const SWEEPS: usize = 500;

#[derive(Clone, Default)]
struct Person {
    /// In both directions.
    friends: Vec<usize>,
    spouse: Option<usize>,
    stressed: bool,
    older: bool,
    smokes: bool,
    cancer: bool,
}

fn main() -> Result<(), Box<dyn Error>> {
    let argument =
        |position, default: &str| std::env::args().nth(position).unwrap_or(default.into());
    let folder = PathBuf::from(argument(1, "datasets/social"));
    let people: usize = argument(2, "60000").parse()?;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(argument(3, "1").parse()?);

    fs::create_dir_all(&folder)?;
    let plain: String = RULES.map(|(_, rule)| format!("{rule}\n")).concat();
    let weighted: String = RULES.map(|(weight, rule)| format!("{weight:<5} {rule}\n")).concat();
    fs::write(folder.join("social.mln"), format!("{DECLARATIONS}\n{plain}"))?;
    fs::write(folder.join("truth.mln"), format!("{DECLARATIONS}\n{weighted}"))?;
    for (name, size) in [("train.db.gz", people), ("test.db.gz", people / 12)] {
        let mut town = network(size, &mut random)?;
        (0..SWEEPS).for_each(|_| sweep(&mut town, &mut random));
        write(&town, &folder.join(name))?;
    }
    Ok(())
}

/// People live on a ring. Most friends are near, and some people have many more than others.
fn network(size: usize, random: &mut Xoshiro256PlusPlus) -> Result<Vec<Person>, Box<dyn Error>> {
    let (sociability, distance) =
        (LogNormal::<f64>::new(2.1, 0.5)?, Normal::<f64>::new(0.0, 300.0)?);
    let mut town = vec![Person::default(); size];
    for person in 0..size {
        (town[person].stressed, town[person].older) =
            (random.random_bool(0.3), random.random_bool(0.25));
        if person % 2 == 1 && random.random_bool(0.5) {
            (town[person].spouse, town[person - 1].spouse) = (Some(person - 1), Some(person));
        }
        for _ in 0..random.sample(sociability).round() as usize {
            let near =
                (person as i64 + random.sample(distance) as i64).rem_euclid(size as i64) as usize;
            let friend = if random.random_bool(0.8) { near } else { random.random_range(0..size) };
            if friend != person && !town[person].friends.contains(&friend) {
                town[person].friends.push(friend);
                town[friend].friends.push(person);
            }
        }
    }
    Ok(town)
}

/// The weight of every true grounding that mentions this person's smoking or cancer.
fn score(town: &[Person], person: &Person) -> f64 {
    let weigh = |weight: f64, holds: bool| if holds { weight } else { 0.0 };
    let alike =
        person.friends.iter().filter(|&&friend| town[friend].smokes == person.smokes).count();
    let unharmed =
        |smoker: &Person, other: &Person| smoker.smokes && !other.smokes && !other.cancer;
    let at_home = person.spouse.map(|spouse| &town[spouse]).map_or(0.0, |spouse| {
        weigh(2.0 * SPOUSES, spouse.smokes == person.smokes)
            + weigh(SECOND_HAND, !unharmed(spouse, person))
            + weigh(SECOND_HAND, !unharmed(person, spouse))
    });
    weigh(SMOKES, person.smokes)
        + weigh(CANCER, person.cancer)
        + weigh(SMOKING_HARMS, !person.smokes || person.cancer)
        + weigh(STRESS, !person.stressed || person.smokes)
        + weigh(AGE, !person.older || person.cancer)
        + FRIENDS * alike as f64
        + at_home
}

fn sweep(town: &mut [Person], random: &mut Xoshiro256PlusPlus) {
    let atoms: [fn(&mut Person) -> &mut bool; 2] =
        [|person| &mut person.smokes, |person| &mut person.cancer];
    for person in 0..town.len() {
        for atom in atoms {
            let [if_false, if_true] = [false, true].map(|value| {
                *atom(&mut town[person]) = value;
                score(town, &town[person])
            });
            *atom(&mut town[person]) = random.random_bool(1.0 / (1.0 + (if_false - if_true).exp()));
        }
    }
}

fn write(town: &[Person], path: &Path) -> Result<(), Box<dyn Error>> {
    let mut text = String::new();
    for (number, person) in town.iter().enumerate() {
        // Stress is listed either way, so that everyone is named, and in order.
        writeln!(text, "{}Stressed(P{number})", if person.stressed { "" } else { "!" })?;
    }
    for (number, person) in town.iter().enumerate() {
        for (name, holds) in
            [("Older", person.older), ("Smokes", person.smokes), ("Cancer", person.cancer)]
        {
            if holds {
                writeln!(text, "{name}(P{number})")?;
            }
        }
        if let Some(spouse) = person.spouse {
            writeln!(text, "Married(P{number},P{spouse})")?;
        }
        for friend in person.friends.iter().filter(|&&friend| friend > number) {
            writeln!(text, "Friends(P{number},P{friend})")?;
        }
    }
    let mut file = GzEncoder::new(File::create(path)?, Compression::best());
    file.write_all(text.as_bytes())?;
    file.finish()?;
    Ok(())
}
