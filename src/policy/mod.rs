//! The `POLICY` argument: an image, or an ONNX file that is compiled on the spot.

mod box_bounds;
pub mod c_array;
mod calibration;
mod quantise;

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use haltere_backend::{Precision, Runner};
use haltere_compiler::{Compiled, Spec};
use haltere_runtime::format::MAGIC;
use haltere_runtime::{Channel, Image, Interface, Mismatch};
use haltere_sim::{Evaluation, Task};

pub use self::quantise::{Check, precision_name};
use crate::failure::{Hint, hinted};
use crate::task::simulated;

/// More than the compiler can write, so that a wrong file is not read to its end.
const MOST_IMAGE_BYTES: u64 = 256 << 20;
const EPISODES: usize = 100;

/// How to compile an ONNX file.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Compiling an ONNX file")]
pub struct PolicyOptions {
    /// What the exporter left out: names, normalisation, history, action mapping, period
    #[arg(long, value_name = "FILE.toml")]
    spec: Option<PathBuf>,
    /// The graph output that holds the action, or several with commas between
    #[arg(long, value_name = "NAME")]
    output: Option<String>,
    /// Take the most likely action of a graph that samples its action
    #[arg(long)]
    deterministic: bool,
    /// The number format of dense layers; i16 and i8 need --env or --calibrate [default: f32]
    #[arg(long, value_name = "f32|i16|i8", value_parser = quantise::parse_precision)]
    precision: Option<Precision>,
    /// Observations to calibrate i16 or i8 on, in place of rollouts of --env
    #[arg(long, value_name = "OBSERVATIONS.csv")]
    calibrate: Option<PathBuf>,
    /// The worst error to accept from quantisation, as a share of the output's RMS
    /// [default: 0.05 for i16, 0.1 for i8]
    #[arg(long, value_name = "SHARE", value_parser = quantise::parse_tolerance)]
    tolerance: Option<f32>,
}

impl PolicyOptions {
    /// Fails if any is set, since `image` is past changing.
    fn refuse_for(&self, image: &str) -> Result<()> {
        if *self == Self::default() {
            return Ok(());
        }
        let problem =
            anyhow!("{image} is compiled already, so options for the compiler cannot change it");
        Err(hinted(problem, "leave them out, or give the ONNX file as POLICY"))
    }
}

/// A policy that has been verified or compiled.
pub struct Loaded {
    pub runner: Runner,
    /// What the compiler made of it, if it was an ONNX file.
    pub compiled: Option<Compiled>,
    /// How it compares with `f32`, if it was quantised just now.
    pub check: Option<Check>,
    /// What became of a Gymnasium task's bounds.
    range_notes: Vec<String>,
}

/// The policy that `path` stands for, which fits `task`. What the compiler chose goes to standard
/// error.
pub fn load(path: &Path, options: &PolicyOptions, task: Option<&Task>) -> Result<Loaded> {
    let loaded = open(path, options, task)?;
    loaded.print_notes();
    Ok(loaded)
}

/// Like [`load`], for a command that takes the device's own policy if it is given none.
pub fn load_if_given(
    path: Option<&Path>,
    options: &PolicyOptions,
    task: Option<&Task>,
) -> Result<Option<Loaded>> {
    if path.is_none() {
        options.refuse_for("the policy on the device")?;
    }
    path.map(|path| load(path, options, task)).transpose()
}

