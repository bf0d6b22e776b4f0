//! The observations that quantization is fitted to and checked on.

use std::path::{Path, PathBuf};

use haltere_backend::{Coverage, Runner};
use haltere_runtime::Image;
use haltere_sim::{Observations, Task, visited_observations};

use crate::Result;
use crate::table::{Matching, Next, Rows};

/// Rollouts are kept apart: one set calibrates, one measures the error, and seed 0 the return.
/// Extremes come from how episodes start, so calibration needs many.
pub const CALIBRATION: Rollouts = Rollouts { seed: 1, episodes: 200, most_values: 4_000_000 };
/// For when the held-out episodes go further than those.
pub const WIDER_CALIBRATION: Rollouts =
    Rollouts { seed: 1, episodes: 2000, most_values: 24_000_000 };
pub const HELD_OUT: Rollouts = Rollouts { seed: 2, episodes: 20, most_values: 400_000 };
/// Fewer rows than this say little about a range.
const LEAST_ROWS: usize = 32;
const SPREAD_ROWS: usize = 256;
/// A log is cut into this many stretches, of which every fourth is held out. Its neighbours would
/// give a single row away.
const STRETCHES: usize = 16;

/// Recorded observations to calibrate on.
#[derive(Clone, Debug, PartialEq)]
pub enum Calibration {
    /// A CSV file.
    File(PathBuf, Matching),
    /// Rows in the policy's order, and how many numbers each has.
    Rows(Observations, usize),
}

impl Calibration {
    pub(super) fn read(&self, image: &Image) -> Result<Observations> {
        let (rows, width) = match self {
            Self::File(path, matching) => return read(path, image, *matching),
            Self::Rows(rows, width) => (rows, *width),
        };
        let needed = image.observations().len();
        if width != needed {
            return Err(refusal!(
                "a calibration row has {width} numbers, where the policy reads {needed}"
            ));
        }
        match rows.iter().position(|value| !value.is_finite()) {
            Some(at) => Err(refusal!("calibration row {} has {}", at / width, rows[at])),
            None => Ok(rows.clone()),
        }
    }
}

fn read(path: &Path, image: &Image, matching: Matching) -> Result<Observations> {
    let mut rows = Rows::open(path, image, matching)?;
    let mut log = Observations { values: Vec::new(), episode_starts: vec![0] };
    loop {
        match rows.advance()? {
            Next::Row(row) => log.values.extend(row),
            Next::Reset => log.episode_starts.push(log.values.len() / image.observations().len()),
            Next::Pause => {}
            Next::End => return Ok(log),
        }
    }
}

/// A log's rows to calibrate on, and those to judge on.
pub fn split(log: &[f32], width: usize) -> Result<[Observations; 2]> {
    let count = log.len() / width;
    if count < LEAST_ROWS {
        let problem =
            refusal!("calibration needs at least {LEAST_ROWS} rows, and the file has {count}");
        return Err(problem.with_hint("record more of what the robot meets, or add --env TASK"));
    }
    let mut parts = [Observations::default(), Observations::default()];
    let start = |stretch: usize| stretch * count / STRETCHES * width;
    for first in (0..STRETCHES).step_by(4) {
        append(&mut parts[0], &log[start(first)..start(first + 3)], width);
        append(&mut parts[1], &log[start(first + 3)..start(first + 4)], width);
    }
    Ok(parts)
}

/// Adds `rows` as an episode.
fn append(to: &mut Observations, rows: &[f32], width: usize) {
    to.episode_starts.push(to.values.len() / width);
    to.values.extend(rows);
}

/// These `rows`, and more that reach over what the policy itself expects: first with all of its
/// observations far out at once, and then with only one at a time.
pub fn widened(rows: &Observations, coverage: &Coverage, width: usize) -> Vec<Observations> {
    let mut alone = rows.clone();
    append(&mut alone, &coverage.extreme_rows(), width);
    let spread = coverage.spread_rows(rows, 0..SPREAD_ROWS);
    let together = (!spread.is_empty()).then(|| {
        let mut together = alone.clone();
        append(&mut together, &spread, width);
        together
    });
    together.into_iter().chain([alone]).collect()
}

/// Other such rows than [`widened`] adds.
pub fn unseen(rows: &Observations, coverage: &Coverage) -> Observations {
    let values = coverage.spread_rows(rows, SPREAD_ROWS..2 * SPREAD_ROWS);
    Observations { values, episode_starts: vec![0] }
}

pub struct Rollouts {
    seed: u64,
    episodes: usize,
    /// There are fewer episodes if they could pass this many numbers, which bounds the time.
    most_values: usize,
}

impl Rollouts {
    pub fn run(&self, task: &Task, policy: &mut Runner) -> Result<Observations> {
        let width = task.interface().observations.len();
        let episodes =
            (self.most_values / (task.time_limit() as usize * width)).clamp(5, self.episodes);
        Ok(visited_observations(task, policy, episodes, self.seed)?)
    }
}
