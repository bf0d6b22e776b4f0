//! A learner's settings, from the task, the policy, saved state and the options.

use haltere_backend::Runner;
use haltere_learn::features::Span;
use haltere_learn::{Clock, Curve, Error, Exploration, Saved, Schedule, Settings};
use haltere_sim::{Task, at_random, visited_observations};

use super::options::LearnerOptions;
use crate::{Context, Result};

/// A stated limit beyond this stands for none.
const NO_LIMIT: f32 = 1e9;
const RANDOM_EPISODES: usize = 50;
const POLICY_EPISODES: usize = 10;

/// The settings for learning `steps` more steps.
pub fn derive(
    task: &Task,
    mut policy: Option<&mut Runner>,
    saved: Option<&Saved>,
    steps: u32,
    options: &LearnerOptions,
) -> Result<Settings> {
    let mut settings = match saved {
        Some(saved) => continued(saved, task, policy.as_deref(), steps)?,
        None => defaults(task, policy.as_deref_mut(), steps)?,
    };
    for range in &options.range {
        set_range(&mut settings, task, range)?;
    }
    let hidden = policy.map_or(0, |policy| policy.with_policy(|policy| policy.hidden().len()));
    options.apply(&mut settings, saved.is_some(), hidden.try_into().unwrap_or(u16::MAX))?;
    settings.memory_len()?;
    Ok(settings)
}

fn defaults(task: &Task, policy: Option<&mut Runner>, steps: u32) -> Result<Settings> {
    let interface = task.interface();
    // On a simulated plant a correction can break nothing, so it may span the action's range.
    let bounds: Vec<f32> = interface.actions.iter().map(|it| it.high - it.low).collect();
    let settings = match &policy {
        Some(policy) => Settings::adapting(&interface, policy.image().id(), &bounds),
        None => Settings::from_scratch(&interface, steps),
    };
    let mut settings = settings?;
    settings.task = task.name().try_into().unwrap_or_default();
    if let Some(adaptation) = &mut settings.adaptation {
        adaptation.trials.steps = task.time_limit();
        settings.settle_over(steps);
    }
    if settings.spans.iter().any(|span| span.low < -NO_LIMIT || span.high > NO_LIMIT) {
        measure_open_spans(&mut settings.spans, task, policy)?;
    }
    Ok(settings)
}

/// Closes each unbounded range at the furthest that random actions, or the policy, take it.
fn measure_open_spans(spans: &mut [Span], task: &Task, policy: Option<&mut Runner>) -> Result<()> {
    let interface = task.interface();
    let mut seen = visited_observations(task, &mut at_random(task), RANDOM_EPISODES, 0)?.values;
    if let Some(policy) = policy {
        let visited = visited_observations(task, policy, POLICY_EPISODES, 0);
        seen.extend(visited?.values);
    }
    for (index, span) in spans.iter_mut().enumerate() {
        let values = || seen.iter().skip(index).step_by(interface.observations.len()).copied();
        if span.low < -NO_LIMIT {
            span.low = values().fold(f32::INFINITY, f32::min);
        }
        if span.high > NO_LIMIT {
            span.high = values().fold(span.low + 1e-3, f32::max);
        }
    }
    Ok(())
}

/// The saved settings, with straight-line schedules that had run out stretched over the new steps.
fn continued(saved: &Saved, task: &Task, policy: Option<&Runner>, steps: u32) -> Result<Settings> {
    let mut settings = saved.settings.clone();
    if settings.adaptation.map(|it| it.policy) != policy.map(|policy| policy.image().id()) {
        return Err(Error::OtherPolicy.into());
    }
    if !settings.task.is_empty() && settings.task != task.name() {
        let problem = refusal!("the saved learned state is for the task {:?}", settings.task);
        return Err(problem.with_hint("leave out --resume to start again, which replaces it"));
    }
    let stretch = |schedule: &mut Schedule| match &mut schedule.curve {
        Curve::Linear { over, .. } if schedule.clock == Clock::Steps && *over <= saved.steps() => {
            *over = saved.steps().saturating_add(steps);
        }
        _ => {}
    };
    stretch(&mut settings.step_size);
    if let Exploration::Epsilon(schedule) | Exploration::Boltzmann(schedule) =
        &mut settings.exploration
    {
        stretch(schedule);
    }
    Ok(settings)
}

fn set_range(settings: &mut Settings, task: &Task, text: &str) -> Result<()> {
    let observations = task.interface().observations;
    let mut change = || {
        let (name, range) = text.split_once('=')?;
        let (low, high) = range.split_once(':')?;
        let index = observations.iter().position(|it| it.name.eq_ignore_ascii_case(name.trim()))?;
        let span = settings.spans.get_mut(index)?;
        (span.low, span.high) = (low.trim().parse().ok()?, high.trim().parse().ok()?);
        span.is_usable().then_some(())
    };
    let names = observations.iter().map(|it| it.name).collect::<Vec<_>>().join(", ");
    change()
        .ok_or_else(|| refusal!("{text:?} is not the range of an observation"))
        .hint(format!("write NAME=LOW:HIGH, with LOW below HIGH and NAME one of {names}"))
}
