//! `haltere install-trainer`: the one step between an installed `haltere` and training.

use std::path::PathBuf;
use std::process::Command;

use haltere_api::{Context, Result};

use crate::{Installation, trainer};

/// Set up training: find or download libtorch (600 MB), and build the trainer if it is missing
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  haltere install-trainer\n  LIBTORCH=/opt/libtorch haltere install-trainer"
)]
pub struct Args {
    /// The haltere checkout to build it from [default: the one installed with this program]
    #[arg(long, value_name = "DIR", default_value_os_t = Installation::current().source.clone(), hide_default_value = true)]
    source: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let libtorch = haltere_libtorch::ensure()?;
    if let Some(named) = std::env::var_os("LIBTORCH").filter(|named| *named != libtorch) {
        note!("LIBTORCH names {}, which holds no libtorch", named.display());
    }
    if trainer::find().is_none() {
        let package = args.source.join("trainer");
        if !package.is_dir() {
            return Err(refusal!("cannot find haltere's source in {}", args.source.display()))
                .hint("clone haltere, and pass that folder as --source");
        }
        note!("building {}, which takes about ten minutes on two cores", trainer::PROGRAM);
        let mut cargo = Command::new("cargo");
        cargo.args(["install", "--locked", "--path"]).arg(package).env("LIBTORCH", &libtorch);
        if std::env::var_os("CARGO_TARGET_DIR").is_none() {
            // The source may lie among Python's packages.
            cargo.arg("--target-dir").arg(haltere_libtorch::cache()?.join("trainer-build"));
        }
        let programs = &Installation::current().programs;
        if let Some(root) = programs.parent().filter(|_| programs.ends_with("bin")) {
            cargo.arg("--root").arg(root);
        }
        if !cargo.status().is_ok_and(|status| status.success()) {
            return Err(refusal!("cargo could not build {}", trainer::PROGRAM))
                .hint("it needs cargo, and a C++20 compiler such as g++");
        }
    }
    let program = trainer::check()?;
    Ok(outln!("{} is ready, with the libtorch in {}", program.display(), libtorch.display())?)
}
