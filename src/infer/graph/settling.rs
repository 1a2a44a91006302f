//! How long a graph's chains burn in: windows double until one shows them settled, and chains that
//! are still apart are tempered.

use super::chains::{Entries, GraphChains};
use super::run::Run;
use crate::infer::diagnostics::Diagnostics;
use crate::infer::patience::{Remedy, SHORTEST_WINDOW, remedy};

/// Chains on their way to their distribution.
pub(crate) struct Settling<'a> {
    pub chains: GraphChains,
    scores: &'a [f64],
    may_temper: bool,
    /// The length of the run of samples that will follow. A longer one earns more patience.
    sweeps: usize,
    window: usize,
}

impl<'a> Settling<'a> {
    pub fn new(chains: GraphChains, scores: &'a [f64], may_temper: bool, sweeps: usize) -> Self {
        Self { chains, scores, may_temper, sweeps, window: SHORTEST_WINDOW }
    }

    /// Runs ever longer windows, until one shows the chains settled or the next would cost too much.
    pub fn settle(&mut self) -> Diagnostics {
        self.chains.burn(self.scores, self.window);
        loop {
            let (_, found) = self.watch(self.window, Entries::Unary);
            if found.converged || !self.try_harder() {
                return found;
            }
        }
    }

    /// Burns the chains in, and then samples.
    pub fn sample(mut self, entries: Entries) -> (Run, Diagnostics) {
        loop {
            let settled = self.settle();
            let (run, mut found) = self.watch(self.sweeps, entries);
            // Only a run longer than the last window adds to what is known of mixing.
            if self.sweeps <= self.window {
                (found.converged, found.r_hat) = (true, settled.r_hat);
            }
            found.converged &= settled.converged;
            if found.converged || !settled.converged || !self.try_harder() {
                return (run, found);
            }
        }
    }

    fn watch(&mut self, sweeps: usize, entries: Entries) -> (Run, Diagnostics) {
        let (burn_in, temperatures) = (self.chains.clock(), self.chains.temperatures());
        let run = self.chains.run(self.scores, sweeps, entries);
        let found = Diagnostics { burn_in, temperatures, ..run.diagnostics() };
        (run, found)
    }

    /// Gets ready for a further window, unless that would cost too much.
    fn try_harder(&mut self) -> bool {
        let (chains, scores) = (&mut self.chains, self.scores);
        let (work, is_tempered) = (self.window as f64 * chains.sweep_work(), chains.is_tempered());
        match remedy(self.window, work, self.sweeps, is_tempered, self.may_temper) {
            None => return false,
            Some(Remedy::Temper) => {
                chains.temper(scores);
                chains.burn(scores, SHORTEST_WINDOW);
                chains.temper(scores);
                self.window /= 2;
                chains.burn(scores, self.window);
            }
            Some(Remedy::Lengthen) => {
                if is_tempered {
                    chains.temper(scores);
                }
                self.window *= 2;
            }
        }
        true
    }
}
