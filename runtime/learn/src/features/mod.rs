//! Turning an observation into the features that values are linear in.

mod dense;
mod grid;
mod tiles;

use bytemuck::{Pod, Zeroable};
pub use dense::{Fourier, Identity};
pub use grid::{Discrete, Grid};
use serde::{Deserialize, Serialize};
pub use tiles::{Tiles, Tiling};

use crate::memory::limit;

/// The most inputs that a grid, tiles or a Fourier basis take.
pub const MAX_INPUTS: usize = 24;

/// One feature that is active in a state. All others are zero there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Feature {
    /// Which one, below [`Features::count`].
    pub index: u32,
    /// Its value.
    pub value: f32,
}

impl Feature {
    /// A binary feature that is on.
    #[inline]
    pub const fn on(index: u32) -> Self {
        Self { index, value: 1.0 }
    }
}

/// A map from inputs to sparse features. Implement it to learn on your own.
///
/// ```
/// use haltere_learn::features::{Feature, Features};
///
/// /// Whether the first input is positive, and a bias.
/// struct Side;
///
/// impl Features for Side {
///     fn count(&self) -> usize { 3 }
///     fn active(&self) -> usize { 2 }
///     fn encode(&self, input: &[f32], active: &mut [Feature]) {
///         active.copy_from_slice(&[Feature::on(u32::from(input[0] > 0.0)), Feature::on(2)]);
///     }
/// }
/// ```
pub trait Features {
    /// How many features there are. Each takes one weight for each action.
    fn count(&self) -> usize;

    /// How many are active in any one state.
    fn active(&self) -> usize;

    /// Fills all of `active`, which has that length.
    fn encode(&self, input: &[f32], active: &mut [Feature]);

    /// Whether every active feature is one. Saying so only saves time.
    #[inline]
    fn is_binary(&self) -> bool {
        false
    }
}

/// The range of one input. A value outside it counts as the nearer end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// The least value.
    pub low: f32,
    /// The greatest value.
    pub high: f32,
    /// Whether the input takes whole numbers only.
    pub discrete: bool,
}

impl Span {
    /// The real numbers from `low` to `high`.
    pub const fn new(low: f32, high: f32) -> Self {
        Self { low, high, discrete: false }
    }

    /// Whether it is finite and has a width to divide.
    pub fn is_usable(&self) -> bool {
        let width = self.high - self.low;
        width.is_finite() && (width >= f32::MIN_POSITIVE || (self.discrete && width == 0.0))
    }

    /// How many whole numbers it holds.
    pub fn choices(&self) -> u32 {
        ((self.high - self.low) as u32).saturating_add(1)
    }
}

/// A [`Span`], ready to place a value without dividing.
#[derive(Clone, Copy, Debug)]
struct Axis {
    low: f32,
    scale: f32,
}

type Axes = heapless::Vec<Axis, MAX_INPUTS>;

impl Axis {
    /// An axis `length` long. Each whole number of a discrete span sits mid-way in its share.
    fn new(span: &Span, length: f32) -> Self {
        let margin = if span.discrete { 0.5 } else { 0.0 };
        Self { low: span.low - margin, scale: length / (span.high - span.low + 2.0 * margin) }
    }

    /// One for each span, if they are usable and not too many.
    fn all(spans: &[Span], length: impl Fn(&Span) -> f32) -> Option<Axes> {
        let mut axes = Axes::new();
        for span in spans {
            axes.push(span.is_usable().then(|| Self::new(span, length(span)))?).ok()?;
        }
        Some(axes)
    }

    #[inline]
    fn place(&self, value: f32) -> f32 {
        (value - self.low) * self.scale
    }

    /// From 0 to 1, on an axis of unit length.
    fn fraction(&self, value: f32) -> f32 {
        limit(self.place(value), 0.0, 1.0)
    }
}

/// Whichever built-in features some [`Settings`](crate::Settings) name.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each is the type of that name")]
pub enum BuiltIn {
    Grid(Grid),
    Tiles(Tiles),
    Fourier(Fourier),
    Identity(Identity),
}

impl BuiltIn {
    fn inner(&self) -> &dyn Features {
        match self {
            Self::Grid(features) => features,
            Self::Tiles(features) => features,
            Self::Fourier(features) => features,
            Self::Identity(features) => features,
        }
    }
}

impl Features for BuiltIn {
    fn count(&self) -> usize {
        self.inner().count()
    }

    fn active(&self) -> usize {
        self.inner().active()
    }

    fn encode(&self, input: &[f32], active: &mut [Feature]) {
        self.inner().encode(input, active);
    }
}
