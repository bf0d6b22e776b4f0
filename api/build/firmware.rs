//! Builds one board's firmware, within its size limit.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use elf::ElfBytes;
use elf::abi::PT_LOAD;
use elf::endian::AnyEndian;
use haltere_boards::Board;

/// Settings for the host's build, which must not reach the firmware's.
const HOST_SETTINGS: [&str; 4] =
    ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET"];

/// The bytes of its ELF file.
pub fn build(mut cargo: Command, board: &Board, target_dir: &Path) -> io::Result<Vec<u8>> {
    let Board { name, target, most_code_bytes, .. } = *board;
    let package = format!("haltere-{name}");
    cargo.args(["build", "--quiet", "--release", "--manifest-path", "../firmware/Cargo.toml"]);
    cargo.args(["--package", &package, "--bin", &package, "--target", target]);
    cargo.arg("--target-dir").arg(target_dir);
    for name in board.small_crates {
        cargo.arg(format!("--config=profile.release.package.{name}.opt-level='s'"));
    }
    for setting in HOST_SETTINGS {
        cargo.env_remove(setting);
    }
    let output = cargo.output()?;
    if !output.status.success() {
        let messages = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(format!(
            "the firmware for {name} did not build:\n{messages}"
        )));
    }
    let bytes = fs::read(target_dir.join(target).join("release").join(package))?;
    let elf = ElfBytes::<AnyEndian>::minimal_parse(&bytes).map_err(io::Error::other)?;
    let loaded = elf.segments().into_iter().flatten().filter(|segment| segment.p_type == PT_LOAD);
    let size: u64 = loaded.map(|segment| segment.p_filesz).sum();
    if size > most_code_bytes.into() {
        return Err(io::Error::other(format!(
            "the firmware for {name} has {size} bytes, over the {most_code_bytes} that the table of boards allows"
        )));
    }
    Ok(bytes)
}
