//! What firmware tells the agent about its board, and what it permits.

use serde::{Deserialize, Serialize};

use crate::Slots;

/// Start from [`Config::new`], and change the fields that you need.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Config {
    /// Shown by `haltere status`. At most 64 bytes.
    pub name: &'static str,
    /// Where policies are stored.
    pub policies: Slots,
    /// Where learned state is stored. By default, nowhere.
    pub learned: Slots,
    /// Whether the link may store, roll back and read out policies and learned state. Default: yes.
    pub updates: bool,
    /// Whether `haltere arm` may arm. Default: no. `haltere disarm` always works.
    pub remote_arming: bool,
    /// Whether to copy the stored policy to RAM, where it fits, to avoid flash wait states.
    pub weights_in_ram: bool,
    /// The most RAM that a policy's scratch and a learner may take together. Default: all.
    pub learning_bytes: usize,
    /// Whether no real hardware can ever run what this device stores. Default: no.
    pub simulated: bool,
    /// The chip's cycle counter, which times the steps that the host asks for.
    pub cycle_counter: Option<fn() -> u32>,
    /// Without it, flash is never written while armed.
    pub speed: Option<Speed>,
    /// Without it, nothing is learned on the robot, and nothing learned elsewhere is used there.
    pub adapt: Option<Adapt>,
    /// If set, an armed robot that hears nothing from the host for this long disarms.
    /// `haltere arm` then stays, and keeps talking.
    pub host_timeout_us: Option<u32>,
    /// How long the robot may take to come to rest once it is disarmed. Until then, the agent starts
    /// no erase by itself, as that stalls the loop. Default: 10 s.
    pub settle_us: u32,
    /// Told on each poll whether to feed the watchdog.
    pub watchdog: Option<fn(Pulse)>,
    /// Why the chip last started, for `haltere status`.
    pub reset_cause: Option<ResetCause>,
}

impl Config {
    /// The defaults.
    pub const fn new(name: &'static str, policies: Slots) -> Self {
        Self {
            name,
            policies,
            learned: Slots { start: 0, slot_len: 0 },
            updates: true,
            remote_arming: false,
            weights_in_ram: false,
            learning_bytes: usize::MAX,
            simulated: false,
            cycle_counter: None,
            speed: None,
            adapt: None,
            host_timeout_us: None,
            settle_us: 10_000_000,
            watchdog: None,
            reset_cause: None,
        }
    }
}

/// What the agent tells the watchdog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pulse {
    /// Feed it.
    Alive,
    /// The robot is armed, and the loop has not run since the last time. Nothing may feed it.
    Withheld,
}

/// Why a chip started. Variants are only ever appended, as the link carries them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each message says it")]
pub enum ResetCause {
    #[error("power came on")]
    PowerOn,
    #[error("the supply sagged")]
    BrownOut,
    #[error("the reset pin")]
    Pin,
    #[error("the firmware or a debugger asked for it")]
    Software,
    #[error("the watchdog")]
    Watchdog,
    #[error("a panic")]
    Panic,
    #[error("a HardFault")]
    HardFault,
    /// Numbered as in the chip's manual. The core's own exceptions are negative.
    #[error("interrupt {0}, which has no handler")]
    UnhandledInterrupt(i16),
}

/// Leave to adapt the stored policy on the robot, from [`Robot::feedback`](haltere_control::Robot::feedback).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Adapt {
    /// For each action, the most that learning may move it away from the policy's.
    pub bounds: &'static [f32],
    /// Steps of learning between saves while armed. It is also saved on disarming.
    pub save_every_steps: u32,
    /// For exploration.
    pub seed: u64,
}

/// Worst-case times, from which the agent works out what fits between two steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Speed {
    /// Nanoseconds to program one byte of flash: the datasheet's greatest word time, divided up.
    pub program_ns_per_byte: u32,
    /// Nanoseconds to verify and self-test one byte of an image: about 32 cycles on a Cortex-M4F.
    pub check_ns_per_byte: u32,
}

/// The time that a job may take, and its price list.
#[derive(Clone, Copy)]
pub(crate) enum Budget {
    /// Nothing is being controlled.
    Unlimited,
    /// The next step is due in this many microseconds.
    Between(Option<Speed>, u32),
}

impl Budget {
    /// A quarter is left for sending the reply and for interrupts.
    fn spare_ns(slack_us: u32) -> u32 {
        slack_us.saturating_mul(750)
    }

    /// The bytes that there is time to program.
    pub fn programmable(self) -> u32 {
        match self {
            Self::Unlimited => u32::MAX,
            Self::Between(None, _) => 0,
            Self::Between(Some(speed), slack_us) => {
                Self::spare_ns(slack_us) / speed.program_ns_per_byte.max(1)
            }
        }
    }

    /// Whether there is time to check `checked` bytes and program `programmed` ones.
    pub fn covers(self, checked: u32, programmed: u32) -> bool {
        match self {
            Self::Unlimited => true,
            Self::Between(speed, slack_us) => speed.is_some_and(|speed| {
                let programming = speed.program_ns_per_byte.saturating_mul(programmed);
                let checking = speed.check_ns_per_byte.saturating_mul(checked);
                checking.saturating_add(programming) < Self::spare_ns(slack_us)
            }),
        }
    }
}
