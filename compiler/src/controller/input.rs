//! From the observation to the network's input: previous action, normalisation and history.

use haltere_runtime::Interface;

use super::normaliser::{Normaliser, Stage};
use super::previous::Previous;
use super::{Channels, Output};
use crate::ir::{self, DataType, Ir, Tensor};
use crate::network::Network;
use crate::spec::{Each, Fill, History, Order};
use crate::{Error, Spec, limits};

pub(super) struct Input {
    /// How many numbers the device observes.
    pub sensors: usize,
    pub previous: Option<Previous>,
    normaliser: Option<Normaliser>,
    /// The history, and the width of each of its terms.
    history: Option<(History, Vec<usize>)>,
    /// Where the network reads a flag for resets that the device does not observe.
    episode_start: Option<usize>,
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
            Some(Ok(input)) if Some(input.sensors) == named => Ok(input),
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
        let (inputs, length) = (
            network.inputs() - usize::from(episode_start.is_some()),
            spec.history.as_ref().map_or(1, |history| history.length),
        );
        if length == 0 || inputs % length != 0 {
            let problem = format!("the network's {inputs} inputs do not make {length} equal steps");
            return Err(Error::spec(
                problem,
                "correct history.length, which counts the present step too",
            ));
        }
        let step = inputs / length;
        let previous =
            spec.previous_action.as_ref().map(|given| Previous::new(given, output, actions, step));
        let previous = previous.transpose()?;
        let sensors =
            limits::CHANNELS.check(step - previous.as_ref().map_or(0, Previous::width))?;
        if let Some(provided) = task.map(|task| task.observations.len()).filter(|&n| n != sensors) {
            return Err(Error::spec(
                format!(
                    "the policy reads {sensors} observations, but the task provides {provided}"
                ),
                "choose the task that it was trained on, or state its [history] and [previous_action] in a --spec file",
            ));
        }
        let stages = [(Stage::Step, step), (Stage::Sensors, sensors), (Stage::Stack, inputs)];
        let history =
            spec.history.as_ref().map(|history| terms(history, step).map(|t| (history.clone(), t)));
        Ok(Self {
            sensors,
            previous,
            normaliser: Normaliser::new(&spec.observation, stages)?,
            history: history.transpose()?,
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
        let mut step = normalise(observation.clone(), Stage::Sensors)?;
        if let Some((previous, last_action)) = self.previous.as_ref().zip(last_action) {
            ir.label("previous action");
            let (before, after) = (previous.at, self.sensors - previous.at);
            let encoded = previous.encode(ir, last_action, &has_run)?;
            step =
                ir.concat(&[step.narrow(0, 0, before), encoded, step.narrow(0, before, after)], 0)?;
        }
        let mut input = normalise(step, Stage::Step)?;
        if let Some((history, terms)) =
            self.history.as_ref().filter(|(history, _)| history.length > 1)
        {
            ir.label("history");
            let kept = history.length - 1;
            let stored = ir.state(&[kept, input.len()])?;
            let past = match history.fill {
                Fill::Zeros => stored.clone(),
                Fill::First => ir.select(&has_run, &stored, &input)?,
            };
            let (steps, first_kept) = match history.order {
                Order::OldestFirst => (ir.concat(&[past, input.unsqueeze(0)], 0)?, 1),
                Order::NewestFirst => (ir.concat(&[input.unsqueeze(0), past], 0)?, 0),
            };
            updates.push((stored, steps.narrow(0, first_kept, kept)));
            let stacks = steps.split(1, terms.iter().copied());
            let stacks = stacks.iter().map(|stack| ir.flat(stack));
            input = ir.concat(&stacks.collect::<ir::Result<Vec<_>>>()?, 0)?;
        }
        if ir.ancestors([&input]).contains(&has_run.node) {
            updates.push((has_run, ir.full(1.0, &[], DataType::Float)?));
        }
        let input = normalise(input, Stage::Stack)?;
        // The flag stays off: all it does is to clear the state, which the runtime does itself.
        let Some(place) = self.episode_start else { return Ok(input) };
        let (before, after) =
            (input.narrow(0, 0, place), input.narrow(0, place, input.len() - place));
        ir.concat(&[before, ir.full(0.0, &[1], DataType::Float)?, after], 0)
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::from_iter(
            self.episode_start
                .map(|_| "episode start: not observed, as the runtime clears the state".into()),
        );
        notes.extend(self.previous.as_ref().map(Previous::note));
        notes.extend(self.normaliser.as_ref().map(Normaliser::note));
        if let Some((History { length, order, fill, .. }, terms)) = &self.history {
            let order = if *order == Order::OldestFirst { "oldest" } else { "newest" };
            let fill = if *fill == Fill::Zeros { "zeros" } else { "the first step" };
            let terms =
                if terms.len() > 1 { format!(", in terms of {terms:?}") } else { String::new() };
            notes.push(format!(
                "history: {length} steps, {order} first{terms}, filled with {fill} at a reset"
            ));
        }
        notes
    }
}

fn terms(history: &History, step: usize) -> Result<Vec<usize>, Error> {
    let terms = match &history.terms {
        None => vec![step],
        Some(Each::Same(width)) => vec![*width; step.checked_div(*width).unwrap_or(0)],
        Some(Each::List(widths)) => widths.clone(),
    };
    if terms.iter().fold(0, |sum: usize, &width| sum.saturating_add(width)) != step {
        let problem = format!("history.terms do not add up to {step}, the width of one step");
        return Err(Error::spec(
            problem,
            "list the width of each term, the previous action included",
        ));
    }
    Ok(terms)
}
