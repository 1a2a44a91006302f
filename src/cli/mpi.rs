//! The library's [`Transport`], over MPI. Only the main thread calls it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use clap::error::ErrorKind;
use markov_trainer::Transport;
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::datatype::{Partition, PartitionMut};
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};

use super::arguments::usage;

/// MPI counts in 32 bits, so long messages go in pieces of at most this many items in all.
const PIECE: usize = 1 << 24;

pub struct Mpi {
    rank: usize,
    size: usize,
    /// MPI sends from one buffer and receives into another. A new one would cost its page faults.
    scratch: Mutex<Vec<f64>>,
    _universe: Universe,
}

impl Mpi {
    pub fn start() -> Self {
        let (universe, provided) =
            mpi::initialize_with_threading(Threading::Funneled).expect("MPI is started once");
        if provided < Threading::Funneled {
            let message = "this MPI library allows no threads; use one with MPI_THREAD_FUNNELED";
            usage(ErrorKind::InvalidValue, message);
        }
        // A rank that unwound would wait in MPI's shutdown while the others wait for its sums.
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            std::process::abort();
        }));
        let world = universe.world();
        Self {
            rank: world.rank() as usize,
            size: world.size() as usize,
            scratch: Mutex::default(),
            _universe: universe,
        }
    }

    /// With at least this length.
    fn scratch(&self, length: usize) -> MutexGuard<'_, Vec<f64>> {
        let mut scratch = self.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let length = length.max(scratch.len());
        scratch.resize(length, 0.0);
        scratch
    }
}

fn world() -> SimpleCommunicator {
    debug_assert_eq!(std::thread::current().name(), Some("main"), "MPI's calls are funnelled");
    SimpleCommunicator::world()
}

fn starts_of(counts: &[i32]) -> Vec<i32> {
    counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect()
}

/// The parts' lengths and offsets, unless the whole or `copies` of a part are too long for MPI.
fn partition(starts: &[usize], copies: usize) -> Option<(Vec<i32>, Vec<i32>)> {
    let lengths = starts.windows(2).map(|ends| ends[1] - ends[0]);
    i32::try_from(*starts.last()?).and(i32::try_from(lengths.clone().max()? * copies)).ok()?;
    let counts = Vec::from_iter(lengths.map(|length| length as i32));
    let offsets = starts_of(&counts);
    Some((counts, offsets))
}

impl Transport for Mpi {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn sum(&self, values: &mut [f64]) {
        for piece in values.chunks_mut(PIECE) {
            let own = &mut self.scratch(piece.len())[..piece.len()];
            own.copy_from_slice(piece);
            world().all_reduce_into(&*own, piece, SystemOperation::sum());
        }
    }

    /// Each rank sends every other its part, and adds up those it gets in order of rank.
    fn sum_parts(&self, values: &mut [f64], starts: &[usize]) {
        let Some((mut counts, offsets)) = partition(starts, self.size) else {
            return self.sum(values);
        };
        let length = std::mem::take(&mut counts[self.rank]);
        let wanted =
            Vec::from_iter((0..self.size).map(|rank| if rank == self.rank { 0 } else { length }));
        let (places, total) = (starts_of(&wanted), (self.size - 1) * length as usize);
        let received = &mut self.scratch(total)[..total];
        world().all_to_all_varcount_into(
            &Partition::new(&*values, counts, offsets),
            &mut PartitionMut::new(&mut *received, wanted, places),
        );
        let own = &mut values[starts[self.rank]..starts[self.rank + 1]];
        for part in received.chunks_exact(own.len().max(1)) {
            own.iter_mut().zip(part).for_each(|(sum, value)| *sum += value);
        }
    }

    fn join(&self, values: &mut [f64], starts: &[usize]) {
        let part = starts[self.rank]..starts[self.rank + 1];
        let Some((counts, offsets)) = partition(starts, 1) else {
            values[..part.start].fill(0.0);
            values[part.end..].fill(0.0);
            return self.sum(values);
        };
        let own = &mut self.scratch(part.len())[..part.len()];
        own.copy_from_slice(&values[part]);
        world().all_gather_varcount_into(&*own, &mut PartitionMut::new(values, counts, offsets));
    }

    fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let (world, step) = (world(), PIECE.div_ceil(self.size));
        let (mut lengths, mut all) = (vec![0u64; self.size], vec![Vec::new(); self.size]);
        world.all_gather_into(&(bytes.len() as u64), &mut lengths[..]);
        for first in (0..lengths.iter().copied().max().unwrap_or(0) as usize).step_by(step) {
            let counts = Vec::from_iter(
                lengths
                    .iter()
                    .map(|&length| (length as usize).saturating_sub(first).min(step) as i32),
            );
            let starts = starts_of(&counts);
            let mut received = vec![0u8; counts.iter().sum::<i32>() as usize];
            let own = &bytes[first.min(bytes.len())..][..counts[self.rank] as usize];
            world.all_gather_varcount_into(
                own,
                &mut PartitionMut::new(&mut received[..], &counts[..], &starts[..]),
            );
            for ((all, &start), &count) in all.iter_mut().zip(&starts).zip(&counts) {
                all.extend_from_slice(&received[start as usize..][..count as usize]);
            }
        }
        all
    }
}
