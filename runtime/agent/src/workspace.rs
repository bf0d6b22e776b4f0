//! The firmware's one block of RAM, carved up for whichever policy is loaded.
//!
//! In order: the image if it runs from RAM, the policy's scratch, one row of observations and
//! actions, and the rest for the learner.

use core::marker::PhantomData;
use core::ptr::NonNull;
use core::slice;

use haltere_runtime::{Image, LoadError, Policy};

use crate::Refusal;
use crate::learning::{Learning, in_bytes};

/// Whose steps the loaded policy is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum User {
    Host,
    Robot,
}

/// How far the robot's learning is from being safe in flash.
#[derive(Clone, Copy, Default)]
pub(crate) struct Saving {
    pub unsaved_steps: u32,
    /// The bytes written of a save that is under way. Learning waits, so that they all agree.
    pub written: Option<u32>,
    /// Whether the last attempt found no erased room, so that the next must be able to erase.
    pub needs_erase: bool,
}

impl Saving {
    pub fn is_pending(self) -> bool {
        self.unsaved_steps > 0 || self.written.is_some()
    }
}

pub(crate) struct Workspace<'m> {
    // Not a slice: `image` may borrow the front while the rest is written.
    memory: NonNull<f32>,
    len: usize,
    borrow: PhantomData<&'m mut [f32]>,
    /// The words at the front that hold an image.
    reserved: usize,
    /// Borrows that front, or flash. It never leaves this type with its long lifetime.
    image: Option<Image<'m>>,
    pub user: User,
    pub learning: Learning,
    pub saving: Saving,
    pub worst_step_cycles: Option<u32>,
}

// SAFETY: the pointer stands for an exclusive borrow of plain numbers.
unsafe impl Send for Workspace<'_> {}

/// The loaded policy, and the memory after it.
pub(crate) struct Parts<'a> {
    pub policy: Option<Policy<'a>>,
    pub observation: &'a mut [f32],
    pub action: &'a mut [f32],
    pub rest: &'a mut [f32],
    pub learning: &'a mut Learning,
}

/// The words that `image` needs beside its own bytes.
fn working_len(image: &Image) -> usize {
    image.scratch_len().saturating_add(image.observations().len() + image.actions().len())
}

/// Whether `image` can run in a memory of `available` words.
pub fn check_memory(image: &Image, available: usize) -> Result<(), Refusal> {
    let needed = working_len(image);
    if needed <= available {
        return Ok(());
    }
    Err(Refusal::TooLittleMemory { needed: in_bytes(needed), available: in_bytes(available) })
}

impl<'m> Workspace<'m> {
    pub fn new(memory: &'m mut [f32]) -> Self {
        Self {
            len: memory.len(),
            memory: NonNull::from(memory).cast(),
            borrow: PhantomData,
            reserved: 0,
            image: None,
            user: User::Host,
            learning: Learning::default(),
            saving: Saving::default(),
            worst_step_cycles: None,
        }
    }

    pub fn loaded(&self) -> Option<Image<'_>> {
        self.image
    }

    pub fn bytes(&self) -> u32 {
        in_bytes(self.len)
    }

    pub fn unload(&mut self) {
        (self.image, self.reserved, self.user) = (None, 0, User::Host);
        (self.learning, self.saving) = Default::default();
        self.worst_step_cycles = None;
    }

    /// Unloads, and gives all of the memory to receive an image in.
    pub fn inbox(&mut self) -> &mut [u8] {
        self.unload();
        // SAFETY: nothing borrows the memory once the image is gone.
        bytemuck::cast_slice_mut(unsafe {
            slice::from_raw_parts_mut(self.memory.as_ptr(), self.len)
        })
    }

    /// Verifies the first `len` bytes of the inbox, and makes them the loaded image.
    pub fn adopt_inbox(&mut self, len: usize) -> Result<(), LoadError> {
        self.unload();
        let len = len.min(self.len * size_of::<f32>());
        // SAFETY: in range; and `reserved` keeps every later mutable borrow clear of these bytes.
        let bytes = unsafe { slice::from_raw_parts(self.memory.as_ptr().cast(), len) };
        self.image = Some(Image::verify(bytes)?);
        self.reserved = len.div_ceil(size_of::<f32>());
        Ok(())
    }

    /// Makes `image` the loaded one, from a copy if `to_ram` and there is room. Its state is cleared.
    ///
    /// # Safety
    /// The image's bytes must stay as they are until the next [`unload`](Self::unload).
    pub unsafe fn adopt(&mut self, image: Image<'_>, to_ram: bool) -> Result<(), LoadError> {
        let bytes = image.bytes();
        let fits = bytes.len().div_ceil(4).saturating_add(working_len(&image)) <= self.len;
        match self.inbox().get_mut(..bytes.len()).filter(|_| to_ram && fits) {
            Some(copy) => {
                copy.copy_from_slice(bytes);
                self.adopt_inbox(bytes.len())?;
            }
            // SAFETY: the caller's promise.
            None => unsafe { self.run_in_place(image) },
        }
        if let Some(policy) = self.parts().policy {
            policy.into_scratch().fill(0.0);
        }
        Ok(())
    }

    /// Runs from `image`'s own bytes, unless from a copy in RAM. State and learner stay as they are.
    ///
    /// # Safety
    /// As for [`adopt`](Self::adopt).
    pub unsafe fn run_in_place(&mut self, image: Image<'_>) {
        if self.reserved == 0 {
            // SAFETY: only the lifetime changes, and the caller vouches for that.
            self.image = Some(unsafe { core::mem::transmute::<Image<'_>, Image<'m>>(image) });
        }
    }

    /// Runs the loaded image's self-test, and unloads it if that fails or it has no room.
    pub fn self_test(&mut self, allow_raw: bool) -> Result<(), Refusal> {
        let (image, free, _) = self.split();
        let result = self_test(image.ok_or(Refusal::NoPolicy)?, free, allow_raw);
        if result.is_err() {
            self.unload();
        }
        result
    }

    /// Runs another image's self-test in memory that nothing is using.
    pub fn self_test_beside(&mut self, image: Image) -> Result<(), Refusal> {
        let Parts { rest, learning, .. } = self.parts();
        self_test(image, rest.get_mut(learning.memory_len()..).unwrap_or_default(), false)
    }

    fn split(&mut self) -> (Option<Image<'_>>, &mut [f32], &mut Learning) {
        // SAFETY: `reserved` is at most `len`, and `image` borrows nothing past it.
        let free = unsafe {
            let start = self.memory.add(self.reserved);
            slice::from_raw_parts_mut(start.as_ptr(), self.len - self.reserved)
        };
        (self.image, free, &mut self.learning)
    }

    pub fn parts(&mut self) -> Parts<'_> {
        let (image, mut rest, learning) = self.split();
        let mut take = |len: fn(&Image) -> usize| {
            rest.split_off_mut(..image.as_ref().map_or(0, len)).unwrap_or_default()
        };
        let scratch = take(|image| image.scratch_len());
        let observation = take(|image| image.observations().len());
        let action = take(|image| image.actions().len());
        let policy = image.and_then(|image| Policy::resume(image, scratch).ok());
        Parts { policy, observation, action, rest, learning }
    }
}

fn self_test(image: Image, memory: &mut [f32], allow_raw: bool) -> Result<(), Refusal> {
    check_memory(&image, memory.len())?;
    if allow_raw { Policy::new_raw(image, memory) } else { Policy::new(image, memory) }?;
    Ok(())
}
