//! Where results go: standard output, or a file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use clap::error::ErrorKind;
use flate2::Compression;
use flate2::write::GzEncoder;
use markov_trainer::{Error, Result};

use super::arguments::usage;

/// Standard output, or a file. A file is opened at the first write, and appears when it is finished.
pub struct Sink {
    path: Option<PathBuf>,
    file: Option<Open>,
    /// Whether the reader has seen enough, as `head` does. That stops the work, but is no failure.
    closed: bool,
}

enum Open {
    Whole(Box<AtomicWriteFile>),
    Compressed(Box<GzEncoder<AtomicWriteFile>>),
    /// A device, a pipe or an open descriptor, which renaming would replace.
    Special(File),
}

impl Open {
    fn at(path: &Path) -> io::Result<Self> {
        const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
        if DESCRIPTORS.iter().any(|name| path.starts_with(name))
            || path.metadata().is_ok_and(|metadata| !metadata.is_file())
        {
            return File::options().append(true).open(path).map(Self::Special);
        }
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        // Renaming would replace a symbolic link, and leave the file that it names as it was.
        let file = AtomicWriteFile::open(path.canonicalize().unwrap_or_else(|_| path.into()))?;
        Ok(match path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            true => Self::Compressed(Box::new(GzEncoder::new(file, Compression::fast()))),
            false => Self::Whole(Box::new(file)),
        })
    }
}

impl Sink {
    /// No path, or `-`, is standard output.
    pub fn new(path: Option<&Path>) -> Self {
        let path = path.filter(|path| path.as_os_str() != "-");
        Self { path: path.map(PathBuf::from), file: None, closed: false }
    }

    fn error(&self, error: io::Error) -> Error {
        Error::writing(self.path.as_deref().unwrap_or(Path::new("standard output")), error)
    }

    pub fn write(&mut self, bytes: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
        self.try_write(bytes.as_ref()).map_err(|error| {
            self.closed = error.kind() == io::ErrorKind::BrokenPipe;
            self.error(error)
        })
    }

    fn try_write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match (&self.path, &mut self.file) {
            (None, _) => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            (_, Some(Open::Whole(file))) => file.write_all(bytes),
            (_, Some(Open::Compressed(file))) => file.write_all(bytes),
            (_, Some(Open::Special(file))) => file.write_all(bytes),
            (Some(path), None) => {
                self.file = Some(Open::at(path)?);
                self.try_write(bytes)
            }
        }
    }

    /// Puts the file in place, if the work that wrote it succeeded.
    pub fn finish(mut self, outcome: Result<()>) -> Result<()> {
        if self.closed {
            return Ok(());
        }
        outcome.and_then(|()| self.write(""))?;
        let committed = match self.file.take() {
            Some(Open::Whole(file)) => file.commit(),
            Some(Open::Compressed(file)) => file.finish().and_then(AtomicWriteFile::commit),
            _ => Ok(()),
        };
        committed.map_err(|error| self.error(error))
    }
}

pub fn write_all(path: Option<&Path>, bytes: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    let mut sink = Sink::new(path);
    let outcome = sink.write(bytes);
    sink.finish(outcome)
}

/// Exits with a usage error if one of the outputs is one of the inputs.
pub fn protect<'a>(
    outputs: impl Iterator<Item = PathBuf>,
    inputs: impl Iterator<Item = &'a PathBuf>,
) {
    let inputs: Vec<PathBuf> = inputs.filter_map(|input| input.canonicalize().ok()).collect();
    for output in outputs.filter(|output| output.as_os_str() != "-") {
        if output.canonicalize().is_ok_and(|output| inputs.contains(&output)) {
            let message = format!("{} is also an input; choose another --output", output.display());
            usage(ErrorKind::ArgumentConflict, &message);
        }
    }
}
