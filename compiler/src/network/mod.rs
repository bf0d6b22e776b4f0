//! An ONNX graph seen as a policy: what it observes, what it remembers, and where its action is.

mod action;
mod batch;
mod names;
mod pick;
mod state;
mod survey;

use self::names::mentions;
use self::pick::Pick;
pub use self::survey::Survey;
use crate::ir::{DataType, Ir, Tensor};
use crate::lower::{self, Values};
use crate::onnx::{Model, Port};
use crate::spec::{Mapping, Supplied};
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
    /// The inputs that the spec gives a value, which follow those.
    pub supplied: Vec<(usize, Supplied)>,
    /// The states that the action depends on.
    pub states: Vec<State>,
    /// The outputs that make up the action, in order.
    pub actions: Vec<Pick>,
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

/// Declares what the file does not: inner tensors that hold the action, and a batch that is fixed inside.
pub fn prepare(model: &mut Model, spec: &Spec, deterministic: bool) {
    if let Some(names) = &spec.output {
        pick::expose(model, names);
    }
    if let Some((batch, inputs)) = model.with_fixed_batch() {
        let declared = std::mem::replace(&mut model.inputs, inputs);
        if !Network::new(model, spec, deterministic).is_ok_and(|network| network.batch == batch) {
            model.inputs = declared;
        }
    }
}

impl<'a> Network<'a> {
    /// Finds the roles, where `spec` does not state them, and refuses what cannot be compiled.
    pub fn new(model: &'a Model, spec: &Spec, deterministic: bool) -> Result<Self, Error> {
        let survey = Survey::new(model)?;
        let supplied =
            spec.inputs.iter().flatten().map(|(name, value)| {
                Ok((names::find(&model.inputs, "input", name)?, value.clone()))
            });
        let supplied = supplied.collect::<Result<Vec<_>, Error>>()?;
        let is_supplied = |input: usize| supplied.iter().any(|(own, _)| *own == input);
        let named = spec.output.as_deref().map(|names| pick::named(model, names)).transpose()?;
        let all_states = match &spec.state {
            Some(pairs) => state::stated(model, pairs)?,
            None => {
                let named: Vec<_> = named.iter().flatten().map(|pick| pick.output).collect();
                state::find(&survey, &named, is_supplied)?
            }
        };
        if let Some(state) = all_states.iter().find(|state| is_supplied(state.input)) {
            let problem =
                format!("input {:?} is under [inputs] and [state]", model.inputs[state.input].name);
            return Err(Error::spec(problem, "keep it under one of them"));
        }
        let picks = match named {
            Some(picks) => picks,
            None => action::find(&survey, &all_states)?.into_iter().map(Pick::whole).collect(),
        };
        let actions: Vec<_> = picks.iter().map(|pick| pick.output).collect();

        let require = |&output: &usize| survey.output(output).require(deterministic);
        let mut needed = actions.iter().map(require).collect::<Result<Vec<_>, _>>()?;
        // Who asks for the raw output gets the graph as it is, and cannot drive a plant with it.
        let is_policy = spec.action.mapping != Some(Mapping::Raw);
        let is_frozen =
            |action: &Tensor| is_policy && action.len() > 0 && survey.ir.is_constant(action);
        if let Some(at) = needed.iter().position(is_frozen) {
            return Err(Error::ConstantAction(model.outputs[actions[at]].name.clone()));
        }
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
        let observations: Vec<_> =
            (0..model.inputs.len()).filter(|i| !is_state(i) && !is_supplied(*i)).collect();
        if spec.state.is_none() {
            state::refuse_unpaired(model, &observations)?;
            if spec.previous_action.is_none() {
                state::refuse_action_as_state(&survey, &observations, &actions)?;
            }
        }
        if observations.is_empty() || needed.iter().any(|result| result.len() == 0) {
            return Err(Error::NoAction);
        }
        let mut network = Self { survey, observations, supplied, states, actions: picks, batch: 1 };
        network.batch = batch::find(&network)?;
        if is_policy && spec.state.is_none() {
            state::refuse_no_memory(&network.survey, &needed, network.batch)?;
        }
        for (pick, whole) in network.actions.iter().zip(network.whole_actions()) {
            let len = whole.len() / network.batch;
            if pick.range(len).is_empty() || pick.range(len).end > len {
                let problem =
                    format!("{} is no slice of a tensor of {len} numbers", pick.text(model));
                return Err(Error::spec(problem, "write name[start:end], which stops before end"));
            }
        }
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
        let one = self.first_of_batch(whole, self.is_state(input));
        Tensor::whole(whole.node, &one.shape, whole.ty)
    }

