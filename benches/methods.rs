//! Which method to pick: the cost and the error of the gradient as a model grows, as its coupling
//! strengthens, and under hard rules.
//!
//! `cargo bench --bench methods -- [FOLDER]` prints tables, and writes their plots in the folder.

#[path = "../src/report"]
#[allow(dead_code)]
mod report {
    pub mod numbers;
    pub mod plot;
}

use std::error::Error;
use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use markov_trainer::Method::{self, CliqueTree, Enumerate, Gibbs, McSat, Sample};
use markov_trainer::{ComparisonPlan, ComparisonRow, Job, compare, gradient};
use report::plot::{Line, Plot, Scale};
use tempfile::TempDir;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SAMPLES: u64 = 10_000;
const REPEATS: usize = 20;
const SAMPLERS: [Method; 3] = [Gibbs, McSat, Sample];
/// The side of the grid, which is near the widest that the clique tree takes.
const SIDE: usize = 15;

/// A job that models every predicate, and the folder that holds its files.
fn job(rules: &str, facts: &str) -> Result<(Job, TempDir)> {
    let folder = TempDir::new()?;
    let job = "[model]\nkind = 'mln'\nrules = 'rules.mln'\n[data]\ntrain = 'train.db'\n";
    for (name, text) in [("rules.mln", rules), ("train.db", facts), ("job.toml", job)] {
        fs::write(folder.path().join(name), text)?;
    }
    Ok((Job::load(folder.path().join("job.toml"), &[])?, folder))
}

fn constants(count: usize) -> String {
    Vec::from_iter((0..count).map(|number| format!("C{number}"))).join(", ")
}

/// The worked example. The pull of friends falls as `1 / people`, so that the coupling of each
/// person stays the same as the domain grows.
fn smokers(people: usize) -> Result<(Job, TempDir)> {
    let pull = 2.2 / people as f64;
    let mut weights = [1.5, pull, pull].into_iter();
    let mut rules = String::new();
    for line in include_str!("../datasets/smokers/smokers.mln").lines() {
        let weight = line.starts_with('!').then(|| weights.next()).flatten();
        rules += &match weight {
            Some(weight) => format!("{weight} {line}\n"),
            None => line.replace("{A, B}", &format!("{{{}}}", constants(people))) + "\n",
        };
    }
    job(&rules, "Smokes(C0)\nSmokes(C1)\nFriends(C0,C1)\nFriends(C1,C0)\nCancer(C0)\n")
}

/// Neighbours are rewarded for agreeing, and a weak field favours one of the two ordered states.
fn grid(coupling: f64) -> Result<(Job, TempDir)> {
    let mut rules = format!("cell = {{{}}}\nOn(cell)\n0.01 On(x)\n", constants(SIDE * SIDE));
    for cell in 0..SIDE * SIDE {
        let left = (cell % SIDE > 0).then(|| cell - 1);
        for other in left.into_iter().chain(cell.checked_sub(SIDE)) {
            rules += &format!("{coupling} On(C{cell}) <=> On(C{other})\n");
        }
    }
    job(&rules, "On(C0)\n")
}

/// 256 atoms in runs of this length, which hard equivalences make flip as one. The fields on a run
/// add up to the same at any length.
fn runs(length: usize) -> Result<(Job, TempDir)> {
    const ATOMS: usize = 256;
    let field = 1.0 / length as f64;
    let mut rules = format!("cell = {{{}}}\nOn(cell)\n{field} On(x)\n", constants(ATOMS));
    for cell in 1..ATOMS {
        let rule = format!("On(C{}) <=> On(C{cell})", cell - 1);
        rules += &if cell % length == 0 { format!("0.5 {rule}\n") } else { format!("{rule}.\n") };
    }
    job(&rules, &String::from_iter((0..length).map(|cell| format!("On(C{cell})\n"))))
}

/// The rows of comparisons, each at some setting of the model.
struct Study(Vec<(f64, ComparisonRow)>);

impl Study {
    fn new(title: &str, setting: &str) -> Self {
        println!("\n{title}\n");
        println!("| {setting} | method | seconds | RMS error | against | covered | converged |");
        println!("| --- | --- | --- | --- | --- | --- | --- |");
        Self(Vec::new())
    }

