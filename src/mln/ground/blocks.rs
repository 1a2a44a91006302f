//! Grounds the exactly-one arguments of declarations.

use super::tables::{Cell, State, Table};
use crate::error::Result;
use crate::infer::{Circuit, ClauseSink, Owner};
use crate::mln::facts::World;
use crate::mln::program::Program;

/// Adds a constraint for each block of a predicate that has an open atom, and checks the others.
/// One with no true or open atom, and some not listed, is a missing value and no fault.
pub(super) fn ground(
    program: &Program,
    world: &World,
    (predicate, table): (usize, &Table),
    sink: &mut ClauseSink,
) -> Result<()> {
    let declared = &program.schema.predicates[predicate];
    let digit = |key: u64, at: usize| key / table.strides[at] % table.sizes[at];
    let marked = || declared.exclusive.iter().copied();
    let block_of =
        |key: u64| key - marked().map(|at| digit(key, at) * table.strides[at]).sum::<u64>();
    let mut atoms: Vec<(u64, u64)> = table.keys().map(|key| (block_of(key), key)).collect();
    atoms.sort_unstable();
    let size: u64 = marked().map(|at| table.sizes[at]).product();
    for block in atoms.chunk_by(|left, right| left.0 == right.0) {
        let cells = block.iter().map(|&(_, key)| (key, Cell(table.cells.get(key))));
        let open: Vec<u32> =
            cells.clone().filter_map(|(_, cell)| Some(cell.open_atom()? as u32)).collect();
        let known: Vec<u64> =
            cells.filter(|(_, cell)| cell.is(State::True)).map(|(key, _)| key).collect();
        let name = |key: u64| {
            let constants: Vec<u32> =
                (0..table.sizes.len()).map(|at| digit(key, at) as u32).collect();
            world.atom_name(&program.schema, predicate, &constants)
        };
        let fault = match known[..] {
            [first, second, ..] => format!("both {} and {} are true", name(first), name(second)),
            [] if open.is_empty() && block.len() as u64 == size => {
                format!("{} and all its alternatives are false", name(block[0].1))
            }
            _ if open.is_empty() => continue,
            _ => {
                let owner = Owner::HardRule((program.rules.len() + predicate) as u32);
                sink.add_circuit(Circuit::exactly_one(open, known.len()), owner, 1);
                continue;
            }
        };
        let cause = format!("this allows exactly one true atom, but in {} {fault}", world.name);
        return Err(declared.place.error(cause, "correct the facts, or remove the `!`"));
    }
    Ok(())
}
