//! The firmware of `--device qemu:rv32`: QEMU's `virt`, with RAM that stands in for flash.
#![no_std]
#![no_main]

use haltere_agent::{Agent, Config, Port, RamFlash, Slots, link_buffer_len};
use haltere_qemu::{kept_on_host, registers};

const UART_IRQ: u32 = 10;

registers! {
    UART_DATA: u8 = 0x1000_0000;
    UART_INTERRUPTS: u8 = 0x1000_0001;
    UART_STATUS: u8 = 0x1000_0005;
    PLIC_PRIORITY: u32 = 0x0C00_0000 + 4 * UART_IRQ as usize;
    PLIC_ENABLE: u32 = 0x0C00_2000;
    PLIC_CLAIM: u32 = 0x0C20_0004;
}

const RX_READY: u8 = 1;
const TX_EMPTY: u8 = 1 << 5;

const BOARD: &haltere_boards::Board = haltere_boards::named("qemu-rv32");
const POLICIES: Slots = Slots { start: 0, slot_len: BOARD.slots.policy_bytes };
const LEARNED: Slots = Slots { start: POLICIES.end(), slot_len: BOARD.slots.learned_bytes };

struct Uart;

impl Uart {
    fn new() -> Self {
        UART_INTERRUPTS.set(RX_READY);
        PLIC_PRIORITY.set(1);
        PLIC_ENABLE.set(1 << UART_IRQ);
        // SAFETY: interrupts stay off globally, so this only lets one wake the core.
        unsafe { riscv::register::mie::set_mext() };
        // QEMU holds input back until the data register has been read once.
        UART_DATA.get();
        Self
    }

    fn wait_for_input(&self) {
        PLIC_CLAIM.set(PLIC_CLAIM.get());
        if UART_STATUS.get() & RX_READY == 0 {
            riscv::asm::wfi();
        }
    }
}

impl Port for Uart {
    fn read(&mut self) -> Option<u8> {
        (UART_STATUS.get() & RX_READY != 0).then(|| UART_DATA.get())
    }

    fn write(&mut self, bytes: &[u8]) -> usize {
        let ready = bytes.iter().take_while(|_| UART_STATUS.get() & TX_EMPTY != 0);
        ready.map(|&byte| UART_DATA.set(byte)).count()
    }
}

#[riscv_rt::entry]
fn main() -> ! {
    let (mut memory, mut link) = ([0.0; 128 << 10], [0; link_buffer_len(16 << 10)]);
    let words = LEARNED.end() as usize / size_of::<u32>();
    // SAFETY: the linker places nothing there, and this runs once.
    let slots = unsafe { core::slice::from_raw_parts_mut(BOARD.slots.address as *mut u32, words) };
    let mut uart = Uart::new();
    let mut config = Config::new(BOARD.device, POLICIES);
    (config.learned, config.simulated) = (LEARNED, true);
    let flash = kept_on_host(RamFlash::new(slots));
    let Ok(mut agent) = Agent::new(config, flash, &mut memory, &mut link) else {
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
