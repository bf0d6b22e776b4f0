//! The robot's control loop in this process, for a caller that has its own sensors and timer.

use haltere_backend::Runner;
use haltere_control::{
    ArmError, Clock, ControlLoop, Fault, Guard, Mode, Robot, Statistics, memory_len,
};
use haltere_runtime::{Channel, Follow, Interface, Side};

use crate::{Error, ErrorKind, Policy, Result};

/// What a firmware would state, where the image does not.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GuardedOptions {
    /// One value for each action, or one for all. It wins over the image's.
    pub safe: Option<Vec<f32>>,
    /// Microseconds between steps.
    pub period_us: Option<u32>,
}

/// The caller's readings on their way in, and the action on its way out.
struct Relay {
    interface: Interface<'static>,
    observation: Vec<f32>,
    sampled_us: Option<u32>,
    action: Vec<f32>,
}

impl Robot for Relay {
    fn interface(&self) -> Interface<'static> {
        self.interface
    }

    fn sense(&mut self, observation: &mut [f32], _: u32) -> Option<u32> {
        observation.copy_from_slice(&self.observation);
        self.sampled_us
    }

    fn actuate(&mut self, action: &[f32]) {
        self.action.copy_from_slice(action);
    }
}

struct Told(u32);

impl Clock for Told {
    fn now_us(&self) -> u32 {
        self.0
    }
}

type Loop<'m> = ControlLoop<'m, Relay, Told>;

self_cell::self_cell! {
    struct OwnedLoop {
        owner: self_cell::MutBorrow<Vec<f32>>,
        #[not_covariant]
        dependent: Loop,
    }
}

/// A policy behind the guard. It starts disarmed. Times are microseconds on a clock that may wrap.
pub struct Guarded {
    runner: Runner,
    control: OwnedLoop,
}

impl Guarded {
    /// Fails unless it could be armed.
    pub fn new(policy: &Policy, options: &GuardedOptions) -> Result<Self> {
        let image = policy.image();
        // An interface lives as long as the program, which drives few robots.
        let keep = |text: &str| &*text.to_owned().leak();
        let own = |it: Channel| Channel {
            name: keep(it.name),
            unit: keep(it.unit),
            follow: it.follow.map(|it| Follow { observation: keep(it.observation), ..it }),
            ..it
        };
        let [observations, actions] = [Side::Observation, Side::Action]
            .map(|side| Vec::from_iter(image.channels(side).map(own)).leak());
        if let Some(safe) = &options.safe {
            if ![1, actions.len()].contains(&safe.len()) {
                return Err(refusal!(
                    "the safe action has {} values, for {} actions",
                    safe.len(),
                    actions.len()
                ));
            }
            actions
                .iter_mut()
                .zip(safe.iter().cycle())
                .for_each(|(it, &safe)| it.safe = Some(safe));
        }
        let period_us = options.period_us.or(image.period_us());
        let interface = Interface { observations, actions, period_us };
        Guard::check(&interface, Some(image)).map_err(refused)?;
        let relay = Relay {
            interface,
            observation: vec![f32::NAN; observations.len()],
            sampled_us: None,
            action: vec![f32::NAN; interface.actions.len()],
        };
        let memory = self_cell::MutBorrow::new(vec![0.0; memory_len(&interface, 1)]);
        let control =
            OwnedLoop::try_new(memory, |it| ControlLoop::new(relay, Told(0), it.borrow_mut()));
        let mut guarded = Self { runner: policy.runner(), control: control.map_err(refused)? };
        guarded.disarm();
        Ok(guarded)
    }

    /// Lets the policy drive from the next step, and clears the fault.
    pub fn arm(&mut self) -> Result<()> {
        let Self { runner, control } = self;
        control
            .with_dependent_mut(|_, it| runner.with_policy(|policy| it.arm(policy)))
            .map_err(refused)
    }

    /// Makes [`action`](Self::action) the safe one, until it is armed.
    pub fn disarm(&mut self) {
        self.control.with_dependent_mut(|_, control| control.disarm());
    }

    /// One step, once a period. A `reading` is the observation and its time. With none, or one of
    /// the wrong length, the sensors have failed. A call over half a period early changes nothing.
    pub fn step(&mut self, reading: Option<(&[f32], u32)>, now_us: u32) {
        let Self { runner, control } = self;
        control.with_dependent_mut(|_, control| {
            let relay = control.robot_mut();
            let reading = reading.filter(|(values, _)| values.len() == relay.observation.len());
            relay.sampled_us = reading.map(|(values, sampled_us)| {
                relay.observation.copy_from_slice(values);
                sampled_us
            });
            control.clock_mut().0 = now_us;
            runner.with_policy(|policy| control.tick(policy));
        });
    }

    /// What to command now.
    pub fn action(&self) -> &[f32] {
        self.control.with_dependent(|_, control| &control.robot().action[..])
    }

    /// Whether the policy, or its ramp, drives.
    pub fn is_armed(&self) -> bool {
        self.control.with_dependent(|_, control| control.mode() == Mode::Armed)
    }

    /// What disarmed it, and the name of any channel that is to blame.
    pub fn fault(&self) -> Option<(Fault, Option<&'static str>)> {
        let (fault, interface) =
            self.control.with_dependent(|_, it| (it.fault(), it.robot().interface));
        let channel =
            fault?.channel().and_then(|(side, at)| interface.channels(side).get(at as usize));
        Some((fault?, channel.map(|it| it.name)))
    }

    /// Microseconds between steps.
    pub fn period_us(&self) -> u32 {
        self.control.with_dependent(|_, control| control.period_us())
    }

    /// Counts and timings.
    pub fn statistics(&self) -> Statistics {
        self.control.with_dependent(|_, control| control.statistics())
    }
}

fn refused(error: ArmError) -> Error {
    let hint = match error {
        ArmError::NoSafeAction { .. } => "give `safe`, or state action.safe in the policy's spec",
        ArmError::NoPeriod => "give the period, or state period_s in the policy's spec",
        _ => "compare what was given with `haltere inspect POLICY`",
    };
    Error::new(ErrorKind::Policy, error.to_string()).with_hint(hint)
}
