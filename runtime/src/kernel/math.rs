//! The operators of the `math` feature. `libm` is plain Rust, so every target gives the same bits.

use crate::operator::{BinaryOp, UnaryOp};

#[inline(never)]
pub(crate) fn unary(op: UnaryOp, x: f32) -> f32 {
    positive_nan(match op {
        UnaryOp::Sqrt => sqrt(x),
        UnaryOp::Floor => libm::floorf(x),
        UnaryOp::Ceil => libm::ceilf(x),
        UnaryOp::Round => libm::roundevenf(x),
        UnaryOp::Trunc => libm::truncf(x),
        UnaryOp::RoundHalf => half::f16::from_f32_const(x).to_f32_const(),
        UnaryOp::Exp => libm::expf(x),
        UnaryOp::ExpM1 => libm::expm1f(x),
        UnaryOp::Log => libm::logf(x),
        UnaryOp::Log1P => libm::log1pf(x),
        UnaryOp::Tanh => libm::tanhf(x),
        UnaryOp::Erf => libm::erff(x),
        UnaryOp::Sin => libm::sinf(angle(x)),
        UnaryOp::Cos => libm::cosf(angle(x)),
        UnaryOp::Atan => libm::atanf(x),
        UnaryOp::Relu | UnaryOp::Neg | UnaryOp::Abs | UnaryOp::Sign => f32::NAN,
    })
}

#[inline(never)]
pub(crate) fn binary(op: BinaryOp, a: f32, b: f32) -> f32 {
    positive_nan(if op == BinaryOp::Pow { libm::powf(a, b) } else { libm::fmodf(a, b) })
}

/// Correctly rounded, so the same in hardware and software.
fn sqrt(x: f32) -> f32 {
    cfg_select! {
        arm_fpu => super::m4::sqrt(x),
        _ => libm::sqrtf(x),
    }
}

/// Past 2^24 rad, neighbouring floats are 2 rad apart: there is no angle left to reduce.
fn angle(x: f32) -> f32 {
    if x.abs() <= 16_777_216.0 { x } else { f32::NAN }
}

fn positive_nan(x: f32) -> f32 {
    if x.is_nan() { f32::NAN } else { x }
}
