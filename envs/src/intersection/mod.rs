//! `Intersection`: an unprotected left turn through traffic.

mod channels;
mod road;
mod traffic;

use core::f64::consts::FRAC_PI_2;

use libm::{atan, sincos, tan};

use self::road::{GOAL, LANE_WIDTH, Place, Pose};
use self::traffic::{Car, Traffic};
use crate::plant::{choice, only, wrap_angle, write};
use crate::{
    Interface, Kind, Location, Nearest, Parameter, Plant, Rng, SUCCESS, Step, TIMEOUT, uniform,
};

const DT: f64 = 0.1;
const WHEELBASE: f64 = 2.7;
const MAX_SPEED: f64 = 10.0;
const MAX_STEERING: f64 = 0.6;
/// The share of the way to its command that the steering goes in a step.
const STEERING_RESPONSE: f64 = 0.5;
const FULL_THROTTLE: f64 = 3.0;
const FULL_BRAKE: f64 = 6.0;
/// How far the driver sees, and how many cars.
const SIGHT: f64 = 50.0;
const CARS_SEEN: usize = 6;
const WAYPOINTS: [f64; 3] = [4.0, 8.0, 16.0];
/// New cars a second in each lane, at each density.
const ARRIVALS: [f64; 3] = [0.12, 0.45, 0.9];
/// Long enough for traffic to fill the roads before an episode starts.
const WARM_UP_STEPS: usize = 100;
/// Earned at the goal, and for each metre towards it.
const PRIZE: f64 = 10.0;
const PER_METRE: f64 = 0.1;
const CRASH_COST: Parameter =
    Parameter::real("crash_cost", "lost in a collision or off the road", 2.0, 0.0, 1e3);
const STEP_COST: Parameter = Parameter::real("step_cost", "lost at each step", 0.005, 0.0, 1e3);

/// What a car is given, as a driving simulator or a drive-by-wire kit takes it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Controls {
    /// From 0 to 1.
    pub throttle: f64,
    /// From 0 to 1. It is zero whenever the throttle is not.
    pub brake: f64,
    /// From -1, full right, to 1, full left.
    pub steering: f64,
}

impl Controls {
    /// Splits a policy's two actions, each from -1 to 1.
    pub fn new(acceleration: f64, steering: f64) -> Self {
        let (throttle, brake) = (acceleration.clamp(0.0, 1.0), (-acceleration).clamp(0.0, 1.0));
        Self { throttle, brake, steering: steering.clamp(-1.0, 1.0) }
    }
}

/// Turn left across a main road, on a kinematic bicycle, among cars that have the right of way.
#[derive(Clone, Debug, Default)]
pub struct Intersection {
    ego: Car,
    heading: f64,
    steering_angle: f64,
    place: Place,
    controls: Controls,
    traffic: Traffic,
    setup: Setup,
}

#[derive(Clone, Copy, Debug)]
struct Setup {
    is_crossroads: bool,
    arrivals: f64,
    takes_commands: bool,
    crash_cost: f64,
    step_cost: f64,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            is_crossroads: true,
            arrivals: ARRIVALS[1],
            takes_commands: false,
            crash_cost: CRASH_COST.default,
            step_cost: STEP_COST.default,
        }
    }
}

impl Intersection {
    /// Where the car is: metres east and north of the junction's centre.
    pub fn position(&self) -> [f64; 2] {
        self.ego.pose.position
    }

    /// Where the other cars are.
    pub fn traffic(&self) -> impl Iterator<Item = [f64; 2]> {
        self.traffic.cars().iter().map(|car| car.pose.position)
    }

    fn put(&mut self, position: [f64; 2], heading: f64) {
        let (sin, cos) = sincos(heading);
        self.ego.pose = Pose { position, direction: [cos, sin] };
        (self.heading, self.place) = (heading, road::place(position));
    }

    fn waypoint(&self, ahead: f64) -> [f64; 2] {
        self.ego.pose.locate(road::waypoint(self.place.along + ahead))
    }

    /// Brakes (0), holds speed (1) or speeds up (2), and keeps to the lane by pure pursuit.
    fn obey(&self, command: u8) -> Controls {
        let [ahead, left] = self.waypoint(WAYPOINTS[0]);
        let angle = atan(2.0 * WHEELBASE * left / (ahead * ahead + left * left));
        Controls::new(f64::from(command) - 1.0, angle / MAX_STEERING)
    }

    fn drive(&mut self, controls: Controls) {
        let acceleration = FULL_THROTTLE * controls.throttle - FULL_BRAKE * controls.brake;
        self.ego.speed = (self.ego.speed + DT * acceleration).clamp(0.0, MAX_SPEED);
        self.steering_angle +=
            STEERING_RESPONSE * (MAX_STEERING * controls.steering - self.steering_angle);
        let distance = DT * self.ego.speed;
        let turn = distance * tan(self.steering_angle) / WHEELBASE;
        self.put(self.ego.pose.ahead(distance), self.heading + turn);
        self.controls = controls;
    }

