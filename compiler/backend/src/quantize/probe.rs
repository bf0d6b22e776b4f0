//! Runs the `f32` program with nothing overwritten, so that each layer's values can be read.

use haltere_runtime::Fault;

use crate::allocate::{Allocation, Reuse, allocate};
use crate::plan::Plan;
use crate::program::{Buffer, Slice};
use crate::{Description, Error, Runner, write};

pub(super) struct Probe<'a> {
    plan: &'a Plan,
    allocation: Allocation,
    runner: Runner,
    observation: Vec<f32>,
    /// The state before the last step.
    before: Vec<f32>,
    pub(super) action: Vec<f32>,
}

impl<'a> Probe<'a> {
    pub(super) fn new(plan: &'a Plan, description: &Description) -> Result<Self, Error> {
        let allocation = allocate(plan, Reuse::No);
        let runner = write::untested_runner(plan, &allocation, description)?;
        let action = vec![0.0; plan.ports.action.len];
        Ok(Self { plan, allocation, runner, observation: Vec::new(), before: Vec::new(), action })
    }

    /// Each layer's stage, input and output, in the order that they run.
    pub(super) fn layers(&self) -> Vec<(usize, Slice, Slice)> {
        let stages = self.plan.program.steps.iter().enumerate();
        let layer = |(index, stage): (_, &crate::program::Step)| {
            stage.op.as_layer().map(|(input, out)| (index, input, out))
        };
        stages.filter_map(layer).collect()
    }

    pub(super) fn step(&mut self, observation: &[f32], is_first: bool) -> Result<(), Fault> {
        if is_first {
            self.runner.reset();
        }
        observation.clone_into(&mut self.observation);
        self.runner.scratch()[..self.allocation.state_len].clone_into(&mut self.before);
        self.runner.step(observation, &mut self.action).map(drop)
    }

    /// What `slice` holds after the last step.
    pub(super) fn values(&self, slice: Slice) -> &[f32] {
        self.read(slice, self.runner.scratch())
    }

    /// What it held before, if it is state.
    pub(super) fn earlier_values(&self, slice: Slice) -> Option<&[f32]> {
        let is_state = matches!(self.plan.program.buffers[slice.start.buffer.0], Buffer::State(_));
        is_state.then(|| self.read(slice, &self.before))
    }

    fn read<'s>(&'s self, slice: Slice, scratch: &'s [f32]) -> &'s [f32] {
        let buffer = slice.start.buffer;
        let whole = match &self.plan.program.buffers[buffer.0] {
            _ if buffer == self.plan.ports.observation.start.buffer => &self.observation,
            Buffer::Constant(values) => values,
            _ => &scratch[self.allocation.buffers[buffer.0]..],
        };
        &whole[slice.start.offset..][..slice.len]
    }
}
