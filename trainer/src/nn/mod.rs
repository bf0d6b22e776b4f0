//! Networks on `tch`, without autograd.
//!
//! For networks this small, building a graph and allocating its tensors costs several times more
//! than the arithmetic. So parameters lie in one flat tensor, a [`Pass`] owns every tensor that
//! it needs, and its backward pass is written out once. Algorithms see plain rows of numbers: they
//! read a pass's outputs, and hand back the gradient of their loss with respect to those.

mod adam;
mod archive;
mod device;
mod gru;
mod memory;
mod network;
mod pass;

pub use adam::Adam;
pub use archive::Archive;
pub use device::{DeviceChoice, read, write};
pub use gru::{Gru, GruPass};
pub use memory::Memory;
pub use network::{Activation, Network, Parameters, Shape};
pub use pass::{Gradient, Pass};
