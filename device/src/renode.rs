//! A chip's own firmware in Renode, with its UART on a pseudo-terminal.
//!
//! That firmware cannot know of a host file, so Renode writes the flash out when asked, and a
//! rename makes it current. A kill before then leaves the flash as the command found it.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use haltere_boards::Slots;

use crate::emulator::{Emulator, Folder};
use crate::home::FlashFile;
use crate::serial::Serial;
use crate::{DeviceName, Error, Wire};

/// Renode takes ten seconds to start on an idle machine.
const PATIENCE: Duration = Duration::from_secs(180);

pub(crate) struct Renode {
    serial: Serial,
    emulator: Emulator,
    flash: Option<FlashFile>,
    slots: Slots,
}

/// The command that starts Renode: from `cargo xtask setup`'s cache, or else from the PATH.
pub(crate) fn command() -> Command {
    let prefix = dirs::cache_dir().unwrap_or_default().join("haltere/renode");
    if !prefix.join("bin/renode").exists() {
        return Command::new("renode");
    }
    let mut command = Command::new(prefix.join("bin/renode"));
    command.env("DOTNET_ROOT", prefix.join("lib/dotnet")).env("CONDA_PREFIX", prefix);
    command.env("DOTNET_CLI_TELEMETRY_OPTOUT", "1").env("DOTNET_EnableDiagnostics", "0");
    command
}

impl Renode {
    /// Starts the firmware in `folder` on the chip that `platform` describes.
    pub fn start(
        folder: Folder,
        flash: Option<FlashFile>,
        slots: Slots,
        platform: &str,
        vector_table: u32,
        uart: &str,
    ) -> Result<Self, Error> {
        folder.write("chip.repl", platform)?;
        let mut script = format!(
            "mach create\n\
             machine LoadPlatformDescription $ORIGIN/chip.repl\n\
             logLevel 3\n\
             sysbus LoadELF $ORIGIN/firmware.elf\n\
             cpu VectorTableOffset {vector_table:#x}\n"
        );
        if flash.is_some() {
            script += &format!("sysbus LoadBinary $ORIGIN/flash {:#x}\n", slots.address);
        }
        script += &format!(
            "emulation CreateUartPtyTerminal \"link\" \"uart\" true\n\
             connector Connect {uart} link\n\
             start\n"
        );
        folder.write("start.resc", script)?;

        let (terminal, mut command) = (folder.path("uart"), command());
        command.args(["--disable-gui", "--console", "--plain", "--config", "config", "start.resc"]);
        // Renode's own litter then goes with the folder.
        command.env("TMPDIR", folder.path("")).stdin(Stdio::piped());
        let mut emulator = Emulator::start(command, folder, true)?;
        wait_for(&mut emulator, &terminal).map_err(Error::Lost)?;
        let serial = Serial::open(&terminal.to_string_lossy(), DeviceName::DEFAULT_BAUD)?;
        Ok(Self { serial, emulator, flash, slots })
    }
}

fn wait_for(emulator: &mut Emulator, file: &Path) -> io::Result<()> {
    let start = Instant::now();
    while !file.exists() {
        if emulator.child.try_wait()?.is_some() || start.elapsed() > PATIENCE {
            return Err(emulator.ended());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

impl Wire for Renode {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.serial.send(bytes).map_err(|_| self.emulator.ended())
    }

    fn receive(&mut self, buffer: &mut [u8], timeout: Duration) -> io::Result<usize> {
        self.serial.receive(buffer, timeout).map_err(|_| self.emulator.ended())
    }

    fn transit_time(&self, bytes: usize) -> Duration {
        Duration::from_millis(300) + self.serial.transit_time(bytes)
    }

    fn patience(&self) -> Duration {
        PATIENCE
    }

    fn save(&mut self) -> io::Result<()> {
        let Some(flash) = &self.flash else { return Ok(()) };
        let (saved, address, len) =
            (self.emulator.path("saved"), self.slots.address, self.slots.bytes());
        let script = format!(
            "import os, System; \
             System.IO.File.WriteAllBytes('saving', self.Machine.SystemBus.ReadBytes({address}, {len})); \
             os.rename('saving', 'saved')"
        );
        let console = self.emulator.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        writeln!(console, "python \"{script}\"")?;
        wait_for(&mut self.emulator, &saved)?;
        flash.replace(&saved)?;
        std::fs::remove_file(saved)
    }
}
