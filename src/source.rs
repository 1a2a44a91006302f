//! Input text, and places in it that errors can point at.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use memchr::{memchr, memchr_iter};
use unicode_normalization::UnicodeNormalization;

use crate::error::{Error, Result};
use crate::memory;

/// How many characters of a long line an error shows on each side of its column.
const EXCERPT_REACH: usize = 70;
/// Text that is held at once may take one of this many parts of memory. What is made of it needs the rest.
const MEMORY_PARTS: u64 = 4;
/// The mark that starts some files, and that joining two of them leaves at the start of a line.
pub(crate) const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The text of one input, with the name that messages call it by. Clones share the text.
#[derive(Clone, Debug)]
pub struct Source(Arc<(String, String)>);

impl Source {
    /// Text held in memory.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self(Arc::new((name.into(), text.into())))
    }

    /// Reads a UTF-8 file, or UTF-16 with a byte-order mark. A name ending in `.gz` is
    /// decompressed, and `-` is standard input.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (name, mut reader) = open(path.as_ref())?;
        let mut bytes = Vec::new();
        while !read_more(&name, &mut reader, &mut bytes, 1 << 13)? {
            if bytes.len() > longest_text() {
                return Err(too_long("this file", "split it into several worlds").at(name));
            }
        }
        as_text(&name, 0, &bytes)?;
        bytes.shrink_to_fit();
        let text = String::from_utf8(bytes).expect("it has been checked");
        Ok(Self::new(name, text))
    }

    /// The files that paths to Markov logic data stand for. A folder stands for the tables and
    /// `.db` files directly in it, in order of name.
    pub fn files_at(paths: &[impl AsRef<Path>]) -> Result<Vec<PathBuf>> {
        let lists = paths.iter().map(|path| Self::data_files(path.as_ref()));
        Ok(lists.collect::<Result<Vec<_>>>()?.concat())
    }

    fn data_files(path: &Path) -> Result<Vec<PathBuf>> {
        if !path.is_dir() {
            return Ok(vec![path.into()]);
        }
        let name = path.display().to_string();
        let mut files: Vec<PathBuf> = (path.read_dir())
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .map_err(|error| unreadable(&name, &error))?;
        files.retain(|file| {
            // Spreadsheets and file managers leave files of their own beside the user's.
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let is_data = is_table(file) || has_inner_extension(file, "db");
            is_data && !file.is_dir() && !name.starts_with(['.', '~'])
        });
        if files.is_empty() {
            let cause = "this folder holds no .csv, .tsv or .db file";
            return Err(
                Error::input(cause, "put the data directly in it, or name the files").at(name)
            );
        }
        files.sort();
        Ok(files)
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.0
    }

    pub(crate) fn text(&self) -> &str {
        &self.0.1
    }

    pub(crate) fn place(&self, offset: usize) -> Place {
        Place { source: self.clone(), offset: self.text().floor_char_boundary(offset) }
    }
}

/// An input's name, and a stream of the text that [`Source::read`] would hold. UTF-8 passes through
/// unchecked, so the caller validates it.
pub(crate) fn open(path: &Path) -> Result<(String, Box<dyn Read + Send>)> {
    let standard_input = path == Path::new("-");
    let name = if standard_input { "<stdin>".into() } else { path.display().to_string() };
    let file = || File::open(path).map_err(|error| unreadable(&name, &error));
    let bytes: Box<dyn Read + Send> = if standard_input {
        Box::new(io::stdin())
    } else if has_extension(path, "gz") {
        Box::new(MultiGzDecoder::new(file()?))
    } else {
        Box::new(file()?)
    };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok((name, Box::new(text)))
}

/// Doubles `buffer`, by `least` bytes or more, but only to just past [`longest_text`]. Returns whether
/// the input has ended.
pub(crate) fn read_more(
    name: &str,
    reader: &mut impl Read,
    buffer: &mut Vec<u8>,
    least: usize,
) -> Result<bool> {
    let wanted = buffer.len().min(longest_text().saturating_sub(buffer.len())).max(least);
    buffer.reserve_exact(wanted);
    let read = reader.take(wanted as u64).read_to_end(buffer);
    Ok(read.map_err(|error| unreadable(name, &error))? < wanted)
}

