//! What the network reads that no sensor gives: gravity from a quaternion, and a gait clock.

use std::f64::consts::TAU;

use haltere_runtime::operator::UnaryOp;

use super::{FINITE, numbers};
use crate::ir::{self, DataType, Ir, Tensor};
use crate::spec::{Gravity, QuaternionOrder, Wave};
use crate::{Error, Spec};

const MOST_TABLE_ROWS: usize = 512;

pub(super) struct Derived {
    /// How many numbers the device observes.
    pub sensors: usize,
    gravity: Option<Gravity>,
    clock: Option<Clock>,
}

struct Clock {
    at: usize,
    /// The control steps in one cycle, which need not be whole.
    steps: f64,
    /// For each number, the angle whose sine it is at a reset.
    angles: Vec<f64>,
}

impl Derived {
    /// For a network that reads `width` numbers of them.
    pub fn new(spec: &Spec, width: usize) -> Result<Self, Error> {
        let measured = width.saturating_sub(spec.clock.as_ref().map_or(0, |it| it.waves.len()));
        let clock = spec.clock.as_ref().map(|given| {
            let at = given.at.unwrap_or(measured);
            let steps = given.cycle_s / spec.period_s.unwrap_or(f64::NAN);
            if !(2.0..1e6).contains(&steps) {
                let problem = "clock.cycle_s must be from 2 to a million control periods";
                return Err(Error::spec(problem, "state period_s and clock.cycle_s, in seconds"));
            }
            if measured == 0 || at > measured || given.waves.is_empty() {
                let problem = format!(
                    "a clock of {} waves at {at} does not fit {width} observations",
                    given.waves.len()
                );
                return Err(Error::spec(problem, "correct clock.at and clock.waves"));
            }
            let phases = numbers("clock.phases", &given.phases, given.waves.len(), FINITE)?;
            let angle = |(index, wave): (usize, &Wave)| {
                let phase = phases.as_ref().map_or(0.0, |phases| f64::from(phases[index]));
                TAU * (phase + if *wave == Wave::Cos { 0.25 } else { 0.0 }).rem_euclid(1.0)
            };
            Ok(Clock { at, steps, angles: given.waves.iter().enumerate().map(angle).collect() })
        });
        let clock = clock.transpose()?;
        if let Some(Gravity { at, .. }) =
            spec.gravity.filter(|it| it.at.saturating_add(3) > measured)
        {
            let problem =
                format!("a quaternion at {at} does not fit {} observations", measured + 1);
            return Err(Error::spec(
                problem,
                "set gravity.at to how many observations come before it",
            ));
        }
        Ok(Self {
            sensors: measured + usize::from(spec.gravity.is_some()),
            gravity: spec.gravity,
            clock,
        })
    }

    pub fn build(
        &self,
        ir: &Ir,
        observation: &Tensor,
        updates: &mut Vec<(Tensor, Tensor)>,
    ) -> ir::Result<Tensor> {
        let mut x = observation.clone();
        if let Some(Gravity { at, order }) = self.gravity {
            ir.label("gravity");
            x = spliced(ir, &x, at..at + 4, gravity(ir, &x.narrow(0, at, 4), order)?)?;
        }
        if let Some(clock) = &self.clock {
            ir.label("clock");
            let count = ir.state(&[])?;
            let (waves, next) = clock.tick(ir, &count)?;
            updates.push((count, next));
            x = spliced(ir, &x, clock.at..clock.at, waves)?;
        }
        Ok(x)
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let gravity = self.gravity.map(|Gravity { at, order }| {
            let order = format!("{order:?}").to_lowercase();
            format!("gravity: from the quaternion after {at} observations, as {order}")
        });
        let clock = self.clock.as_ref().map(|Clock { at, steps, angles }| {
            format!("clock: {} waves of {steps:.2} steps, after {at} observations", angles.len())
        });
        gravity.into_iter().chain(clock)
    }
}

/// `x`, with `part` in the place of `range`.
pub(super) fn spliced(
    ir: &Ir,
    x: &Tensor,
    range: std::ops::Range<usize>,
    part: Tensor,
) -> ir::Result<Tensor> {
    ir.concat(&[x.narrow(0, 0, range.start), part, x.narrow(0, range.end, x.len() - range.end)], 0)
}

/// The world's (0, 0, -1) in the body's frame: 2w (y, -x, -w) - 2z (x, y, z) + (0, 0, 1).
fn gravity(ir: &Ir, quaternion: &Tensor, order: QuaternionOrder) -> ir::Result<Tensor> {
    let (w, xyz) = match order {
        QuaternionOrder::Wxyz => (quaternion.narrow(0, 0, 1), quaternion.narrow(0, 1, 3)),
        QuaternionOrder::Xyzw => (quaternion.narrow(0, 3, 1), quaternion.narrow(0, 0, 3)),
    };
    let vector = |values: [f64; 3]| ir.vector(values, DataType::Float);
    let by_w = ir.mul(ir.concat(&[xyz.step_by(0, 1, 2, -1), w.clone()], 0)?, w)?;
    let by_z = ir.mul(&xyz, xyz.narrow(0, 2, 1))?;
    let half = ir.sub(ir.mul(by_w, vector([1.0, -1.0, -1.0])?)?, by_z)?;
    ir.add(ir.mul(half, 2.0)?, vector([0.0, 0.0, 1.0])?)
}

impl Clock {
    /// The waves at step `count`, and the next count. Counting steps, and not adding up a phase, keeps
    /// rounding from making it drift.
    fn tick(&self, ir: &Ir, count: &Tensor) -> ir::Result<(Tensor, Tensor)> {
        let Self { steps, angles, .. } = self;
        let repeats = |&rows: &usize| {
            let cycles = rows as f64 / steps;
            (cycles - cycles.round()).abs() < 1e-9 * cycles
        };
        // A sine costs thousands of cycles at worst, so a clock that soon repeats is a table.
        if let Some(rows) = (1..=MOST_TABLE_ROWS).find(repeats) {
            let row = |step: usize| {
                let waves =
                    angles.iter().map(move |angle| (angle + TAU * step as f64 / steps).sin());
                waves.chain([((step + 1) % rows) as f64])
            };
            let table = ir.constant(
                (0..rows).flat_map(row).collect(),
                &[rows, angles.len() + 1],
                DataType::Float,
            )?;
            let now = ir.gather(&table, 0, count)?;
            return Ok((now.narrow(0, 0, angles.len()), now.at(0, angles.len())));
        }
        let next = ir.add(count, 1.0)?;
        let wrapped = ir.sub(&next, *steps)?;
        let angles = ir.add(
            ir.mul(count, TAU / steps)?,
            ir.vector(angles.iter().copied(), DataType::Float)?,
        )?;
        Ok((ir.unary(UnaryOp::Sin, &angles)?, ir.select(&ir.less(&wrapped, 0.0)?, next, wrapped)?))
    }
}
