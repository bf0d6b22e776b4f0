//! The backend's input: a list of tensor operations over named buffers.
//!
//! Every value is an `f32`. A scratch buffer may be written piece by piece, but an operation's
//! output never overlaps its inputs. The backend drops what nothing uses, fuses activations,
//! and lets buffers share memory, so a front end takes a new buffer for each result.

use haltere_runtime::format::{Derived, Finish, WeightWidth};
use haltere_runtime::operator::{BinaryOp, ReduceOp, UnaryOp};

/// Names a buffer of one [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BufferId(pub(crate) usize);

/// A run of numbers.
#[derive(Clone, Debug)]
pub enum Buffer {
    /// Lives within one step.
    Scratch(usize),
    /// Lives from step to step, and is zero after a reset.
    State(usize),
    /// Lives in flash.
    Constant(Vec<f32>),
}

/// A position in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// Which buffer.
    pub buffer: BufferId,
    /// How many numbers in.
    pub offset: usize,
}

impl Place {
    /// The place `count` numbers further on.
    pub fn skip(self, count: usize) -> Self {
        Self { offset: self.offset + count, ..self }
    }

    /// The `len` numbers from here on.
    pub fn take(self, len: usize) -> Slice {
        Slice { start: self, len }
    }
}

/// Consecutive numbers in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    /// The first of them.
    pub start: Place,
    /// How many.
    pub len: usize,
}

/// A tensor laid over a buffer. A stride of zero broadcasts, and a negative one walks backwards.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    /// Where the element with all indices zero is.
    pub start: Place,
    /// One for each axis of the operation's shape.
    pub strides: Vec<isize>,
}

impl View {
    /// A row-major tensor of `shape` at `start`.
    pub fn contiguous(start: Place, shape: &[usize]) -> Self {
        let strides =
            (1..=shape.len()).map(|axis| shape[axis..].iter().product::<usize>() as isize);
        Self { start, strides: strides.collect() }
    }
}

/// Where each element of a view lies, in row-major order.
pub fn positions(offset: usize, shape: &[usize], strides: &[isize]) -> Vec<usize> {
    shape.iter().zip(strides).fold(vec![offset], |outer, (&len, &stride)| {
        let mut inner = Vec::with_capacity(outer.len() * len);
        for start in outer {
            inner.extend((0..len as isize).map(|i| start.wrapping_add_signed(i * stride)));
        }
        inner
    })
}

/// A layer's constants: `output[o] = bias[o] + Σ weights[o * inputs + i] * input[i]`.
#[derive(Clone, Debug)]
pub struct Weights {
    /// One row for each output.
    pub weights: Vec<f32>,
    /// One for each output.
    pub bias: Vec<f32>,
}

impl Weights {
    /// How many numbers the layer reads.
    pub fn inputs(&self) -> usize {
        self.weights.len() / self.outputs()
    }

    /// How many numbers the layer writes.
    pub fn outputs(&self) -> usize {
        self.bias.len()
    }
}

/// A smooth activation that the device reads from a table, in about a tenth of the cycles.
///
/// The error is absolute, about 1e-6, and zero at zero. Where a tiny result must keep its relative
/// precision, as before a logarithm, compose the function from [`UnaryOp`]s.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Curve {
    Tanh,
    Sigmoid,
    /// `x * sigmoid(x)`.
    Silu,
    Gelu,
    /// GELU's approximation through `tanh`.
    GeluTanh,
    Mish,
    Softplus,
    /// `gain * x` above zero and `gain * alpha * (exp(x) - 1)` below, which also covers SELU.
    Elu {
        alpha: f32,
        gain: f32,
    },
}

/// Where a convolution's window lies along one axis. Padding reads as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Window {
    pub input: usize,
    pub output: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    pub pad_before: usize,
}

/// What to derive, as [`haltere_runtime::format::Derive`] has it.
#[derive(Clone, Debug)]
pub struct Derivation {
    /// How many values are copied before each part.
    pub parts: [(usize, Derived); 2],
    /// For each wave of a clock, in turns.
    pub phases: Vec<f32>,
    /// What a step adds to the count.
    pub stride: f32,
    /// Where the count wraps.
    pub cycle: f32,
}

impl Derivation {
    /// How many numbers it makes of `inputs`, the count included.
    pub fn out_len(&self, inputs: usize) -> usize {
        self.parts.iter().fold(inputs + 1, |len, (_, part)| match part {
            Derived::Nothing => len,
            Derived::GravityFromWxyz | Derived::GravityFromXyzw => len - 1,
            Derived::Clock => len + self.phases.len(),
        })
    }
}

