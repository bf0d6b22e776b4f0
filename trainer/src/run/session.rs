//! The training loop: learn, evaluate, keep the best, and know when to stop.

use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use haltere_sim::Task;
use rand::SeedableRng;
use serde::{Deserialize, Serialize};

use crate::algorithms::{Learner, Setup};
use crate::nn::Archive;
use crate::policy::Policy;
use crate::progress::{Metric, Progress, Row};
use crate::{Error, Random, Settings};

/// Every run is evaluated on this seed's episodes, so that any two policies can be compared.
pub const EVALUATION_SEED: u64 = 1_000_000;
const LOG_ROWS: u64 = 200;
const DEFAULT_EVALUATIONS: u64 = 25;
/// How long [`Session::advance`] trains before it lets its caller look.
const SLICE: Duration = Duration::from_millis(100);

/// Why training ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// All the steps were taken.
    Finished,
    /// An evaluation reached `stop_at`.
    Reached,
    /// Its caller stopped it.
    Interrupted,
}

/// The policy with the highest evaluation so far. A later one wins a tie.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Best {
    pub policy: Policy,
    pub steps: u64,
    pub mean_return: f64,
}

/// Time spent learning, without evaluations and files.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Seconds {
    wall: f64,
    cpu: f64,
}

/// A run in memory.
pub struct Session {
    task: Task,
    settings: Settings,
    learner: Box<dyn Learner>,
    progress: Progress,
    seconds: Seconds,
    best: Best,
    rows: Vec<Row>,
}

impl Session {
    /// Builds the learner and evaluates its untrained policy. Sets libtorch's thread count.
    pub fn new(task: &Task, settings: Settings) -> Result<Self, Error> {
        let task = task.clone().with_settings(&settings.env_set)?.with_faults(&settings.faults)?;
        let device = settings.device.open()?;
        tch::set_num_threads(settings.threads);
        let mut seconds = Seconds::default();
        let random = Random::seed_from_u64(settings.seed);
        let learner = seconds
            .count(|| Setup { task: &task, settings: &settings, device, random }.learner())?;
        let best = Best { policy: learner.policy(), steps: 0, mean_return: f64::NEG_INFINITY };
        let progress = Progress::new(settings.steps, settings.anneal);
        let mut session =
            Self { task, settings, learner, progress, seconds, best, rows: Vec::new() };
        session.evaluate()?;
        session.rows.push(session.progress.row(session.seconds.wall));
        Ok(session)
    }

    /// Trains for about a tenth of a second at most, and says why if training has ended.
    /// After an error, only [`Self::best`] and the measurements still mean anything.
    pub fn advance(&mut self) -> Result<Option<Ending>, Error> {
        if self.ending().is_none() {
            self.train().map_err(|error| match error {
                Error::Task(haltere_sim::Error::InvalidAction { name, value }) => {
                    self.diverged(&format!("the action {name:?} became {value}"))
                }
                other => other,
            })?;
        }
        Ok(self.ending())
    }

    /// Trains to the end.
    pub fn finish(&mut self) -> Result<Ending, Error> {
        loop {
            if let Some(ending) = self.advance()? {
                return Ok(ending);
            }
        }
    }

    /// The task, with the settings' `env_set` applied.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// The full settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The best policy so far.
    pub fn best(&self) -> &Best {
        &self.best
    }

    /// The policy as it stands.
    pub fn latest(&self) -> Policy {
        self.learner.policy()
    }

    /// The measurements so far.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Steps taken, in all environments together.
    pub fn steps(&self) -> u64 {
        self.progress.steps
    }

    /// Wall-clock time spent learning, without evaluations and files.
    pub fn train_seconds(&self) -> f64 {
        self.seconds.wall
    }

    /// The process's processor time over the same spans.
    pub fn cpu_seconds(&self) -> f64 {
        self.seconds.cpu
    }

    /// Saves the whole session, or restores it into a new one with the same settings.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<(), Error> {
        archive.value("progress", &mut self.progress)?;
        self.progress.replan(self.settings.steps, self.settings.anneal);
        archive.value("seconds", &mut self.seconds)?;
        archive.value("best", &mut self.best)?;
        archive.value("rows", &mut self.rows)?;
        self.learner.persist(archive)
    }

    fn ending(&self) -> Option<Ending> {
        if self.best.mean_return >= self.settings.stop_at {
            Some(Ending::Reached)
        } else {
            spent(&self.progress, &self.settings).then_some(Ending::Finished)
        }
    }

    /// In Python, an evaluation can take longer than all the learning, so a short run has fewer.
    fn evaluation_interval(&self) -> u64 {
        let Settings { eval_interval, eval_episodes, steps, .. } = self.settings;
        let even = steps.div_ceil(DEFAULT_EVALUATIONS);
        match eval_interval {
            0 if self.task.is_in_python() => {
                let longest = eval_episodes as u64 * u64::from(self.task.time_limit());
                even.max((longest / 4).min(steps / 2))
            }
            0 => even,
            stated => stated,
        }
    }

    fn train(&mut self) -> Result<(), Error> {
        let interval = self.evaluation_interval();
        let Self { learner, progress, settings, .. } = self;
        let next_multiple = |interval: u64| (progress.steps / interval + 1) * interval;
        let evaluation = next_multiple(interval);
        let log = evaluation.min(next_multiple(settings.steps.div_ceil(LOG_ROWS)));
        let started = Instant::now();
        self.seconds.count(|| {
            while progress.steps < log && !spent(progress, settings) && started.elapsed() < SLICE {
                learner.advance(progress)?;
                if progress.divergence().is_some() {
                    break;
                }
            }
            Ok::<_, Error>(())
        })?;
        if let Some(cause) = self.progress.divergence() {
            return Err(self.diverged(cause));
        }

        let last = spent(&self.progress, &self.settings);
        if last || self.steps() >= evaluation {
            self.evaluate()?;
        }
        if last || self.steps() >= log {
            self.rows.push(self.progress.row(self.seconds.wall));
        }
        Ok(())
    }

    fn evaluate(&mut self) -> Result<(), Error> {
        let policy = self.learner.policy();
        if !policy.parameters.iter().all(|parameter| parameter.is_finite()) {
            return Err(self.diverged("the actor's weights are no longer finite"));
        }
        let evaluation =
            policy.evaluate(&self.task, self.settings.eval_episodes, EVALUATION_SEED)?;
        let mean_return = evaluation.mean_return();
        self.progress.record(Metric::EvaluationReturn, mean_return as f32);
        if let Some(rate) = evaluation.success_rate() {
            self.progress.record(Metric::SuccessRate, rate as f32);
        }
        if mean_return >= self.best.mean_return {
            self.best = Best { policy, steps: self.steps(), mean_return };
        }
        Ok(())
    }

    fn diverged(&self, cause: &str) -> Error {
        Error::Diverged { steps: self.steps(), cause: cause.into() }
    }
}

/// Environments step together, so the last few steps of a budget may not be enough for them all.
fn spent(progress: &Progress, settings: &Settings) -> bool {
    progress.remaining() < settings.envs as u64
}

impl Seconds {
    fn count<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let (wall, cpu) = (Instant::now(), ProcessTime::now());
        let result = work();
        self.wall += wall.elapsed().as_secs_f64();
        self.cpu += cpu.elapsed().as_secs_f64();
        result
    }
}
