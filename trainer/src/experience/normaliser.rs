//! Running means and deviations.

use serde::{Deserialize, Serialize};

/// Standardises rows of numbers by all that it has seen: `clip((x - mean) * scale)`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Normaliser {
    count: f64,
    running_mean: Vec<f64>,
    squares: Vec<f64>,
    mean: Vec<f32>,
    scale: Vec<f32>,
}

impl Normaliser {
    /// How many deviations from the mean a result may lie.
    pub const CLIP: f32 = 10.0;

    /// Starts from a faint belief in mean zero and deviation one, so that one row is enough.
    pub fn new(width: usize) -> Self {
        let belief = 1e-4;
        Self {
            count: belief,
            running_mean: vec![0.0; width],
            squares: vec![belief; width],
            mean: vec![0.0; width],
            scale: vec![1.0; width],
        }
    }

    /// Takes in more rows, by Welford's method.
    pub fn observe(&mut self, rows: &[f32]) {
        for row in rows.chunks_exact(self.mean.len()) {
            self.count += 1.0;
            let weight = self.count.recip();
            for ((&value, mean), squares) in
                row.iter().zip(&mut self.running_mean).zip(&mut self.squares)
            {
                let step = f64::from(value) - *mean;
                *mean += step * weight;
                *squares += step * (f64::from(value) - *mean);
            }
        }
        for index in 0..self.mean.len() {
            self.mean[index] = self.running_mean[index] as f32;
            self.scale[index] = (self.squares[index] / self.count + 1e-8).sqrt().recip() as f32;
        }
    }

    /// Standardises rows in place.
    pub fn apply(&self, rows: &mut [f32]) {
        for row in rows.chunks_exact_mut(self.mean.len()) {
            for ((value, mean), scale) in row.iter_mut().zip(&self.mean).zip(&self.scale) {
                *value = ((*value - mean) * scale).clamp(-Self::CLIP, Self::CLIP);
            }
        }
    }

    /// Each column's mean.
    pub fn mean(&self) -> &[f32] {
        &self.mean
    }

    /// One over each column's deviation.
    pub fn scale(&self) -> &[f32] {
        &self.scale
    }
}
