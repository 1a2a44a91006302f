//! The command line's grammar.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::str::FromStr;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand};
use markov_trainer::{Job, Method, Result};

const EXAMPLES: &str = "\
Examples:
  trainer --config configs/smokers.toml
  trainer --config configs/big.toml --set train.l2=0.1 --output runs/weak-prior
  trainer gradient --config configs/compare.toml --methods clique-tree,gibbs --samples 1000,10000
  trainer predict --model runs/smokers datasets/smokers/evidence.db

Exit status: 0 done, 1 failed while running, 2 bad job or input, 75 stopped early and can resume.";

/// Exits as for any other mistake in the arguments.
pub fn usage(kind: ErrorKind, message: &str) -> ! {
    Arguments::command().error(kind, message).exit()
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
    /// Read and validate a job; print its size, its method and the memory it needs
    Check {
        #[command(flatten)]
        job: JobArguments,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Print the objective and its gradient at the starting weights, or compare methods of finding it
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
    #[command(flatten)]
    Use(super::using::Command),
}

#[derive(Args)]
pub struct JobArguments {
    /// The job file
    #[arg(long, value_name = "JOB", required = false)]
    pub config: PathBuf,
    /// Override a key of the job file, with a TOML value or a bare word; may be repeated
    #[arg(long = "set", value_name = "SECTION.KEY=VALUE")]
    overrides: Vec<String>,
    /// The folder for the results [default: the job's `output`]
    #[arg(long, value_name = "DIR")]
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
