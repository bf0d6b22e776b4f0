//! `haltere flash`: store a policy on a device, or return to the last one.

use std::path::PathBuf;

use anyhow::{Context, Result};
use haltere_agent::Refusal;
use haltere_compiler::Compiled;
use haltere_device::{Error, Storage};
use haltere_runtime::{LoadError, Mapping};
use serde_json::json;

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
    if let Some((path, mut policy)) = args.policy.as_ref().zip(given) {
        let is_guessed = policy.compiled.as_ref().is_some_and(Compiled::is_mapping_guessed);
        if let Some(task) = task.filter(|_| is_guessed) {
            note!("mean return with that mapping: {:.1}", policy.mean_return(&task)?);
        }
        let (image, refused) =
            (policy.image(), || format!("cannot flash {} to {name}", path.display()));
        // The device would refuse it too, but only after the upload.
        if image.mapping() == Mapping::Raw {
            return Err(Error::Refused(LoadError::Raw.into())).with_context(refused);
        }
        device = args.device.open(Storage::Kept)?;
        device.flash(image.bytes()).with_context(refused)?;
        if !image.names_stated() && device.status()?.control.is_some() {
            note!("the policy states no names, so only its counts were checked, not its order");
        }
    } else {
        device = args.device.open(Storage::Kept)?;
        device.roll_back().with_context(|| format!("cannot roll {name} back"))?;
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
