//! One-hot features, on which a linear learner is a table.

use super::{Axes, Axis, Feature, Features, MAX_INPUTS, Span};

/// One input that is the index of a state, out of this many.
#[derive(Clone, Copy, Debug)]
pub struct Discrete(pub u32);

impl Features for Discrete {
    fn count(&self) -> usize {
        self.0 as usize
    }

    fn active(&self) -> usize {
        1
    }

    #[inline]
    fn is_binary(&self) -> bool {
        true
    }

    #[inline]
    fn encode(&self, input: &[f32], active: &mut [Feature]) {
        if let ([state, ..], [feature]) = (input, active) {
            *feature = Feature::on((*state as u32).min(self.0.saturating_sub(1)));
        }
    }
}

/// The cell of a grid that the inputs fall in. A discrete input has one bin for each value.
#[derive(Clone, Debug)]
pub struct Grid {
    axes: Axes,
    bins: [u16; MAX_INPUTS],
    cells: u32,
}

impl Grid {
    /// Cuts each continuous span into `bins`. `None` if a span is unusable, or there are too many
    /// inputs or cells.
    pub fn new(spans: &[Span], bins: u16) -> Option<Self> {
        let bins_of = |span: &Span| if span.discrete { span.choices() } else { bins.into() };
        let axes = Axis::all(spans, |span| bins_of(span) as f32)?;
        let mut grid = Self { axes, bins: [0; MAX_INPUTS], cells: 1 };
        for (bins, span) in grid.bins.iter_mut().zip(spans) {
            *bins = bins_of(span).try_into().ok()?;
            grid.cells = grid.cells.checked_mul(bins_of(span))?;
        }
        (grid.cells > 0).then_some(grid)
    }
}

impl Features for Grid {
    fn count(&self) -> usize {
        self.cells as usize
    }

    fn active(&self) -> usize {
        1
    }

    #[inline]
    fn is_binary(&self) -> bool {
        true
    }

    #[inline]
    fn encode(&self, input: &[f32], active: &mut [Feature]) {
        let mut cell = 0;
        for ((axis, &bins), &value) in self.axes.iter().zip(&self.bins).zip(input) {
            cell = cell * u32::from(bins) + (axis.place(value) as u32).min(u32::from(bins) - 1);
        }
        active.fill(Feature::on(cell));
    }
}
