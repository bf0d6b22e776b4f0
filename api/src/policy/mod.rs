//! A policy: an image, or an ONNX file that is compiled and checked.

mod box_bounds;
pub(crate) mod c_header;
mod calibration;
mod quantize;

use std::io::Read;
use std::path::Path;
use std::sync::OnceLock;

use haltere_backend::cost::{self, Cost, Cpu};
use haltere_backend::{Precision, Runner};
use haltere_compiler::{Compiled, Spec};
use haltere_runtime::format::MAGIC;
use haltere_runtime::{Channel, Image, Interface, Mismatch};
use haltere_sim::{Evaluation, Task};

pub use self::calibration::Calibration;
pub use self::quantize::Check;
use crate::watch::{Watch, note, progress};
use crate::{Context, Error, ErrorKind, OutputFile, Result};

/// More than the compiler can write, so that a wrong file is not read to its end.
const MOST_IMAGE_BYTES: u64 = 256 << 20;
/// The episodes of each closed-loop check.
const EPISODES: usize = 100;

/// How to compile an ONNX file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CompileOptions {
    /// What the exporter left out: names, normalisation, history, action mapping, period.
    pub spec: Option<Spec>,
    /// The graph output that holds the action, or several with commas between.
    pub output: Option<String>,
    /// Takes the most likely action of a graph that samples its action.
    pub deterministic: bool,
    /// The number format of dense layers, if not `f32`. It needs a task, or `calibrate`.
    pub precision: Option<Precision>,
    /// Observations to calibrate on, in place of the task's rollouts.
    pub calibrate: Option<Calibration>,
    /// The worst error to accept from quantization, as a share of the actions' deviation.
    pub tolerance: Option<f32>,
}

impl CompileOptions {
    /// Fails if any is set, since `image` is past changing.
    pub fn refuse_for(&self, image: &str) -> Result<()> {
        if *self == Self::default() {
            return Ok(());
        }
        Err(refusal!("{image} is compiled already, so options for the compiler cannot change it"))
            .hint("leave them out, or give the ONNX file as POLICY")
    }
}

/// A policy that has been verified or compiled.
pub struct Policy {
    runner: Runner,
    /// What the compiler made of it, if it was an ONNX file.
    pub(crate) compiled: Option<Compiled>,
    check: Option<Check>,
    notes: Vec<String>,
    /// The task that it was opened with, in its order, and how it did there once that is known.
    task: Option<(Task, OnceLock<Trial>)>,
}

/// How a policy did in closed loop on the host.
pub(crate) struct Trial {
    pub mean_return: f64,
    pub faults: Option<String>,
}

/// The policy at `path`, once it has passed every check: against tract, against `f32` if it is
/// quantized, and in closed loop if there is a task. Its progress counts two stages.
pub fn compile(
    path: impl AsRef<Path>,
    options: &CompileOptions,
    task: Option<&Task>,
    mut watch: impl Watch,
) -> Result<Policy> {
    progress(&mut watch, 0, 2)?;
    let policy = Policy::open(path, options, task)?;
    policy.notes().iter().for_each(|text| note(&mut watch, text));
    progress(&mut watch, 1, 2)?;
    policy.mean_return()?;
    progress(&mut watch, 2, 2)?;
    Ok(policy)
}

impl Policy {
    /// As [`compile`], but faults in closed loop are refused only when it is saved or flashed, so
    /// that it can be run to see them.
    pub fn open(
        path: impl AsRef<Path>,
        options: &CompileOptions,
        task: Option<&Task>,
    ) -> Result<Self> {
        let path = path.as_ref();
        let name = || path.display().to_string();
        let Some(image) = read_image(path)? else {
            return Self::compile_with(
                |it| of_file(path, haltere_compiler::compile(path, it)),
                options,
                task,
            );
        };
        options.refuse_for(&name())?;
        let mut policy = Self::from_image(&image).context(name)?;
        policy.task = untried(task.map(|task| fitted(policy.image(), task)).transpose()?);
        Ok(policy)
    }

    /// Verifies an image in memory.
    pub fn from_image(image: &[u8]) -> Result<Self> {
        let runner = Runner::new(image).hint("copy or compile the image again")?;
        Ok(Self { runner, compiled: None, check: None, notes: Vec::new(), task: None })
    }

    /// As [`open`](Self::open), for an ONNX file in memory.
    pub fn from_onnx(onnx: &[u8], options: &CompileOptions, task: Option<&Task>) -> Result<Self> {
        Self::compile_with(|it| Ok(haltere_compiler::compile_bytes(onnx, it)?), options, task)
    }

