//! One module a command, each with its `Args` and a `run`.

mod train;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    Train(train::Args),
    // commands
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Train(args) => train::run(args),
            // dispatch
        }
    }
}
