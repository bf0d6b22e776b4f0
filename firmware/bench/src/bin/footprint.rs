//! The least firmware that loads and steps a policy, so its size is the runtime's.
//!
//! It prints the bytes of stack that loading took, then those that a step took.
#![no_std]
#![no_main]

use haltere_bench::{input, opaque_policy_step};
use haltere_runtime::{Image, Policy};

const PAINT: u32 = 0x5a5a_a5a5;
const PAINTED_WORDS: usize = 512;

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut MEMORY: [f32; 2048] = [0.0; 2048];
    let input = input();
    let mut policy = None;
    let (action, scratch) = MEMORY.split_at_mut(64);
    let mut scratch = Some(scratch);
    let loading = stack_depth(&mut || {
        policy = scratch
            .take()
            .and_then(|scratch| Policy::new_raw(Image::verify(input.image).ok()?, scratch).ok())
    });
    let Some(policy) = &mut policy else { semihosting::process::exit(1) };
    let image: Image = *policy.image();
    let observation = input.values.get(..image.observations().len()).unwrap_or_default();
    let action = action.get_mut(..image.actions().len()).unwrap_or_default();
    let mut stepped = false;
    let stepping =
        stack_depth(&mut || stepped = opaque_policy_step()(policy, observation, action).is_ok());
    for depth in [loading, stepping] {
        let digits = [1000, 100, 10, 1].map(|unit| b'0' + (depth / unit % 10) as u8);
        for byte in digits.into_iter().chain([b'\n']) {
            semihosting::sys::arm_compat::sys_writec(byte);
        }
    }
    semihosting::process::exit((!stepped).into())
}

#[inline(never)]
fn stack_depth(work: &mut dyn FnMut()) -> usize {
    let top: *mut u32;
    // SAFETY: with no interrupts, nothing uses the RAM below the stack pointer but `work`.
    unsafe {
        core::arch::asm!("mov {}, sp", out(reg) top);
        let words = core::hint::black_box(PAINTED_WORDS);
        (1..words).for_each(|depth| top.sub(depth).write_volatile(PAINT));
        work();
        4 * (1..words).rfind(|&depth| top.sub(depth).read_volatile() != PAINT).unwrap_or(0)
    }
}
