//! `haltere arm` and `disarm`: who drives a device's actuators.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use haltere_api::{Context, Mode, Result, Storage, describe_mode};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::connect::DeviceArg;
use crate::output::watch;

/// Let the stored policy drive the device's actuators
///
/// Ctrl-C leaves it disarmed. If the firmware disarms when the host is silent, this stays running.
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
    let (mode, name) = (if args.manual { Mode::Manual } else { mode }, &args.device.device);
    let mut device = args.device.open(Storage::Kept)?;
    let cancel = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, cancel.clone())?;
    }
    let mode = haltere_api::arm(&mut device, mode, &cancel, watch()).context(|| name)?;
    Ok(outln!("{name} is {}", describe_mode(mode))?)
}

pub fn disarm(args: DisarmArgs) -> Result<()> {
    let name = &args.device.device;
    haltere_api::disarm(name).context(|| name)?;
    Ok(outln!("{name} is disarmed")?)
}
