//! Values that change as learning goes on, such as ε and the step size.

use core::fmt;
use core::str::FromStr;

use serde::{Deserialize, Serialize};

/// How a value changes with time `t`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the formulas define the fields")]
pub enum Curve {
    /// Never changes.
    Constant(f32),
    /// A straight line from `from` to `to`, which it reaches at `t = over` and then keeps.
    Linear { from: f32, to: f32, over: u32 },
    /// `max(floor, from · 2^(−t / half_life))`.
    Exponential { from: f32, floor: f32, half_life: u32 },
    /// `from / (1 + t / scale)^power`.
    Power { from: f32, power: f32, scale: u32 },
}

/// What a [`Schedule`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Clock {
    /// Control steps.
    Steps,
    /// Finished episodes.
    Episodes,
}

/// A [`Curve`] over steps or episodes.
///
/// As text it is a number, `linear:FROM:TO:OVER`, `exponential:FROM:FLOOR:HALF_LIFE` or
/// `power:FROM:POWER:SCALE`. Add `:episodes` to count those instead of steps.
///
/// ```
/// let epsilon: haltere_learn::Schedule = "linear:1:0.5:100".parse().unwrap();
/// assert_eq!(epsilon.at(50, 0), 0.75);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// How it changes.
    pub curve: Curve,
    /// What it counts.
    pub clock: Clock,
}

impl Schedule {
    /// Always `value`.
    pub const fn constant(value: f32) -> Self {
        Self { curve: Curve::Constant(value), clock: Clock::Steps }
    }

    /// From `from` to `to` over the first `over` steps.
    pub const fn linear(from: f32, to: f32, over: u32) -> Self {
        Self { curve: Curve::Linear { from, to, over }, clock: Clock::Steps }
    }

    /// The value after so many steps and episodes. Constant time.
    pub fn at(&self, steps: u32, episodes: u32) -> f32 {
        let t = if self.clock == Clock::Steps { steps } else { episodes };
        let per = |span: u32| t as f32 / span.max(1) as f32;
        match self.curve {
            Curve::Constant(value) => value,
            Curve::Linear { to, over, .. } if t >= over => to,
            Curve::Linear { from, to, over } => from + (to - from) * per(over),
            Curve::Exponential { from, floor, half_life } => {
                floor.max(from * libm::expf(-core::f32::consts::LN_2 * per(half_life)))
            }
            Curve::Power { from, power, scale } => {
                from * libm::expf(-power * libm::logf(1.0 + per(scale)))
            }
        }
    }

    /// Whether every value that it ever takes is from zero to `high`.
    pub fn stays_below(&self, high: f32) -> bool {
        let fits = |value| (0.0..=high).contains(&value);
        match self.curve {
            Curve::Constant(value) => fits(value),
            Curve::Linear { from, to, .. } | Curve::Exponential { from, floor: to, .. } => {
                fits(from) && fits(to)
            }
            Curve::Power { from, power, .. } => fits(from) && (0.0..=f32::MAX).contains(&power),
        }
    }
}

/// The text is not a [`Schedule`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "expected a number, linear:FROM:TO:OVER, exponential:FROM:FLOOR:HALF_LIFE or \
     power:FROM:POWER:SCALE, with :episodes after it to count those instead of steps"
)]
pub struct ParseScheduleError;

fn number<T: FromStr>(text: Option<&str>) -> Result<T, ParseScheduleError> {
    text.and_then(|text| text.parse().ok()).ok_or(ParseScheduleError)
}

impl FromStr for Schedule {
    type Err = ParseScheduleError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Ok(value) = text.trim().parse() {
            return Ok(Self::constant(value));
        }
        let mut parts = text.split(':').map(str::trim);
        let name = parts.next();
        let (from, second) = (number(parts.next())?, number(parts.next())?);
        let span = number(parts.next())?;
        let curve = match name {
            Some("linear") => Curve::Linear { from, to: second, over: span },
            Some("exponential") => Curve::Exponential { from, floor: second, half_life: span },
            Some("power") => Curve::Power { from, power: second, scale: span },
            _ => return Err(ParseScheduleError),
        };
        match (parts.next(), parts.next()) {
            (None | Some("steps"), None) => Ok(Self { curve, clock: Clock::Steps }),
            (Some("episodes"), None) => Ok(Self { curve, clock: Clock::Episodes }),
            _ => Err(ParseScheduleError),
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, from, second, span) = match self.curve {
            Curve::Constant(value) => return write!(f, "{value}"),
            Curve::Linear { from, to, over } => ("linear", from, to, over),
            Curve::Exponential { from, floor, half_life } => {
                ("exponential", from, floor, half_life)
            }
            Curve::Power { from, power, scale } => ("power", from, power, scale),
        };
        let clock = if self.clock == Clock::Steps { "" } else { ":episodes" };
        write!(f, "{name}:{from}:{second}:{span}{clock}")
    }
}
