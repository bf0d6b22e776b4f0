//! Values that are linear in features, and the one temporal-difference update.

use crate::features::Feature;
use crate::memory::{at, limit};

/// The square of the most that one update may move a weight. An `f32` stops growing at 2²⁵ times
/// what is added to it, so no number of such moves reaches infinity.
const MAX_MOVE_SQUARED: f32 = 1e36;

/// Weights with one row for each feature and one column for each value, such as an action's.
#[derive(Debug)]
pub struct Linear<'m> {
    pub(crate) weights: &'m mut [f32],
    columns: usize,
}

impl<'m> Linear<'m> {
    /// Uses `weights` as they are. A feature with no row there is ignored.
    #[inline]
    pub fn new(weights: &'m mut [f32], columns: usize) -> Self {
        Self { weights, columns }
    }

    #[inline]
    fn row(&self, feature: &Feature) -> usize {
        (feature.index as usize).wrapping_mul(self.columns)
    }

    /// Writes the value of each column.
    #[inline]
    pub fn read(&self, active: &[Feature], values: &mut [f32]) {
        // For the usual few columns, the sums stay in registers.
        match values.len() {
            2 => self.read_few::<2>(active, values),
            3 => self.read_few::<3>(active, values),
            4 => self.read_few::<4>(active, values),
            _ => self.read_any(active, values),
        }
    }

    #[inline(always)]
    fn read_few<const N: usize>(&self, active: &[Feature], values: &mut [f32]) {
        let mut sums = [0.0; N];
        self.read_any(active, &mut sums);
        values.iter_mut().zip(sums).for_each(|(value, sum)| *value = sum);
    }

    #[inline(always)]
    fn read_any(&self, active: &[Feature], values: &mut [f32]) {
        // Starting from minus zero lets the first addition be left out.
        values.fill(-0.0);
        for feature in active {
            let start = self.row(feature);
            if let Some(row) = self.weights.get(start..start.wrapping_add(values.len())) {
                values.iter_mut().zip(row).for_each(|(sum, weight)| *sum += weight * feature.value);
            }
        }
    }

    /// The sum of the values of some columns.
    #[inline]
    pub fn value(&self, active: &[Feature], columns: &[usize]) -> f32 {
        let mut sum = -0.0;
        for &column in columns {
            for feature in active {
                sum += at(self.weights, self.row(feature).wrapping_add(column)) * feature.value;
            }
        }
        sum
    }

    /// Adds `amount` times the features to some columns. It changes nothing, and says so, if the
    /// move is not finite or is absurdly large.
    #[inline]
    pub fn add(&mut self, active: &[Feature], columns: &[usize], amount: f32) -> bool {
        self.add_with_norm(active, columns, amount, norm_squared(active))
    }

    #[inline(always)]
    fn add_with_norm(
        &mut self,
        active: &[Feature],
        columns: &[usize],
        amount: f32,
        norm_squared: f32,
    ) -> bool {
        let is_sound = amount * amount * norm_squared <= MAX_MOVE_SQUARED;
        if is_sound {
            for &column in columns {
                for feature in active {
                    let index = self.row(feature).wrapping_add(column);
                    if let Some(weight) = self.weights.get_mut(index) {
                        *weight += amount * feature.value;
                    }
                }
            }
        }
        is_sound
    }

    /// Moves the summed value of `columns` a share `step_size` of the way to `target`, and gives
    /// how far it moved. The share is at most one, whatever the number and size of the features,
    /// so an update cannot overshoot.
    #[inline]
    pub fn update(
        &mut self,
        active: &[Feature],
        columns: &[usize],
        target: f32,
        step_size: f32,
    ) -> f32 {
        let change = limit(step_size, 0.0, 1.0) * (target - self.value(active, columns));
        let norm_squared = norm_squared(active);
        let amount = change / (norm_squared * columns.len() as f32);
        if self.add_with_norm(active, columns, amount, norm_squared) { change } else { 0.0 }
    }
}

#[inline]
fn norm_squared(active: &[Feature]) -> f32 {
    active.iter().map(|feature| feature.value * feature.value).sum()
}

/// The textbook's α that moves a value by the share `step_size` of its error.
#[inline]
pub(crate) fn bounded_rate(step_size: f32, active: &[Feature], columns: &[usize]) -> f32 {
    limit(step_size, 0.0, 1.0) / (norm_squared(active) * columns.len() as f32)
}

/// The Dutch trace of true online TD(λ) (van Seijen and Sutton 2014).
#[derive(Debug)]
pub(crate) struct Trace<'m> {
    trace: Linear<'m>,
    /// The value of the coming step, as it was before the last update.
    pub old_value: Option<f32>,
}

impl<'m> Trace<'m> {
    /// Smaller traces are dropped, before they become subnormal and slow.
    const NEGLIGIBLE: f32 = 1e-12;

    pub fn new(memory: &'m mut [f32], columns: usize, old_value: Option<f32>) -> Self {
        Self { trace: Linear::new(memory, columns), old_value }
    }

    /// Ends the sequence of steps.
    pub fn cut(&mut self) {
        if self.old_value.take().is_some() {
            self.trace.weights.fill(0.0);
        }
    }

    /// One step, whose successor is worth `next_value`. `decay` is γλ. Gives the error.
    pub fn update(
        &mut self,
        weights: &mut Linear<'_>,
        (active, columns): (&[Feature], &[usize]),
        (target, next_value): (f32, f32),
        (step_size, decay): (f32, f32),
    ) -> f32 {
        let rate = bounded_rate(step_size, active, columns);
        let value = weights.value(active, columns);
        let old_value = self.old_value.replace(next_value).unwrap_or(value);
        let fresh = rate * (1.0 - decay * self.trace.value(active, columns));
        // z ← γλ z + fresh x, and w ← w + (target − old) z − α (value − old) x, in one pass.
        let error = target - old_value;
        if error.abs() <= f32::MAX && fresh.abs() <= f32::MAX {
            for (trace, weight) in self.trace.weights.iter_mut().zip(weights.weights.iter_mut()) {
                if trace.to_bits() != 0 {
                    *trace = if trace.abs() > Self::NEGLIGIBLE { *trace * decay } else { 0.0 };
                    let change = error * *trace;
                    if change * change <= MAX_MOVE_SQUARED {
                        *weight += change;
                    }
                }
            }
            self.trace.add(active, columns, fresh);
            weights.add(active, columns, error * fresh - rate * (value - old_value));
            target - value
        } else {
            self.cut();
            0.0
        }
    }
}
