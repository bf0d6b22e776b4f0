//! What a program means, in `f64` and with no regard for speed. It shares no code with the runtime.

use crate::cases::Case;
use haltere_backend::program::*;
use haltere_runtime::format::Derived;
use haltere_runtime::operator::{BinaryOp, ReduceOp, UnaryOp};
use std::collections::HashMap;

/// Every buffer's values, kept from step to step.
pub struct Reference<'a> {
    case: &'a Case,
    memory: HashMap<Place, f64>,
}

impl<'a> Reference<'a> {
    pub fn new(case: &'a Case) -> Self {
        Self { case, memory: HashMap::new() }
    }

    pub fn step(&mut self, observation: &[f32]) -> Vec<f64> {
        let ports = &self.case.ports;
        self.write(
            ports.observation.start,
            observation.iter().map(|&value| value.into()).collect(),
        );
        for step in self.case.program.steps() {
            self.run(&step.op);
        }
        self.read(ports.action)
    }

    pub fn read(&self, slice: Slice) -> Vec<f64> {
        (0..slice.len).map(|index| self.get(slice.start.skip(index))).collect()
    }

    fn get(&self, place: Place) -> f64 {
        match self.case.program.buffer(place) {
            Buffer::Constant(values) => values[place.offset].into(),
            _ => self.memory.get(&place).copied().unwrap_or_default(),
        }
    }

    fn write(&mut self, start: Place, values: Vec<f64>) {
        self.memory.extend(
            values.into_iter().enumerate().map(|(index, value)| (start.skip(index), value)),
        );
    }

    fn at(&self, view: &View, index: &[usize]) -> f64 {
        self.get(place(view, index))
    }

    fn run(&mut self, op: &Op) {
        let over = |shape: &[usize], value: &dyn Fn(&[usize]) -> f64| {
            indices(shape).iter().map(|index| value(index)).collect()
        };
        let (out, values): (&Place, Vec<f64>) = match op {
            Op::Dense { out, input, rows, layer } => (
                out,
                over(&[*rows, layer.outputs()], &|index| {
                    neuron(
                        layer,
                        index[1],
                        self.read(input.skip(index[0] * layer.inputs()).take(layer.inputs())),
                    )
                }),
            ),
            Op::Conv { out, input, height, width, layer } => {
                let window =
                    [layer.inputs() / height.kernel / width.kernel, height.kernel, width.kernel];
                (
                    out,
                    over(&[height.output, width.output, layer.outputs()], &|index| {
                        let patch = over(&window, &|tap| match (
                            under(height, index[0], tap[1]),
                            under(width, index[1], tap[2]),
                        ) {
                            (Some(y), Some(x)) => self.at(input, &[tap[0], y, x]),
                            _ => 0.0,
                        });
                        neuron(layer, index[2], patch)
                    }),
                )
            }
            Op::MatMul { out, a, b, rows, depth, columns } => (
                out,
                over(&[*rows, *columns], &|index| {
                    (0..*depth)
                        .map(|k| self.at(a, &[index[0], k]) * self.at(b, &[k, index[1]]))
                        .sum()
                }),
            ),
            Op::Curve { out, input, curve } => {
                (out, self.read(*input).into_iter().map(|x| curve.exact(x)).collect())
            }
            Op::Unary { out, input, op } => {
                (out, self.read(*input).into_iter().map(|x| unary(*op, x)).collect())
            }
            Op::Binary { out, a, b, shape, op } => {
                (out, over(shape, &|index| binary(*op, self.at(a, index), self.at(b, index))))
            }
            Op::Select { out, condition, a, b, shape } => (
                out,
                over(shape, &|index| {
                    self.at(if self.at(condition, index) != 0.0 { a } else { b }, index)
                }),
            ),
            Op::Reduce { out, input, outer, len, inner, op } => (
                out,
                over(&[*outer, *inner], &|index| {
                    let view = View::contiguous(*input, &[*outer, *len, *inner]);
                    reduce(
                        *op,
                        (0..*len).map(|k| self.at(&view, &[index[0], k, index[1]])).collect(),
                    )
                }),
            ),
            Op::Lookup { out, table, width, indices, .. } => {
                (
                    out,
                    over(&[indices.len, *width], &|index| {
                        self.get(table.skip(
                            self.get(indices.start.skip(index[0])) as usize * width + index[1],
                        ))
                    }),
                )
            }
            Op::Derive { out, input, count, derivation } => {
                (out, derive(derivation, self.read(*input), self.get(*count)))
            }
            Op::ReluDense { .. }
            | Op::Rescale { .. }
            | Op::Quantize { .. }
            | Op::IntegerDense { .. }
            | Op::Dequantize { .. } => unreachable!("only the backend makes these"),
            Op::Copy { out, input, shape } => {
                let moved: Vec<_> = indices(shape)
                    .iter()
                    .map(|index| (place(out, index), self.at(input, index)))
                    .collect();
                return self.memory.extend(moved);
            }
        };
        self.write(*out, values);
    }
}