    fn ending(&self) -> Option<&'static str> {
        let is_paved = road::is_paved(self.position(), self.setup.is_crossroads);
        if self.traffic.cars().iter().any(|car| car.touches(&self.ego)) {
            Some("collision")
        } else if !is_paved || self.place.offset.abs() > LANE_WIDTH {
            Some("off_road")
        } else {
            (self.place.along >= GOAL).then_some(SUCCESS)
        }
    }
}

impl Plant for Intersection {
    fn interface(&self) -> Interface<'static> {
        let actions = if self.setup.takes_commands {
            channels::LANE_COMMANDS
        } else {
            channels::PEDALS_AND_WHEEL
        };
        Interface { observations: channels::OBSERVATIONS, actions, period_us: Some(100_000) }
    }

    fn reset(&mut self, rng: &mut dyn Rng) {
        *self = Self { setup: self.setup, ..Self::default() };
        for _ in 0..WARM_UP_STEPS {
            self.traffic.advance(None, self.setup.arrivals, self.setup.is_crossroads, rng);
        }
        let [x, y] = road::waypoint(uniform(rng, -20.0, -10.0));
        self.put([x + uniform(rng, -0.3, 0.3), y], FRAC_PI_2 + uniform(rng, -0.05, 0.05));
        self.ego.speed = uniform(rng, 3.0, 7.0);
    }

    fn observe(&self, observation: &mut [f32]) {
        let mut cars = Nearest::<CARS_SEEN, 5>::new();
        for car in self.traffic.cars() {
            let [ahead, left] = self.ego.pose.locate(car.pose.position);
            let [speed_ahead, speed_left] = self.ego.pose.turn(car.velocity());
            let distance_squared = ahead * ahead + left * left;
            if distance_squared <= SIGHT * SIGHT {
                let row = [1.0, ahead, left, speed_ahead, speed_left];
                cars.offer(distance_squared as f32, row.map(|value| value as f32));
            }
        }
        let Controls { throttle, brake, steering } = self.controls;
        let heading_error = wrap_angle(self.heading - self.place.heading);
        let own = [self.ego.speed, self.steering_angle, self.place.offset, heading_error];
        let goal = self.ego.pose.locate(road::waypoint(GOAL)).map(|part| part.clamp(-SIGHT, SIGHT));
        let waypoints = WAYPOINTS.map(|ahead| self.waypoint(ahead));
        let parts = [&own, &goal[..], waypoints.as_flattened(), &[throttle - brake, steering]];
        let cars = cars.values().iter().map(|&value| f64::from(value));
        write(observation, parts.into_iter().flatten().copied().chain(cars));
    }

    fn step(&mut self, action: &[f32], rng: &mut dyn Rng) -> Step {
        let was_along = self.place.along;
        self.drive(match self.setup.takes_commands {
            true => self.obey(choice(action, 3)),
            false => Controls::new(only(action), only(action.get(1..).unwrap_or_default())),
        });
        self.traffic.advance(Some(&self.ego), self.setup.arrivals, self.setup.is_crossroads, rng);

        let ending = self.ending();
        let prize = ending
            .map_or(0.0, |ending| if ending == SUCCESS { PRIZE } else { -self.setup.crash_cost });
        let cost = self.setup.step_cost + 0.01 * self.place.offset * self.place.offset;
        let reward = prize + PER_METRE * (self.place.along - was_along) - cost;
        Step::new(reward, ending.is_some())
    }

    fn time_limit(&self) -> Option<u32> {
        Some(400)
    }

    fn verdict(&self) -> Option<&'static str> {
        self.ending().or(Some(TIMEOUT))
    }

    fn location(&self) -> Option<Location> {
        let [east, north] = self.position();
        Some([east, north, 0.0])
    }

    fn landmarks(&self) -> &'static [&'static [Location]] {
        road::kerbs(self.setup.is_crossroads)
    }

    fn parameters(&self) -> &'static [Parameter] {
        const fn words(
            name: &'static str,
            about: &'static str,
            default: f64,
            words: &'static [&'static str],
        ) -> Parameter {
            Parameter { name, about, default, kind: Kind::Choice(words) }
        }
        const ALL: &[Parameter] = &[
            words("shape", "whether there is an oncoming road", 0.0, &["crossroads", "t-junction"]),
            words("density", "how much traffic there is", 1.0, &["low", "medium", "high"]),
            words(
                "actions",
                "pedals and wheel, or lane commands",
                0.0,
                &["continuous", "commands"],
            ),
            CRASH_COST,
            STEP_COST,
        ];
        ALL
    }

    fn set_parameter(&mut self, name: &str, value: f64) {
        match name {
            "shape" => self.setup.is_crossroads = value == 0.0,
            "density" => self.setup.arrivals = ARRIVALS[(value as usize).min(2)],
            "crash_cost" => self.setup.crash_cost = value,
            "step_cost" => self.setup.step_cost = value,
            _ => self.setup.takes_commands = value != 0.0,
        }
    }
}
