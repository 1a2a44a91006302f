//! The order in which a sweep updates atoms, and which stretches of it can run at once.

use std::ops::Range;

use crate::infer::network::Network;
use crate::math::Rows;

/// What an update costs besides its clauses, in units of reading one literal.
const ATOM_WORK: usize = 30;
/// The work in one chunk: tens of microseconds, enough to pay for handing it to another thread.
const CHUNK_WORK: usize = 50_000;

/// Atoms are coloured so that no two of a colour share a clause, and numbered colour by colour.
/// Updating a colour's atoms in any order, or all at once, is then the same Gibbs scan.
pub(super) struct Schedule {
    /// Stages run one after another; the chunks of a stage run at once.
    pub stages: Rows<Range<usize>>,
    /// The cost of one sweep of one word.
    pub work: usize,
}

impl Schedule {
    /// Renumbers the network's atoms, and returns the old number of each as well.
    pub fn new(network: &mut Network) -> (Self, Vec<u32>) {
        let (colours, works) = colour(network);
        let order = colours.items().to_vec();
        let mut numbers = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&atom, number)| numbers[atom as usize] = number);
        network.clauses.for_each_row_mut(|literals| {
            literals.iter_mut().for_each(|literal| *literal = literal.renumbered(&numbers));
            literals.sort_unstable();
        });

        // Colours too small to split are joined into one chunk, which one thread runs in order.
        let mut stages = Rows::default();
        let mut joined_from = 0;
        for colour in 0..colours.len() {
            let span = colours.span(colour);
            let work: usize = colours[colour].iter().map(|&atom| works[atom as usize]).sum();
            if work >= 2 * CHUNK_WORK {
                stages.push((joined_from < span.start).then_some(joined_from..span.start));
                let length = span.len().div_ceil(work / CHUNK_WORK);
                stages.push(
                    span.clone().step_by(length).map(|start| start..span.end.min(start + length)),
                );
                joined_from = span.end;
            }
        }
        stages.push((joined_from < order.len()).then_some(joined_from..order.len()));
        (Self { stages, work: works.iter().sum() }, order)
    }
}

/// Greedy colouring: the atoms of each colour, and the work of updating each atom.
fn colour(network: &Network) -> (Rows<u32>, Vec<usize>) {
    let occurrences = network.occurrences();
    let (mut colours, mut works) = (Vec::<u32>::new(), Vec::new());
    // For each colour, the last atom that had a neighbour of that colour.
    let mut seen_by: Vec<usize> = Vec::new();
    for (atom, clauses) in occurrences.iter().enumerate() {
        let mut work = ATOM_WORK;
        for &clause in clauses {
            let literals = &network.clauses[clause as usize];
            work += literals.len() - 1;
            for literal in literals.iter().take_while(|literal| literal.atom() < atom) {
                seen_by[colours[literal.atom()] as usize] = atom;
            }
        }
        let colour = seen_by.iter().position(|&seen| seen != atom).unwrap_or_else(|| {
            seen_by.push(atom);
            seen_by.len() - 1
        });
        colours.push(colour as u32);
        works.push(work);
    }
    let pairs = colours.iter().zip(0..).map(|(&colour, atom)| (colour as usize, atom));
    (Rows::grouped(seen_by.len(), pairs), works)
}
