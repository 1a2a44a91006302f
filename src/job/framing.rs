//! What model files and checkpoints have around their contents.
//!
//! | Bytes | Hold |
//! | --- | --- |
//! | 8 | a mark for the kind of file |
//! | 4 | the format's version, little-endian |
//! | any | the contents, in postcard's encoding |
//! | 4 | the CRC-32 of all that comes before, little-endian |

use serde::{Deserialize, Serialize};

pub(super) enum Fault {
    /// It lacks the mark.
    Foreign,
    Damaged,
    Newer(u32),
}

pub(super) fn encode(mark: &[u8; 8], version: u32, contents: &impl Serialize) -> Vec<u8> {
    let header = [&mark[..], &version.to_le_bytes()].concat();
    let mut bytes =
        postcard::to_extend(contents, header).expect("plain data can be encoded to memory");
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

pub(super) fn decode<'a, T: Deserialize<'a>>(
    mark: &[u8; 8],
    version: u32,
    bytes: &'a [u8],
) -> Result<T, Fault> {
    let (body, checksum) = bytes.split_last_chunk().ok_or(Fault::Damaged)?;
    let rest = body.strip_prefix(mark).ok_or(Fault::Foreign)?;
    let is_intact = crc32fast::hash(body) == u32::from_le_bytes(*checksum);
    let (found, contents) = rest.split_first_chunk().filter(|_| is_intact).ok_or(Fault::Damaged)?;
    match u32::from_le_bytes(*found) {
        found if found == version => postcard::from_bytes(contents).map_err(|_| Fault::Damaged),
        newer => Err(Fault::Newer(newer)),
    }
}
