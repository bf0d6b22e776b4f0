//! The independent watchdog, which resets the chip, and so disarms it, if the main loop stops.

use core::sync::atomic::{AtomicBool, Ordering};

use embassy_stm32::pac::IWDG;
use embassy_stm32::pac::iwdg::vals::{Key, Pr};
use haltere_agent::Pulse;

/// Whether the agent's robot is armed and waits for its next step.
static IS_WITHHELD: AtomicBool = AtomicBool::new(false);

/// In ticks of 2 ms: the 32 kHz clock, divided by 64.
const TIMEOUT: u16 = 250;
/// Over 5 s even at the clock's fastest. A sector takes up to 2 s to erase.
const LONGEST_TIMEOUT: u16 = 0xFFF;

/// Resets the chip unless it is fed every half second.
pub struct Watchdog(());

impl Watchdog {
    pub(crate) fn start() -> Self {
        IWDG.kr().write(|w| w.set_key(Key::START));
        IWDG.kr().write(|w| w.set_key(Key::ENABLE));
        IWDG.pr().write(|w| w.set_pr(Pr::DIVIDE_BY64));
        set_timeout(TIMEOUT);
        Self(())
    }

    /// For firmware with no agent, after each step, and for long work while disarmed. It cannot
    /// hide that an armed agent's loop has stopped.
    pub fn feed(&mut self) {
        if !IS_WITHHELD.load(Ordering::Relaxed) {
            feed();
        }
    }
}

pub(crate) fn hear(pulse: Pulse) {
    IS_WITHHELD.store(pulse == Pulse::Withheld, Ordering::Relaxed);
    Watchdog(()).feed();
}

pub(crate) fn feed() {
    IWDG.kr().write(|w| w.set_key(Key::RESET));
}

fn set_timeout(ticks: u16) {
    IWDG.kr().write(|w| w.set_key(Key::ENABLE));
    IWDG.rlr().write(|w| w.set_rl(ticks));
    while IWDG.sr().read().0 != 0 {}
    feed();
}

/// Allows for an erase, during which the core cannot run. The agent erases only while disarmed.
pub(crate) fn during_erase<T>(erase: impl FnOnce() -> T) -> T {
    set_timeout(LONGEST_TIMEOUT);
    let result = erase();
    set_timeout(TIMEOUT);
    result
}
