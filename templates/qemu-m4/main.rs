//! Runs the stored policy on QEMU's Cortex-M4, and answers `haltere` on its UART.
#![no_std]
#![no_main]

mod robot;

use haltere_agent::{Agent, link_buffer_len};
use haltere_control::{ControlLoop, memory_len};
use haltere_qemu_m4::{on_crash, stop, take};
use robot::{Hardware, INTERFACE};

/// The steps before a fault that `haltere log` can show.
const RECORDED_STEPS: usize = 100;

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut MEMORY: [f32; 20 << 10] = [0.0; _];
    static mut LOOP: [f32; memory_len(&INTERFACE, RECORDED_STEPS)] = [0.0; _];
    static mut LINK: [u8; link_buffer_len(1024)] = [0; _];

    // YOURS: make your drivers.
    let hardware = Hardware {};
    on_crash(robot::make_outputs_safe);
    let Some(mut board) = take() else { stop() };

    let mut config = board.config;
    config.name = env!("CARGO_PKG_NAME");
    // YOURS: this lets `haltere arm` arm. With an arming switch, call `agent.arm()` instead.
    config.remote_arming = true;
    // YOURS: to disarm when the host has been silent for half a second, `Some(500_000)`.
    config.host_timeout_us = None;
    // YOURS: to learn, `Some(Adapt { bounds, save_every_steps, seed })`.
    config.adapt = None;

    let Ok(control) = ControlLoop::new(hardware, board.timer, LOOP) else { stop() };
    let Ok(mut agent) = Agent::with_robot(config, board.flash, MEMORY, LINK, control) else {
        stop()
    };
    loop {
        if !agent.poll(&mut board.uart) {
            board.timer.sleep(agent.control().map_or(0, ControlLoop::slack_us));
        }
    }
}
