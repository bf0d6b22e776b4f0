//! A board of the table, in its emulator.

use std::process::Command;

use haltere_boards::{Board, Emulator};

use crate::emulator::Folder;
use crate::qemu::Qemu;
use crate::renode::{self, Renode};
use crate::{AnyWire, Device, DeviceName, Error, Storage};

/// The command that starts the board's emulator, with no arguments yet.
pub fn emulator_command(board: &Board) -> Command {
    match board.emulator {
        Emulator::Qemu { program, .. } => Command::new(program),
        Emulator::Renode { .. } => renode::command(),
    }
}

impl Device {
    /// `board` in its emulator, running `firmware`, an ELF file's bytes.
    pub fn emulated(
        board: &'static Board,
        firmware: &[u8],
        storage: &Storage,
    ) -> Result<Self, Error> {
        let flash = storage.open(&DeviceName::Emulated(board), board.slots.bytes().into())?;
        let folder = Folder::new(firmware)?;
        flash.iter().try_for_each(|flash| folder.link("flash", &flash.path))?;
        let wire: AnyWire = match board.emulator {
            Emulator::Qemu { arguments, .. } => {
                let mut command = emulator_command(board);
                command.args(arguments.split(' '));
                Box::new(Qemu::start(command, folder, flash, board.slots.address)?)
            }
            Emulator::Renode { platform, vector_table, uart } => {
                Box::new(Renode::start(folder, flash, board.slots, platform, vector_table, uart)?)
            }
        };
        Self::connect(wire)
    }
}
