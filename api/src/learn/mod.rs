//! Learning on a device, from scratch or on top of a policy, on a simulated plant.

pub mod curve;
mod options;
pub(crate) mod remote;
mod settings;
mod training;

use haltere_agent::learning::{Request, Source};
use haltere_agent::protocol;
use haltere_backend::Runner;
use haltere_device::Device;
use haltere_learn::Saved;
pub use haltere_learn::{Exploration, Schedule, Settings, Status};
use haltere_sim::{Evaluation, FaultClock, Task, evaluate};

pub use self::options::{Features, Learner, LearnerOptions};
use self::remote::Remote;
use self::training::Plan;
pub use self::training::{Episode, Training};
use crate::connect::within_firmware;
use crate::policy::fitted;
use crate::run::check_episodes;
use crate::watch::note;
use crate::{Context, Error, Policy, Result, Watch};

/// What to learn, and for how long.
#[derive(Clone, Debug)]
pub struct LearnOptions {
    /// How many steps to learn for. With none, it only evaluates.
    pub steps: u32,
    /// Chooses the episodes and the exploration.
    pub seed: u64,
    /// Whether to learn with no policy, even if the device has one.
    pub from_scratch: bool,
    /// Whether to go on from the learned state that the device has saved, with its settings.
    pub resume: bool,
    /// Whether to save the learned state on the device. By default, only a simulated one does.
    pub save: Option<bool>,
    /// The episodes behind the returns before and after. The default is 100.
    pub episodes: u32,
    /// The steps between evaluations without exploration. By default there are none, or 20 in all
    /// if it may stop early.
    pub eval_every: Option<u32>,
    /// The mean return without exploration at which to stop.
    pub stop_at: Option<f64>,
    /// Changes to the settings that are derived from the task.
    pub learner: LearnerOptions,
}

impl LearnOptions {
    /// The defaults, for this many steps.
    pub fn new(steps: u32) -> Self {
        Self {
            steps,
            seed: 0,
            from_scratch: false,
            resume: false,
            save: None,
            episodes: 100,
            eval_every: None,
            stop_at: None,
            learner: LearnerOptions::default(),
        }
    }
}

/// How learning went.
#[derive(Debug)]
pub struct LearnReport {
    /// The task as the guard had it, for [`Evaluation::describe_faults`].
    pub task: Task,
    /// What the learner was built from.
    pub settings: Settings,
    /// Of the learner and the policy's scratch together.
    pub ram_bytes: usize,
    /// Without exploration, before learning.
    pub before: Evaluation,
    /// The same episodes after it.
    pub after: Evaluation,
    /// The episodes of learning.
    pub training: Training,
    /// The learner's own account.
    pub status: Status,
    /// Whether the learned state was saved. A failure to save loses none of the rest.
    pub saved: Result<bool, Error>,
}

/// Has the device adapt `policy`, or else its own if that fits the task, or else learn from scratch.
///
/// No actuator moves, and the stored policy is never changed.
pub fn learn(
    device: &mut Device,
    policy: Option<&Policy>,
    task: &Task,
    options: &LearnOptions,
    mut watch: impl Watch,
) -> Result<LearnReport> {
    let LearnOptions { steps, seed, resume, stop_at, .. } = *options;
    check_episodes(options.episodes)?;
    if options.from_scratch && policy.is_some() {
        return Err(refusal!("learning from scratch takes no policy"))
            .hint("leave one of the two out");
    }
    let saved = resume.then(|| saved_state(device)).transpose()?;
    let saved = saved.as_deref().map(Saved::parse).transpose()?;
    let from_scratch =
        options.from_scratch || saved.as_ref().is_some_and(|it| it.settings.adaptation.is_none());
    let mut policy = select_policy(device, policy, from_scratch, task, &mut watch)?;
    let task = policy.as_ref().map_or(Ok(task.clone()), |it| fitted(it.image(), task))?;
    let task = within_firmware(task, device, &mut watch)?;
    let settings =
        settings::derive(&task, policy.as_mut(), saved.as_ref(), steps, &options.learner)?;
    let simulated = device.info().simulated;
    let saves = steps > 0 && options.save.unwrap_or(simulated);
    if saves && !simulated && policy.is_some() && options.learner.bound.is_empty() && !resume {
        return Err(refusal!("a correction for real hardware needs a stated bound"))
            .hint("pass the firmware's own with --bound");
    }

    let scratch_len = policy.as_ref().map_or(0, |policy| policy.image().scratch_len());
    let (mut remote, learner_bytes) = Remote::start(device, policy, &settings, seed, resume)?;
    let at_the_end = task.with_fault_clock(FaultClock::StoppedAt(steps));
    let measure =
        |remote: &mut Remote| evaluate(&at_the_end, remote, options.episodes as usize, seed);
    let before = measure(&mut remote)?;
    let check_every = options.eval_every.or(stop_at.map(|_| steps / 20));
    let plan = Plan { task: &task, steps, seed, discount: settings.discount, check_every, stop_at };
    let training = plan.run(&mut remote, &mut watch)?;
    let after = if steps == 0 { before.clone() } else { measure(&mut remote)? };
    let saved =
        if saves { save(&mut remote, resume, &mut watch).map(|()| true) } else { Ok(false) };
    Ok(LearnReport {
        ram_bytes: learner_bytes as usize + size_of::<f32>() * scratch_len,
        status: remote.status()?,
        saved: saved.hint("pass --no-save, or make the learner smaller with --cells or --ring"),
        task,
        settings,
        before,
        after,
        training,
    })
}

/// Forgets the learned state that a device has saved, so that it acts as its flashed policy.
pub fn forget(device: &mut Device) -> Result<()> {
    device.call::<()>(&protocol::Request::Learn(Request::Forget))?;
    Ok(device.save()?)
}

/// Saves the learned state, and says what that replaced unless it was `resumed` from it.
fn save(remote: &mut Remote, resumed: bool, watch: &mut impl Watch) -> Result<()> {
    let earlier = if resumed { None } else { remote::download(remote.device, Source::Stored)? };
    remote.save()?;
    if let Some(earlier) = earlier.as_deref().and_then(|bytes| Saved::parse(bytes).ok()) {
        let (steps, task) = (earlier.steps(), &earlier.settings.task);
        let task = if task.is_empty() { "the robot" } else { task };
        note(
            watch,
            &format!(
                "this replaced the state learned in {steps} steps on {task}; --no-save would have kept it"
            ),
        );
    }
    Ok(())
}

fn saved_state(device: &mut Device) -> Result<Vec<u8>> {
    remote::download(device, Source::Stored)?
        .ok_or_else(|| refusal!("the device has no saved learned state"))
        .hint("leave out --resume, or check --device and HALTERE_HOME")
}

/// Loads the policy to adapt on the device, and gives a copy of it. `None` means from scratch.
fn select_policy(
    device: &mut Device,
    given: Option<&Policy>,
    from_scratch: bool,
    task: &Task,
    watch: &mut impl Watch,
) -> Result<Option<Runner>> {
    if let Some(policy) = given {
        device.select(Some(policy.image().bytes()))?;
        return Ok(Some(policy.runner()));
    }
    if !from_scratch && device.status()?.stored.is_some() {
        let policy = Runner::new(device.select(None)?.bytes())?;
        if fitted(policy.image(), task).is_ok() {
            return Ok(Some(policy));
        }
        note(watch, "the device's policy is for another task, so it learns from scratch");
    }
    device.unload()?;
    Ok(None)
}
