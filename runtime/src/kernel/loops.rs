//! Keeps short loops short.

/// Stops a loop being unrolled on a microcontroller, where that costs more flash and set-up than
/// short loops win back, and would blur the cost model.
#[inline(always)]
pub(crate) fn keep_rolled() {
    #[cfg(all(target_arch = "arm", target_os = "none"))]
    // SAFETY: it does nothing.
    unsafe {
        core::arch::asm!("", options(nomem, nostack, preserves_flags));
    }
}

/// Copies first to last. For a few words, a call of `memcpy` would cost more than the copy.
///
/// # Safety
/// Both hold `len` words, and at least one. They may overlap.
#[inline(always)]
pub(crate) unsafe fn copy_words(mut to: *mut f32, mut from: *const f32, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        core::hint::assert_unchecked(len > 0);
        for _ in 0..len {
            keep_rolled();
            *to = *from;
            (to, from) = (to.add(1), from.add(1));
        }
    }
}
