//! A Hessian that is known from random sparse vectors, and the preconditioner that it gives.

use ndarray::Array2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::objective::Penalty;
use super::preconditioner::{Core, Preconditioner};
use crate::cluster::Cluster;
use crate::math::cholesky::cholesky;
use crate::math::{Rows, Strongest};

/// The most weights in a core, whose factor then takes 16 MB. With under the least, unless that is
/// all of them, the rest overlap too much for a diagonal.
const LARGEST_CORE: usize = 2048;
const SMALLEST_CORE: usize = 128;
/// A core's block is summed from at most this many vectors for each weight, and at least this many.
const MOST_VECTORS: usize = 6;
const LEAST_VECTORS: usize = 2;
/// However small the core, this many are cheap to use.
const AMPLE_VECTORS: usize = 4000;
/// Long vectors are thinned to about this many entries in all, which take 16 MB.
const MOST_ENTRIES: f64 = 2e6;
/// Finding a core may take as long as this many evaluations.
const EVALUATIONS: f64 = 6.0;
/// A factorisation of `n` weights takes as long as `n^3` over this many vector operations.
const FACTORING_SPEED: f64 = 150.0;
/// Outside the core, weights overlap as well, so steps along them are this many times shorter.
const OVERLAP: f64 = 4.0;
/// This share of a guess at the diagonal stands for what no vector happened to show.
const UNSEEN: f64 = 0.1;
/// Under OWL-QN a long step in a flat direction ends at some weight's zero, so the core counts this
/// many times `l1` as curvature.
const KINK: f64 = 5.0;
/// This share of the core's diagonal is added to it, so that `f32` can factor it.
const ROUNDING: f32 = 2e-4;

/// The place in the core of a weight that has none.
const NOWHERE: u16 = u16::MAX;

/// Sparse vectors `v` for which the sum of `v v'` estimates the Hessian. Entries at one place add up.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Vectors {
    entries: Rows<(u32, f32)>,
    /// One for each, uniform on (0, 1). Where fewer vectors will do, those with the lowest are taken.
    tickets: Vec<f32>,
}

impl Vectors {
    pub fn push(&mut self, ticket: f32, entries: impl IntoIterator<Item = (u32, f32)>) {
        self.entries.push(entries);
        self.tickets.push(ticket);
    }

    /// This share of them, with their tickets.
    fn taken(&self, share: f32) -> impl Iterator<Item = (f32, &[(u32, f32)])> {
        let all = self.tickets.iter().copied().zip(self.entries.iter());
        all.filter(move |&(ticket, _)| ticket < share)
    }

    /// This share of them, with just the entries that have a place, sorted and added up by it.
    fn restricted(&self, share: f32, places: &[u16]) -> Self {
        let (mut restricted, mut placed) = (Self::default(), Vec::new());
        for (ticket, entries) in self.taken(share) {
            placed.clear();
            placed.extend(entries.iter().map(|&(weight, value)| (places[weight as usize], value)));
            placed.retain(|entry| entry.0 != NOWHERE);
            placed.sort_unstable_by_key(|entry| entry.0);
            let alike = placed.chunk_by(|one, other| one.0 == other.0);
            restricted.push(
                ticket,
                alike.map(|all| (all[0].0.into(), all.iter().map(|one| one.1).sum())),
            );
        }
        restricted
    }
}

/// The diagonal from all the vectors, and enough of them for a core.
pub(crate) struct Sketch {
    diagonal: Vec<f64>,
    seen: Seen,
    kept: Vec<Vectors>,
}

#[derive(Clone, Copy, Default)]
struct Seen {
    vectors: f64,
    entries: f64,
}

impl Seen {
    /// The share of the vectors that a core of this size takes. It only falls as more are seen.
    fn share(self, size: usize) -> f32 {
        let wanted = (MOST_VECTORS * size).max(AMPLE_VECTORS) as f64;
        (wanted / self.vectors).min(MOST_ENTRIES / self.entries).min(1.0) as f32
    }
}

impl Sketch {
    pub fn new(dimension: usize) -> Self {
        Self { diagonal: vec![0.0; dimension], seen: Seen::default(), kept: Vec::new() }
    }

    /// The diagonal counts entries at one place apart, which is near enough.
    pub fn add(&mut self, vectors: Vectors) {
        for &(weight, value) in vectors.entries.items() {
            self.diagonal[weight as usize] += f64::from(value).powi(2);
        }
        self.seen.vectors += vectors.tickets.len() as f64;
        self.seen.entries += vectors.entries.items().len() as f64;
        let mut kept = Vectors::default();
        for (ticket, entries) in vectors.taken(self.seen.share(LARGEST_CORE)) {
            kept.push(ticket, entries.iter().copied());
        }
        self.kept.push(kept);
    }

