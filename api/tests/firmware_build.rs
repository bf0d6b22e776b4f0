//! What fails the build of a board's firmware, and what it warns of.

#[path = "../build/firmware.rs"]
mod firmware;

use std::path::Path;
use std::process::Command;

use haltere_boards::{Board, named};

/// Where the build script has built it already.
fn target_dir() -> std::path::PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("firmware")
}

#[test]
fn firmware_that_does_not_build_fails_the_build() {
    let error = firmware::build(Command::new("false"), named("qemu-m4"), &target_dir());
    assert!(error.unwrap_err().to_string().contains("qemu-m4 did not build"));
}

#[test]
fn firmware_over_its_limit_fails_the_build() {
    let Board { name, device, target, slots, small_crates, .. } = *named("qemu-m4");
    let build = |most_code_bytes| {
        let emulator = haltere_boards::Emulator::Qemu { program: "", arguments: "" };
        let board = Board {
            name,
            device,
            target,
            emulator,
            slots,
            most_code_bytes,
            small_crates,
            template: None,
        };
        firmware::build(Command::new(env!("CARGO")), &board, &target_dir())
    };
    assert!(build(1 << 20).unwrap().starts_with(b"\x7fELF"));
    assert!(build(50_000).unwrap_err().to_string().contains("over the 50000"));
}

#[test]
fn a_target_that_gets_no_assembly_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("script");
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "../runtime/build.rs", "-o"]).arg(&script);
    assert!(rustc.status().unwrap().success());
    for (target, warning) in [
        ("thumbv7em-none-eabi", Some("thumbv7em-none-eabihf has them")),
        ("thumbv7m-none-eabi", Some("no assembly kernels")),
        ("riscv32imc-unknown-none-elf", Some("no assembly kernels")),
        ("thumbv8m.main-none-eabihf", Some("armv8m-dsp")),
        ("thumbv7em-none-eabihf", None),
        ("thumbv6m-none-eabi", None),
        ("x86_64-unknown-linux-gnu", None),
    ] {
        let said = Command::new(&script).env("TARGET", target).output().unwrap().stdout;
        let said = String::from_utf8(said).unwrap();
        assert_eq!(said.contains("cargo::warning"), warning.is_some(), "{said}");
        assert!(said.contains(warning.unwrap_or_default()), "{said}");
    }
}
