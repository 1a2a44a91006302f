//! The command line's grammar.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::str::FromStr;

use clap::error::ErrorKind;
use clap::{Arg, Args, CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use markov_trainer::{Job, Method, Result};

use super::examples::Kind;
use super::printable;

const EXAMPLES: &str = "\
Examples:
  trainer init logistic exams
  trainer --config exams/job.toml
  trainer predict --model exams/run exams/test.csv
  trainer --config exams/job.toml --set train.l2=0.1 --output exams/weak-prior

Exit status: 0 done, 1 failed while running, 2 bad job or input, 75 stopped early and can resume.";

const INIT_EXAMPLES: &str = "\
Examples:
  trainer init
  trainer init chain-crf my-tagger";

const CHECK_EXAMPLES: &str = "\
Examples:
  trainer check --config job.toml
  trainer check --config job.toml --set train.objective=pseudo-likelihood --json";

const GRADIENT_EXAMPLES: &str = "\
Examples:
  trainer gradient --config job.toml
  trainer gradient --config job.toml --model run --json
  trainer gradient --config job.toml --methods clique-tree,gibbs --samples 1000,10000";

const INSPECT_EXAMPLES: &str = "\
Examples:
  trainer inspect --model run
  trainer inspect --model run/learned.mln --top 50
  trainer inspect --model run/model.bin --json";

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  source <(trainer completions bash)
  trainer completions zsh > ~/.zfunc/_trainer
  trainer completions fish > ~/.config/fish/completions/trainer.fish";

/// The script that completes this program's arguments in a shell.
pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "trainer", &mut script);
    String::from_utf8_lossy(&script).into()
}

/// Exits as for any other mistake in the arguments.
pub fn usage(kind: ErrorKind, message: &str) -> ! {
    let message = printable::message(message) + "\n";
    clap::Error::raw(kind, message).with_cmd(&Arguments::command()).exit()
}

fn required(argument: Arg) -> Arg {
    argument.required(true)
}

/// An item of a list that may have spaces after its commas.
fn trimmed<T: FromStr>(text: &str) -> std::result::Result<T, T::Err> {
    text.trim().parse()
}

/// Trains Markov logic networks and conditional random fields. With --config and no command, it trains that job.
#[derive(Parser)]
#[command(name = "trainer", version, after_help = EXAMPLES, arg_required_else_help = true)]
#[command(override_usage = "trainer --config <JOB> [OPTIONS]\n       trainer <COMMAND> [OPTIONS]")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub job: Option<JobArguments>,
    /// Run only this trial of the job's [sweep], from 1, and store it in the run folder
    #[arg(long, value_name = "N", requires = "config")]
    pub trial: Option<usize>,
    /// Read the sweep's stored trials and, if all are finished, train the best
    #[arg(long, requires = "config", conflicts_with_all = ["trial", "overwrite"])]
    pub collect: bool,
    /// Train afresh, and replace whatever the run folder holds
    #[arg(long, requires = "config")]
    pub overwrite: bool,
    /// Threads to use [default: the CPUs that this process may use]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Show no progress and no closing summary; results, warnings and errors still appear
    #[arg(long, short, global = true)]
    pub quiet: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write an example job and its data, to start from
    #[command(after_help = INIT_EXAMPLES)]
    Init {
        /// The kind of model
        #[arg(default_value = "mln", ignore_case = true)]
        kind: Kind,
        /// The folder to write them in; no file is ever overwritten [default: KIND-example]
        #[arg(value_name = "DIR")]
        folder: Option<PathBuf>,
    },
    /// Read and validate a job; print its size, its method and the memory it needs
    #[command(after_help = CHECK_EXAMPLES, mut_arg("config", required))]
    Check {
        #[command(flatten)]
        job: JobArguments,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Print the objective and its gradient at the starting weights, or compare methods of finding it
    #[command(after_help = GRADIENT_EXAMPLES, mut_arg("config", required))]
    Gradient {
        #[command(flatten)]
        job: JobArguments,
        /// Use this model's weights, as train.init does: a run folder, its model.bin or weights.csv, or a .mln file
        #[arg(long)]
        model: Option<String>,
        /// auto, enumerate, clique-tree, gibbs, mc-sat or sample; several are compared [default: the job's]
        #[arg(long, alias = "method", value_name = "METHOD,...", value_delimiter = ',', value_parser = trimmed::<Method>)]
        methods: Vec<Method>,
        /// Draws behind a sampled gradient; several budgets are compared [default: the job's]
        #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = trimmed::<NonZeroU64>)]
        samples: Vec<NonZeroU64>,
        /// Compare this many independent estimates at each budget [default: 10, in a comparison]
        #[arg(long, value_name = "K")]
        repeats: Option<NonZeroUsize>,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Print what a model holds: its settings, its sizes and its strongest weights
    #[command(after_help = INSPECT_EXAMPLES)]
    Inspect {
        /// A run folder, its model.bin, a weighted .mln file, or a CRFsuite model
        #[arg(long)]
        model: PathBuf,
        /// Show an MLN's roles with these predicates as the query [default: those that were trained]
        #[arg(long, value_name = "P,Q", value_delimiter = ',')]
        query: Option<Vec<String>>,
        /// How many weights each list has at most [default: 10, and 3 for each label]
        #[arg(long, value_name = "N")]
        top: Option<usize>,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    #[command(flatten)]
    Use(super::using::Command),
    /// Print a script that completes commands and options in a shell
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions {
        /// The shell that is to read it
        #[arg(ignore_case = true)]
        shell: Shell,
    },
}

#[derive(Args)]
pub struct JobArguments {
    /// The job file; `trainer init` writes one to start from
    // Only the commands that read a job require it.
    #[arg(long, value_name = "JOB", required = false)]
    pub config: PathBuf,
    /// Override a key of the job file, with a TOML value or a bare word; may be repeated
    #[arg(long = "set", value_name = "SECTION.KEY=VALUE", requires = "config")]
    overrides: Vec<String>,
    /// The folder for the results [default: the job's `output`]
    #[arg(long, value_name = "DIR", requires = "config")]
    pub output: Option<PathBuf>,
}

impl JobArguments {
    /// Overrides `train.init`.
    pub fn start_from(&mut self, model: String) {
        self.overrides.push(format!("train.init={}", toml::Value::String(model)));
    }

    pub fn load(&self) -> Result<Job> {
        let mut job = Job::load(&self.config, &self.overrides)?;
        if let Some(folder) = &self.output {
            job.set_output(folder);
        }
        Ok(job)
    }
}
