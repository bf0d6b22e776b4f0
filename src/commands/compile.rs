//! `haltere compile`: an ONNX file to a policy image.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use haltere_backend::cost::{self, Cpu};
use serde_json::json;

use crate::failure::{Hint, hinted};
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
    let task = args.task.open()?;
    let mut loaded = policy::open(&args.policy, &args.options, task.as_ref())?;
    loaded.print_notes();
    let mean_return = task.as_ref().map(|task| loaded.mean_return(task)).transpose()?;

    let image = loaded.runner.image();
    let written = match &*extension {
        "h" | "hpp" => {
            let name = args.out.file_stem().unwrap_or_default().to_string_lossy();
            write_whole(&args.out, c_array::header(image, &name).as_bytes())
        }
        _ => write_whole(&args.out, image.bytes()),
    };
    written
        .with_context(|| format!("cannot write {}", args.out.display()))
        .hint("give -o a file in a folder that exists and that you may write to")?;

    let cost = cost::estimate(image, Cpu::M4);
    let mut out = std::io::stdout().lock();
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
        return Ok(writeln!(out, "{report}")?);
    }
    writeln!(
        out,
        "wrote {}: {} bytes of flash, {} of RAM, at most {} modelled cycles a step on a Cortex-M4F",
        args.out.display(),
        cost.flash_bytes,
        cost.ram_bytes,
        cost.worst_case_cycles
    )?;
    if let Some((task, mean_return)) = task.zip(mean_return) {
        writeln!(out, "mean return on {}, in closed loop: {mean_return:.1}", task.name())?;
    }
    Ok(())
}

/// Replaces a file in one move, so that a failure leaves the old one.
fn write_whole(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    // A device or pipe such as /dev/stdout must be written to, never replaced.
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return std::fs::write(path, bytes);
    }
    let path = path.canonicalize().unwrap_or_else(|_| Path::new(".").join(path));
    let folder = path.parent().unwrap_or(&path);
    let mut file =
        tempfile::Builder::new().make_in(folder, |draft| std::fs::File::create_new(draft))?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
