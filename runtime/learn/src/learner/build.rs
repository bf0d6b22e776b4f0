//! Carving a learner from memory, and letting go of that memory between steps.

use bytemuck::Zeroable;

use super::explorer::Explorer;
use super::{Flow, Learner, Progress};
use crate::features::{BuiltIn, Features};
use crate::linear::Trace;
use crate::memory::carve;
use crate::settings::Layout;
use crate::{Error, Linear, RowRing, Settings};

/// A [`Learner`] that has let go of its memory, for an owner of both that cannot also hold the
/// borrow between steps.
#[derive(Debug)]
pub struct Parked<F = BuiltIn> {
    settings: Settings,
    features: F,
    layout: Layout,
    progress: Progress,
    flow: Flow,
    old_value: Option<f32>,
    ring_position: [u32; 2],
}

impl<'m> Learner<'m> {
    /// A learner that knows nothing yet, in the first [`Settings::memory_len`] of `memory`.
    pub fn new(settings: Settings, memory: &'m mut [f32]) -> Result<Self, Error> {
        let features = settings.built_in_features()?;
        Self::with_features(settings, features, memory)
    }
}

impl<'m, F: Features> Learner<'m, F> {
    /// The same on your own features, which are given the observation.
    pub fn with_features(
        settings: Settings,
        features: F,
        memory: &'m mut [f32],
    ) -> Result<Self, Error> {
        let layout = settings.layout(&features)?;
        Error::check_memory(layout.total(), memory.len())?;
        memory.iter_mut().take(layout.total()).for_each(|word| *word = 0.0);
        let (progress, flow) = (Progress::zeroed(), Flow::default());
        let parked = Parked {
            settings,
            features,
            layout,
            progress,
            flow,
            old_value: None,
            ring_position: [0; 2],
        };
        let mut learner = parked.resume(memory)?;
        learner.roll_back();
        Ok(learner)
    }

    /// Lets go of the memory, which must then stay as it is.
    #[inline]
    pub fn park(self) -> Parked<F> {
        let Self { settings, features, layout, progress, flow, trace, ring, .. } = self;
        let (old_value, (_, ring_position)) = (trace.old_value, ring.raw());
        Parked { settings, features, layout, progress, flow, old_value, ring_position }
    }
}

impl<F> Parked<F> {
    /// The `f32`s at the front of its memory that it uses.
    pub fn memory_len(&self) -> usize {
        self.layout.total()
    }

    /// Takes up the memory that it was parked with, in constant time.
    #[inline]
    pub fn resume(self, mut memory: &mut [f32]) -> Result<Learner<'_, F>, Error> {
        let Self { settings, features, layout, progress, flow, old_value, ring_position } = self;
        Error::check_memory(layout.total(), memory.len())?;
        let mut take = |len| carve(&mut memory, len);
        let mut ring = RowRing::new(take(layout.ring), layout.row);
        ring.set_position(ring_position);
        Ok(Learner {
            learned: Linear::new(take(layout.weights), layout.stride),
            applied: Linear::new(take(layout.applied), layout.stride),
            target: Linear::new(take(layout.target), layout.stride),
            trace: Trace::new(take(layout.trace), layout.stride, old_value),
            explorer: Explorer::new(settings.exploration, take(layout.explorer), layout.options),
            active: bytemuck::try_cast_slice_mut(take(2 * layout.active)).unwrap_or_default(),
            values: take(layout.stride),
            probabilities: take(layout.options),
            allowed: take(layout.options),
            extra: take(layout.row.extra.into()),
            proposed: take(layout.row.action.into()),
            ring,
            settings,
            features,
            layout,
            progress,
            flow,
        })
    }
}
