//! LSTM, GRU and plain recurrent layers, unrolled over their steps.

use haltere_backend::program::Curve;
use haltere_runtime::operator::UnaryOp;

use super::Lowering::Many;
use super::activation::hard_sigmoid;
use super::{Call, Family};
use crate::ir::{Result, Tensor, invalid, unsupported};

pub(super) const OPERATORS: Family = &[
    ("GRU", Many(|c| unroll(c, &GRU))),
    ("LSTM", Many(|c| unroll(c, &LSTM))),
    ("RNN", Many(|c| unroll(c, &RNN))),
];

struct Kind {
    gates: usize,
    states: usize,
    activations: &'static [&'static str],
    /// The next states, from an input `[batch, inputs]` and states `[batch, hidden]`.
    step: fn(&Cell, &Tensor, &[Tensor]) -> Result<Vec<Tensor>>,
}

const RNN: Kind = Kind { gates: 1, states: 1, activations: &["Tanh"], step: rnn_step };
const GRU: Kind = Kind { gates: 3, states: 1, activations: &["Sigmoid", "Tanh"], step: gru_step };
const LSTM: Kind =
    Kind { gates: 4, states: 2, activations: &["Sigmoid", "Tanh", "Tanh"], step: lstm_step };

#[derive(Clone, Copy, PartialEq)]
enum Activation {
    Curve(Curve),
    Relu,
    HardSigmoid { alpha: f64, beta: f64 },
}

/// One direction of a layer.
struct Cell<'a> {
    call: &'a Call<'a>,
    hidden: usize,
    /// The weights on the input and on the state side by side, `[gates × hidden, inputs + hidden]`.
    weights: Tensor,
    input_bias: Tensor,
    state_bias: Tensor,
    peepholes: Option<Tensor>,
    activations: &'a [Activation],
}

impl Cell<'_> {
    /// `count` gates from `first` on, along the given axis.
    fn gates(&self, x: &Tensor, axis: usize, first: usize, count: usize) -> Tensor {
        x.narrow(axis, first * self.hidden, count * self.hidden)
    }

    /// Some gates before their activation, as one layer over the input and the state.
    fn layer(&self, x: &Tensor, h: &Tensor, first: usize, count: usize) -> Result<Tensor> {
        let ir = self.call.ir;
        let both = ir.concat(&[x.clone(), h.clone()], 1)?;
        let product = ir.matmul(&both, &self.gates(&self.weights, 0, first, count).transpose())?;
        ir.add(product, self.gates(&ir.add(&self.input_bias, &self.state_bias)?, 0, first, count))
    }

    fn activate(&self, which: usize, x: &Tensor) -> Result<Tensor> {
        let ir = self.call.ir;
        match self.activations[which] {
            Activation::Curve(curve) => ir.curve(curve, x),
            Activation::Relu => ir.unary(UnaryOp::Relu, x),
            Activation::HardSigmoid { alpha, beta } => hard_sigmoid(ir, x, alpha, beta),
        }
    }

    fn gate(&self, which: usize, x: &Tensor) -> Result<Tensor> {
        let limit = self.call.float("clip", f32::INFINITY);
        self.activate(which, &self.call.ir.clamp(x, -limit, limit)?)
    }
}

fn rnn_step(cell: &Cell, x: &Tensor, state: &[Tensor]) -> Result<Vec<Tensor>> {
    Ok(vec![cell.gate(0, &cell.layer(x, &state[0], 0, 1)?)?])
}

fn gru_step(cell: &Cell, x: &Tensor, state: &[Tensor]) -> Result<Vec<Tensor>> {
    let (ir, h) = (cell.call.ir, &state[0]);
    let gates = cell.gate(0, &cell.layer(x, h, 0, 2)?)?;
    let (update, reset) = (cell.gates(&gates, 1, 0, 1), cell.gates(&gates, 1, 1, 1));
    let candidate = if cell.call.flag("linear_before_reset") {
        let part = |x: &Tensor, first_column, bias| {
            let weights = cell.gates(&cell.weights, 0, 2, 1).narrow(1, first_column, x.shape[1]);
            ir.add(ir.matmul(x, &weights.transpose())?, cell.gates(bias, 0, 2, 1))
        };
        let remembered = ir.mul(reset, part(h, x.shape[1], &cell.state_bias)?)?;
        ir.add(part(x, 0, &cell.input_bias)?, remembered)?
    } else {
        cell.layer(x, &ir.mul(reset, h)?, 2, 1)?
    };
    let candidate = cell.gate(1, &candidate)?;
    Ok(vec![ir.add(&candidate, ir.mul(update, ir.sub(h, &candidate)?)?)?])
}

