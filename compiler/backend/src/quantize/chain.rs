//! Rewrites a plan's layers as integer ones. Where only an activation lies between two layers,
//! values stay integers; everywhere else they are converted.

use super::calibrate::Calibration;
use super::input;
use super::layer::{self, Activation, Fixed, Next};
use crate::Error;
use crate::plan::{Dataflow, Plan};
use crate::program::{Op, Place, Slice, Step};
use haltere_runtime::format::layout::integer_input_lead;
use haltere_runtime::format::{Encoding, WeightWidth};
use haltere_runtime::operator::UnaryOp;
use std::collections::HashMap;

/// A layer that takes another's output through an activation, which nothing else sees.
struct Link {
    stage: usize,
    activation: Activation,
    activated: Slice,
}

/// `width` gives the weights' size for the layer at each stage.
pub(super) fn rewrite(
    plan: &Plan,
    calibration: &Calibration,
    width: impl Fn(usize) -> WeightWidth,
) -> Result<Plan, Error> {
    let flow = Dataflow::new(plan);
    let links: HashMap<usize, Link> =
        (0..plan.program.steps.len()).filter_map(|stage| link_to(plan, &flow, stage)).collect();
    let mut rewritten =
        Plan { program: plan.program.without_steps(), ports: plan.ports.clone(), ..*plan };
    let mut integer_inputs: HashMap<usize, (Slice, Fixed)> = HashMap::new();
    for (index, stage) in plan.program.steps.iter().enumerate() {
        let Op::Dense { out, input, rows: 1, layer: weights } = &stage.op else {
            rewritten.program.steps.push(stage.clone());
            continue;
        };
        let seen = &calibration.layers[&index];
        let mut works = Vec::new();
        let (input, fixed) = integer_inputs.remove(&index).unwrap_or_else(|| {
            let floats = input.take(weights.inputs());
            let bits = layer::input_bits(floats.len, width(index));
            let entry = input::convert(plan, &flow, floats, &seen.inputs, bits);
            let integers = integer_buffer(&mut rewritten, floats.len);
            let (scales, shift) = (entry.scales, entry.shift);
            works.push(Op::Quantize { out: integers.start, input: entry.source, scales, shift });
            (integers, entry.fixed)
        });
        let link = links.get(&index);
        let next = link.map(|link| Next {
            activation: link.activation,
            bits: layer::input_bits(weights.outputs(), width(link.stage)),
        });
        let quantized = layer::quantize(weights, &fixed, seen, width(index), next)
            .ok_or_else(|| Error::Unquantizable { label: stage.label.clone() })?;
        let layer = quantized.layer;
        if let Some((link, fixed)) = link.zip(quantized.output) {
            let integers = integer_buffer(&mut rewritten, weights.outputs());
            if plan.ports.hidden == Some(link.activated) {
                rewritten.ports.hidden = Some(integers.start.take(weights.outputs()));
                (rewritten.hidden_encoding, rewritten.hidden_step) =
                    (Encoding::Integer, fixed.steps[0] as f32);
            }
            works.push(Op::IntegerDense { out: integers.start, input, layer });
            integer_inputs.insert(link.stage, (integers, fixed));
        } else {
            let sums = rewritten.program.scratch(layer.outputs);
            works.push(Op::IntegerDense { out: sums, input, layer });
            works.push(Op::Dequantize { out: *out, input: sums, scales: quantized.sum_scales });
        }
        rewritten
            .program
            .steps
            .extend(works.into_iter().map(|op| Step { label: stage.label.clone(), op }));
    }
    rewritten.drop_unused();
    Ok(rewritten)
}

/// The layer that feeds the one at `stage` through an activation, and that link.
fn link_to(plan: &Plan, flow: &Dataflow, stage: usize) -> Option<(usize, Link)> {
    let (activated, _) = plan.program.steps[stage].op.as_layer()?;
    let (sums, activation) = match plan.program.steps[flow.private_writer(activated, true)?].op {
        Op::Unary { input, op: UnaryOp::Relu, .. } => (input, Activation::Relu),
        Op::Curve { input, curve, .. } => (input, Activation::Curve(curve)),
        _ => return None,
    };
    let before = flow.private_writer(sums, false)?;
    let (_, written) = plan.program.steps[before].op.as_layer()?;
    (written == sums && sums.len == activated.len)
        .then_some((before, Link { stage, activation, activated }))
}

/// The words for `values` integers, with the lead that the runtime asks for.
fn integer_buffer(plan: &mut Plan, values: usize) -> Slice {
    let pairs = values.div_ceil(2);
    let lead = integer_input_lead(pairs as u32) as usize;
    let start: Place = plan.program.scratch(lead + pairs);
    start.skip(lead).take(pairs)
}
