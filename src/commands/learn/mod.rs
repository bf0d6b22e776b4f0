//! `haltere learn`: the device learns, from scratch or on top of a policy, on a simulated plant.

mod options;
pub mod report;

use std::path::PathBuf;

use haltere_api::learn::curve;
use haltere_api::{Context, Device, Error, LearnOptions, OutputFile, Result, Storage, Task};

use self::options::LearnerArgs;
pub use self::options::parse_learner;
use crate::connect::DeviceArg;
use crate::output::watch;
use crate::policy::PolicyOptions;
use crate::task::TaskArgs;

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
    learner: LearnerArgs,
    #[command(flatten)]
    options: PolicyOptions,
}

pub fn run(args: Args) -> Result<()> {
    let ((healthy, task), name) = (args.task.open()?, &args.device.device);
    let stop_at = args.stop_at(&task)?;
    let policy = args.options.load_if_given(args.policy.as_deref(), Some(&healthy))?;
    // Before the long part, so that a wrong path costs nothing.
    let curve_file = args.curve.as_deref().map(OutputFile::open).transpose()?;
    let plot_file = args.plot.as_deref().map(OutputFile::open).transpose()?;
    let (mut device, is_kept) = args.open_device()?;
    let Args { steps, seed, from_scratch, resume, episodes, eval_every, .. } = args;
    let save = if args.no_save || !is_kept { Some(false) } else { args.save.then_some(true) };
    let learner = args.learner.into();
    let options = LearnOptions {
        steps,
        seed,
        from_scratch,
        resume,
        save,
        episodes,
        eval_every,
        stop_at,
        learner,
    };
    let report = haltere_api::learn(&mut device, policy.as_ref(), &task, &options, watch())
        .context(|| format!("cannot learn on {name}"))?;

    // Each result is attempted, and a closed pipe hides no failure of the others.
    let text = if args.json {
        report::json(&report, name).to_string()
    } else {
        report::text(&report, name)
    };
    let (printed, episodes) = (outln!("{text}"), &report.training.episodes);
    let curve = curve_file.map_or(Ok(()), |file| file.write(&curve::csv(episodes)));
    let plot = plot_file.map_or(Ok(()), |file| file.write(curve::svg(episodes).as_bytes()));
    report.saved?;
    curve.and(plot).and(printed.map_err(Into::into))
}

impl Args {
    fn stop_at(&self, task: &Task) -> Result<Option<f64>> {
        let solved = || task.solved_at().ok_or_else(|| refusal!("{} is never solved", task.name()));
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
}

fn is_in_use(error: &Error) -> bool {
    matches!(error.cause(), Some(haltere_device::Error::InUse(_)))
}
