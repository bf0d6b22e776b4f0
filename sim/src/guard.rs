//! The robot's guard, for a simulated plant that may state less than a robot must.

use haltere_control::{ArmError, Guard};
use haltere_runtime::{Channel, Follow, Image, Interface};

use crate::{Error, Task};

/// Stands in where nobody states a period. Without rate limits, next to nothing depends on it.
const ANY_PERIOD_US: u32 = 10_000;

self_cell::self_cell! {
    pub(crate) struct OwnedGuard {
        owner: self_cell::MutBorrow<Vec<f32>>,
        #[not_covariant]
        dependent: Guard,
    }
}

impl OwnedGuard {
    pub fn with<T>(&mut self, work: impl FnOnce(&mut Guard) -> T) -> T {
        self.with_dependent_mut(|_, guard| work(guard))
    }
}

/// A guard for each copy of a task.
pub(crate) struct Guards {
    pub each: Vec<OwnedGuard>,
    /// Whether someone stated the safe action.
    pub has_safe_action: bool,
    /// Where rate limits start from: the safe action, or else as near to zero as may be.
    pub first_action: Vec<f32>,
}

impl Guards {
    pub fn new(task: &Task, image: Option<&Image>, count: usize) -> Result<Self, Error> {
        let plant = task.enforced();
        // The guard would bind it by name, but the controller that it guards is not rebound.
        let is_other = image.and_then(|image| image.check_fits(&plant).err());
        if let Some(source) = is_other.map(ArmError::Mismatch) {
            return Err(Error::Guard { task: task.name().into(), source });
        }
        let mut actions = plant.actions.to_vec();
        let mut limits_rate = actions.iter().any(|channel| channel.max_rate.is_some());
        for (ours, policy) in actions.iter_mut().zip(image.into_iter().flat_map(Image::actions)) {
            // A task's is only a suggestion, where a firmware's is a fact.
            let stated =
                if task.is_on_firmware() { ours.safe.or(policy.safe) } else { policy.safe };
            let safe = ours.safe.filter(|_| task.is_on_firmware());
            ours.follow = Follow::shared(&Channel { safe, ..*ours }, &policy);
            ours.safe = stated.or(ours.safe);
            limits_rate |= policy.max_rate.is_some() || ours.follow.is_some();
        }
        let is_stated = |it: &Channel| it.safe.is_some() || it.follow.is_some_and(|it| it.holds);
        let has_safe_action = actions.iter().all(is_stated);
        let first = |it: &mut Channel| *it.safe.get_or_insert(0f32.max(it.low).min(it.high));
        let first_action = actions.iter_mut().map(first).collect();
        let period_us = plant.period_us.or(image.and_then(Image::period_us));
        let period_us = period_us.or((!limits_rate).then_some(ANY_PERIOD_US));
        let firmware = Interface { actions: &actions, period_us, ..plant };

        let guard = |_| {
            let memory = vec![0.0; Guard::memory_len(plant.observations.len(), actions.len())];
            OwnedGuard::try_new(self_cell::MutBorrow::new(memory), |memory| {
                Guard::new(&firmware, image, memory.borrow_mut())
            })
        };
        let each = (0..count).map(guard).collect::<Result<_, ArmError>>();
        let each = each.map_err(|source| Error::Guard { task: task.name().into(), source })?;
        Ok(Self { each, has_safe_action, first_action })
    }
}
