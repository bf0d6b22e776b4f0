//! The names and ranges of what the driver sees and does.

use core::f32::consts::PI;

use super::{MAX_SPEED, MAX_STEERING, SIGHT};
use crate::Channel;

const fn within(name: &'static str, unit: &'static str, limit: f64) -> Channel<'static> {
    Channel::continuous(name, unit, -limit as f32, limit as f32)
}

const fn distance(name: &'static str) -> Channel<'static> {
    within(name, "m", SIGHT)
}

macro_rules! observations {
    (waypoints $($waypoint:literal)*, cars $($car:literal)*) => {
        &[
            Channel::continuous("speed", "m/s", 0.0, MAX_SPEED as f32),
            within("steering_angle", "rad", MAX_STEERING),
            within("lane_offset", "m", 6.0),
            Channel::continuous("heading_error", "rad", -PI, PI),
            distance("goal_ahead"),
            distance("goal_left"),
            $(
                distance(concat!("waypoint_", $waypoint, "_ahead")),
                distance(concat!("waypoint_", $waypoint, "_left")),
            )*
            within("previous_acceleration", "", 1.0),
            within("previous_steering", "", 1.0),
            $(
                Channel::continuous(concat!("car_", $car, "_present"), "", 0.0, 1.0),
                distance(concat!("car_", $car, "_ahead")),
                distance(concat!("car_", $car, "_left")),
                within(concat!("car_", $car, "_speed_ahead"), "m/s", 15.0),
                within(concat!("car_", $car, "_speed_left"), "m/s", 15.0),
            )*
        ]
    };
}

pub const OBSERVATIONS: &[Channel<'static>] = observations!(waypoints 1 2 3, cars 1 2 3 4 5 6);

pub const PEDALS_AND_WHEEL: &[Channel<'static>] =
    &[within("acceleration", "", 1.0).with_safe(-1.0), within("steering", "", 1.0).with_safe(0.0)];

pub const LANE_COMMANDS: &[Channel<'static>] = &[Channel::discrete("command", 3).with_safe(0.0)];
