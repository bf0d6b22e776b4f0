//! Inner loops for Arm chips with a single-precision FPU: Cortex-M4F, M7 and M33.
//!
//! `VMUL` then `VADD` takes two cycles where `VFMA` takes three, and rounds as other targets do.
//! Like operations are grouped, as using a result at once costs a cycle.

mod curve;
mod dense;
mod elementwise;
#[cfg(arm_dsp)]
mod integer;
#[cfg(arm_dsp)]
mod quantize;

pub(crate) use self::curve::curve;
pub(crate) use self::dense::{Block, list_active};
#[cfg(feature = "math")]
pub(crate) use self::elementwise::sqrt;
pub(crate) use self::elementwise::{all_finite, arithmetic};
#[cfg(arm_dsp)]
pub(crate) use self::integer::integer_layers;
#[cfg(arm_dsp)]
pub(crate) use self::quantize::{dequantize, quantize};
pub(crate) use crate::kernel::portable::kernels::*;

/// The Q bit of APSR, which a saturating instruction sets and only software clears.
#[cfg(arm_dsp)]
const SATURATION_FLAG: u32 = 1 << 27;
