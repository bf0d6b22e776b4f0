//! Reaching a device.

use haltere_boards::Board;
use haltere_device::{Device, DeviceName, Storage};
use haltere_sim::Task;

use crate::watch::note;
use crate::{Context, Error, ErrorKind, Result, Watch};

/// Each board that was built, by name, with its ELF file.
const FIRMWARE: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/firmware.rs"));

/// Starts a device, or opens its port, and waits until it answers.
pub fn connect(name: &DeviceName, storage: &Storage) -> Result<Device> {
    let opened = match name {
        DeviceName::Host => Device::host(storage),
        DeviceName::Emulated(board) => Device::emulated(board, firmware(board)?, storage),
        DeviceName::Serial { port, baud } => Device::serial(port, *baud),
    };
    opened.context(|| format!("cannot reach {name}"))
}

/// The ELF file that a board's emulator runs.
pub fn firmware(board: &Board) -> Result<&'static [u8]> {
    let Board { name, device, target, .. } = board;
    let built = FIRMWARE.iter().find(|(built, _)| built == name).map(|(_, elf)| *elf);
    let problem = || format!("this haltere was built without the firmware for {device}");
    built
        .ok_or_else(|| Error::new(ErrorKind::Device, problem()))
        .hint(format!("run `rustup target add {target}`, and build it again"))
}

/// `task` within the limits of the device's firmware, if that drives such a robot.
pub(crate) fn within_firmware(
    task: Task,
    device: &mut Device,
    watch: &mut impl Watch,
) -> Result<Task> {
    let Some(firmware) = device.interface()? else { return Ok(task) };
    let limited = firmware.with(|interface| task.on_firmware(&interface))?;
    if limited.is_some() {
        note(watch, "the guard has the firmware's limits too");
    }
    Ok(limited.unwrap_or(task))
}

/// Says so if a quantized policy met values that it was not calibrated for.
pub(crate) fn note_saturation(steps: u64, watch: &mut impl Watch) {
    if steps > 0 {
        note(
            watch,
            &format!("{steps} steps went beyond the range that the policy was calibrated for"),
        );
    }
}