/// ONNX orders the gates input, output, forget, cell.
fn lstm_step(cell: &Cell, x: &Tensor, state: &[Tensor]) -> Result<Vec<Tensor>> {
    let (ir, old) = (cell.call.ir, &state[1]);
    let linear = cell.layer(x, &state[0], 0, 4)?;
    let all_three = cell.gate(0, &cell.gates(&linear, 1, 0, 3))?;
    let gate = |index, seen: &Tensor| match &cell.peepholes {
        None => Ok(cell.gates(&all_three, 1, index, 1)),
        Some(peepholes) => {
            let peep = ir.mul(seen, cell.gates(peepholes, 0, index, 1))?;
            cell.gate(0, &ir.add(cell.gates(&linear, 1, index, 1), peep)?)
        }
    };
    let input = gate(0, old)?;
    let forget = if cell.call.flag("input_forget") { ir.sub(1.0, &input)? } else { gate(2, old)? };
    let candidate = cell.gate(1, &cell.gates(&linear, 1, 3, 1))?;
    let new = ir.add(ir.mul(forget, old)?, ir.mul(input, candidate)?)?;
    Ok(vec![ir.mul(gate(1, &new)?, cell.activate(2, &new)?)?, new])
}

fn activations(c: &Call, kind: &Kind, directions: usize) -> Result<Vec<Activation>> {
    let names: Vec<_> = match c.attribute("activations") {
        Some(given) => given.strings.iter().map(|name| String::from_utf8_lossy(name)).collect(),
        None => kind.activations.repeat(directions).into_iter().map(Into::into).collect(),
    };
    if names.len() < kind.activations.len() * directions {
        invalid!("it names too few activations");
    }
    let (mut alphas, mut betas) = (c.floats("activation_alpha"), c.floats("activation_beta"));
    let activation = |name: &str| match &*name.to_lowercase() {
        "sigmoid" => Ok(Activation::Curve(Curve::Sigmoid)),
        "tanh" => Ok(Activation::Curve(Curve::Tanh)),
        "relu" => Ok(Activation::Relu),
        "hardsigmoid" => Ok(Activation::HardSigmoid {
            alpha: alphas.next().unwrap_or(0.2),
            beta: betas.next().unwrap_or(0.5),
        }),
        _ => unsupported!("the activation {name} is not supported in a recurrent layer"),
    };
    names.iter().map(|name| &**name).map(activation).collect()
}

fn unroll(c: &Call, kind: &Kind) -> Result<Vec<Tensor>> {
    let ir = c.ir;
    let batch_first = c.flag("layout");
    let in_layout = |x: &Tensor| if batch_first { x.move_axis(0, 1) } else { x.clone() };
    let x = in_layout(c.ranked(0, 3..=3)?);
    let backwards: &[bool] = match c.text("direction", "forward") {
        "forward" => &[false],
        "reverse" => &[true],
        "bidirectional" => &[false, true],
        other => invalid!("direction cannot be {other:?}"),
    };
    let (steps, batch, directions) = (x.shape[0], x.shape[1], backwards.len());
    let hidden = c.ranked(2, 3..=3)?.shape[2];
    let rows = kind.gates * hidden;
    if c.optional(4).is_some_and(|lengths| ir.uniform(lengths) != Some(steps as f64)) {
        unsupported!("sequences of differing lengths are not supported");
    }
    let shaped = |position, shape: &[usize]| match c.optional(position) {
        Some(given) if given.shape == shape => Ok(given.clone()),
        Some(given) => invalid!("input {position} has shape {:?}, not {shape:?}", given.shape),
        None => ir.full(0.0, shape, x.ty),
    };
    let weights =
        [shaped(1, &[directions, rows, x.shape[2]])?, shaped(2, &[directions, rows, hidden])?];
    let weights = ir.concat(&weights, 2)?;
    let bias = shaped(3, &[directions, 2 * rows])?;
    let peepholes = c.optional(7).map(|_| shaped(7, &[directions, 3 * hidden])).transpose()?;
    let state_shape =
        if batch_first { [batch, directions, hidden] } else { [directions, batch, hidden] };
    let initial =
        (5..5 + kind.states).map(|position| Ok(in_layout(&shaped(position, &state_shape)?)));
    let initial = initial.collect::<Result<Vec<_>>>()?;
    let activations = activations(c, kind, directions)?;

    let (mut sequences, mut finals) = (Vec::new(), Vec::new());
    for (direction, &backward) in backwards.iter().enumerate() {
        let cell = Cell {
            call: c,
            hidden,
            weights: weights.at(0, direction),
            input_bias: bias.at(0, direction).narrow(0, 0, rows),
            state_bias: bias.at(0, direction).narrow(0, rows, rows),
            peepholes: peepholes
                .as_ref()
                .map(|all| all.at(0, direction))
                .filter(|p| ir.uniform(p) != Some(0.0)),
            activations: &activations[direction * kind.activations.len()..],
        };
        let mut state: Vec<_> = initial.iter().map(|state| state.at(0, direction)).collect();
        let mut outputs = Vec::new();
        for step in 0..steps {
            state = (kind.step)(
                &cell,
                &x.at(0, if backward { steps - 1 - step } else { step }),
                &state,
            )?;
            outputs.push(state[0].clone());
        }
        if backward {
            outputs.reverse();
        }
        sequences.push(ir.stack(&outputs, 0)?);
        finals.push(state);
    }
    let sequence = ir.stack(&sequences, 1)?;
    let mut results = vec![if batch_first { sequence.move_axis(2, 0) } else { sequence }];
    for which in 0..kind.states {
        let each: Vec<_> = finals.iter().map(|state| state[which].clone()).collect();
        results.push(in_layout(&ir.stack(&each, 0)?));
    }
    Ok(results)
}
