//! The temperatures of parallel tempering, spaced for equal rates of rejection (Syed et al., 2022).

pub(super) const FIRST_TEMPERATURES: usize = 10;
const MOST_TEMPERATURES: usize = 48;
/// The share of exchanges that should fail between neighbours.
const REJECTION: f64 = 0.4;

/// Inverse temperatures, falling from one to zero. The first guess falls by equal factors until the
/// heaviest cost is light.
pub(super) fn first_ladder(costs: &[f64]) -> Vec<f64> {
    let heaviest =
        costs.iter().filter(|cost| cost.is_finite()).fold(0.0, |most, cost| cost.abs().max(most));
    let lowest = (0.3 / heaviest).min(0.1);
    let rung = |rung: usize| lowest.powf(rung as f64 / (FIRST_TEMPERATURES - 2) as f64);
    (0..FIRST_TEMPERATURES - 1).map(rung).chain([0.0]).collect()
}

/// A new ladder, given each pair's rate of rejection on the old. Each rung has the nearest old one.
pub(super) fn respaced(ladder: &[f64], rejections: &[f64]) -> Vec<(f64, usize)> {
    // A little is added so that the barrier rises strictly.
    let rises = || rejections.iter().map(|rate| rate + 1e-3);
    let barrier: f64 = rises().sum();
    let gaps = ((barrier / REJECTION).ceil() as usize).clamp(2, MOST_TEMPERATURES - 1);
    let (mut rungs, mut below) = (Vec::new(), 0.0);
    for (pair, rise) in rises().enumerate() {
        while rungs.len() < gaps && barrier * rungs.len() as f64 / gaps as f64 <= below + rise {
            let share = (barrier * rungs.len() as f64 / gaps as f64 - below) / rise;
            rungs.push((
                ladder[pair] + share * (ladder[pair + 1] - ladder[pair]),
                pair + usize::from(share > 0.5),
            ));
        }
        below += rise;
    }
    rungs.push((0.0, ladder.len() - 1));
    rungs
}
