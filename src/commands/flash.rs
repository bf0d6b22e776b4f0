//! `haltere flash`: store a policy on a device, or return to the last one.

use std::path::PathBuf;

use anyhow::{Context, Result};
use haltere_agent::Refusal;
use haltere_backend::ImageBuffer;
use haltere_device::{Error, Storage};
use haltere_runtime::{Image, LoadError, Mapping};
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
    let mut device;
    if let Some(path) = &args.policy {
        let bytes = policy::load_and_try(path, &args.options, args.task.open()?.as_ref())?;
        let refused = || format!("cannot flash {} to {name}", path.display());
        // The device would refuse it too, but only after the upload.
        let copy = ImageBuffer::new(&bytes);
        let image = Image::verify(copy.bytes())?;
        if image.mapping() == Mapping::Raw {
            return Err(Error::Refused(LoadError::Raw.into())).with_context(refused);
        }
        device = args.device.open(Storage::Kept)?;
        device.flash(&bytes).with_context(refused)?;
        if !image.names_stated() && device.status()?.control.is_some() {
            eprintln!(
                "note: the policy states no names, so only its counts were checked, not its order"
            );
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
