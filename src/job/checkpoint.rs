//! The checkpoint file. Every released version of its format must stay readable.
//!
//! It is framed as a model file is, with `MARKOVCP` first, and holds a [`Checkpoint`].

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::framing::{self, Fault};
use super::results::Weight;
use crate::error::{Error, Result};
use crate::optim::Iteration;
use crate::source::unreadable;

pub(super) const FILE_NAME: &str = "checkpoint.bin";
const MAGIC: &[u8; 8] = b"MARKOVCP";
const VERSION: u32 = 1;

/// Fields and variants are stored by position, here and in the optimisers and chains inside.
#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub fingerprint: Fingerprint,
    /// The files that the job's own files include.
    pub included: Vec<PathBuf>,
    pub state: State,
}

#[derive(Serialize, Deserialize)]
pub(super) enum State {
    Running(Snapshot),
    /// The run folder has the rest. These are the weights that its summary shows.
    Finished(Vec<Weight>),
}

/// Training between two iterations.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub record: Record,
    /// The optimiser, which is the same on all ranks.
    pub shared: Vec<u8>,
    /// What each rank has besides: its chains, or its part of the optimiser's memory.
    pub own: Vec<Vec<u8>>,
}

/// The iterations so far.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// Each with the seconds spent optimising up to it.
    pub history: Vec<(Iteration, f64)>,
    /// How many times an optimiser has been started again, and the iterations before the last time.
    pub restarts: usize,
    pub earlier: usize,
}

impl Checkpoint {
    pub fn encode(&self) -> Vec<u8> {
        framing::encode(MAGIC, VERSION, self)
    }

    /// None if the folder has none.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(FILE_NAME);
        let bytes = match std::fs::read(&path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            read => read.map_err(|error| unreadable(&path.display().to_string(), &error))?,
        };
        framing::decode(MAGIC, VERSION, &bytes).map(Some).map_err(|fault| match fault {
            Fault::Newer(version) => Error::input(
                format!(
                    "this checkpoint has format {version}, and this program reads up to {VERSION}"
                ),
                "upgrade markov-trainer, or start again with --overwrite",
            )
            .at(path.display()),
            Fault::Foreign | Fault::Damaged => damaged(folder),
        })
    }
}

pub(super) fn damaged(folder: &Path) -> Error {
    Error::input(
        "this checkpoint is cut short or damaged",
        "copy it again, or start again with --overwrite",
    )
    .at(folder.join(FILE_NAME).display())
}
