//! Installs what is missing. Each part says what it downloads, and does nothing the second time.

mod libtorch;
mod python;
mod renode;
mod system;
mod targets;

use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;
use xshell::{Shell, cmd};

use haltere_libtorch::cache;
pub use python::PYTHON;
pub use targets::ARM_LINUX;

/// Something that the project needs and cargo does not provide.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Part {
    /// Rust's bare-metal targets.
    Targets,
    /// A compiler and emulator for Linux on Arm, for its C library and to test the vector kernels.
    ArmLinux,
    /// QEMU for Arm and RISC-V.
    Qemu,
    /// The C and C++ tools for Arm, and CMake.
    CTools,
    /// libtorch, for the trainer.
    Libtorch,
    /// The Python references and linters.
    Python,
    /// maturin, and Zig as a linker for an old glibc.
    Wheel,
    /// PyTorch, Stable-Baselines3 and rsl_rl, for the tests of `haltere.export` and the benchmarks.
    Exporters,
    /// Ray Tune, for the sweep example.
    Ray,
    /// MuJoCo and Box2D, for the benchmarks.
    Physics,
    /// Renode, which emulates a whole STM32F4.
    Renode,
    /// patchelf, for the release archive.
    Dist,
    /// What the benchmarks' peers need.
    Peers,
}

/// Installs whichever of `parts` is missing.
pub fn ensure(sh: &Shell, parts: &[Part]) -> Result<()> {
    parts.iter().try_for_each(|part| match part {
        Part::Targets => targets::install(sh, &targets::bare_metal()),
        Part::ArmLinux => {
            system::install(sh, system::ARM_LINUX)?;
            targets::install(sh, targets::ARM_LINUX)
        }
        Part::Qemu => system::install(sh, system::QEMU),
        Part::CTools => system::install(sh, system::C_TOOLS),
        Part::Dist => system::install(sh, system::DIST),
        Part::Libtorch => libtorch::install(sh),
        Part::Python => {
            python::install(sh, &python::REFERENCES)?;
            if sh.path_exists("../shared/go1") {
                python::install(sh, &python::MUJOCO)?;
            }
            python::install_apart(sh, "gymnasium-0.29", "gymnasium==0.29.1")
        }
        Part::Renode => renode::install(sh),
        Part::Wheel => python::install(sh, &python::WHEEL),
        Part::Exporters => {
            python::install(sh, &python::EXPORTERS)?;
            python::install_apart(sh, "rsl-rl-2", "rsl-rl-lib==2.3.3")?;
            python::install_apart(sh, "rsl-rl-3", "rsl-rl-lib==3.3.0")
        }
        Part::Ray => python::install(sh, &python::RAY),
        Part::Physics => python::install(sh, &python::PHYSICS),
        Part::Peers => system::install(sh, system::PEERS),
    })
}

/// Installs one of Rust's targets, if it is missing.
pub fn install_target(sh: &Shell, target: &str) -> Result<()> {
    targets::install(sh, &[target])
}

fn announce(what: &str, size: &str) {
    eprintln!("setup: downloading {what} (about {size})");
}

/// Makes `.tools/NAME` a link to `target`.
fn link_tool(sh: &Shell, name: &str, target: &Path) -> Result<()> {
    let link = sh.create_dir(".tools")?.join(name);
    if link.is_symlink() {
        std::fs::remove_file(&link)?;
    }
    std::os::unix::fs::symlink(target, &link)
        .with_context(|| format!("cannot create {}", link.display()))
}

fn on_path(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

/// Creates a conda-forge environment at `prefix`.
fn conda_install(sh: &Shell, prefix: &Path, packages: &[&str]) -> Result<()> {
    let conda =
        ["micromamba", "mamba", "conda"].into_iter().find(|name| on_path(name)).with_context(
            || format!("{} comes from conda-forge: install micromamba first", packages.join(" ")),
        )?;
    Ok(cmd!(sh, "{conda} create --yes --quiet -p {prefix} -c conda-forge {packages...}").run()?)
}
