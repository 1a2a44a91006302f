//! Writes a CRFsuite model. As in CRFsuite, weights of zero and features left with none are omitted.

use std::io::{self, Cursor};

use cqdb::CQDBWriter;

use super::{
    CHUNK_HEADER_BYTES, CRFSUITE_MAGIC, HEADER_BYTES, RECORD_BYTES, Record, STATE, TRANSITION,
    TYPE, VERSION,
};
use crate::crf::corpus::{NODES, PAIRS};
use crate::crf::field::Field;
use crate::crf::input::Kind;
use crate::error::{Error, Result};

/// A `CQDB` chunk's header and its 256 references to hash tables.
const NAMES_HEADER_BYTES: usize = 24 + 256 * 8;
/// Besides its text, a name has a number, a length, a NUL, two hash slots and a way back.
const BYTES_PER_NAME: usize = 4 + 4 + 1 + 2 * 8 + 4;
/// `LFRF` has room for a start and a stop label, which it leaves unused.
const SPARE_LABELS: usize = 2;

struct Contents<'a> {
    labels: Vec<&'a str>,
    attributes: Vec<&'a str>,
    /// In order of kind, and then of source.
    records: Vec<Record>,
}

fn refusal(cause: &str, remedy: &str) -> Error {
    Error::input(format!("a CRFsuite model cannot hold {cause}"), remedy)
}

impl Field {
    /// A file with which CRFsuite predicts as this model does, given the same features.
    pub fn to_crfsuite(&self) -> Result<Vec<u8>> {
        let contents = Contents::new(self)?;
        contents.check(u32::MAX as usize)?;
        contents.write().map_err(|error| Error::runtime(error.to_string(), "free some memory"))
    }
}

impl<'a> Contents<'a> {
    fn new(Field { recipe, vocabulary, shape, weights, grammar }: &'a Field) -> Result<Self> {
        if recipe.kind() == Kind::Graph {
            let remedy = "train a chain-crf or a logistic model, or export with --format csv";
            return Err(refusal("a graph CRF", remedy));
        }
        if grammar.is_some() {
            return Err(refusal("a scheme", "export the model before giving it one"));
        }
        let pairs = &shape.tables[PAIRS];
        let is_used = |&feature: &usize| {
            weights[pairs.weights_of(feature)].iter().any(|&weight| weight != 0.0)
        };
        if let Some(feature) = (0..pairs.feature_count()).find(is_used) {
            let name = vocabulary.features[PAIRS].name(feature);
            return Err(refusal(
                &format!("features that are tied to pairs of labels, such as `{name}`"),
                "in the template, put a plain `B` for the `B` lines with macros and `U` for `*`, and train again",
            ));
        }
        let (states, mut attributes, mut records) = (&shape.tables[NODES], Vec::new(), Vec::new());
        for (feature, name) in vocabulary.features[NODES].iter().enumerate() {
            let (source, before) = (attributes.len(), records.len());
            let all = states.labellings(feature).zip(&weights[states.weights_of(feature)]);
            let all = all.map(|(label, &weight)| Record { kind: STATE, source, label, weight });
            records.extend(all.filter(|record| record.weight != 0.0));
            attributes.extend((records.len() > before).then_some(name));
        }
        let transitions = shape.transition_weights().map(|(position, pair)| Record {
            kind: TRANSITION,
            source: pair / shape.labels,
            label: pair % shape.labels,
            weight: weights[position],
        });
        records.extend(transitions.filter(|record| record.weight != 0.0));
        Ok(Self { labels: vocabulary.labels.iter().collect(), attributes, records })
    }

