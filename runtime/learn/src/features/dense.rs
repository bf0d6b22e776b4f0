//! Features that are all active at once.

use super::{Axes, Axis, Feature, Features, MAX_INPUTS, Span};

/// The Fourier basis: `cos(π c·x)` for every `c` of whole numbers up to an order, with each input
/// scaled to 0..1. There are `(order + 1)^inputs`, so it suits few inputs.
#[derive(Clone, Debug)]
pub struct Fourier {
    axes: Axes,
    order: u8,
    count: u16,
}

impl Fourier {
    /// `None` if a span is unusable, or there would be more than 65,535 features.
    pub fn new(spans: &[Span], order: u8) -> Option<Self> {
        let count = (u16::from(order) + 1).checked_pow(spans.len() as u32)?;
        Some(Self { axes: Axis::all(spans, |_| 1.0)?, order, count })
    }
}

/// `cos(π x)` for `x ≥ 0`, to 4e-6. `libm` would work in `f64`, which small chips emulate.
fn cos_pi(x: f32) -> f32 {
    let whole = x as u32;
    // cos(π x) = ±sin(t), with t within a quarter turn of zero.
    let t = core::f32::consts::PI * (0.5 - (x - whole as f32));
    let terms = [1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0];
    let sine = t * terms.iter().fold(0.0, |sum, term| sum * (t * t) + term);
    if whole.is_multiple_of(2) { sine } else { -sine }
}

impl Features for Fourier {
    fn count(&self) -> usize {
        self.count.into()
    }

    fn active(&self) -> usize {
        self.count.into()
    }

    fn encode(&self, input: &[f32], active: &mut [Feature]) {
        let mut digits = [(0_u8, 0.0); MAX_INPUTS];
        let digits = digits.get_mut(..self.axes.len()).unwrap_or_default();
        for ((digit, axis), &value) in digits.iter_mut().zip(&self.axes).zip(input) {
            digit.1 = axis.fraction(value);
        }
        for (index, feature) in active.iter_mut().enumerate() {
            let phase = digits.iter().map(|&(multiple, x)| f32::from(multiple) * x).sum();
            *feature = Feature { index: index as u32, value: cos_pi(phase) };
            for (multiple, _) in digits.iter_mut() {
                *multiple = if *multiple < self.order { *multiple + 1 } else { 0 };
                if *multiple > 0 {
                    break;
                }
            }
        }
    }
}

/// This many inputs as they are, and a constant. It is for a policy's last hidden layer.
#[derive(Clone, Copy, Debug)]
pub struct Identity(pub u16);

impl Features for Identity {
    fn count(&self) -> usize {
        usize::from(self.0) + 1
    }

    fn active(&self) -> usize {
        self.count()
    }

    fn encode(&self, input: &[f32], active: &mut [Feature]) {
        let values = input.iter().take(self.0.into()).copied().chain(core::iter::repeat(1.0));
        for ((index, feature), value) in (0..).zip(active).zip(values) {
            *feature = Feature { index, value };
        }
    }
}
