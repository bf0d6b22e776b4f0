//! Which bounds of a Gymnasium `Box` an image may hold a robot to.

use haltere_backend::Runner;
use haltere_compiler::Compiled;
use haltere_runtime::{Channel, Interface};
use haltere_sim::{Task, episode_seed, rollout};

use super::EPISODES;
use crate::Result;

/// How many names a note lists.
const SHOWN: usize = 8;

/// Compiles for `task`, with only the `Box` bounds that the policy's rollouts keep, and says which.
pub fn compile_within(
    task: &Task,
    compile: impl Fn(Interface) -> Result<Compiled>,
) -> Result<(Compiled, Vec<String>)> {
    let (described, enforced) = (task.interface(), task.enforced());
    let bounded = compile(described)?;
    let open = (described != enforced).then(|| compile(enforced)).transpose()?;
    let Some(open) = open.filter(|open| open.image != bounded.image) else {
        return Ok((bounded, Vec::new()));
    };
    let (kept, notes) =
        those_kept(task, &mut Runner::new(&open.image)?, &Runner::new(&bounded.image)?)?;
    match kept == described.observations {
        true => Ok((bounded, notes)),
        false => Ok((compile(Interface { observations: &kept, ..described })?, notes)),
    }
}

/// The task's observations, with the bounds that `policy`'s rollouts keep, and notes that say so.
///
/// `policy` has none of those bounds, and `bounded` is the same with all of them.
fn those_kept(
    task: &Task,
    policy: &mut Runner,
    bounded: &Runner,
) -> Result<(Vec<Channel<'static>>, Vec<String>)> {
    let ordered = task.for_policy(policy.image())?;
    let described = ordered.interface().observations;
    let (mut env, mut passed) = (ordered.env()?, vec![false; described.len()]);
    for index in 0..EPISODES as u64 {
        rollout(&mut env, policy, episode_seed(0, index), |step| {
            for ((passed, value), channel) in passed.iter_mut().zip(step.observation).zip(described)
            {
                *passed |= !(channel.low..=channel.high).contains(value);
            }
        })?;
    }
    let pairs = policy.image().observations().zip(bounded.image().observations());
    let (mut kept, mut dropped) = (Vec::new(), Vec::new());
    for ((open, _), passed) in pairs.zip(passed).filter(|((open, bounded), _)| open != bounded) {
        if passed { &mut dropped } else { &mut kept }.push(open.name);
    }
    let settle = |(&channel, &open): (&Channel<'static>, &Channel<'static>)| {
        if dropped.contains(&channel.name) { open } else { channel }
    };
    let channels = task.interface().observations.iter().zip(task.enforced().observations);
    let channels = channels.map(settle).collect();
    let notes = [
        (kept, "held in every rollout, so the guard will fault beyond them"),
        (dropped, "were passed in rollouts and would trip the guard, so they are left out"),
    ];
    let note = |(names, verdict): (Vec<&str>, &str)| {
        let more = if names.len() > SHOWN { " and others" } else { "" };
        let listed = names[..names.len().min(SHOWN)].join(", ");
        (!names.is_empty()).then(|| format!("ranges: the Box bounds of {listed}{more} {verdict}"))
    };
    Ok((channels, notes.into_iter().filter_map(note).collect()))
}