    /// From all ranks' sketches at the weights `point`. `guess` is a rough diagonal, and `work` the
    /// vector operations in one evaluation. None if a core would cost more than it saves.
    pub fn preconditioner(
        mut self,
        point: &[f64],
        guess: &[f64],
        penalty: Penalty,
        work: f64,
        cluster: &Cluster,
    ) -> Option<Preconditioner> {
        cluster.sum(&mut self.diagonal);
        let [vectors, entries] =
            [self.seen.vectors, self.seen.entries].map(|own| cluster.total(own));
        let seen = Seen { vectors, entries };
        let usable = vectors * f64::from(seen.share(LARGEST_CORE));
        let largest = LARGEST_CORE.min(usable as usize / LEAST_VECTORS);
        let is_free =
            |&(weight, _): &(u32, f64)| penalty.l1 == 0.0 || point[weight as usize] != 0.0;
        let strongest =
            Strongest::among(largest, (0..).zip(self.diagonal.iter().copied()).filter(is_free));
        let mut weights = Vec::from_iter(strongest.into_iter().map(|(weight, _)| weight));
        let mut places = vec![NOWHERE; self.diagonal.len()];
        weights.iter().zip(0..).for_each(|(&weight, place)| places[weight as usize] = place);
        let restrict = |kept: Vectors| kept.restricted(seen.share(largest), &places);
        let own: Vec<Vectors> = self.kept.into_par_iter().map(restrict).collect();
        let vectors = Vec::from_iter(cluster.gather(own).into_iter().flatten());
        // A smaller core has the first places, and needs fewer vectors.
        let cut_to = |size: usize| -> Vec<&[(u32, f32)]> {
            let share = seen.share(size);
            let taken = vectors.iter().flat_map(|some| some.taken(share));
            taken.map(|(_, entries)| &entries[..places_before(entries, size)]).collect()
        };
        let cost = |size: usize| {
            let products: usize = cut_to(size).iter().map(|entries| entries.len().pow(2) / 2).sum();
            products as f64 + (size as f64).powi(3) / FACTORING_SPEED
        };
        let smallest = SMALLEST_CORE.min(self.diagonal.len());
        let sizes = std::iter::successors(Some(weights.len()), |size| Some(size * 4 / 5));
        let size = sizes
            .take_while(|&size| size >= smallest.max(1))
            .find(|&size| cost(size) <= EVALUATIONS * work)?;
        weights.truncate(size);

        let mut block = sum_of_squares(&cut_to(size), size, seen.share(size).recip());
        drop(vectors);
        for (entry, &weight) in block.diag_mut().iter_mut().zip(&weights) {
            let ridge =
                penalty.least_curvature() + KINK * penalty.l1 + UNSEEN * guess[weight as usize];
            *entry += ROUNDING * *entry + ridge as f32;
        }
        let factor = cholesky(block);
        let is_sound = factor.diag().iter().all(|pivot| pivot.is_normal());
        for (entry, guess) in self.diagonal.iter_mut().zip(guess) {
            *entry = OVERLAP * *entry + UNSEEN * guess;
        }
        is_sound.then(|| Preconditioner { diagonal: self.diagonal, core: Core { weights, factor } })
    }
}

fn places_before(entries: &[(u32, f32)], place: usize) -> usize {
    entries.partition_point(|entry| (entry.0 as usize) < place)
}

/// The upper triangle of `scale` times the sum of `v v'`. Each task sums a band of rows, in the
/// vectors' order. The first rows have the most entries, so their bands are the narrowest.
fn sum_of_squares(vectors: &[&[(u32, f32)]], size: usize, scale: f32) -> Array2<f32> {
    const BANDS: usize = 12;
    let (mut sum, start) =
        (vec![0.0; size * size], |band: usize| size * band.pow(2) / BANDS.pow(2));
    let mut rest = &mut sum[..];
    let bands = Vec::from_iter((0..BANDS).map(|band| {
        let rows = start(band)..start(band + 1);
        (rest.split_off_mut(..rows.len() * size).unwrap_or_default(), rows)
    }));
    bands.into_par_iter().with_max_len(1).for_each(|(band, rows)| {
        // Fresh pages that are read before they are written fault twice.
        band.fill(0.0);
        for entries in vectors {
            for at in places_before(entries, rows.start)..places_before(entries, rows.end) {
                let (place, factor) = (entries[at].0 as usize, scale * entries[at].1);
                let row = &mut band[(place - rows.start) * size..][..size];
                entries[at..]
                    .iter()
                    .for_each(|&(column, value)| row[column as usize] += factor * value);
            }
        }
    });
    Array2::from_shape_vec((size, size), sum).expect("it has that many entries")
}
