//! Calls `policy_step_integer` once for each row of observations, and prints the actions.
#![no_std]
#![no_main]

use haltere_bench::{input, memory, print_row};
use haltere_runtime::{Fault, Image, Policy, Range};

type Step = fn(&mut Policy, &[i16], &mut [i32]) -> Result<Range, Fault>;

/// The integer interface, under a name that a trace can find.
#[unsafe(no_mangle)]
#[inline(never)]
fn policy_step_integer(
    policy: &mut Policy,
    observation: &[i16],
    action: &mut [i32],
) -> Result<Range, Fault> {
    policy.step_integer(observation, action)
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let input = input();
    let mut memory = memory();
    let image = Image::verify(input.image).unwrap();
    let width = image.observations().len();
    let (action, rest) = memory.split_at_mut(image.actions().len());
    let (observation, scratch) = rest.split_at_mut(width);
    let observation = &mut bytemuck::cast_slice_mut::<_, i16>(observation)[..width];
    let mut policy = Policy::new_raw(image, scratch).unwrap();
    let step = core::hint::black_box(policy_step_integer as Step);
    for row in input.values.chunks_exact(width) {
        for (index, (integer, value)) in observation.iter_mut().zip(row).enumerate() {
            let scale = image.observation_scale(index).unwrap();
            *integer = ((value - scale.offset) / scale.step) as i16;
        }
        step(&mut policy, observation, bytemuck::cast_slice_mut(action)).unwrap();
        for (index, value) in action.iter_mut().enumerate() {
            let scale = image.action_scale(index).unwrap();
            *value = value.to_bits().cast_signed() as f32 * scale.step + scale.offset;
        }
        print_row(action);
    }
    semihosting::process::exit(0)
}
