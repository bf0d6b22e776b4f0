//! `haltere completions`: a script that lets a shell complete commands and options.

use std::io::Write;

use clap::builder::PossibleValuesParser;
use clap::{Arg, CommandFactory};
use clap_complete::Shell;
use haltere_api::{DeviceName, Result, Task};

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
    let mut commands = crate::Cli::command().mut_subcommands(|it| it.mut_args(with_suggestions));
    clap_complete::generate(args.shell, &mut commands, "haltere", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

/// These arguments have parsers of their own, which cannot list their usual values.
fn with_suggestions(argument: Arg) -> Arg {
    let values: Vec<&'static str> = match argument.get_id().as_str() {
        "env" => Task::names().collect(),
        "device" => DeviceName::simulated().map(|name| &*name.to_string().leak()).collect(),
        "precision" => vec!["f32", "i16", "i8"],
        _ => return argument,
    };
    argument.value_parser(PossibleValuesParser::new(values))
}
