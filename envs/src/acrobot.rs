//! `Acrobot-v1`, with the equations of Sutton and Barto's book.

use core::f64::consts::PI;

use libm::{cos, sin, sincos};

use crate::plant::{choice, goal_verdict, wrap_angle, write};
use crate::{Channel, Interface, Plant, Rng, Step, uniform};

const GRAVITY: f64 = 9.8;
const DT: f64 = 0.2;
/// Each link has unit mass, length and inertia, with its centre of mass this far along.
const CENTRE: f64 = 0.5;
const MAX_SPEED_1: f64 = 4.0 * PI;
const MAX_SPEED_2: f64 = 9.0 * PI;

/// Swing the tip of two hanging links above a line, with a torque of -1 (0), 0 (1) or 1 (2) at
/// the elbow.
#[derive(Clone, Debug, Default)]
pub struct Acrobot {
    /// The shoulder and elbow angles, then their rates.
    pub state: [f64; 4],
}

impl Acrobot {
    /// What it provides and takes.
    pub const INTERFACE: Interface<'static> = Interface {
        observations: &[
            Channel::continuous("cos_theta1", "", -1.0, 1.0),
            Channel::continuous("sin_theta1", "", -1.0, 1.0),
            Channel::continuous("cos_theta2", "", -1.0, 1.0),
            Channel::continuous("sin_theta2", "", -1.0, 1.0),
            Channel::continuous("theta1_dot", "rad/s", -MAX_SPEED_1 as f32, MAX_SPEED_1 as f32),
            Channel::continuous("theta2_dot", "rad/s", -MAX_SPEED_2 as f32, MAX_SPEED_2 as f32),
        ],
        actions: &[Channel::discrete("torque", 3).with_safe(1.0)],
        period_us: Some(200_000),
    };

    fn is_above_line(&self) -> bool {
        -cos(self.state[0]) - cos(self.state[0] + self.state[1]) > 1.0
    }
}

fn derivative([theta1, theta2, speed1, speed2]: [f64; 4], torque: f64) -> [f64; 4] {
    let (sin2, cos2) = sincos(theta2);
    let link_inertia = CENTRE * CENTRE + 1.0;
    let d1 = 2.0 * link_inertia + 1.0 + 2.0 * CENTRE * cos2;
    let d2 = link_inertia + CENTRE * cos2;
    let phi2 = CENTRE * GRAVITY * sin(theta1 + theta2);
    let phi1 = -CENTRE * speed2 * (speed2 + 2.0 * speed1) * sin2
        + (CENTRE + 1.0) * GRAVITY * sin(theta1)
        + phi2;
    let acceleration2 = (torque + d2 / d1 * phi1 - CENTRE * speed1 * speed1 * sin2 - phi2)
        / (link_inertia - d2 * d2 / d1);
    [speed1, speed2, -(d2 * acceleration2 + phi1) / d1, acceleration2]
}

fn runge_kutta(state: [f64; 4], torque: f64) -> [f64; 4] {
    let slope_after = |slope: [f64; 4], time: f64| {
        derivative(core::array::from_fn(|i| state[i] + time * slope[i]), torque)
    };
    let k1 = derivative(state, torque);
    let k2 = slope_after(k1, DT / 2.0);
    let k3 = slope_after(k2, DT / 2.0);
    let k4 = slope_after(k3, DT);
    core::array::from_fn(|i| state[i] + DT / 6.0 * (k1[i] + 2.0 * k2[i] + 2.0 * k3[i] + k4[i]))
}

impl Plant for Acrobot {
    fn interface(&self) -> Interface<'static> {
        Self::INTERFACE
    }

    fn reset(&mut self, rng: &mut dyn Rng) {
        self.state = core::array::from_fn(|_| uniform(rng, -0.1, 0.1));
    }

    fn observe(&self, observation: &mut [f32]) {
        let [theta1, theta2, speed1, speed2] = self.state;
        let ((sin1, cos1), (sin2, cos2)) = (sincos(theta1), sincos(theta2));
        write(observation, [cos1, sin1, cos2, sin2, speed1, speed2]);
    }

    fn step(&mut self, action: &[f32], _: &mut dyn Rng) -> Step {
        let torque = f64::from(choice(action, 3)) - 1.0;
        let [theta1, theta2, speed1, speed2] = runge_kutta(self.state, torque);
        self.state = [
            wrap_angle(theta1),
            wrap_angle(theta2),
            speed1.clamp(-MAX_SPEED_1, MAX_SPEED_1),
            speed2.clamp(-MAX_SPEED_2, MAX_SPEED_2),
        ];
        let arrived = self.is_above_line();
        Step::new(if arrived { 0.0 } else { -1.0 }, arrived)
    }

    fn time_limit(&self) -> Option<u32> {
        Some(500)
    }

    fn solved_at(&self) -> Option<f64> {
        Some(-100.0)
    }

    fn verdict(&self) -> Option<&'static str> {
        goal_verdict(self.is_above_line())
    }
}
