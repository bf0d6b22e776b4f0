//! The operators that instructions apply to single numbers.

use crate::Features;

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
}

impl BinaryOp {
    /// The runtime features that it needs.
    pub const fn needs(self) -> Features {
        match self {
            Self::Pow | Self::Rem => Features::MATH,
            _ => Features::NONE,
        }
    }
}
