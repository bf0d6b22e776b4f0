//! `haltere arm` and `disarm`: who drives a device's actuators.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use haltere_control::Mode;
use haltere_device::{DeviceName, Error, Storage, disarm_serial};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::connect::DeviceArg;
use crate::failure::Hint;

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
    let details = device.details()?;
    let cancel = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, cancel.clone())?;
    }
    explain(device.arm(mode, &cancel), name, mode)?;
    let period_us = device.status().ok().and_then(|it| it.control).map(|it| it.period_us);
    if let Some(period_us) = period_us.filter(|_| mode != Mode::Manual) {
        match details.map(|details| details.policy_period_us) {
            Some(None) => note_firmware_rate(period_us),
            Some(Some(_)) => {}
            None => note!("it runs {}", rate(period_us)),
        }
    }
    let timeout_us = details.and_then(|it| it.host_timeout_us).filter(|_| mode == Mode::Armed);
    let Some(timeout) = timeout_us.map(|us| Duration::from_micros(us.into())) else {
        explain(device.heed(&cancel), name, mode)?;
        return Ok(outln!("{name} is {}", describe(mode))?);
    };
    outln!("{name} is armed for as long as this runs: it disarms after {timeout:?} of silence")?;
    match device.keep_armed(timeout, &cancel) {
        Ok(()) if device.status()?.control.is_some_and(|it| it.fault.is_some()) => {
            Err(anyhow!("{name} had a fault, and is disarmed")).hint("`haltere status` names it")
        }
        Ok(()) | Err(Error::Cancelled) => Ok(outln!("{name} is no longer armed")?),
        lost => explain(lost, name, Mode::Disarmed),
    }
}

pub fn disarm(args: DisarmArgs) -> Result<()> {
    let name = &args.device.device;
    let result = match name {
        DeviceName::Serial { port, baud } => disarm_serial(port, *baud),
        _ => args.device.open(Storage::Kept)?.set_mode(Mode::Disarmed),
    };
    explain(result, name, Mode::Disarmed)?;
    Ok(outln!("{name} is disarmed")?)
}

fn explain(result: Result<(), Error>, name: &DeviceName, mode: Mode) -> Result<()> {
    let state = describe(mode);
    match result {
        Ok(()) => Ok(()),
        Err(error @ (Error::Refused(_) | Error::Cancelled)) => {
            Err(error).context(format!("{name} cannot be {state}"))
        }
        // The request may have arrived, and only its reply been lost.
        Err(error) => Err(anyhow!("{name} may or may not be {state}: {:#}", anyhow!(error)))
            .hint("treat it as armed until `haltere status` says otherwise"),
    }
}

fn rate(period_us: u32) -> String {
    format!("every {period_us} µs, at {} Hz", (1e8 / f64::from(period_us)).round() / 100.0)
}

/// Says at what rate a policy that states none runs.
pub fn note_firmware_rate(period_us: u32) {
    note!("the policy states no period, so it runs at the firmware's rate: {}", rate(period_us));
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
