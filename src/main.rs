//! The `haltere` command: arguments and printing. The work is done by `haltere-api`.

#![warn(clippy::print_stdout, clippy::print_stderr, reason = "they panic on a closed pipe")]

#[macro_use]
extern crate haltere_api;
#[macro_use]
mod output;

mod commands;
mod connect;
mod failure;
mod policy;
mod source;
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
    haltere_api::hide_caught_panics();
    Cli::parse().command.run().map_or_else(|error| failure::report(&error), |()| ExitCode::SUCCESS)
}
