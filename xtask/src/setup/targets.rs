//! Rust's targets: from rustup, or else built from the standard library's source.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::{announce, cache, conda_install};
use crate::firmware::M33;

/// For the test of the NEON kernels.
pub const ARM_LINUX: &[&str] = &["aarch64-unknown-linux-gnu"];

/// The boards', and the C library's others.
pub fn bare_metal() -> Vec<&'static str> {
    haltere_boards::BOARDS
        .iter()
        .map(|board| board.target)
        .chain([M33, "thumbv7em-none-eabi"])
        .collect()
}

/// Installs each of `targets` that the toolchain lacks. One that rustup cannot fetch is built into
/// haltere's cache, and the commands that `sh` runs are told where it is.
pub fn install(sh: &Shell, targets: &[&str]) -> Result<()> {
    let toolchain = PathBuf::from(cmd!(sh, "rustc --print sysroot").read()?);
    let banner = cmd!(sh, "rustc --version").read()?;
    let cached = cache()?.join("sysroots").join(banner.replace(['(', ')'], "").replace(' ', "-"));
    let mut rustup_works = true;
    for &target in targets {
        let folder = |sysroot: &Path| sysroot.join("lib/rustlib").join(target).join("lib");
        let is_in = |sysroot| libraries(sh, &folder(sysroot), "libcore-").next().is_some();
        if is_in(&toolchain) {
            continue;
        }
        let variable = format!("CARGO_TARGET_{}_RUSTFLAGS", target.replace(['-', '.'], "_"));
        let (variable, flag) = (variable.to_uppercase(), format!("--sysroot={}", cached.display()));
        if !is_in(&cached) {
            announce(&format!("the Rust target {target}"), "12 to 30 MB");
            let add = cmd!(sh, "rustup target add {target}").env("RUSTUP_MAX_RETRIES", "0");
            rustup_works = rustup_works && add.quiet().ignore_stderr().run().is_ok();
            if rustup_works {
                continue;
            }
            eprintln!("rustup cannot fetch it, so it is built from source (a minute or two)");
            build_core(sh, &toolchain, target, &folder(&cached))?;
        }
        eprintln!("setup: to use {target} outside `cargo xtask`: export {variable}={flag}");
        sh.set_var(variable, flag);
    }
    Ok(())
}

/// The files in `folder` whose names start with `prefix`.
fn libraries(sh: &Shell, folder: &Path, prefix: &str) -> impl Iterator<Item = PathBuf> {
    let named = move |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix))
    };
    sh.read_dir(folder).unwrap_or_default().into_iter().filter(named)
}

/// The source of the standard library that matches `rustc`.
fn library_source(sh: &Shell, sysroot: &Path) -> Result<PathBuf> {
    const LIBRARY: &str = "lib/rustlib/src/rust/library";
    if sysroot.join(LIBRARY).is_dir() {
        return Ok(sysroot.join(LIBRARY));
    }
    let banner = cmd!(sh, "rustc --version").read()?;
    let version = banner.split(' ').nth(1).context("rustc printed no version")?;
    let prefix = cache()?.join(format!("rust-src-{version}"));
    if !prefix.join(LIBRARY).is_dir() {
        announce("the source of Rust's standard library", "5 MB");
        conda_install(sh, &prefix, &["--no-deps", &format!("rust-src={version}")])?;
    }
    Ok(prefix.join(LIBRARY))
}

/// Builds `core`, or `std` for Linux, through an empty crate and copies it into `folder`.
fn build_core(sh: &Shell, sysroot: &Path, target: &str, folder: &Path) -> Result<()> {
    let source = library_source(sh, sysroot)?;
    let project = sh.create_temp_dir()?;
    let _inside = sh.push_dir(project.path());
    sh.write_file("Cargo.toml", "[package]\nname = \"empty\"\nedition = \"2024\"\n[workspace]\n")?;
    sh.write_file("src/lib.rs", "#![no_std]\n")?;
    let libraries_to_build: &[&str] = if target.contains("-linux-") {
        &["-Zbuild-std=std,panic_unwind"]
    } else {
        &["-Zbuild-std=core", "-Zbuild-std-features=compiler-builtins-mem"]
    };
    cmd!(sh, "cargo build --quiet --release --target {target} --target-dir target")
        .args(libraries_to_build)
        .env("RUSTC_BOOTSTRAP", "1")
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", source)
        .env("RUSTFLAGS", "-Cembed-bitcode=yes -Zforce-unstable-if-unmarked")
        .run()?;
    let built = project.path().join("target").join(target).join("release/deps");
    sh.create_dir(folder)?;
    // `core` goes last, because its presence is what marks the target as installed.
    let cores: Vec<_> = libraries(sh, &built, "libcore-").collect();
    let empty: Vec<_> = libraries(sh, &built, "libempty-").collect();
    let others =
        libraries(sh, &built, "lib").filter(|path| !cores.contains(path) && !empty.contains(path));
    others.chain(cores.clone()).try_for_each(|library| Ok(sh.copy_file(library, folder)?))
}
