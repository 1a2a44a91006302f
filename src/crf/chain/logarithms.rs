//! Forward-backward in `f64` logarithms: slow, but finite for any finite scores.

use super::links::Links;
use super::pairs::Pairs;
use crate::math::real::Real;

fn log_sum_exp(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let highest = terms.clone().fold(f64::MIN, f64::max);
    highest + terms.map(|term| (term - highest).exp()).sum::<f64>().ln()
}

/// Adds `scale` times the marginals to `nodes` and `pairs`. Returns `log Z`.
#[cold]
pub(super) fn add_marginals_by_logs<F: Real>(
    scores: &[F],
    links: &Links<F>,
    scale: f64,
    nodes: &mut [F],
    mut pairs: Pairs<F>,
) -> f64 {
    let (labels, stride, tokens) = (links.labels, links.stride, scores.len() / links.stride);
    let score = |token: usize, label: usize| scores[token * stride + label].to_f64();
    let link = |token: usize, from: usize, to: usize| {
        links.scores(token)[from * stride + to].to_f64() + score(token, to)
    };
    let (mut alphas, mut betas) =
        (vec![vec![0.0; labels]; tokens], vec![vec![0.0; labels]; tokens]);
    alphas[0] = (0..labels).map(|label| score(0, label)).collect();
    for (token, back) in (1..tokens).zip((0..tokens - 1).rev()) {
        for label in 0..labels {
            alphas[token][label] = log_sum_exp(
                (0..labels).map(|from| alphas[token - 1][from] + link(token, from, label)),
            );
            betas[back][label] =
                log_sum_exp((0..labels).map(|to| link(back + 1, label, to) + betas[back + 1][to]));
        }
    }
    let log_partition = log_sum_exp(alphas[tokens - 1].iter().copied());
    // Rounding in huge scores can leave a log probability above zero.
    let share = |log_mass: f64| scale * (log_mass - log_partition).min(0.0).exp();
    for (token, label) in (0..tokens).flat_map(|token| (0..labels).map(move |label| (token, label)))
    {
        nodes[token * stride + label] +=
            F::from_f64(share(alphas[token][label] + betas[token][label]));
        if let Some((sums, rows)) = pairs.as_mut().filter(|_| token > 0) {
            for (from, alpha) in alphas[token - 1].iter().enumerate() {
                sums.add(
                    rows,
                    token,
                    from * labels + label,
                    share(alpha + link(token, from, label) + betas[token][label]),
                );
            }
        }
    }
    log_partition
}
