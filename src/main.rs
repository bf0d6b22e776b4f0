//! The `haltere` command: arguments and printing. The work is done by the library crates.

/// Like `println!`, but a closed pipe is an error to return, not a panic.
macro_rules! outln {
    ($($argument:tt)*) => {
        std::io::Write::write_fmt(&mut std::io::stdout(), format_args!("{}\n", format_args!($($argument)*)))
    };
}

mod commands;
mod connect;
mod failure;
mod policy;
mod source;
mod table;
mod task;
mod trainer;

use std::process::ExitCode;

use clap::Parser;

/// Compile a reinforcement-learning policy, flash it to a microcontroller and run it in closed loop.
#[derive(Parser)]
#[command(name = "haltere", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    Cli::parse().command.run().map_or_else(|error| failure::report(&error), |()| ExitCode::SUCCESS)
}
