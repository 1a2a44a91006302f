//! How much work chains that have not settled are worth. Work is counted, never timed.

use super::ladder::FIRST_TEMPERATURES;

/// The shortest window in which mixing can be judged, and the longest tried, in sweeps.
pub(super) const SHORTEST_WINDOW: usize = 16;
const LONGEST_WINDOW: usize = 4096;
/// Windows stop doubling once one of every shard costs this much, about in nanoseconds on one core,
/// and is about as long as the run of samples that was asked for...
const WINDOW_WORK: f64 = 5e8;
/// ...unless they are still shorter than this.
const ALWAYS_AFFORDABLE: usize = 64;
/// What a window of tempered chains may cost.
const TEMPERED_WORK: f64 = 4e9;
/// The window after which chains are tempered.
const TEMPER_FROM: usize = 128;

/// What to try next.
pub(super) enum Remedy {
    Temper,
    /// A window of twice the length.
    Lengthen,
}

/// For chains that did not settle in a `window` that cost `work`, and that will then be sampled for
/// `sweeps`. `None` if anything more would cost too much.
pub(super) fn remedy(
    window: usize,
    work: f64,
    sweeps: usize,
    is_tempered: bool,
    may_temper: bool,
) -> Option<Remedy> {
    let is_affordable = work * (FIRST_TEMPERATURES as f64) < TEMPERED_WORK;
    if !is_tempered && may_temper && is_affordable && window >= TEMPER_FROM {
        return Some(Remedy::Temper);
    }
    let limit = if is_tempered { TEMPERED_WORK } else { WINDOW_WORK };
    let is_spent =
        window >= LONGEST_WINDOW || (window >= ALWAYS_AFFORDABLE.max(sweeps / 2) && work >= limit);
    (!is_spent).then_some(Remedy::Lengthen)
}
