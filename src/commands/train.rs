//! `haltere train` and `shrink`: each hands over to `haltere-train`, which alone needs libtorch.

use std::os::unix::process::CommandExt;

use haltere_api::{Context, Result};

use crate::trainer;

/// Becomes the trainer, so that signals and the exit status are its own. Returns only if that fails.
pub fn hand_over(arguments: &[std::ffi::OsString]) -> Result<()> {
    let error = trainer::command()?.args(arguments.iter().skip(1)).exec();
    Err(error).context(|| format!("cannot start {}", trainer::PROGRAM))
}
