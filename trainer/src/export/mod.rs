//! A policy as an ONNX file that needs nothing added, checked before anyone sees it.

mod check;
mod graph;

use haltere_compiler::Spec;
use haltere_compiler::spec::Mapping;
use haltere_sim::Task;
use prost::Message;
use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::pb::{ModelProto, OperatorSetIdProto, StringStringEntryProto};

pub use self::check::check_export;
use self::graph::Graph;
use crate::Error;
use crate::distributions::spans;
use crate::experience::Normaliser;
use crate::nn::{Activation, Gru};
use crate::policy::{ActionSpace, Branch, Inputs, Policy, Squash};

/// The input and the output that carry a GRU's state from step to step.
const MEMORY: &str = "memory";
const NEXT_MEMORY: &str = "next_memory";

/// The bytes of an ONNX file whose input `observation` is `[batch, stack]` and whose output
/// `action` is the plant's command. Names, bounds, period and history are in its metadata.
/// A GRU adds the input `memory` and the output `next_memory`.
///
/// The bytes are compiled and run on states that the policy visits, and must agree with the network.
pub fn export(policy: &Policy, task: &Task) -> Result<Vec<u8>, Error> {
    export_with(policy, task, Spec::default())
}

/// As [`export`], with what `more` states beyond the task.
pub(crate) fn export_with(policy: &Policy, task: &Task, more: Spec) -> Result<Vec<u8>, Error> {
    let mut graph = Graph::default();
    let stack = graph.input("observation", policy.inputs.stack_width());
    let mut features = encode(&mut graph, stack, &policy.inputs);
    if let Some(normaliser) = &policy.normaliser {
        features = normalise(&mut graph, features, normaliser);
    }
    let state = (policy.gru_units() > 0).then(|| remember(&mut graph, &features, policy));
    let inputs = graph.concat([features].into_iter().chain(state.clone()).collect());
    let scores = network(&mut graph, inputs, policy);
    command(&mut graph, scores, &policy.actions);

    let mut spec = Spec::from_interface(&task.enforced()).or(&more);
    spec.action.mapping = Some(Mapping::None);
    policy.inputs.describe(&mut spec);
    if let Some(state) = state {
        graph.node("Identity", &[&state], &[]);
        graph.output(NEXT_MEMORY, DataType::Float, Some(policy.gru_units()));
        spec.state = Some([(MEMORY.into(), NEXT_MEMORY.into())].into());
    }
    let model = ModelProto {
        ir_version: 8,
        opset_import: vec![OperatorSetIdProto { domain: String::new(), version: 17 }],
        producer_name: "haltere".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        doc_string: format!("A policy for {}", task.name()),
        graph: Some(graph.finish()),
        metadata_props: vec![StringStringEntryProto {
            key: Spec::METADATA_KEY.into(),
            value: spec.to_toml(),
        }],
        ..Default::default()
    };
    let bytes = model.encode_to_vec();
    check_export(&bytes, policy, task)?;
    Ok(bytes)
}

fn encode(graph: &mut Graph, stack: String, inputs: &Inputs) -> String {
    if inputs.flags.is_empty() {
        return stack;
    }
    let mut columns = |columns: &[usize]| {
        let columns = graph.indices(columns);
        graph.node("Gather", &[&stack, &columns], &[("axis", 1)])
    };
    let (flagged, values): (Vec<usize>, Vec<f32>) = inputs.flags.iter().copied().unzip();
    let reals = (!inputs.reals.is_empty()).then(|| columns(&inputs.reals));
    let flagged = columns(&flagged);

    // For whole numbers, `relu(1 - |x - value|)` is one where they are equal and zero elsewhere.
    let difference = graph.with_row("Sub", &flagged, &values);
    let distance = graph.node("Abs", &[&difference], &[]);
    let one = graph.floats(&[], &[1.0]);
    let nearness = graph.node("Sub", &[&one, &distance], &[]);
    let flags = graph.node("Relu", &[&nearness], &[]);
    graph.concat(reals.into_iter().chain([flags]).collect())
}

fn normalise(graph: &mut Graph, features: String, normaliser: &Normaliser) -> String {
    let centred = graph.with_row("Sub", &features, normaliser.mean());
    let scaled = graph.with_row("Mul", &centred, normaliser.scale());
    graph.clip(&scaled, Normaliser::CLIP)
}

