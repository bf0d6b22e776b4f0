//! Builds the emulated boards' firmware, for `haltere` to embed. A board whose Rust target is not
//! installed gets an empty file, and names the missing step when it is used. Any other failure
//! fails the build.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Each board's package, after `haltere-`, and its target.
const BOARDS: [(&str, &str); 4] = [
    ("qemu-m4", "thumbv7em-none-eabihf"),
    ("qemu-m0", "thumbv6m-none-eabi"),
    ("qemu-rv32", "riscv32imc-unknown-none-elf"),
    ("stm32f4", "thumbv7em-none-eabihf"),
];

const SOURCES: [&str; 12] = [
    "firmware/Cargo.lock",
    "firmware/Cargo.toml",
    "firmware/boards",
    "runtime/Cargo.toml",
    "runtime/build.rs",
    "runtime/src",
    "runtime/agent/Cargo.toml",
    "runtime/agent/src",
    "runtime/control/Cargo.toml",
    "runtime/control/src",
    "runtime/learn/Cargo.toml",
    "runtime/learn/src",
];

/// Settings for the host's build, which must not reach the firmware's.
const HOST_SETTINGS: [&str; 4] =
    ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET"];

fn main() -> std::io::Result<()> {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. Every profile, and xtask, shares one build.
    let target_dir = out.ancestors().nth(4).unwrap_or(&out).join("firmware");
    let sysroot = tool("RUSTC").args(["--print", "sysroot"]).output()?.stdout;
    let targets = Path::new(String::from_utf8_lossy(&sysroot).trim()).join("lib/rustlib");

    for (board, target) in BOARDS {
        let elf = if targets.join(target).is_dir() {
            build(board, target, &target_dir)?
        } else {
            println!("cargo::rerun-if-changed={}", targets.display());
            Vec::new()
        };
        fs::write(out.join(format!("{board}.elf")), elf)?;
    }
    Ok(())
}

fn tool(variable: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or_else(|| variable.to_lowercase().into()))
}

fn build(board: &str, target: &str, target_dir: &Path) -> std::io::Result<Vec<u8>> {
    let package = format!("haltere-{board}");
    let mut cargo = tool("CARGO");
    cargo.args(["build", "--quiet", "--release", "--manifest-path", "firmware/Cargo.toml"]);
    cargo.args(["--package", &package, "--bin", &package, "--target", target]);
    cargo.arg("--target-dir").arg(target_dir);
    if target.starts_with("thumbv6m") {
        // Half of that chip's flash must be left for the slots.
        for name in ["agent", "learn"] {
            cargo.arg(format!("--config=profile.release.package.haltere-{name}.opt-level='s'"));
        }
    }
    for setting in HOST_SETTINGS {
        cargo.env_remove(setting);
    }
    let output = cargo.output()?;
    if output.status.success() {
        return fs::read(target_dir.join(target).join("release").join(package));
    }
    eprintln!("{}", String::from_utf8_lossy(&output.stderr));
    Err(std::io::Error::other(format!("the firmware for {board} did not build")))
}
