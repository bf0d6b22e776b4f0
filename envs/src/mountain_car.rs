//! `MountainCar-v0` and `MountainCarContinuous-v0`.

use crate::plant::{choice, goal_verdict, only, write};
use crate::{Channel, Interface, Plant, Rng, Step, uniform};

const LEFT_WALL: f64 = -1.2;
const RIGHT_END: f64 = 0.6;
const MAX_SPEED: f64 = 0.07;
const GRAVITY: f64 = 0.0025;
const OBSERVATIONS: &[Channel<'static>] = &[
    Channel::continuous("position", "", LEFT_WALL as f32, RIGHT_END as f32),
    Channel::continuous("velocity", "", -MAX_SPEED as f32, MAX_SPEED as f32),
];

fn start(rng: &mut dyn Rng) -> [f64; 2] {
    [uniform(rng, -0.6, -0.4), 0.0]
}

fn roll([position, velocity]: [f64; 2], push: f64) -> [f64; 2] {
    let velocity = velocity + (push - GRAVITY * libm::cos(3.0 * position));
    let velocity = velocity.clamp(-MAX_SPEED, MAX_SPEED);
    let position = (position + velocity).clamp(LEFT_WALL, RIGHT_END);
    [position, if position == LEFT_WALL { velocity.max(0.0) } else { velocity }]
}

fn has_passed([position, velocity]: [f64; 2], goal: f64) -> bool {
    position >= goal && velocity >= 0.0
}

/// Rock a weak car out of a valley by pushing left (0), coasting (1) or pushing right (2).
#[derive(Clone, Debug, Default)]
pub struct MountainCar {
    /// Position and velocity.
    pub state: [f64; 2],
}

impl MountainCar {
    /// What it provides and takes.
    pub const INTERFACE: Interface<'static> = Interface {
        observations: OBSERVATIONS,
        actions: &[Channel::discrete("push", 3).with_safe(1.0)],
        period_us: None,
    };
    const GOAL: f64 = 0.5;
}

impl Plant for MountainCar {
    fn interface(&self) -> Interface<'static> {
        Self::INTERFACE
    }

    fn reset(&mut self, rng: &mut dyn Rng) {
        self.state = start(rng);
    }

    fn observe(&self, observation: &mut [f32]) {
        write(observation, self.state);
    }

    fn step(&mut self, action: &[f32], _: &mut dyn Rng) -> Step {
        self.state = roll(self.state, 0.001 * (f64::from(choice(action, 3)) - 1.0));
        Step::new(-1.0, has_passed(self.state, Self::GOAL))
    }

    fn time_limit(&self) -> Option<u32> {
        Some(200)
    }

    fn solved_at(&self) -> Option<f64> {
        Some(-110.0)
    }

    fn verdict(&self) -> Option<&'static str> {
        goal_verdict(has_passed(self.state, Self::GOAL))
    }
}

/// [`MountainCar`] with a throttle, which is charged for, and a prize at the top.
#[derive(Clone, Debug, Default)]
pub struct MountainCarContinuous {
    /// Position and velocity.
    pub state: [f64; 2],
}

impl MountainCarContinuous {
    /// What it provides and takes.
    pub const INTERFACE: Interface<'static> = Interface {
        observations: OBSERVATIONS,
        actions: &[Channel::continuous("force", "", -1.0, 1.0).with_safe(0.0)],
        period_us: None,
    };
    /// Gymnasium keeps this task's state in `f32`, and compares it there.
    const GOAL: f64 = 0.45_f32 as f64;
}

impl Plant for MountainCarContinuous {
    fn interface(&self) -> Interface<'static> {
        Self::INTERFACE
    }

    fn reset(&mut self, rng: &mut dyn Rng) {
        self.state = start(rng);
    }

    fn observe(&self, observation: &mut [f32]) {
        write(observation, self.state);
    }

    fn step(&mut self, action: &[f32], _: &mut dyn Rng) -> Step {
        let force = only(action);
        self.state = roll(self.state, 0.0015 * force.clamp(-1.0, 1.0)).map(|x| f64::from(x as f32));
        let arrived = has_passed(self.state, Self::GOAL);
        Step::new(if arrived { 100.0 } else { 0.0 } - 0.1 * force * force, arrived)
    }

    fn time_limit(&self) -> Option<u32> {
        Some(999)
    }

    fn solved_at(&self) -> Option<f64> {
        Some(90.0)
    }

    fn verdict(&self) -> Option<&'static str> {
        goal_verdict(has_passed(self.state, Self::GOAL))
    }
}
