//! `haltere compile`: an ONNX file to a policy image.

use std::path::PathBuf;

use haltere_api::{Cpu, OutputFile, Result};
use serde_json::json;

use crate::policy::PolicyOptions;
use crate::task::OptionalTask;

/// Compile an ONNX policy into an image, and check that the two act alike
#[derive(clap::Args)]
#[command(after_help = "Examples:
  haltere compile policy.onnx --env Pendulum-v1 -o policy.hlt
  haltere compile walk.onnx --spec walk.toml --precision i16 --calibrate log.csv -o walk.hlt
  haltere compile walk.onnx --spec walk.toml -o walk.h")]
pub struct Args {
    /// An ONNX file, or an image that is to be written as a C header
    policy: PathBuf,
    /// Where to write the image; a name that ends in .h gets a C array with named indices
    #[arg(short, long, value_name = "FILE.hlt")]
    out: PathBuf,
    #[command(flatten)]
    task: OptionalTask,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: PolicyOptions,
}

pub fn run(args: Args) -> Result<()> {
    let file = OutputFile::open(&args.out)?.apart_from(&args.policy)?;
    let task = args.task.open()?;
    let policy = args.options.load(&args.policy, task.as_ref())?;
    policy.save(file)?;

    let (image, mean_return, cost) = (policy.image(), policy.mean_return()?, policy.cost(Cpu::M4));
    if args.json {
        let report = json!({
            "image": args.out.to_string_lossy(),
            "mapping": image.mapping(),
            "flash_bytes": cost.flash_bytes,
            "ram_bytes": cost.ram_bytes,
            "worst_case_cycles": cost.worst_case_cycles,
            "mean_return": mean_return,
            "quantisation": policy.check(),
        });
        return Ok(outln!("{report}")?);
    }
    outln!(
        "wrote {}: {} bytes of flash, {} of RAM, at most {} modelled cycles a step on a Cortex-M4F",
        args.out.display(),
        cost.flash_bytes,
        cost.ram_bytes,
        cost.worst_case_cycles
    )?;
    if let Some((task, mean_return)) = task.zip(mean_return) {
        outln!("mean return on {}, in closed loop: {mean_return:.1}", task.name())?;
    }
    Ok(())
}
