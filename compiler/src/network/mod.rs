//! An ONNX graph seen as a policy: what it observes, what it remembers, and where its action is.

mod action;
mod batch;
mod names;
mod state;
mod survey;

use self::names::mentions;
pub use self::survey::Survey;
use crate::ir::{DataType, Ir, Tensor};
use crate::lower::{self, Values};
use crate::onnx::{Model, Port};
use crate::{Error, Spec, limits};

/// A recurrent input and the output that gives its next value, by their places in the graph.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct State {
    pub input: usize,
    pub output: usize,
}

/// A graph whose inputs and outputs have their roles.
pub struct Network<'a> {
    pub survey: Survey<'a>,
    /// The inputs that make up an observation, in order.
    pub observations: Vec<usize>,
    /// The states that the action depends on.
    pub states: Vec<State>,
    /// The outputs that make up the action, in order.
    pub actions: Vec<usize>,
    /// How many observations the graph takes at once. Only the first is used.
    batch: usize,
}

/// A network laid into an IR.
pub struct Applied {
    /// The action outputs, in a row.
    pub output: Tensor,
    /// The scores behind each choice that the graph makes itself.
    pub scores: Vec<Tensor>,
    pub updates: Vec<(Tensor, Tensor)>,
}

impl<'a> Network<'a> {
    /// Finds the roles, where `spec` does not state them, and refuses what cannot be compiled.
    pub fn new(model: &'a Model, spec: &Spec, deterministic: bool) -> Result<Self, Error> {
        let survey = Survey::new(model)?;
        let named = spec.output.as_deref().map(|names| action::named(model, names)).transpose()?;
        let all_states = match &spec.state {
            Some(pairs) => state::stated(model, pairs)?,
            None => state::find(&survey, named.as_deref().unwrap_or_default()),
        };
        let actions = named.map_or_else(|| action::find(&survey, &all_states), Ok)?;

        let require = |&output: &usize| survey.output(output).require(deterministic);
        let mut needed = actions.iter().map(require).collect::<Result<Vec<_>, _>>()?;
        let mut states = Vec::new();
        while let Some(&state) = {
            let live = survey.ir.ancestors(&needed);
            let is_read = |state: &State| live.contains(&survey.inputs[state.input].node);
            all_states.iter().find(|state| !states.contains(*state) && is_read(state))
        } {
            needed.push(require(&state.output)?);
            state::check_size(&survey, state)?;
            states.push(state);
        }
        let is_state = |input: &usize| all_states.iter().any(|state| state.input == *input);
        let observations: Vec<_> = (0..model.inputs.len()).filter(|i| !is_state(i)).collect();
        if spec.state.is_none() {
            state::refuse_unpaired(model, &observations)?;
            if spec.previous_action.is_none() {
                state::refuse_action_as_state(&survey, &observations, &actions)?;
            }
        }
        if observations.is_empty() || needed.iter().any(|result| result.len() == 0) {
            return Err(Error::NoAction);
        }
        let mut network = Self { survey, observations, states, actions, batch: 1 };
        network.batch = batch::find(&network)?;
        limits::CHANNELS.check(network.outputs())?;
        limits::ELEMENTS.check(network.inputs())?;
        Ok(network)
    }

    /// `tensor` for the first observation of the batch alone.
    pub fn first_of_batch(&self, tensor: &Tensor, is_state: bool) -> Tensor {
        batch::first(tensor, self.batch, is_state)
    }

    /// What the graph's input of this index is for one observation.
    pub fn slot(&self, input: usize) -> Tensor {
        let whole = &self.survey.inputs[input];
        let one = self.first_of_batch(whole, !self.observations.contains(&input));
        Tensor::whole(whole.node, &one.shape, whole.ty)
    }

    /// The action outputs as surveyed, for one observation.
    pub fn action_tensors(&self) -> impl Iterator<Item = Tensor> {
        let tensors = self.actions.iter().filter_map(|&output| self.survey.output(output).tensor());
        tensors.map(|tensor| self.first_of_batch(tensor, false))
    }

    /// How many numbers the network reads, states aside.
    pub fn inputs(&self) -> usize {
        self.observations.iter().map(|&input| self.slot(input).len()).sum()
    }

    /// How many numbers its action has.
    pub fn outputs(&self) -> usize {
        self.action_tensors().map(|tensor| tensor.len()).sum()
    }

    /// A name and the type of each number that it reads.
    pub fn input_channels(&self) -> impl Iterator<Item = (String, DataType)> {
        self.observations.iter().flat_map(|&input| {
            let Port { name, ty, .. } = &self.survey.model.inputs[input];
            (0..self.slot(input).len()).map(move |index| (format!("{name}_{index}"), *ty))
        })
    }

