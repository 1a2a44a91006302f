//! The model file. Every released version of its format must stay readable.
//!
//! | Bytes | Hold |
//! | --- | --- |
//! | 8 | `MARKOVTR` |
//! | 4 | the format's version, little-endian |
//! | any | a [`Stored`], in postcard's encoding |
//! | 4 | the CRC-32 of all that comes before, little-endian |

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::crf::StoredField;
use crate::error::{Error, Result};
use crate::mln::{Mapping, Targets};
use crate::source::{has_inner_extension, unreadable};

pub(super) const FILE_NAME: &str = "model.bin";
const MAGIC: &[u8; 8] = b"MARKOVTR";
const VERSION: u32 = 1;

/// Variants and fields are stored by position: add variants at the end, and change no field.
#[derive(Serialize, Deserialize)]
pub(super) enum Stored<'a> {
    /// A network as the first release wrote it.
    MarkovLogic {
        rules: String,
        query: Vec<String>,
    },
    #[serde(borrow)]
    Crf(Box<StoredField<'a>>),
    Network(StoredNetwork),
}

/// A Markov logic network.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct StoredNetwork {
    /// Kept as text, so that the format does not depend on how rules are compiled.
    pub rules: String,
    /// The facts that the rules include, as a `.db` file.
    pub facts: String,
    pub query: Vec<String>,
    pub hidden: Vec<String>,
    pub targets: Targets,
    pub mapping: Mapping,
}

pub(super) fn encode(model: &Stored) -> Vec<u8> {
    let header = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
    let mut bytes =
        postcard::to_extend(model, header).expect("plain data can be encoded to memory");
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

pub(super) fn damaged(name: &str) -> Error {
    Error::input("this model file is cut short or damaged", "copy it again, or train again")
        .at(name)
}

/// The name and the bytes of a model file, or of the one in a run folder.
pub(super) fn read(path: &Path) -> Result<(String, Vec<u8>)> {
    let file = if path.is_dir() { path.join(FILE_NAME) } else { path.into() };
    let name = file.display().to_string();
    let bytes = std::fs::read(&file).map_err(|error| unreadable(&name, &error))?;
    Ok((name, bytes))
}

/// `name` is the file's, for errors.
pub(super) fn decode<'a>(bytes: &'a [u8], name: &str) -> Result<Stored<'a>> {
    let damaged = || damaged(name);
    let Some((body, checksum)) = bytes.split_last_chunk() else { return Err(damaged()) };
    let Some(body_after_magic) = body.strip_prefix(MAGIC) else {
        let remedy = format!(
            "give a run folder, its {FILE_NAME}, or a weighted rule file that ends in .mln"
        );
        return Err(Error::input("this is not a model file, or it is damaged", remedy).at(name));
    };
    let intact = crc32fast::hash(body) == u32::from_le_bytes(*checksum);
    let (version, payload) =
        body_after_magic.split_first_chunk().filter(|_| intact).ok_or_else(damaged)?;
    match u32::from_le_bytes(*version) {
        VERSION => postcard::from_bytes(payload).map_err(|_| damaged()),
        newer => {
            let cause =
                format!("this model has format {newer}, and this program reads up to {VERSION}");
            Err(Error::input(cause, "upgrade markov-trainer").at(name))
        }
    }
}

fn is_file_of(path: &Path, extensions: &[&str]) -> bool {
    !path.is_dir() && extensions.iter().any(|extension| has_inner_extension(path, extension))
}

/// Whether a path that may hold weights is a rule file, and so no model file.
pub(super) fn is_rule_file(path: &Path) -> bool {
    path == Path::new("-") || is_file_of(path, &["mln"])
}

/// Whether it is a table of weights.
pub(super) fn is_table(path: &Path) -> bool {
    is_file_of(path, &["csv", "tsv", "txt"])
}
