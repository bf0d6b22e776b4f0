//! `haltere flash`: store a policy on a device, or return to the last one.

use std::path::PathBuf;

use haltere_api::{Context, FlashOptions, Result, Storage, Stored};
use serde_json::json;

use crate::connect::DeviceArg;
use crate::output::watch;
use crate::policy::PolicyOptions;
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
    let (name, options) = (&args.device.device, FlashOptions { while_armed: args.while_armed });
    let policy = args.options.load_if_given(args.policy.as_deref(), args.task.open()?.as_ref())?;
    let device = &mut args.device.open(Storage::Kept)?;
    let Stored { id, flash_bytes: len, slot_bytes, can_roll_back } = match args.policy.zip(policy) {
        Some((path, policy)) => haltere_api::flash(device, &policy, options, watch())
            .context(|| format!("cannot flash {} to {name}", path.display())),
        None => haltere_api::roll_back(device, options, watch())
            .context(|| format!("cannot roll {name} back")),
    }?;
    if args.json {
        let report = json!({
            "device": name.to_string(),
            "id": format!("{id:08x}"),
            "flash_bytes": len,
            "slot_bytes": slot_bytes,
            "can_roll_back": can_roll_back,
        });
        outln!("{report}")?;
    } else {
        outln!("{name} now holds policy {id:08x}: {len} bytes of the {slot_bytes} in a slot")?;
    }
    Ok(())
}