/// The GRU's next state. ONNX's operator wants axes for the steps and the directions as well.
fn remember(graph: &mut Graph, features: &str, policy: &Policy) -> String {
    let (units, mut rest) =
        (policy.gru_units(), &policy.parameters[policy.shape.parameter_count()..]);
    let mut biases = Vec::new();
    let [on_input, on_state] = Gru::shapes(policy.inputs.width(), units).map(|shape| {
        let (weights, bias) = take_layer(&mut rest, shape.inputs(), shape.outputs());
        biases.extend(bias);
        graph.floats(&[1, shape.outputs(), shape.inputs()], &weights)
    });
    let biases = graph.floats(&[1, biases.len()], &biases);
    let (memory, first_axis) = (graph.input(MEMORY, units), graph.indices(&[0]));
    let [step, old] =
        [features, &memory].map(|rows| graph.node("Unsqueeze", &[rows, &first_axis], &[]));
    let new = graph.node(
        "GRU",
        &[&step, &on_input, &on_state, &biases, "", &old],
        &[("hidden_size", units as i64), ("linear_before_reset", 1)],
    );
    let added_axes = graph.indices(&[0, 1]);
    graph.node("Squeeze", &[&new, &added_axes], &[])
}

/// Takes a layer's weights and biases from the front of `parameters`.
fn take_layer(parameters: &mut &[f32], inputs: usize, outputs: usize) -> (Vec<f32>, Vec<f32>) {
    let layer = parameters.split_off(..(inputs + 1) * outputs).expect("the shape counts them");
    let rows = layer.chunks_exact(inputs + 1);
    let weights = rows.clone().flat_map(|row| &row[..inputs]).copied().collect();
    (weights, rows.map(|row| row[inputs]).collect())
}

fn network(graph: &mut Graph, mut signal: String, policy: &Policy) -> String {
    let mut rest = policy.parameters.as_slice();
    for (index, (inputs, outputs)) in policy.shape.layers().enumerate() {
        if index > 0 {
            let activation = match policy.shape.activation {
                Activation::Relu => "Relu",
                Activation::Tanh => "Tanh",
            };
            signal = graph.node(activation, &[&signal], &[]);
        }
        let (weights, bias) = take_layer(&mut rest, inputs, outputs);
        let (weights, bias) =
            (graph.floats(&[outputs, inputs], &weights), graph.floats(&[outputs], &bias));
        signal = graph.node("Gemm", &[&signal, &weights, &bias], &[("transB", 1)]);
    }
    signal
}

fn command(graph: &mut Graph, scores: String, actions: &ActionSpace) {
    match actions {
        ActionSpace::Continuous { squash, centre, reach } => {
            let unit = match squash {
                Squash::Tanh => graph.node("Tanh", &[&scores], &[]),
                Squash::Clip => graph.clip(&scores, 1.0),
            };
            let scaled = graph.with_row("Mul", &unit, reach);
            if centre.iter().any(|&centre| centre != 0.0) {
                graph.with_row("Add", &scaled, centre);
            }
            graph.output("action", DataType::Float, Some(centre.len()));
        }
        ActionSpace::Choices(branches) => choose(graph, scores, branches, actions),
    }
}

/// Indices leave as integers, as Gymnasium's discrete spaces take them, and levels as commands.
fn choose(graph: &mut Graph, scores: String, branches: &[Branch], actions: &ActionSpace) {
    let is_index = |branch: &Branch| {
        branch.discrete && (0u16..).zip(&branch.rows).all(|(index, row)| *row == [f32::from(index)])
    };
    let (indices, several) = (branches.iter().all(is_index), branches.len() > 1);
    let counts = actions.branches().unwrap_or_default();
    let parts = branches.iter().zip(spans(&counts)).map(|(branch, span)| {
        let mut own = scores.clone();
        if several {
            let [start, end, axis] = [span.start, span.end, 1].map(|at| graph.indices(&[at]));
            own = graph.node("Slice", &[&own, &start, &end, &axis], &[]);
        }
        let choice = graph.node(
            "ArgMax",
            &[&own],
            &[("axis", 1), ("keepdims", i64::from(indices && several))],
        );
        if indices {
            return choice;
        }
        let table = graph.floats(&[span.len(), branch.rows[0].len()], &branch.rows.concat());
        graph.node("Gather", &[&table, &choice], &[("axis", 0)])
    });
    let parts = parts.collect();
    graph.concat(parts);
    let kind = if indices { DataType::Int64 } else { DataType::Float };
    graph.output("action", kind, (several || !indices).then_some(actions.commands()));
}
