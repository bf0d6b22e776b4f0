//! Turn a tensor program into a haltere policy image.

pub mod program;
