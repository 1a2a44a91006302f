//! Reads worlds from `.db` files and tables.

use std::borrow::{Borrow, Cow};
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::path::Path;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rayon::prelude::*;

use super::facts::{Facts, World};
use super::include::Includes;
use super::program::Program;
use super::roles::{Role, Roles};
use super::schema::{Schema, intern};
use super::syntax::{Kind, Lexer, Token, is_variable};
use super::tabular::{Columns, Header, Mapping, read_rows};
use crate::error::{Error, Result};
use crate::source::{Source, is_table};

const FACT_HELP: &str = "write a fact as Name(Constant, Constant), with ! before a false one and ? before an unknown one";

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
        let predicates = schema.predicates.len();
        let names: Vec<&str> = files.iter().map(Source::name).collect();
        let world = Self {
            name: if names.is_empty() { "the empty input".into() } else { names.join(" + ") },
            domains: schema.types.values().cloned().collect(),
            facts: vec![Facts::default(); predicates],
            included: Vec::new(),
        };
        let seen = vec![HashTable::new(); predicates];
        let mut reader =
            Reader { schema, files: Vec::new(), includes: Includes::default(), world, seen };
        program.facts.iter().try_for_each(|source| reader.read(source))?;
        for source in files {
            let Some(header) = reading.header(schema, source)? else {
                reader.read(source).map_err(|error| unmapped_table(source).unwrap_or(error))?;
                continue;
            };
            let file = reader.files.len();
            reader.files.push(source.clone());
            read_rows(&header, reading.mapping, schema, |predicate, constants, truth, offset| {
                reader.add_row(predicate, constants, truth, file, offset)
            })?;
        }
        Ok(Self { included: reader.includes.named, ..reader.world })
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

/// A fact's position among its predicate's, and where it was first stated.
#[derive(Clone, Copy)]
struct Sighting {
    fact: u32,
    file: u32,
    offset: usize,
}

struct Reader<'a> {
    schema: &'a Schema,
    files: Vec<Source>,
    includes: Includes,
    world: World,
    seen: Vec<HashTable<Sighting>>,
}

impl Reader<'_> {
    fn read(&mut self, source: &Source) -> Result<()> {
        let file = self.files.len();
        self.files.push(source.clone());
        self.includes.enter(source);
        let (mut lexer, mut constants) = (Lexer::new(source), Vec::new());
        loop {
            let first = lexer.next()?;
            let (truth, name) = match (first.kind, first.text) {
                (Kind::End, _) => break,
                // People end facts as Prolog does, and separate them as in a list.
                (Kind::LineEnd, _) | (Kind::Symbol, "." | "," | ";") => continue,
                (Kind::Symbol, "#") => {
                    self.include(source, first, &mut lexer)?;
                    continue;
                }
                (Kind::Symbol, "!") => (Some(false), lexer.next()?),
                (Kind::Symbol, "?") => (None, lexer.next()?),
                (Kind::Symbol, _) => return Err(first.unexpected(source, "a fact", FACT_HELP)),
                _ => (Some(true), first),
            };
            let next = lexer.next()?;
            let predicate = if next.is("=") && truth == Some(true) {
                let function = lexer.next()?;
                if function.is("{") {
                    return Err(source.place(name.offset).error(
                        "a fact file cannot list a type's constants",
                        "move this to the rule file",
                    ));
                }
                read_arguments(source, function, lexer.next()?, &mut lexer, &mut constants)?;
                constants.push(constant(source, name)?);
                self.schema.function(function.text, constants.len() - 1, || {
                    source.place(function.offset)
                })?
            } else {
                read_arguments(source, name, next, &mut lexer, &mut constants)?;
                self.schema.predicate(name.text, constants.len(), || source.place(name.offset))?
            };
            self.add(predicate, &constants, truth, file, first.offset)?;
        }
        self.includes.leave();
        Ok(())
    }

    fn include(&mut self, source: &Source, hash: Token, lexer: &mut Lexer) -> Result<()> {
        let is_include = lexer.next().is_ok_and(|word| word.text == "include");
        let Some(path) = lexer.next().ok().filter(|path| is_include && path.kind == Kind::Quoted)
        else {
            return Err(hash.unexpected(source, "a fact", "start a comment with `//`"));
        };
        let included = self.includes.open(source, hash.offset, path.text, &["db"])?;
        included.map_or(Ok(()), |included| self.read(&included))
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
        // A function's value is left out, so that two values for the same arguments meet.
        let is_function = self.schema.predicates[predicate].is_function;
        let (arity, keyed) = (constants.len(), constants.len() - usize::from(is_function));
        let tuple = |sighting: &Sighting| &arguments[sighting.fact as usize * arity..][..keyed];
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
        let (here, before) =
            (arguments[arguments.len() - 1], arguments[(earlier.fact as usize + 1) * arity - 1]);
        arguments.truncate(arguments.len() - arity);
        let states = [(truth, here), (truths[earlier.fact as usize], before)];
        if states[0] == states[1] {
            return Ok(());
        }
        let values = &self.world.domains[self.schema.predicates[predicate].types[arity - 1]];
        let [here, before] = states.map(|state| match state {
            (_, value) if is_function => &values[value as usize],
            (Some(truth), _) => {
                if truth {
                    "true"
                } else {
                    "false"
                }
            }
            (None, _) => "unknown",
        });
        let atom =
            format!("{}({})", self.schema.predicate_name(predicate), constants[..keyed].join(","));
        let there = self.files[earlier.file as usize].place(earlier.offset);
        let cause =
            format!("contradictory evidence: {atom} is {here} here, but {before} at {there}");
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

/// Reads `A, B)` after a name and what should be its opening bracket.
fn read_arguments<'a>(
    source: &Source,
    name: Token,
    mut separator: Token<'a>,
    lexer: &mut Lexer<'a>,
    constants: &mut Vec<&'a str>,
) -> Result<()> {
    if name.kind != Kind::Name {
        return Err(name.unexpected(source, "a fact", FACT_HELP));
    } else if !separator.is("(") {
        return Err(separator.unexpected(source, "`(`", FACT_HELP));
    }
    constants.clear();
    while !separator.is(")") {
        constants.push(constant(source, lexer.next()?)?);
        separator = lexer.next()?;
        if !separator.is(",") && !separator.is(")") {
            let remedy = "separate arguments with commas, and put a constant with other characters in double quotes";
            return Err(separator.unexpected(source, "`,` or `)`", remedy));
        }
    }
    Ok(())
}

#[inline]
fn constant<'a>(source: &Source, token: Token<'a>) -> Result<&'a str> {
    if !matches!(token.kind, Kind::Name | Kind::Number | Kind::Quoted) {
        Err(token.unexpected(source, "a constant", FACT_HELP))
    } else if is_variable(token.text) {
        let cause =
            format!("`{}` starts with a lower-case letter, so it is a variable", token.text);
        Err(source
            .place(token.offset)
            .error(cause, "capitalise the constant, or put it in double quotes"))
    } else {
        Ok(token.text)
    }
}
