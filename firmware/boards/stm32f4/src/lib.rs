//! An STM32F405 or STM32F407 at 168 MHz, from its internal oscillator, so on any board.
//!
//! The link is USART2 at 115,200 baud, TX on PA2 and RX on PA3. TIM5 is the clock, SysTick wakes
//! the core, and the independent watchdog runs. This has been tested only in Renode.
#![no_std]

mod flash;
mod watchdog;

use core::task::Poll;

use cortex_m::peripheral::syst::SystClkSource;
use cortex_m::peripheral::{DWT, SCB};
use embassy_futures::poll_once;
use embassy_stm32::peripherals::{FLASH, IWDG, PA2, PA3, TIM5, USART2};
use embassy_stm32::usart::{self, BufferedUart};
use embassy_stm32::{Peri, Peripherals, bind_interrupts, pac, rcc};
use embedded_io_async::{Read, Write};
use haltere_agent::{Config, Port, ResetCause, Slots, Speed};
use haltere_control::Clock;

pub use embassy_stm32;
pub use flash::Flash;
pub use haltere_cortex_m::on_crash;
pub use watchdog::Watchdog;

/// The link's longest message. Give the agent `link_buffer_len` of it.
pub const MAX_PAYLOAD: usize = 1024;

const CORE_MHZ: u32 = 168;
const TIMER_MHZ: u32 = 84;
const WAKE_PERIOD_US: u32 = 1000;

const BOARD: &haltere_boards::Board = haltere_boards::named("stm32f4");
const POLICIES: Slots = Slots { start: 0, slot_len: BOARD.slots.policy_bytes };
const LEARNED: Slots = Slots { start: POLICIES.end(), slot_len: BOARD.slots.learned_bytes };

/// The datasheet allows 100 µs a word. Checking is taken as 48 cycles a byte, with wait states.
const SPEED: Speed = Speed { program_ns_per_byte: 26_000, check_ns_per_byte: 48_000 / CORE_MHZ };

bind_interrupts!(struct Interrupts {
    USART2 => usart::BufferedInterruptHandler<USART2>;
});

/// Starts the clocks, and hands out the chip's peripherals.
pub fn init() -> Peripherals {
    let mut config = embassy_stm32::Config::default();
    config.rcc.pll_src = rcc::PllSource::HSI;
    config.rcc.pll = Some(rcc::Pll {
        prediv: rcc::PllPreDiv::DIV8,
        mul: rcc::PllMul::MUL168,
        divp: Some(rcc::PllPDiv::DIV2),
        divq: Some(rcc::PllQDiv::DIV7),
        divr: None,
    });
    config.rcc.sys = rcc::Sysclk::PLL1_P;
    config.rcc.apb1_pre = rcc::APBPrescaler::DIV4;
    config.rcc.apb2_pre = rcc::APBPrescaler::DIV2;
    let peripherals = embassy_stm32::init(config);
    pac::FLASH.acr().modify(|w| {
        w.set_prften(true);
        w.set_icen(true);
        w.set_dcen(true);
    });
    peripherals
}

/// The peripherals that the board takes. The others stay yours.
pub struct Needs(
    pub Peri<'static, USART2>,
    pub Peri<'static, PA2>,
    pub Peri<'static, PA3>,
    pub Peri<'static, TIM5>,
    pub Peri<'static, IWDG>,
    pub Peri<'static, FLASH>,
);

/// The board's parts.
pub struct Board {
    /// Its name, slots, cycle counter, speed, watchdog and last reset.
    pub config: Config,
    /// The slots.
    pub flash: Flash,
    /// The link.
    pub uart: Uart,
    /// Time, and sleep.
    pub timer: Timer,
    /// Already running. An agent with this `config` feeds it.
    pub watchdog: Watchdog,
}

impl Board {
    /// Sets the board up, after [`init`]. Takes the core's peripherals, and fails if they are gone.
    pub fn new(Needs(usart, tx, rx, _timer, _watchdog, flash): Needs) -> Option<Self> {
        let mut core = cortex_m::Peripherals::take()?;
        core.DCB.enable_trace();
        core.DWT.enable_cycle_counter();
        core.SYST.set_clock_source(SystClkSource::Core);
        core.SYST.set_reload(CORE_MHZ * WAKE_PERIOD_US - 1);
        core.SYST.enable_interrupt();
        core.SYST.enable_counter();

        rcc::enable_and_reset::<TIM5>();
        pac::TIM5.psc().write_value(TIMER_MHZ as u16 - 1);
        pac::TIM5.arr().write_value(u32::MAX);
        pac::TIM5.egr().write(|w| w.set_ug(true));
        pac::TIM5.cr1().write(|w| w.set_cen(true));

        // A whole message can wait in `received` while a step runs.
        let sent = cortex_m::singleton!(: [u8; 256] = [0; _])?;
        let received = cortex_m::singleton!(: [u8; 2 * MAX_PAYLOAD] = [0; _])?;
        let uart = BufferedUart::new(usart, rx, tx, sent, received, Interrupts, Default::default());

        let mut config = Config::new("stm32f4", POLICIES);
        config.learned = LEARNED;
        config.cycle_counter = Some(DWT::cycle_count);
        config.speed = Some(SPEED);
        config.watchdog = Some(watchdog::hear);
        config.reset_cause = take_reset_cause();
        Some(Self {
            config,
            flash: Flash(embassy_stm32::flash::Flash::new_blocking(flash)),
            uart: Uart(uart.ok()?),
            timer: Timer(()),
            watchdog: Watchdog::start(),
        })
    }
}

/// USART2, buffered by its interrupt.
pub struct Uart(BufferedUart<'static>);

impl Port for Uart {
    fn read(&mut self) -> Option<u8> {
        let mut byte = [0];
        matches!(poll_once(self.0.read(&mut byte)), Poll::Ready(Ok(1))).then_some(byte[0])
    }

    fn write(&mut self, bytes: &[u8]) -> usize {
        if let Poll::Ready(Ok(count)) = poll_once(self.0.write(bytes)) { count } else { 0 }
    }
}

/// TIM5 and the core's cycle counter.
#[derive(Clone, Copy)]
pub struct Timer(());

impl Timer {
    /// Sleeps until the next interrupt, unless that could take longer than `at_most_us`.
    pub fn sleep(self, at_most_us: u32) {
        if at_most_us > WAKE_PERIOD_US {
            cortex_m::asm::wfi();
        }
    }
}

impl Clock for Timer {
    fn now_us(&self) -> u32 {
        pac::TIM5.cnt().read()
    }

    fn cycles(&self) -> u32 {
        DWT::cycle_count()
    }
}

fn take_reset_cause() -> Option<ResetCause> {
    let flags = pac::RCC.csr().read();
    pac::RCC.csr().modify(|w| w.set_rmvf(true));
    // Every reset also pulls the pin, and power coming on is also a brown-out.
    let causes = [
        (flags.wdgrstf() || flags.wwdgrstf(), ResetCause::Watchdog),
        (flags.sftrstf(), ResetCause::Software),
        (flags.porrstf(), ResetCause::PowerOn),
        (flags.borrstf(), ResetCause::BrownOut),
        (flags.padrstf(), ResetCause::Pin),
    ];
    let flagged = causes.into_iter().find_map(|(is_set, cause)| is_set.then_some(cause));
    haltere_cortex_m::take_crash().or(flagged)
}

/// Makes the outputs safe and resets the chip, which comes back disarmed.
pub fn stop() -> ! {
    haltere_cortex_m::make_safe();
    SCB::sys_reset()
}

#[cortex_m_rt::exception]
fn SysTick() {}
