//! Compile an ONNX policy into a haltere policy image.

mod error;
pub mod spec;

pub use error::Error;
pub use spec::Spec;
