//! The arithmetic of each operator on single numbers, the same on every target.
//!
//! Booleans are 0 and 1, and integers are whole `f32` values. NaN passes through everything but
//! a comparison, so that an overflow ends as a fault and not as a plausible action.

use crate::Features;
use crate::kernel::math;

/// Declares an enum that an instruction stores as one word. Variants are only ever appended.
macro_rules! word_enum {
    ($(#[$doc:meta])* $name:ident { $($variant:ident),* $(,)? }) => {
        $(#[$doc])*
        #[allow(missing_docs)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[derive(bytemuck::NoUninit, bytemuck::CheckedBitPattern)]
        #[repr(u32)]
        pub enum $name { $($variant),* }

        impl $name {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }
    };
}
pub(crate) use word_enum;

word_enum! {
    /// A function of one number. `Round` sends halves to even; `RoundHalf` rounds to `f16`.
    UnaryOp {
        Relu, Neg, Abs, Sign, Sqrt, Floor, Ceil, Round, Trunc, RoundHalf,
        Exp, ExpM1, Log, Log1P, Tanh, Erf, Sin, Cos, Atan,
    }
}

word_enum! {
    /// A function of two numbers. `Rem` takes the sign of the dividend.
    BinaryOp { Add, Sub, Mul, Div, Min, Max, Less, LessEqual, Equal, Pow, Rem }
}

word_enum! {
    /// A fold along one axis, first to last. `ArgMax` takes the first of equal values.
    ReduceOp { Sum, Product, Min, Max, ArgMax }
}

impl UnaryOp {
    /// The runtime features that it needs.
    pub const fn needs(self) -> Features {
        match self {
            Self::Relu | Self::Neg | Self::Abs | Self::Sign => Features::NONE,
            _ => Features::MATH,
        }
    }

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
    /// The runtime features that it needs.
    pub const fn needs(self) -> Features {
        match self {
            Self::Pow | Self::Rem => Features::MATH,
            _ => Features::NONE,
        }
    }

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
