//! The `haltere` command: arguments and printing. The work is done by `haltere-api`.
//!
//! It is a library so that the Python package holds the same command, and reports in the same words.

#![warn(clippy::print_stdout, clippy::print_stderr, reason = "they panic on a closed pipe")]

#[macro_use]
extern crate haltere_api;
#[macro_use]
mod output;

mod commands;
mod connect;
mod failure;
mod installation;
mod policy;
mod task;
mod trainer;

use std::ffi::OsString;
use std::io::Write;

use clap::Parser;
pub use commands::learn::parse_learner;
pub use installation::Installation;

/// What commands print.
pub mod report {
    pub use crate::commands::inspect::{json as inspection_json, text as inspection_text};
    pub use crate::commands::learn::report::{json as learning_json, text as learning_text};
    pub use crate::commands::run::json as run_json;
    pub use crate::commands::status::json as status_json;
}

/// Compile a reinforcement-learning policy, flash it to a microcontroller and run it in closed loop.
#[derive(Parser)]
#[command(name = "haltere", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// Runs the command that `arguments` name after the program's own, and returns its exit status.
pub fn main(arguments: Vec<OsString>, installation: Installation) -> u8 {
    haltere_api::hide_caught_panics();
    installation.adopt();
    let result = Cli::parse_from(&arguments).command.run(&arguments);
    _ = std::io::stdout().flush();
    result.map_or_else(|error| failure::report(&error), |()| 0)
}
