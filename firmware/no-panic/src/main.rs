//! A proof by linking. The panic handler calls a function that does not exist, so this links only
//! if the optimiser has shown that nothing below can panic, whatever the inputs. There is no
//! allocator either.
#![no_std]
#![no_main]

use core::hint::black_box;

use haltere_agent::{Agent, Config, Port, RamFlash, Slots};
use haltere_control::{Clock, ControlLoop, Feedback, Robot};
use haltere_learn::features::{Discrete, Features, Grid, Tiles};
use haltere_learn::{
    DefaultRng, Outcome, QLearning, RowRing, RowShape, SeedableRng, Transition, TransitionRing,
};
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
    black_box(policy.step_integer(any(), any())).ok()?;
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

fn learn<const ACTIVE: usize>(features: impl Features) -> Option<()> {
    let mut rng = DefaultRng::seed_from_u64(black_box(0));
    let mut learner = QLearning::<_, ACTIVE, 3>::new(features, any()).ok()?;
    loop {
        match black_box(0) {
            0 => _ = black_box((learner.start(any(), &mut rng), learner.values(any()))),
            1 => learner.set_applied(black_box(0)),
            _ => {
                _ = black_box(learner.step(
                    black_box(0.0),
                    black_box(Outcome::Continuing),
                    any(),
                    &mut rng,
                ))
            }
        }
        black_box(Some(()))?;
    }
}

fn fill_rings() -> Option<()> {
    let mut rng = DefaultRng::seed_from_u64(black_box(0));
    let mut rows = RowRing::new(any(), black_box(RowShape { observation: 0, action: 0, extra: 0 }));
    let mut transitions = TransitionRing::<u8, u8, 5>::new();
    loop {
        let (index, n) = black_box((0, 0));
        match black_box(0) {
            0 => rows.push(any(), any(), any()),
            1 => rows.set_applied(any()),
            2 => rows.close(black_box(0.0), black_box(Outcome::Continuing)),
            3 => transitions.push(any::<Transition<u8, u8>>().first().copied()?),
            _ => _ = (rows.clear(), transitions.clear()),
        }
        black_box((
            rows.get(index),
            rows.sample(&mut rng),
            rows.n_step(index, n, 0.9),
            rows.iter().last(),
        ));
        black_box((
            transitions.get(index),
            transitions.sample(&mut rng),
            transitions.n_step(index, n, 0.9),
            transitions.iter().last(),
        ));
    }
}

// SAFETY: nothing else has this name, which is where the linker starts by default.
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    loop {
        black_box((load_and_control(), serve(), fill_rings(), learn::<1>(Discrete(black_box(0)))));
        black_box(Grid::new(any(), black_box(0)).and_then(learn::<1>));
        black_box(any().first().and_then(|&tiling| Tiles::new(any(), tiling)).and_then(learn::<8>));
        if cfg!(feature = "can-panic") {
            black_box(any::<u8>()[0]);
        }
    }
}
