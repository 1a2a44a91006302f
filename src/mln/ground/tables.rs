//! What one world says about every ground atom, in a form that a join can look up.

use crate::error::{Error, Result};
use crate::mln::facts::World;
use crate::mln::roles::{Role, Roles, Targets};
use crate::mln::schema::Schema;

/// Atoms are numbered in 30 bits, beside a cell's state.
const MOST_ATOMS: u64 = 1 << 30;
/// About what an open atom costs by the time it is sampled and reported.
const BYTES_PER_ATOM: u64 = 64;

/// What to do with the query atoms that a world lists as true or false.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Labels {
    /// Leave them open, and note their truth. For training and scoring.
    Hidden,
    /// Treat them as evidence. For prediction.
    Evidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    False,
    True,
    /// Open, and not true in the data.
    OpenFalse,
    OpenTrue,
}

/// A set of [`State`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct States(u8);

impl States {
    pub fn of(states: &[State]) -> Self {
        Self(states.iter().fold(0, |set, &state| set | 1 << state as u8))
    }

    #[inline(always)]
    pub fn admit(self, cell: Cell) -> bool {
        self.0 >> (cell.0 & 3) & 1 == 1
    }

    /// Those of them that are open.
    pub fn opened(self) -> Self {
        Self(self.0 & Self::of(&[State::OpenFalse, State::OpenTrue]).0)
    }

    pub fn contains(self, state: State) -> bool {
        self.admit(Cell::new(state, 0))
    }
}

/// An atom's state and, if it is open, its number in the network.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cell(pub u32);

impl Cell {
    fn new(state: State, atom: usize) -> Self {
        Self((atom as u32) << 2 | state as u32)
    }

    pub fn is(self, state: State) -> bool {
        self.0 & 3 == state as u32
    }

    #[inline(always)]
    pub fn open_atom(self) -> Option<usize> {
        (self.0 & 2 != 0).then_some((self.0 >> 2) as usize)
    }
}

/// A map from the keys below some bound to numbers, which are zero until set. It is an array
/// unless that would be mostly empty.
pub(super) enum KeyMap {
    Dense(Vec<u32>),
    Sparse(foldhash::HashMap<u64, u32>),
}

impl KeyMap {
    pub fn new(bound: u64, entries: usize) -> Self {
        if bound <= 16 * entries as u64 + 65_536 {
            Self::Dense(vec![0; bound as usize])
        } else {
            Self::Sparse(foldhash::HashMap::with_capacity_and_hasher(entries, Default::default()))
        }
    }

    #[inline(always)]
    pub fn get(&self, key: u64) -> u32 {
        match self {
            Self::Dense(values) => values[key as usize],
            Self::Sparse(values) => values.get(&key).copied().unwrap_or(0),
        }
    }

    pub fn slot(&mut self, key: u64) -> &mut u32 {
        match self {
            Self::Dense(values) => &mut values[key as usize],
            Self::Sparse(values) => values.entry(key).or_default(),
        }
    }
}

/// One predicate in one world. An atom's key is its arguments as digits of one number.
pub(super) struct Table<'a> {
    pub sizes: Vec<u64>,
    pub strides: Vec<u64>,
    /// The listed atoms' arguments, end to end, and their cells.
    pub arguments: &'a [u32],
    pub listed: Vec<Cell>,
    /// The state of every other atom.
    pub default: State,
    /// How many atoms are in each state.
    counts: [f64; 4],
    pub cells: KeyMap,
    /// Whether it has exactly-one arguments.
    pub has_blocks: bool,
}

/// The open atoms of one predicate in one world, which have consecutive numbers.
#[derive(Clone, Debug)]
pub(super) struct AtomRun {
    pub world: usize,
    pub predicate: usize,
    pub first: usize,
    /// Their keys, unless every atom is open and so an atom's key is its position.
    pub keys: Option<Vec<u64>>,
}

/// The open atoms of all worlds.
#[derive(Default)]
pub(super) struct OpenAtoms {
    pub runs: Vec<AtomRun>,
    /// Each one's truth in the data, where that is known.
    pub observed: Vec<Option<bool>>,
}

