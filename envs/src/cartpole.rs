//! `CartPole-v1`.

use crate::faults::Faults;
use crate::plant::{choice, write};
use crate::{Channel, Interface, Parameter, Plant, Rng, Step, uniform};

const GRAVITY: f64 = 9.8;
const CART_MASS: f64 = 1.0;
const POLE_MASS: f64 = 0.1;
const HALF_LENGTH: f64 = 0.5;
const FORCE: f64 = 10.0;
const DT: f64 = 0.02;
const MAX_X: f64 = 2.4;
const MAX_THETA: f64 = 12.0 * core::f64::consts::TAU / 360.0;
/// The sensors read twice as far as an episode may go.
const X_RANGE: f64 = 2.0 * MAX_X;
const THETA_RANGE: f64 = 2.0 * MAX_THETA;

/// Balance a pole by pushing its cart left (0) or right (1). Neither push is a safe action.
#[derive(Clone, Debug, Default)]
pub struct CartPole {
    /// The cart's position and speed, then the pole's angle and its rate.
    pub state: [f64; 4],
    faults: Faults,
}

impl CartPole {
    /// What it provides and takes.
    pub const INTERFACE: Interface<'static> = Interface {
        observations: &[
            Channel::continuous("x", "m", -X_RANGE as f32, X_RANGE as f32),
            Channel::continuous("x_dot", "m/s", f32::NEG_INFINITY, f32::INFINITY),
            Channel::continuous("theta", "rad", -THETA_RANGE as f32, THETA_RANGE as f32),
            Channel::continuous("theta_dot", "rad/s", f32::NEG_INFINITY, f32::INFINITY),
        ],
        actions: &[Channel::discrete("push", 2)],
        period_us: Some(20_000),
    };
    const PARAMETERS: [Parameter; 6] = Faults::parameters(50.0, 0.2);
}

impl Plant for CartPole {
    fn interface(&self) -> Interface<'static> {
        Self::INTERFACE
    }

    fn reset(&mut self, rng: &mut dyn Rng) {
        self.state = core::array::from_fn(|_| uniform(rng, -0.05, 0.05));
        self.faults.reset();
    }

    fn observe(&self, observation: &mut [f32]) {
        let [x, x_dot, theta, theta_dot] = self.state;
        let theta = (theta + self.faults.angle_offset).clamp(-THETA_RANGE, THETA_RANGE);
        write(observation, [x.clamp(-X_RANGE, X_RANGE), x_dot, theta, theta_dot]);
    }

    fn step(&mut self, action: &[f32], _: &mut dyn Rng) -> Step {
        let [x, x_dot, theta, theta_dot] = self.state;
        let force = self.faults.drive(if choice(action, 2) == 1 { FORCE } else { -FORCE });
        let mass = POLE_MASS * self.faults.mass;
        let length = HALF_LENGTH * self.faults.length;
        let total_mass = CART_MASS + mass;

        let (sin, cos) = libm::sincos(theta);
        let push = (force + mass * length * theta_dot * theta_dot * sin) / total_mass;
        let theta_acceleration =
            (GRAVITY * sin - cos * push) / (length * (4.0 / 3.0 - mass * cos * cos / total_mass));
        let x_acceleration = push - mass * length * theta_acceleration * cos / total_mass;
        self.state = [
            x + DT * x_dot,
            x_dot + DT * x_acceleration,
            theta + DT * theta_dot,
            theta_dot + DT * theta_acceleration,
        ];
        Step::new(1.0, self.state[0].abs() > MAX_X || self.state[2].abs() > MAX_THETA)
    }

    fn time_limit(&self) -> Option<u32> {
        Some(500)
    }

    fn solved_at(&self) -> Option<f64> {
        Some(475.0)
    }

    fn parameters(&self) -> &'static [Parameter] {
        &Self::PARAMETERS
    }

    fn set_parameter(&mut self, name: &str, value: f64) {
        self.faults.set(name, value);
    }
}
