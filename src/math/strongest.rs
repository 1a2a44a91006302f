//! The few largest of many weights, found in one pass.

/// Keeps the things whose weights have the largest size, and the first among equals.
#[derive(Clone)]
pub(crate) struct Strongest<T> {
    most: usize,
    kept: Vec<(T, f64)>,
    /// No weight of this size or less can be among the strongest.
    floor: f64,
}

impl<T> Strongest<T> {
    pub fn new(most: usize) -> Self {
        Self { most, kept: Vec::new(), floor: f64::NEG_INFINITY }
    }

    pub fn among(most: usize, all: impl IntoIterator<Item = (T, f64)>) -> Vec<(T, f64)> {
        let mut strongest = Self::new(most);
        all.into_iter().for_each(|(thing, weight)| strongest.offer(weight, || thing));
        strongest.finish()
    }

    #[inline]
    pub fn offer(&mut self, weight: f64, thing: impl FnOnce() -> T) {
        if weight.abs() > self.floor {
            self.kept.push((thing(), weight));
            if self.kept.len() / 2 > self.most {
                self.prune();
                self.floor = self.kept.last().map_or(f64::INFINITY, |last| last.1.abs());
            }
        }
    }

    fn prune(&mut self) {
        self.kept.sort_by(|left, right| right.1.abs().total_cmp(&left.1.abs()));
        self.kept.truncate(self.most);
    }

    /// Largest first.
    pub fn finish(mut self) -> Vec<(T, f64)> {
        self.prune();
        self.kept
    }
}
