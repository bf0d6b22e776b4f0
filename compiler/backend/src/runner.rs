//! Runs an image on the host, owning its bytes and scratch memory.

use haltere_runtime::{Aligned, Fault, Image, LoadError, Policy, Range};

/// A copy of an image's bytes that starts on a cache line.
pub struct ImageBuffer {
    storage: Vec<u8>,
    start: usize,
}

impl ImageBuffer {
    /// Copies `bytes`.
    pub fn new(bytes: &[u8]) -> Self {
        let line = align_of::<Aligned<()>>();
        let mut storage = Vec::<u8>::with_capacity(bytes.len() + line);
        let start = storage.as_ptr().addr().wrapping_neg() % line;
        storage.resize(start, 0);
        storage.extend(bytes);
        Self { storage, start }
    }

    /// The aligned bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.storage[self.start..]
    }
}

struct Loaded<'a> {
    image: Image<'a>,
    scratch: Vec<f32>,
    range: Range,
}

self_cell::self_cell!(
    struct Owned {
        owner: ImageBuffer,
        #[covariant]
        dependent: Loaded,
    }
);

/// A loaded policy with no lifetime. It takes raw images too.
pub struct Runner(Owned);

impl Runner {
    /// Verifies a copy of `bytes` and runs its self-test.
    pub fn new(bytes: &[u8]) -> Result<Self, LoadError> {
        let owned = Owned::try_new(ImageBuffer::new(bytes), |buffer| {
            let image = Image::verify(buffer.bytes())?;
            let mut scratch = vec![0.0; image.scratch_len()];
            Policy::new_raw(image, &mut scratch)?;
            Ok(Loaded { image, scratch, range: Range::Calibrated })
        });
        owned.map(Self)
    }

    /// Lends the policy to `work`. Its state carries over from call to call.
    pub fn with_policy<T>(&mut self, work: impl FnOnce(&mut Policy) -> T) -> T {
        self.0.with_dependent_mut(|_, loaded| {
            let policy = Policy::resume(loaded.image, &mut loaded.scratch);
            work(&mut policy.expect("scratch was sized for this image"))
        })
    }

    /// As [`Policy::step`].
    pub fn step(&mut self, observation: &[f32], action: &mut [f32]) -> Result<Range, Fault> {
        let range = self.with_policy(|policy| policy.step(observation, action))?;
        self.0.with_dependent_mut(|_, loaded| loaded.range = range);
        Ok(range)
    }

    /// What the last [`step`](Self::step) gave.
    pub fn range(&self) -> Range {
        self.0.borrow_dependent().range
    }

    /// As [`Policy::reset`].
    pub fn reset(&mut self) {
        self.with_policy(|policy| policy.reset());
    }

    /// Its recurrent state and history.
    pub fn state(&self) -> &[f32] {
        &self.scratch()[..self.image().state_len()]
    }

    /// Takes up a [`state`](Self::state) of the same policy, at any precision.
    ///
    /// # Panics
    /// If it has another length.
    pub fn set_state(&mut self, state: &[f32]) {
        self.0.with_dependent_mut(|_, loaded| {
            loaded.scratch[..loaded.image.state_len()].copy_from_slice(state)
        });
    }

    /// As [`Policy::preferences`].
    pub fn preferences(&self) -> &[f32] {
        let span = self.image().header().preferences;
        &self.scratch()[span.start.offset() as usize..][..span.len as usize]
    }

    /// The image that it runs.
    pub fn image(&self) -> &Image<'_> {
        &self.0.borrow_dependent().image
    }

    pub(crate) fn scratch(&self) -> &[f32] {
        &self.0.borrow_dependent().scratch
    }
}