    fn compile_with(
        compiler: impl Fn(&haltere_compiler::Options) -> Result<Compiled>,
        options: &CompileOptions,
        task: Option<&Task>,
    ) -> Result<Self> {
        let compile = |interface: Option<Interface>| {
            let settings = haltere_compiler::Options {
                spec: options.spec.as_ref(),
                interface,
                keys: task.map_or(&[], Task::keys),
                output: options.output.as_deref(),
                deterministic: options.deterministic,
            };
            compiler(&settings)
        };
        let (compiled, range_notes) = match task {
            Some(task) => box_bounds::compile_within(task, |interface| compile(Some(interface)))?,
            None => (compile(None)?, Vec::new()),
        };
        let exact = Runner::new(&compiled.image)?;
        let task = task.map(|task| fitted(exact.image(), task)).transpose()?;
        let (runner, check) = quantize::at_precision(&compiled, exact, options, task.as_ref())?;
        let mut notes =
            [&compiled.notes[..], std::slice::from_ref(&compiled.check), &range_notes].concat();
        notes.extend(check.iter().flat_map(Check::notes));
        Ok(Self { runner, compiled: Some(compiled), check, notes, task: untried(task) })
    }

    /// Its image.
    pub fn image(&self) -> &Image<'_> {
        self.runner.image()
    }

    /// A copy that steps in this process, from a reset.
    pub fn runner(&self) -> Runner {
        Runner::new(self.image().bytes()).expect("it has loaded before")
    }

    /// Its flash, RAM and modelled cycles.
    pub fn cost(&self, cpu: Cpu) -> Cost {
        cost::estimate(self.image(), cpu)
    }

    /// What was chosen and checked just now, a line each.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// How it compares with `f32`, if it was quantized just now.
    pub fn check(&self) -> Option<&Check> {
        self.check.as_ref()
    }

    pub(crate) fn trial(&self) -> Result<Option<&Trial>> {
        let Some((task, trial)) = &self.task else { return Ok(None) };
        if trial.get().is_none() {
            let evaluation = evaluate(&mut self.runner(), task)?;
            let faults = evaluation.describe_faults(task);
            _ = trial.set(Trial { mean_return: evaluation.mean_return(), faults });
        }
        Ok(trial.get())
    }

    /// Its mean return on the task that it was opened with, by which a wrong mapping shows. Fails if
    /// the guard stops it there, as it would then stop a healthy robot.
    pub fn mean_return(&self) -> Result<Option<f64>> {
        let Some((trial, (task, _))) = self.trial()?.zip(self.task.as_ref()) else {
            return Ok(None);
        };
        let Some(faults) = &trial.faults else { return Ok(Some(trial.mean_return)) };
        Err(failure(format!("the policy faults on {}: {faults}", task.name()))).hint(
            "if the plant is healthy there, state a wider observation.low and observation.high in a --spec file; `haltere run` shows the return",
        )
    }

    /// Writes its image, or a C header of it if the name ends in `.h` or `.hpp`, once it has passed
    /// [`mean_return`](Self::mean_return).
    pub fn save(&self, file: OutputFile) -> Result<()> {
        self.mean_return()?;
        let path = file.path();
        match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "h" | "hpp" => {
                let name = path.file_stem().unwrap_or_default().to_string_lossy();
                file.write(c_header::header(self.image(), &name).as_bytes())
            }
            "c" | "cc" | "cpp" | "cxx" | "c++" | "ino" | "s" | "rs" | "py" => Err(refusal!(
                "{} is the name of source code, and an image is binary",
                path.display()
            ))
            .hint("end the name in .h for a C header to include, or in .hlt"),
            "onnx" | "data" | "toml" | "csv" => Err(file.is_an_input()),
            _ => file.write(self.image().bytes()),
        }
    }
}

fn untried(task: Option<Task>) -> Option<(Task, OnceLock<Trial>)> {
    task.map(|task| (task, OnceLock::new()))
}

/// `task` in the order that `image` reads it. Fails unless `image` reads what it provides, and
/// commands what it takes.
pub(crate) fn fitted(image: &Image, task: &Task) -> Result<Task> {
    let task = task.for_policy(image)?;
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
            "{name} provides {} and takes {}; compare `haltere inspect POLICY`, or state observation.names and action.names in a --spec",
            names(interface.observations),
            names(interface.actions)
        ),
    };
    let both = haltere_compiler::both_names(mismatch, image, &interface);
    Err(failure(format!("the policy does not fit {name}: {mismatch}{both}"))).hint(hint)
}

/// Reads a spec file.
pub fn read_spec(path: &Path) -> Result<Spec> {
    of_file(path, Spec::read(path))
}

/// Names the file in an error that does not.
fn of_file<T>(path: &Path, result: Result<T, haltere_compiler::Error>) -> Result<T> {
    match result {
        Err(error @ haltere_compiler::Error::Read { .. }) => Err(error.into()),
        result => result.context(|| path.display()),
    }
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
        .context(|| format!("cannot read {}", path.display()))
        .hint("give the path of an ONNX file or a policy image")
}

/// A check that the policy did not pass.
fn failure(message: String) -> Error {
    Error::new(ErrorKind::Policy, message)
}

fn evaluate(runner: &mut Runner, task: &Task) -> Result<Evaluation> {
    Ok(haltere_sim::evaluate(task, runner, EPISODES, 0)?)
}
