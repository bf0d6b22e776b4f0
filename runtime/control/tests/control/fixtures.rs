//! Small policies with known answers, and a robot and clock that a test can steer.
#![allow(dead_code, reason = "several test programs share this file")]

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use haltere_backend::program::{Buffer, Op, Ports, Program, Weights};
use haltere_backend::{Description, Options, assemble};
use haltere_control::{Clock, Feedback, Robot};
use haltere_runtime::{Channel, Interface, Mapping, Outcome};

pub const PERIOD_US: u32 = 10_000;
pub const SAFE: f32 = -0.25;

pub const INTERFACE: Interface = Interface {
    observations: &[
        Channel::continuous("x", "", -10.0, 10.0),
        Channel::continuous("v", "", -10.0, 10.0),
    ],
    actions: &[Channel::continuous("u", "", -1.0, 1.0).with_safe(SAFE)],
    period_us: Some(PERIOD_US),
};

/// An image for `interface` whose action is `gain * x`, plus `memory` times the last applied one.
/// It takes about 16 more bytes for each unit of `width`.
pub fn image_for(interface: &Interface, gain: f32, memory: f32, width: usize) -> Vec<u8> {
    build(interface, gain, memory, width, true)
}

/// As [`image`], from a compiler that was told no names.
pub fn unnamed_image(gain: f32) -> Vec<u8> {
    build(&INTERFACE, gain, 0.0, 1, false)
}

fn build(
    interface: &Interface,
    gain: f32,
    memory: f32,
    width: usize,
    names_stated: bool,
) -> Vec<u8> {
    let mut program = Program::default();
    let observation = program.add(Buffer::Scratch(2));
    let (applied, hidden) =
        (program.add(Buffer::State(1)), program.add(Buffer::Scratch(width + 1)));
    let action = program.add(Buffer::Scratch(1));
    let mut dense = |out, input, weights: Vec<f32>, outputs| {
        let layer = Weights { weights, bias: vec![0.0; outputs] };
        program.push("dense", Op::Dense { out, input, rows: 1, layer });
    };
    dense(hidden, observation, [1.0, 0.0].repeat(width), width);
    dense(hidden.skip(width), applied, vec![memory], 1);
    let mut last = vec![0.0; width + 1];
    (last[0], last[width]) = (gain, 1.0);
    dense(action, hidden, last, 1);
    let ports = Ports {
        observation: observation.take(2),
        action: action.take(1),
        applied_action: Some(applied.take(1)),
        hidden: None,
        preferences: None,
        commands: None,
    };
    let description = Description {
        observations: interface.observations.to_vec(),
        actions: interface.actions.to_vec(),
        names_stated,
        period_us: interface.period_us,
        mapping: Mapping::None,
        constants: &[],
        notes: String::new(),
    };
    assemble(&program, &ports, &description, &Options::default()).unwrap()
}

/// An image for [`INTERFACE`] whose action is `gain * x`.
pub fn image(gain: f32, width: usize) -> Vec<u8> {
    image_for(&INTERFACE, gain, 0.0, width)
}

/// The state of the rig, which the test and the loop share.
pub struct State {
    pub interface: Interface<'static>,
    pub now_us: Cell<u32>,
    pub observation: RefCell<Vec<f32>>,
    /// `None` for a dead sensor.
    pub age_us: Cell<Option<u32>>,
    /// How long the sensors take to read.
    pub delay_us: Cell<u32>,
    pub commands: RefCell<Vec<f32>>,
    pub own_steps: Cell<u32>,
}

#[derive(Clone)]
pub struct Rig(Rc<State>);

impl std::ops::Deref for Rig {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl Rig {
    /// Its clock starts just before it wraps.
    pub fn new(interface: Interface<'static>) -> Self {
        Self(Rc::new(State {
            interface,
            now_us: Cell::new(u32::MAX - 5 * PERIOD_US / 2),
            observation: RefCell::new(vec![0.5, 0.0]),
            age_us: Cell::new(Some(0)),
            delay_us: Cell::new(0),
            commands: RefCell::default(),
            own_steps: Cell::new(0),
        }))
    }

    pub fn wait(&self, duration_us: u32) {
        self.now_us.set(self.now_us.get().wrapping_add(duration_us));
    }

    pub fn last_command(&self) -> f32 {
        *self.commands.borrow().last().unwrap()
    }
}

impl Robot for Rig {
    const HAS_CONTROLLER: bool = true;

    fn interface(&self) -> Interface<'static> {
        self.interface
    }

    fn sense(&mut self, observation: &mut [f32], _: u32) -> Option<u32> {
        self.wait(self.delay_us.get());
        observation.iter_mut().zip(&*self.observation.borrow()).for_each(|(to, from)| *to = *from);
        Some(self.now_us.get().wrapping_sub(self.age_us.get()?))
    }

    fn actuate(&mut self, action: &[f32]) {
        self.commands.borrow_mut().extend(action);
    }

    fn feedback(&mut self, _: &[f32]) -> Option<Feedback> {
        let reward = -self.commands.borrow().last()?.abs();
        Some(Feedback { reward, outcome: Outcome::Continuing })
    }

    fn control(&mut self, _: &[f32], action: &mut [f32]) {
        self.own_steps.set(self.own_steps.get() + 1);
        action.fill(0.75);
    }
}

impl Clock for Rig {
    fn now_us(&self) -> u32 {
        self.now_us.get()
    }

    fn cycles(&self) -> u32 {
        self.now_us.get().wrapping_mul(100)
    }
}
