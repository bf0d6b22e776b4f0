//! `haltere infer`: actions for a file of observations.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use haltere_api::table::{self, Rows};
use haltere_api::{Result, Storage};

use crate::connect::DeviceArg;
use crate::output::watch;
use crate::policy::PolicyOptions;

/// Print the policy's action for each row of observations, as CSV
///
/// Recurrent state is carried from row to row, until a line that says `reset`. Each row of a pipe is
/// answered as it comes. No actuator moves, and the device keeps its policy.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  haltere infer walk.hlt --observations log.csv --device qemu:m4"
)]
pub struct Args {
    /// An image, or an ONNX file
    policy: PathBuf,
    /// One row a step, or - for standard input. Named columns may come in any order
    #[arg(long, value_name = "FILE.csv")]
    observations: PathBuf,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    options: PolicyOptions,
}

pub fn run(args: Args) -> Result<()> {
    let policy = args.options.load(&args.policy, None)?;
    let mut rows = Rows::open(&args.observations, policy.image(), args.options.matching())?;
    let mut device = args.device.open(Storage::Temporary)?;

    let mut out = BufWriter::new(io::stdout().lock());
    table::write_header(&mut out, policy.image().actions().map(|channel| channel.name))?;
    let width = policy.image().actions().len();
    let print = |actions: &[f32]| {
        actions.chunks(width).try_for_each(|action| table::write_row(&mut out, action))?;
        out.flush()
    };
    let result = haltere_api::infer(&mut device, &policy, &mut rows, print, watch());
    out.flush()?;
    result
}
