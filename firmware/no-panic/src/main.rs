//! A proof by linking. The panic handler calls a function that does not exist, so this links only
//! if the optimiser has shown that nothing below can panic, whatever the inputs. There is no
//! allocator either.
#![no_std]
#![no_main]

use core::hint::black_box;

use haltere_agent::{Agent, Config, Port, RamFlash, Slots};
use haltere_control::{Clock, ControlLoop, Feedback, Robot};
use haltere_runtime::{Interface, Policy};

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn a_panic_is_reachable() -> !;
    }
    a_panic_is_reachable()
}

/// A slice about which the optimiser knows nothing.
fn any<T>() -> &'static mut [T] {
    black_box(&mut [])
}

/// Hardware that may do anything.
struct Unknown;

impl Robot for Unknown {
    const HAS_CONTROLLER: bool = true;

    fn interface(&self) -> Interface<'static> {
        Interface { observations: any(), actions: any(), period_us: black_box(None) }
    }

    fn sense(&mut self, observation: &mut [f32], _: u32) -> Option<u32> {
        black_box(observation);
        black_box(None)
    }

    fn actuate(&mut self, action: &[f32]) {
        black_box(action);
    }

    fn feedback(&mut self, _: &[f32]) -> Option<Feedback> {
        black_box(None)
    }
}

impl Clock for Unknown {
    fn now_us(&self) -> u32 {
        black_box(0)
    }
}

impl Port for Unknown {
    fn read(&mut self) -> Option<u8> {
        black_box(None)
    }

    fn write(&mut self, bytes: &[u8]) -> usize {
        black_box(bytes).len()
    }
}

fn load_and_control() -> Option<()> {
    let mut policy = Policy::load(any(), any()).ok()?;
    black_box(policy.step(any(), any())).ok()?;
    black_box((policy.hidden().sum::<f32>(), policy.preferences()));
    let mut control = ControlLoop::new(Unknown, Unknown, any()).ok()?;
    loop {
        match black_box(0) {
            0 => control.arm(&mut policy).ok()?,
            1 => control.shadow(&mut policy).ok()?,
            2 => control.disarm(),
            3 => _ = control.tick(&mut policy),
            _ => _ = control.poll(&mut policy),
        }
    }
}

fn serve() -> Option<()> {
    let config = black_box(Config::new("", Slots { start: 0, slot_len: 0 }));
    let control = ControlLoop::new(Unknown, Unknown, any()).ok()?;
    let mut agent = Agent::with_robot(config, RamFlash::new(any()), any(), any(), control).ok()?;
    loop {
        match black_box(0) {
            0 => agent.arm().ok()?,
            1 => agent.store(any()).ok()?,
            _ => _ = agent.poll(&mut Unknown),
        }
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    loop {
        black_box((load_and_control(), serve()));
        if cfg!(feature = "can-panic") {
            black_box(any::<u8>()[0]);
        }
    }
}
