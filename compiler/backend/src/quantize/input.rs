//! The conversion into a chain of integer layers, which takes over any normaliser before it.

use super::HEADROOM;
use super::calibrate::Ranges;
use super::layer::Fixed;
use crate::plan::{Dataflow, Plan};
use crate::program::Slice;
use haltere_runtime::format::layout::ClippedEnds;
use haltere_runtime::operator::BinaryOp;

pub(super) struct Entry {
    /// What to convert: the input of the normaliser, if there is one.
    pub(super) source: Slice,
    /// The centre and scale of each element of `source`.
    pub(super) scales: Vec<[f32; 2]>,
    pub(super) shift: u32,
    /// What the integers mean to the layer.
    pub(super) fixed: Fixed,
}

/// `clamp(gain * x + offset, low, high)`.
#[derive(Clone, Copy)]
struct Normaliser {
    gain: f64,
    offset: f64,
    low: f64,
    high: f64,
}

impl Normaliser {
    const NONE: Self = Self { gain: 1.0, offset: 0.0, low: f64::NEG_INFINITY, high: f64::INFINITY };

    /// The centre and scale that fit in 16 bits every input whose result is from `low` to `high`.
    fn conversion(&self, low: f64, high: f64) -> [f32; 2] {
        let input = |result: f64| (result - self.offset) / self.gain;
        let (low, high) = (low.max(self.low), high.min(self.high));
        let (centre, reach) =
            (input(f64::midpoint(low, high)), (high - low) / 2.0 / self.gain.abs());
        // A power of two, about zero if possible, is a plain fixed-point format: cheap without an FPU.
        let round_reach = reach.log2().ceil().clamp(-84.0, 127.0).exp2();
        let round_centre = if centre.abs() + reach <= round_reach { 0.0 } else { centre };
        let (a, b) = (input(self.low), input(self.high));
        let (first, last) = (a.min(b), a.max(b));
        // The range may end at a clip, and must not pass one: saturating there is the clip.
        let (ends, centre, reach) =
            match (round_centre - round_reach <= first, round_centre + round_reach >= last) {
                (false, false) => (ClippedEnds::Neither, round_centre, round_reach),
                _ if last - first <= 3.0 * round_reach => {
                    (ClippedEnds::Both, f64::midpoint(first, last), (last - first) / 2.0)
                }
                (true, _) => (ClippedEnds::Low, first + round_reach, round_reach),
                (false, true) => (ClippedEnds::High, last - round_reach, round_reach),
            };
        [centre as f32, ends.mark((32768.0 / reach).min(1e30) as f32)]
    }

    /// This normaliser, with `op` by `constant` done first.
    fn after(self, op: BinaryOp, constant: f64) -> Option<Self> {
        let Self { gain, offset, low, high } = self;
        let limit = gain * constant + offset;
        let merged = match op {
            BinaryOp::Add => Self { offset: limit, ..self },
            BinaryOp::Sub => Self { offset: offset - gain * constant, ..self },
            BinaryOp::Mul => Self { gain: gain * constant, ..self },
            BinaryOp::Div => Self { gain: gain / constant, ..self },
            BinaryOp::Min | BinaryOp::Max if (op == BinaryOp::Min) == (gain > 0.0) => {
                Self { high: high.min(limit), ..self }
            }
            BinaryOp::Min | BinaryOp::Max => Self { low: low.max(limit), ..self },
            _ => return None,
        };
        let is_usable = (1e-20..1e20).contains(&merged.gain.abs()) && merged.offset.is_finite();
        (is_usable && merged.low < merged.high).then_some(merged)
    }
}

/// Plans the conversion of `input`, whose elements were seen within `ranges`, to `bits` and a sign.
pub(super) fn convert(
    plan: &Plan,
    flow: &Dataflow,
    input: Slice,
    ranges: &Ranges,
    bits: u32,
) -> Entry {
    let (mut source, mut normalisers) = (input, vec![Normaliser::NONE; input.len]);
    while let Some(earlier) = absorb(plan, flow, source, &normalisers) {
        (source, normalisers) = earlier;
    }
    let shift = 15 - bits;
    let coarseness = f64::from(1 << shift);
    let mut entry = Entry {
        source,
        scales: Vec::new(),
        shift,
        fixed: Fixed {
            steps: Vec::new(),
            zeros: Vec::new(),
            low: -(1 << bits),
            high: (1 << bits) - 1,
        },
    };
    for (&[least, most], normaliser) in ranges.0.iter().zip(normalisers) {
        let middle = f64::midpoint(least, most);
        // An element that never moved gives no scale but its own size.
        let reach = if most > least { HEADROOM * (most - middle) } else { middle.abs().max(1.0) };
        let [centre, scale] = normaliser.conversion(middle - reach, middle + reach);
        let fine_step = normaliser.gain / f64::from(scale);
        entry.scales.push([centre, scale]);
        entry.fixed.steps.push(fine_step * coarseness);
        // The shift rounds down, by half a step on average.
        let zero = normaliser.gain * f64::from(centre) + normaliser.offset;
        entry.fixed.zeros.push(zero + fine_step * (coarseness - 1.0) / 2.0);
    }
    entry
}

/// If an elementwise operation by constants wrote `slice`, its input and the merged normalisers.
fn absorb(
    plan: &Plan,
    flow: &Dataflow,
    slice: Slice,
    later: &[Normaliser],
) -> Option<(Slice, Vec<Normaliser>)> {
    let step = plan.by_constants(flow, flow.private_writer(slice, false)?)?;
    let merged = later
        .iter()
        .zip(&step.constants)
        .map(|(later, &constant)| later.after(step.op, constant.into()));
    (step.source.len == slice.len).then_some((step.source, merged.collect::<Option<_>>()?))
}
