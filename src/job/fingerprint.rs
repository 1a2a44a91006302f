//! What a job's result depends on, so that stored work is used again only by the job that made it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::settings::{Family, Job};
use super::{mapping, saved_job};
use crate::error::Result;
use crate::source::unreadable;

/// The keys whose values are paths. Their files count, and where those lie does not.
const PATH_KEYS: [&str; 6] =
    ["model.rules", "model.template", "data.train", "data.validation", "data.test", "train.init"];
/// The keys that decide when a run pauses, and not where it ends.
const TIME_KEYS: [&str; 2] = ["train.max_seconds", "train.checkpoint_seconds"];
/// The role of a file that another file names.
const INCLUDED: &str = "#include";

/// A job's settings, and the lengths and checksums of its input files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    /// Each key, with its value as a job file writes it.
    settings: Vec<(String, String)>,
    files: Vec<Input>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Input {
    /// The key that names it.
    role: String,
    /// Which of that key's worlds it belongs to.
    group: usize,
    /// Without its folder.
    name: String,
    /// Its length and CRC-32. A stream has none, since to read it is to use it up.
    contents: Option<(u64, u32)>,
}

impl Fingerprint {
    pub fn new(job: &Job) -> Result<Self> {
        let is_crf = matches!(job.family, Family::Crf(_));
        let model = (if is_crf { "model.template" } else { "model.rules" }, job.model_files());
        let mut groups = vec![(model.0, 0, model.1), ("train.init", 0, &job.init[..])];
        for (role, worlds) in [
            ("data.train", &job.train),
            ("data.validation", &job.validation),
            ("data.test", &job.test),
        ] {
            groups
                .extend(worlds.iter().enumerate().map(|(group, files)| (role, group, &files[..])));
        }
        Ok(Self { settings: settings(job), files: read(&groups)? })
    }

    /// That of another job with the same files, which are not read again.
    pub fn with_settings_of(&self, job: &Job) -> Self {
        Self { settings: settings(job), files: self.files.clone() }
    }

    /// With one more thing that the result depends on.
    pub fn with_setting(mut self, key: &str, value: String) -> Self {
        self.settings.push((key.into(), value));
        self
    }

    /// With files that the job's own files name, too.
    pub fn with_files(mut self, paths: &[PathBuf]) -> Result<Self> {
        self.files.extend(read(&[(INCLUDED, 0, paths)])?);
        Ok(self)
    }

    /// How this differs from an earlier one, as phrases. If there are none, the two match.
    pub fn changes(&self, earlier: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        for key in distinct(self.settings.iter().chain(&earlier.settings).map(|(key, _)| key)) {
            let (before, now) = (earlier.setting(key), self.setting(key));
            changes.extend((before != now).then(|| format!("{key} was {before} and is now {now}")));
        }
        for role in distinct(self.files.iter().chain(&earlier.files).map(|file| &file.role)) {
            let (before, now) = (earlier.files_of(role), self.files_of(role));
            let (listed_before, listed_now) = (listing(&before), listing(&now));
            if listed_before != listed_now {
                changes.push(format!("{role} was {listed_before} and is now {listed_now}"));
                continue;
            }
            for (before, now) in before.iter().zip(now) {
                if now.contents.is_none() || before.contents.is_none() {
                    changes.push(format!("{role} is read from a stream, which cannot be compared"));
                } else if now.contents != before.contents {
                    changes.push(format!("{} has changed", now.name));
                }
            }
        }
        changes
    }

    fn setting(&self, key: &str) -> &str {
        self.settings.iter().find(|(other, _)| other == key).map_or("not set", |(_, value)| value)
    }

    fn files_of(&self, role: &str) -> Vec<&Input> {
        self.files.iter().filter(|file| file.role == role).collect()
    }
}

