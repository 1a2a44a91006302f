//! Models to bytes or a file, and back.

use std::io::Write;
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

use super::{Model, Opened};
use crate::error::{Error, Result};
use crate::job::crf::Crf;
use crate::job::markov_logic::MarkovLogic;
use crate::job::model_file::{self, Stored};

/// What errors call bytes that came from no file.
const NAME: &str = "the model's bytes";

/// The file appears whole or not at all.
fn save(bytes: &[u8], path: &Path) -> Result<()> {
    let write = |mut file: AtomicWriteFile| file.write_all(bytes).and_then(|()| file.commit());
    // Renaming would replace a symbolic link, and leave the file that it names as it was.
    let target = path.canonicalize().unwrap_or_else(|_| path.into());
    AtomicWriteFile::open(target).and_then(write).map_err(|error| Error::writing(path, error))
}

impl Model {
    /// Reads the bytes of a model file, or of a CRFsuite model.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Opened::decode(bytes, NAME.into())?.with_query(None)
    }
}

impl Crf {
    /// Reads what [`Self::to_bytes`] wrote, or a run folder's `model.bin` holds.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        match Model::from_bytes(bytes)? {
            Model::Crf(model) => Ok(model),
            Model::MarkovLogic(_) => {
                Err(Error::input("this is a Markov logic network", "use MarkovLogic::from_bytes")
                    .at(NAME))
            }
        }
    }

    /// Writes a model file, which [`Model::open`] and the `trainer` program read.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save(&self.to_bytes(), path.as_ref())
    }
}

impl MarkovLogic {
    /// The bytes of its model file. Rules that are read under Alchemy's semantics have none.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(model_file::encode(&Stored::Network(self.stored()?)))
    }

    /// Reads what [`Self::to_bytes`] wrote, or a run folder's `model.bin` holds.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        match Model::from_bytes(bytes)? {
            Model::MarkovLogic(model) => Ok(model),
            Model::Crf(_) => Err(Error::input("this is a CRF", "use Crf::from_bytes").at(NAME)),
        }
    }

    /// Writes a model file, which [`Model::open`] and the `trainer` program read.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save(&self.to_bytes()?, path.as_ref())
    }
}
