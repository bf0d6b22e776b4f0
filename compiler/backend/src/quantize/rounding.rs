//! Rounds a row of weights so that their errors cancel on inputs like the calibration's.

/// The integers that a row's weights may take.
#[derive(Clone, Copy)]
pub(super) enum Lattice<'a> {
    Halfwords,
    Bytes,
    /// Halfwords whose low bytes are these signed bytes.
    EndingIn(&'a [i16]),
}

impl Lattice<'_> {
    fn nearest(self, index: usize, target: f64) -> i16 {
        match self {
            Self::Halfwords => target.round() as i16,
            Self::Bytes => (target.round() as i8).into(),
            Self::EndingIn(bytes) => {
                let low = bytes[index] & 0xff;
                i16::from(((target - f64::from(low)) / 256.0).round() as i8) * 256 + low
            }
        }
    }
}

/// How a layer's inputs vary together.
pub(super) struct Covariance {
    len: usize,
    values: Vec<f32>,
}

impl Covariance {
    pub(super) fn new(samples: &[Vec<f32>], means: &[f64]) -> Self {
        let len = means.len();
        let mut values = vec![0.0; len * len];
        for sample in samples {
            let centred: Vec<f32> =
                sample.iter().zip(means).map(|(&x, mean)| (f64::from(x) - mean) as f32).collect();
            for (row, a) in values.chunks_mut(len).zip(&centred) {
                row.iter_mut().zip(&centred).for_each(|(sum, b)| *sum += a * b);
            }
        }
        Self { len, values }
    }

    fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.len..][..self.len]
    }
}

/// Rounds to nearest. Given the inputs' covariance and integer steps, then moves one weight at a
/// time to wherever the variance of the row's error is least.
pub(super) fn round(
    targets: &[f64],
    lattice: Lattice,
    inputs: Option<(&Covariance, &[f64])>,
) -> Vec<i16> {
    const SWEEPS: usize = 4;
    /// Holds each weight near its own value, as later inputs will differ from the calibration's.
    const DAMPING: f64 = 0.05;
    let mut weights: Vec<i16> =
        targets.iter().enumerate().map(|(index, &target)| lattice.nearest(index, target)).collect();
    let Some((covariance, steps)) = inputs else { return weights };
    let variance =
        |index: usize| f64::from(covariance.row(index)[index]) / (steps[index] * steps[index]);
    let damping = DAMPING * (0..targets.len()).map(variance).sum::<f64>() / targets.len() as f64;
    if !damping.is_normal() {
        return weights;
    }
    // For each input, its covariance with the row's error.
    let mut slopes = vec![0.0f32; targets.len()];
    let shift = |slopes: &mut [f32], index: usize, by: f64| {
        let by = (by / steps[index]) as f32;
        slopes
            .iter_mut()
            .zip(covariance.row(index))
            .for_each(|(slope, value)| *slope += by * value);
    };
    for (index, (&weight, target)) in weights.iter().zip(targets).enumerate() {
        shift(&mut slopes, index, f64::from(weight) - target);
    }
    for _ in 0..SWEEPS {
        for (index, (weight, target)) in weights.iter_mut().zip(targets).enumerate() {
            let now = f64::from(*weight);
            let slope = f64::from(slopes[index]) / steps[index] + damping * (now - target);
            let moved = lattice.nearest(index, now - slope / (variance(index) + damping));
            if moved != *weight && slope.is_finite() {
                shift(&mut slopes, index, f64::from(moved) - now);
                *weight = moved;
            }
        }
    }
    weights
}
