//! `haltere doctor`: what works on this machine, and the fix for what does not.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, anyhow};
use haltere_device::{DeviceName, renode_command, serial_ports};

use crate::connect::{firmware, hints};
use crate::failure::{hint_for, hinted};
use crate::trainer;

/// Check the trainer, targets, emulators, Python and serial ports, and print the fix for each
#[derive(clap::Args)]
#[command(after_help = "Example:\n  haltere doctor")]
pub struct Args {}

pub fn run(_: Args) -> Result<()> {
    show("training (libtorch)", trainer::check().map(|program| program.display().to_string()))?;
    for device in DeviceName::SIMULATED {
        show(&device.to_string(), simulator(&device))?;
    }
    show("building firmware", rust_target("thumbv7em-none-eabihf"))?;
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
            let fix = hint_for(&error).map(|fix| format!("\n         fix: {fix}"));
            outln!("missing  {topic}: {error:#}{}", fix.unwrap_or_default())
        }
    }?)
}

fn problem(what: impl Into<String>, fix: impl Into<String>) -> anyhow::Error {
    hinted(anyhow!(what.into()), fix)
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
    if firmware(device)?.is_empty() {
        return Ok("built in".into());
    }
    let emulator = match device {
        DeviceName::Qemu(machine) => Command::new(machine.program()),
        _ => renode_command(),
    };
    let fix = hints::install(&emulator.get_program().to_string_lossy());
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
