//! `haltere arm` and `disarm`: who drives a device's actuators.

use anyhow::{Context, Result, anyhow};
use haltere_control::Mode;
use haltere_device::{Error, Storage};

use crate::connect::DeviceArg;
use crate::failure::Hint;

/// Let the stored policy drive the device's actuators
#[derive(clap::Args)]
#[command(mut_arg("device", |device| device.required(true).default_value(None)))]
#[command(after_help = "Example:\n  haltere arm --device serial:/dev/ttyUSB0")]
pub struct ArmArgs {
    #[command(flatten)]
    device: DeviceArg,
    /// Only run and record the policy, while the firmware's own controller drives
    #[arg(long)]
    shadow: bool,
    /// Stop the policy, and leave the firmware's own controller driving
    #[arg(long, conflicts_with = "shadow")]
    manual: bool,
}

/// Command the safe action until the device is armed again
#[derive(clap::Args)]
#[command(mut_arg("device", |device| device.required(true).default_value(None)))]
#[command(after_help = "Example:\n  haltere disarm --device serial:/dev/ttyUSB0")]
pub struct DisarmArgs {
    #[command(flatten)]
    device: DeviceArg,
}

pub fn arm(args: ArmArgs) -> Result<()> {
    let mode = if args.shadow { Mode::Shadow } else { Mode::Armed };
    set_mode(&args.device, if args.manual { Mode::Manual } else { mode })
}

pub fn disarm(args: DisarmArgs) -> Result<()> {
    set_mode(&args.device, Mode::Disarmed)
}

fn set_mode(device: &DeviceArg, mode: Mode) -> Result<()> {
    let (name, state) = (&device.device, describe(mode));
    match device.open(Storage::Kept)?.set_mode(mode) {
        Ok(()) => Ok(outln!("{name} is {state}")?),
        Err(error @ Error::Refused(_)) => Err(error).context(format!("{name} cannot be {state}")),
        // The request may have arrived, and only its reply been lost.
        Err(error) => Err(anyhow!("{name} may or may not be {state}: {error}"))
            .hint("treat it as armed until `haltere status` says otherwise"),
    }
}

/// The words that follow "the device is".
pub fn describe(mode: Mode) -> &'static str {
    match mode {
        Mode::Disarmed => "disarmed",
        Mode::Armed => "armed",
        Mode::Shadow => "in shadow mode",
        Mode::Manual => "under its own controller",
    }
}
