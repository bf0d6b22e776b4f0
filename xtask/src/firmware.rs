//! Cargo commands in the firmware's workspace.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

pub const M4: &str = "thumbv7em-none-eabihf";
pub const M33: &str = "thumbv8m.main-none-eabihf";
pub const M0: &str = "thumbv6m-none-eabi";
pub const RV32: &str = "riscv32imc-unknown-none-elf";

/// `build.rs` uses the same folder, so each crate is compiled once for a target.
const TARGET_DIR: &str = "target/firmware";

/// `cargo VERB` for `target`, in release mode.
pub fn cargo<'a>(sh: &'a Shell, verb: &str, target: &str) -> Cmd<'a> {
    cmd!(sh, "cargo {verb} --quiet --release --target {target}").args([
        "--manifest-path",
        "firmware/Cargo.toml",
        "--target-dir",
        TARGET_DIR,
    ])
}

/// Builds for `target`, and returns the folder that holds the results.
pub fn build(sh: &Shell, target: &str, arguments: &[String]) -> Result<PathBuf> {
    cargo(sh, "build", target).args(arguments).quiet().run()?;
    Ok(sh.current_dir().join(TARGET_DIR).join(target).join("release"))
}
