//! Choosing an action from its values.
//!
//! An action whose value is minus infinity or NaN is masked: no rule picks it, and each gives
//! `None` if nothing is left. Every rule takes time in proportion to the number of actions.

use rand_core::Rng;

/// The value of an action that may not be taken.
pub const MASKED: f32 = f32::NEG_INFINITY;

/// Masks each action that is not `allowed`.
pub fn mask(values: &mut [f32], allowed: &[bool]) {
    values.iter_mut().zip(allowed).filter(|(_, allowed)| !**allowed).for_each(|(v, _)| *v = MASKED);
}

/// A number drawn evenly from `0..1`.
#[inline]
pub fn unit(rng: &mut (impl Rng + ?Sized)) -> f32 {
    (rng.next_u32() >> 8) as f32 * (1.0 / (1 << 24) as f32)
}

/// A number drawn from `0..count`, evenly to within `count / 2³²`, in constant time.
#[inline]
pub fn below(count: usize, rng: &mut (impl Rng + ?Sized)) -> usize {
    ((u64::from(rng.next_u32()) * u64::from(count as u32)) >> 32) as usize
}

/// The largest value, or [`MASKED`].
#[inline]
pub fn max(values: &[f32]) -> f32 {
    values.iter().fold(MASKED, |best, &value| if value > best { value } else { best })
}

/// The mean of the values that are not masked, or zero.
pub fn mean(values: &[f32]) -> f32 {
    let allowed = values.iter().filter(|&&value| value > MASKED);
    let (sum, count) = allowed.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    sum / count.max(1) as f32
}

/// The first of the best actions.
pub fn first_best(values: &[f32]) -> Option<usize> {
    let best = max(values);
    values.iter().position(|&value| value == best && best > MASKED)
}

/// Any of the actions worth at least `least`, each as likely as the others.
#[inline(always)]
fn any_worth(values: &[f32], least: f32, rng: &mut (impl Rng + ?Sized)) -> Option<usize> {
    let count = values.iter().filter(|&&value| value >= least).count();
    let mut skip = if count > 1 { below(count, rng) } else { 0 };
    for (action, &value) in values.iter().enumerate() {
        if value >= least {
            let Some(rest) = skip.checked_sub(1) else { return Some(action) };
            skip = rest;
        }
    }
    None
}

/// The largest value, or else one that no masked action reaches.
#[inline]
pub(crate) fn best_or_least(values: &[f32]) -> f32 {
    values.iter().fold(f32::MIN, |best, &value| if value > best { value } else { best })
}

/// The best action, with ties broken fairly.
#[inline]
pub fn greedy(values: &[f32], rng: &mut (impl Rng + ?Sized)) -> Option<usize> {
    any_worth(values, best_or_least(values), rng)
}

/// With probability `epsilon` any action, and otherwise the best, with ties broken fairly.
#[inline(always)]
pub fn epsilon_greedy(
    values: &[f32],
    epsilon: f32,
    rng: &mut (impl Rng + ?Sized),
) -> Option<usize> {
    let best = best_or_least(values);
    any_worth(values, if unit(rng) < epsilon { f32::MIN } else { best }, rng)
}

/// The Boltzmann probabilities, in proportion to `exp(value / temperature)`. Nothing overflows,
/// and a temperature of zero shares everything among the best.
pub fn softmax(values: &[f32], temperature: f32, probabilities: &mut [f32]) {
    let best = max(values);
    for (probability, &value) in probabilities.iter_mut().zip(values) {
        *probability = boltzmann_weight(value, best, temperature);
    }
    normalise(probabilities);
}

fn boltzmann_weight(value: f32, best: f32, temperature: f32) -> f32 {
    let exponent = if value == best { 0.0 } else { (value - best) / temperature };
    if value > MASKED && exponent <= 0.0 { libm::expf(exponent) } else { 0.0 }
}

/// Scales weights so that they sum to one, unless they are all zero.
pub fn normalise(weights: &mut [f32]) {
    let total: f32 = weights.iter().sum();
    if total > 0.0 {
        weights.iter_mut().for_each(|weight| *weight /= total);
    }
}

/// An action drawn with the probabilities of [`softmax`].
pub fn boltzmann(values: &[f32], temperature: f32, rng: &mut (impl Rng + ?Sized)) -> Option<usize> {
    let best = max(values);
    sample(values.iter().map(|&value| boltzmann_weight(value, best, temperature)), rng)
}

/// An index drawn in proportion to its weight. One of zero is never drawn.
pub fn sample(
    weights: impl Iterator<Item = f32> + Clone,
    rng: &mut (impl Rng + ?Sized),
) -> Option<usize> {
    let mut left = unit(rng) * weights.clone().sum::<f32>();
    let mut chosen = None;
    for (index, weight) in weights.enumerate().filter(|&(_, weight)| weight > 0.0) {
        chosen = Some(index);
        left -= weight;
        if left < 0.0 {
            break;
        }
    }
    chosen
}

/// Pursuit: moves a state's action probabilities a share `rate` of the way to certainty in `best`.
pub fn pursue(probabilities: &mut [f32], best: usize, rate: f32) {
    for (action, probability) in probabilities.iter_mut().enumerate() {
        *probability += rate * (f32::from(action == best) - *probability);
    }
}