    /// Seconds include the set-up.
    fn add(&mut self, setting: f64, job: &Job, methods: &[Method], repeats: usize) -> Result<()> {
        let plan = ComparisonPlan { methods: methods.into(), samples: vec![SAMPLES], repeats };
        for row in compare(job, &plan, false, &|_| {})?.rows {
            let (Some(cost), Some(found)) = (row.cost, &row.accuracy) else {
                println!("| {setting} | {} | too large | | | | |", row.method);
                continue;
            };
            let covered = found.coverage.map(|share| format!("{:.0}%", 100.0 * share));
            let converged = cost.samples.map(|_| format!("{}/{}", cost.converged, cost.repeats));
            println!(
                "| {setting} | {} | {:.4} | {:.1e} | {} | {} | {} |",
                row.method,
                seconds(&row).unwrap_or_default(),
                found.rms_error,
                found.against,
                covered.unwrap_or_default(),
                converged.unwrap_or_default()
            );
            self.0.push((setting, row));
        }
        Ok(())
    }

    fn plot(
        &self,
        [title, across, up]: [&str; 3],
        measure: fn(&ComparisonRow) -> Option<f64>,
    ) -> String {
        let (across, up) = ((across, Scale::Logarithmic), (up, Scale::Logarithmic));
        let mut plot = Plot { title, across, up, lines: Vec::new() };
        // The samplers come first, so that each has one colour in every plot.
        for method in ["gibbs", "mc-sat", "sample", "clique-tree", "enumerate"] {
            let rows = self.0.iter().filter(|(_, row)| row.method == method);
            let points = Vec::from_iter(rows.filter_map(|(at, row)| Some((*at, measure(row)?))));
            plot.lines.extend((!points.is_empty()).then(|| (method.into(), Line::Through(points))));
        }
        plot.to_svg()
    }
}

fn seconds(row: &ComparisonRow) -> Option<f64> {
    row.cost.map(|cost| cost.seconds + cost.setup_seconds.unwrap_or(0.0))
}

fn sampling_error(row: &ComparisonRow) -> Option<f64> {
    row.budget.and(row.accuracy.as_ref()).map(|found| found.rms_error)
}

fn five_people() -> Result<()> {
    println!("The joint likelihood of 5 people: 35 atoms, 30 of them in one component\n");
    println!("| asked for | used | seconds, with reading and grounding | objective |");
    println!("| --- | --- | --- | --- |");
    let (mut job, _folder) = smokers(5)?;
    for name in ["auto", "enumerate"] {
        job.inference_mut().method = name.parse()?;
        let began = Instant::now();
        let found = gradient(&job, false, &|_| {})?;
        let (seconds, objective) = (began.elapsed().as_secs_f64(), found.objective);
        let objective = objective.ok_or("the objective was sampled")?;
        println!("| {name} | {} | {seconds:.4} | {objective:.9} |", found.method);
    }
    Ok(())
}

fn growth() -> Result<String> {
    let mut study = Study::new("Smokers as the domain grows", "people");
    for people in [2, 3, 4, 5, 6, 8, 12, 16, 20, 22, 24, 32, 48] {
        let methods = [Enumerate, CliqueTree, Gibbs, McSat, Sample];
        study.add(people as f64, &smokers(people)?.0, &methods, REPEATS)?;
    }
    Ok(study.plot(["The cost of the smokers' gradient", "people", "seconds"], seconds))
}

fn coupling() -> Result<String> {
    let title = format!("A {SIDE} by {SIDE} grid, from weak to strong coupling");
    let mut study = Study::new(&title, "coupling");
    for (index, coupling) in [0.2, 0.5, 0.8, 1.1, 1.6, 3.0].into_iter().enumerate() {
        // The clique tree's cost does not depend on the weights.
        let methods =
            Vec::from_iter((index == 0).then_some(CliqueTree).into_iter().chain(SAMPLERS));
        study.add(coupling, &grid(coupling)?.0, &methods, REPEATS)?;
    }
    Ok(study.plot([&title, "weight of agreeing", "RMS error"], sampling_error))
}

fn hard_rules() -> Result<String> {
    let title = "Runs of hard equivalences";
    let mut study = Study::new(title, "run length");
    for length in [1, 2, 4, 16, 64] {
        study.add(length as f64, &runs(length)?.0, &[CliqueTree, Gibbs, McSat, Sample], REPEATS)?;
    }
    Ok(study.plot([title, "atoms that flip as one", "RMS error"], sampling_error))
}

fn main() -> Result<()> {
    // Cargo adds `--bench`.
    let folder = std::env::args().skip(1).find(|word| !word.starts_with("--")).map(PathBuf::from);
    folder.iter().try_for_each(fs::create_dir_all)?;
    println!("{} threads; samplers draw {SAMPLES} samples\n", rayon::current_num_threads());
    five_people()?;
    for (name, svg) in [("growth", growth()?), ("coupling", coupling()?), ("hard", hard_rules()?)] {
        if let Some(folder) = &folder {
            fs::write(folder.join(format!("methods-{name}.svg")), svg)?;
        }
    }
    Ok(())
}
