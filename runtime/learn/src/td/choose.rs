//! From an observation and the policy's advice to an action.

use rand_core::Rng;

use super::Learner;
use crate::error::ensure;
use crate::explore::{self, MASKED};
use crate::features::Features;
use crate::memory::{at, carve, copy, limit, part, part_mut};
use crate::{Advisor, Error, Head, Rule};

/// The most that the policy's dislike of an option counts for, in its usual margins. Beyond this
/// no evidence could ever overturn it.
const MAX_DISLIKE: f32 = 8.0;

impl Head {
    /// The action for an option. `proposed` is the policy's, when adapting.
    fn action(&self, option: usize, proposed: Option<f32>) -> f32 {
        let (low, high) = (self.span.low, self.span.high);
        let action = match proposed {
            _ if self.span.discrete => low + option as f32,
            Some(proposed) if option == 0 => proposed,
            Some(proposed) => {
                let size = self.bound * (option.div_ceil(2) as f32 / f32::from(self.options / 2));
                if option % 2 == 1 { proposed - size } else { proposed + size }
            }
            None if self.options == 1 => low + 0.5 * (high - low),
            None => low + (high - low) * (option as f32 / f32::from(self.options - 1)),
        };
        limit(action, low, high)
    }

    /// The option that leaves the policy's action as it is.
    fn own_option(&self, proposed: f32) -> usize {
        let last = usize::from(self.options).saturating_sub(1);
        if self.span.discrete { ((proposed - self.span.low + 0.5) as usize).min(last) } else { 0 }
    }
}

/// Each head, with the first of its columns and their number.
pub(super) fn columns(heads: &[Head]) -> impl Iterator<Item = (&Head, usize, usize)> {
    heads.iter().scan(0, |next, head| {
        let (start, len) = (*next, usize::from(head.options));
        *next += len;
        Some((head, start, len))
    })
}

