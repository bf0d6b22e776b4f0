//! What to try when a device fails or refuses.

use std::io::ErrorKind;

use haltere_agent::Refusal;
use haltere_agent::storage::StorageError;
use haltere_control::ArmError;
use haltere_device::Error;
use haltere_runtime::LoadError;

/// How to install an emulator.
pub fn install(program: &str) -> &'static str {
    match program {
        "qemu-system-arm" => "install QEMU: on Debian, `apt install qemu-system-arm`",
        "qemu-system-riscv32" => "install QEMU: on Debian, `apt install qemu-system-misc`",
        _ => "install Renode from renode.io, or run `cargo xtask setup renode` in a checkout",
    }
}

/// The way out of a device's error.
pub fn for_error(error: &Error) -> Option<&'static str> {
    Some(match error {
        Error::Refused(refusal) => return for_refusal(refusal),
        Error::NoAnswer(_) => {
            "check the port, the wiring and the speed (serial:PORT@BAUD), and that the board runs haltere's agent"
        }
        Error::Version(_) | Error::OldFirmware => {
            "rebuild the firmware with this version of haltere"
        }
        Error::Serial { .. } => "`haltere doctor` lists the ports, and whether you may use them",
        Error::PortInUse(_) => "wait for it to end; `haltere disarm` works meanwhile",
        Error::Driving => "stop it first with `haltere disarm`, or pass --while-armed",
        Error::OutOfMemory(_) => "raise the limit on memory, as with `ulimit -v`",
        Error::Emulator { program, source } if source.kind() == ErrorKind::NotFound => {
            install(program)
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

fn for_refusal(refusal: &Refusal) -> Option<&'static str> {
    Some(match refusal {
        Refusal::Restarted => {
            "run the command again; if it keeps restarting, check its power and watchdog"
        }
        Refusal::Armed | Refusal::NoTime => "stop it first with `haltere disarm`",
        Refusal::Unnamed => {
            "disarm it first, or compile the policy with --env or with names in its --spec"
        }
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
