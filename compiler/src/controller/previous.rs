//! The last action, as one more input of the network.

use super::{Channels, Output};
use crate::Error;
use crate::ir::{self, DataType, Ir, Tensor};
use crate::spec::{PreviousAction, PreviousKind};

pub(super) struct Previous {
    pub kind: PreviousKind,
    /// How many observations come before it.
    pub at: usize,
    /// For each action, its least value and number of flags if it is one-hot encoded.
    pub choices: Vec<Option<(f32, usize)>>,
}

impl Previous {
    pub fn new(
        given: &PreviousAction,
        output: &Output,
        actions: &Channels,
        step: usize,
    ) -> Result<Self, Error> {
        let mut choices = match given.kind {
            PreviousKind::Raw => {
                output.raw_choices.iter().map(|count| Some((0.0, (*count)? as usize))).collect()
            }
            PreviousKind::Applied => {
                actions.iter().map(|a| Some((a.low, a.choices()? as usize))).collect::<Vec<_>>()
            }
        };
        if !given.one_hot {
            choices.fill(None);
        } else if choices.iter().all(Option::is_none) {
            let problem = "previous_action.one_hot is set, but the action is not discrete";
            return Err(Error::spec(problem, "remove it, or state action.choices"));
        }
        let mut previous = Self { kind: given.kind, at: 0, choices };
        let sensors = step.saturating_sub(previous.width());
        previous.at = given.at.unwrap_or(sensors);
        if sensors == 0 || previous.at > sensors {
            let (width, at) = (previous.width(), previous.at);
            let problem = format!(
                "a previous action of {width} numbers at {at} does not fit a step of {step}"
            );
            return Err(Error::spec(
                problem,
                "correct previous_action.at, or remove [previous_action]",
            ));
        }
        Ok(previous)
    }

    pub fn width(&self) -> usize {
        self.choices.iter().map(|choices| choices.map_or(1, |(_, count)| count)).sum()
    }

    /// The action as the network reads it. No flag is set before the first step.
    pub fn encode(&self, ir: &Ir, action: &Tensor, has_run: &Tensor) -> ir::Result<Tensor> {
        let part = |(index, choices): (usize, &Option<(f32, usize)>)| {
            let value = action.narrow(0, index, 1);
            let Some((least, count)) = *choices else { return Ok(value) };
            let values =
                ir.vector((0..count).map(|i| f64::from(least) + i as f64), DataType::Float)?;
            ir.mul(has_run, ir.equal(value, values)?)
        };
        ir.concat(&self.choices.iter().enumerate().map(part).collect::<ir::Result<Vec<_>>>()?, 0)
    }

    pub fn note(&self) -> String {
        let Self { kind, at, choices } = self;
        let kind = if *kind == PreviousKind::Raw { "raw" } else { "applied" };
        let encoding = if choices.iter().any(Option::is_some) { ", one-hot" } else { "" };
        format!("previous action: {kind}{encoding}, after {at} observations")
    }
}