impl<'a> Table<'a> {
    /// Its open atoms join `atoms`.
    pub fn new(
        schema: &Schema,
        (number, world): (usize, &'a World),
        predicate: usize,
        (roles, labels): (&Roles, Labels),
        memory: u64,
        atoms: &mut OpenAtoms,
    ) -> Result<Self> {
        // Whether the unlisted atoms are open too, and whether a listed truth leaves its atom open.
        let (opens_unlisted, is_labelled) = match roles.of(predicate) {
            Role::Evidence => (false, false),
            Role::Query => (roles.targets == Targets::All, labels == Labels::Hidden),
            Role::Hidden => (true, false),
        };
        let sizes: Vec<u64> = schema.predicates[predicate]
            .types
            .iter()
            .map(|&kind| world.domains[kind].len() as u64)
            .collect();
        let total: f64 = sizes.iter().map(|&size| size as f64).product();
        let room =
            MOST_ATOMS.min(memory / BYTES_PER_ATOM).saturating_sub(atoms.observed.len() as u64);
        let limit = if opens_unlisted { room } else { u64::MAX / 2 };
        let (mut strides, mut bound) = (vec![0; sizes.len()], 1u64);
        for (stride, &size) in strides.iter_mut().zip(&sizes).rev() {
            (*stride, bound) = (bound, bound.saturating_mul(size));
        }
        if bound > limit {
            return Err(too_many_atoms(schema, predicate, total, &world.name));
        }

        let facts = &world.facts[predicate];
        let keys = keys(&facts.arguments, &strides);
        let first = atoms.observed.len();
        let mut cells =
            KeyMap::new(bound, if opens_unlisted { bound as usize } else { facts.truths.len() });
        let mut open_keys = Vec::new();
        let mut enter = |(key, truth): (u64, Option<bool>)| {
            let cell = match truth {
                Some(truth) if !is_labelled => {
                    Cell::new(if truth { State::True } else { State::False }, 0)
                }
                _ => {
                    let state =
                        if truth == Some(true) { State::OpenTrue } else { State::OpenFalse };
                    atoms.observed.push(truth);
                    open_keys.push(key);
                    Cell::new(state, atoms.observed.len() - 1)
                }
            };
            *cells.slot(key) = cell.0;
        };
        let listed = keys.clone().zip(facts.truths.iter().copied());
        if opens_unlisted {
            let mut truths = vec![is_labelled.then_some(false); bound as usize];
            listed.for_each(|(key, truth)| truths[key as usize] = truth);
            (0..bound).zip(truths).for_each(&mut enter);
        } else {
            listed.for_each(&mut enter);
        }
        let is_whole = opens_unlisted && open_keys.len() as u64 == bound;
        let open_keys = (!is_whole).then_some(open_keys);
        atoms.runs.push(AtomRun { world: number, predicate, first, keys: open_keys });

        let listed: Vec<Cell> = keys.map(|key| Cell(cells.get(key))).collect();
        // A query predicate with every atom listed is, to a join, closed like any other evidence.
        let has_unlisted = opens_unlisted && (listed.len() as u64) < bound;
        let default = if has_unlisted { State::OpenFalse } else { State::False };
        let mut counts = [0.0; 4];
        listed.iter().for_each(|cell| counts[(cell.0 & 3) as usize] += 1.0);
        counts[default as usize] += total - listed.len() as f64;
        let has_blocks = !schema.predicates[predicate].exclusive.is_empty();
        Ok(Self {
            sizes,
            strides,
            arguments: &facts.arguments,
            listed,
            default,
            counts,
            cells,
            has_blocks,
        })
    }

    /// The keys of the atoms that are listed or open.
    pub fn keys(&self) -> Box<dyn Iterator<Item = u64> + '_> {
        match self.default {
            State::False => Box::new(keys(self.arguments, &self.strides)),
            _ => Box::new(0..self.sizes.iter().product()),
        }
    }

    /// How many atoms are in one of these states.
    pub fn count(&self, states: States) -> f64 {
        (0..4)
            .filter(|&state| states.admit(Cell(state)))
            .map(|state| self.counts[state as usize])
            .sum()
    }

    pub fn has_open_atoms(&self) -> bool {
        self.count(States::of(&[State::OpenFalse, State::OpenTrue])) > 0.0
    }
}

/// The key of each atom, given their arguments end to end.
fn keys<'a>(arguments: &'a [u32], strides: &'a [u64]) -> impl Iterator<Item = u64> + Clone + 'a {
    arguments.chunks_exact(strides.len()).map(move |arguments| {
        arguments.iter().zip(strides).map(|(&constant, stride)| u64::from(constant) * stride).sum()
    })
}

fn too_many_atoms(schema: &Schema, predicate: usize, total: f64, world: &str) -> Error {
    schema.predicates[predicate].place.error(
        format!("`{}` has {total:.1e} ground atoms in {world}, which is too many", schema.declaration(predicate)),
        "set `query` to only the predicates that you want to predict, set `targets` to `listed`, or split the data into smaller worlds",
    )
}
