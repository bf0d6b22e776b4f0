//! The policy to imitate, as the image that a device would run.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use haltere_backend::Runner;
use haltere_backend::cost::{Cost, Cpu, estimate};
use haltere_compiler::Options;
use haltere_runtime::format::MAGIC;
use haltere_sim::{Channel, Interface, Task};

use crate::Error;

/// More than the compiler can write, so that a wrong file is not read to its end.
const MAX_IMAGE_BYTES: u64 = 256 << 20;

/// Any policy that the compiler can import.
pub struct Teacher {
    pub(super) runner: Runner,
    /// What the compiler chose, such as a mapping that nobody stated.
    pub notes: Vec<String>,
}

impl Teacher {
    /// Reads an image, or compiles an ONNX file for `task`.
    pub fn open(path: &Path, options: &Options, task: &Task) -> Result<Self, Error> {
        let refusal = |cause: String, hint: &str| {
            Error::setting(format!("{}: {cause}", path.display()), hint)
        };
        let mut image = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_IMAGE_BYTES).read_to_end(&mut image))
            .map_err(Error::file("read", path))?;
        let mut notes = Vec::new();
        if !image.starts_with(&MAGIC[..]) {
            let options =
                Options { interface: Some(task.enforced()), keys: task.keys(), ..*options };
            let compiled = haltere_compiler::compile(path, &options)
                .map_err(|error| refusal(error.to_string(), error.hint()))?;
            (image, notes) = (compiled.image, compiled.notes);
        } else if options.spec.is_some() || options.output.is_some() || options.deterministic {
            return Err(refusal(
                "it is compiled already".into(),
                "leave out the compiler's options",
            ));
        }
        let again = "compile its ONNX file with this --env";
        let runner = Runner::new(&image).map_err(|error| refusal(error.to_string(), again))?;
        runner
            .image()
            .check_fits(&task.for_policy(runner.image())?.interface())
            .map_err(|error| refusal(error.to_string(), again))?;
        Ok(Self { runner, notes })
    }

    /// `task` within the teacher's own bounds, and with its safe action, rate limits and period.
    pub(super) fn limit(&self, task: &Task) -> Result<Task, Error> {
        let image = self.runner.image();
        let task = task.for_policy(image)?;
        let plant = task.enforced();
        // An interface lives as long as the program, which shrinks few policies.
        Ok(task.with_interface(Interface {
            observations: Vec::from_iter(
                plant.observations.iter().zip(image.observations()).map(tighter),
            )
            .leak(),
            actions: Vec::from_iter(plant.actions.iter().zip(image.actions()).map(tighter)).leak(),
            period_us: image.period_us().or(plant.period_us),
        }))
    }

    /// What it costs on a Cortex-M4.
    pub fn cost(&self) -> Cost {
        estimate(self.runner.image(), Cpu::M4)
    }
}

/// The plant's channel, with the teacher's limits where those are tighter, and its safe value.
fn tighter((plant, own): (&Channel<'static>, Channel)) -> Channel<'static> {
    let Channel { low, high, safe, max_rate, .. } = own.within(plant);
    Channel { low, high, safe, max_rate, ..*plant }
}
