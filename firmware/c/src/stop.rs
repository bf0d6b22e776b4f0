//! A request to disarm, which an interrupt or another thread may make while a step is under way.

use core::sync::atomic::{AtomicU32, Ordering};

use crate::pointer::one;
use crate::status::Result;

/// Lies beside a handle's value, so that no borrow of that covers it. It only loads and stores, as
/// an M0 can do no more.
#[derive(Clone, Copy)]
pub struct Stop(&'static AtomicU32);

impl Stop {
    /// The one whose word is `offset` bytes into `handle`.
    pub unsafe fn of<H>(handle: *mut H, offset: usize) -> Result<Self> {
        crate::pointer::check(handle, 1)?;
        // SAFETY: the header's rules; the word is only ever used as an atomic.
        unsafe { one(handle.byte_add(offset).cast()).map(Self) }
    }

    pub fn request(self) {
        self.0.store(1, Ordering::SeqCst);
    }

    pub fn is_requested(self) -> bool {
        self.0.load(Ordering::SeqCst) != 0
    }

    /// Says whether there was a request. The caller then disarms, which serves one made meanwhile too.
    pub fn take(self) -> bool {
        let was_requested = self.is_requested();
        if was_requested {
            self.0.store(0, Ordering::SeqCst);
        }
        was_requested
    }
}
