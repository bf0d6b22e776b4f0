//! The arithmetic of each operator on single numbers, the same on every target.
//!
//! Booleans are 0 and 1, and integers are whole `f32` values. NaN passes through everything but
//! a comparison, so that an overflow ends as a fault and not as a plausible action.

#[cfg(feature = "math")]
use super::math;
use crate::operator::{BinaryOp, UnaryOp};

/// Verification refuses an image that would reach these.
#[cfg(not(feature = "math"))]
mod math {
    pub fn unary(_: super::UnaryOp, _: f32) -> f32 {
        f32::NAN
    }

    pub fn binary(_: super::BinaryOp, _: f32, _: f32) -> f32 {
        f32::NAN
    }
}

impl UnaryOp {
    /// The result for one number; NaN in a build without the features that it needs.
    #[inline(always)]
    pub fn apply(self, x: f32) -> f32 {
        match self {
            Self::Relu => relu(x),
            // Kernels that read a sign bit rely on every NaN being positive, as Arm makes them.
            _ if x.is_nan() => f32::NAN,
            Self::Neg => -x,
            Self::Abs => x.abs(),
            Self::Sign => truth(x > 0.0) - truth(x < 0.0),
            _ => math::unary(self, x),
        }
    }
}

impl BinaryOp {
    /// The result for two numbers; NaN in a build without the features that it needs.
    #[inline(always)]
    pub fn apply(self, a: f32, b: f32) -> f32 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Min => either(a < b || a.is_nan(), a, b),
            Self::Max => either(a > b || a.is_nan(), a, b),
            Self::Less => truth(a < b),
            Self::LessEqual => truth(a <= b),
            Self::Equal => truth(a == b),
            Self::Pow | Self::Rem => math::binary(self, a, b),
        }
    }
}

#[inline(always)]
pub(crate) fn relu(x: f32) -> f32 {
    either(x <= 0.0, 0.0, x)
}

#[inline(always)]
fn truth(condition: bool) -> f32 {
    either(condition, 1.0, 0.0)
}

#[inline(always)]
fn either(condition: bool, yes: f32, no: f32) -> f32 {
    if condition { yes } else { no }
}
