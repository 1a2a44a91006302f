//! The examples that `trainer init` writes: a commented job for each kind of model, and its data.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use clap::error::ErrorKind as Usage;

use super::arguments::usage;
use super::printable;

/// A name in the example's folder, with the text of a file of `datasets/toys`.
macro_rules! toy {
    ($name:literal, $source:literal) => {
        ($name, include_str!(concat!("../../../datasets/toys/", $source)))
    };
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Kind {
    /// A Markov logic network: which customers leave, from rules and two tables
    Mln,
    /// A chain CRF: the letters of noisy words
    ChainCrf,
    /// A graph CRF: sky and sea in a grid of noisy pixels
    GraphCrf,
    /// Logistic regression: who passes an exam
    Logistic,
}

struct Example {
    /// Each file's name and text.
    files: &'static [(&'static str, &'static str)],
    /// The inputs to try `predict` and `evaluate` on.
    unlabelled: &'static str,
    labelled: &'static str,
}

impl Kind {
    fn example(self) -> Example {
        let scored_on = |test, files| Example { files, unlabelled: test, labelled: test };
        match self {
            Self::Mln => Example {
                files: &[
                    ("job.toml", include_str!("mln.toml")),
                    toy!("rules.mln", "churn/churn.mln"),
                    toy!("train/customers.csv", "churn/train/customers.csv"),
                    toy!("train/referrals.csv", "churn/train/referrals.csv"),
                    toy!("test/customers.csv", "churn/test/customers.csv"),
                    toy!("test/referrals.csv", "churn/test/referrals.csv"),
                    toy!("new/customers.csv", "churn/new/customers.csv"),
                    toy!("new/referrals.csv", "churn/new/referrals.csv"),
                ],
                unlabelled: "new",
                labelled: "test",
            },
            Self::ChainCrf => scored_on(
                "test.csv",
                &[
                    ("job.toml", include_str!("chain-crf.toml")),
                    toy!("train.csv", "words-train.csv"),
                    toy!("test.csv", "words-test.csv"),
                ],
            ),
            Self::GraphCrf => scored_on(
                "test.jsonl",
                &[
                    ("job.toml", include_str!("graph-crf.toml")),
                    toy!("train.jsonl", "horizons-train.jsonl"),
                    toy!("test.jsonl", "horizons-test.jsonl"),
                ],
            ),
            Self::Logistic => scored_on(
                "test.csv",
                &[
                    ("job.toml", include_str!("logistic.toml")),
                    toy!("train.csv", "exams-train.csv"),
                    toy!("test.csv", "exams-test.csv"),
                ],
            ),
        }
    }

    fn usual_folder(self) -> PathBuf {
        let value = self.to_possible_value().expect("no kind is skipped");
        format!("{}-example", value.get_name()).into()
    }
}

/// Writes an example's files, or none of them, and returns what to do next.
pub fn init(kind: Kind, folder: Option<PathBuf>) -> String {
    let (example, folder) = (kind.example(), folder.unwrap_or_else(|| kind.usual_folder()));
    for (name, _) in example.files {
        if let Some(path) = obstacle(&folder.join(name)) {
            refuse(path, "exists, and init overwrites nothing");
        }
    }
    let mut created = Vec::new();
    for (name, text) in example.files {
        let path = folder.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(&folder))
            .and_then(|()| File::create_new(&path))
            .inspect(|_| created.push(path.clone()))
            .and_then(|mut file| file.write_all(text.as_bytes()));
        if let Err(error) = written {
            created.iter().for_each(|path| _ = fs::remove_file(path));
            refuse(&path, &format!("cannot be written: {error}"));
        }
    }
    next_steps(&example, &folder)
}

fn refuse(path: &Path, cause: &str) -> ! {
    let path = path.display();
    usage(
        Usage::Io,
        &format!("{path} {cause}; name another folder, as in `trainer init mln my-model`"),
    )
}

/// What keeps a new file from this path: anything there, or a file in the place of a folder above.
fn obstacle(path: &Path) -> Option<&Path> {
    let is_in_the_way =
        |&place: &&Path| place.symlink_metadata().is_ok() && (place == path || !place.is_dir());
    path.ancestors().find(is_in_the_way)
}

fn next_steps(Example { files, unlabelled, labelled }: &Example, folder: &Path) -> String {
    let shown = printable::name(&folder.to_string_lossy());
    let mut text =
        format!("Wrote these files in {shown}. The comments in job.toml explain it.\n\n");
    text.extend(files.iter().map(|(name, _)| format!("  {name}\n")));
    text += "\nNext, train the model and use it:\n\n";
    if folder != Path::new(".") {
        text += &format!("  cd {}\n", shlex::try_quote(&shown).unwrap_or_default());
    }
    text + &format!(
        "  trainer --config job.toml
  trainer inspect --model run
  trainer predict --model run {unlabelled}
  trainer evaluate --model run {labelled}
"
    )
}