/// Like [`load`], but prints nothing.
pub fn open(path: &Path, options: &PolicyOptions, task: Option<&Task>) -> Result<Loaded> {
    if let Some(image) = read_image(path)? {
        let name = path.display().to_string();
        options.refuse_for(&name)?;
        let runner = Runner::new(&image).context(name).hint("copy or compile the image again")?;
        task.map(|task| fitted(runner.image(), task)).transpose()?;
        return Ok(Loaded { runner, compiled: None, check: None, range_notes: Vec::new() });
    }
    let spec =
        options.spec.as_deref().map(|path| Spec::read(path).map_err(|error| refusal(error, path)));
    let spec = spec.transpose()?;
    let compile = |interface: Option<Interface>| {
        let settings = haltere_compiler::Options {
            spec: spec.as_ref(),
            interface,
            keys: task.map_or(&[], Task::keys),
            output: options.output.as_deref(),
            deterministic: options.deterministic,
        };
        haltere_compiler::compile(path, &settings).map_err(|error| refusal(error, path))
    };
    let (mut compiled, mut range_notes) = (compile(task.map(Task::interface))?, Vec::new());
    if let Some(task) = task.filter(|task| task.interface() != task.enforced()) {
        let open = compile(Some(task.enforced()))?;
        if open.image != compiled.image {
            let (mut open, bounded) = (Runner::new(&open.image)?, Runner::new(&compiled.image)?);
            let observations;
            (observations, range_notes) = box_bounds::those_kept(task, &mut open, &bounded)?;
            if observations != task.interface().observations {
                compiled =
                    compile(Some(Interface { observations: &observations, ..task.interface() }))?;
            }
        }
    }
    let task = task.map(|task| fitted(Runner::new(&compiled.image)?.image(), task)).transpose()?;
    let (runner, check) = quantise::at_precision(&compiled, options, task.as_ref())?;
    Ok(Loaded { runner, compiled: Some(compiled), check, range_notes })
}

/// `task` in the order that `image` reads it. Fails unless `image` reads what it provides, and
/// commands what it takes.
pub fn fitted(image: &Image, task: &Task) -> Result<Task> {
    let task = simulated(task.for_policy(image))?;
    let (name, interface) = (task.name(), task.interface());
    let Err(mismatch) = image.check_fits(&interface) else { return Ok(task) };
    let names =
        |channels: &[Channel]| channels.iter().map(|it| it.name).collect::<Vec<_>>().join(", ");
    let hint = match mismatch {
        Mismatch::Raw => {
            "compile the ONNX file with this --env, or with a --spec that states action.mapping"
                .into()
        }
        _ => format!(
            "{name} provides {} and takes {}; compare `haltere inspect POLICY`",
            names(interface.observations),
            names(interface.actions)
        ),
    };
    Err(hinted(anyhow!(mismatch).context(format!("the policy does not fit {name}")), hint))
}

/// The file's bytes, unless it is no image.
fn read_image(path: &Path) -> Result<Option<Vec<u8>>> {
    let read = || -> std::io::Result<_> {
        let (mut file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
        file.by_ref().take(MAGIC.len() as u64).read_to_end(&mut bytes)?;
        if bytes != MAGIC && path.extension().is_none_or(|extension| extension != "hlt") {
            return Ok(None);
        }
        file.take(MOST_IMAGE_BYTES).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    };
    read()
        .with_context(|| format!("cannot read {}", path.display()))
        .hint("give the path of an ONNX file or a policy image")
}

fn refusal(error: haltere_compiler::Error, path: &Path) -> anyhow::Error {
    let hint = error.hint().to_owned();
    match error {
        haltere_compiler::Error::Read { .. } => hinted(error, hint),
        _ => hinted(anyhow!(error).context(path.display().to_string()), hint),
    }
}

impl Loaded {
    pub fn image(&self) -> &Image<'_> {
        self.runner.image()
    }

    /// Tells the user what the compiler chose and checked.
    fn print_notes(&self) {
        let compiled =
            self.compiled.iter().flat_map(|it| it.notes.iter().chain([&it.proof]).cloned());
        let checked = self.check.iter().flat_map(Check::notes);
        for note in compiled.chain(self.range_notes.iter().cloned()).chain(checked) {
            note!("{note}");
        }
    }

    /// The mean return in closed loop on the host, by which a wrong mapping shows. Fails if the
    /// guard stops the policy there, as it would then stop a healthy robot.
    pub fn mean_return(&mut self, task: &Task) -> Result<f64> {
        let task = &fitted(self.image(), task)?;
        let evaluation = evaluate(&mut self.runner, task)?;
        let Some(faults) = evaluation.describe_faults(task) else {
            return Ok(evaluation.mean_return());
        };
        Err(hinted(
            anyhow!("the policy faults on {}: {faults}", task.name()),
            "if the plant is healthy there, state a wider observation.low and observation.high in a --spec file; `haltere run` shows the return",
        ))
    }
}

fn evaluate(runner: &mut Runner, task: &Task) -> Result<Evaluation> {
    simulated(haltere_sim::evaluate(task, runner, EPISODES, 0))
}
