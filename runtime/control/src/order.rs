//! From the robot's order of channels to the policy's, and back.

use haltere_runtime::{Image, Interface, Side};

use crate::Fault;

/// Where each of a policy's channels is among the robot's. It costs nothing if they agree.
#[derive(Default)]
pub struct Order<'m> {
    /// For each observation and then each action of the policy, the robot's index.
    places: &'m mut [u32],
    /// The same channels' values.
    values: &'m mut [f32],
    observations: usize,
    is_other: bool,
}

impl<'m> Order<'m> {
    pub(crate) const fn memory_len(observations: usize, actions: usize) -> usize {
        2 * (observations + actions)
    }

    pub(crate) fn new(memory: &'m mut [f32], observations: usize) -> Self {
        let (places, values) = memory.split_at_mut(memory.len() / 2);
        let places = bytemuck::must_cast_slice_mut(places);
        Self { places, values, observations, is_other: false }
    }

    /// Takes the order of an image that binds to `robot`.
    pub(crate) fn bind(&mut self, robot: &Interface, image: Option<&Image>) {
        self.is_other = false;
        let Some(image) = image else { return };
        let mut slots = self.places.iter_mut();
        for side in [Side::Observation, Side::Action] {
            for (((_, place), index), slot) in image.bound(side, robot).zip(0..).zip(&mut slots) {
                *slot = place as u32;
                self.is_other |= place != index;
            }
        }
    }

    /// Has `act` read `observation` and write `action` in the policy's order.
    #[inline(always)]
    pub fn around<T>(
        &mut self,
        observation: &[f32],
        action: &mut [f32],
        act: impl FnOnce(&[f32], &mut [f32]) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let is_other = self.is_other;
        let (seen, wanted) =
            if is_other { self.gather(observation) } else { (observation, &mut *action) };
        let result = act(seen, wanted);
        if is_other { self.scatter(action, result) } else { result }
    }

    /// `action`, in the policy's order.
    #[inline(always)]
    pub fn action<'a>(&'a mut self, action: &'a [f32]) -> &'a [f32] {
        if !self.is_other {
            return action;
        }
        let values = self.values.get_mut(self.observations..).unwrap_or_default();
        pick(values, action, self.places.get(self.observations..).unwrap_or_default());
        values
    }

    #[inline(never)]
    fn gather(&mut self, observation: &[f32]) -> (&[f32], &mut [f32]) {
        let (seen, wanted) =
            self.values.split_at_mut_checked(self.observations).unwrap_or_default();
        pick(seen, observation, self.places);
        (seen, wanted)
    }

    #[inline(never)]
    fn scatter<T>(&self, action: &mut [f32], result: Result<T, Fault>) -> Result<T, Fault> {
        use haltere_runtime::Fault::NonFiniteAction;
        let places = self.places.get(self.observations..).unwrap_or_default();
        // An image that names an action twice leaves another out, which must be a fault.
        action.fill(f32::NAN);
        for (&place, &value) in places.iter().zip(self.values.iter().skip(self.observations)) {
            if let Some(slot) = action.get_mut(place as usize) {
                *slot = value;
            }
        }
        result.map_err(|fault| match fault {
            Fault::Policy(NonFiniteAction { index }) => {
                let index = places.get(index as usize).copied().unwrap_or(index);
                Fault::Policy(NonFiniteAction { index })
            }
            other => other,
        })
    }
}

#[inline(never)]
fn pick(to: &mut [f32], from: &[f32], places: &[u32]) {
    for (value, &place) in to.iter_mut().zip(places) {
        *value = from.get(place as usize).copied().unwrap_or(f32::NAN);
    }
}
