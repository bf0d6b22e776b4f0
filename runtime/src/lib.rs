#![doc = include_str!("../README.md")]
#![no_std]

mod cursor;
mod error;
mod execute;
mod features;
mod fit;
pub mod format;
mod image;
mod integer_interface;
mod interface;
mod kernel;
mod memory;
pub mod operator;
mod policy;
mod verify;

pub use error::{Fault, LoadError};
pub use execute::Range;
pub use features::Features;
pub use fit::{Mismatch, Side};
pub use image::{Aligned, Image};
pub use integer_interface::IntegerScale;
pub use interface::{Channel, Follow, Interface, Mapping, Outcome};
pub use policy::Policy;
