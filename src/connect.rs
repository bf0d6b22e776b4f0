//! The `--device` option: reaching a device, and what to try when that fails.

use std::io::ErrorKind;

use anyhow::{Context, Result, anyhow};
use haltere_agent::Refusal;
use haltere_agent::storage::StorageError;
use haltere_control::ArmError;
use haltere_device::{Device, DeviceName, Error, Machine, Qemu, Storage};
use haltere_runtime::LoadError;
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
        let opened = match &self.device {
            DeviceName::Host => Device::host(&storage),
            DeviceName::Qemu(machine) => {
                Qemu::start(*machine, self.firmware()?, &storage, &[]).and_then(Device::connect)
            }
            DeviceName::Renode => Device::renode(self.firmware()?, &storage),
            DeviceName::Serial { port, baud } => Device::serial(port, *baud),
        };
        let mut device = opened.with_context(|| format!("cannot reach {}", self.device))?;
        device.on_progress(transfer_bar());
        Ok(device)
    }

    fn firmware(&self) -> Result<&'static [u8]> {
        let (elf, target) = firmware(&self.device).unwrap_or_default();
        if elf.is_empty() {
            let error = anyhow!("this haltere was built without the firmware for {}", self.device);
            return Err(hinted(
                error,
                format!("run `rustup target add {target}`, and build it again"),
            ));
        }
        Ok(elf)
    }
}

/// An emulated device's embedded firmware, empty if it was not built, and its Rust target.
pub fn firmware(device: &DeviceName) -> Option<(&'static [u8], &'static str)> {
    macro_rules! elf {
        ($board:literal) => {
            include_bytes!(concat!(env!("OUT_DIR"), "/", $board, ".elf"))
        };
    }
    match device {
        DeviceName::Qemu(Machine::M4) => Some((elf!("qemu-m4"), "thumbv7em-none-eabihf")),
        DeviceName::Qemu(Machine::M0) => Some((elf!("qemu-m0"), "thumbv6m-none-eabi")),
        DeviceName::Qemu(Machine::Rv32) => Some((elf!("qemu-rv32"), "riscv32imc-unknown-none-elf")),
        DeviceName::Renode => Some((elf!("stm32f4"), "thumbv7em-none-eabihf")),
        DeviceName::Host | DeviceName::Serial { .. } => None,
    }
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

/// How to install an emulator.
pub fn install_hint(program: &str) -> &'static str {
    match program {
        "qemu-system-arm" => "install QEMU: on Debian, `apt install qemu-system-arm`",
        "qemu-system-riscv32" => "install QEMU: on Debian, `apt install qemu-system-misc`",
        _ => "install Renode from renode.io, or run `cargo xtask setup renode` in a checkout",
    }
}

/// The way out of a device's error.
pub fn hint(error: &Error) -> Option<&'static str> {
    Some(match error {
        Error::Refused(refusal) => return refusal_hint(refusal),
        Error::NoAnswer(_) => {
            "check the port, the wiring and the speed (serial:PORT@BAUD), and that the board runs haltere's agent"
        }
        Error::Version(_) => "rebuild the firmware with this version of haltere",
        Error::Serial { .. } => "`haltere doctor` lists the ports, and whether you may use them",
        Error::Emulator { program, source } if source.kind() == ErrorKind::NotFound => {
            install_hint(program)
        }
        Error::Lost(_) => "try again; the device holds either its old policy or the new one, whole",
        Error::InUse(_) => {
            "wait for it to end, or set HALTERE_HOME to another folder for a second device"
        }
        Error::File { .. } => "set HALTERE_HOME to a folder that you can write to",
        Error::RowTooLong { .. } => "give the firmware a larger link buffer, or use --device host",
        _ => return None,
    })
}

fn refusal_hint(refusal: &Refusal) -> Option<&'static str> {
    Some(match refusal {
        Refusal::Restarted => {
            "run the command again; if it keeps restarting, check its power and watchdog"
        }
        Refusal::Armed | Refusal::NoTime => "stop it first with `haltere disarm`",
        Refusal::UpdatesOff => {
            "set `updates` in the firmware's `Config`, and install that with a probe"
        }
        Refusal::RemoteArmingOff => {
            "arm it from its firmware, or set `remote_arming` in its `Config`"
        }
        Refusal::NoRobot => {
            "`haltere new` starts firmware that has them; `haltere run` simulates a plant"
        }
        Refusal::NoPolicy => "store one with `haltere flash POLICY`, or name a POLICY here",
        Refusal::TooLittleMemory { .. } => {
            "use a narrower network, or give the agent more memory in the firmware"
        }
        Refusal::Storage(StorageError::TooLarge { .. }) => {
            "compile with --precision i16 or i8; `haltere inspect` shows what each takes"
        }
        Refusal::Storage(StorageError::NoErasedRoom) => {
            "disarm it if it is armed, then store the policy with `haltere flash`"
        }
        Refusal::Load(LoadError::MissingFeatures { .. }) => {
            "turn those features of haltere-runtime on in the firmware"
        }
        Refusal::Load(LoadError::Raw) => {
            "compile it with --env, or with a --spec that states the action's `mapping`"
        }
        Refusal::Load(_) => "compile the policy again",
        Refusal::Arm(ArmError::NoSafeAction { .. }) => {
            "state it with `with_safe` in the firmware, or `safe` in the policy's spec"
        }
        Refusal::Arm(ArmError::Mismatch(_)) => {
            "compare `haltere status` with `haltere inspect POLICY`"
        }
        _ => return None,
    })
}
