//! Chooses one layer's integer weights and scales, so that no input can overflow a sum.

use super::calibrate::Seen;
use super::rounding::{self, Lattice};
use super::{HEADROOM, table};
use crate::pack::{self, IntegerRow};
use crate::program::IntegerLayer;
use crate::program::{Curve, Weights};
use haltere_runtime::format::layout::{FIXED_RELU_BITS, FIXED_RELU_SHIFT};
use haltere_runtime::format::{Finish, WeightWidth};

/// What a layer's integer inputs mean: `value = integer * step + zero`, from `low` to `high`.
pub(super) struct Fixed {
    pub(super) steps: Vec<f64>,
    pub(super) zeros: Vec<f64>,
    pub(super) low: i32,
    pub(super) high: i32,
}

#[derive(Clone, Copy)]
pub(super) enum Activation {
    Relu,
    Curve(Curve),
}

/// The activation that ends a layer, and how many bits the next layer takes besides a sign.
#[derive(Clone, Copy)]
pub(super) struct Next {
    pub(super) activation: Activation,
    pub(super) bits: u32,
}

pub(super) struct Quantized {
    pub(super) layer: IntegerLayer,
    /// With a next layer: what the outputs mean.
    pub(super) output: Option<Fixed>,
    /// Without one: the step and offset of each sum.
    pub(super) sum_scales: Vec<[f32; 2]>,
}

/// A sum has 31 bits, which inputs, weights and their number share.
pub(super) fn input_bits(inputs: usize, width: WeightWidth) -> u32 {
    let count_bits = inputs.next_power_of_two().ilog2();
    match width {
        WeightWidth::I16 => FIXED_RELU_BITS - (count_bits.saturating_sub(7) / 2).min(4),
        WeightWidth::I8 => 20u32.saturating_sub(count_bits).clamp(8, 12),
    }
}

/// One output as a function of the integer inputs.
struct Row {
    weights: Vec<f64>,
    bias: f64,
    /// The most integer units of sum for one real unit that its weights and its sum have room for.
    most_gain: f64,
}

/// How a layer's sums become its outputs.
struct Ending {
    finish: Finish,
    /// Integer units for one real unit: of the sum for `FixedRelu`, else after the multiplier.
    gain: f64,
    shift: u32,
    table: Vec<u32>,
    /// Added to each sum, in real units, so that a later shift rounds to nearest.
    rounding: f64,
    /// The step and integer range of the outputs.
    output: Option<(f64, i32, i32)>,
}

/// `None` if the layer's numbers are too extreme for any scale.
pub(super) fn quantize(
    layer: &Weights,
    input: &Fixed,
    seen: &Seen,
    width: WeightWidth,
    next: Option<Next>,
) -> Option<Quantized> {
    let rows = rows(layer, input, width, next.is_some());
    let ending = ending(&rows, seen, width, next);
    let means: Vec<f64> = (seen.mean_input().iter().zip(&input.zeros).zip(&input.steps))
        .map(|((mean, zero), step)| (mean - zero) / step)
        .collect();
    let (mut integers, mut sum_scales) = (Vec::<IntegerRow>::new(), Vec::new());
    for (index, row) in rows.iter().enumerate() {
        let lattice = match (width, index % 2) {
            (WeightWidth::I16, _) => Lattice::Halfwords,
            (WeightWidth::I8, 0) => Lattice::Bytes,
            (WeightWidth::I8, _) => Lattice::EndingIn(&integers[index - 1].weights),
        };
        // Rounding can push a sum past its bound, so the check is on the rounded weights.
        let (integer, scales) = (0..64).find_map(|retreat| {
            let (gain, multiplier) = gain(&ending, row.most_gain * 0.97f64.powi(retreat))?;
            let targets: Vec<f64> = row.weights.iter().map(|weight| weight * gain).collect();
            let covariance =
                (width == WeightWidth::I8).then(|| (seen.covariance(), &input.steps[..]));
            let mut weights = rounding::round(&targets, lattice, covariance);
            let lost =
                targets.iter().zip(&weights).map(|(target, &weight)| target - f64::from(weight));
            let bias = (row.bias + ending.rounding) * gain
                + lost.zip(&means).map(|(lost, mean)| lost * mean).sum::<f64>();
            let in_sum = if next.is_some() { bias.round() } else { 0.0 };
            let fits = reach(weights.iter().map(|&weight| weight.into()), in_sum, input)
                <= i32::MAX.into();
            weights.resize(weights.len().next_multiple_of(2), 0);
            let scales = [1.0 / gain, bias / gain].map(|scale| scale as f32);
            (fits && scales.iter().all(|scale| scale.is_finite()))
                .then_some((IntegerRow { weights, bias: in_sum as i32, multiplier }, scales))
        })?;
        integers.push(integer);
        sum_scales.push(scales);
    }
    let outputs = layer.outputs();
    sum_scales.truncate(outputs);
    Some(Quantized {
        layer: IntegerLayer {
            words: pack::integer_layer(&integers, width),
            outputs: integers.len(),
            width,
            finish: ending.finish,
            table: ending.table,
            shift: ending.shift,
        },
        output: ending.output.map(|(step, low, high)| Fixed {
            steps: vec![step; outputs],
            zeros: vec![0.0; outputs],
            low,
            high,
        }),
        sum_scales,
    })
}

