//! The check at compile time: the image must act as tract's run of the ONNX graph does.
//!
//! Both play the same short episodes, so that recurrent state, history and resets are covered.

mod graph;
mod reference;
mod rewrite;
mod tract;

use haltere_backend::Runner;
use haltere_runtime::Channel;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

pub use self::reference::ScoreSources;
use self::reference::{Reference, Step};
pub use self::tract::hide_caught_panics;
use crate::Error;
use crate::controller::Controller;
use crate::ir::DataType;
use crate::lower::Entry;
use crate::network::Network;

const EPISODES: usize = 12;
const STEPS: usize = 4;
/// Longer histories are checked over this many steps.
const MOST_STEPS: usize = 32;
/// The error allowed, as a share of the largest number of a step, or of 1.
const TOLERANCE: f64 = 1e-4;
/// The same for a graph with `float16` values, which runtimes round at different places.
const HALF_TOLERANCE: f64 = 4e-3;
/// How far observations are moved to see what rounding alone can do to the reference.
const NUDGE: f32 = 4e-6;
const NUDGED_RUNS: usize = 12;
/// In a graph that rounds, one step in this many may fall on the other side of a threshold.
const STEPS_PER_FLIP: usize = 8;

type Episode = Vec<Vec<f32>>;

/// Refuses an image that disagrees with the graph. Otherwise returns a note on what was checked.
pub fn against_tract(
    runner: &mut Runner,
    network: &Network,
    controller: &Controller,
    scores: ScoreSources,
) -> Result<String, Error> {
    let reference = Reference::new(network, controller, scores)?;

    let mut tensors = network.survey.values.values().filter_map(Entry::tensor);
    let tolerance =
        if tensors.any(|x| x.ty == DataType::Float16) { HALF_TOLERANCE } else { TOLERANCE };
    let channels: Vec<_> = controller.observations.iter().collect();
    let mut rng = Rng::seed_from_u64(0);
    let (mut compared, mut agreed, mut worst, mut failures) = (0, 0, 0f64, Vec::new());
    for kind in 0..EPISODES {
        let rows = 0..(STEPS + controller.history_length() - 1).min(MOST_STEPS);
        let episode: Episode =
            rows.map(|_| channels.iter().map(|c| draw(c, kind, &mut rng)).collect()).collect();
        runner.reset();

        for (index, (observation, want)) in
            episode.iter().zip(reference.play(&episode)?).enumerate()
        {
            compared += 1;
            let got = run(runner, observation, &want);
            let error = got.as_ref().map_or(f64::INFINITY, |got| want.error(got));
            if error <= tolerance {
                (agreed, worst) = (agreed + 1, worst.max(error));
                continue;
            }
            let replay = |_| reference.play(&nudge(&episode, &channels, &mut rng));
            let nudged = (0..NUDGED_RUNS).map(replay).collect::<Result<Vec<_>, _>>()?;
            let others: Vec<_> = nudged.iter().map(|steps| steps.get(index)).collect();
            failures.extend(disagreement(reference.name(), tolerance, &want, &got, &others));
            // From here on the two may rightly be in different states.
            break;
        }
    }
    let allowed = if network.rounds() { compared / STEPS_PER_FLIP } else { 0 };
    if failures.len() > allowed {
        return Err(failures.swap_remove(0));
    }
    if compared == 0 {
        return Err(Error::NeverFinite);
    }
    Ok(reference.note(worst, agreed, compared - agreed))
}

/// Made-up observations that any policy should take, row after row.
pub fn mild_observations(controller: &Controller) -> Vec<f32> {
    let mut rng = Rng::seed_from_u64(0);
    let channels = (0..STEPS).flat_map(|_| controller.observations.iter());
    channels.map(|channel| draw(&channel, 1, &mut rng)).collect()
}

/// One observation. Episodes differ in size and sign, since some graphs take only some values.
fn draw(channel: &Channel, kind: usize, rng: &mut Rng) -> f32 {
    let value = match kind % 6 {
        _ if (channel.high - channel.low).is_finite() => match channel.discrete {
            true => rng.random_range(channel.low..=channel.high).round(),
            false => rng.random_range(channel.low..=channel.high),
        },
        0 => f32::from(rng.random::<bool>()),
        kind if channel.discrete => rng.random_range(0..=kind) as f32,
        1 => rng.random_range(0.0..1.0),
        kind => rng.sample::<f32, _>(StandardNormal) * [0.1, 1.0, 1.0, 5.0][kind - 2],
    };
    value.clamp(channel.low, channel.high)
}

