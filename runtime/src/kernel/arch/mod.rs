//! The inner loops for this target, as `build.rs` chooses them.
//!
//! Each folder is one instruction set. It gives all the names of `portable::kernels`, and its own
//! in place of those that it has a faster form of.

#[cfg(thumb1)]
mod cortex_m0;
#[cfg(arm_fpu)]
mod cortex_m4;
#[cfg(simd)]
mod simd;

cfg_select! {
    arm_fpu => {
        pub(crate) use cortex_m4::*;
    }
    thumb1 => {
        pub(crate) use cortex_m0::*;
    }
    simd => {
        pub(crate) use simd::*;
    }
    _ => {
        pub(crate) use super::portable::kernels::*;
    }
}
