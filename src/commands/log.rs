//! `haltere log`: the device's latest steps, as CSV.

use std::io::{BufWriter, Write};

use haltere_api::{LogSource, Result, Storage, table};

use crate::connect::DeviceArg;

/// Print the device's latest steps as CSV, oldest first
///
/// These are the steps of its control loop if it has run one, and otherwise its learner's ring.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  haltere log --device qemu:m4 > steps.csv")]
pub struct Args {
    #[command(flatten)]
    device: DeviceArg,
    /// Print the learner's ring even if the control loop has a record
    #[arg(long)]
    learner: bool,
}

pub fn run(args: Args) -> Result<()> {
    let source = if args.learner { LogSource::Learner } else { LogSource::Latest };
    let log = haltere_api::log(&mut args.device.open(Storage::Kept)?, source)?;
    let mut out = BufWriter::new(std::io::stdout().lock());
    table::write_header(&mut out, &log.columns)?;
    log.rows.iter().try_for_each(|row| table::write_row(&mut out, row))?;
    Ok(out.flush()?)
}
