//! Computes nodes in `f64`: for folding constants, and for running an IR on the host.

use std::collections::HashMap;

use haltere_backend::program::{Derivation, Window, positions};
use haltere_runtime::format::Derived;
use haltere_runtime::operator::{BinaryOp, ReduceOp, UnaryOp};
use tract_onnx::prelude::f16;

use super::{Ir, Node, NodeId, Op, Tensor};
use crate::limits::Limit;

/// The values of some nodes of an IR, for one step.
pub struct Evaluation<'a> {
    ir: &'a Ir,
    values: HashMap<NodeId, Vec<f64>>,
}

impl<'a> Evaluation<'a> {
    /// Starts a step in which all inputs and states are zero.
    pub fn new(ir: &'a Ir) -> Self {
        Self { ir, values: HashMap::new() }
    }

    /// Gives an input or a state its value.
    pub fn set(&mut self, tensor: &Tensor, values: Vec<f64>) {
        self.values.insert(tensor.node, values);
    }

    /// Computes what `tensor` still needs, and returns its elements.
    pub fn get(&mut self, tensor: &Tensor) -> Result<Vec<f64>, Limit> {
        let live = self.ir.ancestors([tensor]);
        self.ir.check_work(&live)?;
        for id in live {
            let node = self.ir.node(id);
            if !self.values.contains_key(&id) && !matches!(node.op, Op::Constant(_)) {
                let inputs: Vec<_> = node.inputs.iter().map(|input| self.known(input)).collect();
                self.values.insert(id, compute(&node, &inputs));
            }
        }
        Ok(self.known(tensor))
    }

    fn known(&self, tensor: &Tensor) -> Vec<f64> {
        self.ir.values(tensor).unwrap_or_else(|| read(&self.values[&tensor.node], tensor))
    }
}

/// The elements of `view`, given its node's numbers.
pub(super) fn read(values: &[f64], view: &Tensor) -> Vec<f64> {
    if view.len() > 0 && view.is_contiguous() {
        return values[view.offset..][..view.len()].to_vec();
    }
    view.positions().into_iter().map(|position| values[position]).collect()
}

/// A node's numbers, given the elements of each of its inputs.
pub(super) fn compute(node: &Node, inputs: &[Vec<f64>]) -> Vec<f64> {
    let each = |value: &dyn Fn(usize) -> f64| (0..node.len).map(value).collect();
    let shape = |input: usize| &node.inputs[input].shape;
    match &node.op {
        Op::Input | Op::State => vec![0.0; node.len],
        Op::Constant(values) => values.to_vec(),
        Op::Dense => {
            let (outputs, width) = (shape(1)[0], shape(1)[1]);
            each(&|i| {
                let row = &inputs[0][i / outputs * width..][..width];
                let weights = &inputs[1][i % outputs * width..];
                inputs[2][i % outputs] + row.iter().zip(weights).map(|(x, w)| x * w).sum::<f64>()
            })
        }
        Op::Conv { height, width } => each(&|i| convolve(inputs, height, width, i)),
        Op::MatMul => {
            let (depth, columns) = (shape(1)[0], shape(1)[1]);
            let term = |i: usize, k: usize| {
                inputs[0][i / columns * depth + k] * inputs[1][k * columns + i % columns]
            };
            each(&|i| (0..depth).map(|k| term(i, k)).sum())
        }
        Op::Curve(kind) => each(&|i| kind.exact(inputs[0][i])),
        Op::Unary(op) => each(&|i| unary(*op, inputs[0][i])),
        Op::Binary(op) => each(&|i| binary(*op, inputs[0][i], inputs[1][i])),
        Op::Select => each(&|i| if inputs[0][i] != 0.0 { inputs[1][i] } else { inputs[2][i] }),
        Op::Reduce(op) => {
            let (len, inner) = (shape(0)[1], shape(0)[2]);
            each(&|i| {
                reduce(*op, (0..len).map(|k| inputs[0][(i / inner * len + k) * inner + i % inner]))
            })
        }
        Op::Lookup => {
            let (rows, width) = (shape(0)[0], shape(0)[1]);
            each(&|i| match inputs[1][i / width] {
                row if (0.0..rows as f64).contains(&row) => {
                    inputs[0][row as usize * width + i % width]
                }
                _ => f64::NAN,
            })
        }
        Op::Derive(what) => derive(what, &inputs[0], inputs[1][0]),
        Op::Join(places) => {
            let mut joined = vec![0.0; node.len];
            for (piece, (offset, strides)) in places.iter().enumerate() {
                let places = positions(*offset, shape(piece), strides);
                places.into_iter().zip(&inputs[piece]).for_each(|(at, &value)| joined[at] = value);
            }
            joined
        }
    }
}

