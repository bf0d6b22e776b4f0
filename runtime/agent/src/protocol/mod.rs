//! The messages of the link, in postcard's encoding. Variants are only ever appended.
//!
//! A reply is `Result<(), Refusal>`, and after `Ok` what the request's description says.

pub(crate) mod learning;
pub(crate) mod refusal;

use haltere_control::{Fault, Mode, Statistics};
use haltere_runtime::{Features, LoadError};
use serde::{Deserialize, Serialize};

/// What the host asks.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request<'a> {
    /// Starts a conversation, and drops any unfinished upload. Until one arrives, a device answers
    /// everything else with [`Restarted`](crate::Refusal::Restarted). Reply: [`Info`].
    Hello,
    /// Reply: [`Status`].
    Status,
    /// Starts an upload.
    Begin {
        /// What the image is for.
        purpose: Purpose,
        /// Its length in bytes.
        len: u32,
    },
    /// The next piece. Reply: a `u32`, the bytes taken, which are fewer if time ran short.
    Write {
        /// The bytes taken so far.
        offset: u32,
        /// A multiple of [`PIECE_MULTIPLE`] bytes, unless they end the image.
        bytes: &'a [u8],
    },
    /// Verifies and self-tests the upload, stores it if that was its purpose, and runs it.
    Finish,
    /// Returns to the policy that was stored before this one, unless a policy is driving.
    RollBack,
    /// Reply: as many bytes of the stored image as fit.
    Read {
        /// The first byte wanted.
        offset: u32,
        /// The most bytes wanted.
        len: u32,
    },
    /// Loads the stored policy for the steps that follow.
    UseStored,
    /// Loads no policy, for a learner that starts from nothing.
    Unload,
    /// Runs the loaded policy, and never moves an actuator. The reply has, for each row,
    /// `Result<Range, haltere_runtime::Fault>` and after `Ok` the actions. A fault ends it.
    Step {
        /// Whether to clear recurrent state first.
        reset: bool,
        /// Whole rows. Numbers are little-endian `f32`, here and in the reply.
        observations: &'a [u8],
    },
    /// Arms, shadows or disarms. Disarming needs no [`Hello`](Self::Hello), and waits for nothing.
    SetMode(Mode),
    /// Reply: `Option<Channel>`, counting the firmware's observations and then its actions. An
    /// `Option<Follow>` comes after it, except from the first release's firmware.
    Channel {
        /// From zero.
        index: u32,
    },
    /// Reply: as many numbers of the control loop's record as fit, row after row.
    Record {
        /// The numbers to skip.
        offset: u32,
        /// The most numbers wanted.
        len: u32,
    },
    /// Learning on a plant that the host simulates.
    Learn(#[serde(borrow)] learning::Request<'a>),
    /// Reply: [`Details`].
    Details,
    /// Does the slow part of arming, and moves nothing. Reply: a `u32`, the ticket for
    /// [`Arm`](Self::Arm).
    Prepare,
    /// As [`SetMode`](Self::SetMode), unless the device was told to disarm since it gave the ticket.
    Arm {
        /// Who is to drive.
        mode: Mode,
        /// From [`Prepare`](Self::Prepare).
        ticket: u32,
    },
    /// As [`RollBack`](Self::RollBack), even if a policy is driving.
    RollBackWhileArmed,
    /// Tells the loaded policy and the learner what the host's guard made of their last action.
    Applied {
        /// Little-endian `f32`s.
        action: &'a [u8],
    },
}

/// The payload of `SetMode(Mode::Disarmed)`, which the link knows on sight.
pub const DISARM: &[u8] = &[10, 0];

/// A whole number of programming units on any supported flash.
pub const PIECE_MULTIPLE: usize = 64;

/// More bytes than any request needs around its variable part.
pub const ENVELOPE: usize = 16;

/// What an uploaded image is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// To replace the stored policy, unless that is driving.
    Store,
    /// To run the host's steps. The stored policy, and the one before it, stay.
    Try,
    /// To replace the stored policy, even if that is driving.
    StoreWhileArmed,
}

/// What a device is and has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Info {
    /// The longest request or reply.
    pub max_payload: u32,
    /// The largest image that it can store.
    pub slot_bytes: u32,
    /// The largest learned state that it can store.
    pub learned_bytes: u32,
    /// RAM for the policy's scratch and the learner.
    pub memory_bytes: u32,
    /// What its runtime was built with.
    pub features: Features,
    /// Whether no real hardware can ever run what it stores.
    pub simulated: bool,
    /// Whether the link may change what it stores.
    pub updates: bool,
}

/// What a device is doing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status<'a> {
    /// What the firmware calls itself.
    pub name: &'a str,
    /// The stored policy's id and length, or why this firmware cannot read it.
    pub stored: Option<Result<(u32, u32), LoadError>>,
    /// Whether an earlier policy is still in flash.
    pub can_roll_back: bool,
    /// The most cycles that one of the host's steps has taken with the loaded policy.
    pub worst_step_cycles: Option<u32>,
    /// Present if the firmware has a robot.
    pub control: Option<Control>,
}

/// More of what a device is doing. The first release's firmware does not give it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Details {
    /// Why the chip last started, if its board says.
    pub reset_cause: Option<crate::ResetCause>,
    /// The period that the firmware's interface states.
    pub firmware_period_us: Option<u32>,
    /// The period that the stored policy states.
    pub policy_period_us: Option<u32>,
    /// How long the host may be silent before an armed robot disarms.
    pub host_timeout_us: Option<u32>,
    /// Whether the robot has learned something that is not in flash yet.
    pub unsaved_learning: bool,
    /// Whether it is armed, and the policy has yet to take over from the ramp.
    pub is_ramping: bool,
}

/// The state of a control loop.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Control {
    /// Who drives the actuators.
    pub mode: Mode,
    /// What stopped the policy since it was last armed.
    pub fault: Option<Fault>,
    /// Microseconds between steps.
    pub period_us: u32,
    /// How many observations the firmware provides.
    pub observations: u32,
    /// How many actions it takes.
    pub actions: u32,
    /// Counts and timings.
    pub statistics: Statistics,
    /// Present while the robot's learner is running.
    pub adaptation: Option<haltere_learn::Status>,
    /// Why that learner last failed to start, resume or save. A good save clears it.
    pub learning_trouble: Option<refusal::Refusal>,
}
