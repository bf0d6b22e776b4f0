//! How weights and tables are stored: in the order that the kernels read them.
//!
//! A layer is cut into blocks of outputs: as many of the widest as fit, then at most one of each
//! narrower power of two. A block holds its biases, then its weights for the first input, the
//! second, and so on. An integer layer takes an instruction for each width of block.

use super::{Finish, WeightWidth};

/// Outputs in the widest block of an `f32` layer.
pub const FLOAT_BLOCK: usize = 16;
/// Outputs in the widest block of an integer layer.
pub const INTEGER_BLOCK: usize = 8;
/// Pieces in an `f32` curve's table. Each is four coefficients of `x`, constant term first.
pub const CURVE_PIECES: usize = 128;
/// Pieces in an integer curve's table. Each is a word: the slope in its top half, a base below.
pub const INTEGER_CURVE_PIECES: usize = 256;
/// How far [`Finish::FixedRelu`] shifts a sum.
pub const FIXED_RELU_SHIFT: u32 = 14;
/// Bits in the result of [`Finish::FixedRelu`].
pub const FIXED_RELU_BITS: u32 = 13;

/// The widths of a layer's blocks, in order.
pub fn blocks(outputs: usize, widest: usize) -> impl Iterator<Item = usize> {
    let mut left = outputs;
    core::iter::from_fn(move || {
        let width = widest.min(1 << left.checked_ilog2()?);
        left -= width;
        Some(width)
    })
}

/// Words in an `f32` layer, saturating.
pub const fn float_layer_len(inputs: u32, outputs: u32) -> u32 {
    inputs.saturating_add(1).saturating_mul(outputs)
}

/// Words that an integer layer takes for every two outputs, saturating.
///
/// For each pair of inputs, `I16` has a word an output: its two weights. `I8` has a word for two
/// outputs: each half is the odd output's weight, whose low byte is the even output's weight.
/// Where the finish has multipliers, they end the block as `i16`.
pub const fn integer_couple_len(pairs: u32, width: WeightWidth, finish: Finish) -> u32 {
    let weights = match width {
        WeightWidth::I16 => pairs.saturating_mul(2),
        WeightWidth::I8 => pairs,
    };
    weights.saturating_add(2 + finish.has_multipliers() as u32)
}

/// Words before an integer layer's input that must also be scratch memory.
/// The Cortex-M4 kernel loads inputs 16 words at a time, back from their end.
pub const fn integer_input_lead(pairs: u32) -> u32 {
    pairs.wrapping_neg() % 16
}

impl Finish {
    /// Whether each output has a multiplier.
    pub const fn has_multipliers(self) -> bool {
        !matches!(self, Self::Sum | Self::FixedRelu)
    }

    /// Whether it reads a table.
    pub const fn has_table(self) -> bool {
        matches!(self, Self::Curve | Self::FlatCurve)
    }

    /// Words that it writes for `outputs` sums.
    pub const fn out_len(self, outputs: u32) -> u32 {
        if matches!(self, Self::Sum) { outputs } else { outputs / 2 }
    }
}

/// Which ends of a `Quantize`'s range are a clip that the `f32` policy makes too, and so are not
/// reported as saturation. The fraction bits of its scale say: none for a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ClippedEnds {
    Neither = 0,
    Low = 1,
    High = 2,
    /// Any fraction from this up.
    Both = 3,
}

impl ClippedEnds {
    const FRACTION: u32 = (1 << 23) - 1;

    /// What `scale` says.
    #[inline(always)]
    pub fn of(scale: f32) -> Self {
        match scale.to_bits() & Self::FRACTION {
            0 => Self::Neither,
            1 => Self::Low,
            2 => Self::High,
            _ => Self::Both,
        }
    }

    /// The nearest scale that says this. Unless both ends are clips, `scale` is a power of two.
    pub fn mark(self, scale: f32) -> f32 {
        let fraction = (scale.to_bits() & Self::FRACTION).max(self as u32);
        f32::from_bits(scale.to_bits() & !Self::FRACTION | fraction)
    }

    /// Whether the end that `wide` lies beyond is a clip.
    #[inline(always)]
    pub fn cover(self, wide: i32) -> bool {
        self as u32 & if wide < 0 { Self::Low } else { Self::High } as u32 != 0
    }
}
