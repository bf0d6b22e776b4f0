//! What an image costs on a chip, known before it is flashed.

mod m4;

use haltere_runtime::Image;
use haltere_runtime::format::layout;
use haltere_runtime::format::{Finish, Instruction};
use serde::Serialize;

/// A chip with a cycle model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cpu {
    /// A Cortex-M4F at zero wait states, with the runtime built at `opt-level = 3` with LTO.
    #[default]
    M4,
}

/// What a policy needs.
#[derive(Clone, Debug, Serialize)]
pub struct Cost {
    /// The image's length.
    pub flash_bytes: usize,
    /// Scratch memory, recurrent state included.
    pub ram_bytes: usize,
    /// A bound on the modelled cycles of a step that gives an action, input checks included.
    pub worst_case_cycles: u64,
    /// The parts of that bound, in the order they run. The checks come last.
    pub layers: Vec<Layer>,
}

/// Consecutive instructions that came from one node of the graph.
#[derive(Clone, Debug, Serialize)]
pub struct Layer {
    /// The end of the node's name.
    pub label: String,
    /// What the instructions do, as in `dense 13→64 f32`.
    pub operation: String,
    /// Its weights and biases.
    pub weight_bytes: u64,
    /// Its share of the bound.
    pub worst_case_cycles: u64,
}

/// Works out the cost from the instructions alone.
pub fn estimate(image: &Image, Cpu::M4: Cpu) -> Cost {
    let header = image.header();

    let (mut layers, mut previous) = (Vec::<Layer>::new(), None);
    for (instruction, label) in
        image.instructions().zip(image.labels().lines().chain(std::iter::repeat("")))
    {
        let (operation, weight_bytes) = describe(instruction);
        let worst_case_cycles = m4::instruction(instruction, previous.replace(instruction));
        match layers.last_mut().filter(|_| label.is_empty()) {
            Some(layer) => {
                if !layer.operation.split(", ").any(|known| known == operation) {
                    layer.operation = format!("{}, {operation}", layer.operation);
                }
                layer.weight_bytes += weight_bytes;
                layer.worst_case_cycles += worst_case_cycles;
            }
            None => layers.push(Layer {
                label: label.into(),
                operation,
                weight_bytes,
                worst_case_cycles,
            }),
        }
    }
    layers.push(Layer {
        label: String::new(),
        operation: "check observation and action".into(),
        weight_bytes: 0,
        worst_case_cycles: m4::checks(header),
    });
    Cost {
        flash_bytes: image.bytes().len(),
        ram_bytes: size_of::<f32>() * image.scratch_len(),
        worst_case_cycles: layers.iter().map(|layer| layer.worst_case_cycles).sum(),
        layers,
    }
}

fn describe(instruction: Instruction) -> (String, u64) {
    let float_layer = |name: &str, inputs: u32, outputs: u32| {
        (
            format!("{name} {inputs}→{outputs} f32"),
            4 * u64::from(layout::float_layer_len(inputs, outputs)),
        )
    };
    let name = |value: &dyn std::fmt::Debug| (format!("{value:?}").to_lowercase(), 0);
    match instruction {
        Instruction::Dense(op) => float_layer("dense", op.inputs, op.outputs),
        Instruction::ReluDense(op) => float_layer("relu + dense", op.inputs, op.outputs),
        Instruction::Conv(op) => {
            float_layer("conv", op.channels * op.height.kernel * op.width.kernel, op.outputs)
        }
        Instruction::IntegerDense(op) => {
            let ending = match op.finish {
                Finish::Sum => "",
                Finish::FixedRelu | Finish::Relu => " + relu",
                Finish::Curve | Finish::FlatCurve => " + activation",
            };
            let couple = layout::integer_couple_len(op.pairs, op.width, op.finish);
            let text =
                format!("dense {}→{} {}{ending}", 2 * op.pairs, op.outputs(), name(&op.width).0);
            (text, 2 * u64::from(couple) * u64::from(op.outputs()))
        }
        Instruction::Curve(_) => ("activation".into(), 0),
        Instruction::Unary(op) => name(&op.op),
        Instruction::Binary(op) => name(&op.op),
        Instruction::Reduce(op) => name(&op.op),
        other => name(&other.encode().0),
    }
}
