//! What quantisation costs in accuracy.

use crate::{Error, Runner};

/// A score is masked if it lies below the best by this many times the best's size, or 1.
const MASK_DEPTH: f32 = 1000.0;

/// What the candidate remembers while recorded observations are replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replay {
    /// Its own state, so errors add up. No plant corrects them, so they may grow without limit.
    OwnState,
    /// The reference's state, so that each step is judged alone.
    SharedState,
}

/// The largest difference between two policies over `rows`, relative to the root mean square of
/// the reference's output. For a discrete policy, the output is the scores behind its choice.
pub fn worst_error(
    reference: &mut Runner,
    candidate: &mut Runner,
    rows: &[f32],
    episode_starts: &[usize],
    replay: Replay,
) -> Result<f32, Error> {
    let (mut worst, mut squares, mut count) = (0f64, 0.0, 0);
    for (row, observation) in rows.chunks(reference.image().observations().len()).enumerate() {
        if row == 0 || episode_starts.binary_search(&row).is_ok() {
            reference.reset();
            candidate.reset();
        }
        if replay == Replay::SharedState {
            candidate.copy_state(reference);
        }
        let (want, got) =
            (output(reference, observation, row)?, output(candidate, observation, row)?);
        // A masked score says nothing about the scale of the others, and would hide their errors.
        let best = reference.preferences().iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let masked_from = best - MASK_DEPTH * best.abs().max(1.0);
        for (&want, got) in want.iter().zip(got).filter(|(want, _)| **want > masked_from) {
            let (want, got) = (f64::from(want), f64::from(got));
            (worst, squares, count) =
                (worst.max((want - got).abs()), squares + want * want, count + 1);
        }
    }
    Ok(if worst == 0.0 { 0.0 } else { (worst / (squares / f64::from(count)).sqrt()) as f32 })
}

/// A step's scores, or its action if it has none.
fn output(runner: &mut Runner, observation: &[f32], row: usize) -> Result<Vec<f32>, Error> {
    let mut action = vec![0.0; runner.image().actions().len()];
    runner
        .step(observation, &mut action)
        .map_err(|fault| Error::CalibrationFault { row, fault })?;
    Ok(if runner.preferences().is_empty() { action } else { runner.preferences().to_vec() })
}
