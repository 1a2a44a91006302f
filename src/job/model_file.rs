//! The model file. Every released version of its format must stay readable.
//!
//! It is [framed](super::framing) with `MARKOVTR` first, and holds a [`Stored`].

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::framing::{self, Fault};
use crate::crf::{CRFSUITE_MAGIC, StoredField};
use crate::error::{Error, Result};
use crate::mln::{Mapping, Program, Reading, Role, Roles, Targets, World};
use crate::source::{has_inner_extension, unreadable};

pub(super) const FILE_NAME: &str = "model.bin";
const MAGIC: &[u8; 8] = b"MARKOVTR";
const VERSION: u32 = 1;

/// Variants and fields are stored by position: add variants at the end, and change no field.
#[derive(Serialize, Deserialize)]
pub(super) enum Stored<'a> {
    /// A network as the first release wrote it.
    MarkovLogic {
        rules: String,
        query: Vec<String>,
    },
    #[serde(borrow)]
    Crf(Box<StoredField<'a>>),
    Network(StoredNetwork),
}

/// A Markov logic network.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct StoredNetwork {
    /// Kept as text, so that the format does not depend on how rules are compiled.
    pub rules: String,
    /// The facts that the rules include, as a `.db` file.
    pub facts: String,
    pub query: Vec<String>,
    pub hidden: Vec<String>,
    pub targets: Targets,
    pub mapping: Mapping,
}

impl StoredNetwork {
    pub fn new(
        program: &Program,
        roles: &Roles,
        mapping: &Mapping,
        weights: &[f64],
    ) -> Result<Self> {
        let names = |role| roles.names(program, role).into_iter().map(String::from).collect();
        // A world of no files has just the facts that the rules include.
        let included =
            World::read_all(program, Reading { mapping, roles, needs_labels: true }, &[[]])?;
        Ok(Self {
            rules: program.with_weights(weights),
            facts: included[0].to_text(program, true),
            query: names(Role::Query),
            hidden: names(Role::Hidden),
            targets: roles.targets,
            mapping: mapping.clone(),
        })
    }
}

pub(super) fn encode(model: &Stored) -> Vec<u8> {
    framing::encode(MAGIC, VERSION, model)
}

pub(super) fn damaged(name: &str) -> Error {
    Error::input("this model file is cut short or damaged", "copy it again, or train again")
        .at(name)
}

/// The name and the bytes of a model file, or of the one in a run folder.
pub(super) fn read(path: &Path) -> Result<(String, Vec<u8>)> {
    let file = if path.is_dir() { path.join(FILE_NAME) } else { path.into() };
    if path.is_dir() && !file.exists() {
        let cause = format!("this folder has no {FILE_NAME}");
        return Err(Error::input(cause, "give the folder that training named as its results")
            .at(path.display()));
    }
    let name = file.display().to_string();
    let bytes = std::fs::read(&file).map_err(|error| unreadable(&name, &error))?;
    Ok((name, bytes))
}

/// `name` is the file's, for errors.
pub(super) fn decode<'a>(bytes: &'a [u8], name: &str) -> Result<Stored<'a>> {
    framing::decode(MAGIC, VERSION, bytes).map_err(|fault| match fault {
        Fault::Damaged => damaged(name),
        Fault::Foreign if is_crfsuite(bytes) => {
            Error::input("this is a CRFsuite model", "give a Markov logic network").at(name)
        }
        Fault::Foreign => {
            let remedy = format!(
                "give a run folder, its {FILE_NAME}, a CRFsuite model, or a weighted rule file that ends in .mln"
            );
            Error::input("this is not a model file, or it is damaged", remedy).at(name)
        }
        Fault::Newer(version) => {
            let cause =
                format!("this model has format {version}, and this program reads up to {VERSION}");
            Error::input(cause, "upgrade markov-trainer").at(name)
        }
    })
}

pub(super) fn is_crfsuite(bytes: &[u8]) -> bool {
    bytes.starts_with(CRFSUITE_MAGIC)
}

/// A CRFsuite model may have any name. A pipe is not looked into, since that would consume it.
fn is_file_of(path: &Path, extensions: &[&str]) -> bool {
    let holds_crfsuite = || {
        let mut start = [0; CRFSUITE_MAGIC.len() + 4];
        let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
        // Text that starts like a model goes on with other bytes than its own size.
        let size = path.metadata().map_or(0, |metadata| metadata.len() as u32);
        read.is_ok() && is_crfsuite(&start) && start.ends_with(&size.to_le_bytes())
    };
    !path.is_dir()
        && extensions.iter().any(|extension| has_inner_extension(path, extension))
        && !(path.is_file() && holds_crfsuite())
}

/// Whether a path that may hold weights is a rule file, and so no model file.
pub(super) fn is_rule_file(path: &Path) -> bool {
    path == Path::new("-") || is_file_of(path, &["mln"])
}

/// Whether it is a table of weights.
pub(super) fn is_table(path: &Path) -> bool {
    is_file_of(path, &["csv", "tsv", "txt"])
}
