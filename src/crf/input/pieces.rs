//! A file as a stream of pieces, cut between instances and worked on in parallel.

use std::io::Read;
use std::mem;
use std::ops::Range;
use std::path::Path;

use memchr::{memchr2, memrchr, memrchr_iter};
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::source::{
    BYTE_ORDER_MARK, Source, as_text, line_breaks, longest_text, offset_in, open, read_more,
    too_long,
};

/// More threads than this would only wait for the one that reads.
const MOST_PIECES_AT_ONCE: usize = 16;

/// Whole lines of a file.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    file: &'a str,
    lines_before: usize,
    pub text: &'a str,
    pub is_first: bool,
}

impl<'a> Piece<'a> {
    fn new(file: &'a str, lines_before: usize, bytes: &'a [u8], is_first: bool) -> Result<Self> {
        Ok(Self { file, lines_before, text: as_text(file, lines_before, bytes)?, is_first })
    }

    /// Without their endings, which may be LF, CRLF or CR.
    pub fn lines(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let mut rest = self.text;
        std::iter::from_fn(move || {
            let end = memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
            let line = (!rest.is_empty()).then(|| without_mark(&rest[..end]));
            rest = &rest[end + ending(&rest[end..]).len()..];
            line
        })
    }

    /// Where `part`, a slice of the text, lies in it.
    pub fn span(&self, part: &str) -> Range<usize> {
        let start = offset_in(self.text, part);
        start..start + part.len()
    }

    /// `file:line` for a slice of the text.
    pub fn place(&self, part: &str) -> String {
        let breaks = line_breaks(&self.text.as_bytes()[..self.span(part).start]);
        format!("{}:{}", self.file, self.lines_before + breaks + 1)
    }

    /// An input error that points at a slice of the text.
    pub fn error(&self, part: &str, cause: impl Into<String>, remedy: impl Into<String>) -> Error {
        let place = Source::new(self.file, self.text).place(self.span(part).start);
        place.error(cause, remedy).at(self.place(part))
    }
}

/// Without the byte-order mark that joining two files leaves. One that is a word by itself stays.
fn without_mark(line: &str) -> &str {
    line.strip_prefix(BYTE_ORDER_MARK).filter(|rest| !rest.starts_with([' ', '\t'])).unwrap_or(line)
}

/// The line ending that the text starts with, if any.
pub(super) fn ending(text: &str) -> &'static str {
    match text.as_bytes() {
        [b'\r', b'\n', ..] => "\r\n",
        [b'\n', ..] => "\n",
        [b'\r', ..] => "\r",
        _ => "",
    }
}

pub(super) fn is_blank(line: &str) -> bool {
    line.trim_start().is_empty()
}

pub(super) fn after_last_line(bytes: &[u8]) -> Option<usize> {
    memrchr(b'\n', bytes).map(|end| end + 1)
}

pub(super) fn after_last_blank_line(bytes: &[u8]) -> Option<usize> {
    let ends = memrchr_iter(b'\n', bytes);
    let mut lines = ends.clone().skip(1).zip(ends);
    lines.find(|&(start, end)| bytes[start..end].trim_ascii().is_empty()).map(|(_, end)| end + 1)
}

/// The part of a file that has not been handed out yet.
pub(super) struct Pieces {
    file: String,
    reader: Box<dyn Read + Send>,
    size: usize,
    buffer: Vec<u8>,
    ended: bool,
    lines_before: usize,
    count: usize,
}

/// A piece before its text is validated.
struct Cut {
    bytes: Vec<u8>,
    lines_before: usize,
    is_first: bool,
}

impl Pieces {
    pub fn open(path: &Path, size: usize) -> Result<Self> {
        let (file, reader) = open(path)?;
        Ok(Self { file, reader, size, buffer: Vec::new(), ended: false, lines_before: 0, count: 0 })
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    /// The file's start, left unconsumed: at least this many lines that are not blank, if it has them.
    pub fn head(&mut self, lines: usize) -> Result<Piece<'_>> {
        let end = loop {
            self.read_more()?;
            if self.ended {
                break self.buffer.len();
            }
            let end = after_last_line(&self.buffer).unwrap_or(0);
            let whole = self.buffer[..end].split(|&byte| byte == b'\n');
            if whole.filter(|line| !line.trim_ascii().is_empty()).nth(lines).is_some() {
                break end;
            }
        };
        Piece::new(&self.file, self.lines_before, &self.buffer[..end], true)
    }

    /// Removes the first bytes of what has been read.
    pub fn take(&mut self, length: usize) -> Vec<u8> {
        let rest = self.buffer.split_off(length);
        self.lines_before += line_breaks(&self.buffer);
        mem::replace(&mut self.buffer, rest)
    }

    /// Doubling keeps the search for a cut linear when an instance is longer than a piece.
    fn read_more(&mut self) -> Result<()> {
        if self.buffer.len() > longest_text() {
            let remedy = "end each sequence as its format asks, with a blank line or a new line";
            let line = self.lines_before + 1;
            return Err(too_long("the instance that starts here", remedy)
                .at(format!("{}:{line}", self.file)));
        } else if !self.ended {
            self.ended = read_more(&self.file, &mut self.reader, &mut self.buffer, self.size)?;
        }
        Ok(())
    }

    fn next(&mut self, boundary: &impl Fn(&[u8]) -> Option<usize>) -> Result<Option<Cut>> {
        let length = loop {
            self.read_more()?;
            if self.ended {
                break self.buffer.len();
            }
            if let Some(length) = boundary(&self.buffer) {
                break length;
            }
        };
        let (lines_before, is_first) = (self.lines_before, self.count == 0);
        self.count += 1;
        Ok((length > 0 || is_first).then(|| Cut {
            bytes: self.take(length),
            lines_before,
            is_first,
        }))
    }

    /// Calls `work` on every piece, and `gather` on the results in order. `boundary` finds a place,
    /// above zero, at which the start of the remaining text may be cut off.
    ///
    /// Each round reads one batch, works on the one before and gathers the one before that. No
    /// stage waits on another, so one thread is enough, and memory holds three batches at most.
    /// Errors travel in line with the pieces, so the file's first is the one reported.
    pub fn process<T: Send>(
        mut self,
        boundary: impl Fn(&[u8]) -> Option<usize> + Sync,
        work: impl Fn(Piece) -> Result<T> + Sync,
        mut gather: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let file = self.file.clone();
        let batch = rayon::current_num_threads().min(MOST_PIECES_AT_ONCE);
        let work = |cut: Result<Cut>| {
            let cut = cut?;
            work(Piece::new(&file, cut.lines_before, &cut.bytes, cut.is_first)?)
        };
        let (mut waiting, mut finished) = (Vec::new(), Vec::<Result<T>>::new());
        loop {
            let read = || (0..batch).map_while(|_| self.next(&boundary).transpose()).collect();
            let gather = || finished.into_iter().try_for_each(|result| gather(result?));
            let work = || waiting.into_par_iter().map(&work).collect();
            let gathered;
            (waiting, (gathered, finished)) = rayon::join(read, || rayon::join(gather, work));
            gathered?;
            if waiting.is_empty() && finished.is_empty() {
                return Ok(());
            }
        }
    }
}
