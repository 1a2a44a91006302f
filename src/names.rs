//! Numbers for names, in order of first appearance.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// The names lie end to end in one string, so millions of them cost little more than their bytes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    text: String,
    ends: Vec<usize>,
    /// Each name's number, under the low half of its hash, which spares rehashing the text.
    table: HashTable<(u32, u32)>,
}

impl Names {
    pub fn with_capacity(count: usize) -> Self {
        Self {
            text: String::new(),
            ends: Vec::with_capacity(count),
            table: HashTable::with_capacity(count),
        }
    }

    /// The names end to end, and the length of each in bytes.
    pub fn joined(&self) -> (&str, Vec<usize>) {
        (&self.text, self.iter().map(str::len).collect())
    }

    /// The reverse of [`Self::joined`]. `None` if the lengths do not cut the text into names.
    pub fn from_joined(text: &str, lengths: &[usize]) -> Option<Self> {
        let (mut names, mut end) =
            (Self { text: text.into(), ..Self::with_capacity(lengths.len()) }, 0usize);
        for (&length, number) in lengths.iter().zip(0..) {
            let hash = hash(text.get(end..end.checked_add(length)?)?);
            end += length;
            names.ends.push(end);
            names.table.insert_unique(widened(hash), (hash, number), |entry| widened(entry.0));
        }
        Some(names)
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn name(&self, number: usize) -> &str {
        &self.text[span(&self.ends, number)]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|number| self.name(number))
    }

    #[inline]
    pub fn find(&self, name: &str) -> Option<u32> {
        let hash = hash(name);
        let same = |entry: &(u32, u32)| entry.0 == hash && self.name(entry.1 as usize) == name;
        self.table.find(widened(hash), same).map(|entry| entry.1)
    }

    /// The name's number, which is the next one if the name is new.
    #[inline]
    pub fn intern(&mut self, name: &str) -> u32 {
        let (hash, Self { text, ends, table }) = (hash(name), self);
        let same =
            |entry: &(u32, u32)| entry.0 == hash && text[span(ends, entry.1 as usize)] == *name;
        match table.entry(widened(hash), same, |entry| widened(entry.0)) {
            Entry::Occupied(entry) => entry.get().1,
            Entry::Vacant(entry) => {
                entry.insert((hash, ends.len() as u32));
                text.push_str(name);
                ends.push(text.len());
                ends.len() as u32 - 1
            }
        }
    }
}

impl<'a> Extend<&'a str> for Names {
    fn extend<I: IntoIterator<Item = &'a str>>(&mut self, names: I) {
        names.into_iter().for_each(|name| _ = self.intern(name));
    }
}

impl<'a> FromIterator<&'a str> for Names {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        let names = names.into_iter();
        let mut all = Self::with_capacity(names.size_hint().0);
        all.extend(names);
        all
    }
}

#[inline]
fn span(ends: &[usize], number: usize) -> std::ops::Range<usize> {
    number.checked_sub(1).map_or(0, |before| ends[before])..ends[number]
}

#[inline]
fn hash(name: &str) -> u32 {
    FixedState::default().hash_one(name) as u32
}

/// The table takes its slot from a hash's low bits, and its tag from the high ones.
#[inline]
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
