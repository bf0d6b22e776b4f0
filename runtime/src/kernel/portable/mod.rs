//! The reference kernels, in plain Rust. Every tuned one must give the same bits.
#![allow(dead_code, unused_imports, reason = "each target replaces some of them")]

pub(crate) mod curve;
pub(crate) mod dense;
mod elementwise;
pub(crate) mod integer;
mod quantize;

/// What an instruction set may replace.
pub(crate) mod kernels {
    pub(crate) use super::curve::curve;
    pub(crate) use super::dense::{Block, list_active, wide_blocks};
    #[cfg(feature = "math")]
    pub(crate) use super::elementwise::sqrt;
    pub(crate) use super::elementwise::{all_finite, arithmetic, combine};
    pub(crate) use super::integer::integer_layers;
    pub(crate) use super::quantize::{dequantize, quantize};
}
