//! Layers with integer weights. The compiler proves that their sums cannot overflow.

use crate::format::layout::INTEGER_BLOCK;
use crate::format::{Finish, IntegerDense, WeightWidth};
use crate::memory::Memory;

/// Returns whether any output saturated.
#[inline(always)]
pub(crate) unsafe fn dense(op: &IntegerDense, memory: &Memory) -> bool {
    // SAFETY: the instruction is verified.
    unsafe {
        match op.width {
            WeightWidth::I16 if cfg!(feature = "i16") => layer::<false>(op, memory),
            WeightWidth::I8 if cfg!(feature = "i8") => layer::<true>(op, memory),
            _ => false,
        }
    }
}

/// The blocks of one width in a layer. The Cortex-M4 kernel relies on the order of the fields.
#[repr(C)]
pub(super) struct Blocks {
    pub(super) weights: *const u32,
    pub(super) out: *mut u32,
    /// At least one.
    pub(super) count: u32,
    pub(super) input: *const u32,
    pub(super) table: *const u32,
}

#[inline(always)]
unsafe fn layer<const BYTES: bool>(op: &IntegerDense, memory: &Memory) -> bool {
    // SAFETY: the spans are verified, and the widths below add up to the even `outputs`.
    unsafe {
        let mut blocks = Blocks {
            weights: memory.pointer(op.weights).cast(),
            out: memory.pointer_mut(op.out).cast(),
            count: op.outputs / INTEGER_BLOCK as u32,
            input: memory.pointer_mut(op.input).cast(),
            table: memory.pointer(op.table).cast(),
        };
        let mut saturated = blocks.count > 0 && blocks.run::<INTEGER_BLOCK, BYTES>(op);
        blocks.count = 1;
        saturated |= op.outputs & 4 != 0 && blocks.run::<4, BYTES>(op);
        saturated |= op.outputs & 2 != 0 && blocks.run::<2, BYTES>(op);
        saturated && op.finish != Finish::FlatCurve
    }
}

impl Blocks {
    /// Computes the blocks and moves past them. Returns whether any output saturated.
    ///
    /// # Safety
    /// The pointers are those of the verified `op`, with `count` blocks of width `W` next.
    #[inline(always)]
    unsafe fn run<const W: usize, const BYTES: bool>(&mut self, op: &IntegerDense) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            cfg_select! {
                arm_dsp => super::m4::integer::run::<W, BYTES>(self, op),
                simd => super::simd::vectorised(#[inline(always)] || portable::run::<W, BYTES>(self, op)),
                _ => portable::run::<W, BYTES>(self, op),
            }
        }
    }
}

#[cfg(not(arm_dsp))]
mod portable;
