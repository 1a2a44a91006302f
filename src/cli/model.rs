//! The arguments that name a model and say how to use it.

use std::path::PathBuf;

use clap::Args;
use clap::error::ErrorKind;
use markov_trainer::{
    Inference, MarkovLogic, Method, Model, Result, Scheme, Semantics, Source, Targets,
};

use super::arguments::usage;

#[derive(Args)]
pub struct ModelArguments {
    /// A run folder, its model.bin, a weighted .mln file, or a CRFsuite model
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

#[derive(Args)]
pub struct SchemeArgument {
    /// Predict only sequences that are legal in this scheme of chunk labels (chain CRF)
    #[arg(long, value_name = "bio|bioes")]
    scheme: Option<Scheme>,
}

pub fn read_sources(paths: &[PathBuf]) -> Result<Vec<Source>> {
    paths.iter().map(Source::read).collect()
}

impl ModelArguments {
    /// The files that hold the model.
    pub fn files(&self) -> Vec<PathBuf> {
        Model::files_at(&self.model)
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

    pub fn open_under(&self, argument: &SchemeArgument) -> Result<(Model, Inference)> {
        match (self.open()?, argument.scheme) {
            (opened, None) => Ok(opened),
            ((Model::Crf(model), inference), Some(scheme)) => {
                Ok((Model::Crf(model.with_scheme(scheme)?), inference))
            }
            ((Model::MarkovLogic(_), _), Some(_)) => usage(
                ErrorKind::ArgumentConflict,
                "--scheme is for chain CRFs, and this model is a Markov logic network",
            ),
        }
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
