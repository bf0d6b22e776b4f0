//! `haltere learn`: the device learns, from scratch or on top of a policy, on a simulated plant.

mod curve;
mod options;
mod practice;
pub mod remote;
mod report;
mod settings;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use haltere_agent::learning::Source;
use haltere_backend::Runner;
use haltere_device::{Device, Storage};
use haltere_learn::Saved;
use haltere_sim::{Task, evaluate};

use self::options::LearnerOptions;
use self::practice::Plan;
use self::remote::Remote;
use self::report::Report;
use crate::connect::{DeviceArg, within_firmware};
use crate::failure::{Hint, hinted};
use crate::output_file::OutputFile;
use crate::policy::{self, PolicyOptions};
use crate::task::{TaskArgs, simulated};

/// Learn on the device, from scratch or on top of a policy
///
/// The host simulates the plant, and no actuator moves. The stored policy is never changed.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  haltere learn policy.onnx --env Pendulum-v1 --env-set length=1.4 --steps 30000 --device qemu:m4
  haltere learn --env MountainCar-v0 --steps 100000 --plot curve.svg")]
pub struct Args {
    /// An image or an ONNX file to adapt [default: the policy on the device, if it fits the task]
    policy: Option<PathBuf>,
    #[command(flatten)]
    task: TaskArgs,
    /// How many steps to learn for
    #[arg(long, value_name = "N")]
    steps: u32,
    #[command(flatten)]
    device: DeviceArg,
    /// Chooses the episodes and the exploration
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Learn with no policy, even if the device has one
    #[arg(long, conflicts_with = "policy")]
    from_scratch: bool,
    /// Go on from the learned state that the device has saved, with its settings
    #[arg(long)]
    resume: bool,
    /// Save the learned state on real hardware too, in place of what is there
    #[arg(long, conflicts_with = "no_save")]
    save: bool,
    /// Leave a simulated device's saved learned state as it is
    #[arg(long)]
    no_save: bool,
    /// The episodes behind the returns before and after
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    episodes: u32,
    /// Evaluate without exploration once in this many steps [default: never, or 20 times if it
    /// may stop early]
    #[arg(long, value_name = "N")]
    eval_every: Option<u32>,
    /// Stop once the mean return without exploration reaches this
    #[arg(long, value_name = "RETURN", allow_hyphen_values = true)]
    stop_at: Option<f64>,
    /// Stop at the return at which the task counts as solved
    #[arg(long, conflicts_with = "stop_at")]
    stop_when_solved: bool,
    /// Write each episode's steps, return, discounted return and ε
    #[arg(long, value_name = "FILE.csv")]
    curve: Option<PathBuf>,
    /// Plot the learning curve
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    learner: LearnerOptions,
    #[command(flatten)]
    options: PolicyOptions,
}

pub fn run(args: Args) -> Result<()> {
    let task = args.task.open()?;
    let stop_at = args.stop_at(&task)?;
    let given = policy::load_if_given(args.policy.as_deref(), &args.options, Some(&task))?;
    let (mut device, is_kept) = args.open_device()?;
    let saved = args.resume.then(|| saved_state(&mut device)).transpose()?;
    let saved = saved.as_deref().map(Saved::parse).transpose().map_err(settings::explain)?;
    let from_scratch = args.from_scratch
        || (given.is_none() && saved.as_ref().is_some_and(|it| it.settings.adaptation.is_none()));
    let mut policy = select_policy(&mut device, given.map(|it| it.runner), from_scratch, &task)?;
    let task = policy.as_ref().map_or(Ok(task.clone()), |it| policy::fitted(it.image(), &task))?;
    let task = within_firmware(task, &mut device)?;
    let settings =
        settings::derive(&task, policy.as_mut(), saved.as_ref(), args.steps, &args.learner)?;
    let saves = is_kept && args.steps > 0 && args.wants_save(&device, policy.is_some())?;

    let scratch_len = policy.as_ref().map_or(0, |policy| policy.image().scratch_len());
    let (mut remote, learner_bytes) =
        Remote::start(device, policy, &settings, args.seed, args.resume)
            .with_context(|| format!("cannot learn on {}", args.device.device))?;
    // Before the long part, so that a wrong path costs nothing.
    let curve_file = args.curve.as_deref().map(OutputFile::open).transpose()?;
    let plot_file = args.plot.as_deref().map(OutputFile::open).transpose()?;
    let measure =
        |remote: &mut Remote| simulated(evaluate(&task, remote, args.episodes as usize, args.seed));
    let before = measure(&mut remote)?;
    let check_every = args.eval_every.or(stop_at.map(|_| args.steps / 20));
    let (steps, seed, discount) = (args.steps, args.seed, settings.discount);
    let practice =
        Plan { task: &task, steps, seed, discount, check_every, stop_at }.run(&mut remote)?;
    let after = if steps == 0 { before.clone() } else { measure(&mut remote)? };

    let save = if saves { save(&mut remote, args.resume) } else { Ok(()) };
    let report = Report {
        task: &task,
        device: args.device.device.to_string(),
        ram_bytes: learner_bytes as usize + size_of::<f32>() * scratch_len,
        status: remote.status()?,
        saved: saves && save.is_ok(),
        settings,
        before,
        after,
        practice,
    };
    // Each result is attempted, and a closed pipe hides no failure of the others.
    let printed = outln!("{}", if args.json { report.json().to_string() } else { report.text() });
    let episodes = &report.practice.episodes;
    let curve = curve_file.map_or(Ok(()), |file| file.write(&curve::csv(episodes)?));
    let plot = plot_file.map_or(Ok(()), |file| file.write(curve::svg(episodes)?.as_bytes()));
    save.hint("pass --no-save, or make the learner smaller with --cells or --ring")?;
    curve.and(plot).and(printed.map_err(Into::into))
}

