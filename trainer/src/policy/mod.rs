//! A trained policy without exploration: all that lies between an observation and a command.

mod actions;
mod inputs;

pub use actions::{ActionSpace, Branch, Grid, Squash};
use haltere_sim::{BoxError, Controller, Evaluation, Task, evaluate_range};
pub use inputs::Inputs;
use serde::{Deserialize, Serialize};
use tch::Device;

use crate::Error;
use crate::experience::Normaliser;
use crate::nn::{Gru, Memory, Network, Parameters, Pass, Shape};

/// An environment in Python can be large, so no more than this are evaluated at once.
const MOST_IN_PYTHON: usize = 10;

/// Plain data, which no longer depends on the learner that made it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Policy {
    pub inputs: Inputs,
    pub normaliser: Option<Normaliser>,
    /// One member, with an output for each of the action space's scores. It reads the features,
    /// and then the state of the GRU if there is one.
    pub shape: Shape,
    /// The network's, and then the GRU's.
    pub parameters: Vec<f32>,
    pub actions: ActionSpace,
}

impl Policy {
    /// The width of the GRU's state, or zero if there is none.
    pub fn gru_units(&self) -> usize {
        self.shape.inputs() - self.inputs.width()
    }

    /// Makes it ready to act in `rows` episodes side by side.
    pub fn actor(&self, rows: usize) -> Actor<'_> {
        let (own, rest) = self.parameters.split_at(self.shape.parameter_count());
        let gru = (self.gru_units() > 0).then(|| {
            Gru::new(self.inputs.width(), self.gru_units(), Parameters::new(rest, Device::Cpu))
        });
        Actor {
            policy: self,
            pass: Network::new(self.shape.clone(), own, Device::Cpu).pass(rows),
            memory: Memory::new(gru.as_ref(), rows),
            stacks: vec![0.0; rows * self.inputs.stack_width()],
            scores: Vec::new(),
            commands: Vec::new(),
        }
    }

    /// Runs the episodes that `haltere run --episodes N --seed S` would.
    pub fn evaluate(&self, task: &Task, episodes: usize, seed: u64) -> Result<Evaluation, Error> {
        let at_once = if task.is_in_python() { MOST_IN_PYTHON } else { episodes.max(1) };
        let mut all = Evaluation::default();
        for first in (0..episodes).step_by(at_once) {
            let numbers = first..episodes.min(first + at_once);
            let mut actor = self.actor(numbers.len());
            let act = |seen: &[f32], commands: &mut [f32]| {
                actor.applied(commands)?;
                actor.act(seen, commands)
            };
            all.episodes.extend(evaluate_range(task, act, numbers, seed)?.episodes);
        }
        Ok(all)
    }
}

/// A [`Policy`] in the course of some episodes.
pub struct Actor<'a> {
    policy: &'a Policy,
    pass: Pass,
    memory: Memory,
    stacks: Vec<f32>,
    scores: Vec<f32>,
    /// Empty before the first step.
    commands: Vec<f32>,
}

impl Actor<'_> {
    /// The GRU's state after the last step.
    pub fn memory(&self) -> &[f32] {
        &self.memory.states
    }

    /// The network's outputs at the last step.
    pub fn scores(&self) -> &[f32] {
        &self.scores
    }
}

impl Controller for Actor<'_> {
    fn reset(&mut self) -> Result<(), BoxError> {
        self.commands.clear();
        self.memory.states.fill(0.0);
        Ok(())
    }

    fn act(&mut self, observations: &[f32], commands: &mut [f32]) -> Result<(), BoxError> {
        let Policy { inputs, normaliser, actions, .. } = self.policy;
        let mut previous = self.commands.chunks_exact(actions.commands());
        let stacks = self.stacks.chunks_exact_mut(inputs.stack_width());
        for (stack, observation) in stacks.zip(observations.chunks_exact(inputs.observations())) {
            match previous.next() {
                Some(command) => inputs.push(stack, observation, command),
                None => inputs.start(stack, observation),
            }
        }
        let mut features = Vec::new();
        inputs.encode(&self.stacks, &mut features);
        if let Some(normaliser) = normaliser {
            normaliser.apply(&mut features);
        }
        self.pass.forward(self.memory.join(&features)).clone_into(&mut self.scores);
        self.memory.advance();
        actions.command(&actions.greedy(&self.scores), &mut self.commands);
        commands.copy_from_slice(&self.commands);
        Ok(())
    }

    fn applied(&mut self, commands: &[f32]) -> Result<(), BoxError> {
        self.commands.iter_mut().zip(commands).for_each(|(ours, applied)| *ours = *applied);
        Ok(())
    }
}
