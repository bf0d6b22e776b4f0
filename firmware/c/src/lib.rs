//! haltere's runtime, guard, learner and agent as a library for C and C++.
//!
//! No function or callback takes or returns a `float` by value, so one library serves both the `hard`
//! and the `softfp` ABI.
#![cfg_attr(target_os = "none", no_std)]
#![allow(non_camel_case_types, reason = "these are the names in C")]
#![allow(clippy::missing_safety_doc, reason = "the header states the rules once, at its top")]

mod agent;
mod board;
mod describe;
mod guard;
mod interface;
mod learner;
mod pointer;
mod policy;
mod status;
mod stop;

/// Nothing reaches this: `firmware/no-panic` proves it of the crates underneath.
#[cfg(target_os = "none")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
