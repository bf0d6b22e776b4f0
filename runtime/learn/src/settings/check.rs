//! Checking settings, and working out the memory that they take.

use super::{Exploration, FeatureSet, MAX_HEADS, Rule, Settings};
use crate::error::ensure;
use crate::features::Features;
use crate::{Error, RowShape};

const MAX_OPTIONS: u16 = 1024;
const MAX_N_STEP: u8 = 64;

/// The sizes of a learner's parts, in `f32`s.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Layout {
    /// The options of all heads together.
    pub options: usize,
    /// Of one estimate: each option's, then the shared value's if there is one.
    pub columns: usize,
    /// The columns of all estimates.
    pub stride: usize,
    pub active: usize,
    pub weights: usize,
    pub applied: usize,
    pub target: usize,
    pub trace: usize,
    pub explorer: usize,
    /// A row's extra numbers are each head's option, then these priors, then the hidden layer.
    pub priors: usize,
    pub hidden: usize,
    pub row: RowShape,
    pub ring: usize,
}

impl Layout {
    pub fn total(&self) -> usize {
        let scratch = [
            self.active.saturating_mul(2),
            self.stride,
            2 * self.options,
            self.row.extra.into(),
            self.row.action.into(),
        ];
        let kept = [self.weights, self.applied, self.target, self.trace, self.explorer, self.ring];
        kept.into_iter().chain(scratch).fold(0, usize::saturating_add)
    }
}

fn is_fraction(value: f32) -> bool {
    (0.0..=1.0).contains(&value)
}

fn is_positive(value: f32) -> bool {
    value > 0.0 && value.is_finite()
}

impl Settings {
    /// Checks the settings, and gives the number of `f32`s that [`Learner::new`] needs.
    ///
    /// [`Learner::new`]: crate::Learner::new
    pub fn memory_len(&self) -> Result<usize, Error> {
        self.memory_len_with(&self.built_in_features()?)
    }

    /// The same for a learner on your own features.
    pub fn memory_len_with(&self, features: &impl Features) -> Result<usize, Error> {
        Ok(self.layout(features)?.total())
    }

    pub(crate) fn layout(&self, features: &impl Features) -> Result<Layout, Error> {
        self.check_heads()?;
        self.check_numbers()?;
        self.check_combination()?;
        let (count, active) = (features.count(), features.active());
        ensure(count > 0 && active > 0, Error::InvalidFeatures)?;

        let options = self.options() as usize;
        let columns = options + usize::from(self.shared_value);
        let stride = if self.rule == Rule::DoubleQ { 2 * columns } else { columns };
        let weights = count.saturating_mul(stride);
        let copy_if = |needed: bool| if needed { weights } else { 0 };
        let explorer = count.saturating_mul(self.explorer_columns() as usize);
        let (priors, hidden, row) = (self.priors(), self.hidden(), self.row_shape()?);
        Ok(Layout {
            options,
            columns,
            stride,
            active,
            weights,
            applied: copy_if(self.apply_every > 1),
            target: copy_if(self.target_every > 0),
            trace: copy_if(matches!(self.rule, Rule::SarsaLambda(_))),
            explorer,
            priors,
            hidden,
            row,
            ring: row.width().saturating_mul(self.ring as usize),
        })
    }

    pub(super) fn options(&self) -> u32 {
        self.heads.iter().map(|head| u32::from(head.options)).sum()
    }

    /// The numbers that exploration keeps for each feature.
    pub(super) fn explorer_columns(&self) -> u32 {
        match self.exploration {
            Exploration::Pursuit(_) => self.options(),
            Exploration::Vdbe(_) => 1,
            _ => 0,
        }
    }

    /// How many priors a row keeps: none unless they vary from step to step.
    fn priors(&self) -> usize {
        let follows_preferences =
            self.adaptation.is_some() && self.heads.iter().any(|head| head.span.discrete);
        if self.masks || follows_preferences { self.options() as usize } else { 0 }
    }

