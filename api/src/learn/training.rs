//! Episodes of learning: the host simulates the plant, and the device does the rest.

use haltere_agent::learning::Step;
use haltere_sim::{
    Controller, Env, Error, FaultClock, Outcome, Task, decide, episode_seed, evaluate,
};
use serde::Serialize;

use super::remote::Remote;
use crate::watch::progress;
use crate::{Result, Watch};

/// Learning and its checks each get episodes of their own, apart from those that are reported.
const LEARNING_SEEDS: u64 = 0x4C45_4152_4E00_0000;
const CHECKING_SEEDS: u64 = 0x4348_4543_4B00_0000;
/// A check that reaches the goal on a few episodes is repeated on many before learning stops.
const CHECK_EPISODES: usize = 10;
const CONFIRM_EPISODES: usize = 100;

/// One finished episode of learning.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Episode {
    /// The steps taken by its end, those before a resume included.
    pub at_step: u32,
    pub steps: u32,
    #[serde(rename = "return")]
    pub total_reward: f64,
    pub discounted_return: f64,
    pub epsilon: f32,
    /// Whether it was a trial of the flashed policy.
    pub flashed: bool,
    /// The mean return of a check without exploration, if one followed it.
    pub greedy_return: Option<f64>,
}

pub struct Plan<'a> {
    pub task: &'a Task,
    pub steps: u32,
    pub seed: u64,
    pub discount: f32,
    pub check_every: Option<u32>,
    pub stop_at: Option<f64>,
}

/// The episodes of learning.
#[derive(Clone, Debug, Default)]
pub struct Training {
    /// Those that were finished.
    pub episodes: Vec<Episode>,
    /// The steps in all.
    pub steps: u32,
    /// The episodes that ended disarmed.
    pub faults: u32,
    /// Whether it stopped at its goal.
    pub solved: bool,
}

impl Training {
    /// The mean of the episodes' returns: the price of exploring and of trials.
    pub fn mean_return(&self) -> Option<f64> {
        let total: f64 = self.episodes.iter().map(|episode| episode.total_reward).sum();
        (!self.episodes.is_empty()).then(|| total / self.episodes.len() as f64)
    }
}

impl Plan<'_> {
    pub fn run(&self, remote: &mut Remote, watch: &mut impl Watch) -> Result<Training> {
        let (mut env, mut training) =
            (self.task.with_fault_clock(FaultClock::Run).env()?, Training::default());
        let (mut status, mut last_check) = (remote.status()?, 0);
        env.guard(remote.image())?;
        // The learner counts only the episodes that it finished.
        for number in u64::from(status.episodes).. {
            if training.steps >= self.steps || training.solved {
                break;
            }
            env.reset(episode_seed(self.seed ^ LEARNING_SEEDS, number))?;
            let ended = self.episode(&mut env, remote, self.steps - training.steps)?;
            training.steps += env.episode().steps.max(1);
            training.faults += u32::from(env.episode().fault.is_some());
            progress(watch, training.steps.into(), self.steps.into())?;
            let Some((discounted_return, after)) = ended else { break };
            let mut greedy_return = None;
            if self.check_every.is_some_and(|every| training.steps - last_check >= every) {
                last_check = training.steps;
                let mean = self.check(remote, training.steps)?;
                (greedy_return, training.solved) = (Some(mean), self.is_solved(mean));
            }
            training.episodes.push(Episode {
                at_step: after.steps,
                steps: env.episode().steps,
                total_reward: env.episode().total_reward,
                discounted_return,
                epsilon: after.epsilon,
                flashed: status.on_baseline,
                greedy_return,
            });
            status = after;
        }
        Ok(training)
    }

    /// Gives the discounted return and the learner's status, unless `steps` ran out first. An
    /// episode cut short that way is not ended on the device, or it would be scored as a trial.
    fn episode(
        &self,
        env: &mut Env,
        remote: &mut Remote,
        steps: u32,
    ) -> Result<Option<(f64, haltere_learn::Status)>> {
        let mut action = vec![0.0; env.action_len()];
        let (mut discounted, mut weight) = (0.0, 1.0);
        remote.reset().map_err(Error::Controller)?;
        remote.next = Step::First;
        for _ in 0..steps {
            let is_armed = decide(env, remote, &mut action)?;
            let haltere_sim::Step { reward, outcome } = env.step(&action)?;
            if is_armed && env.applied() != action {
                remote.applied(env.applied()).map_err(Error::Controller)?;
            }
            discounted += weight * reward;
            weight *= f64::from(self.discount);
            let status = match (outcome, env.episode().fault) {
                (Outcome::Continuing, _) => {
                    remote.next = Step::Next(reward as f32);
                    continue;
                }
                (_, Some(fault)) => remote.interrupt(fault).and_then(|()| remote.status())?,
                (_, None) => {
                    let last = Step::Last(reward as f32, outcome);
                    let status = remote.step(last, env.observation(), &mut action)?;
                    status.ok_or(haltere_device::Error::BadReply)?
                }
            };
            return Ok(Some((discounted, status)));
        }
        // The last step's reward has yet to reach the learner.
        decide(env, remote, &mut action)?;
        Ok(None)
    }

    fn is_solved(&self, mean_return: f64) -> bool {
        self.stop_at.is_some_and(|goal| mean_return >= goal)
    }

    fn check(&self, remote: &mut Remote, at_step: u32) -> Result<f64> {
        let task = self.task.with_fault_clock(FaultClock::StoppedAt(at_step));
        let mut mean = |episodes| {
            let evaluation = evaluate(&task, remote, episodes, self.seed ^ CHECKING_SEEDS);
            evaluation.map(|evaluation| evaluation.mean_return())
        };
        let quick = mean(CHECK_EPISODES)?;
        if self.is_solved(quick) { Ok(mean(CONFIRM_EPISODES)?) } else { Ok(quick) }
    }
}
