//! The arithmetic of each instruction.
//!
//! Every target gives the same bits: a sum starts at the bias and takes inputs in order, and a
//! product is rounded before it is added. Faster kernels work across outputs, never along a sum.
//!
//! The files here decode instructions. Their inner loops come from [`arch`], which takes from
//! [`portable`] whatever this target has no faster form of.
//!
//! Each `unsafe fn` that takes an instruction and a [`Memory`] asks the same of its caller: that
//! the instruction passed verification for that memory.
#![allow(clippy::missing_safety_doc)]

mod arch;
pub(crate) mod conv;
pub(crate) mod curve;
pub(crate) mod dense;
pub(crate) mod derive;
pub(crate) mod elementwise;
pub(crate) mod lookup;
mod loops;
#[cfg(feature = "math")]
mod math;
mod portable;
pub(crate) mod quantize;
pub(crate) mod reduce;
pub(crate) mod rescale;
mod scalar;
mod strided;

pub(crate) use arch::{all_finite, integer_layers};
pub(crate) use loops::{copy_words, keep_rolled};
pub(crate) use scalar::relu;

use crate::Fault;
use crate::format::RequireFinite;
use crate::memory::Memory;

#[inline(never)]
pub(crate) unsafe fn require_finite(op: &RequireFinite, memory: &Memory) -> Result<(), Fault> {
    // SAFETY: the span is verified.
    let is_finite = unsafe { all_finite(memory.read(op.input.start, op.input.len)) };
    is_finite.then_some(()).ok_or(Fault::Overflow)
}
