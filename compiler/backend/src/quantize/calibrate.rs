//! Runs the `f32` program over sample observations, and records what each layer meets.

use super::probe::Probe;
use super::rounding::Covariance;
use crate::plan::Plan;
use crate::{Description, Error, Options};
use std::cell::OnceCell;
use std::collections::HashMap;

/// Rows beyond this many add little to a mean or covariance. Ranges use every row.
const MOST_SAMPLES: usize = 2048;

/// The least and greatest value of each element of a slice.
#[derive(Clone)]
pub(super) struct Ranges(pub(super) Vec<[f64; 2]>);

impl Ranges {
    pub(super) fn new(len: usize) -> Self {
        Self(vec![[f64::INFINITY, f64::NEG_INFINITY]; len])
    }

    pub(super) fn include(&mut self, values: &[f32]) {
        for ([low, high], value) in self.0.iter_mut().zip(values) {
            let value = if value.is_nan() { f64::INFINITY } else { f64::from(*value) };
            (*low, *high) = (low.min(value), high.max(value));
        }
    }

    /// The least and greatest value of any element.
    pub(super) fn overall(&self) -> [f64; 2] {
        let all = Self::new(1).0[0];
        self.0.iter().fold(all, |[least, most], &[low, high]| [least.min(low), most.max(high)])
    }
}

/// What one layer read and wrote.
pub(super) struct Seen {
    pub(super) inputs: Ranges,
    pub(super) outputs: Ranges,
    /// Some of its input rows.
    samples: Vec<Vec<f32>>,
    covariance: OnceCell<Covariance>,
}

impl Seen {
    pub(super) fn mean_input(&self) -> Vec<f64> {
        let mean = |index: usize| self.samples.iter().map(|row| f64::from(row[index])).sum::<f64>();
        (0..self.inputs.0.len()).map(|index| mean(index) / self.samples.len() as f64).collect()
    }

    pub(super) fn covariance(&self) -> &Covariance {
        self.covariance.get_or_init(|| Covariance::new(&self.samples, &self.mean_input()))
    }
}

pub(super) struct Calibration {
    /// By the index of the layer's stage.
    pub(super) layers: HashMap<usize, Seen>,
    actions: Ranges,
}

impl Calibration {
    pub(super) fn run(
        plan: &Plan,
        description: &Description,
        options: &Options,
    ) -> Result<Self, Error> {
        let (rows, width) = (options.calibration, plan.ports.observation.len);
        if rows.is_empty() || !rows.len().is_multiple_of(width) {
            return Err(Error::Calibration { width, values: rows.len() });
        }
        let mut probe = Probe::new(plan, description)?;
        let mut layers: Vec<_> = (probe.layers().into_iter())
            .map(|(index, input, out)| {
                let (inputs, outputs) = (Ranges::new(input.len), Ranges::new(out.len));
                (
                    index,
                    input,
                    out,
                    Seen { inputs, outputs, samples: Vec::new(), covariance: OnceCell::new() },
                )
            })
            .collect();
        let mut actions = Ranges::new(plan.ports.action.len);
        let sample_every = (rows.len() / width).div_ceil(MOST_SAMPLES);
        for (row, observation) in rows.chunks(width).enumerate() {
            probe
                .step(observation, options.episode_starts.binary_search(&row).is_ok())
                .map_err(|fault| Error::CalibrationFault { row, fault })?;
            actions.include(&probe.action);
            for (_, input, out, seen) in &mut layers {
                // A layer may read state before or after the step rewrites it.
                probe.earlier_values(*input).inspect(|values| seen.inputs.include(values));
                seen.inputs.include(probe.values(*input));
                seen.outputs.include(probe.values(*out));
                if row % sample_every == 0 {
                    seen.samples.push(probe.values(*input).to_vec());
                }
            }
        }
        for (index, _, _, seen) in &layers {
            if !seen
                .inputs
                .overall()
                .iter()
                .chain(&seen.outputs.overall())
                .all(|end| end.is_finite())
            {
                return Err(Error::Unquantizable {
                    label: plan.program.steps[*index].label.clone(),
                });
            }
        }
        Ok(Self {
            layers: layers.into_iter().map(|(index, _, _, seen)| (index, seen)).collect(),
            actions,
        })
    }

    /// A power of two that puts the largest action near 2^15, far from the ends of an `i32`.
    pub(super) fn integer_action_scale(&self, description: &Description) -> f32 {
        if description.actions.iter().all(|action| action.discrete) {
            return 1.0;
        }
        let bounds =
            description.actions.iter().flat_map(|action| [action.low, action.high]).map(f64::from);
        let ends = bounds.filter(|bound| bound.is_finite()).chain(self.actions.overall());
        let largest = ends.map(f64::abs).fold(1e-20, f64::max);
        2f64.powi(15 - largest.log2().ceil() as i32) as f32
    }
}
