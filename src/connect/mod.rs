//! The `--device` option: reaching a device.

pub mod hints;

use anyhow::{Context, Result, anyhow};
use haltere_device::{Device, DeviceName, Machine, Qemu, Storage};
use haltere_sim::Task;
use indicatif::{ProgressBar, ProgressStyle};

use crate::failure::hinted;

#[derive(clap::Args)]
pub struct DeviceArg {
    /// host, qemu:m4, qemu:m0, qemu:rv32, renode:stm32f4 or serial:PORT[@BAUD]
    #[arg(long, default_value = "host")]
    pub device: DeviceName,
}

impl DeviceArg {
    /// Starts the device, or opens its port, and waits until it answers.
    pub fn open(&self, storage: Storage) -> Result<Device> {
        let firmware = firmware(&self.device)?;
        let opened = match &self.device {
            DeviceName::Host => Device::host(&storage),
            DeviceName::Qemu(machine) => {
                Qemu::start(*machine, firmware, &storage).and_then(Device::connect)
            }
            DeviceName::Renode => Device::renode(firmware, &storage),
            DeviceName::Serial { port, baud } => Device::serial(port, *baud),
        };
        let mut device = opened.with_context(|| format!("cannot reach {}", self.device))?;
        device.on_progress(transfer_bar());
        Ok(device)
    }
}

/// The firmware that an emulator runs for `device`. Empty for one that is not emulated.
pub fn firmware(device: &DeviceName) -> Result<&'static [u8]> {
    macro_rules! elf {
        ($board:literal) => {
            include_bytes!(concat!(env!("OUT_DIR"), "/", $board, ".elf"))
        };
    }
    let (elf, target): (&[u8], _) = match device {
        DeviceName::Qemu(Machine::M4) => (elf!("qemu-m4"), "thumbv7em-none-eabihf"),
        DeviceName::Qemu(Machine::M0) => (elf!("qemu-m0"), "thumbv6m-none-eabi"),
        DeviceName::Qemu(Machine::Rv32) => (elf!("qemu-rv32"), "riscv32imc-unknown-none-elf"),
        DeviceName::Renode => (elf!("stm32f4"), "thumbv7em-none-eabihf"),
        DeviceName::Host | DeviceName::Serial { .. } => return Ok(&[]),
    };
    if elf.is_empty() {
        let error = anyhow!("this haltere was built without the firmware for {device}");
        return Err(hinted(error, format!("run `rustup target add {target}`, and build it again")));
    }
    Ok(elf)
}

/// Shows a bar for an image that takes many messages.
fn transfer_bar() -> impl FnMut(usize, usize) {
    let mut bar = None;
    move |done, total| {
        if done >= total {
            bar.take().inspect(ProgressBar::finish_and_clear);
            return;
        }
        let style = || ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}");
        let new = || {
            ProgressBar::new(total as u64)
                .with_style(style().unwrap_or(ProgressStyle::default_bar()))
        };
        bar.get_or_insert_with(new).set_position(done as u64);
    }
}

/// `task` within the limits of the device's firmware, if that drives such a robot.
pub fn within_firmware(task: Task, device: &mut Device) -> Result<Task> {
    let Some(firmware) = device.interface()? else { return Ok(task) };
    let limited = firmware.with(|interface| task.on_firmware(&interface))?;
    limited.as_ref().inspect(|_| note!("the guard has the firmware's limits too"));
    Ok(limited.unwrap_or(task))
}

/// Says so if a quantised policy met values that it was not calibrated for.
pub fn note_saturation(device: &Device) {
    let steps = device.saturated_steps();
    if steps > 0 {
        note!("{steps} steps went beyond the range that the policy was calibrated for");
    }
}
