//! Upper bounds on the runtime's kernels, in modelled Cortex-M4F cycles.
//!
//! The assembly loops are counted exactly. Figures for compiled code are measured and rounded up,
//! and tests hold each one against a trace.

use haltere_runtime::format::layout::{FLOAT_BLOCK, blocks};
use haltere_runtime::format::{Binary, Finish, Header, Instruction, IntegerDense, WeightWidth};
use haltere_runtime::operator::{BinaryOp, ReduceOp, UnaryOp};

/// Entering and leaving a step, checking its input, and checking and copying its output.
pub(super) fn checks(header: &Header) -> u64 {
    let [observations, actions, applied] =
        [header.observation_len, header.action.len, header.applied_action.len].map(u64::from);
    let finite = |len: u64| 8 + 17 * (len / 4) + 8 * (len % 4);
    130 + finite(observations) + finite(actions) + 7 * (actions + applied) + 15 * applied.min(1)
}

pub(super) fn instruction(instruction: Instruction, previous: Option<Instruction>) -> u64 {
    let wide = u64::from;
    match instruction {
        Instruction::Return(_) => 0,
        Instruction::Dense(op) => 90 + wide(op.rows) * float_layer(op.inputs, op.outputs),
        Instruction::ReluDense(op) => 90 + relu_layer(op.inputs, op.outputs),
        Instruction::Curve(op) => 140 + 81 * wide(op.input.len / 4) + 42 * wide(op.input.len % 4),
        Instruction::Rescale(op) => 70 + wide(op.input.len) * if op.divides == 0 { 42 } else { 56 },
        Instruction::Unary(op) => 100 + wide(op.input.len) * unary(op.op),
        Instruction::Binary(op) => rows(op.shape, 160, 40 + binary_row(op)),
        Instruction::Move(op) => rows(op.shape, 120, 25 + 8 * wide(op.shape[2])),
        Instruction::Select(op) => rows(op.shape, 170, 40 + 20 * wide(op.shape[2])),
        Instruction::MatMul(op) => rows(op.shape, 150, 35 + 11 * wide(op.shape[2])),
        Instruction::Reduce(op) => {
            let each = match op.op {
                ReduceOp::Sum | ReduceOp::Product => 8,
                ReduceOp::Min | ReduceOp::Max => 18,
                ReduceOp::ArgMax => 25,
            };
            rows([op.shape[0], op.shape[2], 0], 90, 70 + each * wide(op.shape[1]))
        }
        Instruction::Lookup(op) => 100 + wide(op.indices.len) * (50 + 8 * wide(op.width)),
        Instruction::Conv(op) => {
            let taps = op.height.kernel * op.width.kernel;
            let gather =
                80 + 25 * wide(op.height.kernel) + wide(taps) * (35 + 8 * wide(op.channels));
            let position = gather + float_layer(taps * op.channels, op.outputs);
            rows([op.height.output, op.width.output, 0], 160, position)
        }
        Instruction::Derive(op) => 310 + 8 * wide(op.input.len) + 50 * wide(op.phases.len),
        Instruction::RequireFinite(op) => 70 + 5 * wide(op.input.len),
        // After a clip, it looks at each value again.
        Instruction::Quantize(op) => {
            65 + 27 * wide(op.input.len.div_ceil(2)) + 22 * wide(op.input.len)
        }
        Instruction::IntegerDense(op) => {
            // A run of them saves and restores registers once.
            let is_first = !matches!(previous, Some(Instruction::IntegerDense(_)));
            integer_layer(op) + if is_first { 55 } else { 0 }
        }
        Instruction::Dequantize(op) => 35 + 15 * wide(op.input.len),
    }
}

fn rows(shape: [u32; 3], fixed: u64, each: u64) -> u64 {
    fixed + u64::from(shape[0]) * (25 + u64::from(shape[1]) * each)
}

/// A block of `width` outputs, whose loop costs these beyond its rows: for four inputs, and for one.
fn float_block(inputs: u32, width: usize, [for_four, for_one]: [u64; 2]) -> u64 {
    let (groups, rest, width) = (u64::from(inputs / 4), u64::from(inputs % 4), width as u64);
    let row = 3 * width + width.div_ceil(8) + u64::from(width == 1);
    22 + 2 * width + groups * (4 * row + for_four) + rest * (row + for_one)
}

fn float_layer(inputs: u32, outputs: u32) -> u64 {
    let block = |width| float_block(inputs, width, [8, 6]);
    25 + blocks(outputs as usize, FLOAT_BLOCK).map(block).sum::<u64>()
}

fn relu_layer(inputs: u32, outputs: u32) -> u64 {
    let block = |width| match width {
        // With every input active it is the plain loop, so the worst may be all but one.
        FLOAT_BLOCK => {
            float_block(inputs - 1, width, [17, 9]).max(float_block(inputs, width, [8, 6]))
        }
        _ => float_block(inputs, width, [26, 11]),
    };
    let listing = 30 + 88 * u64::from(inputs / 16) + 11 * u64::from(inputs % 16);
    let blocks = blocks(outputs as usize, FLOAT_BLOCK).map(block).sum::<u64>();
    25 + blocks + if outputs as usize >= FLOAT_BLOCK { listing } else { 0 }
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
            Finish::Relu => 7 + 11 * width / 2,
            Finish::Curve | Finish::FlatCurve => 9 + 9 * width,
        };
        15 + width + loading + pairs * pair + finish
    };
    let entry = if pairs > 16 { 135 } else { 75 };
    entry + block(op.block.outputs() as usize) * u64::from(op.outputs() / op.block.outputs())
}

fn unary(op: UnaryOp) -> u64 {
    match op {
        UnaryOp::Relu => 14,
        UnaryOp::Neg | UnaryOp::Abs | UnaryOp::Sign => 40,
        UnaryOp::Sqrt => 130,
        UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Round | UnaryOp::Trunc => 140,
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
        BinaryOp::Min | BinaryOp::Max => 21 * len,
        BinaryOp::Less | BinaryOp::LessEqual | BinaryOp::Equal => 40 * len,
        BinaryOp::Pow => 600 * len,
        BinaryOp::Rem => 7000 * len,
    }
}
