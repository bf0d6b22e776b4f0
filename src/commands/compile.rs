//! `haltere compile`: an ONNX file to a policy image.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use haltere_backend::cost::{self, Cpu};
use serde_json::json;

use crate::failure::hinted;
use crate::output_file::OutputFile;
use crate::policy::{self, PolicyOptions, c_array};
use crate::task::OptionalTask;

/// Compile an ONNX policy into an image, and prove that the two act alike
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
    let extension = args.out.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_the_policy = args
        .out
        .canonicalize()
        .is_ok_and(|out| args.policy.canonicalize().is_ok_and(|it| it == out));
    if is_the_policy || ["onnx", "data", "toml", "csv"].contains(&&*extension) {
        let problem = anyhow!(
            "{} is the name of an input, which an image must not replace",
            args.out.display()
        );
        return Err(hinted(problem, "give -o a name that ends in .hlt, or in .h for a C header"));
    }
    let file = OutputFile::open(&args.out)?;
    let task = args.task.open()?;
    let mut loaded = policy::load(&args.policy, &args.options, task.as_ref())?;
    let mean_return = task.as_ref().map(|task| loaded.mean_return(task)).transpose()?;

    let image = loaded.image();
    match &*extension {
        "h" | "hpp" => {
            let name = args.out.file_stem().unwrap_or_default().to_string_lossy();
            file.write(c_array::header(image, &name).as_bytes())?;
        }
        _ => file.write(image.bytes())?,
    }

    let cost = cost::estimate(image, Cpu::M4);
    if args.json {
        let report = json!({
            "image": args.out.to_string_lossy(),
            "mapping": image.mapping(),
            "flash_bytes": cost.flash_bytes,
            "ram_bytes": cost.ram_bytes,
            "worst_case_cycles": cost.worst_case_cycles,
            "mean_return": mean_return,
            "quantisation": loaded.check,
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
