//! The `--env`, `--env-set` and `--fault` options.

use haltere_api::{Result, Task};

/// The task that a command runs.
#[derive(clap::Args)]
pub struct TaskArgs {
    /// The task, such as Pendulum-v1, or gym:ID for one of Gymnasium's
    #[arg(long, value_name = "ENV")]
    env: String,
    /// Change a parameter of the task
    #[arg(long, value_name = "KEY=VALUE")]
    env_set: Vec<String>,
    /// Break an actuator or a sensor: gain, bias, delay, scale, offset or noise
    #[arg(long, value_name = "KIND[:CHANNEL]=VALUE[@STEP]")]
    fault: Vec<String>,
}

impl TaskArgs {
    /// The healthy task, which a policy is compiled for, and the one to run.
    pub fn open(&self) -> Result<(Task, Task)> {
        let healthy = open(&self.env, &self.env_set)?;
        Ok((healthy.clone(), healthy.with_faults(&self.fault)?))
    }
}

/// A task that a command can do without.
#[derive(clap::Args)]
pub struct OptionalTask {
    /// The task that supplies names, bounds and period, and that the policy is tried on
    #[arg(long, value_name = "ENV")]
    env: Option<String>,
    /// Change a parameter of the task
    #[arg(long, value_name = "KEY=VALUE", requires = "env")]
    env_set: Vec<String>,
}

impl OptionalTask {
    pub fn open(&self) -> Result<Option<Task>> {
        self.env.as_deref().map(|name| open(name, &self.env_set)).transpose()
    }
}

fn open(name: &str, settings: &[String]) -> Result<Task> {
    let task = Task::new(name, settings)?;
    if let Some(caveat) = task.caveat() {
        note!("{caveat}");
    }
    Ok(task)
}
