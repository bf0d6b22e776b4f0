//! Calls `policy_step` once for each row of observations, and prints the actions.
#![no_std]
#![no_main]

use haltere_bench::{input, memory, opaque_policy_step, print_row};
use haltere_runtime::{Image, Policy};

#[cortex_m_rt::entry]
fn main() -> ! {
    let input = input();
    let mut memory = memory();
    let image = Image::verify(input.image).unwrap();
    let (action, scratch) = memory.split_at_mut(image.actions().len());
    let mut policy = Policy::new_raw(image, scratch).unwrap();
    for observation in input.values.chunks_exact(image.observations().len()) {
        opaque_policy_step()(&mut policy, observation, action).unwrap();
        print_row(action);
    }
    semihosting::process::exit(0)
}