    fn hidden(&self) -> usize {
        if let FeatureSet::Hidden(width) = self.features { width.into() } else { 0 }
    }

    pub(crate) fn row_shape(&self) -> Result<RowShape, Error> {
        let extra = u16::try_from(self.heads.len() + self.priors() + self.hidden());
        let extra = extra.map_err(|_| Error::InvalidFeatures)?;
        Ok(RowShape { observation: self.observations, action: self.heads.len() as u16, extra })
    }

    fn check_heads(&self) -> Result<(), Error> {
        ensure(!self.heads.is_empty(), Error::ActionCount { limit: MAX_HEADS as u32, given: 0 })?;
        for (index, head) in (0..).zip(&self.heads) {
            let has_range = match (head.span.discrete, self.adaptation) {
                (true, _) => head.span.is_usable() && head.span.choices() == head.options.into(),
                (false, None) => head.span.is_usable(),
                (false, Some(_)) => head.span.low <= head.span.high,
            };
            // An even number of corrections would reach further down than up.
            let is_lopsided =
                self.adaptation.is_some() && !head.span.discrete && head.options.is_multiple_of(2);
            let has_options = (1..=MAX_OPTIONS).contains(&head.options) && !is_lopsided;
            ensure(has_range && has_options, Error::InvalidAction { index })?;
            ensure(head.bound == 0.0 || is_positive(head.bound), Error::InvalidBound { index })?;
        }
        Ok(())
    }

    fn check_numbers(&self) -> Result<(), Error> {
        let rates_fit = self.step_size.stays_below(1.0) && is_fraction(self.discount);
        ensure(rates_fit, Error::NotAFraction)?;
        match self.rule {
            Rule::SarsaLambda(lambda) => ensure(is_fraction(lambda), Error::NotAFraction)?,
            Rule::ActorCritic(ratio) => ensure(is_positive(ratio), Error::NotPositive)?,
            _ => {}
        }
        match self.exploration {
            Exploration::Epsilon(epsilon) => ensure(epsilon.stays_below(1.0), Error::NotAFraction),
            Exploration::Boltzmann(heat) => ensure(heat.stays_below(f32::MAX), Error::NotPositive),
            Exploration::Pursuit(rate) => ensure(is_fraction(rate), Error::NotAFraction),
            Exploration::Vdbe(scale) | Exploration::Bmc(scale) => {
                ensure(is_positive(scale), Error::NotPositive)
            }
        }?;
        if let Some(adaptation) = &self.adaptation {
            let trials = &adaptation.trials;
            let positive = is_positive(adaptation.handicap)
                && (adaptation.trust == 0.0 || is_positive(adaptation.trust))
                && (trials.threshold == 0.0 || is_positive(trials.threshold))
                && trials.steps > 0
                && trials.memory > 1;
            ensure(positive, Error::NotPositive)?;
            ensure(trials.baseline_every >= 2, Error::InvalidBaseline)?;
        }
        let fits_ring = self.ring >= u32::from(self.n_step) + 2;
        ensure((1..=MAX_N_STEP).contains(&self.n_step) && fits_ring, Error::InvalidNStep)
    }

    fn check_combination(&self) -> Result<(), Error> {
        if matches!(self.rule, Rule::SarsaLambda(_) | Rule::ActorCritic(_)) {
            let has_copies = self.apply_every > 1 || self.target_every > 0;
            ensure(self.n_step == 1 && self.replays == 0 && !has_copies, Error::OnlineOnly)?;
        }
        if matches!(self.rule, Rule::ActorCritic(_)) {
            let is_softmax = matches!(self.exploration, Exploration::Boltzmann(_));
            ensure(is_softmax && self.shared_value, Error::ActorSettings)?;
        }
        if let FeatureSet::Hidden(width) = self.features {
            ensure(width > 0 && self.adaptation.is_some(), Error::NoHiddenLayer)?;
        }
        Ok(())
    }
}
