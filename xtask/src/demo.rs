//! The main job, through the same commands that a user types.

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

const FOLDER: &str = "runs/demo";

pub fn run(sh: &Shell) -> Result<()> {
    // A device of its own, so that the demo replaces no policy of the user's.
    sh.remove_path(format!("{FOLDER}-device"))?;
    let _home = sh.push_env("HALTERE_HOME", format!("{FOLDER}-device"));
    let step = |title: &str, arguments: String| -> Result<Value> {
        eprintln!("\n== {title}\n$ haltere {arguments}");
        let arguments = arguments.split(' ');
        let report = cmd!(sh, "target/release/haltere {arguments...} --json").quiet().read()?;
        Ok(serde_json::from_str(&report)?)
    };
    let (task, device, image) =
        ("--env Pendulum-v1", "--device qemu:m4", format!("{FOLDER}/policy.hlt"));

    let trained = step(
        "Train a pendulum controller",
        format!("train Pendulum-v1 --out {FOLDER} --overwrite"),
    )?;
    println!(
        "trained for {} steps in {:.1} s",
        trained["steps"],
        number(&trained, "train_seconds")?
    );

    step("Compile it", format!("compile {FOLDER}/policy.onnx -o {image}"))?;
    let cost = step("See what it costs", format!("inspect {image} --cpu m4"))?;
    println!(
        "{} bytes of flash, {} bytes of RAM, at most {} modelled cycles a step",
        cost["flash_bytes"], cost["ram_bytes"], cost["worst_case_cycles"]
    );

    let stored =
        step("Flash it into running Cortex-M4 firmware", format!("flash {image} {device}"))?;
    println!("the device holds policy {}", stored["id"].as_str().unwrap_or_default());

    let control = step("Close the loop through it", format!("run {task} {device} --episodes 20"))?;
    println!("mean return on the emulated device: {:.1}", number(&control, "mean_return")?);

    let recovery = step(
        "Lengthen the pendulum, and let the device learn",
        format!("learn {task} --env-set length=1.4 --steps 30000 --episodes 40 {device}"),
    )?;
    let (before, after) = (number(&recovery, "return_before")?, number(&recovery, "return_after")?);
    println!("mean return with the longer pendulum: {before:.1} before learning, {after:.1} after");
    Ok(())
}

fn number(report: &Value, key: &str) -> Result<f64> {
    report[key].as_f64().with_context(|| format!("the report has no {key}"))
}
