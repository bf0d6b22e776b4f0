//! `Quadrotor`: a rigid body the size of a Crazyflie, with four lagging motors.
//!
//! The world's z points up. The body's x points forward and its y to the left.

use core::array::from_fn;
use core::f64::consts::{FRAC_PI_2, PI};

use libm::{exp, sincos, sqrt};

use crate::plant::write;
use crate::{Channel, Interface, Location, Parameter, Plant, Rng, SUCCESS, Step, TIMEOUT, uniform};

const GRAVITY: f64 = 9.81;
const MASS: f64 = 0.027;
const INERTIA: [f64; 3] = [1.4e-5, 1.4e-5, 2.17e-5];
/// Of one rotor, in newtons.
const MAX_THRUST: f64 = 0.15;
/// The command that holds the nominal mass in the air.
const HOVER: f64 = MASS * GRAVITY / (4.0 * MAX_THRUST);
/// From the centre to a rotor, along x or y.
const ARM: f64 = 0.0325;
/// A rotor's drag torque for each newton of thrust.
const DRAG_ARM: f64 = 0.006;
/// For each rotor, the signs of its x, its y and its drag torque.
const ROTORS: [[f64; 3]; 4] =
    [[1.0, -1.0, -1.0], [-1.0, -1.0, 1.0], [-1.0, 1.0, -1.0], [1.0, 1.0, 1.0]];
const SUBSTEPS: usize = 2;
const DT: f64 = 0.01 / SUBSTEPS as f64;
/// An episode ends this far from the target along any axis, and succeeds this near to it.
const ARENA: f64 = 2.0;
const TOLERANCE: f64 = 0.1;

const fn free(name: &'static str, unit: &'static str) -> Channel<'static> {
    Channel::continuous(name, unit, f32::NEG_INFINITY, f32::INFINITY)
}

const fn cosine(name: &'static str) -> Channel<'static> {
    Channel::continuous(name, "", -1.0, 1.0)
}

const fn fraction(name: &'static str) -> Channel<'static> {
    Channel::continuous(name, "", 0.0, 1.0)
}

fn norm(vector: [f64; 3]) -> f64 {
    sqrt(vector.iter().map(|value| value * value).sum())
}

/// The product of two quaternions, each with its real part first.
fn multiply([a, b, c, d]: [f64; 4], [w, x, y, z]: [f64; 4]) -> [f64; 4] {
    [
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    ]
}

/// Recover from a tumble and hold a position, by commanding each motor's share of full thrust.
#[derive(Clone, Debug)]
pub struct Quadrotor {
    /// From the target, in metres.
    pub position: [f64; 3],
    /// In the world's frame.
    pub velocity: [f64; 3],
    /// A unit quaternion from the body's frame to the world's, real part first.
    pub attitude: [f64; 4],
    /// In the body's frame.
    pub spin: [f64; 3],
    /// Each rotor's share of its full speed.
    pub rotors: [f64; 4],
    mass: f64,
    gain: f64,
    motor_lag: f64,
    tilt: f64,
}

impl Default for Quadrotor {
    fn default() -> Self {
        let [mass, gain, motor_lag, tilt] = Self::PARAMETERS.map(|parameter| parameter.default);
        Self {
            position: [0.0; 3],
            velocity: [0.0; 3],
            attitude: [1.0, 0.0, 0.0, 0.0],
            spin: [0.0; 3],
            rotors: [sqrt(HOVER); 4],
            mass,
            gain,
            motor_lag,
            tilt,
        }
    }
}

impl Quadrotor {
    /// What it provides and takes.
    pub const INTERFACE: Interface<'static> = Interface {
        observations: &[
            free("x", "m"),
            free("y", "m"),
            free("z", "m"),
            cosine("r11"),
            cosine("r12"),
            cosine("r13"),
            cosine("r21"),
            cosine("r22"),
            cosine("r23"),
            cosine("r31"),
            cosine("r32"),
            cosine("r33"),
            free("x_dot", "m/s"),
            free("y_dot", "m/s"),
            free("z_dot", "m/s"),
            free("roll_rate", "rad/s"),
            free("pitch_rate", "rad/s"),
            free("yaw_rate", "rad/s"),
            fraction("rotor_1"),
            fraction("rotor_2"),
            fraction("rotor_3"),
            fraction("rotor_4"),
        ],
        actions: &[
            fraction("motor_1").with_safe(0.0),
            fraction("motor_2").with_safe(0.0),
            fraction("motor_3").with_safe(0.0),
            fraction("motor_4").with_safe(0.0),
        ],
        period_us: Some(10_000),
    };
    const PARAMETERS: [Parameter; 4] = [
        Parameter::real("mass", "mass and inertia, as a multiple of nominal", 1.0, 0.1, 10.0),
        Parameter::real("gain", "motor strength, as a multiple of nominal", 1.0, 0.0, 10.0),
        Parameter::real("motor_lag", "the motors' time constant, in seconds", 0.04, DT, 1.0),
        Parameter::real("tilt", "the greatest tilt at the start, in radians", FRAC_PI_2, 0.0, PI),
    ];

    /// The rows of the matrix that turns the body's frame into the world's.
    fn rotation(&self) -> [[f64; 3]; 3] {
        let [w, x, y, z] = self.attitude;
        [
            [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y - w * z), 2.0 * (x * z + w * y)],
            [2.0 * (x * y + w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z - w * x)],
            [2.0 * (x * z - w * y), 2.0 * (y * z + w * x), 1.0 - 2.0 * (x * x + y * y)],
        ]
    }

    fn advance(&mut self, wanted_speeds: [f64; 4]) {
        let (mut thrust, mut torque) = (0.0, [0.0; 3]);
        for ((speed, wanted), [x, y, drag]) in self.rotors.iter_mut().zip(wanted_speeds).zip(ROTORS)
        {
            *speed += (wanted - *speed) * (DT / self.motor_lag);
            let force = self.gain * MAX_THRUST * *speed * *speed;
            let arms = [y * ARM, -x * ARM, drag * DRAG_ARM];
            thrust += force;
            torque = from_fn(|axis| torque[axis] + arms[axis] * force);
        }
        let (rotation, spin) = (self.rotation(), self.spin);
        for axis in 0..3 {
            let (next, last) = ((axis + 1) % 3, (axis + 2) % 3);
            let gyroscopic = (INERTIA[next] - INERTIA[last]) * spin[next] * spin[last];
            self.spin[axis] += DT * (torque[axis] / self.mass + gyroscopic) / INERTIA[axis];
            let weight = if axis == 2 { GRAVITY } else { 0.0 };
            self.velocity[axis] += DT * (rotation[axis][2] * thrust / (MASS * self.mass) - weight);
            self.position[axis] += DT * self.velocity[axis];
        }
        let [x, y, z] = self.spin.map(|rate| 0.5 * DT * rate);
        let turned = multiply(self.attitude, [1.0, x, y, z]);
        let length = sqrt(turned.iter().map(|part| part * part).sum());
        self.attitude = turned.map(|part| part / length);
    }

    fn has_escaped(&self) -> bool {
        !self.position.iter().all(|distance| distance.abs() <= ARENA)
    }
}