fn run(runner: &mut Runner, observation: &[f32], like: &Step) -> Result<Step, String> {
    let mut action = vec![0.0; like.action.len()];
    runner.step(observation, &mut action).map_err(|fault| format!("a fault ({fault})"))?;
    let widen = |values: &[f32]| values.iter().copied().map(f64::from).collect();
    Ok(Step { action: widen(&action), scores: widen(runner.preferences()) })
}

fn nudge(episode: &Episode, channels: &[Channel], rng: &mut Rng) -> Episode {
    let mut moved = |(&value, channel): (&f32, &Channel)| match channel.discrete {
        true => value,
        false => value + NUDGE * value.abs().max(1.0) * rng.random_range(-1.0..1.0),
    };
    episode.iter().map(|row| row.iter().zip(channels).map(&mut moved).collect()).collect()
}

/// The refusal, unless the reference itself moves as far when its input is nudged, or its two best
/// scores are too close to call.
fn disagreement(
    reference: &'static str,
    tolerance: f64,
    want: &Step,
    got: &Result<Step, String>,
    nudged: &[Option<&Step>],
) -> Option<Error> {
    let nudged = nudged.iter().copied().collect::<Option<Vec<_>>>()?;
    let refusal =
        |what: String, got: String, want| Some(Error::Disagrees { reference, what, got, want });
    let got = match got {
        Ok(got) => got,
        Err(fault) => return refusal("the action".into(), fault.clone(), want.action[0]),
    };
    let first_wrong = |part: fn(&Step) -> &[f64], errors: Vec<f64>| {
        (0..errors.len()).find(|&i| {
            let moved = nudged
                .iter()
                .map(|other| (part(other)[i] - part(want)[i]).abs())
                .fold(0.0, f64::max);
            let is_explained = (part(got)[i] - part(want)[i]).abs() <= 2.0 * moved;
            errors[i] > tolerance && !is_explained
        })
    };
    if let Some(i) = first_wrong(|step| &step.scores, want.score_errors(got)) {
        return refusal(format!("score {i}"), got.scores[i].to_string(), want.scores[i]);
    }
    let i = first_wrong(|step| &step.action, want.action_errors(got))
        .filter(|_| !want.has_near_tie(got))?;
    refusal(format!("action {i}"), got.action[i].to_string(), want.action[i])
}

impl Step {
    fn action_errors(&self, got: &Self) -> Vec<f64> {
        let size = self.action.iter().fold(1f64, |size, value| size.max(value.abs()));
        self.action.iter().zip(&got.action).map(|(want, got)| (got - want).abs() / size).collect()
    }

    /// Each score is its own measure, as a mask makes some of them enormous.
    fn score_errors(&self, got: &Self) -> Vec<f64> {
        let unmasked = self
            .scores
            .iter()
            .map(|score| score.abs())
            .filter(|&size| size < 1e4)
            .fold(1.0, f64::max);
        let error = |(want, got): (&f64, &f64)| match (got - want).abs() / want.abs().max(unmasked)
        {
            _ if got == want => 0.0,
            error if error.is_nan() => f64::INFINITY,
            error => error,
        };
        self.scores.iter().zip(&got.scores).map(error).collect()
    }

    fn error(&self, got: &Self) -> f64 {
        self.action_errors(got).into_iter().chain(self.score_errors(got)).fold(0.0, f64::max)
    }

    /// Whether two scores are so close that either of them may win.
    fn has_near_tie(&self, got: &Self) -> bool {
        let mut pairs: Vec<_> = self.scores.iter().zip(&got.scores).collect();
        pairs.sort_by(|a, b| a.0.total_cmp(b.0));
        // Scores that are equal on both sides, as masked ones are, are no excuse.
        let is_close = |a: f64, b: f64| (a - b).abs() <= 1e-6 * a.abs().max(1.0);
        pairs.windows(2).any(|pair| {
            let [(want_a, got_a), (want_b, got_b)] = [pair[0], pair[1]];
            let equal_on_both = want_a == want_b && got_a == got_b;
            !equal_on_both && (is_close(*want_a, *want_b) || got_a >= got_b)
        })
    }
}

#[cfg(test)]
mod tests;
