//! Pairs each recurrent input with the output that gives its next value.

use std::collections::{BTreeMap, HashMap};

use super::action::is_action_name;
use super::names::{self, mentions, words};
use super::{State, Survey};
use crate::Error;
use crate::ir::{NodeId, Tensor};
use crate::onnx::Model;

/// Words that only tell the two ends of a state apart.
const END_WORDS: &[&str] = &[
    "in", "ins", "input", "out", "outs", "output", "next", "new", "prev", "previous", "last",
    "old", "init", "initial", "final", "updated", "past", "present", "n",
];
const STATE_WORDS: &[&str] = &[
    "h",
    "c",
    "hx",
    "cx",
    "hn",
    "cn",
    "hidden",
    "cell",
    "memory",
    "memories",
    "recurrent",
    "rnn",
    "lstm",
    "gru",
    "carry",
];

const OBSERVATION_WORDS: &[&str] = &[
    "obs",
    "observation",
    "observations",
    "action",
    "actions",
    "command",
    "commands",
    "cmd",
    "goal",
    "target",
    "mask",
    "masks",
];

/// The pairs that a spec states.
pub fn stated(model: &Model, pairs: &BTreeMap<String, String>) -> Result<Vec<State>, Error> {
    let state = |(input, output): (&String, &String)| {
        let input = names::find(&model.inputs, "input", input)?;
        Ok(State { input, output: names::find(&model.outputs, "output", output)? })
    };
    pairs.iter().map(state).collect()
}

/// Why an input and an output seem to be a pair, from the best reason to the weakest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    SameName,
    /// The output is part of the input with another input, as in a buffer of past steps.
    Shifted,
    /// A gate carries the input over, as with a GRU's state and an LSTM's cell.
    Gated,
    /// The input sounds recurrent, and the output does too or is a hidden layer.
    Hidden,
    /// The output is a hidden layer of the input's shape, as a sensor's encoding may be too.
    Shaped,
    /// The names match, but the input is the first, and `state` may mean the observation.
    SameNameAsFirst,
    /// The output is a hidden layer, but the input is the first.
    Doubtful,
}

/// Finds the pairs by name, and the rest by structure. `actions` are outputs known not to be state.
pub fn find(
    survey: &Survey,
    actions: &[usize],
    is_supplied: impl Fn(usize) -> bool,
) -> Result<Vec<State>, Error> {
    let Model { inputs, outputs, .. } = survey.model;
    let inner = survey.inner_outputs();
    let may_be_state =
        |output: &usize| !actions.contains(output) && !is_action_name(&outputs[*output].name);
    let mut candidates = Vec::new();
    for input in (0..inputs.len()).filter(|&input| !is_supplied(input)) {
        let paths = paths_from(survey, survey.inputs[input].node);
        for output in survey.outputs().filter(may_be_state) {
            let path = survey.output(output).tensor().and_then(|x| paths.get(&x.node));
            let state = State { input, output };
            if let Some(evidence) = evidence(survey, state, path, inner[output]) {
                candidates.push((evidence, path.map(|path| path.distance), state));
            }
        }
    }
    // The nearest first: an LSTM's cell reaches its next value before it reaches the next `h`.
    candidates.sort_by_key(|&(evidence, distance, _)| (evidence, distance));
    let mut states: Vec<State> = Vec::new();
    for (evidence, _, new) in candidates {
        let leaves_a_policy = states.len() + 1 < inputs.len().min(outputs.len());
        let is_free = states.iter().all(|old| old.input != new.input && old.output != new.output);
        let has_twin = states.iter().any(|old| inputs[old.input].shape == inputs[new.input].shape);
        match evidence {
            _ if !leaves_a_policy || !is_free => {}
            Evidence::Doubtful if !has_twin => {}
            Evidence::Shaped
                if !has_twin && recurrent_starts(survey.model, &[new.input]).is_none() =>
            {
                let (input, output) =
                    (inputs[new.input].name.clone(), outputs[new.output].name.clone());
                return Err(Error::MaybeState { input, output });
            }
            _ => states.push(new),
        }
    }
    states.sort_by_key(|state| state.input);
    Ok(states)
}

