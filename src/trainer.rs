//! Finds `haltere-train` and its libtorch. `haltere` itself needs neither.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use haltere_api::{Context, Result};

pub const PROGRAM: &str = "haltere-train";
const INSTALL: &str = "run `haltere install-trainer`";

/// The trainer that lies beside this program, or else the one on the `PATH`.
pub fn find() -> Option<PathBuf> {
    let beside = [crate::Installation::current().programs.join(PROGRAM)];
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).map(|folder| folder.join(PROGRAM));
    beside.into_iter().chain(on_path).find(|program| program.is_file())
}

/// A command that starts the trainer, with a libtorch that it can load.
pub fn command() -> Result<Command> {
    let missing =
        |what: String| refusal!("training needs {what}, which is not installed").with_hint(INSTALL);
    let program = find().ok_or_else(|| missing(PROGRAM.into()))?;
    let mut command = Command::new(&program);
    // With this set, the loader lists what the program would load, and does not run it.
    let listing = Command::new(&program).env("LD_TRACE_LOADED_OBJECTS", "1").output();
    let listing = listing
        .context(|| format!("cannot start {}", program.display()))
        .hint(format!("remove it, and {INSTALL}"))?;
    if String::from_utf8_lossy(&listing.stdout).contains("=> not found") {
        let libtorch = haltere_libtorch::find()
            .ok_or_else(|| missing(format!("libtorch {}", haltere_libtorch::VERSION)))?;
        let others = env::var_os("LD_LIBRARY_PATH");
        let folders = [libtorch.join("lib")]
            .into_iter()
            .chain(others.iter().flat_map(env::split_paths).filter(|folder| folder.is_absolute()));
        command.env("LD_LIBRARY_PATH", env::join_paths(folders).map_err(std::io::Error::other)?);
    }
    Ok(command)
}

/// The trainer's path, once it has been seen to start. It cannot unless its libtorch loads.
pub fn check() -> Result<PathBuf> {
    let mut command = command()?;
    let output = command.arg("--help").output()?;
    let program = PathBuf::from(command.get_program());
    if !output.status.success() {
        let messages = String::from_utf8_lossy(&output.stderr);
        let cause = messages.lines().next().map_or(output.status.to_string(), String::from);
        return Err(refusal!("{} does not start: {cause}", program.display()))
            .hint(format!("set LIBTORCH to a libtorch {}", haltere_libtorch::VERSION));
    }
    Ok(program)
}
