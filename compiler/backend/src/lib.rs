//! Turn a tensor program into a haltere policy image.
//!
//! [`assemble`] plans a [`program::Program`] (dropping, fusing and quantizing steps), gives its
//! buffers addresses, packs its constants, and adds self-test vectors. [`Runner`] runs an image on
//! the host, and [`cost::estimate`] bounds what it costs on a chip.

mod allocate;
pub mod binding;
pub mod cost;
mod curve;
mod emit;
mod pack;
mod plan;
pub mod program;
mod quantize;
mod runner;
mod write;

pub use quantize::{Comparison, Coverage, Replay, compare};
pub use runner::{ImageBuffer, Runner};
pub use write::repair_checksum;

use haltere_runtime::{Channel, Fault, LoadError, Mapping};
use plan::Plan;
use program::{Ports, Program};
use serde::{Deserialize, Serialize};

/// The number format of a policy's dense layers. Observations and actions are `f32` at each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// Exactly as exported.
    #[default]
    F32,
    /// 16-bit weights, and activations of up to 13 bits and a sign.
    I16,
    /// 8-bit weights, and activations of up to 12 bits and a sign. Sensitive layers stay at `I16`.
    I8,
}

impl std::fmt::Display for Precision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// What an image says about its controller.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Description<'a> {
    pub observations: Vec<Channel<'a>>,
    pub actions: Vec<Channel<'a>>,
    /// Whether a spec or task gave the names, so that a plant's must match.
    pub names_stated: bool,
    pub period_us: Option<u32>,
    pub mapping: Mapping,
    /// Named numbers for firmware to read.
    pub constants: &'a [(String, Vec<f32>)],
    /// Free text for `haltere inspect`.
    pub notes: String,
}

/// How to assemble.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// For dense layers that run once a step. Convolutions and everything else stay `f32`.
    pub precision: Precision,
    /// Observations in time order, one row after another. Quantization needs them.
    pub calibration: &'a [f32],
    /// The rows at which an episode starts, in order. Recurrent state is cleared there.
    pub episode_starts: &'a [usize],
    /// At `I8`, layers are widened, most sensitive first, until [`Comparison::worst_error`] on the calibration
    /// rows is within this.
    pub i8_error_budget: f32,
    /// How many of those rows, from the first, that error is found on. By default, all.
    pub judged_rows: usize,
    /// How the calibration rows are replayed to find that error.
    pub replay: Replay,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            precision: Precision::F32,
            calibration: &[],
            episode_starts: &[],
            i8_error_budget: 0.05,
            judged_rows: usize::MAX,
            replay: Replay::OwnState,
        }
    }
}

/// Why a program did not become an image.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("\"{label}\" has a weight that is not a finite number")]
    NonFiniteWeight { label: String },
    #[error("the policy needs more than 4 GB of memory")]
    TooLarge,
    #[error("quantisation needs calibration rows of {width} observations, and got {values} values")]
    Calibration { width: usize, values: usize },
    #[error("calibration row {row} gives no action: {fault}")]
    CalibrationFault { row: usize, fault: Fault },
    #[error("\"{label}\" meets values that are not finite, so it cannot be quantised")]
    Unquantizable { label: String },
    #[error("the compiler wrote an image that the runtime refuses: {0}")]
    Refused(#[from] LoadError),
}

/// Compiles `program` to the bytes of an image that has loaded and passed its self-test.
pub fn assemble(
    program: &Program,
    ports: &Ports,
    description: &Description,
    options: &Options,
) -> Result<Vec<u8>, Error> {
    let mut plan = Plan::new(program, ports)?;
    if options.precision != Precision::F32 {
        plan = quantize::quantize(&plan, description, options)?;
    }
    plan.fuse_relus();
    plan.fuse_rescales();
    write::tested_image(&plan, description, options.calibration)
}
