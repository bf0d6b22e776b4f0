//! The `haltere` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    let installation = haltere::Installation::of_this_program(env!("CARGO_MANIFEST_DIR"));
    haltere::main(std::env::args_os().collect(), installation).into()
}
