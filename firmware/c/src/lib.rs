//! haltere's runtime, guard and learner as a static library for C and C++.
#![no_std]
#![allow(non_camel_case_types, reason = "these are the names in C")]
#![allow(clippy::missing_safety_doc, reason = "the header states the rules once, at its top")]

mod guard;
mod interface;
mod learner;
mod pointer;
mod policy;
mod status;

/// Nothing reaches this: `firmware/no-panic` proves it of the crates underneath.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
