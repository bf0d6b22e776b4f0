//! Rewrites what tract lacks or gets wrong, and what draws at random, into plainer nodes.

use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::{AttributeProto, GraphProto, NodeProto, TensorProto};

use crate::ir::{DataType, is_float};
use crate::lower::Values;
use crate::onnx::tensor;

fn node(operator: &str, inputs: &[&str], output: &str, ints: &[(&str, i64)]) -> NodeProto {
    let attribute = |&(name, i): &(&str, i64)| AttributeProto {
        name: name.into(),
        i,
        r#type: AttributeType::Int as i32,
        ..Default::default()
    };
    NodeProto {
        op_type: operator.into(),
        input: inputs.iter().map(|&name| name.into()).collect(),
        output: vec![output.into()],
        attribute: ints.iter().map(attribute).collect(),
        ..Default::default()
    }
}

fn cast(input: &str, output: &str, to: DataType) -> NodeProto {
    node("Cast", &[input], output, &[("to", to as i64)])
}

fn to_f32(stored: &mut TensorProto) {
    if stored.data_type != DataType::Float as i32
        && let Ok((values, shape, ty)) = tensor::values(stored)
    {
        *stored = tensor::encode(&stored.name, &values, &shape, ty);
    }
}

/// Rewrites `graph` in `f32`, or completes the sentence "tract ...".
pub fn rewrite(graph: &mut GraphProto, values: &Values) -> Result<(), String> {
    graph.value_info.clear();
    graph.output.iter_mut().for_each(|output| output.r#type = None);
    graph.initializer.iter_mut().for_each(to_f32);
    for mut original in std::mem::take(&mut graph.node) {
        // tract wants names to be unique, and falls back on the output's.
        original.name.clear();
        // It also panics if an output is left out before one that is not.
        let last =
            original.output.iter().rfind(|name| !name.is_empty()).cloned().unwrap_or_default();
        for (position, name) in
            original.output.iter_mut().enumerate().take_while(|(_, name)| **name != last)
        {
            if name.is_empty() {
                *name = format!("{last}#{position}");
            }
        }
        if let Some(ignored) = original.attribute.iter().find(|it| is_ignored(&original, it)) {
            return Err(format!("ignores the attribute {} of {}", ignored.name, original.op_type));
        }
        for attribute in &mut original.attribute {
            attribute.t.iter_mut().for_each(to_f32);
            attribute.g.iter_mut().try_for_each(|graph| rewrite(graph, values))?;
        }
        match spelled_out(&original, values, &mut graph.initializer) {
            Some(nodes) => graph.node.extend(nodes),
            None => graph.node.push(original),
        }
    }
    Ok(())
}

/// Whether tract would silently compute something else than this attribute asks for.
fn is_ignored(node: &NodeProto, attribute: &AttributeProto) -> bool {
    let usual: &[&str] = match &*node.op_type {
        "LSTM" => &["Sigmoid", "Tanh", "Tanh"],
        "GRU" => &["Sigmoid", "Tanh"],
        "RNN" => &["Tanh"],
        "MeanVarianceNormalization" => return attribute.name == "epsilon",
        _ => return false,
    };
    match &*attribute.name {
        "activations" => {
            attribute.strings.iter().zip(usual.iter().cycle()).any(|(a, b)| a != b.as_bytes())
        }
        "input_forget" => attribute.i != 0,
        name => name == "clip",
    }
}

/// Plainer nodes that mean the same, for one that tract lacks, misreads or would draw at random.
fn spelled_out(
    original: &NodeProto,
    values: &Values,
    constants: &mut Vec<TensorProto>,
) -> Option<Vec<NodeProto>> {
    let (x, y) = (original.input.first()?.as_str(), original.output.first()?.as_str());
    let attribute = |name: &str| original.attribute.iter().find(|attribute| attribute.name == name);
    let between = format!("{y}#between");
    let mut constant = |name: &str, values: &[f32]| {
        let (name, values): (_, Vec<_>) =
            (format!("{y}#{name}"), values.iter().copied().map(f64::from).collect());
        let shape = Vec::from_iter((values.len() != 1).then_some(values.len()));
        constants.push(tensor::encode(&name, &values, &shape, DataType::Float));
        name
    };
    Some(match &*original.op_type {
        "Cast" => match tensor::number_type(attribute("to")?.i).ok().filter(|&ty| is_float(ty))? {
            DataType::Float16 => {
                vec![cast(x, &between, DataType::Float16), cast(&between, y, DataType::Float)]
            }
            _ => vec![cast(x, y, DataType::Float)],
        },
        "Scaler" => {
            let [offset, scale] = ["offset", "scale"]
                .map(|name| constant(name, attribute(name).map_or(&[], |a| &a.floats)));
            vec![
                node("Sub", &[x, &offset], &between, &[]),
                node("Mul", &[&between, &scale], y, &[]),
            ]
        }
        "Multinomial" => {
            let ty =
                tensor::number_type(attribute("dtype").map_or(DataType::Int32 as i64, |a| a.i))
                    .ok()?;
            vec![node("ArgMax", &[x], &between, &[("axis", 1)]), cast(&between, y, ty)]
        }
        "Bernoulli" => vec![
            node("Greater", &[x, &constant("half", &[0.5])], &between, &[]),
            cast(&between, y, DataType::Float),
        ],
        // tract pads with a constant whenever one is given, whatever the mode.
        "Pad" if attribute("mode")?.s != b"constant" && original.input.len() > 2 => {
            let mut pad = original.clone();
            pad.input[2].clear();
            vec![pad]
        }
        "Mod" if attribute("fmod").is_none_or(|fmod| fmod.i == 0) => {
            let (divisor, shifted) = (original.input.get(1)?, format!("{y}#shifted"));
            vec![
                node("Mod", &[x, divisor], &between, &[("fmod", 1)]),
                node("Add", &[&between, divisor], &shifted, &[]),
                node("Mod", &[&shifted, divisor], y, &[("fmod", 1)]),
            ]
        }
        "Attention" if values.get(original.input.get(3)?)?.tensor()?.ty == DataType::Bool => {
            let (seen, hidden) =
                (constant("seen", &[0.0]), constant("hidden", &[f32::NEG_INFINITY]));
            let mut attention = original.clone();
            let mask = std::mem::replace(&mut attention.input[3], between.clone());
            vec![node("Where", &[&mask, &seen, &hidden], &between, &[]), attention]
        }
        // tract's own versions of these two lose the digits of a tiny result.
        "Sigmoid" => {
            let [negated, exp, sum] = ["negated", "exp", "sum"].map(|part| format!("{y}#{part}"));
            vec![
                node("Neg", &[x], &negated, &[]),
                node("Exp", &[&negated], &exp, &[]),
                node("Add", &[&exp, &constant("one", &[1.0])], &sum, &[]),
                node("Reciprocal", &[&sum], y, &[]),
            ]
        }
        "Softplus" => {
            let [wide, exp, sum, log, narrow, large] =
                ["wide", "exp", "sum", "log", "narrow", "large"].map(|part| format!("{y}#{part}"));
            let (one, bound) = (constant("one", &[1.0]), constant("bound", &[40.0]));
            vec![
                cast(x, &wide, DataType::Double),
                cast(&one, &between, DataType::Double),
                node("Exp", &[&wide], &exp, &[]),
                node("Add", &[&exp, &between], &sum, &[]),
                node("Log", &[&sum], &log, &[]),
                cast(&log, &narrow, DataType::Float),
                node("Greater", &[x, &bound], &large, &[]),
                node("Where", &[&large, x, &narrow], y, &[]),
            ]
        }
        "Dropout" => vec![node("Identity", &[x], y, &[])],
        _ => return None,
    })
}
