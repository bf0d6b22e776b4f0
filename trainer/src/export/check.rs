//! Runs the image of an exported file beside the network that it came from. Compiling it checks
//! that image against tract.

use haltere_backend::Runner;
use haltere_sim::{Controller, Task};

use crate::Error;
use crate::distributions::{argmax, spans};
use crate::policy::Policy;

const STEPS: usize = 512;
/// Both start afresh this many steps after their history is full, before rounding can add up.
const STEPS_AT_ONCE: usize = 4;
/// As a share of an action's range, or of a GRU's.
const TOLERANCE: f32 = 1e-4;
/// How far rounding may move a score, as a share of the largest.
const ROUNDING: f32 = 1e-4;

/// Fails unless the ONNX file in `bytes` gives the commands that `policy` does on `task`.
pub fn check_export(bytes: &[u8], policy: &Policy, task: &Task) -> Result<(), Error> {
    let differs = |error: &dyn std::error::Error| Error::Export(error.to_string());
    let compiled = haltere_compiler::compile_bytes(bytes, &Default::default());
    let mut image =
        Runner::new(&compiled.map_err(|it| differs(&it))?.image).map_err(|it| differs(&it))?;
    let (channels, branches) =
        (task.interface().actions, policy.actions.branches().unwrap_or_default());
    let (mut actor, mut batch) = (policy.actor(1), task.batch(1, 0)?);
    let (mut expected, mut given) = (vec![0.0; channels.len()], vec![0.0; channels.len()]);
    for step in 0..STEPS {
        if step % (policy.inputs.history + STEPS_AT_ONCE) == 0 {
            actor.reset().map_err(haltere_sim::Error::Controller)?;
            image.reset();
        }
        actor.act(batch.observations(), &mut expected).map_err(haltere_sim::Error::Controller)?;
        image.step(batch.observations(), &mut given).map_err(|it| differs(&it))?;
        image.with_policy(|policy| policy.set_applied(&expected));
        batch.step(&expected)?;

        // The compiler chooses where in the image's state the GRU's is.
        let agree = |(given, expected): (&f32, &f32)| (given - expected).abs() <= TOLERANCE;
        let (state, memory) = (image.state(), actor.memory());
        if !memory.is_empty()
            && !state.windows(memory.len()).any(|it| it.iter().zip(memory).all(agree))
        {
            return Err(Error::Export("its memory differs".into()));
        }
        let scores = actor.scores();
        let rounding = ROUNDING * scores.iter().fold(0.1, |most: f32, score| most.max(score.abs()));
        if spans(&branches).any(|span| nearly_tied(&scores[span], rounding)) {
            continue;
        }
        for ((given, expected), channel) in given.iter().zip(&expected).zip(channels) {
            let share = if branches.is_empty() { TOLERANCE.max(rounding) } else { 0.0 };
            let allowed = share * (channel.high - channel.low) + f32::EPSILON * expected.abs();
            if !(0.0..=allowed).contains(&(given - expected).abs()) {
                let name = channel.name;
                return Err(Error::Export(format!(
                    "it gives {given} for {name:?}, not {expected}"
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
