//! QEMU's `mps2-an386`: a Cortex-M4F with a UART, timers, and RAM that stands in for flash.
#![no_std]

use core::sync::atomic::{AtomicBool, Ordering};

use haltere_agent::{Config, MappedFlash, Port, RamFlash, ResetCause, Slots};
use haltere_control::Clock;
pub use haltere_cortex_m::on_crash;
use haltere_qemu::{kept_on_host, registers};

registers! {
    UART_DATA: u32 = 0x4000_4000;
    UART_STATE: u32 = 0x4000_4004;
    UART_CONTROL: u32 = 0x4000_4008;
    UART_CLEAR: u32 = 0x4000_400C;
    UART_DIVIDER: u32 = 0x4000_4010;
    ALARM_CONTROL: u32 = 0x4000_0000;
    ALARM_VALUE: u32 = 0x4000_0004;
    ALARM_CLEAR: u32 = 0x4000_000C;
    COUNTER: u32 = 0x4002_8018;
    COUNTER_PRESCALE: u32 = 0x4002_801C;
    IRQ_ENABLE: u32 = 0xE000_E100;
    IRQ_DISABLE: u32 = 0xE000_E180;
    IRQ_UNPEND: u32 = 0xE000_E280;
}

const TX_FULL: u32 = 1;
const RX_FULL: u32 = 2;
/// UART 0's receiver and timer 0. They only wake the core: no handler runs.
const UART_IRQ: u32 = 1;
const ALARM_IRQ: u32 = 1 << 8;
const TICKS_PER_US: u32 = 25;

const BOARD: &haltere_boards::Board = haltere_boards::named("qemu-m4");
const POLICIES: Slots = Slots { start: 0, slot_len: BOARD.slots.policy_bytes };
const LEARNED: Slots = Slots { start: POLICIES.end(), slot_len: BOARD.slots.learned_bytes };

/// The board's parts.
pub struct Board<F> {
    /// Its name and slots.
    pub config: Config,
    /// Kept in a file on the host.
    pub flash: F,
    /// The link.
    pub uart: Uart,
    /// Time, and sleep.
    pub timer: Timer,
}

/// Sets the board up. Returns nothing the second time.
pub fn take() -> Option<Board<impl MappedFlash>> {
    static TAKEN: AtomicBool = AtomicBool::new(false);
    if TAKEN.swap(true, Ordering::Relaxed) {
        return None;
    }
    cortex_m::interrupt::disable();
    IRQ_ENABLE.set(UART_IRQ | ALARM_IRQ);
    COUNTER_PRESCALE.set(TICKS_PER_US - 1);
    // Count, and interrupt.
    ALARM_CONTROL.set(0b1001);
    UART_DIVIDER.set(16);
    // Transmit, receive, and the receive interrupt.
    UART_CONTROL.set(0b1011);
    // QEMU holds input back until the data register has been read once.
    UART_DATA.get();

    let words = LEARNED.end() as usize / size_of::<u32>();
    // SAFETY: the linker places nothing in the PSRAM, and this runs once.
    let memory = unsafe { core::slice::from_raw_parts_mut(BOARD.slots.address as *mut u32, words) };
    let mut config = Config::new(BOARD.device, POLICIES);
    (config.learned, config.simulated) = (LEARNED, true);
    config.reset_cause = Some(haltere_cortex_m::take_crash().unwrap_or(ResetCause::PowerOn));
    Some(Board {
        config,
        flash: kept_on_host(RamFlash::new(memory)),
        uart: Uart(()),
        timer: Timer(()),
    })
}

/// Makes the outputs safe, and ends the emulator.
pub fn stop() -> ! {
    haltere_cortex_m::make_safe();
    haltere_qemu::stop()
}

/// UART 0.
pub struct Uart(());

impl Port for Uart {
    fn read(&mut self) -> Option<u8> {
        (UART_STATE.get() & RX_FULL != 0).then(|| UART_DATA.get() as u8)
    }

    fn write(&mut self, bytes: &[u8]) -> usize {
        let ready = bytes.iter().take_while(|_| UART_STATE.get() & TX_FULL == 0);
        ready.map(|&byte| UART_DATA.set(byte.into())).count()
    }
}

/// The FPGA's counter, and timer 0 as an alarm.
#[derive(Clone, Copy)]
pub struct Timer(());

impl Timer {
    /// Sleeps until a byte arrives.
    pub fn wait_for_input(self) {
        UART_CLEAR.set(RX_FULL);
        IRQ_UNPEND.set(UART_IRQ);
        if UART_STATE.get() & RX_FULL == 0 {
            cortex_m::asm::wfi();
        }
    }

    /// Sleeps until a byte arrives or `duration_us` has passed.
    pub fn sleep(self, duration_us: u32) {
        if self.set_alarm(duration_us) {
            self.wait_for_input();
        }
    }

    /// Sleeps for `duration_us`, whatever arrives.
    pub fn delay(self, duration_us: u32) {
        IRQ_DISABLE.set(UART_IRQ);
        let start = self.now_us();
        while self.set_alarm(duration_us.saturating_sub(self.now_us().wrapping_sub(start))) {
            cortex_m::asm::wfi();
        }
        IRQ_ENABLE.set(UART_IRQ);
    }

    fn set_alarm(self, duration_us: u32) -> bool {
        ALARM_CLEAR.set(1);
        IRQ_UNPEND.set(ALARM_IRQ);
        if duration_us > 0 {
            // With nothing to reload, it counts down once.
            ALARM_VALUE.set(duration_us.saturating_mul(TICKS_PER_US));
        }
        duration_us > 0
    }
}

impl Clock for Timer {
    fn now_us(&self) -> u32 {
        COUNTER.get()
    }
}