    fn names(&self) -> impl Iterator<Item = &&'a str> {
        self.labels.iter().chain(&self.attributes)
    }

    /// The file's size. Each name also has an offset and a length in an index, and each record a number.
    fn size(&self) -> usize {
        let names: usize = self.names().map(|name| name.len() + BYTES_PER_NAME + 8).sum();
        let headers = HEADER_BYTES + 3 * CHUNK_HEADER_BYTES + 2 * NAMES_HEADER_BYTES;
        (headers + names + 4 * SPARE_LABELS + (RECORD_BYTES + 4) * self.records.len())
            .next_multiple_of(4)
    }

    fn check(&self, most_bytes: usize) -> Result<()> {
        if let Some(name) = self.names().find(|name| name.contains('\0')) {
            return Err(refusal(
                &format!("a name with a NUL in it, such as `{}`", name.escape_debug()),
                "remove that character from the data, and train again",
            ));
        }
        if self.size() > most_bytes {
            return Err(refusal(
                &format!("more than 4 GiB, and this one needs {} bytes", self.size()),
                "train with a higher model.min_count, or with train.l1",
            ));
        }
        Ok(())
    }

    /// Its size must fit 32 bits.
    fn write(&self) -> io::Result<Vec<u8>> {
        let mut file = Vec::with_capacity(self.size());
        file.extend(CRFSUITE_MAGIC);
        put(&mut file, [self.size()]);
        file.extend(TYPE);
        // CRFsuite leaves the header's count of records at zero.
        put(&mut file, [VERSION as usize, 0, self.labels.len(), self.attributes.len()]);
        let first_offset = file.len();
        file.resize(HEADER_BYTES, 0);

        let mut offsets = vec![file.len()];
        file.extend(b"FEAT");
        put(
            &mut file,
            [CHUNK_HEADER_BYTES + RECORD_BYTES * self.records.len(), self.records.len()],
        );
        for record in &self.records {
            put(&mut file, [record.kind as usize, record.source, record.label]);
            file.extend(record.weight.to_le_bytes());
        }
        for names in [&self.labels, &self.attributes] {
            offsets.push(file.len());
            let mut end = Cursor::new(&mut file);
            end.set_position(end.get_ref().len() as u64);
            // It finishes its chunk when dropped, which in memory cannot fail.
            let mut writer = CQDBWriter::new(end)?;
            names.iter().zip(0..).try_for_each(|(name, number)| writer.put(name, number))?;
        }
        file.resize(file.len().next_multiple_of(4), 0);
        offsets.push(file.len());
        self.index(&mut file, b"LFRF", TRANSITION, self.labels.len(), SPARE_LABELS);
        offsets.push(file.len());
        self.index(&mut file, b"AFRF", STATE, self.attributes.len(), 0);

        let mut header = Vec::new();
        put(&mut header, offsets);
        file[first_offset..HEADER_BYTES].copy_from_slice(&header);
        debug_assert_eq!(file.len(), self.size());
        Ok(file)
    }

    /// Appends a chunk with an offset for each source, which leads to its records' count and numbers.
    fn index(&self, file: &mut Vec<u8>, tag: &[u8; 4], kind: u32, sources: usize, spare: usize) {
        let first = |source| {
            self.records.partition_point(|record| (record.kind, record.source) < (kind, source))
        };
        let firsts: Vec<usize> = (0..=sources).map(first).collect();
        let (start, lists) = (file.len(), CHUNK_HEADER_BYTES + 4 * (sources + spare));
        let list = |source: usize| lists + 4 * (source + firsts[source] - firsts[0]);
        file.extend(tag);
        put(file, [list(sources), sources + spare]);
        put(file, (0..sources).map(|source| start + list(source)).chain(vec![0; spare]));
        for ends in firsts.windows(2) {
            put(file, [ends[1] - ends[0]].into_iter().chain(ends[0]..ends[1]));
        }
    }
}

fn put(file: &mut Vec<u8>, integers: impl IntoIterator<Item = usize>) {
    file.extend(integers.into_iter().flat_map(|integer| (integer as u32).to_le_bytes()));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(attributes: Vec<&str>) -> Contents<'_> {
        let record = |source| Record { kind: STATE, source, label: 1, weight: source as f64 };
        let records = (0..attributes.len()).map(record).collect();
        Contents { labels: vec!["A", "B"], attributes, records }
    }

    #[test]
    fn a_file_one_byte_over_the_limit_is_refused() {
        let contents = contents(vec!["x", "yz"]);
        let size = contents.write().unwrap().len();
        assert!(contents.check(size).is_ok());
        assert!(contents.check(size - 1).unwrap_err().to_string().contains("4 GiB"));
    }

    #[test]
    fn a_nameless_attribute_is_dropped_and_a_repeated_one_is_damage() {
        let read = |names| Field::from_crfsuite(&contents(names).write().unwrap());
        let field = read(vec!["x", "", "y"]).unwrap();
        assert_eq!(Vec::from_iter(field.vocabulary.features[NODES].iter()), ["x", "y"]);
        assert_eq!(field.weights, [0.0, 2.0]);
        assert!(read(vec!["x", "x"]).unwrap_err().to_string().contains("damaged"));
    }
}
