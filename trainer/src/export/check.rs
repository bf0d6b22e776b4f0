//! Runs an exported file beside the network that it came from.

use haltere_sim::{Controller, Task};
use tract_onnx::prelude::*;

use crate::Error;
use crate::distributions::{argmax, spans};
use crate::policy::Policy;

const EPISODES: usize = 8;
const STEPS: usize = 64;
/// As a share of an action's range.
const TOLERANCE: f32 = 1e-4;
/// How far rounding may move a score, as a share of the largest.
const ROUNDING: f32 = 1e-5;

/// Fails unless the ONNX file in `bytes` gives the commands that `policy` does on `task`.
pub fn check_export(bytes: &[u8], policy: &Policy, task: &Task) -> Result<(), Error> {
    let channels = task.interface().actions;
    let (mut actor, mut batch) = (policy.actor(EPISODES), task.batch(EPISODES, 0)?);
    let (mut stacks, mut scores, mut expected) = (Vec::new(), Vec::new(), Vec::new());
    let mut memories = actor.memory().to_vec();
    let mut commands = vec![0.0; EPISODES * channels.len()];
    for _ in 0..STEPS {
        actor.act(batch.observations(), &mut commands).map_err(haltere_sim::Error::Controller)?;
        stacks.extend_from_slice(actor.stacks());
        memories.extend_from_slice(actor.memory());
        scores.extend_from_slice(actor.scores());
        expected.extend_from_slice(&commands);
        batch.step(&commands)?;
    }

    let one_step = actor.memory().len();
    let (before, after) = (&memories[..memories.len() - one_step], &memories[one_step..]);
    let [given, remembered] =
        run(bytes, [&stacks, before]).map_err(|error| Error::Export(format!("{error:#}")))?;
    let agree = |(given, expected): (&f32, &f32)| (given - expected).abs() <= TOLERANCE;
    if remembered.len() != after.len() || !remembered.iter().zip(after).all(agree) {
        return Err(Error::Export("its memory differs".into()));
    }
    if given.len() != expected.len() {
        return Err(Error::Export(format!(
            "it gives {} numbers for {}",
            given.len(),
            expected.len()
        )));
    }
    let rounding =
        ROUNDING * scores.iter().fold(0.1, |largest: f32, score| largest.max(score.abs()));
    let branches = policy.actions.branches().unwrap_or_default();
    let rows = given.chunks(channels.len()).zip(expected.chunks(channels.len()));
    for ((given, expected), scores) in rows.zip(scores.chunks(policy.actions.scores())) {
        if spans(&branches).any(|span| nearly_tied(&scores[span], rounding)) {
            continue;
        }
        for ((given, expected), channel) in given.iter().zip(expected).zip(channels) {
            let share = if branches.is_empty() { TOLERANCE.max(rounding) } else { 0.0 };
            let allowed = share * (channel.high - channel.low) + f32::EPSILON * expected.abs();
            if !(0.0..=allowed).contains(&(given - expected).abs()) {
                return Err(Error::Export(format!(
                    "it gives {given} for {:?}, not {expected}",
                    channel.name
                )));
            }
        }
    }
    Ok(())
}

/// Rounding may settle such a choice either way.
fn nearly_tied(scores: &[f32], rounding: f32) -> bool {
    let best = scores[argmax(scores)];
    scores.iter().filter(|&score| best - score <= rounding).count() > 1
}

/// From the stacks and the memories, the commands and the next memories. Memories may be empty.
fn run(mut bytes: &[u8], inputs: [&[f32]; 2]) -> TractResult<[Vec<f32>; 2]> {
    let mut model = onnx().with_ignore_output_shapes(true).model_for_read(&mut bytes)?;
    let mut tensors = tvec![];
    for rows in inputs.into_iter().filter(|rows| !rows.is_empty()) {
        let shape = [EPISODES * STEPS, rows.len() / (EPISODES * STEPS)];
        model.set_input_fact(tensors.len(), f32::fact(shape).into())?;
        tensors.push(Tensor::from_shape(&shape, rows)?.into());
    }
    let mut results = [Vec::new(), Vec::new()];
    for (result, output) in
        results.iter_mut().zip(model.into_typed()?.into_runnable()?.run(tensors)?)
    {
        result.extend(output.cast_to::<f32>()?.to_plain_array_view::<f32>()?);
    }
    Ok(results)
}
