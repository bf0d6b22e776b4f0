//! `haltere status`, `arm` and `disarm`: what a device is doing, and who drives its actuators.

use anyhow::{Context, Result, anyhow};
use haltere_agent::protocol::Control;
use haltere_control::{Fault, Mode};
use haltere_device::{Device, Error, Storage};
use serde_json::json;

use crate::connect::DeviceArg;
use crate::failure::Hint;

/// Show a device's policy, memory and control loop, with the timings that it has measured
#[derive(clap::Args)]
#[command(after_help = "Example:\n  haltere status --device serial:/dev/ttyUSB0")]
pub struct Args {
    #[command(flatten)]
    device: DeviceArg,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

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

fn describe(mode: Mode) -> &'static str {
    match mode {
        Mode::Disarmed => "disarmed",
        Mode::Armed => "armed",
        Mode::Shadow => "in shadow mode",
        Mode::Manual => "under its own controller",
    }
}

pub fn run(args: Args) -> Result<()> {
    let mut device = args.device.open(Storage::Kept)?;
    let info = *device.info();
    let status = device.status()?;
    let (name, stored, control) = (status.name.to_owned(), status.stored, status.control);
    let can_roll_back = status.can_roll_back;
    if args.json {
        let policy = stored.map(|stored| match stored {
            Ok((id, len)) => json!({ "id": format!("{id:08x}"), "flash_bytes": len }),
            Err(error) => json!({ "error": error.to_string() }),
        });
        let report = json!({
            "name": name,
            "policy": policy,
            "can_roll_back": can_roll_back,
            "slot_bytes": info.slot_bytes,
            "memory_bytes": info.memory_bytes,
            "features": info.features.names().collect::<Vec<_>>(),
            "updates": info.updates,
            "control": control,
        });
        return Ok(outln!("{report}")?);
    }
    outln!("firmware      {}, with features: {}", name.escape_debug(), info.features)?;
    outln!("room          {} bytes in a slot, {} of RAM", info.slot_bytes, info.memory_bytes)?;
    match stored {
        None => outln!("policy        none"),
        Some(Ok((id, len))) => outln!("policy        {id:08x}, {len} bytes"),
        Some(Err(error)) => outln!("policy        unreadable: {error}"),
    }?;
    outln!("updates       {}", if info.updates { "on" } else { "off" })?;
    outln!("rollback      {}", if can_roll_back { "possible" } else { "no earlier policy" })?;
    control.map_or(Ok(()), |control| print_control(&mut device, &control))
}

fn print_control(device: &mut Device, control: &Control) -> Result<()> {
    let (observations, actions) = device.channel_names()?;
    outln!("observations  {}", observations.join(", ").escape_debug())?;
    outln!("actions       {}", actions.join(", ").escape_debug())?;
    outln!("control       {}, every {} µs", describe(control.mode), control.period_us)?;
    if let Some(fault) = control.fault {
        let channel = match fault {
            Fault::NonFiniteObservation { index } | Fault::ObservationOutOfRange { index, .. } => {
                observations.get(index as usize)
            }
            Fault::NonFiniteAction { index } => actions.get(index as usize),
            _ => None,
        };
        let channel = channel.map(|name| format!(" ({})", name.escape_debug())).unwrap_or_default();
        outln!("fault         {fault}{channel}; `haltere log` shows the steps before it")?;
    }
    let counts = control.statistics;
    let (missed, faults, saturated) =
        (counts.missed_deadlines, counts.faults, counts.saturated_steps);
    outln!(
        "steps         {}: {missed} missed deadlines, {faults} faults, {saturated} saturated",
        counts.steps
    )?;
    outln!("jitter        {} µs at worst", counts.worst_jitter_us)?;
    if let Some(learner) = control.adaptation {
        let verdict = if learner.adopted { "better than" } else { "not shown to beat" };
        outln!("learning      {} steps; {verdict} the flashed policy", learner.steps)?;
    }
    if let Some(trouble) = control.learning_trouble {
        outln!("learned state not resumed or not saved: {trouble}")?;
    }
    if counts.worst_cycles > 0 {
        outln!(
            "cycles        {} in the last step, {} at worst",
            counts.last_cycles,
            counts.worst_cycles
        )?;
    }
    Ok(())
}
