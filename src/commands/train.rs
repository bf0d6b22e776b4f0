//! `haltere train`: hands over to `haltere-train`, so that `haltere` itself needs no libtorch.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Result, anyhow};

use crate::failure::hinted;

const TRAINER: &str = "haltere-train";

/// Train a policy on a task, and write it as ONNX
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// Passed on as they are; `haltere train --help` lists them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn run(args: Args) -> Result<()> {
    Err(hand_over("train", &args.arguments))
}

/// Becomes the trainer that lies beside this program, or else the one on the `PATH`. Signals and
/// the exit status are then the trainer's own. Returns only if that fails.
fn hand_over(command: &str, arguments: &[OsString]) -> anyhow::Error {
    let trainer = trainer();
    let error = Command::new(&trainer).arg(command).args(arguments).exec();
    let error = match error.kind() {
        ErrorKind::NotFound => anyhow!("{TRAINER} is neither beside haltere nor on the PATH"),
        _ => anyhow!("cannot start {}: {error}", trainer.display()),
    };
    hinted(
        error,
        "run `cargo xtask build` in haltere's source: it installs libtorch and builds the trainer",
    )
}

pub fn trainer() -> std::path::PathBuf {
    let beside = std::env::current_exe().map(|own| own.with_file_name(TRAINER));
    beside.ok().filter(|path| path.is_file()).unwrap_or_else(|| TRAINER.into())
}
