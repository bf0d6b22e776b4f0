//! `haltere flash`: store a policy on a device, or return to the last one.

use std::path::PathBuf;

use anyhow::{Context, Result};
use haltere_agent::Refusal;
use haltere_compiler::Compiled;
use haltere_device::{Device, Error, Storage};
use haltere_runtime::{LoadError, Mapping};
use serde_json::json;

use super::arm::note_firmware_rate;
use crate::connect::DeviceArg;
use crate::policy::{self, PolicyOptions};
use crate::task::OptionalTask;

/// Store a policy on a device, without rebuilding its firmware
///
/// The device verifies and self-tests it before it replaces the old one, which stays for --rollback.
#[derive(clap::Args)]
#[command(
    mut_arg("device", |device| device.required(true).default_value(None)),
    after_help = "Examples:\n  haltere flash walk.hlt --device serial:/dev/ttyUSB0\n  \
                  haltere flash --rollback --device serial:/dev/ttyUSB0"
)]
pub struct Args {
    /// An image, or an ONNX file
    #[arg(required_unless_present = "rollback")]
    policy: Option<PathBuf>,
    /// Return to the policy that was stored before this one
    #[arg(long, conflicts_with = "policy")]
    rollback: bool,
    /// Let it take over a robot that is armed, between two steps. It must state its names
    #[arg(long)]
    while_armed: bool,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    task: OptionalTask,
    #[command(flatten)]
    options: PolicyOptions,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let name = &args.device.device;
    let task = args.task.open()?;
    let given = policy::load_if_given(args.policy.as_deref(), &args.options, task.as_ref())?;
    let mut device;
    let mut states_period = None;
    if let Some((path, mut policy)) = args.policy.as_ref().zip(given) {
        let is_guessed = policy.compiled.as_ref().is_some_and(Compiled::is_mapping_guessed);
        let task = task.filter(|_| policy.compiled.is_some());
        let mean_return = task.map(|task| policy.mean_return(&task)).transpose()?;
        if let Some(mean_return) = mean_return.filter(|_| is_guessed) {
            note!("mean return with that mapping: {mean_return:.1}");
        }
        let (image, refused) =
            (policy.image(), || format!("cannot flash {} to {name}", path.display()));
        // The device would refuse it too, but only after the upload.
        if image.mapping() == Mapping::Raw {
            return Err(Error::Refused(LoadError::Raw.into())).with_context(refused);
        }
        device = args.device.open(Storage::Kept)?;
        let flash = if args.while_armed { Device::flash_while_armed } else { Device::flash };
        flash(&mut device, image.bytes()).with_context(refused)?;
        if !image.names_stated() && device.status()?.control.is_some() {
            note!("the policy states no names, so only its counts were checked, not its order");
        }
        states_period = Some(image.period_us().is_some());
    } else {
        device = args.device.open(Storage::Kept)?;
        let roll = if args.while_armed { Device::roll_back_while_armed } else { Device::roll_back };
        roll(&mut device).with_context(|| format!("cannot roll {name} back"))?;
    }
    if let Some(control) = device.status()?.control {
        let details = device.details()?;
        let states_period = states_period.or(details.map(|it| it.policy_period_us.is_some()));
        match details.map_or(Some(control.period_us), |it| it.firmware_period_us) {
            _ if states_period != Some(false) => {}
            Some(period_us) => note_firmware_rate(period_us),
            None => {
                note!("neither the policy nor the firmware states a period, so it cannot be armed")
            }
        }
    }

    let slot_bytes = device.info().slot_bytes;
    let status = device.status()?;
    let (id, len) = status.stored.ok_or(Refusal::NoPolicy)??;
    if args.json {
        let report = json!({
            "device": name.to_string(),
            "id": format!("{id:08x}"),
            "flash_bytes": len,
            "slot_bytes": slot_bytes,
            "can_roll_back": status.can_roll_back,
        });
        outln!("{report}")?;
    } else {
        outln!("{name} now holds policy {id:08x}: {len} bytes of the {slot_bytes} in a slot")?;
    }
    Ok(())
}