/// The most bytes of text that a reader may hold at once, after decompression.
pub(crate) fn longest_text() -> usize {
    usize::try_from(memory::limit() / MEMORY_PARTS).unwrap_or(usize::MAX)
}

/// The error for a `thing` that is longer than [`longest_text`].
pub(crate) fn too_long(thing: &str, remedy: &str) -> Error {
    let megabytes = longest_text() / 1_000_000;
    Error::input(
        format!("{thing} is longer than the {megabytes} MB of text that there is memory for"),
        format!("check that it is the file you meant; {remedy}, or allow the job more memory"),
    )
}

/// Bytes that follow this many lines of a file, if they are UTF-8 and hold no zero.
pub(crate) fn as_text<'a>(name: &str, lines_before: usize, bytes: &'a [u8]) -> Result<&'a str> {
    let fault = match (str::from_utf8(bytes), memchr(0, bytes)) {
        (Ok(text), None) => return Ok(text),
        (Err(error), _) => error.valid_up_to(),
        (_, Some(zero)) => zero,
    };
    let line = lines_before + line_breaks(&bytes[..fault]) + 1;
    Err(Error::input(
        "this is not UTF-8 text",
        "save the file as UTF-8; a compressed file's name must end in .gz",
    )
    .at(format!("{name}:{line}")))
}

/// A text that is equal for names that differ only in letter case or in how their characters are
/// encoded: `é` as one code point or two, and full-width letters.
pub(crate) fn folded(name: &str) -> String {
    if name.is_ascii() {
        name.to_lowercase()
    } else {
        String::from_iter(name.nfkc()).to_lowercase()
    }
}

/// Where a slice of `text` starts in it.
pub(crate) fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// How many lines end in this text, with LF, CRLF or a lone CR.
pub(crate) fn line_breaks(text: &[u8]) -> usize {
    let lone = |&at: &usize| text.get(at + 1) != Some(&b'\n');
    memchr_iter(b'\n', text).count() + memchr_iter(b'\r', text).filter(lone).count()
}

/// Whether a path has this extension, before any `.gz`.
pub(crate) fn has_inner_extension(path: &Path, extension: &str) -> bool {
    let unpacked = path.file_stem().filter(|_| has_extension(path, "gz"));
    has_extension(unpacked.map_or(path, Path::new), extension)
}

/// Whether a path's extension says that it is a table.
pub(crate) fn is_table(path: &Path) -> bool {
    has_inner_extension(path, "csv") || has_inner_extension(path, "tsv")
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

pub(crate) fn unreadable(name: &str, error: &io::Error) -> Error {
    let remedy = match error.kind() {
        io::ErrorKind::NotFound => {
            "check the path, which is relative to the job file if one gives it"
        }
        _ => "check that this is a whole, readable file",
    };
    Error::input(format!("cannot read: {error}"), remedy).at(name)
}

/// A byte offset in a source, printed as `file:line`. Lines are counted only when printed.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    source: Source,
    offset: usize,
}

impl Place {
    /// An input error that shows this place's line.
    pub fn error(&self, cause: impl Into<String>, remedy: impl Into<String>) -> Error {
        let (before, after) = self.source.text().split_at(self.offset);
        let before = before.rsplit(['\n', '\r']).next().unwrap_or_default();
        let after = after.split(['\n', '\r']).next().unwrap_or_default();
        let column = before.chars().count();
        let skipped = column.saturating_sub(EXCERPT_REACH);
        let line: String = (before.chars().skip(skipped))
            .chain(after.chars().take(EXCERPT_REACH))
            .map(|character| if character.is_control() { ' ' } else { character })
            .collect();
        let indent = " ".repeat(column - skipped);
        Error::input(cause, remedy)
            .at(format!("{self}:{}", column + 1))
            .showing(format!("    {line}\n    {indent}^"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let breaks = line_breaks(&self.source.text().as_bytes()[..self.offset]);
        write!(formatter, "{}:{}", self.source.name(), breaks + 1)
    }
}