fn derive(what: &Derivation, observation: &[f64], count: f64) -> Vec<f64> {
    let (mut rest, mut out, cycle) =
        (observation.iter().copied(), Vec::new(), f64::from(what.cycle));
    for (before, part) in what.parts {
        out.extend(rest.by_ref().take(before));
        let wave =
            |&phase: &f32| (std::f64::consts::TAU * (count / cycle + f64::from(phase))).sin();
        match part {
            Derived::Nothing => {}
            Derived::Clock => out.extend(what.phases.iter().map(wave)),
            Derived::GravityFromWxyz | Derived::GravityFromXyzw => {
                let mut parts = [(); 4].map(|()| rest.next().unwrap_or(f64::NAN));
                parts.rotate_right(usize::from(part == Derived::GravityFromXyzw));
                let [w, x, y, z] = parts;
                let square = parts.iter().map(|part| part * part).sum::<f64>();
                let halves = [w * y - z * x, -w * x - z * y, square / 2.0 - w * w - z * z];
                out.extend(halves.map(|half| 2.0 * half / square));
            }
        }
    }
    out.extend(rest.chain([(count + f64::from(what.stride)) % cycle]));
    out
}

fn convolve(inputs: &[Vec<f64>], height: &Window, width: &Window, index: usize) -> f64 {
    let [image, weights, bias] = inputs else { unreachable!("a convolution has three inputs") };
    let (pixel, output) = (index / bias.len(), index % bias.len());
    let taps = weights.len() / bias.len();
    let source = |window: &Window, at: usize, tap: usize| {
        let padded = at * window.stride + tap % window.kernel * window.dilation;
        padded.checked_sub(window.pad_before).filter(|&source| source < window.input)
    };
    let terms = (0..taps).filter_map(|tap| {
        let row = source(height, pixel / width.output, tap / width.kernel)?;
        let column = source(width, pixel % width.output, tap)?;
        let channel = tap / (width.kernel * height.kernel);
        let value = image[(channel * height.input + row) * width.input + column];
        Some(value * weights[output * taps + tap])
    });
    bias[output] + terms.sum::<f64>()
}

fn reduce(op: ReduceOp, values: impl Iterator<Item = f64>) -> f64 {
    match op {
        ReduceOp::Sum => values.sum(),
        ReduceOp::Product => values.product(),
        ReduceOp::Min => values.fold(f64::INFINITY, |a, b| binary(BinaryOp::Min, a, b)),
        ReduceOp::Max => values.fold(f64::NEG_INFINITY, |a, b| binary(BinaryOp::Max, a, b)),
        ReduceOp::ArgMax => {
            let wins = |new: f64, best: f64| new > best || new.is_nan();
            let best = values.enumerate().reduce(|a, b| if wins(b.1, a.1) { b } else { a });
            best.filter(|best| !best.1.is_nan()).map_or(f64::NAN, |best| best.0 as f64)
        }
    }
}

pub(super) fn unary(op: UnaryOp, x: f64) -> f64 {
    match op {
        UnaryOp::Relu => binary(BinaryOp::Max, x, 0.0),
        UnaryOp::Neg => -x,
        UnaryOp::Abs => x.abs(),
        UnaryOp::Sign if x == 0.0 => 0.0,
        UnaryOp::Sign => x.signum(),
        UnaryOp::Sqrt => x.sqrt(),
        UnaryOp::Floor => x.floor(),
        UnaryOp::Ceil => x.ceil(),
        UnaryOp::Round => x.round_ties_even(),
        UnaryOp::Trunc => x.trunc(),
        UnaryOp::RoundHalf => f16::from_f64(x).to_f64(),
        UnaryOp::Exp => x.exp(),
        UnaryOp::ExpM1 => x.exp_m1(),
        UnaryOp::Log => x.ln(),
        UnaryOp::Log1P => x.ln_1p(),
        UnaryOp::Tanh => x.tanh(),
        UnaryOp::Erf => libm::erf(x),
        UnaryOp::Sin => x.sin(),
        UnaryOp::Cos => x.cos(),
        UnaryOp::Atan => x.atan(),
    }
}

pub(super) fn binary(op: BinaryOp, a: f64, b: f64) -> f64 {
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::Min | BinaryOp::Max if a.is_nan() || b.is_nan() => f64::NAN,
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
        BinaryOp::Less => f64::from(a < b),
        BinaryOp::LessEqual => f64::from(a <= b),
        BinaryOp::Equal => f64::from(a == b),
        BinaryOp::Pow => a.powf(b),
        BinaryOp::Rem => a % b,
    }
}
