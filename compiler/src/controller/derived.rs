//! What the network reads that no sensor gives: gravity from a quaternion, and a gait clock.

use haltere_backend::program::Derivation;
use haltere_runtime::format::Derived as Part;

use super::{FINITE, numbers};
use crate::ir::{self, DataType, Ir, Tensor};
use crate::spec::{Gravity, QuaternionOrder, Wave};
use crate::{Error, Spec};

/// Twice this many whole numbers fit an `f32` exactly.
const MOST_TICKS: f64 = 8_388_608.0;

pub(super) struct Derived {
    /// How many numbers the device observes.
    pub sensors: usize,
    gravity: Option<Gravity>,
    clock: Option<Clock>,
}

struct Clock {
    at: usize,
    /// The control period, and a cycle, in ticks. Whole ones keep rounding from making it drift.
    ticks: [f64; 2],
    /// For each number, the turns whose sine it is at a reset.
    phases: Vec<f32>,
}

impl Derived {
    /// For a network that reads `width` numbers of them.
    pub fn new(spec: &Spec, width: usize) -> Result<Self, Error> {
        let measured = width.saturating_sub(spec.clock.as_ref().map_or(0, |it| it.waves.len()));
        let clock = spec.clock.as_ref().map(|given| {
            let at = given.at.unwrap_or(measured);
            let period_s = spec.period_s.unwrap_or(f64::NAN);
            if !(2.0..1e6).contains(&(given.cycle_s / period_s)) {
                let problem = "clock.cycle_s must be from 2 to a million control periods";
                return Err(Error::spec(problem, "state period_s and clock.cycle_s, in seconds"));
            }
            let splits_gravity = spec.gravity.is_some_and(|it| at > it.at && at - it.at < 3);
            if measured == 0 || at > measured || given.waves.is_empty() || splits_gravity {
                let problem = format!(
                    "a clock of {} waves at {at} does not fit {width} observations",
                    given.waves.len()
                );
                return Err(Error::spec(problem, "correct clock.at and clock.waves"));
            }
            let phases = numbers("clock.phases", &given.phases, given.waves.len(), FINITE)?;
            let turns = |(index, wave): (usize, &Wave)| {
                let phase = phases.as_ref().map_or(0.0, |phases| f64::from(phases[index]));
                (phase + if *wave == Wave::Cos { 0.25 } else { 0.0 }).rem_euclid(1.0) as f32
            };
            let ticks_a_second = 1e6 * (MOST_TICKS / (1e6 * given.cycle_s)).log2().floor().exp2();
            let stride = (period_s * ticks_a_second).round();
            let ticks = [stride, (stride * given.cycle_s / period_s).round()];
            Ok(Clock { at, ticks, phases: given.waves.iter().enumerate().map(turns).collect() })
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
        spec.gravity.map_or(Ok(()), |gravity| check_order(spec, gravity))?;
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
        let gravity = self.gravity.map(|Gravity { at, order }| match order {
            QuaternionOrder::Wxyz => (at, Part::GravityFromWxyz),
            QuaternionOrder::Xyzw => (at, Part::GravityFromXyzw),
        });
        let clock = self.clock.as_ref();
        let parts = match (gravity, clock.map(|clock| clock.at)) {
            (None, None) => return Ok(observation.clone()),
            (Some(gravity), None) => [gravity, (0, Part::Nothing)],
            (None, Some(at)) => [(at, Part::Clock), (0, Part::Nothing)],
            (Some((from, part)), Some(at)) if at <= from => [(at, Part::Clock), (from - at, part)],
            (Some((from, part)), Some(at)) => [(from, part), (at - from - 3, Part::Clock)],
        };
        ir.label("derived observations");
        let [stride, cycle] = clock.map_or([0.0, 1.0], |clock| clock.ticks.map(|it| it as f32));
        let phases = clock.map(|clock| clock.phases.clone()).unwrap_or_default();
        let count =
            if clock.is_some() { ir.state(&[]) } else { ir.full(0.0, &[], DataType::Float) }?;
        let all = ir.derive(observation, &count, Derivation { parts, phases, stride, cycle })?;
        let len = all.len() - 1;
        updates.extend(clock.map(|_| (count, all.at(0, len))));
        Ok(all.narrow(0, 0, len))
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let gravity = self.gravity.map(|Gravity { at, order }| {
            let order = format!("{order:?}").to_lowercase();
            format!("gravity: from the quaternion after {at} observations, as {order}")
        });
        let clock = self.clock.as_ref().map(|Clock { at, ticks: [stride, cycle], phases }| {
            format!(
                "clock: {} waves of {:.2} steps, after {at} observations",
                phases.len(),
                cycle / stride
            )
        });
        gravity.into_iter().chain(clock)
    }
}

/// Refuses a quaternion whose names end in another order than the stated one.
fn check_order(spec: &Spec, Gravity { at, order }: Gravity) -> Result<(), Error> {
    let names = spec.observation.names.iter().flatten().skip(at).take(4);
    let ends: String = names.filter_map(|name| name.to_lowercase().pop()).collect();
    let other = if order == QuaternionOrder::Wxyz { "xyzw" } else { "wxyz" };
    if ends == other {
        let problem =
            format!("the quaternion's names are in the order {other}, and gravity.order is not");
        return Err(Error::spec(problem, "correct the one or the other"));
    }
    Ok(())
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
