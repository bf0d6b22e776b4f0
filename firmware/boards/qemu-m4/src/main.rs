//! The firmware of `--device qemu:m4`.
#![no_std]
#![no_main]

use haltere_agent::{Agent, link_buffer_len};

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut MEMORY: [f32; 128 << 10] = [0.0; _];
    static mut LINK: [u8; link_buffer_len(16 << 10)] = [0; _];
    let Some(mut board) = haltere_qemu_m4::take() else { haltere_qemu::stop() };
    // Large policies get all the memory, but what learns here must also fit a small chip.
    board.config.learning_bytes = 64 << 10;
    let Ok(mut agent) = Agent::new(board.config, board.flash, MEMORY, LINK) else {
        haltere_qemu::stop()
    };
    loop {
        while agent.poll(&mut board.uart) {}
        board.timer.wait_for_input();
    }
}
