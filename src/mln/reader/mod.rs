//! Reads worlds from `.db` files and tables.

mod fact_file;
mod store;

use std::collections::BTreeSet;
use std::path::Path;

use rayon::prelude::*;

use self::store::Store;
use super::facts::World;
use super::program::Program;
use super::roles::{Role, Roles};
use super::schema::Schema;
use super::tabular::{Columns, Header, Mapping, read_rows};
use crate::error::{Error, Result};
use crate::source::{Source, is_table};

/// How to read tables.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    pub mapping: &'a Mapping,
    pub roles: &'a Roles,
    /// Whether a table must have the truth columns of its query predicates.
    pub needs_labels: bool,
}

impl<'a> Reading<'a> {
    /// `None` for a file of facts.
    fn header(self, schema: &Schema, source: &'a Source) -> Result<Option<Header<'a>>> {
        Header::find(source, self.mapping, |columns: &Columns| {
            let role =
                schema.predicates.get_index_of(&columns.predicate).map(|at| self.roles.of(at));
            role == Some(Role::Evidence) || role == Some(Role::Query) && self.needs_labels
        })
    }

    /// Refuses worlds of one table each that state different predicates: they belong together.
    fn reject_parted_tables(self, schema: &Schema, worlds: &[impl AsRef<[Source]>]) -> Result<()> {
        let mut alone = Vec::new();
        for world in worlds.iter().filter(|_| worlds.len() > 1) {
            if let [source] = world.as_ref() {
                alone.extend(
                    self.header(schema, source)?.map(|header| (source.name(), header.table)),
                );
            }
        }
        let predicates = |table| {
            BTreeSet::from_iter(self.mapping.of_table(table).map(|columns| &columns.predicate))
        };
        let Some(&[(one, _), (other, _)]) =
            alone.array_windows().find(|[one, other]| predicates(one.1) != predicates(other.1))
        else {
            return Ok(());
        };
        Err(Error::input(
            format!("this table and {other} would be separate worlds, with no fact in common"),
            format!("give their folder, or join them: with a nested list in a job, as in [[{one:?}, {other:?}]], or with --join for `evaluate`"),
        )
        .at(one))
    }
}

impl World {
    /// Joins these files, and the facts that the rules include, into one world.
    fn read(program: &Program, reading: Reading, files: &[Source]) -> Result<Self> {
        let schema = &program.schema;
        let names: Vec<&str> = files.iter().map(Source::name).collect();
        let name = if names.is_empty() { "the empty input".into() } else { names.join(" + ") };
        let mut store = Store::new(schema, name);
        program.facts.iter().try_for_each(|source| store.read_facts(source))?;
        for source in files {
            let Some(header) = reading.header(schema, source)? else {
                store
                    .read_facts(source)
                    .map_err(|error| unmapped_table(source).unwrap_or(error))?;
                continue;
            };
            let file = store.begin(source);
            store.world.has_tables = true;
            read_rows(&header, reading.mapping, schema, |predicate, constants, truth, offset| {
                store.add_row(predicate, constants, truth, file, offset)
            })?;
        }
        Ok(Self { included: store.includes.named, ..store.world })
    }

    /// Reads several worlds at once. Of several errors, it returns the first world's.
    pub fn read_all(
        program: &Program,
        reading: Reading,
        worlds: &[impl AsRef<[Source]> + Sync],
    ) -> Result<Vec<Self>> {
        reading.reject_parted_tables(&program.schema, worlds)?;
        let read: Vec<_> =
            worlds.par_iter().map(|files| Self::read(program, reading, files.as_ref())).collect();
        read.into_iter().collect()
    }
}

/// The error for a file that does not read as facts, if it is named as a table.
fn unmapped_table(source: &Source) -> Option<Error> {
    let remedy =
        "map its columns to predicates in the job file, and use a model trained by that job:
    [tables.people]
    Smokes = { arguments = [\"id\"], truth = \"smokes\" }
    Region = [\"id\", \"region\"]";
    is_table(Path::new(source.name())).then(|| {
        Error::input("this is a table, but no tables are mapped", remedy).at(source.name())
    })
}
