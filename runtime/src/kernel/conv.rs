//! Convolution: each window is gathered, then goes through the `f32` layer kernel.

use super::dense::layer;
use super::loops::keep_rolled;
use super::portable::dense::All;
use crate::format::{Conv, Window};
use crate::memory::Memory;

/// The input position under each tap of the window for one output, or `None` in the padding.
#[inline(always)]
fn taps(window: &Window, output: u32) -> impl Iterator<Item = Option<isize>> {
    let first = (output * window.stride).wrapping_sub(window.pad_before);
    let (dilation, input) = (window.dilation, window.input);
    (0..window.kernel)
        .map(move |tap| first.wrapping_add(tap * dilation))
        .map(move |position| (position < input).then_some(position as isize))
}

#[inline(never)]
pub(crate) unsafe fn conv(op: &Conv, memory: &Memory) {
    let outputs = op.outputs as usize;
    // SAFETY: the spans are verified; the weights are a layer from a patch to `outputs` numbers,
    // and the output has that many for each position.
    unsafe {
        let patch = memory.write::<f32>(op.work, op.channels * op.height.kernel * op.width.kernel);
        let mut out = memory.pointer_mut(op.out);
        for y in 0..op.height.output {
            for x in 0..op.width.output {
                gather(op, memory.pointer(op.input.start), [y, x], patch.as_mut_ptr());
                layer(All(patch), memory.constant(op.weights), out, op.outputs);
                out = out.add(outputs);
            }
        }
    }
}

/// Writes the window for one output as `[kernel height, kernel width, channels]`, so that padding
/// is tested once a tap and not once a channel.
///
/// # Safety
/// `input` is the start of the verified input view, and `patch` has room for the window.
#[inline(never)]
unsafe fn gather(op: &Conv, input: *const f32, [y, x]: [u32; 2], mut patch: *mut f32) {
    let [channel_stride, row_stride, column_stride] =
        op.input.strides.map(|stride| stride as isize);
    for row in taps(&op.height, y) {
        for column in taps(&op.width, x) {
            // SAFETY: a tap outside the padding is inside the view, for every channel.
            unsafe {
                let (mut from, stride) = match row.zip(column) {
                    Some((row, column)) => {
                        (input.offset(row * row_stride + column * column_stride), channel_stride)
                    }
                    None => (core::ptr::from_ref(&0.0f32), 0),
                };
                for _ in 0..op.channels {
                    keep_rolled();
                    *patch = *from;
                    (patch, from) = (patch.add(1), from.wrapping_offset(stride));
                }
            }
        }
    }
}
