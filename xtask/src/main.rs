//! Set-up and developer commands.

mod bench;
mod bench_elf;
mod demo;
mod dist;
mod example;
mod firmware;
mod fuzz;
mod setup;
mod test;
mod wheel;

use std::path::{Path, absolute};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use setup::Part;
use xshell::{Shell, cmd};

/// Set-up and developer commands. Each installs what it needs first.
#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Task {
    /// Train a controller, flash it to an emulated Cortex-M4 and close the loop through it
    Demo,
    /// Run the lints and every test
    Test,
    /// Build target/release/haltere and all that it needs
    Build,
    /// Build an archive of the programs, which works from any folder
    Dist {
        /// Also try it, `cargo install` and `cargo package`, as `test` does
        #[arg(long)]
        check: bool,
    },
    /// Build the Python package, as target/wheels/haltere-*.whl
    Wheel {
        /// The processor of the Linux that it is for [default: this one's]
        #[arg(long)]
        arch: Option<wheel::Arch>,
        /// Also run its tests, as `test` does
        #[arg(long, conflicts_with = "arch")]
        check: bool,
    },
    /// Measure haltere beside its peers, and write the tables that the docs show
    Bench {
        /// A folder of bench/ [default: all]
        section: Option<String>,
        /// Passed to the section
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Build firmware that calls `policy_step` once a row and prints the actions
    BenchElf(bench_elf::Options),
    /// Fuzz the image loader, the link or the slots
    Fuzz {
        #[arg(value_parser = fuzz::TARGETS)]
        target: String,
        #[arg(long, default_value_t = 600)]
        seconds: u32,
    },
    /// Only install what is missing
    Setup {
        /// [default: all]
        parts: Vec<Part>,
    },
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    let sh = &Shell::new()?;
    sh.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize()?);
    match task {
        Task::Demo => build(sh).and_then(|()| demo::run(sh)),
        Task::Test => {
            let only_for_benchmarks = [Part::Physics, Part::Peers];
            let mut parts = Part::value_variants().to_vec();
            parts.retain(|part| !only_for_benchmarks.contains(part));
            setup::ensure(sh, &parts)?;
            build_all(sh)?;
            test::run(sh)?;
            example::check(sh)?;
            wheel::check(sh, &wheel::build(sh, wheel::Arch::HOST)?)?;
            dist(sh, true)
        }
        Task::Dist { check } => dist(sh, check),
        Task::Wheel { arch, check } => {
            if check {
                setup::ensure(sh, &[Part::Python, Part::Exporters, Part::Ray])?;
            }
            build_all(sh)?;
            let wheel = wheel::build(sh, arch.unwrap_or(wheel::Arch::HOST))?;
            check.then(|| wheel::check(sh, &wheel)).transpose()?;
            println!("{}", wheel.display());
            Ok(())
        }
        Task::Fuzz { target, seconds } => fuzz::run(sh, &target, seconds),
        Task::Build => build_all(sh),
        Task::Bench { section, arguments } => {
            setup::ensure(
                sh,
                &[Part::CTools, Part::Python, Part::Exporters, Part::Physics, Part::Peers],
            )?;
            build_all(sh)?;
            if section.as_deref().is_none_or(|name| name == "python") {
                wheel::install(sh, &wheel::build(sh, wheel::Arch::HOST)?)?;
            }
            bench::run(sh, section.as_deref(), &arguments)
        }
        Task::BenchElf(mut options) => {
            setup::ensure(sh, &[Part::Targets, Part::CTools])?;
            for path in [&mut options.image, &mut options.observations, &mut options.output] {
                *path = absolute(&*path)?;
            }
            bench_elf::build(sh, &options)
        }
        Task::Setup { parts } if parts.is_empty() => setup::ensure(sh, Part::value_variants()),
        Task::Setup { parts } => setup::ensure(sh, &parts),
    }
}

/// Always the whole workspace: cargo then resolves one set of features, and compiles tract and
/// libtorch's bindings once.
fn build(sh: &Shell) -> Result<()> {
    setup::ensure(sh, &[Part::Targets, Part::Qemu, Part::Libtorch])?;
    Ok(cmd!(sh, "cargo build --release --workspace --bins").run()?)
}

/// Also every C library, so that `haltere library` needs no cargo.
fn build_all(sh: &Shell) -> Result<()> {
    build(sh)?;
    setup::ensure(sh, &[Part::ArmLinux])?;
    Ok(cmd!(sh, "target/release/haltere library --prebuild --out target/libraries").run()?)
}

fn dist(sh: &Shell, check: bool) -> Result<()> {
    setup::ensure(sh, &[Part::Dist])?;
    build_all(sh)?;
    let archive = dist::archive(sh)?;
    if check {
        dist::check(sh, &archive)?;
        // Installing left its own build of the programs in the target folder.
        build(sh)?;
    }
    println!("{}", archive.display());
    Ok(())
}
