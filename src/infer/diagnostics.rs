//! Whether sampled numbers can be trusted, judged from independent chains.
//!
//! The spread between the chains' averages gives a standard error that holds however slowly each
//! one moves. Set against the variance of a single draw, it gives the effective number of draws.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A run is long enough once each chain has this many effective draws of every quantity in it.
const LEAST_DRAWS: f64 = 3.0;
/// Quantities that vary less than this show too few events to be judged, and matter too little.
const LEAST_VARIANCE: f64 = 0.01;
/// Chains that never move have no finite R-hat, and get this.
const LARGEST_R_HAT: f64 = 99.0;

/// How the chains behind a sampled result fared. Where they differ, it has the worst of them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostics {
    /// Whether the chains had stopped drifting, and each had a few effective draws of every
    /// quantity. If not, errors may be far larger than stated.
    pub converged: bool,
    /// The largest split R-hat. The chains are many and short, so up to about 1.5 is sound.
    pub r_hat: f64,
    /// The smallest effective sample size, over all chains.
    pub effective_samples: f64,
    /// Independent chains.
    pub chains: usize,
    /// Each one's sweeps before it was sampled.
    pub burn_in: usize,
    /// The temperatures between which each chain's states were exchanged. One if none were.
    pub temperatures: usize,
    /// Whether hard or heavy clauses kept the chains apart, which only moves that the method does
    /// not allow could cross.
    #[serde(skip)]
    pub(crate) is_trapped: bool,
}

impl Diagnostics {
    /// Of a run of `length` draws in each of some chains, in which these quantities were watched.
    pub(crate) fn new(
        spreads: impl IntoIterator<Item = Spread>,
        chains: usize,
        length: usize,
    ) -> Self {
        let mut found = Self {
            converged: true,
            r_hat: 1.0,
            effective_samples: (chains * length) as f64,
            chains,
            burn_in: 0,
            temperatures: 1,
            is_trapped: false,
        };
        for spread in spreads.into_iter().filter(Spread::is_judged) {
            found.converged &= !spread.is_slow();
            found.r_hat = found.r_hat.max(spread.r_hat(length));
            found.effective_samples = found
                .effective_samples
                .min(chains as f64 * spread.variance / spread.between_chains);
        }
        found
    }

    pub(crate) fn worst(self, other: Self) -> Self {
        Self {
            converged: self.converged && other.converged,
            r_hat: self.r_hat.max(other.r_hat),
            effective_samples: self.effective_samples.min(other.effective_samples),
            chains: self.chains.min(other.chains),
            burn_in: self.burn_in.max(other.burn_in),
            temperatures: self.temperatures.max(other.temperatures),
            is_trapped: self.is_trapped || other.is_trapped,
        }
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { r_hat, effective_samples, chains, burn_in, temperatures, .. } = self;
        let verdict = if self.converged { "converged" } else { "not converged" };
        write!(
            formatter,
            "{verdict}: R-hat {r_hat:.2}, {effective_samples:.0} effective samples, from {chains} chains after {burn_in} sweeps"
        )?;
        if *temperatures > 1 {
            write!(formatter, " at {temperatures} temperatures")?;
        }
        Ok(())
    }
}

/// The standard errors by which one of this many quantities may move within a window. Chance alone
/// takes one of them past it in about one window in a thousand.
pub(super) fn drift_limit(quantities: usize) -> f64 {
    (2.0 * (400.0 * quantities as f64).ln()).sqrt()
}

/// How one quantity varied in a run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spread {
    /// The variance of a single draw, about the mean of all chains.
    pub variance: f64,
    /// The variance of a chain's average, and that of half a chain's.
    pub between_chains: f64,
    pub between_halves: f64,
}

impl Spread {
    pub fn is_slow(&self) -> bool {
        self.is_judged() && self.variance < LEAST_DRAWS * self.between_chains
    }

    pub fn is_judged(&self) -> bool {
        self.variance >= LEAST_VARIANCE
    }

    /// The square root of the whole variance over that within half a chain (Gelman et al., 2013).
    fn r_hat(&self, length: usize) -> f64 {
        let half = (length / 2).max(2) as f64;
        let within = (self.variance - self.between_halves).max(0.0) * half / (half - 1.0);
        (self.variance / within).sqrt().min(LARGEST_R_HAT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn independent_draws_have_an_r_hat_of_one_and_frozen_chains_do_not() {
        let independent = Spread { variance: 2.0, between_chains: 0.02, between_halves: 0.04 };
        let sound = Diagnostics::new([independent], 8, 100);
        assert!(sound.converged && (sound.r_hat - 1.0).abs() < 1e-12);
        assert!((sound.effective_samples - 800.0).abs() < 1e-9);

        let frozen = Spread { variance: 2.0, between_chains: 2.0, between_halves: 2.0 };
        let stuck = Diagnostics::new([independent, frozen], 8, 100);
        assert_eq!(
            (stuck.converged, stuck.r_hat, stuck.effective_samples),
            (false, LARGEST_R_HAT, 8.0)
        );
    }
}
