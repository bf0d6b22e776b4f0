//! The agent alone: it runs policies for the host and drives no pin but its UART's.
//!
//! This same ELF file is `--device renode:stm32f4`.
#![no_std]
#![no_main]

use haltere_agent::{Agent, link_buffer_len};
use haltere_stm32f4::{Board, MAX_PAYLOAD, Needs, init, stop};

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut MEMORY: [f32; 24 << 10] = [0.0; _];
    static mut LINK: [u8; link_buffer_len(MAX_PAYLOAD)] = [0; _];
    let chip = init();
    let needs = Needs(chip.USART2, chip.PA2, chip.PA3, chip.TIM5, chip.IWDG, chip.FLASH);
    let Some(mut board) = Board::new(needs) else { stop() };
    board.config.weights_in_ram = true;
    let Ok(mut agent) = Agent::new(board.config, board.flash, MEMORY, LINK) else { stop() };
    loop {
        if !agent.poll(&mut board.uart) {
            board.timer.sleep(u32::MAX);
        }
    }
}
