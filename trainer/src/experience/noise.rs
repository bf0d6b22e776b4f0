//! Exploration noise that is white, or smooth in time.

use haltere_runtime::Outcome;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::Random;

/// The settings of [`Noise`].
#[derive(Clone, Copy, Debug, Deserialize)]
#[allow(missing_docs)]
pub struct NoiseSettings {
    pub noise: NoiseKind,
    pub noise_theta: f32,
}

/// How one step's noise relates to the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoiseKind {
    /// Not at all.
    Gaussian,
    /// It forgets `noise_theta` of its value each step.
    OrnsteinUhlenbeck,
}

/// A standard normal number for each action of each environment.
///
/// Every single step is standard normal whatever the correlation, so an algorithm's
/// log-probabilities hold for either kind.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Noise {
    values: Vec<f32>,
    correlation: f32,
    random: Random,
}

impl Noise {
    /// Noise for `len` numbers at a time.
    pub fn new(settings: NoiseSettings, len: usize, random: &mut Random) -> Self {
        let correlation = match settings.noise {
            NoiseKind::Gaussian => 0.0,
            NoiseKind::OrnsteinUhlenbeck => 1.0 - settings.noise_theta,
        };
        let mut random = Random::from_rng(random);
        let values = (0..len).map(|_| random.sample(StandardNormal)).collect();
        Self { values, correlation, random }
    }

    /// This step's noise, environment after environment.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// Moves on one step. An environment whose episode ended starts afresh.
    pub fn advance(&mut self, outcomes: &[Outcome]) {
        let width = self.values.len() / outcomes.len();
        for (values, &outcome) in self.values.chunks_exact_mut(width).zip(outcomes) {
            let kept = if outcome == Outcome::Continuing { self.correlation } else { 0.0 };
            let fresh = (1.0 - kept * kept).sqrt();
            for value in values {
                *value = kept * *value + fresh * self.random.sample::<f32, _>(StandardNormal);
            }
        }
    }
}
