//! Trains a policy on a plant of our own, compiles it, and tries the image that a device would run.
//!
//! Usage: rover FOLDER [KEY=VALUE]..., with the settings of `haltere train --set`.

mod plant;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;

use haltere_backend::Runner;
use haltere_sim::{BoxError, Task};
use haltere_train::{Run, Sources, Start};

const SETTINGS: [&str; 3] = ["algorithm=ppo", "steps=400_000", "hidden=32,32"];

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn run() -> Result<(), BoxError> {
    let mut arguments = std::env::args().skip(1);
    let folder = arguments.next().filter(|folder| !folder.starts_with('-'));
    let folder = PathBuf::from(folder.ok_or("usage: rover FOLDER [KEY=VALUE]...")?);
    let task = Task::from_plant("Rover", plant::Rover::new);

    // Each episode draws its own wheel, so that the policy survives the real one.
    let mut sources = Sources::set(SETTINGS.map(String::from).into_iter().chain(arguments));
    sources.env_set.push("left_gain=0.6..1.2".into());
    let mut run = Run::open(&task, &sources, &folder, Start::New)?;
    let summary = run.train(|_| ControlFlow::Continue(()))?;
    println!("trained for {} steps in {:.1} s", summary.steps, summary.train_seconds);

    let compiled = haltere_compiler::compile(summary.policy.as_ref(), &Default::default())?;
    std::fs::write(folder.join("policy.hlt"), &compiled.image)?;
    println!("wrote policy.onnx, policy.hlt and report.html in {}", folder.display());

    // The image gives the same bits on this computer as on a chip.
    let mut device = Runner::new(&compiled.image)?;
    let worn = task.with_settings(&["left_gain=0.6"])?;
    let rate = haltere_sim::evaluate(&worn, &mut device, 200, 7)?.success_rate();
    println!("success rate with a worn wheel: {}", rate.ok_or("the plant gives no verdict")?);
    Ok(())
}