impl<F: Features> Learner<'_, F> {
    /// Checks the inputs, and fills `extra`, `active` and `values` for them. Gives the margin by
    /// which the policy prefers its own choice.
    pub(super) fn look(
        &mut self,
        observation: &[f32],
        policy: &impl Advisor,
        proposed: &[f32],
    ) -> Result<f32, Error> {
        Error::check_len(self.settings.observations.into(), observation.len())?;
        Error::check_len(self.proposed.len(), proposed.len())?;
        copy(if self.settings.adaptation.is_some() { proposed } else { &[] }, self.proposed);
        let hidden_start = self.settings.heads.len() + self.layout.priors;
        let hidden = part_mut(self.extra, hidden_start, self.layout.hidden);
        policy.write_hidden(hidden);
        let mut inputs = observation.iter().chain(&*self.proposed).chain(&*hidden);
        ensure(inputs.all(|value| value.is_finite()), Error::NotFinite)?;
        self.features.encode(if hidden.is_empty() { observation } else { hidden }, self.active);

        let margin = self.write_priors(policy.preferences());
        let is_delayed = !self.applied.weights.is_empty();
        if is_delayed { &self.applied } else { &self.learned }.read(self.active, self.values);
        if self.settings.rule == Rule::DoubleQ {
            let mut second = &mut *self.values;
            let first = carve(&mut second, self.layout.columns);
            first.iter_mut().zip(second).for_each(|(a, b)| *a = 0.5 * (*a + *b));
        }
        let priors = self.priors();
        priors.add(
            part(self.extra, self.settings.heads.len(), self.layout.priors),
            &self.settings.heads,
            self.values,
        );
        Ok(margin)
    }

    /// Fills the coming row's priors, if rows have them, and uses up the mask.
    fn write_priors(&mut self, preferences: &[f32]) -> f32 {
        let priors = part_mut(self.extra, self.settings.heads.len(), self.layout.priors);
        if priors.is_empty() {
            return 0.0;
        }
        copy(self.allowed, priors);
        self.allowed.fill(0.0);
        let Some(adaptation) = &self.settings.adaptation else { return 0.0 };
        // Scores for anything but exactly these options say nothing about them.
        let preferences = if preferences.len() == priors.len() { preferences } else { &[] };
        let per_margin = 1.0 / (self.progress.margin + f32::MIN_POSITIVE);
        let (mut total, mut count) = (0.0, 0);
        for ((head, start, len), &proposed) in columns(&self.settings.heads).zip(&*self.proposed) {
            let own = head.own_option(proposed);
            for (option, prior) in part_mut(priors, start, len).iter_mut().enumerate() {
                let preference = at(preferences, start + option);
                let is_too_far = head.span.discrete && option.abs_diff(own) as f32 > head.bound;
                if option != own && (is_too_far || preference == MASKED) {
                    *prior = MASKED;
                } else if option != own {
                    let margin = limit(at(preferences, start + own) - preference, 0.0, 1e4);
                    let dislike = limit(margin * per_margin, 0.0, MAX_DISLIKE);
                    *prior -= adaptation.handicap + adaptation.trust * dislike;
                    (total, count) = (total + margin, count + 1);
                }
            }
        }
        total / count.max(1) as f32
    }

    pub(super) fn priors(&self) -> Priors {
        Priors {
            // Never zero, or the first choices would be ties.
            unit: self.progress.reward_scale + 1e-12,
            handicap: self.settings.adaptation.map_or(0.0, |adaptation| adaptation.handicap),
        }
    }

    /// The value of the state last looked at.
    pub(super) fn outlook(&self) -> f32 {
        let best = |(_, start, len)| explore::max(part(self.values, start, len));
        let shared =
            if self.settings.shared_value { at(self.values, self.layout.options) } else { 0.0 };
        shared + columns(&self.settings.heads).map(best).sum::<f32>()
    }

    /// Whether each head has an option left.
    pub(super) fn check_choice(&self) -> Result<(), Error> {
        (0..).zip(columns(&self.settings.heads)).try_for_each(|(index, (_, start, len))| {
            ensure(explore::max(part(self.values, start, len)) > MASKED, Error::AllMasked { index })
        })
    }

    /// Chooses each head's best option or, unless `use_learned`, the policy's where it is allowed.
    pub(super) fn choose_best(&mut self, use_learned: bool) {
        let heads = columns(&self.settings.heads).zip(&*self.proposed);
        for (((head, start, len), &proposed), chosen) in heads.zip(self.extra.iter_mut()) {
            let (values, own) = (part(self.values, start, len), head.own_option(proposed));
            let keeps_own = !use_learned && at(values, own) > MASKED;
            *chosen =
                if keeps_own { own } else { explore::first_best(values).unwrap_or(own) } as f32;
        }
    }

    /// Chooses each head's option as learning requires, and gives the probability of exploring.
    pub(super) fn explore(&mut self, rng: &mut impl Rng) -> f32 {
        if self.is_on_baseline() {
            self.choose_best(false);
            return 0.0;
        }
        let mut total = 0.0;
        for ((_, start, len), chosen) in columns(&self.settings.heads).zip(self.extra.iter_mut()) {
            let state = (&*self.active, start, part(self.values, start, len));
            let scratch = part_mut(self.probabilities, start, len);
            let (option, epsilon) = self.explorer.choose(state, &self.progress, scratch, rng);
            *chosen = option as f32;
            total += epsilon;
        }
        total / self.settings.heads.len() as f32
    }

    /// Writes the action for the options chosen.
    pub(super) fn write_action(&self, action: &mut [f32]) {
        let is_adapting = self.settings.adaptation.is_some();
        let choices = self.settings.heads.iter().zip(&*self.extra).zip(&*self.proposed);
        for (slot, ((head, &option), &proposed)) in action.iter_mut().zip(choices) {
            *slot = head.action(option as usize, is_adapting.then_some(proposed));
        }
    }

    /// Records the applied action, and credits the option that comes nearest to it.
    pub(super) fn credit(&mut self, applied: &[f32]) {
        let is_adapting = self.settings.adaptation.is_some();
        let Some((recorded, options)) = self.ring.revise() else { return };
        let heads = self.settings.heads.iter().zip(&*self.proposed).zip(applied);
        for (((head, &proposed), &applied), (recorded, option)) in
            heads.zip(recorded.iter_mut().zip(options))
        {
            if core::mem::replace(recorded, applied) == applied {
                continue;
            }
            let miss =
                |option| (head.action(option, is_adapting.then_some(proposed)) - applied).abs();
            let nearer = |best, other| if miss(other) < miss(best) { other } else { best };
            *option = (0..usize::from(head.options)).fold(*option as usize, nearer) as f32;
        }
    }
}

/// Turns a row's priors into values.
#[derive(Clone, Copy)]
pub(super) struct Priors {
    unit: f32,
    handicap: f32,
}

impl Priors {
    /// The prior of one option of the head whose columns begin at `start`. A row that stores none
    /// has only continuous corrections, whose priors never vary.
    pub fn of(&self, stored: &[f32], start: usize, option: usize) -> f32 {
        let usual = if option == 0 { 0.0 } else { -self.handicap };
        self.unit * stored.get(start + option).copied().unwrap_or(usual)
    }

    pub fn add(&self, stored: &[f32], heads: &[Head], values: &mut [f32]) {
        if stored.is_empty() && self.handicap == 0.0 {
            return;
        }
        for (_, start, len) in columns(heads) {
            for (option, value) in part_mut(values, start, len).iter_mut().enumerate() {
                *value += self.of(stored, start, option);
            }
        }
    }
}
