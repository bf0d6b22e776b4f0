//! Learning from the ring: each rule's target, and the update towards it.

use haltere_runtime::Outcome;
use rand_core::Rng;

use super::choose::columns;
use super::{Learner, Pending};
use crate::explore::{self, MASKED};
use crate::features::Features;
use crate::linear::bounded_rate;
use crate::memory::{at, copy, limit, part, part_mut};
use crate::settings::{Layout, MAX_HEADS};
use crate::{Exploration, NStep, Row, Rule};

/// A row, as the learner reads it.
struct State<'a> {
    input: &'a [f32],
    options: &'a [f32],
    priors: &'a [f32],
}

impl Layout {
    fn state<'a>(&self, row: Row<'a>) -> State<'a> {
        let heads = usize::from(self.row.action);
        let hidden = part(row.extra, heads + self.priors, self.hidden);
        State {
            input: if self.hidden > 0 { hidden } else { row.observation },
            options: part(row.extra, 0, heads),
            priors: part(row.extra, heads, self.priors),
        }
    }
}

/// What the state at the end of a target is worth.
#[derive(Default)]
struct Future {
    /// Under the learner's rule.
    value: f32,
    /// The part of that which is priors, and not weights.
    prior: f32,
    /// Under a greedy policy and under a uniformly random one, for ε-BMC.
    greedy: f32,
    uniform: f32,
}

/// The expected value, in which a masked option counts for nothing.
fn expectation(probabilities: &[f32], values: &[f32]) -> f32 {
    probabilities.iter().zip(values).filter(|(_, value)| **value > MASKED).map(|(p, v)| p * v).sum()
}

