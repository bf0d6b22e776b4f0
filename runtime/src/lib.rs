//! Verify a policy image and run it in place, with no allocator and no panics.
#![no_std]

mod interface;
pub mod operator;

pub use interface::{Channel, Interface, Mapping, Outcome};
