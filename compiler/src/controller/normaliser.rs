//! Subtracts a mean, divides by a deviation and clips, before or after stacking.

use super::{FINITE, POSITIVE, Rule, constant, numbers, show};
use crate::Error;
use crate::ir::{self, Ir, Tensor};
use crate::spec::{Each, ObservationSpec};

/// What a normaliser is applied to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Sensors,
    Step,
    Stack,
}

pub(super) struct Normaliser {
    pub stage: Stage,
    mean: Option<Vec<f32>>,
    std: Option<Vec<f32>>,
    clip: Option<Vec<f32>>,
}

impl Normaliser {
    /// The length of the lists tells which stage they are for.
    pub fn new(
        given: &ObservationSpec,
        stages: [(Stage, usize); 3],
    ) -> Result<Option<Self>, Error> {
        const DEVIATION: Rule = (|value| value.is_normal() && value > 0.0, "finite and above zero");
        let keys = [&given.mean, &given.std, &given.clip];
        if keys.iter().all(|key| key.is_none()) {
            return Ok(None);
        }
        let listed = keys.iter().find_map(|key| match key {
            Some(Each::List(values)) => Some(values.len()),
            _ => None,
        });
        let fitting = stages.iter().find(|(_, width)| listed.is_none_or(|listed| listed == *width));
        let (stage, width) = *fitting.unwrap_or(&stages[1]);
        Ok(Some(Self {
            stage,
            mean: numbers("observation.mean", &given.mean, width, FINITE)?,
            std: numbers("observation.std", &given.std, width, DEVIATION)?,
            clip: numbers("observation.clip", &given.clip, width, POSITIVE)?,
        }))
    }

    pub fn build(&self, ir: &Ir, mut x: Tensor) -> ir::Result<Tensor> {
        ir.label("normalisation");
        if let Some(mean) = &self.mean {
            x = ir.sub(x, constant(ir, mean)?)?;
        }
        if let Some(std) = &self.std {
            x = ir.div(x, constant(ir, std)?)?;
        }
        let Some(limits) = &self.clip else { return Ok(x) };
        let limits = constant(ir, limits)?;
        ir.clamp(&x, ir.mul(&limits, -1.0)?, limits)
    }

    pub fn note(&self) -> String {
        let Self { stage, mean, std, clip } = self;
        let parts = [("mean", mean), ("std", std), ("clip", clip)];
        let parts = parts
            .iter()
            .filter_map(|(key, values)| Some(format!("{key} {}", show(values.as_ref()?))));
        let stage = match stage {
            Stage::Sensors => "the observations",
            Stage::Step => "each step",
            Stage::Stack => "the whole history",
        };
        format!("normalisation: of {stage}, with {}", parts.collect::<Vec<_>>().join(", "))
    }
}
