//! `haltere status`: what a device holds and is doing.

use haltere_api::{Result, Robot, Status, Storage, describe_mode};
use serde_json::json;

use crate::connect::DeviceArg;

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

pub fn run(args: Args) -> Result<()> {
    let status = haltere_api::status(&mut args.device.open(Storage::Kept)?)?;
    if args.json {
        return Ok(outln!("{}", json(&status))?);
    }
    let Status { name, info, stored, can_roll_back, details, robot } = status;
    let reset_cause = details.and_then(|details| details.reset_cause);
    outln!("firmware      {}, with features: {}", name.escape_debug(), info.features)?;
    outln!("room          {} bytes in a slot, {} of RAM", info.slot_bytes, info.memory_bytes)?;
    match stored {
        None => outln!("policy        none"),
        Some(Ok((id, len))) => outln!("policy        {id:08x}, {len} bytes"),
        Some(Err(error)) => outln!("policy        unreadable: {error}"),
    }?;
    outln!("updates       {}", if info.updates { "on" } else { "off" })?;
    outln!("rollback      {}", if can_roll_back { "possible" } else { "no earlier policy" })?;
    reset_cause.map_or(Ok(()), |cause| outln!("last reset    {cause}"))?;
    robot.as_ref().map_or(Ok(()), print_robot)?;
    if details.is_some_and(|details| details.is_ramping) {
        outln!("ramp          under way, so the policy has yet to take over")?;
    }
    if details.is_some_and(|details| details.unsaved_learning) {
        outln!("learned state has changes that are not saved yet")?;
    }
    Ok(())
}

/// What `status --json` prints.
pub fn json(
    Status { name, info, stored, can_roll_back, details, robot }: &Status,
) -> serde_json::Value {
    let policy = stored.map(|stored| match stored {
        Ok((id, len)) => json!({ "id": format!("{id:08x}"), "flash_bytes": len }),
        Err(error) => json!({ "error": error.to_string() }),
    });
    json!({
        "name": name,
        "policy": policy,
        "can_roll_back": can_roll_back,
        "slot_bytes": info.slot_bytes,
        "memory_bytes": info.memory_bytes,
        "features": info.features.names().collect::<Vec<_>>(),
        "updates": info.updates,
        "control": robot.as_ref().map(|robot| robot.control),
        "reset_cause": details.and_then(|details| details.reset_cause),
        "ramping": details.is_some_and(|details| details.is_ramping),
    })
}

fn print_robot(robot: &Robot) -> Result<()> {
    let Robot { observations, actions, control } = robot;
    outln!("observations  {}", observations.join(", ").escape_debug())?;
    outln!("actions       {}", actions.join(", ").escape_debug())?;
    outln!("control       {}, every {} µs", describe_mode(control.mode), control.period_us)?;
    if let Some(fault) = control.fault {
        let channel = robot
            .faulty_channel()
            .map(|name| format!(" ({})", name.escape_debug()))
            .unwrap_or_default();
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
