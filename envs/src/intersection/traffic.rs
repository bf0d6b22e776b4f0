//! The other cars. Each keeps to its lane, and brakes for what is in it by the intelligent driver
//! model, but only so hard.

use super::DT;
use super::road::{LANE, LANE_WIDTH, Pose};
use crate::{Rng, uniform};

const MAX_CARS: usize = 24;
/// Cars enter and leave this far from the centre.
const REACH: f64 = 60.0;
const CAR_LENGTH: f64 = 4.5;
/// A car's outline is two circles of this radius, this far ahead of its centre and behind.
const RADIUS: f64 = 1.05;
const AXLE: f64 = 1.2;
const ACCELERATION: f64 = 2.0;
const BRAKING: f64 = 3.0;
const HEADWAY_SECONDS: f64 = 1.0;
const LEAST_GAP: f64 = 2.0;
/// The main road, eastwards and westwards, and then the oncoming lane of a crossroads.
const LANES: [Pose; 3] = [
    Pose { position: [-REACH, -LANE], direction: [1.0, 0.0] },
    Pose { position: [REACH, LANE], direction: [-1.0, 0.0] },
    Pose { position: [-LANE, REACH], direction: [0.0, -1.0] },
];

#[derive(Clone, Copy, Debug, Default)]
pub struct Car {
    pub pose: Pose,
    pub speed: f64,
    pub cruise: f64,
}

impl Car {
    pub fn velocity(&self) -> [f64; 2] {
        self.pose.direction.map(|part| part * self.speed)
    }

    pub fn touches(&self, other: &Self) -> bool {
        let circles = |car: &Self| [car.pose.ahead(AXLE), car.pose.ahead(-AXLE)];
        let overlap = |[x, y]: [f64; 2], [u, v]: [f64; 2]| {
            (x - u) * (x - u) + (y - v) * (y - v) < 4.0 * RADIUS * RADIUS
        };
        circles(self).into_iter().any(|ours| circles(other).into_iter().any(|it| overlap(ours, it)))
    }

    /// How far ahead the centre of the junction is.
    fn centre_ahead(&self) -> f64 {
        self.pose.locate([0.0; 2])[0]
    }

    fn is_on_main_road(&self) -> bool {
        self.pose.direction[1] == 0.0
    }

    /// The model's urge to brake, for something `gap` ahead that moves at `speed`.
    fn alarm(&self, gap: f64, speed: f64) -> f64 {
        let closing = self.speed * (self.speed - speed) / (ACCELERATION + BRAKING);
        let ratio = (LEAST_GAP + (self.speed * HEADWAY_SECONDS + closing).max(0.0)) / gap.max(0.1);
        ratio * ratio
    }

    fn alarm_at(&self, other: &Self) -> f64 {
        let [ahead, left] = self.pose.locate(other.pose.position);
        // A car that stands across the lane reaches into it from further away.
        let across = self.pose.turn(other.pose.direction)[1].abs();
        if ahead > 0.0 && left.abs() < 2.0 * RADIUS + 0.2 + AXLE * across {
            self.alarm(ahead - CAR_LENGTH, self.pose.turn(other.velocity())[0])
        } else {
            0.0
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Traffic {
    cars: [Car; MAX_CARS],
    count: usize,
}

impl Traffic {
    pub fn cars(&self) -> &[Car] {
        self.cars.get(..self.count).unwrap_or_default()
    }

    /// One step, in which each lane gets `rate` new cars a second where it has room.
    pub fn advance(
        &mut self,
        ego: Option<&Car>,
        rate: f64,
        is_crossroads: bool,
        rng: &mut dyn Rng,
    ) {
        let before = self.clone();
        let is_coming = |car: &Car| {
            car.is_on_main_road() && (-LANE_WIDTH..3.0 * car.speed).contains(&car.centre_ahead())
        };
        let must_give_way = before.cars().iter().any(is_coming);
        self.count = 0;
        for car in before.cars().iter().filter(|car| car.centre_ahead() > -REACH) {
            let alarms = before.cars().iter().chain(ego).map(|other| car.alarm_at(other));
            let mut alarm = alarms.fold(0.0, f64::max);
            let to_line = car.centre_ahead() - LANE_WIDTH - CAR_LENGTH / 2.0;
            if must_give_way
                && !car.is_on_main_road()
                && car.speed * car.speed < 2.0 * BRAKING * to_line
            {
                alarm = alarm.max(car.alarm(to_line, 0.0));
            }
            let pace = car.speed / car.cruise;
            let acceleration =
                (ACCELERATION * (1.0 - pace * pace * pace * pace - alarm)).max(-BRAKING);
            let speed = (car.speed + DT * acceleration).max(0.0);
            let pose = Pose { position: car.pose.ahead(DT * speed), ..car.pose };
            self.add(Car { pose, speed, ..*car });
        }
        for pose in LANES.into_iter().take(if is_crossroads { 3 } else { 2 }) {
            if uniform(rng, 0.0, 1.0) < rate * DT {
                let cruise = uniform(rng, 8.0, 12.0);
                let car = Car { pose, speed: cruise, cruise };
                if self.cars().iter().all(|other| car.alarm_at(other) < 3.0 && !car.touches(other))
                {
                    self.add(car);
                }
            }
        }
    }

    fn add(&mut self, car: Car) {
        if let Some(slot) = self.cars.get_mut(self.count) {
            *slot = car;
            self.count += 1;
        }
    }
}
