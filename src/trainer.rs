//! Finds `haltere-train` and its libtorch. `haltere` itself needs neither.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, anyhow};

use crate::failure::hinted;

pub const PROGRAM: &str = "haltere-train";
pub const INSTALL: &str = "run `haltere install-trainer`";

/// The trainer that lies beside this program, or else the one on the `PATH`.
pub fn find() -> Option<PathBuf> {
    let beside = env::current_exe().map(|own| own.with_file_name(PROGRAM));
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).map(|folder| folder.join(PROGRAM));
    beside.into_iter().chain(on_path).find(|program| program.is_file())
}

/// A command that starts the trainer, with a libtorch that it can load.
pub fn command() -> Result<Command> {
    let missing =
        |what: String| hinted(anyhow!("training needs {what}, which is not installed"), INSTALL);
    let program = find().ok_or_else(|| missing(PROGRAM.into()))?;
    let mut command = Command::new(&program);
    // With this set, the loader lists what the program would load, and does not run it.
    let listing = Command::new(&program).env("LD_TRACE_LOADED_OBJECTS", "1").output()?;
    if String::from_utf8_lossy(&listing.stdout).contains("=> not found") {
        let libtorch = haltere_libtorch::find()
            .ok_or_else(|| missing(format!("libtorch {}", haltere_libtorch::VERSION)))?;
        let others = env::var_os("LD_LIBRARY_PATH");
        let folders = [libtorch.join("lib")]
            .into_iter()
            .chain(others.iter().flat_map(env::split_paths).filter(|folder| folder.is_absolute()));
        command.env("LD_LIBRARY_PATH", env::join_paths(folders)?);
    }
    Ok(command)
}
