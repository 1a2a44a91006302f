//! A world: its constants and the facts that `.db` files and tables state about them.

use std::borrow::{Borrow, Cow};
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::path::Path;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rayon::prelude::*;

use super::program::Program;
use super::roles::{Role, Roles};
use super::rule::unsupported;
use super::schema::{Domain, Schema, intern};
use super::syntax::{Kind, Lexer, Token, is_variable};
use super::tabular::{Columns, Header, Mapping, read_rows};
use crate::error::{Error, Result};
use crate::source::{Source, is_table};

const FACT_HELP: &str = "write a fact as Name(Constant, Constant), with ! before a false one and ? before an unknown one";

/// The listed atoms of one predicate, each once.
#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    /// Their arguments, end to end.
    pub arguments: Vec<u32>,
    /// `None` for an atom listed as unknown.
    pub truths: Vec<Option<bool>>,
}

#[derive(Clone, Debug)]
pub(crate) struct World {
    /// Its files, for messages.
    pub name: String,
    /// By type.
    pub(super) domains: Vec<Domain>,
    /// By predicate.
    pub(super) facts: Vec<Facts>,
}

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
    /// Joins these files into one world.
    fn read(program: &Program, reading: Reading, files: &[Source]) -> Result<Self> {
        let schema = &program.schema;
        let predicates = schema.predicates.len();
        let names: Vec<&str> = files.iter().map(Source::name).collect();
        let world = Self {
            name: if names.is_empty() { "the empty input".into() } else { names.join(" + ") },
            domains: schema.types.values().cloned().collect(),
            facts: vec![Facts::default(); predicates],
        };
        let mut reader = Reader { schema, files, world, seen: vec![HashTable::new(); predicates] };
        for (file, source) in files.iter().enumerate() {
            match reading.header(schema, source)? {
                Some(header) => read_rows(
                    &header,
                    reading.mapping,
                    schema,
                    |predicate, constants, truth, offset| {
                        reader.add_row(predicate, constants, truth, file, offset)
                    },
                )?,
                None => {
                    reader.read(file).map_err(|error| unmapped_table(source).unwrap_or(error))?
                }
            }
        }
        Ok(reader.world)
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

    pub fn fact_count(&self) -> usize {
        self.facts.iter().map(|facts| facts.truths.len()).sum()
    }

    /// What it says of each listed atom of this predicate.
    pub fn truths(&self, predicate: usize) -> &[Option<bool>] {
        &self.facts[predicate].truths
    }

    /// As in `Friends(Anna,Bob)`.
    pub(super) fn atom_name(&self, schema: &Schema, predicate: usize, constants: &[u32]) -> String {
        let mut name = schema.predicate_name(predicate).to_string();
        for (position, (&constant, &kind)) in
            constants.iter().zip(&schema.predicates[predicate].types).enumerate()
        {
            name.push(if position == 0 { '(' } else { ',' });
            name += &self.domains[kind][constant as usize];
        }
        name + ")"
    }

    /// The facts listed as true or false, as the text of a `.db` file.
    pub fn known_facts(&self, program: &Program) -> String {
        let mut text = String::new();
        for (predicate, facts) in self.facts.iter().enumerate() {
            let tuples =
                facts.arguments.chunks_exact(program.schema.predicates[predicate].types.len());
            for (constants, truth) in tuples.zip(&facts.truths) {
                if let Some(truth) = *truth {
                    text += if truth { "" } else { "!" };
                    text += &self.atom_name(&program.schema, predicate, constants);
                    text.push('\n');
                }
            }
        }
        text
    }

    /// Adds the constants that the schema has gained since this world was read.
    pub(super) fn adopt_constants(&mut self, schema: &Schema) {
        for (domain, constants) in self.domains.iter_mut().zip(schema.types.values()) {
            constants.iter().for_each(|constant| _ = intern(domain, constant));
        }
    }
}

/// A fact's position among its predicate's, and where it was first stated.
#[derive(Clone, Copy)]
struct Sighting {
    fact: u32,
    file: u32,
    offset: usize,
}

struct Reader<'a> {
    schema: &'a Schema,
    files: &'a [Source],
    world: World,
    seen: Vec<HashTable<Sighting>>,
}

