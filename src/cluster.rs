//! Several processes that train one model together.
//!
//! Each *rank* runs the same optimiser on the same sums, so all take the same steps. They must make
//! the same calls here in the same order, from one thread.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// How ranks talk to each other. The `trainer` program implements it with MPI.
pub trait Transport: Send + Sync {
    /// This process's number, from zero. Rank zero writes the results.
    fn rank(&self) -> usize;

    /// How many ranks there are.
    fn size(&self) -> usize;

    /// Replaces each value with its sum over the ranks, which must have the same bits on all.
    fn sum(&self, values: &mut [f64]);

    /// The same, but rank `r` needs only the sums of its part, `starts[r]..starts[r + 1]`. A
    /// transport that sends no more than that halves the traffic.
    fn sum_parts(&self, values: &mut [f64], _starts: &[usize]) {
        self.sum(values);
    }

    /// Overwrites the other ranks' parts of `values` with theirs. By default this is a sum too.
    fn join(&self, values: &mut [f64], starts: &[usize]) {
        values[..starts[self.rank()]].fill(0.0);
        values[starts[self.rank() + 1]..].fill(0.0);
        self.sum(values);
    }

    /// Every rank's bytes, in order of rank.
    fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>>;
}

impl dyn Transport {
    /// Fails on every rank if `outcome` is an error on any. All ranks must call it. Use it on work
    /// that comes before [`train`](crate::train), such as loading the job, so that no rank waits
    /// for one that has given up.
    pub fn agree<T>(self: Arc<Self>, outcome: Result<T>) -> Result<T> {
        Cluster::new(self).agree(outcome)
    }
}

/// By default, one process alone.
#[derive(Clone, Default)]
pub(crate) struct Cluster(Option<Arc<dyn Transport>>);

impl fmt::Debug for Cluster {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "rank {} of {}", self.rank(), self.size())
    }
}

impl Cluster {
    pub fn new(transport: Arc<dyn Transport>) -> Self {
        Self((transport.size() > 1).then_some(transport))
    }

    pub fn rank(&self) -> usize {
        self.0.as_ref().map_or(0, |transport| transport.rank())
    }

    pub fn size(&self) -> usize {
        self.0.as_ref().map_or(1, |transport| transport.size())
    }

    pub fn is_alone(&self) -> bool {
        self.0.is_none()
    }

    pub fn is_first(&self) -> bool {
        self.rank() == 0
    }

    /// This rank's things among `count` that are dealt out in turn.
    pub fn dealt(&self, count: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        (self.rank()..count).step_by(self.size())
    }

    /// This rank's run of `count` things.
    pub fn run_of(&self, count: usize) -> Range<usize> {
        self.run_start(self.rank(), count)..self.run_start(self.rank() + 1, count)
    }

    fn run_start(&self, rank: usize, count: usize) -> usize {
        count * rank / self.size()
    }

    pub fn sum(&self, values: &mut [f64]) {
        if let Some(transport) = &self.0 {
            transport.sum(values);
        }
    }

    pub fn total(&self, value: f64) -> f64 {
        let mut values = [value];
        self.sum(&mut values);
        values[0]
    }

    /// None if it is None on any rank.
    pub fn known_total(&self, value: Option<f64>) -> Option<f64> {
        let mut values = [value.unwrap_or(0.0), f64::from(value.is_none())];
        self.sum(&mut values);
        (values[1] == 0.0).then_some(values[0])
    }

    pub fn largest(&self, value: f64) -> f64 {
        self.gather(value).into_iter().fold(value, f64::max)
    }

    pub fn any(&self, flag: bool) -> bool {
        self.total(f64::from(flag)) > 0.0
    }

    pub fn gather_bytes(&self, bytes: Vec<u8>) -> Vec<Vec<u8>> {
        match &self.0 {
            Some(transport) => transport.gather(&bytes),
            None => vec![bytes],
        }
    }

    /// Every rank's value, in order of rank.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, value: T) -> Vec<T> {
        let Some(transport) = &self.0 else { return vec![value] };
        let decode =
            |bytes: &Vec<u8>| postcard::from_bytes(bytes).expect("all ranks run one program");
        transport.gather(&to_bytes(&value)).iter().map(decode).collect()
    }

    /// Fails on every rank if it failed on any, with the first one's error.
    pub fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        let errors: Vec<Option<Error>> = self.gather(outcome.as_ref().err().cloned());
        let is_common = errors.iter().all(Option::is_some);
        match errors.into_iter().enumerate().find_map(|(rank, error)| Some((rank, error?))) {
            Some((rank, error)) if !is_common && rank > 0 => Err(error.on_rank(rank)),
            Some((_, error)) => Err(error),
            None => outcome,
        }
    }
}

/// Long vectors of one length, cut into blocks, of which each rank has a run.
#[derive(Clone, Default)]
pub(crate) struct Parts {
    pub cluster: Cluster,
    pub length: usize,
    block: usize,
}

impl Parts {
    pub fn new(cluster: &Cluster, length: usize, block: usize) -> Self {
        Self { cluster: cluster.clone(), length, block }
    }

    fn block_count(&self) -> usize {
        self.length.div_ceil(self.block)
    }

    /// This rank's blocks.
    pub fn blocks(&self) -> Range<usize> {
        self.cluster.run_of(self.block_count())
    }

    fn start(&self, rank: usize) -> usize {
        self.length.min(self.cluster.run_start(rank, self.block_count()) * self.block)
    }

    fn starts(&self) -> Vec<usize> {
        (0..=self.cluster.size()).map(|rank| self.start(rank)).collect()
    }

    /// This rank's entries.
    pub fn own(&self) -> Range<usize> {
        self.start(self.cluster.rank())..self.start(self.cluster.rank() + 1)
    }

    pub fn cut(&self, whole: Vec<f64>) -> Vec<f64> {
        if self.cluster.is_alone() { whole } else { whole[self.own()].to_vec() }
    }

    /// Overwrites `whole` with every rank's `own` part.
    pub fn join(&self, own: &[f64], whole: &mut Vec<f64>) {
        whole.resize(self.length, 0.0);
        whole[self.own()].copy_from_slice(own);
        self.cluster.0.iter().for_each(|transport| transport.join(whole, &self.starts()));
    }

    pub fn joined(&self, own: &[f64]) -> Vec<f64> {
        let mut whole = Vec::new();
        self.join(own, &mut whole);
        whole
    }

    /// Leaves the sums over the ranks in this rank's part of `whole`, and anything in the rest.
    pub fn sum(&self, whole: &mut [f64]) {
        self.cluster.0.iter().for_each(|transport| transport.sum_parts(whole, &self.starts()));
    }

    /// Adds up a row of `width` numbers from each block, of which `own` are this rank's. The order
    /// is that of the blocks, so the sums have the same bits on any number of ranks.
    pub fn add_blocks(&self, own: &[f64], width: usize) -> Vec<f64> {
        let rows = Self::new(&self.cluster, self.block_count() * width, width).joined(own);
        let mut sums = vec![0.0; width];
        for row in rows.chunks_exact(width) {
            sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
        }
        sums
    }
}

/// In the encoding of messages and checkpoints.
pub(crate) fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("plain data can be encoded to memory")
}
