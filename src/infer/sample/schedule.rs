//! The order in which a sweep updates atoms, and which stretches of it can run at once.

use std::ops::Range;

use foldhash::HashMap;

use crate::infer::network::Network;
use crate::math::Rows;

/// What an update costs besides its clauses, in units of reading one literal.
const ATOM_WORK: usize = 30;
/// The same for each atom of a circuit, which is evaluated twice.
const CIRCUIT_WORK: usize = 6;
/// An update does not read a clause longer than this, but two running conjunctions over it.
pub(super) const LONG_CLAUSE: usize = 12;
/// Colouring does not read a row longer than this for each of its atoms, but a set of its colours.
const WIDE_ROW: usize = 256;
/// The work in one chunk: tens of microseconds, enough to pay for handing it to another thread.
const CHUNK_WORK: usize = 50_000;

/// A *site* is what one update draws: an atom, or a whole exactly-one block. Sites are coloured so
/// that no two of a colour share a clause, and their atoms are numbered colour by colour. Updating a
/// colour's sites in any order, or all at once, is then the same Gibbs scan.
pub(super) struct Schedule {
    /// Stages run one after another; the chunks of a stage run at once. A chunk is a range of sites.
    pub stages: Rows<Range<usize>>,
    /// The first atom of each site, and then the number of atoms.
    pub sites: Vec<u32>,
    /// The cost of one sweep of one word.
    pub work: usize,
}

impl Schedule {
    /// Renumbers the network's atoms, and returns the old number of each as well.
    pub fn new(network: &mut Network) -> (Self, Vec<u32>) {
        let members = network.sites();
        let (colours, works) = colour(network, &members);
        let (mut order, mut sites) = (Vec::new(), vec![0]);
        for &site in colours.items() {
            order.extend(&members[site as usize]);
            sites.push(order.len() as u32);
        }
        let mut numbers = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&atom, number)| numbers[atom as usize] = number);
        network.renumber(&numbers);

        // Colours too small to split are joined into one chunk, which one thread runs in order.
        let mut stages = Rows::default();
        let mut joined_from = 0;
        for colour in 0..colours.len() {
            let span = colours.span(colour);
            let work: usize = colours[colour].iter().map(|&site| works[site as usize]).sum();
            if work >= 2 * CHUNK_WORK {
                stages.push((joined_from < span.start).then_some(joined_from..span.start));
                let length = span.len().div_ceil(work / CHUNK_WORK);
                stages.push(
                    span.clone().step_by(length).map(|start| start..span.end.min(start + length)),
                );
                joined_from = span.end;
            }
        }
        stages.push((joined_from < members.len()).then_some(joined_from..members.len()));
        (Self { stages, sites, work: works.iter().sum() }, order)
    }
}

/// Greedy colouring: the sites of each colour, and the work of updating each site.
fn colour(network: &Network, sites: &Rows<u32>) -> (Rows<u32>, Vec<usize>) {
    let occurrences = network.occurrences();
    // Colour zero is for the atoms not yet reached, and stays empty.
    let (mut colours, mut works) = (vec![0u32; network.atom_count], Vec::new());
    // For each colour, the last site that had a neighbour of that colour.
    let mut seen_by = vec![0];
    // For each wide row, a bit for each colour that it has.
    let (mut palettes, mut wide_rows) = (HashMap::<usize, Vec<u64>>::default(), Vec::new());
    for (site, atoms) in sites.iter().enumerate() {
        let mut work = ATOM_WORK * atoms.len();
        let rows = atoms.iter().flat_map(|&atom| &occurrences[atom as usize]);
        for row in rows.map(|&row| row as usize).filter(|&row| !network.is_block(row)) {
            let literals = &network.clauses[row];
            work += match network.circuit(row) {
                Some(_) => CIRCUIT_WORK * literals.len(),
                None => (literals.len() - 1).min(LONG_CLAUSE),
            };
            if literals.len() > WIDE_ROW {
                wide_rows.push(row);
                continue;
            }
            literals.iter().for_each(|literal| seen_by[colours[literal.atom()] as usize] = site);
        }
        let taken = Vec::from_iter(wide_rows.iter().filter_map(|row| palettes.get(row)));
        let free = absent_bits(&taken, seen_by.len())
            .find(|&colour| colour > 0 && seen_by[colour] != site);
        let colour = free.unwrap_or_else(|| {
            seen_by.push(site);
            seen_by.len() - 1
        });
        for row in wide_rows.drain(..) {
            let palette = palettes.entry(row).or_default();
            palette.resize(palette.len().max(colour / 64 + 1), 0);
            palette[colour / 64] |= 1 << (colour % 64);
        }
        atoms.iter().for_each(|&atom| colours[atom as usize] = colour as u32);
        works.push(work);
    }
    let pairs =
        sites.iter().zip(0..).map(|(atoms, site)| (colours[atoms[0] as usize] as usize, site));
    (Rows::grouped(seen_by.len(), pairs), works)
}

/// The numbers below `end` that are in none of these sets, in ascending order.
fn absent_bits(sets: &[&Vec<u64>], end: usize) -> impl Iterator<Item = usize> {
    let union = |word| sets.iter().filter_map(|set| set.get(word)).fold(0, |all, bits| all | bits);
    let words = (0..end.div_ceil(64)).map(move |word: usize| (64 * word, union(word)));
    words.filter(|&(_, bits)| bits != !0).flat_map(move |(first, bits)| {
        (first..end.min(first + 64)).filter(move |number| bits >> (number - first) & 1 == 0)
    })
}

#[cfg(test)]
mod tests {
    use rand::seq::index::sample;

    use super::*;
    use crate::infer::{ClauseSink, Literal, Owner};
    use crate::math::random::Key;

    #[test]
    fn each_atom_has_the_first_colour_that_no_earlier_neighbour_has() {
        const ATOMS: usize = 900;
        let (mut sink, mut random) = (ClauseSink::new(ATOMS), Key::new(0).generator());
        for length in [2, 3, 20].repeat(200).into_iter().chain([WIDE_ROW, WIDE_ROW + 1, 400, 500]) {
            let atoms = sample(&mut random, ATOMS, length).into_iter();
            let mut literals = atoms.map(|atom| Literal::new(atom, true)).collect();
            sink.add(&mut literals, Owner::Weight(0), 1);
        }
        let network = ClauseSink::merge(vec![sink], ATOMS, 1);
        let (mut expected, found) = (vec![0; ATOMS], colour(&network, &network.sites()).0);
        for (atom, rows) in network.occurrences().iter().enumerate() {
            let neighbours = rows.iter().flat_map(|&row| &network.clauses[row as usize]);
            let mut is_taken = [false; ATOMS + 1];
            neighbours.for_each(|literal| is_taken[expected[literal.atom()]] = true);
            expected[atom] = (1..).find(|&colour| !is_taken[colour]).unwrap();
            assert!(found[expected[atom]].contains(&(atom as u32)), "atom {atom}");
        }
    }
}
