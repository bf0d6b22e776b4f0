//! What quantization costs in accuracy.

use haltere_runtime::Range;
use serde::Serialize;

use crate::{Error, Runner};

/// A score is masked if it lies below the best by this many times the best's size, or 1.
const MASK_DEPTH: f32 = 1000.0;

/// Actions share one deviation, so that a quiet joint is not judged alone. None is lent more than this
/// many times its own, or a small unit would hide behind a large one.
const MOST_LENT: f64 = 4.0;
/// One that hardly moves is judged against this share of its range, or else of the shared deviation.
const STILL_SHARE_OF_RANGE: f64 = 0.05;
const STILL_SHARE: f64 = 1e-3;

/// What the candidate remembers while recorded observations are replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replay {
    /// Its own state, so errors add up. No plant corrects them, so they may grow without limit.
    OwnState,
    /// The reference's state, so that each step is judged alone.
    SharedState,
}

/// How a candidate differs from its reference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Comparison {
    /// How many observations the two were compared on.
    pub rows: usize,
    /// The worst error of an action, as a share of how far the reference's move: their root mean
    /// square, about each one's mean. For a discrete policy, that of a score, about zero.
    pub worst_error: f32,
    /// The root mean square of the reference's actions, over that about their means.
    #[serde(skip)]
    pub size_to_deviation: f32,
    /// The worst error of an action, in its own unit.
    pub worst_action_error: f32,
    /// Which action that is.
    pub worst_action: usize,
    /// In how many rows a discrete policy made another choice.
    pub changed_choices: Option<usize>,
    /// In how many the candidate went past its calibration.
    pub saturated_rows: usize,
}

impl Comparison {
    /// The rows of both, with the worse of each error.
    pub fn and(self, other: Self) -> Self {
        let worse = if other.worst_action_error > self.worst_action_error { other } else { self };
        Self {
            rows: self.rows + other.rows,
            worst_error: std::cmp::max_by(self.worst_error, other.worst_error, f32::total_cmp),
            worst_action_error: worse.worst_action_error,
            worst_action: worse.worst_action,
            size_to_deviation: self.size_to_deviation,
            changed_choices: self.changed_choices.zip(other.changed_choices).map(|(a, b)| a + b),
            saturated_rows: self.saturated_rows + other.saturated_rows,
        }
    }
}

/// Replays `rows` through two policies.
pub fn compare(
    reference: &mut Runner,
    candidate: &mut Runner,
    rows: &[f32],
    episode_starts: &[usize],
    replay: Replay,
) -> Result<Comparison, Error> {
    let (width, actions) =
        (reference.image().observations().len(), reference.image().actions().len());
    let is_discrete = !reference.preferences().is_empty();
    let mut found = Comparison { changed_choices: is_discrete.then_some(0), ..Default::default() };
    let (mut want, mut got) = (vec![0.0; actions], vec![0.0; actions]);
    let (mut worst, mut squares, mut count) = (0f64, 0.0, 0);
    let mut spreads = vec![Spread::default(); actions];
    for (row, observation) in rows.chunks(width).enumerate() {
        if row == 0 || episode_starts.binary_search(&row).is_ok() {
            reference.reset();
            candidate.reset();
        }
        if replay == Replay::SharedState {
            candidate.set_state(reference.state());
        }
        let range =
            reference.step(observation, &mut want).and(candidate.step(observation, &mut got));
        let range = range.map_err(|fault| Error::CalibrationFault { row, fault })?;
        found.rows += 1;
        found.saturated_rows += usize::from(range == Range::Saturated);
        found.changed_choices.iter_mut().for_each(|count| *count += usize::from(want != got));
        for (index, error) in want.iter().zip(&got).map(|(a, b)| (a - b).abs()).enumerate() {
            if error > found.worst_action_error {
                (found.worst_action_error, found.worst_action) = (error, index);
            }
        }
        if !is_discrete {
            let pairs = want.iter().zip(&got);
            spreads
                .iter_mut()
                .zip(pairs)
                .for_each(|(it, (&want, &got))| it.add(want, got, found.rows));
            continue;
        }
        // A masked score says nothing about the scale of the others, and would hide their errors.
        let (want, got) = (reference.preferences(), candidate.preferences());
        let best = want.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let masked_from = best - MASK_DEPTH * best.abs().max(1.0);
        for (&want, &got) in want.iter().zip(got).filter(|(want, _)| **want > masked_from) {
            let (want, got) = (f64::from(want), f64::from(got));
            (worst, squares, count) =
                (worst.max((want - got).abs()), squares + want * want, count + 1);
        }
    }
    let mean_square =
        |of: &dyn Fn(&Spread) -> f64| spreads.iter().map(of).sum::<f64>() / actions as f64;
    let rows = found.rows.max(1) as f64;
    let deviation = mean_square(&|it| it.squares / rows).sqrt().max(f64::MIN_POSITIVE);
    found.size_to_deviation =
        (mean_square(&|it| it.mean * it.mean).sqrt() / deviation).hypot(1.0) as f32;
    if worst > 0.0 {
        found.worst_error = (worst / (squares / f64::from(count)).sqrt()) as f32;
    }
    for (index, (it, channel)) in spreads.iter().zip(reference.image().actions()).enumerate() {
        let range = f64::from(channel.high - channel.low);
        let least =
            if range.is_finite() { STILL_SHARE_OF_RANGE * range } else { STILL_SHARE * deviation };
        let share = it.worst / deviation.min(least.max(MOST_LENT * (it.squares / rows).sqrt()));
        if share as f32 > found.worst_error {
            (found.worst_error, found.worst_action_error) = (share as f32, it.worst as f32);
            found.worst_action = index;
        }
    }
    Ok(found)
}

/// How one of the reference's actions has moved, and the candidate's worst error in it.
#[derive(Clone, Default)]
struct Spread {
    mean: f64,
    squares: f64,
    worst: f64,
}

impl Spread {
    /// Welford's update, as a pose may be far larger than the movement about it.
    fn add(&mut self, want: f32, got: f32, count: usize) {
        let distance = f64::from(want) - self.mean;
        self.mean += distance / count as f64;
        self.squares += distance * (f64::from(want) - self.mean);
        self.worst = self.worst.max((want - got).abs().into());
    }
}