impl Args {
    fn stop_at(&self, task: &Task) -> Result<Option<f64>> {
        let solved =
            || task.solved_at().with_context(|| format!("{} is never solved", task.name()));
        let solved = self.stop_when_solved.then(solved).transpose();
        Ok(solved.hint("give the return to stop at with --stop-at")?.or(self.stop_at))
    }

    /// The device, and whether it has the flash that is kept between commands.
    fn open_device(&self) -> Result<(Device, bool)> {
        let reads_flash = self.resume || (self.policy.is_none() && !self.from_scratch);
        if reads_flash || !self.no_save {
            match self.device.open(Storage::Kept) {
                Err(error) if !reads_flash && !self.save && is_in_use(&error) => {
                    note!("another command is using this device, so nothing will be saved");
                }
                opened => return Ok((opened?, true)),
            }
        }
        Ok((self.device.open(Storage::Temporary)?, false))
    }

    fn wants_save(&self, device: &Device, is_adapting: bool) -> Result<bool> {
        let simulated = device.info().simulated;
        if self.save && !simulated && is_adapting && self.learner.bound.is_empty() && !self.resume {
            let problem = anyhow!("a correction for real hardware needs a stated bound");
            return Err(hinted(problem, "pass the firmware's own with --bound"));
        }
        Ok(self.save || (simulated && !self.no_save))
    }
}

/// Saves the learned state, and says what that replaced unless it was `resumed` from it.
fn save(remote: &mut Remote, resumed: bool) -> Result<()> {
    let earlier =
        if resumed { None } else { remote::download(&mut remote.device, Source::Stored)? };
    remote.save()?;
    if let Some(earlier) = earlier.as_deref().and_then(|bytes| Saved::parse(bytes).ok()) {
        let task =
            if earlier.settings.task.is_empty() { "the robot" } else { &earlier.settings.task };
        note!(
            "this replaced the state learned in {} steps on {}; --no-save would have kept it",
            earlier.steps(),
            task.escape_debug()
        );
    }
    Ok(())
}

fn is_in_use(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(haltere_device::Error::InUse(_)))
}

fn saved_state(device: &mut Device) -> Result<Vec<u8>> {
    remote::download(device, Source::Stored)?
        .context("the device has no saved learned state")
        .hint("leave out --resume, or check --device and HALTERE_HOME")
}

/// Loads the policy to adapt on the device, and gives a copy of it. `None` means from scratch.
fn select_policy(
    device: &mut Device,
    given: Option<Runner>,
    from_scratch: bool,
    task: &Task,
) -> Result<Option<Runner>> {
    if let Some(policy) = given {
        device.select(Some(policy.image().bytes()))?;
        return Ok(Some(policy));
    }
    if !from_scratch && device.status()?.stored.is_some() {
        let policy = Runner::new(device.select(None)?.bytes())?;
        if policy::fitted(policy.image(), task).is_ok() {
            return Ok(Some(policy));
        }
        note!("the device's policy is for another task, so it learns from scratch");
    }
    device.unload()?;
    Ok(None)
}
