//! The optional parts of the runtime that an image needs or a build has.

use core::{fmt, ops::BitOr};
use serde::{Deserialize, Serialize};

pub(crate) const TENSOR: bool = cfg!(feature = "tensor");
pub(crate) const LEGGED: bool = cfg!(feature = "legged");
pub(crate) const QUANTIZED: bool = cfg!(any(feature = "i16", feature = "i8"));

/// A set of this crate's cargo features. `f32` dense networks need none.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    bytemuck::Pod,
    bytemuck::Zeroable,
)]
#[repr(transparent)]
pub struct Features(u32);

impl Features {
    /// The empty set.
    pub const NONE: Self = Self(0);
    /// Convolution, products of two changing tensors, selection and look-up.
    pub const TENSOR: Self = Self(1);
    /// Roots, rounding, powers and full-precision transcendental functions.
    pub const MATH: Self = Self(2);
    /// Layers with 16-bit weights.
    pub const I16: Self = Self(4);
    /// Layers with 8-bit weights.
    pub const I8: Self = Self(8);
    /// Gravity from a quaternion, gait clocks, and actions that follow a measured channel.
    pub const LEGGED: Self = Self(16);

    /// What this build has.
    pub const BUILT_IN: Self = Self(
        (Self::TENSOR.0 * TENSOR as u32)
            | (Self::MATH.0 * cfg!(feature = "math") as u32)
            | (Self::I16.0 * cfg!(feature = "i16") as u32)
            | (Self::I8.0 * cfg!(feature = "i8") as u32)
            | (Self::LEGGED.0 * LEGGED as u32),
    );

    const NAMED: [(Self, &str); 5] = [
        (Self::TENSOR, "tensor"),
        (Self::MATH, "math"),
        (Self::I16, "i16"),
        (Self::I8, "i8"),
        (Self::LEGGED, "legged"),
    ];

    /// Those of `self` that `other` lacks.
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether every one of `other` is in `self`.
    pub const fn contains(self, other: Self) -> bool {
        other.without(self).is_empty()
    }

    /// Whether there are none.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The cargo features' names.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let unknown = Self::NAMED.iter().fold(self, |rest, (feature, _)| rest.without(*feature));
        let known = Self::NAMED.into_iter().filter(move |(feature, _)| self.contains(*feature));
        known.map(|(_, name)| name).chain((!unknown.is_empty()).then_some("(from a newer release)"))
    }
}

impl BitOr for Features {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Display for Features {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names = self.names();
        formatter.write_str(names.next().unwrap_or("none"))?;
        names.try_for_each(|name| write!(formatter, ", {name}"))
    }
}
