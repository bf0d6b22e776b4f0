//! The policy to imitate, as the image that a device would run.

use std::collections::BTreeMap;
use std::path::Path;

use haltere_api::{CompileOptions, Policy};
use haltere_backend::Runner;
use haltere_backend::cost::{Cost, Cpu, estimate};
use haltere_compiler::spec::{Each, Spec};
use haltere_runtime::Follow;
use haltere_sim::{Channel, Interface, Task};

use crate::Error;

/// Any policy that the compiler can import.
pub struct Teacher {
    pub(super) runner: Runner,
    /// What the compiler chose, such as a mapping that nobody stated.
    pub notes: Vec<String>,
}

impl Teacher {
    /// Reads an image, or compiles an ONNX file for `task`.
    pub fn open(path: &Path, options: &CompileOptions, task: &Task) -> Result<Self, Error> {
        let policy = Policy::open(path, options, Some(task))?;
        Ok(Self { runner: policy.runner(), notes: policy.notes().to_vec() })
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

    /// A spec of its constants, which firmware will look for in a student too.
    pub(super) fn constants(&self) -> Spec {
        let each =
            self.runner.image().constants().map(|(name, it)| (name.into(), Each::List(it.into())));
        let constants = Some(BTreeMap::from_iter(each)).filter(|all| !all.is_empty());
        Spec { constants, ..Default::default() }
    }

    /// What it costs on a Cortex-M4.
    pub fn cost(&self) -> Cost {
        estimate(self.runner.image(), Cpu::M4)
    }
}

/// The plant's channel, with the teacher's limits where those are tighter, and its safe value.
fn tighter((plant, own): (&Channel<'static>, Channel)) -> Channel<'static> {
    let Channel { low, high, safe, max_rate, .. } = own.within(plant);
    let follow =
        own.follow.map(|it| Follow { observation: it.observation.to_owned().leak(), ..it });
    Channel { low, high, safe, max_rate, follow, ..*plant }
}
