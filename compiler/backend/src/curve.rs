//! Smooth activations, and their tables of cubic pieces.

use crate::program::Curve;
use haltere_runtime::format::layout::CURVE_PIECES;
use std::f64::consts::{FRAC_2_PI, SQRT_2};

/// A curve's table. `x * scale + offset` is the index of the piece for `x`.
pub(crate) struct Table {
    pub(crate) pieces: Vec<[f32; 4]>,
    pub(crate) scale: f32,
    pub(crate) offset: f32,
}

impl Curve {
    /// The function itself, to `f64` precision.
    pub fn exact(self, x: f64) -> f64 {
        let sigmoid = 1.0 / (1.0 + libm::exp(-x));
        let softplus = x.max(0.0) + libm::log1p(libm::exp(-x.abs()));
        match self {
            Self::Tanh => libm::tanh(x),
            Self::Sigmoid => sigmoid,
            Self::Silu => x * sigmoid,
            Self::Gelu => 0.5 * x * libm::erfc(-x / SQRT_2),
            Self::GeluTanh => {
                0.5 * x * (1.0 + libm::tanh(FRAC_2_PI.sqrt() * (x + 0.044_715 * x * x * x)))
            }
            Self::Mish => x * libm::tanh(softplus),
            Self::Softplus => softplus,
            Self::Elu { alpha, gain } => {
                f64::from(gain) * if x > 0.0 { x } else { f64::from(alpha) * libm::expm1(x) }
            }
        }
    }

    /// The first and last pieces are the curve's asymptotes, so the rest span where it bends.
    pub(crate) fn table(self) -> Table {
        let (scale, offset) = match self {
            Self::Tanh => (8.0, 64.0),
            Self::Sigmoid | Self::Softplus => (4.0, 64.0),
            Self::Silu => (3.75, 64.0),
            Self::Gelu | Self::GeluTanh => (11.0, 64.0),
            Self::Mish => (5.0, 84.0),
            Self::Elu { .. } => (8.0, 127.0),
        };
        let (left, right) = match self {
            Self::Tanh => (-1.0, [1.0, 0.0]),
            Self::Sigmoid => (0.0, [1.0, 0.0]),
            Self::Elu { alpha, gain } => (-alpha * gain, [0.0, gain]),
            _ => (0.0, [0.0, 1.0]),
        };
        let edge = |piece: usize| (piece as f64 - f64::from(offset)) / f64::from(scale);
        let mut pieces = vec![[left, 0.0, 0.0, 0.0]];
        pieces.extend((1..CURVE_PIECES - 1).map(|piece| self.cubic(edge(piece), edge(piece + 1))));
        pieces.push([right[0], right[1], 0.0, 0.0]);
        Table { pieces, scale, offset }
    }

    /// Interpolates at the Chebyshev-Lobatto points, which keeps neighbouring pieces joined.
    fn cubic(self, start: f64, end: f64) -> [f32; 4] {
        // Starting at the end nearer zero makes the piece exact there.
        let (near, far) = if end <= 0.0 { (end, start) } else { (start, end) };
        let nodes = [0.0, 0.25, 0.75, 1.0].map(|fraction| near + fraction * (far - near));
        let mut differences = nodes.map(|x| self.exact(x));
        for order in 1..4 {
            for index in (order..4).rev() {
                differences[index] = (differences[index] - differences[index - 1])
                    / (nodes[index] - nodes[index - order]);
            }
        }
        let mut powers = [0.0; 4];
        for (node, difference) in nodes.into_iter().zip(differences).rev() {
            let times_x = [difference, powers[0], powers[1], powers[2]];
            powers = std::array::from_fn(|power| times_x[power] - node * powers[power]);
        }
        powers.map(|coefficient| coefficient as f32)
    }
}
