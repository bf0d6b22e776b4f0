//! Adam over one flat tensor.

use tch::Tensor;

use super::Parameters;
use super::device::Inbox;
use crate::Error;
use crate::nn::Archive;

const BETA1: f64 = 0.9;
const BETA2: f64 = 0.999;
const EPSILON: f64 = 1e-8;

/// The optimiser of Kingma and Ba. A step is six tensor operations, however many layers there are.
pub struct Adam {
    parameters: Parameters,
    max_norm: f32,
    steps: u64,
    mean: Tensor,
    square: Tensor,
    work: Tensor,
    /// The step's divisor is `offset + slope * √square`. Both are views of `coefficients`.
    coefficients: Inbox,
    offset: Tensor,
    slope: Tensor,
}

impl Adam {
    /// Optimises `parameters`. A gradient longer than `max_norm` is shortened, unless that is zero.
    pub fn new(parameters: &Parameters, max_norm: f32) -> Self {
        let zeros = || parameters.values.zeros_like();
        let coefficients = Inbox::zeros(&[2], parameters.values.device());
        Self {
            parameters: parameters.part(0, parameters.values.numel()),
            max_norm,
            steps: 0,
            mean: zeros(),
            square: zeros(),
            work: zeros(),
            offset: coefficients.tensor().get(0),
            slope: coefficients.tensor().get(1),
            coefficients,
        }
    }

    /// How many steps it has taken.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Moves the parameters against their gradient.
    pub fn step(&mut self, learning_rate: f32) {
        let Parameters { values, gradient } = &mut self.parameters;
        if self.max_norm > 0.0 {
            let norm = gradient.dot(gradient).double_value(&[]).sqrt();
            if norm > f64::from(self.max_norm) {
                let _ = gradient.g_mul_scalar_(f64::from(self.max_norm) / norm);
            }
        }
        self.steps += 1;
        let _ = self.mean.lerp_(gradient, 1.0 - BETA1);
        let _ = gradient.mul_out(&self.work, gradient);
        let _ = self.square.lerp_(&self.work, 1.0 - BETA2);

        // The learning rate, the sign and both bias corrections are folded into the divisor.
        let correction = |beta: f64| 1.0 - beta.powf(self.steps as f64);
        let scale = -correction(BETA1) / f64::from(learning_rate).max(1e-20);
        let slope = scale / correction(BETA2).sqrt();
        self.coefficients.fill(&[(scale * EPSILON) as f32, slope as f32]);
        let _ = self.square.sqrt_out(&self.work);
        let _ = self.offset.addcmul_out(&self.work, &self.work, &self.slope);
        let _ = values.addcdiv_(&self.mean, &self.work);

        // An idle unit's moments decay into subnormal numbers, on which some processors crawl.
        if self.steps.is_multiple_of(256) {
            for (moment, least) in [(&mut self.mean, 1e-20), (&mut self.square, 1e-32)] {
                let _ = moment.masked_fill_(&moment.abs().lt(least), 0.0);
            }
        }
    }

    /// Saves or restores the parameters, their gradient and the moments.
    pub fn persist(&mut self, name: &str, archive: &mut Archive) -> Result<(), Error> {
        archive.tensor(&format!("{name}.values"), &mut self.parameters.values)?;
        archive.tensor(&format!("{name}.gradient"), &mut self.parameters.gradient)?;
        archive.tensor(&format!("{name}.mean"), &mut self.mean)?;
        archive.tensor(&format!("{name}.square"), &mut self.square)?;
        archive.value(&format!("{name}.steps"), &mut self.steps)
    }
}
