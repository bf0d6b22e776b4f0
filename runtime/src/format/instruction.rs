//! The instruction set. Each instruction is an opcode word, then the words of its struct.
//!
//! Opcodes are only ever appended. What an instruction writes overlaps nothing else that it uses,
//! and no size is zero. Weights, tables and scales are constants, and integers are in scratch.
//! An `out` address is written contiguously in row-major order.
#![allow(missing_docs)]

use super::{Address, Span, View};
use crate::Features;
use crate::operator::{BinaryOp, ReduceOp, UnaryOp, word_enum};
use bytemuck::{CheckedBitPattern, NoUninit};

macro_rules! instruction_set {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        word_enum! {
            /// The first word of an instruction.
            Opcode { $($name),* }
        }

        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, NoUninit, CheckedBitPattern)]
            #[repr(C)]
            pub struct $name { $(pub $field: $type),* }
        )*

        /// Any instruction, borrowed from its program.
        #[derive(Clone, Copy, Debug)]
        pub enum Instruction<'a> { $($name(&'a $name)),* }

        impl<'a> Instruction<'a> {
            /// Reads the first instruction of `program`, and moves `program` past it.
            pub fn decode(program: &mut &'a [u32]) -> Option<Self> {
                Some(match take(program)? {
                    $(Opcode::$name => Self::$name(take(program)?)),*
                })
            }

            /// The opcode, and the words that follow it.
            pub fn encode(self) -> (Opcode, &'a [u8]) {
                match self {
                    $(Self::$name(fields) => (Opcode::$name, bytemuck::bytes_of(fields))),*
                }
            }
        }
    };
}

fn take<'a, T: CheckedBitPattern>(program: &mut &'a [u32]) -> Option<&'a T> {
    let (words, rest) = program.split_at_checked(size_of::<T>() / 4)?;
    *program = rest;
    bytemuck::checked::try_from_bytes(bytemuck::must_cast_slice(words)).ok()
}

instruction_set! {
    /// Ends the program, and stands nowhere else.
    Return {}

    /// An `f32` layer, applied to each of `rows` consecutive inputs.
    Dense { out: Address, input: Address, weights: Address, inputs: u32, outputs: u32, rows: u32 }

    /// ReLU, then an `f32` layer that reads only the weights of active inputs.
    /// `work` holds `2 * inputs` words: the active values, then their indices.
    ReluDense {
        out: Address, input: Address, weights: Address, inputs: u32, outputs: u32, work: Address,
    }

    /// A piecewise cubic. `x * scale + offset`, truncated and clamped, picks the piece.
    Curve { out: Address, input: Span, table: Address, scale: f32, offset: f32 }

    Unary { out: Address, input: Span, op: UnaryOp }

    Binary { out: Address, a: View, b: View, shape: [u32; 3], op: BinaryOp }

    Move { out: View, input: View, shape: [u32; 3] }

    /// Folds the middle axis of `shape`.
    Reduce { out: Address, input: Address, shape: [u32; 3], op: ReduceOp }

    /// `a` where `condition` is not zero, otherwise `b`.
    Select { out: Address, condition: View, a: View, b: View, shape: [u32; 3] }

    /// Sums `a * b` over the last axis of `shape`.
    MatMul { out: Address, a: View, b: View, shape: [u32; 3] }

    /// Copies the row of `table` that each index names, or faults.
    Lookup { out: Address, table: Address, rows: u32, width: u32, indices: Span }

    /// Gathers each window of `[channels, height, width]` into `work`, and applies an `f32` layer
    /// to it. Writes `[height, width, outputs]`.
    Conv {
        out: Address, input: View, weights: Address, channels: u32, outputs: u32,
        height: Window, width: Window, work: Address,
    }

    /// Faults unless every value is finite.
    RequireFinite { input: Span }

    /// `(x - centre) * scale`, truncated, saturated to 16 bits and shifted right, as `i16`.
    /// `scales` holds the centre and scale of each value.
    Quantize { out: Address, input: Span, scales: Address, shift: u32 }

    /// Blocks of a layer over `pairs` words of two `i16` each, with wrapping 32-bit sums.
    /// `table` serves [`Finish::Curve`], and `shift` serves [`Finish::Relu`].
    IntegerDense {
        out: Span, input: Address, weights: Address, pairs: u32,
        width: WeightWidth, block: BlockWidth, finish: Finish, table: Address, shift: u32,
    }

    /// `sum * step + offset`, from `i32` to `f32`. `scales` holds the step and offset of each.
    Dequantize { out: Address, input: Span, scales: Address }

    /// `(x - centre) * factor + offset`, clipped to `low..=high`. `terms` holds those five for each
    /// value. Unless `divides` is zero, it divides by the factor.
    Rescale { out: Address, input: Span, terms: Address, divides: u32 }

    /// Copies `before_first` values, writes `first`, copies `before_second` more, writes `second`,
    /// and copies the rest. A clock stands at `count` of `cycle`, and has a sine for each of
    /// `phases`, which are in turns. Its count after `stride` more is the last of `out`.
    Derive {
        out: Span, input: Span, before_first: u32, first: Derived, before_second: u32,
        second: Derived, phases: Span, count: Address, stride: f32, cycle: f32,
    }
}

word_enum! {
    /// What a [`Derive`] writes. Gravity takes the place of the quaternion that comes next.
    Derived { Nothing, GravityFromWxyz, GravityFromXyzw, Clock }
}

/// Where a convolution's window lies along one axis. Padding reads as zero.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Window {
    pub input: u32,
    pub output: u32,
    pub kernel: u32,
    pub stride: u32,
    pub dilation: u32,
    pub pad_before: u32,
}

word_enum! {
    /// The size of an integer layer's weights.
    WeightWidth { I16, I8 }
}

word_enum! {
    /// How many outputs a block of an integer layer has.
    BlockWidth { Eight, Four, Two }
}

impl BlockWidth {
    /// As a number.
    pub const fn outputs(self) -> u32 {
        8 >> self as u32
    }
}

impl IntegerDense {
    /// How many outputs it has, saturating.
    pub const fn outputs(&self) -> u32 {
        if matches!(self.finish, Finish::Sum) {
            self.out.len
        } else {
            self.out.len.saturating_mul(2)
        }
    }
}

word_enum! {
    /// What an integer layer makes of each sum. `scaled` is `(sum * multiplier) >> 16`.
    ///
    /// - `Sum`: the sum itself, as `i32`.
    /// - `FixedRelu`: `sum >> 14`, saturated to 0..2^13.
    /// - `Relu`: `scaled`, saturated to 0..2^15, shifted right by `shift`.
    /// - `Curve`: `scaled`, saturated to 16 bits, through a piecewise linear table.
    /// - `FlatCurve`: the same for a curve that is flat past its table, so saturation is no error.
    Finish { Sum, FixedRelu, Relu, Curve, FlatCurve }
}

impl Instruction<'_> {
    /// The runtime features that it needs.
    pub fn needs(&self) -> Features {
        match self {
            Self::Unary(unary) => unary.op.needs(),
            Self::Binary(binary) => binary.op.needs(),
            Self::Select(_) | Self::MatMul(_) | Self::Lookup(_) | Self::Conv(_) => Features::TENSOR,
            Self::IntegerDense(layer) if layer.width == WeightWidth::I8 => Features::I8,
            Self::IntegerDense(_) => Features::I16,
            Self::Derive(_) => Features::LEGGED,
            _ => Features::NONE,
        }
    }
}
