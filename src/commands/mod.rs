//! One module a command, each with its `Args` and a `run`.

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    // commands
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            // dispatch
        }
    }
}
