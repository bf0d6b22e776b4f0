//! Pairs each recurrent input with the output that gives its next value.

use std::collections::{BTreeMap, HashMap};

use super::action::is_action_name;
use super::{State, Survey, mentions, words};
use crate::Error;
use crate::net::NodeId;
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

/// The pairs that a spec states.
pub fn stated(model: &Model, pairs: &BTreeMap<String, String>) -> Result<Vec<State>, Error> {
    let state = |(input, output): (&String, &String)| {
        let input = super::find(&model.inputs, "input", input)?;
        Ok(State { input, output: super::find(&model.outputs, "output", output)? })
    };
    pairs.iter().map(state).collect()
}

/// Finds the pairs by name, and the rest by structure. `actions` are outputs known not to be state.
pub fn find(survey: &Survey, actions: &[usize]) -> Vec<State> {
    let Model { inputs, outputs, .. } = survey.model;
    let stem = |name: &str| {
        let mut words = words(name);
        words.retain(|word| !END_WORDS.contains(&word.as_str()));
        words
    };
    let inner = survey.inner_outputs();
    let mut candidates = Vec::new();
    for (input, port) in inputs.iter().enumerate() {
        let distances = distances_from(survey, survey.inputs[input].node);
        for output in survey.outputs().filter(|output| !actions.contains(output)) {
            let (name, tensor) = (&outputs[output].name, survey.output(output).tensor());
            if is_action_name(name) || tensor.is_some_and(|x| x.len() != survey.inputs[input].len())
            {
                continue;
            }
            let same_name = !stem(name).is_empty() && stem(name) == stem(&port.name);
            let distance = tensor.and_then(|x| distances.get(&x.node).copied());
            let sounds_recurrent = mentions(&port.name, STATE_WORDS);
            let is_observation = mentions(&port.name, &["obs", "observation", "observations"])
                || (input == 0 && !sounds_recurrent);
            let is_recurrent = inner[output] || (sounds_recurrent && mentions(name, STATE_WORDS));
            let same_shape = tensor.is_some_and(|x| x.shape == port.shape);
            let fits = is_recurrent && !is_observation && distance.is_some();
            if (same_name && !is_observation) || (fits && (same_shape || sounds_recurrent)) {
                candidates.push(((!same_name, distance), State { input, output }));
            } else if same_name && inner[output] && inputs.len() > 1 {
                candidates.push(((true, Some((usize::MAX, 0))), State { input, output }));
            }
        }
    }
    // The nearest first: an LSTM's cell reaches its next value before it reaches the next `h`.
    candidates.sort_by_key(|&(rank, _)| rank);
    let mut states: Vec<State> = Vec::new();
    for (_, new) in candidates {
        let leaves_a_policy = states.len() + 1 < inputs.len().min(outputs.len());
        if leaves_a_policy
            && states.iter().all(|old| old.input != new.input && old.output != new.output)
        {
            states.push(new);
        }
    }
    states.sort_by_key(|state| state.input);
    states
}

/// For each node that depends on `source`, the fewest layers, and then operations, between them.
fn distances_from(survey: &Survey, source: NodeId) -> HashMap<NodeId, (usize, usize)> {
    let outputs = survey.outputs().filter_map(|output| survey.output(output).tensor());
    let mut distances = HashMap::from([(source, (0, 0))]);
    for id in survey.net.ancestors(outputs) {
        let node = survey.net.node(id);
        if let Some(&(layers, steps)) =
            node.inputs.iter().filter_map(|x| distances.get(&x.node)).min()
        {
            distances.insert(id, (layers + usize::from(node.is_layer()), steps + 1));
        }
    }
    distances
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

/// Refuses to take for an observation what a recurrent layer starts from.
pub fn refuse_unpaired(model: &Model, observations: &[usize]) -> Result<(), Error> {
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
    origins.extend(observations.iter().map(|&input| &*model.inputs[input].name).map(|n| (n, n)));
    for node in &model.graph.node {
        let origin = |position: usize| origins.get(node.input.get(position)?.as_str()).copied();
        if let ("LSTM" | "GRU" | "RNN", Some(input)) = (&*node.op_type, origin(5).or(origin(6))) {
            return Err(Error::UnpairedState(input.into()));
        }
        if let Some(input) = origin(0).filter(|_| VIEWS.contains(&&*node.op_type)) {
            origins.extend(node.output.iter().map(|name| (&**name, input)));
        }
    }
    Ok(())
}
