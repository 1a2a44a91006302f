//! Scores of worlds, and sums over all of them.

use super::program::Program;

/// Sums over the worlds that agree with the evidence.
pub struct Exact {
    pub log_partition: f64,
    /// By soft rule.
    pub counts: Vec<f64>,
    /// By atom.
    pub marginals: Vec<f64>,
}

impl Program {
    /// Each soft rule's true groundings, or `None` if the world breaks a block or a hard rule.
    fn counts(&self, world: &[bool]) -> Option<Vec<f64>> {
        let has_one = |block: &Vec<usize>| block.iter().filter(|&&atom| world[atom]).count() == 1;
        let exists = self.blocks.iter().all(has_one)
            && self.hard.iter().all(|grounding| grounding.holds(world));
        let counts = self.soft.iter().map(|rule| {
            rule.groundings.iter().filter(|grounding| grounding.holds(world)).count() as f64
        });
        exists.then(|| counts.collect())
    }

    fn weigh(&self, counts: &[f64]) -> f64 {
        self.soft.iter().zip(counts).map(|(rule, count)| rule.weight * count).sum()
    }

    /// `world` with every choice of values for the `open` atoms.
    fn worlds(&self, open: &[usize]) -> impl Iterator<Item = Vec<bool>> {
        (0..1u32 << open.len()).map(move |bits| {
            let mut world = self.world.clone();
            open.iter().enumerate().for_each(|(bit, &atom)| world[atom] = bits >> bit & 1 == 1);
            world
        })
    }

    /// The sum of `w_i n_i`, or `None` if the world breaks a block or a hard rule.
    pub fn score(&self, world: &[bool]) -> Option<f64> {
        self.counts(world).map(|counts| self.weigh(&counts))
    }

    /// The highest score over all values of the `open` atoms. The others are as in `world`.
    pub fn best_score(&self, open: &[usize]) -> f64 {
        self.worlds(open).filter_map(|world| self.score(&world)).fold(f64::MIN, f64::max)
    }

    /// Sums over all values of the `open` atoms. The others are as in `world`.
    pub fn exact(&self, open: &[usize]) -> Exact {
        let worlds: Vec<_> = self
            .worlds(open)
            .filter_map(|world| {
                self.counts(&world).map(|counts| (self.weigh(&counts), counts, world))
            })
            .collect();
        let highest = worlds.iter().map(|world| world.0).fold(f64::MIN, f64::max);
        let log_partition =
            highest + worlds.iter().map(|world| (world.0 - highest).exp()).sum::<f64>().ln();
        let mut exact = Exact {
            log_partition,
            counts: vec![0.0; self.soft.len()],
            marginals: vec![0.0; self.world.len()],
        };
        for (score, counts, world) in worlds {
            let chance = (score - log_partition).exp();
            exact.counts.iter_mut().zip(counts).for_each(|(sum, count)| *sum += chance * count);
            exact
                .marginals
                .iter_mut()
                .zip(world)
                .for_each(|(sum, truth)| *sum += chance * f64::from(truth));
        }
        exact
    }
}
