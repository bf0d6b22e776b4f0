//! The ways in which a pole, its motor and its angle sensor differ from nominal.

use crate::{Kind, Parameter};

const MAX_DELAY: usize = 15;

#[derive(Clone, Debug)]
pub(crate) struct Faults {
    pub mass: f64,
    pub length: f64,
    pub angle_offset: f64,
    gain: f64,
    bias: f64,
    delay: usize,
    /// The latest commands, newest at `head`.
    commands: [f64; MAX_DELAY + 1],
    head: usize,
}

impl Default for Faults {
    fn default() -> Self {
        Self {
            mass: 1.0,
            length: 1.0,
            angle_offset: 0.0,
            gain: 1.0,
            bias: 0.0,
            delay: 0,
            commands: [0.0; MAX_DELAY + 1],
            head: 0,
        }
    }
}

impl Faults {
    pub const fn parameters(max_bias: f64, max_angle_offset: f64) -> [Parameter; 6] {
        [
            Parameter::real("mass", "the pole's mass, as a multiple of nominal", 1.0, 0.01, 100.0),
            Parameter::real("length", "its length, as a multiple of nominal", 1.0, 0.01, 100.0),
            Parameter::real("gain", "motor strength, as a multiple of nominal", 1.0, -10.0, 10.0),
            Parameter::real("bias", "added to the motor's output", 0.0, -max_bias, max_bias),
            Parameter::real(
                "angle_offset",
                "radians added to the angle sensor's reading",
                0.0,
                -max_angle_offset,
                max_angle_offset,
            ),
            Parameter {
                name: "delay",
                about: "steps before a command reaches the motor",
                default: 0.0,
                kind: Kind::Whole(0, MAX_DELAY as u32),
            },
        ]
    }

    pub fn set(&mut self, name: &str, value: f64) {
        match name {
            "mass" => self.mass = value,
            "length" => self.length = value,
            "gain" => self.gain = value,
            "bias" => self.bias = value,
            "angle_offset" => self.angle_offset = value,
            "delay" => self.delay = value as usize,
            _ => {}
        }
    }

    /// Forgets the commands on their way to the motor.
    pub fn reset(&mut self) {
        self.commands.fill(0.0);
    }

    /// What the motor puts out in the step in which it is sent `command`.
    pub fn drive(&mut self, command: f64) -> f64 {
        let len = self.commands.len();
        self.head = (self.head + 1) % len;
        self.commands[self.head] = command;
        self.gain * self.commands[self.head.wrapping_sub(self.delay) % len] + self.bias
    }
}
