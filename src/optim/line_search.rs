//! A line search for the strong Wolfe conditions (Nocedal and Wright, algorithms 3.5 and 3.6).

/// The share of the first slope's promise that a step must deliver.
pub(super) const DECREASE: f64 = 1e-4;
/// The share of the first slope that may remain at a step.
const FLATNESS: f64 = 0.9;
pub(super) const MOST_TRIALS: usize = 40;

/// The objective and its slope, some way along the line.
#[derive(Clone, Copy, Debug)]
pub(super) struct Trial {
    pub step: f64,
    pub value: f64,
    pub slope: f64,
}

/// Finds a step that lowers the objective enough and flattens it enough, starting with `step`.
/// `probe` gives the value and slope at a step, and its last call is at the step returned.
pub(super) fn strong_wolfe(
    origin: Trial,
    mut step: f64,
    mut probe: impl FnMut(f64) -> (f64, f64),
) -> Option<Trial> {
    // `best` has the lowest value so far. An acceptable step lies between it and `bound`.
    let (mut best, mut bound) = (origin, None);
    for _ in 0..MOST_TRIALS {
        let (value, slope) = probe(step);
        let trial = Trial { step, value, slope };
        let fell = value <= origin.value + DECREASE * step * origin.slope && value < best.value;
        if !fell {
            bound = Some(trial);
        } else if slope.abs() <= -FLATNESS * origin.slope {
            return Some(trial);
        } else {
            if slope * (step - best.step) >= 0.0 {
                bound = Some(best);
            }
            best = trial;
        }
        step = bound.map_or(4.0 * step, |bound| between(best, bound));
        if ((step - best.step) * origin.slope).abs() <= f64::EPSILON * origin.value.abs() {
            break;
        }
    }
    (best.step > 0.0).then(|| {
        probe(best.step);
        best
    })
}

/// The minimum of the cubic through two trials, kept clear of both so that the bracket shrinks.
fn between(near: Trial, far: Trial) -> f64 {
    let width = far.step - near.step;
    let d1 = near.slope + far.slope - 3.0 * (far.value - near.value) / width;
    let d2 = (d1 * d1 - near.slope * far.slope).sqrt().copysign(width);
    let share = 1.0 - (far.slope + d2 - d1) / (far.slope - near.slope + 2.0 * d2);
    near.step + width * if share.is_finite() { share.clamp(0.05, 0.9) } else { 0.25 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_conditions_hold_from_steps_far_too_short_or_too_long() {
        let line = |step: f64| (step.exp() - 20.0 * step, step.exp() - 20.0);
        let origin = Trial { step: 0.0, value: 1.0, slope: -19.0 };
        for first in [1e-8, 1e-2, 3.0, 50.0, 1e4] {
            let found = strong_wolfe(origin, first, line).unwrap();
            assert!(found.value <= 1.0 - DECREASE * 19.0 * found.step, "{found:?}");
            assert!(found.slope.abs() <= FLATNESS * 19.0, "{found:?}");
        }
    }
}
