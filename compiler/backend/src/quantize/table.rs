//! An activation as straight pieces over a 16-bit input.

use crate::program::Curve;
use haltere_runtime::format::layout::INTEGER_CURVE_PIECES;

pub(super) struct Table {
    pub(super) pieces: Vec<u32>,
    /// The real input at either end of the 16-bit range.
    pub(super) span: f64,
    /// Whether the curve has stopped changing there.
    pub(super) is_flat: bool,
    /// The real value of one unit of output, and the least and greatest output.
    pub(super) step: f64,
    pub(super) low: i32,
    pub(super) high: i32,
}

/// A table for inputs within `needed` of zero, that spans at least `least_span`.
pub(super) fn build(curve: Curve, needed: f64, least_span: f64, bits: u32) -> Table {
    // Where the curve is within half a 13-bit step of its limit.
    let flat_from = match curve {
        Curve::Tanh => 5.25,
        Curve::Sigmoid => 10.0,
        _ => f64::INFINITY,
    };
    let is_flat = needed > flat_from / 4.0;
    let span = if is_flat { flat_from } else { needed }.max(least_span);
    let half = INTEGER_CURVE_PIECES as i32 / 2;
    let at = |piece: f64| curve.exact(piece * span / f64::from(half));
    let largest = (-half..=half).map(|piece| at(piece.into()).abs()).fold(1e-30, f64::max);
    let step = largest / f64::from((1 << bits) - 2);
    let (mut pieces, mut low, mut high) = (Vec::new(), 0, 0);
    for piece in -half..half {
        let [start, middle, end] = [0.0, 0.5, 1.0].map(|along| at(f64::from(piece) + along) / step);
        let slope = (end - start).round() as i32;
        // Halfway between the chord and the curve, plus a half as the runtime's shift rounds down.
        let centre = f64::midpoint(middle, f64::midpoint(start, end));
        let first =
            (centre - f64::from(slope) / 2.0 + if slope == 0 { 0.0 } else { 0.5 }).round() as i32;
        (low, high) = (low.min(first).min(first + slope), high.max(first).max(first + slope));
        // The runtime multiplies the slope by the whole input, and keeps 16 bits of the result.
        pieces.push(bytemuck::cast([(first - slope * piece) as i16, slope as i16]));
    }
    Table { pieces, span, is_flat, step, low, high }
}