/// An even number of rows: an odd layer gets one of zeros.
fn rows(layer: &Weights, input: &Fixed, width: WeightWidth, bias_in_sum: bool) -> Vec<Row> {
    let padding = vec![0.0; layer.inputs()];
    let given = layer.weights.chunks(layer.inputs()).zip(&layer.bias);
    let padded = given.chain([(&padding[..], &0.0)]).take(layer.outputs().next_multiple_of(2));
    let row = |(index, (weights, bias)): (usize, (&[f32], &f32))| {
        let real = || weights.iter().map(|&weight| f64::from(weight));
        let bias = f64::from(*bias)
            + real().zip(&input.zeros).map(|(weight, zero)| weight * zero).sum::<f64>();
        let weights: Vec<f64> =
            real().zip(&input.steps).map(|(weight, step)| weight * step).collect();
        let limit = if width == WeightWidth::I8 && index % 2 == 0 { 127.0 } else { 32_640.0 };
        let largest = weights.iter().map(|weight| weight.abs()).fold(0.0, f64::max);
        let reach = reach(weights.iter().copied(), if bias_in_sum { bias } else { 0.0 }, input);
        let most_gain = (limit / largest).min(0.99 * f64::from(i32::MAX) / reach).min(1e30);
        Row { weights, bias, most_gain }
    };
    padded.enumerate().map(row).collect()
}

/// A bound on the size of a sum and of each partial sum, for any inputs in range.
fn reach(weights: impl Iterator<Item = f64>, bias: f64, input: &Fixed) -> f64 {
    let (mut least, mut most) = (bias, bias);
    for weight in weights {
        let (a, b) = (weight * f64::from(input.low), weight * f64::from(input.high));
        least += a.min(b).min(0.0);
        most += a.max(b).max(0.0);
    }
    most.max(-least)
}

fn ending(rows: &[Row], seen: &Seen, width: WeightWidth, next: Option<Next>) -> Ending {
    let plain = Ending {
        finish: Finish::Sum,
        gain: 0.0,
        shift: 0,
        table: Vec::new(),
        rounding: 0.0,
        output: None,
    };
    let Some(Next { activation, bits }) = next else { return plain };
    let [least, most] = seen.outputs.overall();
    let shared_gain = rows.iter().map(|row| row.most_gain).fold(f64::INFINITY, f64::min);
    // A multiplier is below a half, so a scaled sum spans at least this much, with room to retreat.
    let least_span = (1.1 * 65536.0 / shared_gain).max(1e-20);
    match activation {
        Activation::Relu => {
            let span = (HEADROOM * most).max(least_span);
            let step = span / f64::from(1 << bits);
            let relu =
                Ending { rounding: step / 2.0, output: Some((step, 0, (1 << bits) - 1)), ..plain };
            let fixed_gain = f64::from(1 << FIXED_RELU_SHIFT) / step;
            if width == WeightWidth::I16
                && bits == FIXED_RELU_BITS
                && fixed_gain <= 0.9 * shared_gain
            {
                Ending { finish: Finish::FixedRelu, gain: fixed_gain, ..relu }
            } else {
                Ending { finish: Finish::Relu, gain: 32768.0 / span, shift: 15 - bits, ..relu }
            }
        }
        Activation::Curve(curve) => {
            let table = table::build(curve, HEADROOM * most.max(-least), least_span, bits);
            Ending {
                finish: if table.is_flat { Finish::FlatCurve } else { Finish::Curve },
                gain: 32768.0 / table.span,
                table: table.pieces,
                output: Some((table.step, table.low, table.high)),
                ..plain
            }
        }
    }
}

/// The largest gain up to `most` that the ending allows, and its multiplier.
fn gain(ending: &Ending, most: f64) -> Option<(f64, Option<i16>)> {
    match ending.finish {
        Finish::Sum => Some((most, None)),
        Finish::FixedRelu => Some((ending.gain, None)),
        _ => {
            let multiplier =
                i16::try_from((65536.0 * ending.gain / most).ceil().max(1.0) as i64).ok()?;
            Some((65536.0 * ending.gain / f64::from(multiplier), Some(multiplier)))
        }
    }
}
