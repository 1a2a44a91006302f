//! CRFsuite's binary model file.
//!
//! Integers are little-endian `u32`, and weights `f64`. A header gives the offsets of five chunks,
//! each of which starts with its tag and its size:
//!
//! | Chunk | Holds |
//! | --- | --- |
//! | `FEAT` | A count, and a [`Record`] for each weight. |
//! | `CQDB`, twice | The labels' names, and the attributes' (our features'). |
//! | `LFRF`, `AFRF` | For each label and each attribute, the records that start from it. |

mod reader;
mod writer;

/// The file's first bytes.
pub(crate) const CRFSUITE_MAGIC: &[u8; 4] = b"lCRF";
/// A first-order chain, and the format's only version.
const TYPE: &[u8; 4] = b"FOMC";
const VERSION: u32 = 100;

const HEADER_BYTES: usize = 48;
/// A tag, a size and a count.
const CHUNK_HEADER_BYTES: usize = 12;
const RECORD_BYTES: usize = 20;

/// The kinds of record, whose `source` is an attribute or the previous label.
const STATE: u32 = 0;
const TRANSITION: u32 = 1;

#[derive(Clone, Copy)]
struct Record {
    kind: u32,
    source: usize,
    label: usize,
    weight: f64,
}
