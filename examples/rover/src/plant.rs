//! A two-wheeled rover that must park on its goal, although one wheel may be weak.

use std::f64::consts::PI;

use haltere_envs::{
    Channel, Interface, Location, Parameter, Plant, Rng, SUCCESS, Step, TIMEOUT, uniform,
};

const PERIOD_US: u32 = 50_000;
const DT: f64 = PERIOD_US as f64 / 1e6;
/// In metres: between the wheels, and how near the goal is near enough.
const TRACK: f64 = 0.3;
const NEAR: f64 = 0.1;

const OBSERVATIONS: &[Channel] = &[
    Channel::continuous("goal_ahead", "m", -10.0, 10.0),
    Channel::continuous("goal_left", "m", -10.0, 10.0),
];
/// The device commands the safe value after a fault.
const ACTIONS: &[Channel] = &[
    Channel::continuous("left_wheel", "m/s", -1.0, 1.0).with_safe(0.0),
    Channel::continuous("right_wheel", "m/s", -1.0, 1.0).with_safe(0.0),
];
const LEFT_GAIN: Parameter =
    Parameter::real("left_gain", "the left wheel's share of its commanded speed", 1.0, 0.1, 2.0);

/// The goal is at the origin.
pub struct Rover {
    east: f64,
    north: f64,
    heading: f64,
    left_gain: f64,
}

impl Rover {
    pub fn new() -> Self {
        Self { east: 0.0, north: 0.0, heading: 0.0, left_gain: LEFT_GAIN.default }
    }

    fn distance(&self) -> f64 {
        self.east.hypot(self.north)
    }
}

impl Plant for Rover {
    fn interface(&self) -> Interface<'static> {
        Interface { observations: OBSERVATIONS, actions: ACTIONS, period_us: Some(PERIOD_US) }
    }

    fn reset(&mut self, rng: &mut dyn Rng) {
        [self.east, self.north] = [(); 2].map(|()| uniform(rng, -2.0, 2.0));
        self.heading = uniform(rng, -PI, PI);
    }

    fn observe(&self, observation: &mut [f32]) {
        let (sin, cos) = self.heading.sin_cos();
        observation[0] = (-cos * self.east - sin * self.north) as f32;
        observation[1] = (sin * self.east - cos * self.north) as f32;
    }

    fn step(&mut self, action: &[f32], _: &mut dyn Rng) -> Step {
        let (left, right) = (self.left_gain * f64::from(action[0]), f64::from(action[1]));
        let (sin, cos) = self.heading.sin_cos();
        self.east += DT * cos * left.midpoint(right);
        self.north += DT * sin * left.midpoint(right);
        self.heading += DT * (right - left) / TRACK;
        Step::new(-self.distance(), false)
    }

    // The rest is optional.

    fn time_limit(&self) -> Option<u32> {
        Some(120)
    }

    fn verdict(&self) -> Option<&'static str> {
        Some(if self.distance() <= NEAR { SUCCESS } else { TIMEOUT })
    }

    fn location(&self) -> Option<Location> {
        Some([self.east, self.north, 0.0])
    }

    fn parameters(&self) -> &'static [Parameter] {
        &[LEFT_GAIN]
    }

    fn set_parameter(&mut self, _name: &str, value: f64) {
        self.left_gain = value;
    }
}
