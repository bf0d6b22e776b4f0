//! The sizes past which a graph is refused. `docs/onnx.md` states the same figures.

use crate::Error;

/// The most of something that a graph may have.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub most: usize,
    what: &'static str,
}

pub const BYTES: Limit = Limit { most: 64 << 20, what: "bytes, external weights included" };
pub const NODES: Limit = Limit { most: 10_000, what: "nodes, with functions and loops unrolled" };
pub const NESTING: Limit = Limit { most: 16, what: "levels of functions and subgraphs" };
pub const AXES: Limit = Limit { most: 8, what: "axes in a tensor" };
pub const ELEMENTS: Limit = Limit { most: 1 << 24, what: "numbers in a tensor" };
pub const SEQUENCE: Limit = Limit { most: 1024, what: "tensors in a sequence" };
pub const CHANNELS: Limit = Limit { most: 65_535, what: "observations, and as many actions" };
pub const PORTS: Limit = Limit { most: 128, what: "inputs, and as many outputs" };
pub const OPERATIONS: Limit = Limit { most: 250_000, what: "operations" };
pub const FOLDING: Limit = Limit { most: 1 << 26, what: "numbers computed from constants" };
pub const READING: Limit = Limit { most: 1 << 29, what: "numbers read from constants" };
pub const WORK: Limit = Limit { most: 1 << 25, what: "multiply-adds in a step" };

impl Limit {
    /// Passes `count` on if it is within the limit.
    pub fn check(self, count: usize) -> Result<usize, Self> {
        if count <= self.most { Ok(count) } else { Err(self) }
    }
}

impl From<Limit> for Error {
    fn from(Limit { most, what }: Limit) -> Self {
        Self::TooLarge { what, limit: most }
    }
}

/// How many numbers a tensor of `shape` holds.
pub fn elements(shape: &[usize]) -> Result<usize, Limit> {
    // An empty axis must not hide enormous ones, whose strides would overflow.
    ELEMENTS.check(shape.iter().fold(1, |count: usize, &n| count.saturating_mul(n.max(1))))?;
    Ok(shape.iter().product())
}
