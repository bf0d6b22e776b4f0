//! `haltere infer`: actions for a file of observations.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use haltere_device::{Device, Error, Storage};
use haltere_runtime::Image;

use crate::connect::{DeviceArg, note_saturation};
use crate::policy::{self, PolicyOptions};
use crate::table::{self, Rows};

/// The numbers read before the device is asked, which bounds memory.
const BATCH_LEN: usize = 1 << 14;

/// Print the policy's action for each row of observations, as CSV
///
/// Recurrent state is carried from row to row. No actuator moves, and the device keeps its policy.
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
    let policy = policy::load(&args.policy, &args.options, None)?;
    let image = policy.image();
    let mut rows = Rows::open(&args.observations, image)?;
    let mut device = args.device.open(Storage::Temporary)?;
    device.select(Some(image.bytes()))?;

    let mut out = BufWriter::new(io::stdout().lock());
    table::write_header(&mut out, image.actions().map(|channel| channel.name))?;
    let result = stream(&mut rows, &mut device, image, &mut out);
    out.flush()?;
    note_saturation(&device);
    result
}

/// Prints the action of every row before the first bad one, and none after.
fn stream(rows: &mut Rows, device: &mut Device, image: &Image, out: &mut impl Write) -> Result<()> {
    let (inputs, outputs) = (image.observations().len(), image.actions().len());
    let batch_len = (BATCH_LEN / inputs.max(outputs)).max(1) * inputs;
    let (mut observations, mut actions) = (Vec::new(), Vec::new());
    let mut done = 0;
    loop {
        observations.clear();
        actions.clear();
        let more = fill(rows, &mut observations, batch_len);
        let stepped = device.step(&observations, &mut actions);
        actions.chunks(outputs).try_for_each(|action| table::write_row(out, action))?;
        stepped.map_err(|error| match error {
            Error::Fault { row, fault } => {
                anyhow!("row {} gives no action: {fault}", done + row + 1)
            }
            other => other.into(),
        })?;
        if !more? {
            return Ok(());
        }
        done += observations.len() / inputs;
    }
}

/// Reads rows up to `len` numbers, and says whether more may follow.
fn fill(rows: &mut Rows, observations: &mut Vec<f32>, len: usize) -> Result<bool> {
    while observations.len() < len {
        let Some(row) = rows.next_row()? else { return Ok(false) };
        observations.extend(row);
    }
    Ok(true)
}