impl<F: Features> Learner<'_, F> {
    /// Makes one update that is waiting, and says whether there was one. Call it in idle time
    /// while updates are [deferred](Self::defer_updates).
    ///
    /// New transitions come first. Replays that they crowd out are not made up for.
    pub fn update(&mut self, rng: &mut impl Rng) -> bool {
        let is_behind =
            self.flow.backlog > 1 + usize::from(self.settings.n_step) && self.flow.deferred;
        if self.flow.replays_owed > 0 && !is_behind {
            self.flow.replays_owed -= 1;
            if let Some(index) = self.ring.sample_newest(self.flow.replayable, rng) {
                self.learn(index, false, rng);
            }
            return true;
        }
        let n = usize::from(self.settings.n_step);
        let index = self.ring.len().saturating_sub(self.flow.backlog);
        let goes_on = |index| {
            let result = self.ring.get(index).and_then(|row| row.result);
            matches!(result, Some((_, Outcome::Continuing)))
        };
        let newest = self.ring.len().saturating_sub(1);
        let is_growing = self.flow.pending != Pending::Nothing && self.flow.backlog <= n;
        if self.flow.backlog == 0 || (is_growing && (index..newest).all(goes_on)) {
            return false;
        }
        self.flow.backlog -= 1;
        if self.learn(index, true, rng).is_some() {
            self.flow.replays_owed = self.settings.replays;
            self.refresh_copies();
        } else {
            self.trace.cut();
        }
        true
    }

    /// Makes the waiting updates, but no more than one step can bring due.
    #[inline]
    pub fn update_for_step(&mut self, rng: &mut impl Rng) {
        // At an episode's end, the n steps that were waiting for more rewards are all due.
        let due = usize::from(self.settings.n_step) * (1 + usize::from(self.settings.replays));
        (0..=due).all(|_| self.update(rng));
    }

    fn refresh_copies(&mut self) {
        self.progress.updates = self.progress.updates.wrapping_add(1);
        let is_due = |every: u32| self.progress.updates.checked_rem(every) == Some(0);
        if is_due(self.settings.apply_every) {
            copy(self.learned.weights, self.applied.weights);
        }
        if is_due(self.settings.target_every) {
            copy(self.learned.weights, self.target.weights);
        }
    }

    /// Learns from the transition at `index`, if there is one. It `is_new` the first time.
    fn learn(&mut self, index: usize, is_new: bool, rng: &mut impl Rng) -> Option<()> {
        let NStep { reward, discount, steps } =
            self.ring.n_step(index, self.settings.n_step.into(), self.settings.discount)?;
        let is_second = self.settings.rule == Rule::DoubleQ && explore::below(2, rng) == 1;
        let first_column = if is_second { self.layout.columns } else { 0 };
        let future = if discount > 0.0 {
            self.future(index + steps, first_column)?
        } else {
            Future::default()
        };
        // No return can be larger than this, and a bootstrap that stays below it cannot diverge.
        let ceiling = self.progress.largest_reward / (1.0 - self.settings.discount);
        let ceiling = if ceiling >= 0.0 { ceiling } else { f32::MAX };
        let target = reward + discount * limit(future.value, -ceiling, ceiling);

        let state = self.layout.state(self.ring.get(index)?);
        self.features.encode(state.input, self.active);
        let (priors, mut prior) = (self.priors(), 0.0);
        let mut taken = heapless::Vec::<usize, { MAX_HEADS + 1 }>::new();
        for ((_, start, len), &option) in columns(&self.settings.heads).zip(state.options) {
            let option = (option as usize).min(len.saturating_sub(1));
            prior += priors.of(state.priors, start, option);
            taken.push(first_column + start + option).ok()?;
        }
        if self.settings.shared_value {
            taken.push(first_column + self.layout.options).ok()?;
        }

        let step_size = self.settings.step_size.at(self.progress.steps, self.progress.episodes);
        let change = match self.settings.rule {
            Rule::SarsaLambda(lambda) => {
                let values = (target - prior, future.value - future.prior);
                let rates = (step_size, self.settings.discount * lambda);
                step_size
                    * self.trace.update(&mut self.learned, (self.active, &taken), values, rates)
            }
            Rule::ActorCritic(ratio) => {
                self.actor_critic(index, &taken, target, step_size, ratio)?
            }
            _ => self.learned.update(self.active, &taken, target - prior, step_size),
        };
        if is_new {
            self.explorer.observe_change(self.active, change);
            if let Exploration::Bmc(_) = self.settings.exploration {
                let [greedy, uniform] =
                    [future.greedy, future.uniform].map(|v| reward + discount * v);
                self.progress.bmc.observe(greedy, uniform);
            }
        }
        Some(())
    }

    /// Values the row at `index`, for the estimate whose columns begin at `first_column`.
    fn future(&mut self, index: usize, first_column: usize) -> Option<Future> {
        let state = self.layout.state(self.ring.get(index)?);
        self.features.encode(state.input, self.active);
        let copies = [&self.target, &self.applied];
        let weights = copies.into_iter().find(|copy| !copy.weights.is_empty());
        weights.unwrap_or(&self.learned).read(self.active, self.values);
        let priors = self.priors();
        for estimate in self.values.chunks_exact_mut(self.layout.columns.max(1)) {
            priors.add(state.priors, &self.settings.heads, estimate);
        }

        // Double Q lets one estimate choose and the other judge. Otherwise they are the same.
        let chooser = part(self.values, first_column, self.layout.columns);
        let other_column = self.layout.stride - self.layout.columns - first_column;
        let judge = part(self.values, other_column, self.layout.columns);
        let shared = at(judge, self.layout.options);
        let mut future = Future { value: shared, prior: 0.0, greedy: shared, uniform: shared };
        for ((_, start, len), &option) in columns(&self.settings.heads).zip(state.options) {
            let values = part(judge, start, len);
            future.value += match self.settings.rule {
                Rule::Q => explore::max(values),
                Rule::DoubleQ => at(values, explore::first_best(part(chooser, start, len))?),
                Rule::Sarsa | Rule::SarsaLambda(_) => {
                    future.prior += priors.of(state.priors, start, option as usize);
                    at(values, option as usize)
                }
                Rule::ExpectedSarsa => {
                    let probabilities = part_mut(self.probabilities, start, len);
                    let head = (&*self.active, start, values);
                    self.explorer.probabilities(head, &self.progress, probabilities);
                    expectation(probabilities, values)
                }
                Rule::ActorCritic(_) => 0.0,
            };
            if let Exploration::Bmc(_) = self.settings.exploration {
                future.greedy += explore::max(values);
                future.uniform += explore::mean(values);
            }
        }
        future.value.is_finite().then_some(future)
    }

    /// The shared value is the critic, and the options' columns are the actor's preferences.
    fn actor_critic(
        &mut self,
        index: usize,
        taken: &[usize],
        target: f32,
        step_size: f32,
        ratio: f32,
    ) -> Option<f32> {
        let state = self.layout.state(self.ring.get(index)?);
        let critic = [self.layout.options];
        self.learned.read(self.active, self.values);
        self.priors().add(state.priors, &self.settings.heads, self.values);
        let error = target - at(self.values, self.layout.options);
        let push = ratio * bounded_rate(step_size, self.active, &critic) * error;
        for (_, start, len) in columns(&self.settings.heads) {
            let probabilities = part_mut(self.probabilities, start, len);
            let head = (&*self.active, start, part(self.values, start, len));
            self.explorer.probabilities(head, &self.progress, probabilities);
            for (column, probability) in (start..).zip(probabilities) {
                let gradient = f32::from(taken.contains(&column)) - *probability;
                self.learned.add(self.active, &[column], push * gradient);
            }
        }
        Some(self.learned.update(self.active, &critic, target, step_size))
    }
}
