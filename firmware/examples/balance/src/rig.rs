//! A simulated pendulum in the place of sensors and a motor. It never stops, so it has no episodes.

use haltere_control::{Feedback, Robot};
use haltere_envs::{Interface, Outcome, Pendulum, Plant, uniform};
use haltere_learn::{DefaultRng, SeedableRng};

use crate::script::Script;

/// Every ten seconds, somebody knocks it over.
const STEPS_BETWEEN_KNOCKS: u32 = 200;

pub struct Rig {
    pendulum: Pendulum,
    rng: DefaultRng,
    script: Script,
    /// Sensor readings so far.
    pub steps: u32,
    /// The last command to the motor, and the step on which it came.
    pub command: (f32, u32),
    /// The rewards since it was last cleared.
    pub earned: f32,
}

impl Rig {
    pub fn new(script: Script) -> Self {
        let mut pendulum = Pendulum::default();
        pendulum.state = [core::f64::consts::PI, 0.0];
        let rng = DefaultRng::seed_from_u64(script.seed.into());
        Self { pendulum, rng, script, steps: 0, command: (0.0, 0), earned: 0.0 }
    }
}

impl Robot for Rig {
    fn interface(&self) -> Interface<'static> {
        Pendulum::INTERFACE
    }

    fn sense(&mut self, observation: &mut [f32], now_us: u32) -> Option<u32> {
        self.steps += 1;
        if self.steps == self.script.lengthen_at {
            self.pendulum.configure("length", 1.4).ok()?;
        }
        self.pendulum.step(&[self.command.0], &mut self.rng);
        if self.steps.is_multiple_of(STEPS_BETWEEN_KNOCKS) {
            self.pendulum.state[1] = uniform(&mut self.rng, -3.0, 3.0);
        }
        self.pendulum.observe(observation);
        if self.steps == self.script.break_sensor_at {
            *observation.get_mut(2)? = f32::NAN;
        }
        Some(now_us)
    }

    fn actuate(&mut self, action: &[f32]) {
        self.command = (action[0], self.steps);
    }

    /// From the sensors alone, as on a real rig: upright, still and cheap is best.
    fn feedback(&mut self, observation: &[f32]) -> Option<Feedback> {
        let &[cos, sin, speed] = observation else { return None };
        let (angle, torque) = (libm::atan2f(sin, cos), self.command.0);
        let reward = -(angle * angle + 0.1 * speed * speed + 0.001 * torque * torque);
        self.earned += reward;
        Some(Feedback { reward, outcome: Outcome::Continuing })
    }
}
