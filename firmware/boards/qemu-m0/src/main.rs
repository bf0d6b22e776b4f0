//! The firmware of `--device qemu:m0`: QEMU's `microbit`, an nRF51 with 16 KB of RAM.
#![no_std]
#![no_main]

mod flash;

use haltere_agent::{Agent, Config, Port, Slots, link_buffer_len};
use haltere_qemu::{kept_on_host, registers};

registers! {
    START_RX: u32 = 0x4000_2000;
    START_TX: u32 = 0x4000_2008;
    RX_READY: u32 = 0x4000_2108;
    TX_READY: u32 = 0x4000_211C;
    INTERRUPT_ENABLE: u32 = 0x4000_2304;
    ENABLE: u32 = 0x4000_2500;
    RX_DATA: u32 = 0x4000_2518;
    TX_DATA: u32 = 0x4000_251C;
    IRQ_ENABLE: u32 = 0xE000_E100;
    IRQ_UNPEND: u32 = 0xE000_E280;
}

/// It only wakes the core: no handler runs.
const UART_IRQ: u32 = 1 << 2;

const BOARD: &haltere_boards::Board = haltere_boards::named("qemu-m0");
const POLICIES: Slots = Slots { start: 0, slot_len: BOARD.slots.policy_bytes };
const LEARNED: Slots = Slots { start: POLICIES.end(), slot_len: BOARD.slots.learned_bytes };

struct Uart {
    sending: bool,
}

impl Uart {
    fn new() -> Self {
        ENABLE.set(4);
        INTERRUPT_ENABLE.set(1 << 2);
        START_RX.set(1);
        START_TX.set(1);
        cortex_m::interrupt::disable();
        IRQ_ENABLE.set(UART_IRQ);
        Self { sending: false }
    }

    fn wait_for_input(&self) {
        IRQ_UNPEND.set(UART_IRQ);
        if RX_READY.get() == 0 {
            cortex_m::asm::wfi();
        }
    }
}

impl Port for Uart {
    fn read(&mut self) -> Option<u8> {
        (RX_READY.get() != 0).then(|| {
            RX_READY.set(0);
            RX_DATA.get() as u8
        })
    }

    fn write(&mut self, bytes: &[u8]) -> usize {
        for (sent, &byte) in bytes.iter().enumerate() {
            if self.sending && TX_READY.get() == 0 {
                return sent;
            }
            TX_READY.set(0);
            TX_DATA.set(byte.into());
            self.sending = true;
        }
        bytes.len()
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut MEMORY: [f32; 1280] = [0.0; _];
    static mut LINK: [u8; link_buffer_len(512)] = [0; _];
    let mut uart = Uart::new();
    let mut config = Config::new(BOARD.device, POLICIES);
    (config.learned, config.simulated) = (LEARNED, true);
    let Ok(mut agent) = Agent::new(config, kept_on_host(flash::Flash), MEMORY, LINK) else {
        haltere_qemu::stop()
    };
    loop {
        while agent.poll(&mut uart) {}
        uart.wait_for_input();
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    haltere_qemu::stop()
}
