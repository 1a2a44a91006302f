//! The run folder: checked before the work, and written all at once after it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use super::model_file;
use crate::error::{Error, Result};

/// The facts that a rule file includes, which `learned.mln` then includes from here.
pub(super) const INCLUDED_FACTS: &str = "included.db";
/// All that a run may write.
pub(super) const RUN_FILES: [&str; 7] = [
    model_file::FILE_NAME,
    "weights.csv",
    "learned.mln",
    INCLUDED_FACTS,
    "history.csv",
    "job.toml",
    "summary.json",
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

/// Creates the folder, and tries writing there.
pub(super) fn prepare(folder: &Path) -> Result<()> {
    let trial = fs::create_dir_all(folder)
        .and_then(|()| AtomicWriteFile::open(folder.join(RUN_FILES[0]))?.discard());
    trial.map_err(|error| {
        Error::input(
            format!("cannot write in this folder: {error}"),
            "choose another folder with --output",
        )
        .at(folder.display())
    })
}

/// Writes every file in full under a temporary name, and only then renames them, in order. So a
/// failure or a full disk leaves the earlier files as they were, and no file is ever half written.
pub(super) fn write(folder: &Path, files: &[(&str, Vec<u8>)]) -> Result<()> {
    let stage = |(name, bytes): &(&str, Vec<u8>)| {
        let path = folder.join(name);
        let staged = AtomicWriteFile::open(&path).and_then(|mut file| {
            file.write_all(bytes)?;
            file.sync_all()?;
            Ok(file)
        });
        staged.map_err(|error| Error::writing(&path, error)).map(|file| (file, path))
    };
    let staged: Vec<_> = files.iter().map(stage).collect::<Result<_>>()?;
    staged
        .into_iter()
        .try_for_each(|(file, path)| file.commit().map_err(|error| Error::writing(&path, error)))
}
