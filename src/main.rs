//! The `haltere` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    haltere::main(std::env::args_os().collect(), haltere::Installation::of_this_program()).into()
}
