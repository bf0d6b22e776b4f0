//! Tasks and comparisons that the tests share.

use haltere_envs::{Channel, Interface, Plant, Rng, Step, uniform};
use haltere_sim::Task;
use haltere_train::{Session, Settings, Sources};

pub const ALGORITHMS: [&str; 7] = ["dqn", "ddpg", "td3", "sac", "ppo", "a2c", "a3c"];

pub fn task(name: &str) -> Task {
    Task::new(name, &[] as &[&str]).unwrap()
}

/// From overrides with spaces between them.
pub fn settings(task: &Task, overrides: &str) -> Settings {
    Settings::new(task, &Sources::set(overrides.split_whitespace())).unwrap()
}

pub fn trained(task: &Task, overrides: &str) -> Session {
    let mut session = Session::new(task, settings(task, overrides)).unwrap();
    session.finish().unwrap();
    session
}

#[track_caller]
pub fn assert_close(given: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(given.len(), expected.len());
    let scale = expected.iter().fold(0.0, |largest: f32, value| largest.max(value.abs()));
    for (index, (given, expected)) in given.iter().zip(expected).enumerate() {
        assert!(
            (given - expected).abs() <= tolerance * scale,
            "{given} is not {expected}, at {index}"
        );
    }
}

pub const CONTINUOUS: &[Channel] =
    &[Channel::continuous("lift", "N", 0.1, 0.7), Channel::continuous("turn", "", -30.0, 10.0)];
pub const DISCRETE: &[Channel] = &[Channel::discrete("gear", 3), Channel::discrete("lane", 5)];
pub const MIXED: &[Channel] = &[CONTINUOUS[0], DISCRETE[1]];
pub const UNBOUNDED: &[Channel] = &[Channel::unbounded("force")];

/// A user's plant. Each step it shows where in their ranges its two actions should be, and charges
/// the squared miss. A `mode` of one reverses the first. It panics at a command out of bounds.
pub fn aiming(actions: &'static [Channel<'static>]) -> Task {
    Task::from_plant("Aiming <&>", move || Aiming { actions, aim: [0.0; 2], mode: false })
}

struct Aiming {
    actions: &'static [Channel<'static>],
    aim: [f64; 2],
    mode: bool,
}

impl Plant for Aiming {
    fn interface(&self) -> Interface<'static> {
        const OBSERVATIONS: &[Channel] = &[
            Channel::unbounded("first"),
            Channel::discrete("mode", 2),
            Channel::unbounded("<b>second"),
        ];
        Interface { observations: OBSERVATIONS, actions: self.actions, period_us: Some(10_000) }
    }

    fn reset(&mut self, rng: &mut dyn Rng) {
        self.aim = [uniform(rng, 0.0, 1.0), uniform(rng, 0.0, 1.0)];
        self.mode = rng.next_u32().is_multiple_of(2);
    }

    fn observe(&self, observation: &mut [f32]) {
        let first = if self.mode { 1.0 - self.aim[0] } else { self.aim[0] };
        // Scales that only normalisation makes learnable.
        observation.copy_from_slice(&[
            (5000.0 + 1000.0 * first) as f32,
            f32::from(self.mode),
            0.01 * self.aim[1] as f32,
        ]);
    }

    fn step(&mut self, action: &[f32], rng: &mut dyn Rng) -> Step {
        let misses =
            action.iter().zip(self.actions).zip(self.aim).map(|((&value, channel), aim)| {
                assert!(
                    (channel.low..=channel.high).contains(&value),
                    "{value} for {}",
                    channel.name
                );
                (f64::from((value - channel.low) / (channel.high - channel.low)) - aim).powi(2)
            });
        let reward = -misses.sum::<f64>();
        self.reset(rng);
        Step::new(reward, false)
    }

    fn time_limit(&self) -> Option<u32> {
        Some(10)
    }
}

/// One state that pays `reward` each step. An episode is two steps, and `terminates` or is cut off.
pub fn annuity(reward: f64, terminates: bool) -> Task {
    Task::from_plant("Annuity", move || Annuity { reward, terminates, steps: 0 })
}

struct Annuity {
    reward: f64,
    terminates: bool,
    steps: u32,
}

impl Plant for Annuity {
    fn interface(&self) -> Interface<'static> {
        const OBSERVATIONS: &[Channel] = &[Channel::unbounded("steps")];
        Interface { observations: OBSERVATIONS, actions: &CONTINUOUS[..1], period_us: None }
    }

    fn reset(&mut self, _: &mut dyn Rng) {
        self.steps = 0;
    }

    fn observe(&self, observation: &mut [f32]) {
        observation[0] = if self.terminates { self.steps as f32 } else { 0.0 };
    }

    fn step(&mut self, _: &[f32], _: &mut dyn Rng) -> Step {
        self.steps += 1;
        Step::new(self.reward, self.terminates && self.steps == 2)
    }

    fn time_limit(&self) -> Option<u32> {
        Some(2)
    }
}

/// Shows a number from -1 to 1 at first, and ten steps later charges the answer's squared miss.
pub fn recalling() -> Task {
    Task::from_plant("Recalling", || Recalling { number: 0.0, steps: 0 })
}

struct Recalling {
    number: f64,
    steps: u32,
}

impl Plant for Recalling {
    fn interface(&self) -> Interface<'static> {
        const OBSERVATIONS: &[Channel] = &[Channel::unbounded("shown")];
        const ACTIONS: &[Channel] = &[Channel::continuous("answer", "", -1.0, 1.0)];
        Interface { observations: OBSERVATIONS, actions: ACTIONS, period_us: None }
    }

    fn reset(&mut self, rng: &mut dyn Rng) {
        *self = Self { number: uniform(rng, -1.0, 1.0), steps: 0 };
    }

    fn observe(&self, observation: &mut [f32]) {
        observation[0] = if self.steps == 0 { self.number as f32 } else { 0.0 };
    }

    fn step(&mut self, action: &[f32], _: &mut dyn Rng) -> Step {
        self.steps += 1;
        let (miss, asked) = (f64::from(action[0]) - self.number, self.steps == 11);
        Step::new(if asked { -miss * miss } else { 0.0 }, asked)
    }
}