fn evidence(
    survey: &Survey,
    state: State,
    path: Option<&Path>,
    is_inner: bool,
) -> Option<Evidence> {
    let (input, name) =
        (&survey.model.inputs[state.input], &survey.model.outputs[state.output].name);
    let tensor = survey.output(state.output).tensor();
    if tensor.is_some_and(|x| x.len() != survey.inputs[state.input].len()) {
        return None;
    }
    let stem = |name: &str| {
        let mut words = words(name);
        words.retain(|word| !END_WORDS.contains(&word.as_str()));
        words
    };
    let sounds_recurrent = mentions(&input.name, STATE_WORDS);
    let sounds_observed = !sounds_recurrent && mentions(&input.name, OBSERVATION_WORDS);
    let is_doubtful = !sounds_recurrent && state.input == 0;
    let same_name = !stem(name).is_empty() && stem(name) == stem(&input.name);
    if same_name && is_doubtful {
        return is_inner.then_some(Evidence::SameNameAsFirst);
    }
    if same_name && (is_inner || !sounds_observed) {
        return Some(Evidence::SameName);
    }
    let pieces = tensor.map(|it| survey.ir.pieces(it)).unwrap_or_default();
    let is_input = |&id: &NodeId| survey.inputs.iter().any(|input| input.node == id);
    if pieces.len() > 1
        && pieces.iter().all(is_input)
        && pieces.contains(&survey.inputs[state.input].node)
    {
        return Some(Evidence::Shifted);
    }
    let (path, tensor) = (path.filter(|_| !sounds_observed)?, tensor?);
    if path.is_gated && (is_inner || path.also_through_layer) {
        return Some(Evidence::Gated);
    }
    // A linear result that feeds the actor is more likely an estimate, say of a velocity.
    let is_activation = is_inner
        && tensor.shape == input.shape
        && !survey.ir.node(tensor.node).is_linear(&survey.ir);
    if sounds_recurrent && (is_inner || mentions(name, STATE_WORDS)) {
        return Some(Evidence::Hidden);
    }
    // What hears no other input remembers nothing.
    let sources = survey.ir.ancestors([tensor]);
    let heard = survey.inputs.iter().filter(|input| sources.contains(&input.node)).count();
    (is_activation && heard > 1).then_some(if is_doubtful {
        Evidence::Doubtful
    } else {
        Evidence::Shaped
    })
}

/// How a node depends on an input.
#[derive(Clone, Copy, Default)]
struct Path {
    /// The fewest layers, and then operations, between them.
    distance: (usize, usize),
    /// Whether a way that passes no layer is multiplied by a sigmoid.
    is_gated: bool,
    also_through_layer: bool,
}

fn paths_from(survey: &Survey, source: NodeId) -> HashMap<NodeId, Path> {
    let outputs = survey.outputs().filter_map(|output| survey.output(output).tensor());
    let mut paths = HashMap::from([(source, Path::default())]);
    for id in survey.ir.ancestors(outputs) {
        let node = survey.ir.node(id);
        let before: Vec<_> =
            node.inputs.iter().filter_map(|x| paths.get(&x.node).copied()).collect();
        let Some((layers, steps)) = before.iter().map(|path| path.distance).min() else { continue };
        let layers = layers + usize::from(node.is_layer());
        let is_gated =
            layers == 0 && (node.is_gate(&survey.ir) || before.iter().any(|path| path.is_gated));
        let also_through_layer =
            node.is_layer() || before.iter().any(|path| path.also_through_layer);
        paths.insert(id, Path { distance: (layers, steps + 1), is_gated, also_through_layer });
    }
    paths
}

pub fn check_size(survey: &Survey, State { input, output }: State) -> Result<(), Error> {
    let (input, name) = (&survey.model.inputs[input], &survey.model.outputs[output].name);
    let shape = survey.form(output).0;
    if shape.iter().product::<usize>() == input.shape.iter().product::<usize>() {
        return Ok(());
    }
    let problem = format!(
        "state input {:?} has shape {:?}, but its output {name:?} has shape {shape:?}",
        input.name, input.shape
    );
    Err(Error::spec(problem, "pair it with another output under [state] in a --spec file"))
}

