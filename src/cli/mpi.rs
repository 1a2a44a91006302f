//! The library's [`Transport`], over MPI. Only the main thread calls it.

use markov_trainer::Transport;
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};

/// MPI counts in 32 bits, so long messages go in pieces of at most this many items in all.
const PIECE: usize = 1 << 24;

pub struct Mpi {
    rank: usize,
    size: usize,
    _universe: Universe,
}

impl Mpi {
    pub fn start() -> Self {
        let (universe, _) =
            mpi::initialize_with_threading(Threading::Funneled).expect("MPI is started once");
        // A rank that unwound would wait in MPI's shutdown while the others wait for its sums.
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            std::process::abort();
        }));
        let world = universe.world();
        Self { rank: world.rank() as usize, size: world.size() as usize, _universe: universe }
    }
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
            SimpleCommunicator::world().all_reduce_into(
                &piece.to_vec()[..],
                piece,
                SystemOperation::sum(),
            );
        }
    }

    fn join(&self, values: &mut [f64], starts: &[usize]) {
        if i32::try_from(values.len()).is_err() {
            return self.sum(values);
        }
        let own = values[starts[self.rank]..starts[self.rank + 1]].to_vec();
        let (counts, starts): (Vec<i32>, Vec<i32>) =
            starts.windows(2).map(|ends| ((ends[1] - ends[0]) as i32, ends[0] as i32)).unzip();
        SimpleCommunicator::world()
            .all_gather_varcount_into(&own[..], &mut PartitionMut::new(values, counts, starts));
    }

    fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let (world, step) = (SimpleCommunicator::world(), PIECE.div_ceil(self.size));
        let (mut lengths, mut all) = (vec![0u64; self.size], vec![Vec::new(); self.size]);
        world.all_gather_into(&(bytes.len() as u64), &mut lengths[..]);
        for first in (0..lengths.iter().copied().max().unwrap_or(0) as usize).step_by(step) {
            let counts = Vec::from_iter(
                lengths
                    .iter()
                    .map(|&length| (length as usize).saturating_sub(first).min(step) as i32),
            );
            let starts = Vec::from_iter(
                counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))),
            );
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
