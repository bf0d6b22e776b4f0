//! The host's end of a learner that runs on a device.

use haltere_agent::learning::{Refusal, Request, Source, Step};
use haltere_agent::protocol;
use haltere_backend::Runner;
use haltere_device::{Device, Error};
use haltere_learn::{Settings, Status};
use haltere_runtime::{Features, Image, Range};
use haltere_sim::{BoxError, Controller, Fault};

use crate::{Context, Result};

/// As a [`Controller`], it takes the best known action and learns nothing, unless told otherwise.
pub struct Remote<'a> {
    pub device: &'a mut Device,
    /// A copy of the policy that is adapted. It shows saturation, which the link does not carry.
    policy: Option<Runner>,
    /// What the next observation is to the learner.
    pub next: Step,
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

impl<'a> Remote<'a> {
    /// Builds the learner beside the device's loaded policy, and gives its bytes of RAM.
    pub fn start(
        device: &'a mut Device,
        policy: Option<Runner>,
        settings: &Settings,
        seed: u64,
        resume: bool,
    ) -> Result<(Self, u32)> {
        let settings =
            &postcard::to_extend(&settings.record(), Vec::new()).expect("a vector has room");
        let ram_bytes =
            device.call(&protocol::Request::Learn(Request::Start { settings, seed, resume }))?;
        Ok((Self { device, policy, next: Step::Exploit { first: true } }, ram_bytes))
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

    /// Tells the learner of the fault that ended its part in an episode.
    pub fn interrupt(&mut self, fault: Fault) -> Result<(), Error> {
        match self.device.call(&protocol::Request::Learn(Request::Interrupt(fault))) {
            Err(Error::Refused(haltere_agent::Refusal::Malformed)) => Err(Error::OldFirmware),
            result => result,
        }
    }

    fn quantized(&mut self) -> Option<&mut Runner> {
        let is_quantized =
            |needs: Features| needs.contains(Features::I16) || needs.contains(Features::I8);
        self.policy.as_mut().filter(|policy| is_quantized(policy.image().needs()))
    }

    pub fn status(&mut self) -> Result<Status, Error> {
        self.device.call(&protocol::Request::Learn(Request::Status))
    }

    pub fn save(&mut self) -> Result<()> {
        let saved = self.device.call::<()>(&protocol::Request::Learn(Request::Save));
        saved.and_then(|()| self.device.save()).context(|| "cannot save the learned state")
    }
}

impl Controller for Remote<'_> {
    fn reset(&mut self) -> Result<(), BoxError> {
        self.next = Step::Exploit { first: true };
        self.policy.iter_mut().for_each(Runner::reset);
        Ok(())
    }

    fn act(&mut self, observation: &[f32], action: &mut [f32]) -> Result<(), BoxError> {
        let step = std::mem::replace(&mut self.next, Step::Exploit { first: false });
        self.quantized().map(|policy| policy.step(observation, action)).transpose()?;
        self.step(step, observation, action).map_err(|error| match refusal(&error) {
            Some(Refusal::Policy(fault)) => BoxError::from(fault),
            _ => error.into(),
        })?;
        self.quantized().map_or(Ok(()), |policy| policy.applied(action))
    }

    fn image(&self) -> Option<&Image<'_>> {
        self.policy.as_ref().map(Runner::image)
    }

    fn range(&self) -> Range {
        self.policy.as_ref().map_or(Range::Calibrated, Runner::range)
    }

    fn applied(&mut self, action: &[f32]) -> Result<(), BoxError> {
        self.device.set_applied(action)?;
        self.quantized().map_or(Ok(()), |policy| policy.applied(action))
    }
}
