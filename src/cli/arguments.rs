//! The command line's grammar.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::str::FromStr;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand};
use markov_trainer::{Inference, Job, MarkovLogic, Method, Model, Result, Semantics, Targets};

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
    /// Print the input with its predicted labels (CRF), or the unknown atoms' probabilities (MLN)
    Predict {
        #[command(flatten)]
        model: ModelArguments,
        /// Files to label (CRF), or fact files, tables and folders that together are one world (MLN); - is standard input
        #[arg(value_name = "INPUT")]
        inputs: Vec<PathBuf>,
        /// Print the most probable world, with probabilities of 1 and 0 (MLN)
        #[arg(long)]
        map: bool,
        /// Add the probability of each label at each token (CRF)
        #[arg(long)]
        marginals: bool,
        /// Add the K most probable labellings (CRF)
        #[arg(long, value_name = "K")]
        nbest: Option<NonZeroUsize>,
        /// Write to this file, not to standard output
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Score a model on labelled data
    Evaluate {
        #[command(flatten)]
        model: ModelArguments,
        /// Labelled files; for an MLN, each file or folder is a world of its own; - is standard input
        #[arg(value_name = "INPUT", required = true)]
        inputs: Vec<PathBuf>,
        /// Join the inputs into one world (MLN)
        #[arg(long)]
        join: bool,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Draw worlds from an MLN, as .db files
    Sample {
        #[command(flatten)]
        model: ModelArguments,
        /// Fact files, tables or folders with the constants and the evidence, which together are one world
        #[arg(value_name = "INPUT")]
        inputs: Vec<PathBuf>,
        /// How many worlds to draw; more than one needs --output
        #[arg(long, value_name = "N", requires = "output")]
        count: Option<NonZeroUsize>,
        /// Write world-1.db and so on in this folder, not to standard output
        #[arg(long, value_name = "DIR")]
        output: Option<PathBuf>,
    },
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

#[derive(Args)]
pub struct ModelArguments {
    /// A run folder, its model.bin, or a weighted .mln file
    #[arg(long)]
    model: PathBuf,
    /// The predicates that an MLN is to predict; needed with a .mln file [default: those that were trained]
    #[arg(long, value_name = "P,Q", value_delimiter = ',')]
    query: Option<Vec<String>>,
    /// The predicates that an MLN is to sum out; "" for none [default: those that were trained]
    #[arg(long, value_name = "P,Q", value_delimiter = ',')]
    hidden: Option<Vec<String>>,
    /// Which query atoms an MLN models: all, or those listed in the input [default: as trained]
    #[arg(long, value_name = "all|listed")]
    targets: Option<Targets>,
    /// Whether a weight in a .mln file belongs to its formula, or is shared among its clauses [default: formula]
    #[arg(long, value_name = "formula|alchemy")]
    semantics: Option<Semantics>,
    /// auto, enumerate, clique-tree, gibbs, mc-sat or sample
    #[arg(long, default_value = "auto")]
    method: Method,
    /// Draws behind each sampled probability, over all chains; with --map, the effort of the search
    #[arg(long, value_name = "N", default_value_t = Inference::default().samples, value_parser = clap::value_parser!(u64).range(1..))]
    samples: u64,
    /// The same seed gives the same result at any thread count
    #[arg(long, value_name = "N", default_value_t = Inference::default().seed)]
    seed: u64,
}

impl ModelArguments {
    /// The files that hold the model.
    pub fn files(&self) -> [PathBuf; 4] {
        let [model, table, rules] =
            ["model.bin", "weights.csv", "learned.mln"].map(|name| self.model.join(name));
        [self.model.clone(), model, table, rules]
    }
    pub fn open(&self) -> Result<(Model, Inference)> {
        let Self { method, samples, seed, .. } = *self;
        let model = match Model::open(&self.model, self.query.as_deref())? {
            Model::MarkovLogic(model) => Model::MarkovLogic(self.with_roles(model)?),
            Model::Crf(_)
                if self.hidden.is_some() || self.targets.is_some() || self.semantics.is_some() =>
            {
                usage(
                    ErrorKind::ArgumentConflict,
                    "--hidden, --targets and --semantics are for Markov logic networks, and this model is a CRF",
                )
            }
            model => model,
        };
        Ok((model, Inference { method, samples, seed }))
    }

    fn with_roles(&self, mut model: MarkovLogic) -> Result<MarkovLogic> {
        if let Some(hidden) = &self.hidden {
            let hidden = Vec::from_iter(
                hidden.iter().map(|name| name.trim()).filter(|name| !name.is_empty()),
            );
            if let Some(name) =
                self.query.iter().flatten().find(|name| hidden.contains(&name.trim()))
            {
                usage(
                    ErrorKind::ArgumentConflict,
                    &format!("`{name}` is in both --query and --hidden"),
                );
            }
            model = model.with_hidden(&hidden)?;
        }
        let targets = self.targets.unwrap_or(model.targets());
        Ok(model.with_targets(targets).with_semantics(self.semantics.unwrap_or_default()))
    }
}
