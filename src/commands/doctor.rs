//! `haltere doctor`: what works on this machine, and the fix for what does not.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};

use haltere_api::{DeviceName, Error, Result};
use haltere_boards::BOARDS;
use haltere_device::{emulator_command, serial_ports};

use crate::trainer;

/// Check the trainer, targets, emulators, Python and serial ports, and print the fix for each
#[derive(clap::Args)]
#[command(after_help = "Example:\n  haltere doctor")]
pub struct Args {}

pub fn run(_: Args) -> Result<()> {
    show("training (libtorch)", trainer::check().map(|program| program.display().to_string()))?;
    for device in DeviceName::simulated() {
        show(&device.to_string(), simulator(&device))?;
    }
    let with_templates = BOARDS.iter().filter(|board| board.template.is_some());
    for target in BTreeSet::from_iter(with_templates.map(|board| board.target)) {
        show("building firmware", rust_target(target))?;
    }
    let probe = version(Command::new("probe-rs"), "install probe-rs from probe.rs");
    show("first installation on a board", probe)?;
    show("gym: tasks (Python)", gymnasium())?;
    let ports = serial_ports();
    if ports.is_empty() {
        outln!("         no serial port is plugged in")?;
    }
    for (port, usable) in ports {
        let fix =
            "join the group that owns it, as in `sudo usermod -aG dialout $USER`, and log in again";
        let finding = usable.then(|| "you may use it".into());
        show(&format!("serial:{port}"), finding.ok_or_else(|| problem("you may not use it", fix)))?;
    }
    Ok(())
}

/// Prints what was found, or else what is wrong and its fix.
fn show(topic: &str, finding: Result<String>) -> Result<()> {
    Ok(match finding {
        Ok(found) => outln!("ok       {topic}: {found}"),
        Err(error) => {
            let fix = error.hint().map(|fix| format!("\n         fix: {fix}"));
            outln!("missing  {topic}: {error}{}", fix.unwrap_or_default())
        }
    }?)
}

fn problem(what: impl Into<String>, fix: impl Into<String>) -> Error {
    refusal!("{}", what.into()).with_hint(fix)
}

/// The first line that a command prints, if it runs and succeeds.
fn first_line(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok().filter(|it| it.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().into())
}

fn version(mut program: Command, fix: &str) -> Result<String> {
    first_line(program.arg("--version"))
        .ok_or_else(|| problem(format!("cannot run {}", program.get_program().display()), fix))
}

fn simulator(device: &DeviceName) -> Result<String> {
    let DeviceName::Emulated(board) = device else { return Ok("built in".into()) };
    haltere_api::firmware(board)?;
    let emulator = emulator_command(board);
    let fix = haltere_api::installing(&emulator.get_program().to_string_lossy());
    version(emulator, fix)
}

fn rust_target(target: &str) -> Result<String> {
    let add = format!("run `rustup target add {target}`");
    version(Command::new("rustc"), &format!("install Rust from rustup.rs, and {add}"))?;
    let folder =
        first_line(Command::new("rustc").args(["--print", "target-libdir", "--target", target]));
    let installed = folder.is_some_and(|folder| Path::new(&folder).is_dir());
    installed.then(|| target.into()).ok_or_else(|| problem(format!("Rust lacks {target}"), add))
}

fn gymnasium() -> Result<String> {
    let python = std::env::var_os("HALTERE_PYTHON").unwrap_or("python3".into());
    version(Command::new(&python), "install Python 3, or set HALTERE_PYTHON to one")?;
    let script = "import gymnasium; print('Gymnasium', gymnasium.__version__)";
    first_line(Command::new(&python).args(["-c", script])).ok_or_else(|| {
        let python = python.display();
        let fix = format!(
            "run `{python} -m pip install gymnasium`, or set HALTERE_PYTHON to a Python that has it"
        );
        problem(format!("{python} cannot import gymnasium"), fix)
    })
}
