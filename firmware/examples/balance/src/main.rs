//! A whole robot's firmware, on QEMU's Cortex-M4: the stored policy balances a simulated pendulum
//! from the board's timer, takes updates while it runs, and learns when the pendulum changes.
//!
//! It has an STM32F405's RAM, and its flash takes as long as that chip's datasheet allows. It
//! reports as lines of JSON on standard error.
#![no_std]
#![no_main]

mod rig;
mod script;

use haltere_agent::{Adapt, Agent, Change, MappedFlash, Speed, Watched, link_buffer_len};
use haltere_control::{ControlLoop, Mode, memory_len};
use haltere_envs::Pendulum;
use haltere_qemu_m4::Timer;
use rig::Rig;
use script::Script;
use semihosting::{eprintln, process};

const STEPS_BETWEEN_REPORTS: u32 = 2000;
const RECORDED_STEPS: usize = 200;

/// At most 100 µs for a word, and 2 s for a 128 KB sector.
const PROGRAM_US_PER_BYTE: u32 = 25;
const ERASE_US_PER_BYTE: u32 = 16;

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut MEMORY: [f32; 20 << 10] = [0.0; _];
    static mut LOOP: [f32; memory_len(&Pendulum::INTERFACE, RECORDED_STEPS)] = [0.0; _];
    static mut LINK: [u8; link_buffer_len(1024)] = [0; _];
    let script = Script::from_arguments().unwrap_or_else(|| fail(&"bad arguments"));
    let mut board = haltere_qemu_m4::take().unwrap_or_else(|| fail(&"the board is taken"));

    board.config.name = "balance";
    board.config.remote_arming = true;
    board.config.speed = Some(Speed { program_ns_per_byte: 26_000, check_ns_per_byte: 285 });
    let adapt = Adapt { bounds: &[4.0], save_every_steps: 10_000, seed: script.seed.into() };
    board.config.adapt = (script.learn != 0).then_some(adapt);
    let flash = with_datasheet_times(board.flash, board.timer);
    let control =
        ControlLoop::new(Rig::new(script), board.timer, LOOP).unwrap_or_else(|error| fail(&error));
    let mut agent = Agent::with_robot(board.config, flash, MEMORY, LINK, control)
        .unwrap_or_else(|error| fail(&error));

    // A real robot would wait for its arming switch. Without a policy, this one waits for the link.
    if let Err(refusal) = agent.arm() {
        eprintln!("not armed: {refusal}");
    }
    let mut reported = 0;
    loop {
        let busy = agent.poll(&mut board.uart);
        let Some(control) = agent.control() else { continue };
        let (steps, slack_us) = (control.robot().steps, control.slack_us());
        let halted = control.mode() == Mode::Disarmed && control.fault().is_some();
        let ended = script.stop_at != 0 && (steps >= script.stop_at || halted);
        if ended || steps - reported >= STEPS_BETWEEN_REPORTS {
            report(&mut agent, steps - reported);
            reported = steps;
        }
        if ended {
            agent.disarm();
            process::exit(0);
        }
        if !busy {
            board.timer.sleep(slack_us);
        }
    }
}

fn with_datasheet_times(flash: impl MappedFlash, timer: Timer) -> impl MappedFlash {
    Watched::new(flash, move |change: Change| {
        let each = if change.erased { ERASE_US_PER_BYTE } else { PROGRAM_US_PER_BYTE };
        timer.delay(each * change.bytes.len() as u32);
        true
    })
}

fn report(agent: &mut Agent<impl MappedFlash, Rig, Timer>, steps: u32) -> Option<()> {
    let learned_steps = agent.adaptation().map_or(0, |status| status.steps);
    let mean_reward = core::mem::take(&mut agent.robot_mut()?.earned) / steps.max(1) as f32;
    let control = agent.control()?;
    let (step, (torque, commanded_at)) = (control.robot().steps, control.robot().command);
    let (missed, fault) = (control.statistics().missed_deadlines, control.fault());
    eprintln!(
        "{{\"step\": {step}, \"mean_reward\": {mean_reward}, \"learned_steps\": {learned_steps}, \
         \"missed_deadlines\": {missed}, \"torque\": {torque}, \"commanded_at\": {commanded_at}, \
         \"fault\": \"{fault:?}\"}}"
    );
    Some(())
}

fn fail(error: &dyn core::fmt::Display) -> ! {
    eprintln!("error: {error}");
    process::exit(1)
}
