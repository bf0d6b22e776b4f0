//! The guard between one driver and the next: where the joints are, and the ramp or blend under way.

use super::{Guard, blame_action};
use crate::Fault;
use crate::transition::{self, Phase};

impl Guard<'_> {
    /// As [`forget`](Self::forget), and has actions that follow an observation start from its next
    /// reading.
    pub fn start(&mut self) {
        self.forget();
        if self.follows {
            self.phase = Phase::Starting;
        }
    }

    /// Has the next `duration_us` of actions blend from the last one. A ramp goes on instead.
    pub(crate) fn blend(&mut self, duration_us: u32) {
        let steps = duration_us.div_ceil(self.period_us.max(1));
        self.phase = match self.phase {
            Phase::Starting => Phase::Starting,
            // It starts again, as the new one may end elsewhere.
            Phase::Ramping { .. } if self.ramp_steps > 0 => {
                Phase::Ramping { steps_left: self.ramp_steps }
            }
            _ => Phase::Blending { steps_left: steps, steps },
        };
    }

    /// Whether every action that ramps was last measured near its ramp's end: within `share` of its
    /// range, or of a turn if that is less.
    pub fn is_near_pose(&self, share: f32) -> bool {
        self.actions.iter().zip(&*self.joints).all(|(limit, joint)| {
            let reach = share * (limit.bounds.high - limit.bounds.low).min(core::f32::consts::TAU);
            joint.ramp_to.is_nan() || (joint.reading - joint.ramp_to).abs() <= reach
        })
    }

    /// Has the policy take over at once, from where the actions are measured.
    pub fn skip_ramp(&mut self) {
        let pairs = self.actions.iter_mut().zip(&*self.joints);
        pairs.filter(|(_, it)| it.reading.is_finite()).for_each(|(to, it)| to.last = it.reading);
        self.phase = Phase::Steady;
    }

    /// Whether the policy has yet to take over.
    pub fn is_ramping(&self) -> bool {
        self.ramp_steps > 0 && matches!(self.phase, Phase::Starting | Phase::Ramping { .. })
    }

    /// If the policy has yet to take over, writes the next action on the way there, and says so.
    #[inline]
    pub fn ramp(&mut self, action: &mut [f32]) -> bool {
        self.follows && self.ramp_joints(action)
    }

    #[inline(never)]
    fn ramp_joints(&mut self, action: &mut [f32]) -> bool {
        if self.phase == Phase::Starting {
            self.skip_ramp();
            self.phase = Phase::Ramping { steps_left: self.ramp_steps };
        }
        let Phase::Ramping { steps_left } = self.phase else { return false };
        self.phase = Phase::Steady;
        if steps_left == 0 {
            return false;
        }
        if let steps_left @ 1.. = transition::ramp(self.actions, self.joints, steps_left) {
            self.phase = Phase::Ramping { steps_left };
        }
        action.iter_mut().zip(&*self.actions).for_each(|(to, limit)| *to = limit.last);
        true
    }

    /// Whether any action follows an observation.
    pub(crate) fn follows(&self) -> bool {
        self.follows
    }

    /// Whether an action is to stay where it is measured, and has never been.
    pub(crate) fn lacks_reading(&self) -> bool {
        self.follows && self.joints.iter().any(|it| it.holds != 0 && it.reading.is_nan())
    }

    /// Notes where the joints are, if `observation` is within the ranges.
    pub(crate) fn measure(&mut self, observation: &mut [f32]) {
        if self.clamp(observation).is_ok() {
            self.note_readings(observation);
        }
    }

    #[inline(never)]
    pub(super) fn note_readings(&mut self, observation: &[f32]) {
        self.stopped_us = 0;
        for joint in &mut *self.joints {
            if let Some(&position) = observation.get(joint.observation as usize) {
                joint.reading = joint.travel.clamp(position);
            }
        }
    }

    #[cold]
    pub(super) fn limit_blend(
        &mut self,
        steps: [u32; 2],
        wanted: &[f32],
        action: &mut [f32],
    ) -> Result<(), Fault> {
        if !wanted.iter().all(|value| value.is_finite()) {
            return Err(blame_action(wanted));
        }
        transition::blend(self.actions, self.joints, steps.map(|it| it.max(1)), wanted, action);
        self.actions.iter_mut().zip(action).for_each(|(limit, it)| *it = limit.advance(*it));
        self.phase = match steps {
            [steps_left, steps] if steps_left > 1 => {
                Phase::Blending { steps_left: steps_left - 1, steps }
            }
            _ => Phase::Steady,
        };
        Ok(())
    }
}
