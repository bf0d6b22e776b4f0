//! `haltere train` and `shrink`: each hands over to `haltere-train`, which alone needs libtorch.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};

use crate::trainer;

/// Train a policy on a task, and write it as ONNX
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// Passed on as they are; `--help` lists them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// Becomes the trainer, so that signals and the exit status are its own. Returns only if that fails.
pub fn hand_over(command: &str, args: Args) -> Result<()> {
    let error = trainer::command()?.arg(command).args(args.arguments).exec();
    Err(error).context(format!("cannot start {}", trainer::PROGRAM))
}
