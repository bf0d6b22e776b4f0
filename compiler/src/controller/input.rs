//! From the observation to the network's input: what is derived, the previous action, normalisation
//! and history.

use haltere_runtime::Interface;

use super::derived::{Derived, spliced};
use super::history::Stack;
use super::normaliser::{Normaliser, Stage};
use super::previous::Previous;
use super::{Channels, FINITE, Output, constant, numbers};
use crate::ir::{self, DataType, Ir, Tensor};
use crate::network::Network;
use crate::spec::{Counter, Supplied};
use crate::{Error, Spec, limits};

pub(super) struct Input {
    pub previous: Option<Previous>,
    normaliser: Option<Normaliser>,
    pub derived: Derived,
    pub history: Option<Stack>,
    supplied: Vec<Value>,
    /// Where the network reads a flag for resets that the device does not observe.
    episode_start: Option<usize>,
}

/// What an input that is not observed is given. A counter fills so many numbers.
enum Value {
    Constant(Vec<f32>),
    Counter(Counter, usize),
}

impl Input {
    pub fn new(
        network: &Network,
        spec: &Spec,
        output: &Output,
        actions: &Channels,
        task: Option<&Interface>,
    ) -> Result<Self, Error> {
        let attempt =
            |episode_start| Self::with(episode_start, network, spec, output, actions, task);
        // The flag is an observation like any other, unless the stated names leave no room for it.
        let named = spec.observation.names.as_ref().map(Vec::len);
        match network.episode_start().map(|place| attempt(Some(place))) {
            Some(Ok(input)) if Some(input.derived.sensors) == named => Ok(input),
            _ => attempt(None),
        }
    }

    fn with(
        episode_start: Option<usize>,
        network: &Network,
        spec: &Spec,
        output: &Output,
        actions: &Channels,
        task: Option<&Interface>,
    ) -> Result<Self, Error> {
        let inputs = network.inputs() - usize::from(episode_start.is_some());
        let history = spec.history.as_ref().map(|given| Stack::new(given, inputs)).transpose()?;
        let step = history.as_ref().map_or(inputs, |history| history.step);
        let previous =
            spec.previous_action.as_ref().map(|given| Previous::new(given, output, actions, step));
        let previous = previous.transpose()?;
        let seen = step - previous.as_ref().map_or(0, Previous::width);
        let derived = Derived::new(spec, seen)?;
        let sensors = limits::CHANNELS.check(derived.sensors)?;
        if let Some(provided) = task.map(|task| task.observations.len()).filter(|&n| n != sensors) {
            return Err(Error::spec(
                format!(
                    "the policy reads {sensors} observations, but the task provides {provided}"
                ),
                "choose the task that it was trained on, or state its [history] and [previous_action] in a --spec file",
            ));
        }
        let stages = [(Stage::Step, step), (Stage::Sensors, seen), (Stage::Stack, inputs)];
        let supplied = network.supplied.iter().map(|(input, value)| {
            let (name, len) =
                (&network.survey.model.inputs[*input].name, network.slot(*input).len());
            Ok(match value {
                Supplied::Counter(counter) => Value::Counter(*counter, len),
                Supplied::Flag(flag) => Value::Constant(vec![f32::from(*flag); len]),
                Supplied::Constant(values) => {
                    let values =
                        numbers(&format!("inputs.{name}"), &Some(values.clone()), len, FINITE)?;
                    Value::Constant(values.unwrap_or_default())
                }
            })
        });
        Ok(Self {
            previous,
            normaliser: Normaliser::new(&spec.observation, stages)?,
            supplied: supplied.collect::<Result<_, Error>>()?,
            derived,
            history,
            episode_start,
        })
    }

    /// The network's input. Adds the states that it needs to `updates`.
    pub fn build(
        &self,
        ir: &Ir,
        observation: &Tensor,
        last_action: Option<&Tensor>,
        updates: &mut Vec<(Tensor, Tensor)>,
    ) -> ir::Result<Tensor> {
        let normalise = |x: Tensor, stage| match &self.normaliser {
            Some(normaliser) if normaliser.stage == stage => normaliser.build(ir, x),
            _ => Ok(x),
        };
        ir.label("reset flag");
        let has_run = ir.state(&[])?;
        let mut step = normalise(self.derived.build(ir, observation, updates)?, Stage::Sensors)?;
        if let Some((previous, last_action)) = self.previous.as_ref().zip(last_action) {
            ir.label("previous action");
            let encoded = previous.encode(ir, last_action, &has_run)?;
            step = spliced(ir, &step, previous.at..previous.at, encoded)?;
        }
        let mut input = normalise(step, Stage::Step)?;
        if let Some(history) = &self.history {
            input = history.build(ir, &input, &has_run, updates)?;
        }
        input = normalise(input, Stage::Stack)?;
        // The flag stays off: all it does is to clear the state, which the runtime does itself.
        if let Some(place) = self.episode_start {
            input = spliced(ir, &input, place..place, ir.full(0.0, &[1], DataType::Float)?)?;
        }
        for value in &self.supplied {
            ir.label("supplied input");
            let part = match value {
                Value::Constant(values) => constant(ir, values)?,
                Value::Counter(Counter::FirstStep, len) => {
                    ir.sub(1.0, &has_run)?.expand(&[*len])?
                }
                Value::Counter(Counter::StepCount, len) => {
                    let count = ir.state(&[])?;
                    updates.push((count.clone(), ir.add(&count, 1.0)?));
                    count.expand(&[*len])?
                }
            };
            input = ir.concat(&[input, part], 0)?;
        }
        let nexts = updates.iter().map(|(_, next)| next);
        if ir.ancestors(nexts.chain([&input])).contains(&has_run.node) {
            updates.push((has_run, ir.full(1.0, &[], DataType::Float)?));
        }
        Ok(input)
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::from_iter(
            self.episode_start
                .map(|_| "episode start: not observed, as the runtime clears the state".into()),
        );
        notes.extend(self.derived.notes());
        notes.extend(self.previous.as_ref().map(Previous::note));
        notes.extend(self.normaliser.as_ref().map(Normaliser::note));
        notes.extend(self.history.as_ref().map(Stack::note));
        notes
    }
}
