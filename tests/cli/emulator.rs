//! Running other programs, and firmware in QEMU.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let (printed, messages) =
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    assert!(output.status.success(), "{command:?}:\n{printed}{messages}");
    printed + &messages
}

pub fn qemu(elf: &Path) -> Command {
    let mut qemu = Command::new("qemu-system-arm");
    qemu.args([
        "-machine",
        "mps2-an386",
        "-display",
        "none",
        "-monitor",
        "none",
        "-semihosting",
        "-kernel",
    ]);
    qemu.arg(elf).stdin(Stdio::null());
    qemu
}

/// Firmware behind a pseudo-terminal, as a board is behind a serial adapter.
pub struct Board {
    emulator: Child,
    pub device: String,
    /// QEMU looks for a reader only once a second, so one stays.
    _terminal: std::fs::File,
}

impl Board {
    pub fn start(mut qemu: Command) -> Self {
        let mut emulator = qemu
            .args(["-serial", "pty"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let banner =
            BufReader::new(emulator.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let port = banner.split(' ').find(|word| word.starts_with("/dev/")).unwrap();
        Self {
            emulator,
            device: format!("serial:{port}"),
            _terminal: std::fs::File::open(port).unwrap(),
        }
    }

    pub fn with<'a>(&'a self, command: &[&'a str]) -> Vec<&'a str> {
        [command, &["--device", &self.device]].concat()
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        _ = self.emulator.kill();
        _ = self.emulator.wait();
    }
}
