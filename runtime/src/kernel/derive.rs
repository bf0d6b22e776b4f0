//! Observations that no sensor gives, written in one pass with those that one does.

use core::f32::consts::TAU;

use super::loops::keep_rolled;
use crate::format::{Derive, Derived};
use crate::memory::Memory;

#[inline(never)]
pub(crate) unsafe fn derive(op: &Derive, memory: &Memory) {
    // SAFETY: the spans are verified.
    let (mut input, mut out, phases, count) = unsafe {
        (
            memory.read::<f32>(op.input.start, op.input.len),
            memory.write::<f32>(op.out.start, op.out.len),
            memory.read::<f32>(op.phases.start, op.phases.len),
            *memory.read_one::<f32>(op.count),
        )
    };
    if let Some(last) = out.last_mut() {
        let next = count + op.stride;
        *last = if next < op.cycle { next } else { next - op.cycle };
    }
    for (before, part) in [(op.before_first, op.first), (op.before_second, op.second)] {
        keep_rolled();
        let copied = input.split_off(..before as usize).unwrap_or_default();
        copy(out.split_off_mut(..copied.len()).unwrap_or_default(), copied);
        match part {
            Derived::Nothing => {}
            Derived::Clock => {
                let (waves, turns) = (out.split_off_mut(..phases.len()), count / op.cycle);
                for (wave, phase) in waves.unwrap_or_default().iter_mut().zip(phases) {
                    keep_rolled();
                    *wave = sine(turns + phase);
                }
            }
            Derived::GravityFromWxyz | Derived::GravityFromXyzw => {
                if let (Some(&[a, b, c, d]), Some([x, y, z])) =
                    (input.split_off(..4), out.split_off_mut(..3))
                {
                    let is_real_first = part == Derived::GravityFromWxyz;
                    [*x, *y, *z] = gravity(if is_real_first { [a, b, c, d] } else { [d, a, b, c] });
                }
            }
        }
    }
    copy(out, input);
}

#[inline(always)]
fn copy(to: &mut [f32], from: &[f32]) {
    for (to, from) in to.iter_mut().zip(from) {
        keep_rolled();
        *to = *from;
    }
}

/// The world's (0, 0, -1) in the body's frame, for a quaternion of any length. One of zeros, as
/// from an IMU that is not ready, gives NaN and so a fault.
fn gravity([w, x, y, z]: [f32; 4]) -> [f32; 3] {
    let upright = w * w + z * z;
    let scale = 2.0 / (upright + x * x + y * y);
    [scale * (w * y - z * x), -scale * (w * x + z * y), 1.0 - scale * upright]
}

/// Within 3e-7, for a few turns. `libm`'s takes thousands of cycles at worst.
fn sine(turns: f32) -> f32 {
    // Adding this leaves no bits for a fraction.
    const ROUNDER: f32 = 12_582_912.0;
    let near = turns - (turns + ROUNDER - ROUNDER);
    let x = TAU * if near.abs() > 0.25 { 0.5f32.copysign(near) - near } else { near };
    let taylor = [1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0];
    x * taylor.iter().fold(-1.0 / 39_916_800.0, |sum, term| sum * (x * x) + term)
}