fn derive(what: &Derivation, mut values: Vec<f64>, count: f64) -> Vec<f64> {
    let (cycle, mut at) = (f64::from(what.cycle), 0);
    for (before, part) in what.parts {
        at += before;
        let (taken, made): (usize, Vec<f64>) = match part {
            Derived::Nothing => (0, Vec::new()),
            Derived::Clock => {
                let angle = |&it: &f32| std::f64::consts::TAU * (count / cycle + f64::from(it));
                (0, what.phases.iter().map(|phase| angle(phase).sin()).collect())
            }
            _ => {
                let order =
                    if part == Derived::GravityFromWxyz { [0, 1, 2, 3] } else { [3, 0, 1, 2] };
                let length = values[at..at + 4].iter().map(|it| it * it).sum::<f64>().sqrt();
                let [w, x, y, z] = order.map(|index| values[at + index] / length);
                let up =
                    [2.0 * (x * z - w * y), 2.0 * (y * z + w * x), 2.0 * (w * w + z * z) - 1.0];
                (4, up.map(|it| -it).to_vec())
            }
        };
        values.splice(at..at + taken, made.iter().copied());
        at += made.len();
    }
    let next = count + f64::from(what.stride);
    values.push(if next < cycle { next } else { next - cycle });
    values
}

fn indices(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().fold(vec![vec![]], |starts, &size| {
        starts
            .iter()
            .flat_map(|start| (0..size).map(move |index| [&start[..], &[index]].concat()))
            .collect()
    })
}

fn place(view: &View, index: &[usize]) -> Place {
    let distance =
        index.iter().zip(&view.strides).map(|(&index, stride)| index as isize * stride).sum();
    Place { offset: view.start.offset.strict_add_signed(distance), ..view.start }
}

fn under(window: &Window, output: usize, tap: usize) -> Option<usize> {
    (output * window.stride + tap * window.dilation)
        .checked_sub(window.pad_before)
        .filter(|&at| at < window.input)
}

fn neuron(layer: &Weights, output: usize, inputs: Vec<f64>) -> f64 {
    let terms = inputs
        .iter()
        .zip(&layer.weights[output * inputs.len()..])
        .map(|(x, &weight)| x * f64::from(weight));
    f64::from(layer.bias[output]) + terms.sum::<f64>()
}

fn unary(op: UnaryOp, x: f64) -> f64 {
    match op {
        UnaryOp::Relu => x.max(0.0),
        UnaryOp::Neg => -x,
        UnaryOp::Abs => x.abs(),
        UnaryOp::Sign => x.signum(),
        UnaryOp::Sqrt => x.sqrt(),
        UnaryOp::Floor => x.floor(),
        UnaryOp::Ceil => x.ceil(),
        UnaryOp::Round => x.round_ties_even(),
        UnaryOp::Trunc => x.trunc(),
        UnaryOp::RoundHalf => {
            let step = (x.abs().log2().floor().max(-14.0) - 10.0).exp2();
            (x / step).round_ties_even() * step
        }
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

fn binary(op: BinaryOp, a: f64, b: f64) -> f64 {
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
        BinaryOp::Less => (a < b).into(),
        BinaryOp::LessEqual => (a <= b).into(),
        BinaryOp::Equal => (a == b).into(),
        BinaryOp::Pow => a.powf(b),
        BinaryOp::Rem => a % b,
    }
}

fn reduce(op: ReduceOp, values: Vec<f64>) -> f64 {
    let most = values.iter().copied().fold(f64::MIN, f64::max);
    match op {
        ReduceOp::Sum => values.iter().sum(),
        ReduceOp::Product => values.iter().product(),
        ReduceOp::Min => values.iter().copied().fold(f64::MAX, f64::min),
        ReduceOp::Max => most,
        ReduceOp::ArgMax => values.iter().position(|&value| value == most).unwrap() as f64,
    }
}
