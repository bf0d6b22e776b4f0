//! Steps each of several images three times, for tests that compare many programs with the host.
//!
//! A line gives a step's outcome (0 calibrated, 1 saturated, 2 fault) and its action's checksum.
#![no_std]
#![no_main]

use haltere_bench::{Input, input, memory, opaque_policy_step};
use haltere_runtime::{Image, Policy, Range, format};

const ROWS: usize = 3;

#[cortex_m_rt::entry]
fn main() -> ! {
    let Input { image: mut images, mut values } = input();
    let mut memory = memory();
    while !images.is_empty() {
        let image = Image::verify(images).unwrap();
        images = &images[image.bytes().len()..];
        let (action, scratch) = memory.split_at_mut(image.actions().len());
        let mut policy = Policy::new(image, scratch).unwrap();
        for _ in 0..ROWS {
            action.fill(0.0);
            let observation = values.split_off(..image.observations().len()).unwrap();
            let outcome = opaque_policy_step()(&mut policy, observation, action)
                .map(|range| range == Range::Saturated);
            let checksum = format::CRC.checksum(bytemuck::cast_slice(action));
            semihosting::println!("{} {checksum}", outcome.map_or(2, u8::from));
        }
    }
    semihosting::process::exit(0)
}
