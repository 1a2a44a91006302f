//! Reads a CRFsuite model. The file has no checksum, so every offset and count is checked, and
//! nothing is allocated for a count before the bytes behind it are found.

use super::{CHUNK_HEADER_BYTES, RECORD_BYTES, Record, STATE, TRANSITION, TYPE, VERSION};
use crate::crf::corpus::{NODES, PAIRS, Vocabulary};
use crate::crf::field::Field;
use crate::crf::input::{Categorical, Format, Kind, Recipe};
use crate::crf::selection::{WIDEST_SITE, check_size};
use crate::crf::shape::{Shape, Table, WORD};
use crate::error::{Error, Result};
use crate::math::LARGEST_WEIGHT;
use crate::names::Names;

fn damaged() -> Error {
    Error::input("this CRFsuite model is cut short or damaged", "copy it again, or train again")
}

fn integer(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}

/// The chunk with this tag, whose offset is the header's `field`th integer.
fn chunk<'a>(file: &'a [u8], field: usize, tag: &[u8; 4]) -> Option<&'a [u8]> {
    let rest = file.get(integer(file, 4 * field)?..)?;
    rest.get(..integer(rest, 4)?).filter(|chunk| chunk.starts_with(tag))
}

/// The names in a `CQDB` chunk, by way of its array from numbers to records. A record is its
/// number, its length, and its name with a NUL.
fn names(chunk: &[u8], count: usize) -> Option<Vec<&[u8]>> {
    let offsets = chunk.get(integer(chunk, 20)?..)?.get(..count.checked_mul(4)?)?;
    // Records that overlap could make a small file stand for any amount of text.
    let mut room = chunk.len();
    let name = |number: usize| {
        let record = chunk.get(integer(offsets, 4 * number)?..)?;
        let name = record.get(8..)?.get(..integer(record, 4)?)?.strip_suffix(b"\0")?;
        room = room.checked_sub(8 + name.len())?;
        (integer(record, 0)? == number && !name.contains(&0)).then_some(name)
    };
    (integer(chunk, 16)? == count).then_some(())?;
    (0..count).map(name).collect()
}

fn text(name: &[u8]) -> Result<&str> {
    str::from_utf8(name).map_err(|_| {
        Error::input(
            format!("this CRFsuite model's name `{}` is not UTF-8", name.escape_ascii()),
            "convert its training data to UTF-8 and train again, or if it was UTF-8, copy the model again",
        )
    })
}

/// A file's parts, which fit together.
struct Contents<'a> {
    labels: Vec<&'a [u8]>,
    attributes: Vec<&'a [u8]>,
    records: Vec<Record>,
}

impl<'a> Contents<'a> {
    fn new(file: &'a [u8]) -> Option<Self> {
        let header = |field: usize| integer(file, 4 * field);
        let is_whole = header(1)? == file.len() && header(3)? == VERSION as usize;
        (is_whole && file.get(8..12)? == TYPE).then_some(())?;
        // The last two chunks only index the first.
        chunk(file, 10, b"LFRF").and(chunk(file, 11, b"AFRF"))?;
        let labels = names(chunk(file, 8, b"CQDB")?, header(5)?)?;
        let attributes = names(chunk(file, 9, b"CQDB")?, header(6)?)?;

        let weights = chunk(file, 7, b"FEAT")?;
        let (records, rest) = weights.get(CHUNK_HEADER_BYTES..)?.as_chunks::<RECORD_BYTES>();
        (rest.is_empty() && records.len() == integer(weights, 8)?).then_some(())?;
        let record = |bytes: &[u8; RECORD_BYTES]| {
            let kind = integer(bytes, 0)? as u32;
            let (source, label) = (integer(bytes, 4)?, integer(bytes, 8)?);
            let weight = f64::from_le_bytes(*bytes.last_chunk()?);
            let sources = match kind {
                STATE => attributes.len(),
                TRANSITION => labels.len(),
                _ => 0,
            };
            (source < sources && label < labels.len() && weight.abs() <= LARGEST_WEIGHT)
                .then_some(Record { kind, source, label, weight })
        };
        Some(Self {
            records: records.iter().map(record).collect::<Option<_>>()?,
            labels,
            attributes,
        })
    }
}

/// Names that are numbered in order, and so must differ.
fn distinct(names: &[&[u8]]) -> Result<Names> {
    let all: Names = names.iter().map(|name| text(name)).collect::<Result<_>>()?;
    if all.len() == names.len() { Ok(all) } else { Err(damaged()) }
}

impl Field {
    /// A chain that reads CRFsuite's text format, or JSON Lines.
    pub fn from_crfsuite(file: &[u8]) -> Result<Self> {
        let Contents { labels, mut attributes, mut records } =
            Contents::new(file).ok_or_else(damaged)?;
        let count = labels.len();
        if !(1..=WIDEST_SITE.isqrt()).contains(&count) {
            return Err(Error::input(
                format!(
                    "this CRFsuite model has {count} labels, and a chain needs 1 to {}",
                    WIDEST_SITE.isqrt()
                ),
                "check the data that it was trained on",
            ));
        }
        // CRFsuite makes a nameless attribute of a second colon in a field. No input here has one.
        if let Some(nameless) = attributes.iter().position(|name| name.is_empty()) {
            attributes.remove(nameless);
            records.retain(|record| (record.kind, record.source) != (STATE, nameless));
            for record in records.iter_mut().filter(|record| record.kind == STATE) {
                record.source -= usize::from(record.source > nameless);
            }
        }
        check_size(0, attributes.len() * count.div_ceil(WORD))?;
        let mut vocabulary =
            Vocabulary { labels: distinct(&labels)?, features: vec![Names::default(); PAIRS + 1] };
        vocabulary.features[NODES] = distinct(&attributes)?;

        let mut tables = vec![Table::new(0, 1); PAIRS + 1];
        tables[NODES] = Table::new(attributes.len(), count);
        let mut transitions = Table::new(1, count * count);
        for &Record { kind, source, label, .. } in &records {
            match kind {
                STATE => tables[NODES].allow(source, label),
                _ => transitions.allow(0, source * count + label),
            }
        }
        let shape = Shape::new(count, tables, transitions);
        if shape.weight_count != records.len() {
            return Err(damaged());
        }
        // This is the order in which a shape numbers its weights.
        records.sort_by_key(|record| (record.kind, record.source, record.label));
        let weights = records.iter().map(|record| record.weight).collect();
        let recipe =
            Recipe::new(Kind::Chain, Format::Crfsuite, None, None, None, Categorical::None)?;
        Ok(Self { recipe, vocabulary, shape, weights, grammar: None })
    }
}
