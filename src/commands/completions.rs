//! `haltere completions`: a script that lets a shell complete commands and options.

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  haltere completions bash > ~/.local/share/bash-completion/completions/haltere"
)]
pub struct Args {
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

pub fn run(args: Args) -> Result<()> {
    // Into memory first, as the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Cli::command(), "haltere", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
