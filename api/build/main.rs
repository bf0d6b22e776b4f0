//! Builds each board's firmware, for the library to embed. A board whose Rust target is not installed
//! is left out, and names the missing step when it is used. Any other failure fails the build.

mod firmware;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use haltere_boards::{BOARDS, Board};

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

fn main() -> ExitCode {
    let Err(error) = embed() else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn embed() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build");
    let (out, mut entries) =
        (PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()), String::new());
    if env::var_os("CARGO_FEATURE_FIRMWARE").is_some() {
        SOURCES.iter().for_each(|source| println!("cargo::rerun-if-changed=../{source}"));
        // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. Every profile, and xtask, shares one build.
        let target_dir = out.ancestors().nth(4).unwrap_or(&out).join("firmware");
        for board in BOARDS {
            if has_target(board)? {
                let elf = firmware::build(tool("CARGO"), board, &target_dir)?;
                fs::write(out.join(board.name), elf)?;
                entries += &format!("({0:?}, include_bytes!({0:?})),", board.name);
            }
        }
    }
    fs::write(out.join("firmware.rs"), format!("&[{entries}]"))
}

fn tool(variable: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or_else(|| variable.to_lowercase().into()))
}

/// Whether the toolchain has it, or a sysroot that `cargo xtask` names in the target's flags.
fn has_target(board: &Board) -> io::Result<bool> {
    let variable = format!("CARGO_TARGET_{}_RUSTFLAGS", board.target.replace(['-', '.'], "_"));
    let variable = variable.to_uppercase();
    println!("cargo::rerun-if-env-changed={variable}");
    let flags = env::var(variable).unwrap_or_default();
    let mut rustc = tool("RUSTC");
    rustc
        .args(["--print", "target-libdir", "--target", board.target])
        .args(flags.split_whitespace());
    let printed = String::from_utf8_lossy(&rustc.output()?.stdout).into_owned();
    let folder = Path::new(printed.trim());
    if let Some(targets) = folder.ancestors().nth(2).filter(|_| !folder.is_dir()) {
        println!("cargo::rerun-if-changed={}", targets.display());
    }
    Ok(folder.is_dir())
}
