//! The model file. Every released version of its format must stay readable.
//!
//! | Bytes | Hold |
//! | --- | --- |
//! | 8 | `MARKOVTR` |
//! | 4 | the format's version, little-endian |
//! | any | a [`Stored`], in postcard's encoding |
//! | 4 | the CRC-32 of all that comes before, little-endian |

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

pub(super) const FILE_NAME: &str = "model.bin";
const MAGIC: &[u8; 8] = b"MARKOVTR";
const VERSION: u32 = 1;

/// Variants and fields are stored by position: add variants at the end, and change no field.
#[derive(Serialize, Deserialize)]
pub(super) enum Stored {
    /// The rules are kept as text, so that the format does not depend on how they are compiled.
    MarkovLogic { rules: String, query: Vec<String> },
}

pub(super) fn encode(model: &Stored) -> Vec<u8> {
    let header = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
    let mut bytes = postcard::to_extend(model, header).expect("text can be encoded to memory");
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// `name` is the file's, for errors.
pub(super) fn decode(bytes: &[u8], name: &str) -> Result<Stored> {
    let damaged = || {
        Error::input("this model file is cut short or damaged", "copy it again, or train again")
            .at(name)
    };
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
