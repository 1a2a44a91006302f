//! The run folder: checked before the work, and written all at once after it.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use super::{checkpoint, file_names, model_file};
use crate::error::{Error, Result};

/// Results that a different job left are moved to a numbered folder in this one.
const EARLIER: &str = "earlier";
const LOCK: &str = ".lock";
/// All that a run may write.
pub(super) const RUN_FILES: [&str; 9] = [
    model_file::FILE_NAME,
    file_names::WEIGHTS,
    file_names::RULES,
    file_names::INCLUDED_FACTS,
    file_names::HISTORY,
    file_names::JOB,
    file_names::PAGE,
    file_names::SUMMARY,
    checkpoint::FILE_NAME,
];

/// Fails if writing these files into `folder` would replace an input. It changes nothing.
pub(super) fn protect_inputs<'a>(
    folder: &Path,
    names: &[&str],
    inputs: impl Iterator<Item = &'a PathBuf>,
) -> Result<()> {
    let existing = names.iter().map(|name| folder.join(name)).chain([folder.into()]);
    let outputs: Vec<PathBuf> = existing.filter_map(|path| path.canonicalize().ok()).collect();
    for input in inputs {
        if input.canonicalize().is_ok_and(|input| outputs.contains(&input)) {
            let cause = format!(
                "writing the results here would replace {}, which this job reads",
                input.display()
            );
            return Err(
                Error::input(cause, "choose another folder with --output").at(folder.display())
            );
        }
    }
    Ok(())
}

fn unwritable(folder: &Path, error: std::io::Error) -> Error {
    Error::input(
        format!("cannot write in this folder: {error}"),
        "choose another folder with --output",
    )
    .at(folder.display())
}

/// Creates the folder, and tries writing there.
pub(super) fn prepare(folder: &Path) -> Result<()> {
    let trial = fs::create_dir_all(folder)
        .and_then(|()| AtomicWriteFile::open(folder.join(LOCK))?.discard());
    trial.map_err(|error| unwritable(folder, error))
}

/// Keeps other runs out of a folder. The system ends it with the process, however that ends.
pub(super) struct Lock(File);

impl Drop for Lock {
    /// Closing is not enough: a child that another thread is starting shares the file for a moment.
    fn drop(&mut self) {
        _ = self.0.unlock();
    }
}

pub(super) fn lock(folder: &Path) -> Result<Lock> {
    let file = File::options()
        .create(true)
        .append(true)
        .open(folder.join(LOCK))
        .map_err(|error| unwritable(folder, error))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            let remedy = "wait for it to end, or choose another folder with --output";
            Err(Error::input("another run is using this folder", remedy).at(folder.display()))
        }
        // Some cluster file systems have no locks, and runs must still work there.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(Lock(file)),
    }
}

pub(super) fn has_results(folder: &Path) -> bool {
    [model_file::FILE_NAME, file_names::SUMMARY].iter().any(|name| folder.join(name).exists())
}

/// Removes the temporary files of a run that was killed while it wrote. The lock must be held.
pub(super) fn remove_leftovers(folder: &Path) {
    let is_leftover = |name: &str| {
        let parts = name.strip_prefix('.').and_then(|name| name.rsplit_once('.'));
        parts.is_some_and(|(whole, suffix)| RUN_FILES.contains(&whole) && suffix.len() == 6)
    };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(is_leftover) {
            _ = fs::remove_file(entry.path());
        }
    }
}

/// Moves a run's files to a new folder inside this one, and returns that.
pub(super) fn set_aside(folder: &Path, names: &[&str]) -> Result<PathBuf> {
    let homes = (1..).map(|number: u64| folder.join(EARLIER).join(number.to_string()));
    let home = homes.into_iter().find(|home| !home.exists()).unwrap_or_default();
    fs::create_dir_all(&home).map_err(|error| Error::writing(&home, error))?;
    for name in names.iter().rev().filter(|name| folder.join(name).exists()) {
        fs::rename(folder.join(name), home.join(name))
            .map_err(|error| Error::writing(&home, error))?;
    }
    Ok(home)
}

/// Writes every file in full under a temporary name, and only then renames them, in order. So a
/// failure or a full disk leaves the earlier files as they were, and no file is ever half written.
/// Neighbouring entries of one name are the pieces of one file.
pub(super) fn write(folder: &Path, files: &[(&str, Vec<u8>)]) -> Result<()> {
    let stage = |pieces: &[(&str, Vec<u8>)]| {
        let path = folder.join(pieces[0].0);
        let staged = AtomicWriteFile::open(&path).and_then(|mut file| {
            pieces.iter().try_for_each(|(_, bytes)| file.write_all(bytes))?;
            file.sync_all()?;
            Ok(file)
        });
        staged.map_err(|error| Error::writing(&path, error)).map(|file| (file, path))
    };
    let staged: Vec<_> =
        files.chunk_by(|one, other| one.0 == other.0).map(stage).collect::<Result<_>>()?;
    staged
        .into_iter()
        .try_for_each(|(file, path)| file.commit().map_err(|error| Error::writing(&path, error)))
}