/// Refuses to take for an observation an input that the action seems to be the next value of.
/// It is not paired either, as a base command that the policy corrects looks the same.
pub fn refuse_action_as_state(
    survey: &Survey,
    observations: &[usize],
    actions: &[usize],
) -> Result<(), Error> {
    // A policy's only observation is no state, whatever it is called.
    for &input in observations.iter().filter(|_| observations.len() > 1) {
        let (name, source) = (&survey.model.inputs[input].name, &survey.inputs[input]);
        let paths = paths_from(survey, source.node);
        for &output in actions {
            let action = survey.output(output).tensor().filter(|x| x.len() == source.len());
            let Some(path) = action.and_then(|x| paths.get(&x.node)) else { continue };
            if mentions(name, STATE_WORDS)
                || evidence(survey, State { input, output }, Some(path), false).is_some()
            {
                let output = survey.model.outputs[output].name.clone();
                return Err(Error::ActionAsState { input: name.clone(), output });
            }
        }
    }
    Ok(())
}

/// Refuses to take for an observation what a recurrent layer starts from.
pub fn refuse_unpaired(model: &Model, observations: &[usize]) -> Result<(), Error> {
    recurrent_starts(model, observations).map_or(Ok(()), |it| Err(Error::UnpairedState(it.into())))
}

/// Refuses a recurrent layer that takes one step for each observation, from a constant state.
pub fn refuse_no_memory(survey: &Survey, needed: &[Tensor], batch: usize) -> Result<(), Error> {
    let Survey { ir, model, values, .. } = survey;
    let tensor = |name: &String| values.get(name)?.tensor();
    let layers =
        model.graph.node.iter().filter(|it| matches!(&*it.op_type, "LSTM" | "GRU" | "RNN"));
    // A window of steps may be unrolled into a layer each.
    let starts =
        layers.clone().flat_map(|layer| layer.input.iter().skip(5).take(2)).filter_map(tensor);
    let (live, handed_on) = (ir.ancestors(needed), ir.ancestors(starts));
    for layer in layers {
        let feeds = |nodes: &[NodeId]| {
            layer
                .output
                .iter()
                .filter_map(tensor)
                .flat_map(|it| ir.pieces(it))
                .any(|id| nodes.contains(&id))
        };
        let steps = layer.input.first().and_then(tensor).map(|x| x.shape.iter().take(2).product());
        let is_fixed =
            layer.input.iter().skip(5).take(2).filter_map(tensor).all(|it| ir.is_constant(it));
        if steps == Some(batch) && is_fixed && feeds(&live) && !feeds(&handed_on) {
            let (node, operator) = (crate::onnx::name_of(layer).into(), layer.op_type.clone());
            return Err(Error::NoMemory { node, operator });
        }
    }
    Ok(())
}

/// The name of one of these inputs that a recurrent layer starts from.
fn recurrent_starts<'m>(model: &'m Model, inputs: &[usize]) -> Option<&'m str> {
    const VIEWS: &[&str] = &[
        "Cast",
        "Gather",
        "Identity",
        "Reshape",
        "Slice",
        "Split",
        "Squeeze",
        "Transpose",
        "Unsqueeze",
    ];
    let mut origins: HashMap<&str, &str> = HashMap::new();
    origins.extend(inputs.iter().map(|&input| &*model.inputs[input].name).map(|n| (n, n)));
    for node in &model.graph.node {
        let origin = |position: usize| origins.get(node.input.get(position)?.as_str()).copied();
        if let ("LSTM" | "GRU" | "RNN", Some(input)) = (&*node.op_type, origin(5).or(origin(6))) {
            return Some(input);
        }
        if let Some(input) = origin(0).filter(|_| VIEWS.contains(&&*node.op_type)) {
            origins.extend(node.output.iter().map(|name| (&**name, input)));
        }
    }
    None
}
