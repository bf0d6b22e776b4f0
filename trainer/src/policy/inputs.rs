//! From observations to what a network reads: history, the previous action and one-hot choices.

use haltere_compiler::Spec;
use haltere_compiler::spec::{Fill, History, Order, PreviousAction, PreviousKind};
use haltere_runtime::{Channel, Interface};
use serde::{Deserialize, Serialize};

/// A whole number with more values than this is read as a quantity, not as a choice.
const MAX_ONE_HOT: u32 = 1024;

/// A *frame* is an observation, then the command before it if that is wanted. A *stack* is the
/// latest frames, oldest first, and is the exported graph's input. *Features* are the stack's real
/// numbers, then a flag for each value of each of its discrete ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inputs {
    observations: usize,
    frame: usize,
    /// The frames in a stack.
    pub history: usize,
    /// The columns of a stack that are real numbers.
    pub reals: Vec<usize>,
    /// The column and the value that each flag stands for.
    pub flags: Vec<(usize, f32)>,
}

impl Inputs {
    /// The inputs for a plant, with `history` frames.
    pub fn new(interface: &Interface, history: usize, previous_action: bool) -> Self {
        let previous: &[Channel] = if previous_action { interface.actions } else { &[] };
        let frame = [interface.observations, previous].concat();
        let (mut reals, mut flags) = (Vec::new(), Vec::new());
        for (column, channel) in frame.repeat(history).iter().enumerate() {
            match channel.choices().filter(|&choices| choices <= MAX_ONE_HOT) {
                Some(choices) => {
                    flags.extend((0..choices).map(|at| (column, channel.low + at as f32)))
                }
                None => reals.push(column),
            }
        }
        Self {
            observations: interface.observations.len(),
            frame: frame.len(),
            history,
            reals,
            flags,
        }
    }

    /// The width of an observation.
    pub fn observations(&self) -> usize {
        self.observations
    }

    /// The width of a stack.
    pub fn stack_width(&self) -> usize {
        self.frame * self.history
    }

    /// How many features a stack has.
    pub fn width(&self) -> usize {
        self.reals.len() + self.flags.len()
    }

    /// Fills `stack` with an episode's first frame, whose previous command is zero.
    pub fn start(&self, stack: &mut [f32], observation: &[f32]) {
        for frame in stack.chunks_exact_mut(self.frame) {
            frame[..self.observations].copy_from_slice(observation);
            frame[self.observations..].fill(0.0);
        }
    }

    /// Drops the oldest frame, and adds the `observation` that `command` led to.
    pub fn push(&self, stack: &mut [f32], observation: &[f32], command: &[f32]) {
        stack.copy_within(self.frame.., 0);
        let newest = &mut stack[self.frame * (self.history - 1)..];
        newest
            .iter_mut()
            .zip(observation.iter().chain(command))
            .for_each(|(slot, &value)| *slot = value);
    }

    /// Replaces `features` with those of each of `stacks`.
    pub fn encode(&self, stacks: &[f32], features: &mut Vec<f32>) {
        features.clear();
        if self.flags.is_empty() {
            return features.extend_from_slice(stacks);
        }
        for stack in stacks.chunks_exact(self.stack_width()) {
            features.extend(self.reals.iter().map(|&column| stack[column]));
            features.extend(
                self.flags.iter().map(|&(column, value)| f32::from(stack[column] == value)),
            );
        }
    }

    /// Tells the compiler how to build the same stack on the device.
    pub fn describe(&self, spec: &mut Spec) {
        spec.previous_action = (self.frame > self.observations).then_some(PreviousAction {
            kind: PreviousKind::Applied,
            at: None,
            one_hot: false,
        });
        spec.history = (self.history > 1).then_some(History {
            length: Some(self.history),
            order: Some(Order::OldestFirst),
            fill: Fill::First,
            terms: None,
            term: Vec::new(),
        });
    }
}