impl Plant for Quadrotor {
    fn interface(&self) -> Interface<'static> {
        Self::INTERFACE
    }

    fn reset(&mut self, rng: &mut dyn Rng) {
        let mut within = |limit: f64| uniform(rng, -limit, limit);
        self.position = from_fn(|_| within(0.5));
        self.velocity = from_fn(|_| within(1.0));
        self.spin = from_fn(|_| within(3.0));
        let (yaw, tilt, towards) =
            (sincos(within(PI) / 2.0), sincos(within(self.tilt) / 2.0), sincos(within(PI)));
        let tilted = [tilt.1, tilt.0 * towards.1, tilt.0 * towards.0, 0.0];
        self.attitude = multiply(tilted, [yaw.1, 0.0, 0.0, yaw.0]);
        self.rotors = [sqrt(HOVER); 4];
    }

    fn observe(&self, observation: &mut [f32]) {
        let rotation = self.rotation();
        let parts =
            [&self.position, rotation.as_flattened(), &self.velocity, &self.spin, &self.rotors];
        write(observation, parts.into_iter().flatten().copied());
    }

    fn step(&mut self, action: &[f32], _: &mut dyn Rng) -> Step {
        let commands: [f64; 4] =
            from_fn(|motor| action.get(motor).map_or(0.0, |&it| f64::from(it).clamp(0.0, 1.0)));
        (0..SUBSTEPS).for_each(|_| self.advance(commands.map(sqrt)));

        let distance = norm(self.position);
        let effort: f64 =
            commands.iter().map(|command| (command - HOVER) * (command - HOVER)).sum();
        let cost = 0.2 * distance + 0.02 * norm(self.spin) + 0.1 * effort;
        // Never negative, so that flying away is never a way to cut losses.
        let reward = (0.5 + 0.5 * exp(-distance / TOLERANCE) - cost).max(0.0);
        Step::new(reward, self.has_escaped())
    }

    fn time_limit(&self) -> Option<u32> {
        Some(500)
    }

    fn verdict(&self) -> Option<&'static str> {
        let is_there = norm(self.position) <= TOLERANCE;
        Some(if self.has_escaped() {
            "escaped"
        } else if is_there {
            SUCCESS
        } else {
            TIMEOUT
        })
    }

    fn location(&self) -> Option<Location> {
        Some(self.position)
    }

    /// A cross on the target, whose arms reach as far as counts as success.
    fn landmarks(&self) -> &'static [&'static [Location]] {
        const ARM: f64 = TOLERANCE;
        &[&[[-ARM, 0.0, 0.0], [ARM, 0.0, 0.0]], &[[0.0, -ARM, -ARM], [0.0, ARM, ARM]]]
    }

    fn parameters(&self) -> &'static [Parameter] {
        &Self::PARAMETERS
    }

    fn set_parameter(&mut self, name: &str, value: f64) {
        match name {
            "mass" => self.mass = value,
            "gain" => self.gain = value,
            "motor_lag" => self.motor_lag = value,
            _ => self.tilt = value,
        }
    }
}
