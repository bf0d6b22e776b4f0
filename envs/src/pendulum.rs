//! `Pendulum-v1`.

use core::f64::consts::PI;

use crate::faults::Faults;
use crate::plant::{only, wrap_angle, write};
use crate::{Channel, Interface, Parameter, Plant, Rng, Step, uniform};

const GRAVITY: f64 = 10.0;
const DT: f64 = 0.05;
const MAX_SPEED: f64 = 8.0;
const MAX_TORQUE: f64 = 2.0;

/// Swing a pendulum upright and hold it there, with a motor too weak to lift it directly.
#[derive(Clone, Debug, Default)]
pub struct Pendulum {
    /// The angle from upright, never wrapped, and its rate.
    pub state: [f64; 2],
    faults: Faults,
}

impl Pendulum {
    /// What it provides and takes.
    pub const INTERFACE: Interface<'static> = Interface {
        observations: &[
            Channel::continuous("cos_theta", "", -1.0, 1.0),
            Channel::continuous("sin_theta", "", -1.0, 1.0),
            Channel::continuous("theta_dot", "rad/s", -8.0, 8.0),
        ],
        actions: &[Channel::continuous("torque", "N m", -2.0, 2.0).with_safe(0.0)],
        period_us: Some(50_000),
    };
    const PARAMETERS: [Parameter; 6] = Faults::parameters(10.0, PI);
}

impl Plant for Pendulum {
    fn interface(&self) -> Interface<'static> {
        Self::INTERFACE
    }

    fn reset(&mut self, rng: &mut dyn Rng) {
        self.state = [uniform(rng, -PI, PI), uniform(rng, -1.0, 1.0)];
        self.faults.reset();
    }

    fn observe(&self, observation: &mut [f32]) {
        let (sin, cos) = libm::sincos(self.state[0] + self.faults.angle_offset);
        write(observation, [cos, sin, self.state[1]]);
    }

    fn step(&mut self, action: &[f32], _: &mut dyn Rng) -> Step {
        let [theta, speed] = self.state;
        let command = only(action).clamp(-MAX_TORQUE, MAX_TORQUE);
        let error = wrap_angle(theta);
        let cost = error * error + 0.1 * speed * speed + 0.001 * command * command;

        let torque = self.faults.drive(command);
        let Faults { mass, length, .. } = self.faults;
        let acceleration = 3.0 * GRAVITY / (2.0 * length) * libm::sin(theta)
            + 3.0 / (mass * length * length) * torque;
        let speed = (speed + acceleration * DT).clamp(-MAX_SPEED, MAX_SPEED);
        self.state = [theta + speed * DT, speed];
        Step::new(-cost, false)
    }

    fn time_limit(&self) -> Option<u32> {
        Some(200)
    }

    fn parameters(&self) -> &'static [Parameter] {
        &Self::PARAMETERS
    }

    fn set_parameter(&mut self, name: &str, value: f64) {
        self.faults.set(name, value);
    }
}