    /// The inputs that are no state, in the order that the network's own input has them.
    pub fn fed(&self) -> impl Iterator<Item = usize> {
        self.observations.iter().copied().chain(self.supplied.iter().map(|(input, _)| *input))
    }

    pub fn is_state(&self, input: usize) -> bool {
        self.fed().all(|fed| fed != input)
    }

    /// The action outputs as surveyed, before any batch or slice is cut from them.
    fn whole_actions(&self) -> impl Iterator<Item = &Tensor> {
        self.actions.iter().filter_map(|pick| self.survey.output(pick.output).tensor())
    }

    fn picked(&self, ir: &Ir, pick: &Pick, whole: &Tensor) -> crate::ir::Result<Tensor> {
        let one = self.first_of_batch(whole, false);
        let Some(slice) = &pick.slice else { return Ok(one) };
        Ok(ir.flat(&one)?.narrow(0, slice.start, slice.len()))
    }

    /// The parts of the action as surveyed, for one observation.
    pub fn action_tensors(&self) -> impl Iterator<Item = Tensor> {
        let parts = self.actions.iter().zip(self.whole_actions());
        parts.filter_map(|(pick, whole)| self.picked(&self.survey.ir, pick, whole).ok())
    }

    /// Whether the graph makes its own choices.
    pub fn gives_indices(&self) -> bool {
        self.whole_actions().all(|tensor| !tensor.is_float())
            || self.choices().iter().all(Option::is_some)
    }

    /// Whether the action seems to be one parameter of a distribution.
    pub fn gives_a_mean(&self) -> bool {
        let is_other = |&output: &usize| self.states.iter().all(|state| state.output != output);
        let results: Vec<_> = self.survey.outputs().filter(is_other).collect();
        self.actions.iter().zip(self.whole_actions()).any(|(pick, whole)| {
            let is_half = pick.slice.is_some() && 2 * self.outputs() == whole.len() / self.batch;
            is_half || action::is_a_mean(&self.survey, pick.output, &results)
        })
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
        let part = |(pick, whole): (&Pick, &Tensor)| {
            let all: Vec<_> = of(whole);
            all[pick.range(all.len())].to_vec()
        };
        self.actions.iter().zip(self.whole_actions()).flat_map(part).collect()
    }

    /// Whether the graph rounds or compares what a layer has computed.
    pub fn rounds(&self) -> bool {
        let ir = &self.survey.ir;
        let states =
            self.states.iter().filter_map(|state| self.survey.output(state.output).tensor());
        let results: Vec<_> = self.whole_actions().cloned().chain(states.cloned()).collect();
        let steps =
            ir.ancestors(&results).into_iter().map(|id| ir.node(id)).filter(|node| node.is_step());
        let before: Vec<_> = steps.flat_map(|step| step.inputs.clone()).collect();
        ir.ancestors(&before).into_iter().any(|id| ir.node(id).is_layer())
    }

    /// Adds the network to `ir`, reading `observation`. Also returns its values by ONNX name.
    pub fn apply(&self, ir: &Ir, observation: &Tensor) -> Result<(Applied, Values), Error> {
        let model = self.survey.model;
        let (mut slots, mut inputs) = (Vec::new(), Vec::new());
        for (index, port) in model.inputs.iter().enumerate() {
            ir.label(&port.name);
            let one = self.slot(index);
            let slot = if !self.is_state(index) {
                let before = self.fed().take_while(|&it| it != index).map(|it| self.slot(it).len());
                let numbers = observation.narrow(0, before.sum(), one.len());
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
        for pick in &self.actions {
            let action = self.picked(ir, pick, &output(pick.output)?)?;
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
        let picked = self.actions.iter().map(|pick| format!("{:?}", pick.text(self.survey.model)));
        let mut action = format!("action: output {}", picked.collect::<Vec<_>>().join(", "));
        let is_used = |o: &usize| {
            self.actions.iter().any(|it| it.output == *o)
                || self.states.iter().any(|s| s.output == *o)
        };
        let unused = list(outputs, &mut self.survey.outputs().filter(|output| !is_used(output)));
        if !unused.is_empty() {
            action += &format!(" (left out: {unused})");
        }
        let mut notes = vec![format!("observation: input {observed}"), action];
        if !self.supplied.is_empty() {
            let supplied = list(inputs, &mut self.supplied.iter().map(|(input, _)| *input));
            notes.push(format!("not observed: input {supplied}, which the spec gives"));
        }
        notes.extend(self.states.iter().map(|&State { input, output }| {
            format!(
                "state: input {:?} is the last step's output {:?}",
                inputs[input].name, outputs[output].name
            )
        }));
        if self.actions.iter().any(|it| self.survey.output(it.output).is_sampled()) {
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
