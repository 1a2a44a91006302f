//! `#include "file"`, in rule files and in fact files.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use indexmap::IndexSet;

use crate::error::Result;
use crate::source::{Source, has_inner_extension};

/// Bounds the stack that reading takes.
const DEEPEST_INCLUDE: usize = 32;

/// The files that these rule and fact files include, at any depth, found without parsing them: a
/// sweep must know them for trials that it will not run. So it also lists a file that only a comment
/// includes, and leaves faults for the parsers to report.
pub(crate) fn included_files<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let (mut pending, mut found) = (Vec::from_iter(files.cloned()), IndexSet::new());
    while let Some(file) = pending.pop() {
        let Ok(source) = Source::read(&file) else { continue };
        for rest in source.text().split('#').skip(1) {
            let quoted =
                rest.trim_start().strip_prefix("include").and_then(|rest| rest.split('"').nth(1));
            let path = quoted.map(|name| file.parent().unwrap_or(Path::new("")).join(name));
            if let Some(path) = path.filter(|path| path.is_file())
                && found.insert(path.canonicalize().unwrap_or_else(|_| path.clone()))
            {
                pending.push(path);
            }
        }
    }
    found.into_iter().collect()
}

/// The files that one program or one world has included.
#[derive(Clone, Debug, Default)]
pub(super) struct Includes {
    /// Each is read once, however many files name it.
    seen: HashSet<PathBuf>,
    /// Those that a directive has named.
    pub named: Vec<PathBuf>,
    /// Those being read, outermost first.
    open: Vec<PathBuf>,
}

impl Includes {
    /// Notes that a file is being read, until the matching [`Self::leave`].
    pub fn enter(&mut self, source: &Source) {
        let path = Path::new(source.name());
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        self.seen.insert(path.clone());
        self.open.push(path);
    }

    pub fn leave(&mut self) {
        self.open.pop();
    }

    /// The file that the directive at `offset` names, in quotes and relative to its own file, and
    /// which must have one of these extensions. None if it has been read already.
    pub fn open(
        &mut self,
        from: &Source,
        offset: usize,
        quoted: &str,
        extensions: &[&str],
    ) -> Result<Option<Source>> {
        let fail = |cause: String, remedy: &str| from.place(offset).error(cause, remedy);
        let folder = Path::new(from.name()).parent().unwrap_or(Path::new(""));
        let path = folder.join(quoted.trim_matches('"'));
        if !extensions.iter().any(|extension| has_inner_extension(&path, extension)) {
            let cause = format!(
                "#include takes only .{} files here, and not {quoted}",
                extensions.join(" and .")
            );
            return Err(fail(
                cause,
                "code is never compiled or run: list a function's values as facts, as in `B = f(A)`",
            ));
        }
        let canonical = path.canonicalize().map_err(|error| {
            fail(
                format!("cannot read {}: {error}", path.display()),
                "check the path, which is relative to this file",
            )
        })?;
        if self.open.contains(&canonical) {
            Err(fail(
                format!("{quoted} includes itself, through this cycle"),
                "remove this #include",
            ))
        } else if self.open.len() > DEEPEST_INCLUDE {
            Err(fail(
                format!("includes nest more than {DEEPEST_INCLUDE} deep"),
                "include the files from one place",
            ))
        } else if self.seen.contains(&canonical) {
            Ok(None)
        } else {
            self.named.push(canonical);
            Source::read(path).map(Some)
        }
    }
}
