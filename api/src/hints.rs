//! Each library's errors as ours: their kind, and the way out.

use haltere_agent::storage::StorageError;
use haltere_agent::{Refusal, learning};
use haltere_control::ArmError;
use haltere_runtime::LoadError;

use crate::{Error, ErrorKind};

/// Converts each of these errors as one of that kind, with the hint that the function gives.
macro_rules! conversions {
    ($($error:ty => $kind:ident, $hint:expr;)*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                let hint: fn(&$error) -> Option<&str> = $hint;
                let hint = hint(&error).map(String::from);
                Self::caused(ErrorKind::$kind, error, hint)
            }
        }
    )*};
}

conversions! {
    std::io::Error => File, |_| None;
    csv::Error => File, |_| None;
    LoadError => Policy, |_| None;
    haltere_backend::Error => Policy, |_| None;
    haltere_compiler::Error => Policy, |error| Some(error.hint());
    haltere_learn::Error => Input, for_learner;
}

impl From<haltere_device::Error> for Error {
    fn from(error: haltere_device::Error) -> Self {
        let is_stop = matches!(error, haltere_device::Error::Interrupted);
        let hint = for_device(&error).map(String::from);
        Self::caused(if is_stop { ErrorKind::Cancelled } else { ErrorKind::Device }, error, hint)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        haltere_device::Error::Refused(refusal).into()
    }
}

impl From<haltere_sim::Error> for Error {
    fn from(error: haltere_sim::Error) -> Self {
        let haltere_sim::Error::Controller(cause) = error else {
            let hint = error.hint();
            return Self::caused(ErrorKind::Task, error, hint);
        };
        // Unwrapped, so that it keeps its own kind and hint.
        match cause.downcast::<Self>().map_err(|other| other.downcast::<haltere_device::Error>()) {
            Ok(ours) => *ours,
            Err(Ok(of_device)) => (*of_device).into(),
            Err(Err(other)) => Self::caused(ErrorKind::Policy, other, None),
        }
    }
}

/// How to install an emulator.
pub fn installing(program: &str) -> &'static str {
    match program {
        "qemu-system-arm" => "install QEMU: on Debian, `apt install qemu-system-arm`",
        "qemu-system-riscv32" => "install QEMU: on Debian, `apt install qemu-system-misc`",
        _ => "install Renode from renode.io, or run `cargo xtask setup renode` in a checkout",
    }
}

/// The way out of a device's error.
fn for_device(error: &haltere_device::Error) -> Option<&'static str> {
    use haltere_device::Error;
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
        Error::Emulator { program, source } if source.kind() == std::io::ErrorKind::NotFound => {
            installing(program)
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
            "rebuild the firmware with this version of haltere, and with those features of haltere-runtime"
        }
        Refusal::Load(LoadError::Raw) => {
            "compile it with --env, or with a --spec that states the action's `mapping`"
        }
        Refusal::Load(_) => "compile the policy again",
        Refusal::Arm(ArmError::NoSafeAction { .. }) => {
            "state it with `with_safe` in the firmware, or `safe` in the policy's spec"
        }
        Refusal::Learning(learning::Refusal::Learner(error)) => return for_learner(error),
        Refusal::Arm(ArmError::Mismatch(_)) => {
            "compare `haltere status` with `haltere inspect POLICY`"
        }
        _ => return None,
    })
}

fn for_learner(error: &haltere_learn::Error) -> Option<&'static str> {
    use haltere_learn::Error;
    Some(match error {
        Error::MemoryTooSmall { .. } => {
            "lower --cells, --bins, --order or --ring, or use --device host"
        }
        Error::TooManyObservations { .. } => "adapt a policy, with --features hidden",
        Error::InvalidAction { .. } => "give --levels an odd number, and each action bounds",
        Error::InvalidBound { .. } => "give --bound a number in the action's unit",
        Error::InvalidFeatures => "check --bins, --tilings, --tiles, --cells and --order",
        Error::NoHiddenLayer => "give a POLICY that has one, or use --features tiles",
        Error::NotAFraction => "check --alpha, --epsilon, --gamma, --lambda and --pursuit",
        Error::NotPositive => "check --boltzmann, --vdbe and --bmc",
        Error::InvalidNStep => "check --n-step and --ring",
        Error::OnlineOnly => {
            "use --learner q with --replays, --n-step, --apply-every and --target-every"
        }
        Error::ActorSettings => "set its exploration with --boltzmann, or leave it out",
        Error::InvalidBaseline => "raise --baseline-every",
        Error::OtherPolicy | Error::OtherFeatures | Error::Corrupt => {
            "give what it was learned with, or leave out --resume to start again, which replaces it"
        }
        _ => return None,
    })
}
