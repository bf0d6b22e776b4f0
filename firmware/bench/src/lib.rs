//! What the benchmark programs share: their input, their memory and their output.
#![no_std]

use core::slice;

use haltere_runtime::{Fault, Policy, Range};
use semihosting::{print, println};

/// The `f32`s that [`memory`] gives: all the RAM that the stack can spare.
pub const MEMORY_LEN: usize = if cfg!(target_abi = "eabihf") { 512 * 1024 } else { 3 * 1024 };

/// What `cargo xtask bench-elf` put into the ELF file.
pub struct Input {
    /// A policy image.
    pub image: &'static [u8],
    /// The observations, row after row.
    pub values: &'static [f32],
}

/// Reads the input section: two lengths, the observations, then the image.
pub fn input() -> Input {
    unsafe extern "C" {
        static __bench_input: [u32; 2];
    }
    let start = core::hint::black_box(&raw const __bench_input);
    // SAFETY: the section is word-aligned, never written, and as long as its lengths say.
    unsafe {
        let [image_len, values_len] = start.read().map(|len| len as usize);
        let values = start.add(1).cast::<f32>();
        Input {
            values: slice::from_raw_parts(values, values_len),
            image: slice::from_raw_parts(values.add(values_len).cast(), image_len),
        }
    }
}

/// Zeroed memory for scratch and buffers.
pub fn memory() -> [f32; MEMORY_LEN] {
    [0.0; MEMORY_LEN]
}

/// Prints one line of CSV, with enough digits to give back each value's bits.
pub fn print_row(values: &[f32]) {
    for (index, value) in values.iter().enumerate() {
        print!("{}{value}", if index == 0 { "" } else { "," });
    }
    println!();
}

/// The public inference call, under a name that a trace can find.
#[unsafe(no_mangle)]
#[inline(never)]
fn policy_step(
    policy: &mut Policy,
    observation: &[f32],
    action: &mut [f32],
) -> Result<Range, Fault> {
    policy.step(observation, action)
}

type Step = fn(&mut Policy, &[f32], &mut [f32]) -> Result<Range, Fault>;

/// `policy_step`, hidden so that the optimiser cannot specialise it for one caller.
pub fn opaque_policy_step() -> Step {
    core::hint::black_box(policy_step)
}
