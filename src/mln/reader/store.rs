//! Gathers a world's facts, each once, and refuses those that contradict each other.

use std::borrow::{Borrow, Cow};
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::error::Result;
use crate::mln::facts::{Facts, World};
use crate::mln::include::Includes;
use crate::mln::schema::Schema;
use crate::source::Source;

/// A fact's position among its predicate's, and where it was first stated.
#[derive(Clone, Copy)]
struct Sighting {
    fact: u32,
    file: u32,
    offset: usize,
}

/// A world that is being read.
pub(super) struct Store<'a> {
    pub schema: &'a Schema,
    files: Vec<Source>,
    pub includes: Includes,
    pub world: World,
    seen: Vec<HashTable<Sighting>>,
}

impl<'a> Store<'a> {
    pub fn new(schema: &'a Schema, name: String) -> Self {
        let predicates = schema.predicates.len();
        let world = World {
            name,
            domains: schema.types.values().cloned().collect(),
            facts: vec![Facts::default(); predicates],
            has_tables: false,
            included: Vec::new(),
        };
        let seen = vec![HashTable::new(); predicates];
        Self { schema, files: Vec::new(), includes: Includes::default(), world, seen }
    }

    /// The number by which facts name this file as theirs.
    pub fn begin(&mut self, source: &Source) -> usize {
        self.files.push(source.clone());
        self.files.len() - 1
    }

    /// A row with an empty cell states no fact, but its other ids are constants all the same.
    pub fn add_row(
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
            self.world.domains[kind].intern(constant);
        }
        Ok(())
    }

    pub fn add(
        &mut self,
        predicate: usize,
        constants: &[impl Borrow<str>],
        truth: Option<bool>,
        file: usize,
        offset: usize,
    ) -> Result<()> {
        let Facts { arguments, truths } = &mut self.world.facts[predicate];
        for (constant, &kind) in constants.iter().zip(&self.schema.predicates[predicate].types) {
            arguments.push(self.world.domains[kind].intern(constant.borrow()));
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
            (_, value) if is_function => values.name(value as usize),
            (Some(true), _) => "true",
            (Some(false), _) => "false",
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