    /// Where among its inputs a recurrent network has Stable-Baselines3's flag for a reset.
    pub fn episode_start(&self) -> Option<usize> {
        let is_flag = |&input: &usize| {
            let name = &self.survey.model.inputs[input].name;
            mentions(name, &["episode"])
                && mentions(name, &["start", "starts"])
                && self.slot(input).len() == 1
        };
        let place =
            self.observations.iter().position(is_flag).filter(|_| !self.states.is_empty())?;
        Some(self.observations[..place].iter().map(|&input| self.slot(input).len()).sum())
    }

    /// For each output, how many values it takes if it is the index of an argmax in the graph.
    pub fn choices(&self) -> Vec<Option<u32>> {
        let ir = &self.survey.ir;
        let of = |whole: &Tensor| {
            let scores = ir.scores_of(whole);
            let are_indices = ir.pieces(whole).into_iter().all(|id| ir.node(id).is_argmax());
            // In a batch, the scores of one branch follow each other.
            let each = scores.iter().step_by(self.batch).map(|row| Some(row.len() as u32));
            match are_indices && scores.len() == whole.len() {
                true => each.collect(),
                false => vec![None; whole.len() / self.batch],
            }
        };
        self.actions
            .iter()
            .filter_map(|&output| self.survey.output(output).tensor())
            .flat_map(of)
            .collect()
    }

    /// Whether the graph rounds or compares what a layer has computed.
    pub fn rounds(&self) -> bool {
        let ir = &self.survey.ir;
        let states =
            self.states.iter().filter_map(|state| self.survey.output(state.output).tensor());
        let results: Vec<_> = self.action_tensors().chain(states.cloned()).collect();
        let steps =
            ir.ancestors(&results).into_iter().map(|id| ir.node(id)).filter(|node| node.is_step());
        let before: Vec<_> = steps.flat_map(|step| step.inputs.clone()).collect();
        ir.ancestors(&before).into_iter().any(|id| ir.node(id).is_layer())
    }

    /// Adds the network to `ir`, reading `observation`. Also returns its values by ONNX name.
    pub fn apply(&self, ir: &Ir, observation: &Tensor) -> Result<(Applied, Values), Error> {
        let model = self.survey.model;
        let (mut read, mut slots, mut inputs) = (0, Vec::new(), Vec::new());
        for (index, port) in model.inputs.iter().enumerate() {
            ir.label(&port.name);
            let one = self.slot(index);
            let slot = if self.observations.contains(&index) {
                read += one.len();
                let numbers = observation.narrow(0, read - one.len(), one.len());
                ir.cast(&ir.reshape(&numbers, &one.shape)?, port.ty)?
            } else {
                ir.state(&one.shape)?.typed(port.ty)
            };
            inputs.push(slot.expand(&port.shape)?);
            slots.push(slot);
        }
        let values = lower::lower(ir, model, inputs);
        let output = |index: usize| values[&model.outputs[index].name].require(true);
        let mut updates = Vec::new();
        for state in &self.states {
            let next = ir.reshape(&output(state.output)?, &model.inputs[state.input].shape)?;
            updates.push((slots[state.input].clone(), self.first_of_batch(&next, true)));
        }
        let (mut parts, mut scores) = (Vec::new(), Vec::new());
        for &index in &self.actions {
            let action = self.first_of_batch(&output(index)?, false);
            scores.extend(ir.scores_of(&action));
            parts.push(ir.flat(&action)?.typed(DataType::Float));
        }
        Ok((Applied { output: ir.concat(&parts, 0)?, scores, updates }, values))
    }

    /// Tells the user what was chosen.
    pub fn notes(&self) -> Vec<String> {
        let Model { inputs, outputs, .. } = self.survey.model;
        let list = |ports: &[Port], indices: &mut dyn Iterator<Item = usize>| {
            indices.map(|index| format!("{:?}", ports[index].name)).collect::<Vec<_>>().join(", ")
        };
        let observed = list(inputs, &mut self.observations.iter().copied());
        let mut action =
            format!("action: output {}", list(outputs, &mut self.actions.iter().copied()));
        let is_used =
            |o: &usize| self.actions.contains(o) || self.states.iter().any(|s| s.output == *o);
        let unused = list(outputs, &mut self.survey.outputs().filter(|output| !is_used(output)));
        if !unused.is_empty() {
            action += &format!(" (left out: {unused})");
        }
        let mut notes = vec![format!("observation: input {observed}"), action];
        notes.extend(self.states.iter().map(|&State { input, output }| {
            format!(
                "state: input {:?} is the last step's output {:?}",
                inputs[input].name, outputs[output].name
            )
        }));
        if self.actions.iter().any(|&output| self.survey.output(output).is_sampled()) {
            notes.push("sampling: replaced by the most likely action".into());
        }
        if self.batch > 1 {
            notes
                .push(format!("batch: the graph takes {} observations, the image one", self.batch));
        }
        for port in self.observations.iter().map(|&input| &inputs[input]) {
            if port.open.iter().any(|&axis| axis > 0) {
                notes.push(format!(
                    "shape: input {:?} has open axes, and is taken as {:?}",
                    port.name, port.shape
                ));
            }
        }
        notes
    }
}
