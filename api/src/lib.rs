//! Every host operation of haltere as a typed call, with its checks.
//!
//! A call returns data, tells a [`Watch`] of its progress, and never prints, exits or sets global
//! state. The command, and any other interface, is a thin layer over this.
//!
//! ```
//! use haltere_api::{CompileOptions, DeviceName, RunOptions, Storage, Task, quietly};
//!
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../models/pendulum/policy.onnx");
//! let task = Task::new("Pendulum-v1", &["mass=1.1"])?;
//! let policy = haltere_api::compile(path, &CompileOptions::default(), Some(&task), quietly)?;
//! let mut device = haltere_api::connect(&DeviceName::Host, &Storage::Temporary)?;
//! let options = RunOptions::default();
//! let report = haltere_api::run(&mut device, Some(&policy), &task, options, quietly)?;
//! assert!(report.evaluation.mean_return() > -200.0 && report.evaluation.faults() == 0);
//! # Ok::<(), haltere_api::Error>(())
//! ```
#![warn(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

#[macro_use]
mod error;

mod arm;
pub mod chart;
mod connect;
mod flash;
mod guarded;
mod hints;
mod infer;
mod inspect;
pub mod learn;
pub mod library;
mod log;
mod output_file;
mod policy;
mod run;
mod status;
pub mod table;
mod watch;

pub use arm::{arm, describe_mode, disarm, disarm_connected};
pub use connect::{connect, firmware};
pub use error::{Context, Error, ErrorKind, Result};
pub use flash::{FlashOptions, Stored, flash, roll_back};
pub use guarded::{Guarded, GuardedOptions};
pub use haltere_backend::cost::{Cost, Cpu};
pub use haltere_backend::{Comparison, Precision};
pub use haltere_compiler::{Spec, hide_caught_panics, printable};
pub use haltere_control::{Fault, Mode};
pub use haltere_device::{Device, DeviceName, Storage};
pub use haltere_runtime::{Channel, Image, Interface};
pub use haltere_sim::{Evaluation, Simulator, Task};
pub use hints::installing;
pub use infer::{Observations, infer};
pub use inspect::{Inspection, inspect};
pub use learn::{LearnOptions, LearnReport, forget, learn};
pub use log::{Log, LogSource, log};
pub use output_file::OutputFile;
pub use policy::{Calibration, Check, CompileOptions, Policy, compile, read_spec};
pub use run::{RunOptions, RunReport, run};
pub use status::{Robot, Status, status};
pub use watch::{Event, Watch, quietly};
