//! The observations that quantisation is fitted to and checked on.

use std::path::Path;

use anyhow::{Result, anyhow};
use haltere_backend::Runner;
use haltere_runtime::Image;
use haltere_sim::{Observations, Task, visited_observations};

use crate::failure::hinted;
use crate::table;
use crate::task::simulated;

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

/// The rows of a file, as one episode.
pub fn read(path: &Path, image: &Image) -> Result<Observations> {
    Ok(Observations { values: table::read_all(path, image)?, episode_starts: vec![0] })
}

/// These `rows`, and more that spread over each range that the image states.
pub fn widened(rows: &Observations, image: &Image) -> Result<Observations> {
    let channels: Vec<_> = image.observations().collect();
    let count = rows.values.len() / channels.len();
    if count < LEAST_ROWS {
        let problem =
            anyhow!("calibration needs at least {LEAST_ROWS} rows, and the file has {count}");
        return Err(hinted(problem, "record more of what the robot meets, or add --env TASK"));
    }
    let mut wider = rows.clone();
    if channels.iter().any(|channel| (channel.high - channel.low).is_finite()) {
        wider.episode_starts.push(count);
        for (row, given) in rows.values.chunks(channels.len()).cycle().take(SPREAD_ROWS).enumerate()
        {
            for (column, (channel, &value)) in channels.iter().zip(given).enumerate() {
                // Multiples of an irrational number spread evenly, with another for each column.
                let share = (row as f64 * (column as f64 + 2.3).sqrt()).fract() as f32;
                let spread = channel.low + share * (channel.high - channel.low);
                let spread = if channel.discrete { spread.round() } else { spread };
                wider.values.push(if spread.is_finite() { spread } else { value });
            }
        }
    }
    Ok(wider)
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
        simulated(visited_observations(task, policy, episodes, self.seed))
    }
}
