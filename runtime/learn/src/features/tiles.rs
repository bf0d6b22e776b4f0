//! Tile coding: several grids, each shifted a little, hashed if they do not fit.

use serde::{Deserialize, Serialize};

use super::{Axes, Axis, Feature, Features, Span};

/// Positions are fixed-point, with this many bits across a range or a tile.
const BITS: u32 = 16;
const ONE: u32 = 1 << BITS;
/// Odd constants with well-mixed bits, for multiplicative hashing.
const STIR: u32 = 0x9E37_79B1;
const FINISH: u32 = 0x85EB_CA6B;

/// How many tiles there are, and how large.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tiling {
    /// How many grids. One tile of each is active.
    pub tilings: u8,
    /// Tiles across each range in the even grids, then in the odd ones. Coarse tiles learn fast
    /// and fine ones learn detail.
    pub across: [u8; 2],
    /// The most features to use. More tiles than this are hashed into them.
    pub cells: u32,
}

/// Tile coding. Encoding takes time in proportion to tilings times inputs.
#[derive(Clone, Debug)]
pub struct Tiles {
    axes: Axes,
    tiling: Tiling,
    /// The shift from one grid to the next, along the first input.
    shift: u32,
    /// The tiles in each grid, if every one has a feature to itself.
    exact: Option<u32>,
}

impl Tiles {
    /// `None` if a span is unusable, there are too many, or a number in `tiling` is zero.
    pub fn new(spans: &[Span], tiling: Tiling) -> Option<Self> {
        let Tiling { tilings, across: [even, odd], cells } = tiling;
        let shift = ONE.checked_div(tilings.into()).filter(|_| even.min(odd) > 0 && cells > 0)?;
        let exact = (u32::from(even.max(odd)) + 1).checked_pow(spans.len() as u32);
        let exact = exact.filter(|&tiles| u64::from(tiles) * u64::from(tilings) <= cells.into());
        Some(Self { axes: Axis::all(spans, |_| ONE as f32)?, tiling, shift, exact })
    }
}

impl Features for Tiles {
    fn count(&self) -> usize {
        self.exact.map_or(self.tiling.cells, |tiles| tiles * u32::from(self.tiling.tilings))
            as usize
    }

    fn active(&self) -> usize {
        self.tiling.tilings.into()
    }

    #[inline]
    fn is_binary(&self) -> bool {
        true
    }

    #[inline]
    fn encode(&self, input: &[f32], active: &mut [Feature]) {
        let [even, odd] = self.tiling.across.map(u32::from);
        let radix = if self.exact.is_some() { even.max(odd) + 1 } else { STIR };
        for (grid, feature) in active.iter_mut().enumerate() {
            *feature = Feature::on(grid as u32);
        }
        // Shifting input i by 2i + 1 units keeps the grids from lining up along a diagonal.
        let mut shift = self.shift;
        for (axis, &value) in self.axes.iter().zip(input) {
            let position = (axis.place(value) as u32).min(ONE - 1);
            let (mut scaled, mut other, mut offset) = (position * even, position * odd, 0);
            for feature in active.iter_mut() {
                let tile = (scaled + offset % ONE) >> BITS;
                feature.index = feature.index.wrapping_mul(radix).wrapping_add(tile);
                (scaled, other, offset) = (other, scaled, offset + shift);
            }
            shift += 2 * self.shift;
        }
        if self.exact.is_none() {
            for feature in active {
                let hash = feature.index.wrapping_mul(STIR);
                let hash = (hash ^ (hash >> 15)).wrapping_mul(FINISH);
                feature.index = ((u64::from(hash) * u64::from(self.tiling.cells)) >> 32) as u32;
            }
        }
    }
}
