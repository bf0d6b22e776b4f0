//! `haltere forget`: back to the flashed policy alone.

use anyhow::Result;
use haltere_agent::learning::Request;
use haltere_agent::protocol;
use haltere_device::Storage;

use crate::connect::DeviceArg;

/// Forget the learned state that a device has saved, so that it acts as its flashed policy
#[derive(clap::Args)]
#[command(after_help = "Example:\n  haltere forget --device qemu:m4")]
pub struct Args {
    #[command(flatten)]
    device: DeviceArg,
}

pub fn run(args: Args) -> Result<()> {
    let mut device = args.device.open(Storage::Kept)?;
    device.call::<()>(&protocol::Request::Learn(Request::Forget))?;
    device.save()?;
    Ok(outln!("{} has no learned state now", args.device.device)?)
}
