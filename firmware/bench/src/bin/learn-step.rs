//! Steps a learner on random observations and rewards. The input's first number says which.
#![no_std]
#![no_main]

use core::hint::black_box;

use haltere_learn::features::{Discrete, Span, Tiles, Tiling};
use haltere_learn::{
    DefaultRng, Learner, Outcome, QLearning, Rule, SeedableRng, Settings, explore,
};
use haltere_runtime::{Channel, Interface};

const STEPS: usize = 300;
const TILING: Tiling = Tiling { tilings: 8, across: [6, 12], cells: 2048 };
const RANGE: Channel = Channel::continuous("", "", 0.0, 1.0);
const THREE_INPUTS: Interface =
    Interface { observations: &[RANGE; 3], actions: &[RANGE], period_us: None };
const TWO_INPUTS: Interface =
    Interface { observations: &[RANGE; 2], actions: &[Channel::discrete("", 3)], period_us: None };
const CELLS: Interface = Interface {
    observations: &[Channel::discrete("", 48)],
    actions: &[Channel::discrete("", 4)],
    period_us: None,
};

/// Defines a step of [`QLearning`] under a name that a trace can find.
macro_rules! q_step {
    ($name:ident, $learner:ty) => {
        #[unsafe(no_mangle)]
        #[inline(never)]
        fn $name(
            learner: &mut $learner,
            step: &(f32, Outcome),
            seen: &[f32],
            rng: &mut DefaultRng,
        ) -> usize {
            learner.step(step.0, step.1, seen, rng)
        }
    };
}

q_step!(table_step, QLearning<Discrete, 1, 4>);
q_step!(tiles_step, QLearning<Tiles, 8, 3>);

/// A whole step of a [`Learner`].
#[unsafe(no_mangle)]
#[inline(never)]
fn learner_step(learner: &mut Learner, reward: f32, seen: &[f32], rng: &mut DefaultRng) {
    learner.reward(reward).and_then(|()| learner.act(seen, &(), &mut [0.5], rng)).unwrap();
}

/// Shows `step` rewards and observations from zero to `scale`.
fn walk<const N: usize>(scale: f32, mut step: impl FnMut(f32, &[f32], &mut DefaultRng)) {
    let mut rng = DefaultRng::seed_from_u64(0);
    for _ in 0..STEPS {
        let seen: [f32; N] = core::array::from_fn(|_| scale * explore::unit(&mut rng));
        step(-explore::unit(&mut rng), &seen, &mut rng);
    }
}

fn table() {
    let mut weights = [0.0; 48 * 4];
    let mut learner = QLearning::new(Discrete(48), &mut weights).unwrap();
    let step = black_box(table_step as fn(&mut _, &_, &_, &mut _) -> _);
    walk::<1>(48.0, |reward, seen, rng| {
        _ = step(&mut learner, &(reward, Outcome::Continuing), seen, rng)
    });
}

fn tiles() {
    let mut weights = [0.0; 3 * TILING.cells as usize];
    let tiles = Tiles::new(&[Span::new(0.0, 1.0); 3], TILING).unwrap();
    let mut learner = QLearning::new(tiles, &mut weights).unwrap();
    let step = black_box(tiles_step as fn(&mut _, &_, &_, &mut _) -> _);
    walk::<3>(1.0, |reward, seen, rng| {
        _ = step(&mut learner, &(reward, Outcome::Continuing), seen, rng)
    });
}

fn whole<const N: usize>(settings: &Settings, scale: f32, defer: bool) {
    let mut memory = [0.0; 16 << 10];
    let mut learner = Learner::new(settings, &mut memory).unwrap();
    learner.defer_updates(defer);
    let step = black_box(learner_step as fn(&mut _, _, &_, &mut _));
    walk::<N>(scale, |reward, seen, rng| step(&mut learner, reward, seen, rng));
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let from_scratch = |interface| Settings::from_scratch(interface, 10_000).unwrap();
    let one_step = |interface| Settings { rule: Rule::Q, replays: 0, ..from_scratch(interface) };
    let adapting = || Settings::adapting(&THREE_INPUTS, 0, &[1.0]).unwrap();
    match haltere_bench::input().values[0] as u8 {
        0 => table(),
        1 => tiles(),
        2 => whole::<1>(&one_step(&CELLS), 47.0, false),
        3 => whole::<3>(&one_step(&THREE_INPUTS), 1.0, false),
        4 => whole::<3>(&adapting(), 1.0, true),
        5 => whole::<3>(&adapting(), 1.0, false),
        _ => whole::<2>(&from_scratch(&TWO_INPUTS), 1.0, false),
    }
    semihosting::process::exit(0)
}