/// One operation. An `out` given as a [`Place`] is written contiguously in row-major order.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Op {
    /// Applies `layer` to each of `rows` consecutive input rows.
    Dense {
        out: Place,
        input: Place,
        rows: usize,
        layer: Weights,
    },
    /// Reads `[channels, height, width]` through `input`, and writes `[height, width, outputs]`.
    /// A row of `layer` is ordered `[channels, kernel height, kernel width]`.
    Conv {
        out: Place,
        input: View,
        height: Window,
        width: Window,
        layer: Weights,
    },
    /// `[rows, depth] × [depth, columns]`, for two tensors that both change.
    MatMul {
        out: Place,
        a: View,
        b: View,
        rows: usize,
        depth: usize,
        columns: usize,
    },
    Curve {
        out: Place,
        input: Slice,
        curve: Curve,
    },
    Unary {
        out: Place,
        input: Slice,
        op: UnaryOp,
    },
    Binary {
        out: Place,
        a: View,
        b: View,
        shape: Vec<usize>,
        op: BinaryOp,
    },
    /// `a` where `condition` is not zero, otherwise `b`.
    Select {
        out: Place,
        condition: View,
        a: View,
        b: View,
        shape: Vec<usize>,
    },
    Copy {
        out: View,
        input: View,
        shape: Vec<usize>,
    },
    /// Folds `[outer, len, inner]` to `[outer, inner]`.
    Reduce {
        out: Place,
        input: Place,
        outer: usize,
        len: usize,
        inner: usize,
        op: ReduceOp,
    },
    /// Copies the row of `table`, `[rows, width]`, that each index names. An index that is not a
    /// whole number from 0 to `rows - 1` is a fault of the step.
    Lookup {
        out: Place,
        table: Place,
        rows: usize,
        width: usize,
        indices: Slice,
    },
    /// `input` with derived values among it, and then the next `count` of the clock.
    Derive {
        out: Place,
        input: Slice,
        count: Place,
        derivation: Derivation,
    },
    // The backend makes the rest, from the above.
    ReluDense {
        out: Place,
        input: Place,
        layer: Weights,
    },
    /// For each value: subtract, scale, add, and the two ends of a clip.
    Rescale {
        out: Place,
        input: Slice,
        terms: Vec<[f32; 5]>,
        divides: bool,
    },
    Quantize {
        out: Place,
        input: Slice,
        scales: Vec<[f32; 2]>,
        shift: u32,
    },
    IntegerDense {
        out: Place,
        input: Slice,
        layer: IntegerLayer,
    },
    Dequantize {
        out: Place,
        input: Place,
        scales: Vec<[f32; 2]>,
    },
}

/// An integer layer, packed as the runtime reads it.
#[derive(Clone, Debug)]
pub struct IntegerLayer {
    pub(crate) words: Vec<u32>,
    /// An even number.
    pub(crate) outputs: usize,
    pub(crate) width: WeightWidth,
    pub(crate) finish: Finish,
    pub(crate) table: Vec<u32>,
    pub(crate) shift: u32,
}

/// An operation and the name by which cost tables show it.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Step {
    pub label: String,
    pub op: Op,
}

/// What one control step computes, in order.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub(crate) buffers: Vec<Buffer>,
    pub(crate) steps: Vec<Step>,
}

impl Program {
    /// Adds a buffer, and returns its start.
    pub fn add(&mut self, buffer: Buffer) -> Place {
        self.buffers.push(buffer);
        Place { buffer: BufferId(self.buffers.len() - 1), offset: 0 }
    }

    pub(crate) fn scratch(&mut self, len: usize) -> Place {
        self.add(Buffer::Scratch(len))
    }

    /// The same buffers, for steps that are rewritten.
    pub(crate) fn without_steps(&self) -> Self {
        Self { buffers: self.buffers.clone(), steps: Vec::new() }
    }

    /// Appends an operation.
    pub fn push(&mut self, label: impl Into<String>, op: Op) {
        self.steps.push(Step { label: label.into(), op });
    }

    /// The operations so far.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The buffer that `place` lies in.
    pub fn buffer(&self, place: Place) -> &Buffer {
        &self.buffers[place.buffer.0]
    }
}

/// Where the runtime and its callers meet a [`Program`]. All of these survive the step.
#[derive(Clone, Debug)]
pub struct Ports {
    /// A scratch buffer that the runtime fills before the first operation.
    pub observation: Slice,
    /// What the runtime returns after the last operation.
    pub action: Slice,
    /// State in which the runtime keeps the action that was really applied, for the next step.
    pub applied_action: Option<Slice>,
    /// The last hidden layer, which a learner can use as features.
    pub hidden: Option<Slice>,
    /// The scores behind a discrete choice, branch after branch, masks applied.
    pub preferences: Option<Slice>,
    /// A constant table of commands, `[choices, actions]`, when the mapping is a table.
    pub commands: Option<Slice>,
}
