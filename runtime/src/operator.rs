//! The arithmetic of each operator on single numbers, the same on every target.
//!
//! Booleans are 0 and 1, and integers are whole `f32` values. NaN passes through everything but
//! a comparison, so that an overflow ends as a fault and not as a plausible action.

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
