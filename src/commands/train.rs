//! `haltere train` and `shrink`: each hands over to `haltere-train`, so that `haltere` itself needs no libtorch.

use std::ffi::OsString;

use std::os::unix::process::CommandExt;

use anyhow::{Result, anyhow};

use crate::trainer;

/// Train a policy on a task, and write it as ONNX
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// Passed on as they are; `--help` lists them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn run(args: Args) -> Result<()> {
    Err(hand_over("train", &args.arguments))
}

pub fn shrink(args: Args) -> Result<()> {
    Err(hand_over("shrink", &args.arguments))
}

/// Becomes the trainer, so that signals and the exit status are its own. Returns only if that fails.
fn hand_over(command: &str, arguments: &[OsString]) -> anyhow::Error {
    match trainer::command() {
        Ok(mut program) => anyhow!(
            "cannot start {}: {}",
            trainer::PROGRAM,
            program.arg(command).args(arguments).exec()
        ),
        Err(error) => error,
    }
}