impl Reader<'_> {
    fn read(&mut self, file: usize) -> Result<()> {
        let source = &self.files[file];
        let (mut lexer, mut constants) = (Lexer::new(source), Vec::new());
        loop {
            let first = lexer.next()?;
            let (truth, name) = match (first.kind, first.text) {
                (Kind::End, _) => return Ok(()),
                // People end facts as Prolog does, and separate them as in a list.
                (Kind::LineEnd, _) | (Kind::Symbol, "." | "," | ";") => continue,
                (Kind::Symbol, "!") => (Some(false), lexer.next()?),
                (Kind::Symbol, "?") => (None, lexer.next()?),
                _ => (Some(true), first),
            };
            read_arguments(source, name, &mut lexer, &mut constants)?;
            let predicate =
                self.schema.predicate(name.text, constants.len(), || source.place(name.offset))?;
            self.add(predicate, &constants, truth, file, first.offset)?;
        }
    }

    /// A row with an empty cell states no fact, but its other ids are constants all the same.
    fn add_row(
        &mut self,
        predicate: usize,
        constants: &[Cow<str>],
        truth: Option<bool>,
        file: usize,
        offset: usize,
    ) -> Result<()> {
        if constants.iter().all(|constant| !constant.is_empty()) {
            return self.add(predicate, constants, truth, file, offset);
        }
        let typed = constants.iter().zip(&self.schema.predicates[predicate].types);
        for (constant, &kind) in typed.filter(|(constant, _)| !constant.is_empty()) {
            intern(&mut self.world.domains[kind], constant);
        }
        Ok(())
    }

    fn add(
        &mut self,
        predicate: usize,
        constants: &[impl Borrow<str>],
        truth: Option<bool>,
        file: usize,
        offset: usize,
    ) -> Result<()> {
        let Facts { arguments, truths } = &mut self.world.facts[predicate];
        for (constant, &kind) in constants.iter().zip(&self.schema.predicates[predicate].types) {
            arguments.push(intern(&mut self.world.domains[kind], constant.borrow()));
        }
        let sighting = Sighting { fact: truths.len() as u32, file: file as u32, offset };
        let tuple = |sighting: &Sighting| {
            &arguments[sighting.fact as usize * constants.len()..][..constants.len()]
        };
        let hash = |sighting: &Sighting| FixedState::default().hash_one(tuple(sighting));
        let earlier = match self.seen[predicate].entry(
            hash(&sighting),
            |other| tuple(other) == tuple(&sighting),
            hash,
        ) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                entry.insert(sighting);
                truths.push(truth);
                return Ok(());
            }
        };
        arguments.truncate(arguments.len() - constants.len());
        let before = truths[earlier.fact as usize];
        if before == truth {
            return Ok(());
        }
        let word = |truth: Option<bool>| {
            truth.map_or("unknown", |truth| if truth { "true" } else { "false" })
        };
        let atom = format!("{}({})", self.schema.predicate_name(predicate), constants.join(","));
        let there = self.files[earlier.file as usize].place(earlier.offset);
        let cause = format!(
            "contradictory evidence: {atom} is {} here, but {} at {there}",
            word(truth),
            word(before)
        );
        Err(self.files[file].place(offset).error(cause, "remove one of the two"))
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

/// Reads `(A, B)` after a predicate's name.
fn read_arguments<'a>(
    source: &Source,
    name: Token,
    lexer: &mut Lexer<'a>,
    constants: &mut Vec<&'a str>,
) -> Result<()> {
    if name.kind != Kind::Name {
        let remedy = if name.is("#") { "start a comment with `//`" } else { FACT_HELP };
        return Err(name.unexpected(source, "a fact", remedy));
    }
    let mut separator = lexer.next()?;
    if separator.is("=") {
        return Err(unsupported(
            source.place(name.offset),
            "function values or domains in a fact file",
            "state it as a fact of a predicate, or move it to the rule file",
        ));
    } else if !separator.is("(") {
        return Err(separator.unexpected(source, "`(`", FACT_HELP));
    }
    constants.clear();
    while !separator.is(")") {
        let constant = lexer.next()?;
        if !matches!(constant.kind, Kind::Name | Kind::Number | Kind::Quoted) {
            return Err(constant.unexpected(source, "a constant", FACT_HELP));
        } else if is_variable(constant.text) {
            let cause =
                format!("`{}` starts with a lower-case letter, so it is a variable", constant.text);
            return Err(source
                .place(constant.offset)
                .error(cause, "capitalise the constant, or put it in double quotes"));
        }
        constants.push(constant.text);
        separator = lexer.next()?;
        if !separator.is(",") && !separator.is(")") {
            let remedy = "separate arguments with commas, and put a constant with other characters in double quotes";
            return Err(separator.unexpected(source, "`,` or `)`", remedy));
        }
    }
    Ok(())
}
