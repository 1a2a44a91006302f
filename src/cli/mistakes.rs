//! Parsing the arguments, with advice on the mistakes that clap would leave unexplained.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser};

use super::arguments::Arguments;

/// What people take the command for training to be called.
const TRAINING_WORDS: [&str; 5] = ["train", "learn", "learnwts", "fit", "run"];

/// The process's arguments. It exits after a mistake, `--help` or `--version`.
pub fn parse() -> Arguments {
    Arguments::try_parse().unwrap_or_else(|mut error| {
        if let Some(tip) = tip(&error) {
            error.remove(ContextKind::SuggestedSubcommand);
            error.remove(ContextKind::SuggestedArg);
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
        error.exit()
    })
}

fn tip(error: &clap::Error) -> Option<&'static str> {
    let word = error.get(ContextKind::InvalidSubcommand).or(error.get(ContextKind::InvalidArg));
    let word = word.map(ToString::to_string).unwrap_or_default().to_lowercase();
    Some(match (error.kind(), word.as_str()) {
        (ErrorKind::InvalidSubcommand, word)
            if TRAINING_WORDS.contains(&word) || word.ends_with(".toml") =>
        {
            "training needs no command: `trainer --config job.toml`"
        }
        (ErrorKind::InvalidSubcommand, "infer" | "tag") => "the command for that is `predict`",
        (ErrorKind::UnknownArgument, "--config") => {
            "only training, `check` and `gradient` read a job; a trained model is named by its run folder, as in `--model run`"
        }
        (ErrorKind::MissingRequiredArgument, _) if is_job_before_command() => {
            "put the command first, and its options after it"
        }
        _ => return None,
    })
}

fn is_job_before_command() -> bool {
    let grammar = Arguments::command();
    let mut words =
        std::env::args_os().skip_while(|word| !word.to_string_lossy().starts_with("--config"));
    words.any(|word| grammar.find_subcommand(word).is_some())
}
