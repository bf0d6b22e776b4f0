//! Carving a learner from memory, and letting go of that memory between steps.

use bytemuck::Zeroable;

use super::explorer::Explorer;
use super::{Flow, Learner, Progress};
use crate::error::ensure;
use crate::features::{BuiltIn, Features, Identity};
use crate::linear::Trace;
use crate::memory::carve;
use crate::settings::Layout;
use crate::{Error, Linear, RowRing, Settings};

/// All that a learner changes outside its memory.
#[derive(Clone, Copy, Debug)]
struct Bookmark {
    progress: Progress,
    flow: Flow,
    old_value: Option<f32>,
    ring_position: [u32; 2],
}

impl Bookmark {
    fn new() -> Self {
        Self {
            progress: Progress::zeroed(),
            flow: Flow::default(),
            old_value: None,
            ring_position: [0; 2],
        }
    }
}

impl Layout {
    /// Zeroes the part of `memory` that a learner takes.
    fn clear(&self, memory: &mut [f32]) -> Result<(), Error> {
        Error::check_memory(self.total(), memory.len())?;
        memory.iter_mut().take(self.total()).for_each(|word| *word = 0.0);
        Ok(())
    }
}

impl<'m> Learner<'m> {
    /// A learner that knows nothing yet, in the first [`Settings::memory_len`] of `memory`.
    pub fn new(settings: &'m Settings, memory: &'m mut [f32]) -> Result<Self, Error> {
        Self::with_features(settings, settings.built_in_features()?, memory)
    }
}

impl<'m, F: Features> Learner<'m, F> {
    /// The same on your own features, which are given the observation.
    pub fn with_features(
        settings: &'m Settings,
        features: F,
        memory: &'m mut [f32],
    ) -> Result<Self, Error> {
        let layout = settings.layout(&features)?;
        layout.clear(memory)?;
        let mut learner = Self::carve(settings, || features, &layout, &Bookmark::new(), memory);
        learner.roll_back();
        Ok(learner)
    }

    #[inline(never)]
    fn carve(
        settings: &'m Settings,
        features: impl FnOnce() -> F,
        layout: &Layout,
        bookmark: &Bookmark,
        mut memory: &'m mut [f32],
    ) -> Self {
        let mut take = |len| carve(&mut memory, len);
        let mut ring = RowRing::new(take(layout.ring), layout.row);
        ring.set_position(bookmark.ring_position);
        Self {
            learned: Linear::new(take(layout.weights), layout.stride),
            applied: Linear::new(take(layout.applied), layout.stride),
            target: Linear::new(take(layout.target), layout.stride),
            trace: Trace::new(take(layout.trace), layout.stride, bookmark.old_value),
            explorer: Explorer::new(settings.exploration, take(layout.explorer), layout.options),
            active: bytemuck::try_cast_slice_mut(take(2 * layout.active)).unwrap_or_default(),
            values: take(layout.stride),
            probabilities: take(layout.options),
            allowed: take(layout.options),
            extra: take(layout.row.extra.into()),
            proposed: take(layout.row.action.into()),
            progress: bookmark.progress,
            flow: bookmark.flow,
            ring,
            settings,
            features: features(),
            layout: *layout,
        }
    }
}

/// A [`Learner`] that borrows its memory only while it works, for an owner of both that cannot
/// also hold the borrow between steps, such as a `static` or a C caller.
#[derive(Debug)]
pub struct Parked {
    settings: Settings,
    features: BuiltIn,
    layout: Layout,
    bookmark: Bookmark,
}

impl Default for Parked {
    /// One with no settings yet, which refuses to work until it is [started](Self::start).
    fn default() -> Self {
        let (features, layout) = (BuiltIn::Identity(Identity(0)), Layout::default());
        Self { settings: Settings::EMPTY, features, layout, bookmark: Bookmark::new() }
    }
}

impl Parked {
    /// Replaces it with a learner that knows nothing yet, as [`Learner::new`] would make. This is
    /// done in place to spare a small stack. After an error it is as it was.
    #[inline(never)]
    pub fn start(&mut self, settings: &Settings, memory: &mut [f32]) -> Result<(), Error> {
        let features = settings.built_in_features()?;
        let layout = settings.layout(&features)?;
        layout.clear(memory)?;
        (self.features, self.layout, self.bookmark) = (features, layout, Bookmark::new());
        self.settings.clone_from(settings);
        self.with(memory, |learner| learner.roll_back())
    }

    #[inline]
    fn lend<'m>(
        settings: &'m Settings,
        features: &BuiltIn,
        layout: &Layout,
        bookmark: &Bookmark,
        memory: &'m mut [f32],
    ) -> Learner<'m> {
        Learner::carve(settings, || features.clone(), layout, bookmark, memory)
    }

    /// The `f32`s at the front of its memory that it uses.
    pub fn memory_len(&self) -> usize {
        self.layout.total()
    }

    /// Lends `work` the learner, in constant time. `memory` must be as it was left.
    // Kept apart, so that a caller's stack holds no more than one learner.
    #[inline(never)]
    pub fn with<T>(
        &mut self,
        memory: &mut [f32],
        work: impl FnOnce(&mut Learner) -> T,
    ) -> Result<T, Error> {
        let Self { settings, features, layout, bookmark } = self;
        ensure(layout.active > 0, Error::InvalidFeatures)?;
        Error::check_memory(layout.total(), memory.len())?;
        let mut learner = Self::lend(settings, features, layout, bookmark, memory);
        let result = work(&mut learner);
        (bookmark.progress, bookmark.flow) = (learner.progress, learner.flow);
        (bookmark.old_value, bookmark.ring_position) =
            (learner.trace.old_value, learner.ring.raw().1);
        Ok(result)
    }
}
