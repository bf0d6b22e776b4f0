//! What Cortex-M boards do when their firmware crashes.
//!
//! A panic, a HardFault and an interrupt with no handler each call the function given to
//! [`on_crash`], and then reset the chip. It comes back disarmed, and knows why.
#![no_std]

use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicPtr, Ordering};

use cortex_m::peripheral::SCB;
use cortex_m_rt::{ExceptionFrame, exception};
use haltere_agent::ResetCause;

/// Codes below these are interrupt numbers.
const PANIC: u32 = 1 << 16;
const HARD_FAULT: u32 = 2 << 16;
/// RAM holds anything after power comes on, so a code counts only beside itself mixed with this.
const SEAL: u32 = u32::from_le_bytes(*b"HLC\x01");

static MAKE_SAFE: AtomicPtr<()> = AtomicPtr::new(core::ptr::null_mut());

/// Start-up code leaves this section as it is.
#[unsafe(link_section = ".uninit.haltere_crash")]
static mut LAST_CRASH: MaybeUninit<[u32; 2]> = MaybeUninit::uninit();

/// Has `make_safe` called on a crash, before the reset.
///
/// It runs with interrupts off and the drivers in any state, so let it write registers directly.
pub fn on_crash(make_safe: fn()) {
    MAKE_SAFE.store(make_safe as *mut (), Ordering::Relaxed);
}

/// Turns interrupts off and calls that function, once at most, as it may crash too.
pub fn make_safe() {
    cortex_m::interrupt::disable();
    let function = MAKE_SAFE.load(Ordering::Relaxed);
    MAKE_SAFE.store(core::ptr::null_mut(), Ordering::Relaxed);
    // SAFETY: only `on_crash` stores anything but null, which is `None`.
    let function = unsafe { core::mem::transmute::<*mut (), Option<fn()>>(function) };
    function.inspect(|make_safe| make_safe());
}

/// The crash that caused the last reset, if one did. It is then forgotten.
pub fn take_crash() -> Option<ResetCause> {
    let place = (&raw mut LAST_CRASH).cast::<[u32; 2]>();
    // SAFETY: RAM holds some bits whatever came before, and only a crash also uses the place.
    let [code, sealed] = unsafe {
        let words = place.read_volatile();
        place.write_volatile([0; 2]);
        words
    };
    (code ^ SEAL == sealed).then_some(match code {
        PANIC => ResetCause::Panic,
        HARD_FAULT => ResetCause::HardFault,
        number => ResetCause::UnhandledInterrupt(number as i16),
    })
}

fn crash(code: u32) -> ! {
    // SAFETY: nothing else runs from here on.
    unsafe { (&raw mut LAST_CRASH).cast::<[u32; 2]>().write_volatile([code, code ^ SEAL]) };
    make_safe();
    SCB::sys_reset()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    crash(PANIC)
}

#[exception]
unsafe fn HardFault(_: &ExceptionFrame) -> ! {
    crash(HARD_FAULT)
}

#[exception]
unsafe fn DefaultHandler(number: i16) -> ! {
    crash(u32::from(number as u16))
}
