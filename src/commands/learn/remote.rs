//! The host's end of a learner that runs on a device.

use anyhow::{Context, Result};
use haltere_agent::learning::{Refusal, Request, Source, Step};
use haltere_agent::protocol;
use haltere_device::{Device, Error};
use haltere_learn::{Settings, Status};
use haltere_sim::{BoxError, Controller};

use super::settings::explain;

/// As a [`Controller`], it takes the best known action and learns nothing.
pub struct Remote {
    pub device: Device,
    starts_episode: bool,
}

/// The learner's part of a device's error, if it has one.
fn refusal(error: &Error) -> Option<Refusal> {
    match error {
        Error::Refused(haltere_agent::Refusal::Learning(refusal)) => Some(*refusal),
        _ => None,
    }
}

/// Learned state with its ring, or `None` if the device has none there.
pub fn download(device: &mut Device, source: Source) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    loop {
        let request = Request::Read { source, offset: bytes.len() as u32, len: device.read_len() };
        match device.call_raw(&protocol::Request::Learn(request)) {
            Ok([]) => return Ok(Some(bytes)),
            Ok(piece) => bytes.extend(piece),
            Err(error) if refusal(&error).is_some() => return Ok(None),
            Err(error) => return Err(error.into()),
        }
    }
}

impl Remote {
    /// Builds the learner beside the device's loaded policy, and gives its bytes of RAM.
    pub fn start(
        mut device: Device,
        settings: &Settings,
        seed: u64,
        resume: bool,
    ) -> Result<(Self, u32)> {
        let settings = &postcard::to_extend(settings, Vec::new())?;
        let started =
            device.call(&protocol::Request::Learn(Request::Start { settings, seed, resume }));
        let ram_bytes = started.map_err(|error| match refusal(&error) {
            Some(Refusal::Learner(error)) => explain(error),
            _ => error.into(),
        })?;
        Ok((Self { device, starts_episode: true }, ram_bytes))
    }

    /// Writes the action for `observation`. After an episode's last, gives the learner's status.
    pub fn step(
        &mut self,
        step: Step,
        observation: &[f32],
        action: &mut [f32],
    ) -> Result<Option<Status>, Error> {
        let request = Request::Step { step, observation: bytemuck::cast_slice(observation) };
        let reply = self.device.call_raw(&protocol::Request::Learn(request))?;
        let (status, rest) = postcard::take_from_bytes(reply).map_err(|_| Error::BadReply)?;
        if rest.len() != size_of_val(action) {
            return Err(Error::BadReply);
        }
        bytemuck::cast_slice_mut(action).copy_from_slice(rest);
        Ok(status)
    }

    pub fn status(&mut self) -> Result<Status, Error> {
        self.device.call(&protocol::Request::Learn(Request::Status))
    }

    pub fn save(&mut self) -> Result<()> {
        let saved = self.device.call::<()>(&protocol::Request::Learn(Request::Save));
        saved.and_then(|()| self.device.save()).context("cannot save the learned state")
    }
}

impl Controller for Remote {
    fn reset(&mut self) -> Result<(), BoxError> {
        self.starts_episode = true;
        Ok(())
    }

    fn act(&mut self, observation: &[f32], action: &mut [f32]) -> Result<(), BoxError> {
        let first = std::mem::take(&mut self.starts_episode);
        self.step(Step::Exploit { first }, observation, action)?;
        Ok(())
    }
}
