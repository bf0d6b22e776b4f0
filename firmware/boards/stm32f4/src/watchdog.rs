//! The independent watchdog, which resets the chip, and so disarms it, if the main loop stops.

use embassy_stm32::pac::IWDG;
use embassy_stm32::pac::iwdg::vals::{Key, Pr};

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

    /// Call it from the loop that polls the agent, and from nowhere else.
    pub fn feed(&mut self) {
        feed();
    }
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
