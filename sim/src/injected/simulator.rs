//! A simulator behind faulty actuators and sensors.

use std::collections::VecDeque;

use haltere_envs::{Interface, Location, Step, uniform};
use rand_core::SeedableRng;
use rand_distr::{Distribution, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{FaultClock, Faults, Kind};
use crate::{Error, Simulator};

/// Keeps the faults' random numbers apart from the plant's, so that its episodes stay the same.
const OWN_SEEDS: u64 = 0x4641_554C_5400_0000;

/// What is in force on one channel.
#[derive(Clone, Copy)]
struct Distortion {
    factor: f32,
    shift: f32,
    /// An action's delay, or an observation's noise.
    extra: f32,
}

const NONE: Distortion = Distortion { factor: 1.0, shift: 0.0, extra: 0.0 };

#[derive(Clone)]
struct State {
    rng: Xoshiro256PlusPlus,
    steps: u32,
    /// This episode's value of each fault, and how many of them have struck.
    drawn: Vec<f32>,
    struck: usize,
    actions: Vec<Distortion>,
    observations: Vec<Distortion>,
    /// The commands that a delay may still want, newest last.
    past: VecDeque<f32>,
}

pub(crate) struct Faulty {
    inner: Box<dyn Simulator>,
    interface: Interface<'static>,
    faults: Faults,
    channels: Vec<Vec<usize>>,
    longest_delay: usize,
    copies: Vec<State>,
    reaching: Vec<f32>,
}

impl Faulty {
    pub fn new(
        inner: Box<dyn Simulator>,
        interface: Interface<'static>,
        faults: Faults,
        count: usize,
    ) -> Result<Self, Error> {
        let channels =
            faults.list.iter().map(|it| it.channels(&interface)).collect::<Result<_, _>>()?;
        let delays = faults.list.iter().filter(|it| it.kind == Kind::Delay);
        let longest_delay = delays.map(|it| it.high as usize).max().unwrap_or(0);
        let copy = State {
            rng: Xoshiro256PlusPlus::seed_from_u64(0),
            steps: 0,
            drawn: vec![0.0; faults.list.len()],
            struck: 0,
            actions: vec![NONE; interface.actions.len()],
            observations: vec![NONE; interface.observations.len()],
            past: VecDeque::new(),
        };
        let (copies, reaching) = (vec![copy; count], vec![0.0; count * interface.actions.len()]);
        Ok(Self { inner, interface, faults, channels, longest_delay, copies, reaching })
    }

    /// Lets the faults strike that are due, and turns the true observation into the sensors'.
    fn sense(&mut self, index: usize, observation: &mut [f32]) {
        let copy = &mut self.copies[index];
        let now =
            if let FaultClock::StoppedAt(step) = self.faults.clock { step } else { copy.steps };
        while let Some(fault) = self.faults.list.get(copy.struck).filter(|it| it.from_step <= now) {
            for &at in &self.channels[copy.struck] {
                *match fault.kind {
                    Kind::Gain => &mut copy.actions[at].factor,
                    Kind::Bias => &mut copy.actions[at].shift,
                    Kind::Delay => &mut copy.actions[at].extra,
                    Kind::Scale => &mut copy.observations[at].factor,
                    Kind::Offset => &mut copy.observations[at].shift,
                    Kind::Noise => &mut copy.observations[at].extra,
                } = copy.drawn[copy.struck];
            }
            copy.struck += 1;
        }
        for (at, (value, channel)) in
            observation.iter_mut().zip(self.interface.observations).enumerate()
        {
            let Distortion { factor, shift, extra } = copy.observations[at];
            let mut read = factor * *value + shift;
            if let Some(usual) = self.faults.deviations.as_ref().filter(|_| extra > 0.0) {
                let draw: f32 = StandardNormal.sample(&mut copy.rng);
                read += extra * usual[at] * draw;
            }
            // A sensor saturates. A plant that has left its range must still be seen to.
            if !value.is_nan() {
                *value = read.max(channel.low.min(*value)).min(channel.high.max(*value));
            }
        }
    }

    fn actuate(&mut self, index: usize, commands: &[f32]) {
        let (copy, channels, width) =
            (&mut self.copies[index], self.interface.actions, commands.len());
        if copy.past.is_empty() {
            let before = channels.iter().zip(commands).map(|(it, &first)| it.safe.unwrap_or(first));
            copy.past.extend(before.cycle().take((self.longest_delay + 1) * width));
        }
        copy.past.drain(..width);
        copy.past.extend(commands);
        for (at, (value, channel)) in
            self.reaching[index * width..].iter_mut().zip(channels).enumerate()
        {
            let Distortion { factor, shift, extra } = copy.actions[at];
            let command = copy.past[(self.longest_delay - extra as usize) * width + at];
            *value = (factor * command + shift).max(channel.low).min(channel.high);
        }
        copy.steps = copy.steps.saturating_add(1);
    }
}

impl Simulator for Faulty {
    fn reset(&mut self, index: usize, seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        self.inner.reset(index, seed, observation)?;
        let copy = &mut self.copies[index];
        copy.rng = Xoshiro256PlusPlus::seed_from_u64(seed ^ OWN_SEEDS);
        for (value, fault) in copy.drawn.iter_mut().zip(&self.faults.list) {
            *value = match fault.kind {
                Kind::Delay => {
                    uniform(&mut copy.rng, fault.low, fault.high + 1.0).floor().min(fault.high)
                }
                _ => uniform(&mut copy.rng, fault.low, fault.high),
            } as f32;
        }
        copy.steps = if self.faults.clock == FaultClock::Run { copy.steps } else { 0 };
        copy.struck = 0;
        copy.actions.fill(NONE);
        copy.observations.fill(NONE);
        copy.past.clear();
        self.sense(index, observation);
        Ok(())
    }

    fn step(
        &mut self,
        running: &[bool],
        actions: &[f32],
        observations: &mut [f32],
        steps: &mut [Step],
    ) -> Result<(), Error> {
        let rows = actions.chunks(self.interface.actions.len()).enumerate();
        rows.filter(|(index, _)| running[*index]).for_each(|(index, row)| self.actuate(index, row));
        self.inner.step(running, &self.reaching, observations, steps)?;
        let rows = observations.chunks_mut(self.interface.observations.len()).enumerate();
        rows.filter(|(index, _)| running[*index]).for_each(|(index, row)| self.sense(index, row));
        Ok(())
    }

    fn verdict(&self, index: usize) -> Option<&'static str> {
        self.inner.verdict(index)
    }

    fn location(&self, index: usize) -> Option<Location> {
        self.inner.location(index)
    }
}
