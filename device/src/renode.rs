//! The STM32F4's own firmware in Renode, with its UART on a pseudo-terminal.
//!
//! That firmware cannot know of a host file, so Renode writes the flash out when asked, and a
//! rename makes it current. A kill before then leaves the flash as the command found it.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::emulator::{Emulator, Folder};
use crate::home::FlashFile;
use crate::serial::Serial;
use crate::{Device, DeviceName, Error, Storage, Wire};

/// The slots, as `firmware/boards/stm32f4` has them.
const FLASH_ADDRESS: u32 = 0x0804_0000;
const FLASH_LEN: u32 = 768 << 10;

/// Renode takes ten seconds to start on an idle machine.
const PATIENCE: Duration = Duration::from_secs(180);

struct Renode {
    serial: Serial,
    emulator: Emulator,
    flash: Option<FlashFile>,
}

/// The command that starts Renode: from `cargo xtask setup`'s cache, or else from the PATH.
pub fn renode_command() -> Command {
    let prefix = dirs::cache_dir().unwrap_or_default().join("haltere/renode");
    if !prefix.join("bin/renode").exists() {
        return Command::new("renode");
    }
    let mut command = Command::new(prefix.join("bin/renode"));
    command.env("DOTNET_ROOT", prefix.join("lib/dotnet")).env("CONDA_PREFIX", prefix);
    command.env("DOTNET_CLI_TELEMETRY_OPTOUT", "1").env("DOTNET_EnableDiagnostics", "0");
    command
}

impl Device {
    /// An STM32F405 in Renode, running `firmware`, an ELF file's bytes.
    pub fn renode(firmware: &[u8], storage: &Storage) -> Result<Self, Error> {
        let flash = storage.open(&DeviceName::Renode, FLASH_LEN.into())?;
        let folder = Folder::new(firmware)?;
        folder.write("chip.repl", include_str!("stm32f405.repl"))?;
        let mut script = String::from(
            "mach create\n\
             machine LoadPlatformDescription $ORIGIN/chip.repl\n\
             logLevel 3\n\
             sysbus LoadELF $ORIGIN/firmware.elf\n\
             cpu VectorTableOffset 0x08000000\n",
        );
        if let Some(flash) = &flash {
            folder.link("flash", &flash.path)?;
            script += &format!("sysbus LoadBinary $ORIGIN/flash {FLASH_ADDRESS:#x}\n");
        }
        script += "emulation CreateUartPtyTerminal \"link\" \"uart\" true\n\
                   connector Connect usart2 link\n\
                   start\n";
        folder.write("start.resc", script)?;

        let uart = folder.path("uart");
        let mut command = renode_command();
        command.args(["--disable-gui", "--console", "--plain", "--config", "config", "start.resc"]);
        // Renode's own litter then goes with the folder.
        command.env("TMPDIR", folder.path("")).stdin(Stdio::piped());
        let mut emulator = Emulator::start(command, folder, true)?;
        wait_for(&mut emulator, &uart).map_err(Error::Lost)?;
        let serial = Serial::open(&uart.to_string_lossy(), DeviceName::DEFAULT_BAUD)?;
        Self::connect(Renode { serial, emulator, flash })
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
        let saved = self.emulator.path("saved");
        let script = format!(
            "import os, System; \
             System.IO.File.WriteAllBytes('saving', self.Machine.SystemBus.ReadBytes({FLASH_ADDRESS}, {FLASH_LEN})); \
             os.rename('saving', 'saved')"
        );
        let console = self.emulator.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        writeln!(console, "python \"{script}\"")?;
        wait_for(&mut self.emulator, &saved)?;
        flash.replace(&saved)?;
        std::fs::remove_file(saved)
    }
}
