//! `haltere forget`: back to the flashed policy alone.

use haltere_api::{Result, Storage};

use crate::connect::DeviceArg;

/// Forget the learned state that a device has saved, so that it acts as its flashed policy
#[derive(clap::Args)]
#[command(after_help = "Example:\n  haltere forget --device qemu:m4")]
pub struct Args {
    #[command(flatten)]
    device: DeviceArg,
}

pub fn run(args: Args) -> Result<()> {
    haltere_api::forget(&mut args.device.open(Storage::Kept)?)?;
    Ok(outln!("{} has no learned state now", args.device.device)?)
}
