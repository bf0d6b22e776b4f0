//! `haltere doctor`: what works on this machine, and the fix for what does not.

use std::process::{Command, Stdio};

use anyhow::Result;
use haltere_device::{DeviceName, renode_command, serial_ports};

use crate::connect::{firmware, install_hint};
use crate::trainer;

/// Check the trainer, targets, emulators, Python and serial ports, and print the fix for each
#[derive(clap::Args)]
#[command(after_help = "Example:\n  haltere doctor")]
pub struct Args {}

/// What was found, or else the fix.
type Finding = Result<String, String>;

pub fn run(_: Args) -> Result<()> {
    let show = |topic: &str, finding: Finding| match finding {
        Ok(found) => outln!("ok       {topic}: {found}"),
        Err(fix) => outln!("missing  {topic}\n         fix: {fix}"),
    };
    show("training (libtorch)", training())?;
    for device in DeviceName::SIMULATED {
        show(&device.to_string(), simulator(&device))?;
    }
    show("building firmware", rust_target("thumbv7em-none-eabihf"))?;
    let probe = first_line(Command::new("probe-rs").arg("--version"));
    show("first installation on a board", probe.ok_or("install probe-rs from probe.rs".into()))?;
    show("gym: tasks", gymnasium())?;
    let ports = serial_ports();
    if ports.is_empty() {
        outln!("         no serial port is plugged in")?;
    }
    for (port, usable) in ports {
        let fix =
            "join the group that owns it, as in `sudo usermod -aG dialout $USER`, and log in again";
        show(&format!("serial:{port}"), usable.then(|| "you may use it".into()).ok_or(fix.into()))?;
    }
    Ok(())
}

/// The first line that a command prints, if it runs and succeeds.
fn first_line(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok().filter(|it| it.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().into())
}

/// The trainer cannot even print its help unless libtorch loads.
fn training() -> Finding {
    let starts = |mut command: Command| {
        first_line(command.arg("--help")).map(|_| command.get_program().display().to_string())
    };
    trainer::command().ok().and_then(starts).ok_or(trainer::INSTALL.into())
}

fn simulator(device: &DeviceName) -> Finding {
    let Some((elf, target)) = firmware(device) else { return Ok("built in".into()) };
    if elf.is_empty() {
        return Err(format!("run `rustup target add {target}`, and build haltere again"));
    }
    let mut emulator = match device {
        DeviceName::Qemu(machine) => Command::new(machine.program()),
        _ => renode_command(),
    };
    let fix = install_hint(&emulator.get_program().to_string_lossy());
    first_line(emulator.arg("--version")).ok_or(fix.into())
}

fn rust_target(target: &str) -> Finding {
    let folder =
        first_line(Command::new("rustc").args(["--print", "target-libdir", "--target", target]));
    let installed = folder.is_some_and(|folder| std::path::Path::new(&folder).is_dir());
    installed.then(|| target.into()).ok_or(format!("run `rustup target add {target}`"))
}

fn gymnasium() -> Finding {
    let python = std::env::var_os("HALTERE_PYTHON").unwrap_or("python3".into());
    let script = "import gymnasium; print('Gymnasium', gymnasium.__version__)";
    let fix = format!("run `{} -m pip install gymnasium`", python.display());
    first_line(Command::new(python).args(["-c", script])).ok_or(fix)
}
