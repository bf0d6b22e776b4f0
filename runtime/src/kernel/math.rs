//! The operators of the `math` feature. `libm` is plain Rust, so every target gives the same bits.

use super::arch::sqrt;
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
    positive_nan(if op == BinaryOp::Pow { libm::powf(a, b) } else { remainder(a, b) })
}

/// C's `fmod` by long division, in which every step is exact. `libm`'s links a panic.
fn remainder(dividend: f32, divisor: f32) -> f32 {
    let (mut left, least) = (dividend.abs(), divisor.abs());
    if !left.is_finite() || least.is_nan() || least == 0.0 {
        return f32::NAN;
    }
    // The range of `f32` allows at most 277 doublings.
    let (mut multiple, mut doublings) = (least, 0);
    while multiple * 2.0 <= left {
        (multiple, doublings) = (multiple * 2.0, doublings + 1);
    }
    for _ in 0..=doublings {
        super::loops::keep_rolled();
        if multiple <= left {
            left -= multiple;
        }
        multiple *= 0.5;
    }
    left.copysign(dividend)
}

/// Past 2^24 rad, neighbouring floats are 2 rad apart: there is no angle left to reduce.
fn angle(x: f32) -> f32 {
    if x.abs() <= 16_777_216.0 { x } else { f32::NAN }
}

fn positive_nan(x: f32) -> f32 {
    if x.is_nan() { f32::NAN } else { x }
}
