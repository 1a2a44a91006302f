//! Where results go: standard output, or a file that appears whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use clap::error::ErrorKind;
use markov_trainer::{Error, Result};

use super::arguments::usage;

/// A reader that has seen enough, as `head` does, is no failure.
pub fn print(text: &str) -> Result<()> {
    let mut output = io::stdout().lock();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::writing(Path::new("standard output"), error))
        }
        _ => Ok(()),
    }
}

pub fn save(path: &Path, text: &str) -> Result<()> {
    let write = || {
        // Renaming over a device or a pipe would replace it.
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return fs::write(path, text);
        }
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut file = AtomicWriteFile::open(path)?;
        file.write_all(text.as_bytes())?;
        file.commit()
    };
    write().map_err(|error| Error::writing(path, error))
}

/// Exits with a usage error if one of the outputs is one of the inputs.
pub fn protect<'a>(
    outputs: impl Iterator<Item = PathBuf>,
    inputs: impl Iterator<Item = &'a PathBuf>,
) {
    let inputs: Vec<PathBuf> = inputs.filter_map(|input| input.canonicalize().ok()).collect();
    for output in outputs {
        if output.canonicalize().is_ok_and(|output| inputs.contains(&output)) {
            let message = format!("{} is also an input; choose another --output", output.display());
            usage(ErrorKind::ArgumentConflict, &message);
        }
    }
}