fn settings(job: &Job) -> Vec<(String, String)> {
    let (mut query, mut tables) = (job.named_query(), None);
    if let Family::MarkovLogic(settings) = &job.family {
        tables = Some(mapping::to_toml(&settings.mapping)).filter(|text| !text.is_empty());
    }
    query.sort_unstable();
    let mut settings = vec![("seed".into(), job.inference.seed.to_string())];
    for (section, entries) in saved_job::sections(job, &query, Path::to_path_buf) {
        let named = entries.iter().map(|(key, value)| (format!("{section}.{key}"), value));
        let plain =
            named.filter(|(key, _)| !PATH_KEYS.iter().chain(&TIME_KEYS).any(|other| other == key));
        settings.extend(plain.map(|(key, value)| (key, value.to_string())));
    }
    settings.extend(tables.map(|text| ("tables".into(), text.trim().replace('\n', " "))));
    settings
}

fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> indexmap::IndexSet<&'a String> {
    names.collect()
}

/// As in `a.db + b.db, c.db`, where the first two are one world.
fn listing(files: &[&Input]) -> String {
    let world = |files: &[&Input]| Vec::from_iter(files.iter().map(|file| &*file.name)).join(" + ");
    let worlds = Vec::from_iter(files.chunk_by(|left, right| left.group == right.group).map(world));
    if worlds.is_empty() { "not set".into() } else { worlds.join(", ") }
}

/// Each group is a role, the group's number in that role, and its files.
fn read(groups: &[(&str, usize, &[PathBuf])]) -> Result<Vec<Input>> {
    let files = groups.par_iter().flat_map(|&(role, group, paths)| {
        paths.par_iter().map(move |path| {
            let contents =
                contents(path).map_err(|error| unreadable(&path.display().to_string(), &error))?;
            let name = path.file_name().unwrap_or_default().to_string_lossy().into();
            Ok(Input { role: role.into(), group, name, contents })
        })
    });
    // In order, so that the error reported is always the first.
    files.collect::<Vec<_>>().into_iter().collect()
}

fn contents(path: &Path) -> io::Result<Option<(u64, u32)>> {
    if path == Path::new("-") {
        return Ok(None);
    } else if fs::metadata(path)?.is_dir() {
        // A run folder stands for the model in it.
        let model = path.join(super::model_file::FILE_NAME);
        return if model.is_file() { contents(&model) } else { Ok(None) };
    } else if !path.is_file() {
        return Ok(None);
    }
    let mut reader = BufReader::with_capacity(1 << 18, File::open(path)?);
    let (mut length, mut hasher) = (0, crc32fast::Hasher::new());
    while let bytes @ [_, ..] = reader.fill_buf()? {
        let count = bytes.len();
        hasher.update(bytes);
        reader.consume(count);
        length += count as u64;
    }
    Ok(Some((length, hasher.finalize())))
}

#[cfg(test)]
mod tests {
    use super::*;

    const JOB: &str =
        "model = { kind = \"mln\", rules = \"rules.mln\" }\ndata.train = [\"a.db\", \"b.db\"]";

    fn of(facts: &str, overrides: &[&str]) -> Fingerprint {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in
            [("job.toml", JOB), ("rules.mln", "P(x)"), ("a.db", facts), ("b.db", "")]
        {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let here = folder.path().display().to_string();
        let overrides = Vec::from_iter(overrides.iter().map(|text| text.replace("HERE", &here)));
        Fingerprint::new(&Job::load(folder.path().join("job.toml"), &overrides).unwrap()).unwrap()
    }

    #[test]
    fn changes_are_named_and_a_moved_folder_is_none() {
        let changes = |facts, overrides| of(facts, overrides).changes(&of("P(A)", &[]));
        assert_eq!(changes("P(A)", &["output=elsewhere", "train.l2=1"]), [""; 0]);
        assert_eq!(
            changes("P(B)", &["train.l2=0.5"]),
            ["train.l2 was 1.0 and is now 0.5", "a.db has changed"]
        );
        assert_eq!(
            changes("P(A)", &["data.train=[['HERE/a.db', 'HERE/b.db']]"]),
            ["data.train was a.db, b.db and is now a.db + b.db"]
        );
    }

    #[test]
    fn standard_input_never_matches() {
        let piped = of("", &["data.train=-"]);
        assert_eq!(piped.changes(&piped).len(), 1);
    }
}
