//! Checks the example crate, which stands outside the workspace as a user's would.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

const MANIFEST: &str = "--manifest-path=examples/rover/Cargo.toml";

/// Lints it, and has it train. Its compiled policy must then park the rover.
pub fn check(sh: &Shell) -> Result<()> {
    // The same versions and target folder let it reuse the workspace's builds where features agree.
    sh.copy_file("Cargo.lock", "examples/rover/Cargo.lock")?;
    let shared = &[MANIFEST, "--quiet", "--release", "--target-dir=target"];
    cmd!(sh, "cargo fmt --check {MANIFEST}").run()?;
    cmd!(sh, "cargo clippy {shared...} -- --deny warnings").run()?;
    cmd!(sh, "cargo build {shared...}").run()?;

    let folder = sh.create_temp_dir()?;
    let rover = cmd!(sh, "target/release/rover").arg(folder.path());
    let output = rover.env_remove("LD_LIBRARY_PATH").read()?;
    let success_rate = output.rsplit(' ').next().and_then(|last| last.parse::<f64>().ok());
    ensure!(success_rate >= Some(0.95), "the example's rover did not park:\n{output}");
    Ok(())
}
