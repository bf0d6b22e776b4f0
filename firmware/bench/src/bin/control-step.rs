//! Calls `control_step` once for each row of observations: the policy, with the guard and the loop
//! around it. Every observation has a range, the first six are noisy, as an IMU's are, and every
//! action has bounds and a rate limit.
#![no_std]
#![no_main]

use core::cell::Cell;
use core::hint::black_box;

use haltere_bench::{input, memory, print_row};
use haltere_control::{Clock, ControlLoop, Mode, Robot};
use haltere_runtime::{Channel, Image, Interface, Policy};

const PERIOD_US: u32 = 1000;
static OBSERVATIONS: [Channel; 64] = {
    let (mut channels, mut index) = ([Channel::continuous("", "", -1e6, 1e6); _], 0);
    while index < 6 {
        channels[index] = channels[index].noisy(100);
        index += 1;
    }
    channels
};
static ACTIONS: [Channel; 16] =
    [Channel::continuous("", "", -1e6, 1e6).with_safe(0.0).with_max_rate(1e9); _];

/// Sensors and actuators that cost only a copy.
struct Rig<'a> {
    interface: Interface<'static>,
    observation: &'a [f32],
    action: &'a mut [f32],
}

/// Word by word, as from registers. It calls nothing, so a profile shows its whole cost.
#[inline(always)]
fn copy(from: &[f32], to: &mut [f32]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to = black_box(*from));
}

impl Robot for Rig<'_> {
    fn interface(&self) -> Interface<'static> {
        self.interface
    }

    #[inline(never)]
    fn sense(&mut self, observation: &mut [f32], now_us: u32) -> Option<u32> {
        copy(self.observation, observation);
        black_box(Some(now_us))
    }

    #[inline(never)]
    fn actuate(&mut self, action: &[f32]) {
        copy(action, self.action);
    }
}

/// Each reading is a load from memory, as from a timer's register.
struct Timer<'a>(&'a Cell<u32>);

impl Clock for Timer<'_> {
    fn now_us(&self) -> u32 {
        // SAFETY: the cell is alive, and nothing else runs.
        unsafe { self.0.as_ptr().read_volatile() }
    }

    fn cycles(&self) -> u32 {
        self.now_us()
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn control_step(control: &mut ControlLoop<Rig, Timer>, policy: &mut Policy) -> bool {
    control.poll(policy)
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let (input, mut memory, now_us) = (input(), memory(), Cell::new(0));
    let image = Image::verify(input.image).unwrap();
    let interface = Interface {
        observations: &OBSERVATIONS[..image.observations().len()],
        actions: &ACTIONS[..image.actions().len()],
        period_us: Some(PERIOD_US),
    };
    let (action, rest) = memory.split_at_mut(interface.actions.len());
    let (scratch, rest) = rest.split_at_mut(image.scratch_len());
    let mut policy = Policy::new(image, scratch).unwrap();
    let mut control =
        ControlLoop::new(Rig { interface, observation: &[], action }, Timer(&now_us), rest)
            .unwrap();
    control.arm(&mut policy).unwrap();
    let step = black_box(control_step as fn(&mut _, &mut _) -> _);
    for observation in input.values.chunks_exact(interface.observations.len()) {
        control.robot_mut().observation = observation;
        assert!(step(&mut control, &mut policy) && control.mode() == Mode::Armed);
        print_row(control.robot().action);
        now_us.set(now_us.get() + PERIOD_US);
    }
    semihosting::process::exit(0)
}
