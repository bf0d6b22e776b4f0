//! What a device holds and is doing.

use haltere_agent::protocol::{Control, Details, Info};
use haltere_device::Device;
use haltere_runtime::{LoadError, Side};

use crate::Result;

/// What a device holds and is doing.
#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    /// What the firmware calls itself.
    pub name: String,
    /// Its sizes, features and permissions.
    pub info: Info,
    /// The stored policy's id and length, or why this firmware cannot read it.
    pub stored: Option<Result<(u32, u32), LoadError>>,
    /// Whether an earlier policy is still there.
    pub can_roll_back: bool,
    /// Its last reset and more, unless its firmware is the first release's.
    pub details: Option<Details>,
    /// Present if the firmware drives one.
    pub robot: Option<Robot>,
}

/// A robot and its control loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Robot {
    /// The names of its observations.
    pub observations: Vec<String>,
    /// The names of its actions.
    pub actions: Vec<String>,
    /// Its mode, fault, counts and timings.
    pub control: Control,
}

impl Robot {
    /// The channel that its fault blames, if any.
    pub fn faulty_channel(&self) -> Option<&str> {
        let (side, index) = self.control.fault?.channel()?;
        let names = if side == Side::Action { &self.actions } else { &self.observations };
        names.get(index as usize).map(String::as_str)
    }
}

/// Asks the device, which may be armed.
pub fn status(device: &mut Device) -> Result<Status> {
    let (info, details) = (*device.info(), device.details()?);
    let status = device.status()?;
    let (name, stored, can_roll_back) = (status.name.into(), status.stored, status.can_roll_back);
    let control = status.control;
    let robot = |control| {
        device.channel_names().map(|(observations, actions)| Robot {
            observations,
            actions,
            control,
        })
    };
    Ok(Status {
        name,
        info,
        stored,
        can_roll_back,
        details,
        robot: control.map(robot).transpose()?,
    })
}
