//! The junction, and the route that turns left through it. x points east and y north.

use core::f64::consts::{FRAC_PI_2, PI};

use libm::{atan2, sincos, sqrt};

use crate::Location;

pub const LANE_WIDTH: f64 = 3.5;
/// From a road's centre line to the middle of a lane. Traffic keeps right.
pub const LANE: f64 = LANE_WIDTH / 2.0;
/// The turn is a quarter circle about the point this far west and south of the centre.
const PIVOT: f64 = 7.0;
const RADIUS: f64 = PIVOT + LANE;
const TURN_LENGTH: f64 = RADIUS * FRAC_PI_2;
/// Distances along the route count from the start of the turn.
pub const GOAL: f64 = TURN_LENGTH + 13.0;

/// A place and a direction of travel.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pose {
    pub position: [f64; 2],
    /// A unit vector.
    pub direction: [f64; 2],
}

impl Pose {
    /// A vector's parts ahead and to the left.
    pub fn turn(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let [cos, sin] = self.direction;
        [cos * x + sin * y, cos * y - sin * x]
    }

    /// How far a point is ahead and to the left.
    pub fn locate(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        self.turn([x - self.position[0], y - self.position[1]])
    }

    pub fn ahead(&self, distance: f64) -> [f64; 2] {
        [0, 1].map(|axis| self.position[axis] + distance * self.direction[axis])
    }
}

/// Where a point is on the route.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub along: f64,
    /// To the left of the lane's middle.
    pub offset: f64,
    /// The route's heading there.
    pub heading: f64,
}

pub fn place([x, y]: [f64; 2]) -> Place {
    let (east, north) = (x + PIVOT, y + PIVOT);
    if north <= 0.0 {
        Place { along: north, offset: LANE - x, heading: FRAC_PI_2 }
    } else if east <= 0.0 {
        Place { along: TURN_LENGTH - east, offset: LANE - y, heading: PI }
    } else {
        let angle = atan2(north, east);
        let offset = RADIUS - sqrt(east * east + north * north);
        Place { along: RADIUS * angle, offset, heading: FRAC_PI_2 + angle }
    }
}

/// The point this far along the route.
pub fn waypoint(along: f64) -> [f64; 2] {
    if along <= 0.0 {
        [LANE, along - PIVOT]
    } else if along >= TURN_LENGTH {
        [TURN_LENGTH - along - PIVOT, LANE]
    } else {
        let (sin, cos) = sincos(along / RADIUS);
        [RADIUS * cos - PIVOT, RADIUS * sin - PIVOT]
    }
}

/// Whether a point is on the road. A T-junction has no northern arm.
pub fn is_paved([x, y]: [f64; 2], is_crossroads: bool) -> bool {
    y.abs() <= LANE_WIDTH || (x.abs() <= LANE_WIDTH && (is_crossroads || y < 0.0))
}

/// The edges of what [`is_paved`], as far out as the route goes.
pub fn kerbs(is_crossroads: bool) -> &'static [&'static [Location]] {
    const FAR: f64 = 28.0;
    const fn corner(east: f64, north: f64) -> [Location; 3] {
        let (x, y) = (east * LANE_WIDTH, north * LANE_WIDTH);
        [[east * FAR, y, 0.0], [x, y, 0.0], [x, north * FAR, 0.0]]
    }
    const CROSSROADS: &[&[Location]] =
        &[&corner(-1.0, -1.0), &corner(1.0, -1.0), &corner(-1.0, 1.0), &corner(1.0, 1.0)];
    const T_JUNCTION: &[&[Location]] =
        &[CROSSROADS[0], CROSSROADS[1], &[[-FAR, LANE_WIDTH, 0.0], [FAR, LANE_WIDTH, 0.0]]];
    if is_crossroads { CROSSROADS } else { T_JUNCTION }
}
