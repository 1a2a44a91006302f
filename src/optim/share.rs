//! One rank's part of a loss that several ranks add up.

use super::objective::Expansion;
use crate::cluster::Cluster;
use crate::math::Curvature;
use crate::math::lanes::LANES;

#[derive(Clone, Debug, Default)]
pub(crate) struct Share {
    pub cluster: Cluster,
    /// If so, every rank has all the data, but chains of its own, and their results are averaged.
    pub is_copy: bool,
}

impl Share {
    fn scale(&self) -> f64 {
        if self.is_copy { (self.cluster.size() as f64).recip() } else { 1.0 }
    }

    fn add_up(&self, values: &mut [f64]) {
        if !self.cluster.is_alone() {
            self.cluster.sum(values);
            values.iter_mut().for_each(|value| *value *= self.scale());
        }
    }

    /// Turns this rank's loss and gradient into the whole.
    pub fn whole(&self, loss: Option<f64>, gradient: &mut [f64]) -> Option<f64> {
        self.add_up(gradient);
        self.cluster.known_total(loss).map(|loss| loss * self.scale())
    }

    pub fn whole_curvature(&self, curvature: &mut Curvature) {
        curvature.spread_over(&self.cluster, self.scale());
    }

    pub fn whole_expansion(&self, mut part: Expansion) -> Expansion {
        part.loss = self.whole(part.loss, &mut part.gradient);
        self.whole_curvature(&mut part.curvature);
        if part.loss.is_none() && !self.cluster.is_alone() {
            // The ranks' errors are independent, so their sums are distributed like the whole's.
            part.noise.resize(LANES, vec![0.0; part.gradient.len()]);
            let mut flat = part.noise.concat();
            self.add_up(&mut flat);
            part.noise = flat.chunks(part.gradient.len().max(1)).map(<[f64]>::to_vec).collect();
        }
        Expansion {
            trusted: !self.cluster.any(!part.trusted),
            work: self.cluster.total(part.work),
            ..part
        }
    }
}
