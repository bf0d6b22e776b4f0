//! Upper bounds on the runtime's kernels, in modelled Cortex-M4F cycles.
//!
//! The assembly loops are counted exactly. Figures for compiled code are measured and rounded up,
//! and tests hold each one against a trace.

use haltere_runtime::format::layout::{FLOAT_BLOCK, INTEGER_BLOCK, blocks};
use haltere_runtime::format::{Binary, Finish, Header, Instruction, IntegerDense, WeightWidth};
use haltere_runtime::operator::{BinaryOp, ReduceOp, UnaryOp};

/// Entering and leaving a step, checking its input, and checking and copying its output.
pub(super) fn checks(header: &Header) -> u64 {
    let [observations, actions, applied] =
        [header.observation_len, header.action.len, header.applied_action.len].map(u64::from);
    170 + 8 * observations + 16 * actions + 9 * applied + 40 * applied.min(1)
}

pub(super) fn instruction(instruction: Instruction) -> u64 {
    let wide = u64::from;
    match instruction {
        Instruction::Dense(op) => {
            40 + wide(op.rows) * (20 + float_layer(op.inputs, op.outputs, Inputs::All))
        }
        Instruction::ReluDense(op) => {
            let listing = 90 * wide(op.inputs / 16) + 10 * wide(op.inputs % 16);
            // With every input active it is the plain loop, so the worst may be all but one.
            let most = (op.inputs.saturating_sub(2)..op.inputs)
                .map(|active| float_layer(active, op.outputs, Inputs::Listed));
            90 + listing + most.fold(float_layer(op.inputs, op.outputs, Inputs::All), u64::max)
        }
        Instruction::Curve(op) => 130 + 86 * wide(op.input.len / 4) + 40 * wide(op.input.len % 4),
        Instruction::Unary(op) => 100 + wide(op.input.len) * unary(op.op),
        Instruction::Binary(op) => rows(op.shape, 160, 40 + binary_row(op)),
        Instruction::Move(op) => rows(op.shape, 120, 25 + 8 * wide(op.shape[2])),
        Instruction::Select(op) => rows(op.shape, 170, 40 + 18 * wide(op.shape[2])),
        Instruction::MatMul(op) => rows(op.shape, 150, 35 + 11 * wide(op.shape[2])),
        Instruction::Reduce(op) => {
            let each = match op.op {
                ReduceOp::Sum | ReduceOp::Product => 8,
                ReduceOp::Min | ReduceOp::Max => 16,
                ReduceOp::ArgMax => 22,
            };
            rows([op.shape[0], op.shape[2], 0], 90, 70 + each * wide(op.shape[1]))
        }
        Instruction::Lookup(op) => 100 + wide(op.indices.len) * (50 + 8 * wide(op.width)),
        Instruction::Conv(op) => {
            let taps = op.height.kernel * op.width.kernel;
            let gather =
                80 + 25 * wide(op.height.kernel) + wide(taps) * (35 + 8 * wide(op.channels));
            let position = 30 + gather + float_layer(taps * op.channels, op.outputs, Inputs::All);
            rows([op.height.output, op.width.output, 0], 100, position)
        }
        Instruction::RequireFinite(op) => 50 + 8 * wide(op.input.len),
        Instruction::Quantize(op) => 60 + 25 * wide(op.input.len.div_ceil(2)),
        Instruction::IntegerDense(op) => integer_layer(op),
        Instruction::Dequantize(op) => 50 + 15 * wide(op.input.len),
    }
}

fn rows(shape: [u32; 3], fixed: u64, each: u64) -> u64 {
    fixed + u64::from(shape[0]) * (25 + u64::from(shape[1]) * each)
}

#[derive(Clone, Copy, PartialEq)]
enum Inputs {
    All,
    Listed,
}

fn float_layer(inputs: u32, outputs: u32, kind: Inputs) -> u64 {
    let (groups, rest) = (u64::from(inputs / 4), u64::from(inputs % 4));
    let (group_overhead, single_overhead) = if kind == Inputs::All { (8, 6) } else { (17, 9) };
    let block = |width: usize| {
        let width = width as u64;
        let row = 3 * width + width.div_ceil(8) + u64::from(width == 1);
        24 + 2 * width + groups * (4 * row + group_overhead) + rest * (row + single_overhead)
    };
    90 + blocks(outputs as usize, FLOAT_BLOCK).map(block).sum::<u64>()
}

fn integer_layer(op: &IntegerDense) -> u64 {
    let (pairs, chunks) = (u64::from(op.pairs), u64::from(op.pairs.div_ceil(32)));
    let loading = if chunks > 1 { 10 + 56 * chunks } else { 0 };
    let block = |width: usize| {
        let width = width as u64;
        let pair = match op.width {
            WeightWidth::I16 => 1 + width.div_ceil(4) + 2 * width,
            WeightWidth::I8 => 2 + 2 * width,
        };
        let finish = match op.finish {
            Finish::Sum => 1 + width,
            Finish::FixedRelu => 3 * width,
            Finish::Relu => 6 + 11 * width / 2,
            Finish::Curve | Finish::FlatCurve => 6 + 9 * width,
        };
        17 + width + loading + pairs * pair + finish
    };
    let calls = u64::from((op.outputs & 6).count_ones()) + u64::from(op.outputs >= 8);
    let call = if pairs > 16 { 160 } else { 105 };
    55 + calls * call + blocks(op.outputs as usize, INTEGER_BLOCK).map(block).sum::<u64>()
}

fn unary(op: UnaryOp) -> u64 {
    match op {
        UnaryOp::Relu => 11,
        UnaryOp::Neg | UnaryOp::Abs | UnaryOp::Sign => 40,
        UnaryOp::Sqrt => 80,
        UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Round | UnaryOp::Trunc => 100,
        UnaryOp::RoundHalf => 150,
        UnaryOp::Exp | UnaryOp::Log | UnaryOp::Log1P | UnaryOp::Atan => 220,
        UnaryOp::ExpM1 | UnaryOp::Tanh => 320,
        UnaryOp::Erf => 500,
        UnaryOp::Sin | UnaryOp::Cos => 4000,
    }
}

fn binary_row(op: &Binary) -> u64 {
    let len = u64::from(op.shape[2]);
    let arithmetic = |operation: u64| match (op.a.strides[2], op.b.strides[2]) {
        (1, b @ (0 | 1)) => {
            len / 4 * (14 + 5 * b as u64 + 4 * operation) + len % 4 * (11 + operation)
        }
        _ => len * (11 + operation),
    };
    match op.op {
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul => arithmetic(1),
        BinaryOp::Div => arithmetic(14),
        BinaryOp::Min | BinaryOp::Max => 19 * len,
        BinaryOp::Less | BinaryOp::LessEqual | BinaryOp::Equal => 40 * len,
        BinaryOp::Pow => 600 * len,
        BinaryOp::Rem => 4000 * len,
    }
}
