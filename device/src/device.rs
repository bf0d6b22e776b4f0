//! What can be asked of a device, whatever carries the bytes.

use haltere_agent::Refusal;
use haltere_agent::protocol::{Details, ENVELOPE, Info, PIECE_MULTIPLE, Purpose, Request, Status};
use haltere_agent::storage::StorageError;
use haltere_backend::ImageBuffer;
use haltere_control::Mode;
use haltere_runtime::{Channel, Fault, Image, Interface, Range};
use serde::Deserialize;

use crate::link::{Link, MAX_PAYLOAD, Pace};
use crate::{AnyWire, Error, Wire};

/// How often an upload starts again because the device restarted.
const RESTARTS: usize = 5;

/// How many pieces in a row an armed device may have no time for.
const STALLS: usize = 50;

/// A device that has answered. Dropping it ends its emulator. It is `Send` if its wire is.
pub struct Device<W = AnyWire> {
    pub(crate) link: Link<W>,
    info: Info,
    /// The observations and actions in a row of the selected policy.
    widths: (usize, usize),
    reset_due: bool,
    saturated_steps: u64,
    progress: Box<dyn FnMut(usize, usize) + Send>,
}

/// The last steps of a device's control loop.
pub struct Record {
    /// The names of the observations.
    pub observations: Vec<String>,
    /// The names of the actions.
    pub actions: Vec<String>,
    /// Oldest first. A row is the observation, the policy's action, and the action commanded.
    pub rows: Vec<Vec<f32>>,
}

/// What a device's firmware states of its robot.
pub struct FirmwareInterface {
    /// Each observation and then each action, as the link carries it.
    channels: Vec<Vec<u8>>,
    observations: usize,
    period_us: Option<u32>,
}

impl FirmwareInterface {
    /// Lends it to `work`.
    pub fn with<T>(&self, work: impl FnOnce(Interface) -> T) -> Result<T, Error> {
        let channel = |bytes| match postcard::take_from_bytes::<Option<Channel>>(bytes) {
            Ok((Some(channel), [])) => Ok(channel),
            Ok((Some(channel), rest)) => Ok(Channel { follow: decode(rest)?, ..channel }),
            _ => Err(Error::BadReply),
        };
        let channels = self.channels.iter().map(Vec::as_slice).map(channel);
        let channels = channels.collect::<Result<Vec<_>, _>>()?;
        let (observations, actions) = channels.split_at(self.observations);
        Ok(work(Interface { observations, actions, period_us: self.period_us }))
    }
}

pub(crate) fn decode<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Error> {
    postcard::from_bytes(body).map_err(|_| Error::BadReply)
}

fn floats(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks().0.iter().map(|word| f32::from_le_bytes(*word))
}

impl<W: Wire> Device<W> {
    /// Greets whatever is at the other end of `wire`.
    pub fn connect(wire: W) -> Result<Self, Error> {
        let mut link = Link::new(wire);
        let info: Info = decode(link.call_at(Pace::GREETING, &Request::Hello)?)?;
        if !(ENVELOPE + PIECE_MULTIPLE..=MAX_PAYLOAD).contains(&(info.max_payload as usize)) {
            return Err(Error::BadReply);
        }
        let progress = Box::new(|_, _| {});
        Ok(Self { link, info, widths: (0, 0), reset_due: false, saturated_steps: 0, progress })
    }

    /// What it is and has.
    pub fn info(&self) -> &Info {
        &self.info
    }

    /// Has `progress` told the bytes done, and the bytes in all, while an image crosses the link.
    pub fn on_progress(&mut self, progress: impl FnMut(usize, usize) + Send + 'static) {
        self.progress = Box::new(progress);
    }

    /// Asks `must_stop` before each request but those that arm and disarm. If it says so, the call
    /// under way ends as [`Error::Interrupted`].
    pub fn on_request(&mut self, must_stop: impl FnMut() -> bool + Send + 'static) {
        self.link.must_stop = Some(Box::new(must_stop));
    }

    /// Sends any request, and returns the body of its reply.
    pub fn call_raw(&mut self, request: &Request) -> Result<&[u8], Error> {
        self.link.call(request)
    }

    /// Sends any request, and decodes its reply.
    pub fn call<'a, T: Deserialize<'a>>(&'a mut self, request: &Request) -> Result<T, Error> {
        decode(self.link.call(request)?)
    }

    /// Makes sure that a simulated device's flash outlives it. Call it after a change.
    pub fn save(&mut self) -> Result<(), Error> {
        self.link.save()
    }

    /// What it is doing.
    pub fn status(&mut self) -> Result<Status<'_>, Error> {
        self.call(&Request::Status)
    }

    /// More of what it is doing, unless its firmware is the first release's.
    pub fn details(&mut self) -> Result<Option<Details>, Error> {
        match self.call(&Request::Details) {
            Err(Error::Refused(Refusal::Malformed)) => Ok(None),
            details => details.map(Some),
        }
    }

    fn is_driving(&mut self) -> Result<bool, Error> {
        Ok(self.status()?.control.is_some_and(|control| control.mode == Mode::Armed))
    }

    /// The firmware refuses too, but the first release's does not.
    fn require_not_driving(&mut self) -> Result<(), Error> {
        if self.is_driving()? { Err(Error::Driving) } else { Ok(()) }
    }

    /// Replaces the stored policy, unless that is driving the robot. After any error, the device
    /// has the old one or this one.
    pub fn flash(&mut self, image: &[u8]) -> Result<(), Error> {
        self.store(image, Purpose::Store)
    }

    /// As [`flash`](Self::flash), but a policy that states its names may take over an armed robot.
    pub fn flash_while_armed(&mut self, image: &[u8]) -> Result<(), Error> {
        self.store(image, Purpose::StoreWhileArmed)
    }

    fn store(&mut self, image: &[u8], purpose: Purpose) -> Result<(), Error> {
        let copy = ImageBuffer::new(image);
        self.upload(purpose, &Image::verify(copy.bytes()).map_err(Refusal::Load)?)?;
        self.save()
    }

    /// Returns to the policy that was stored before this one, unless this one is driving the robot.
    pub fn roll_back(&mut self) -> Result<(), Error> {
        self.require_not_driving()?;
        self.call::<()>(&Request::RollBack)?;
        self.save()
    }

    /// As [`roll_back`](Self::roll_back), even on an armed robot.
    pub fn roll_back_while_armed(&mut self) -> Result<(), Error> {
        // The first release's firmware does not check the earlier policy's names, nor show them.
        if self.details()?.is_none() && self.is_driving()? {
            return Err(Refusal::Armed.into());
        }
        self.call_or(&Request::RollBackWhileArmed, &Request::RollBack)?;
        self.save()
    }

    /// Sends `request`, and if the firmware is too old to know that, `older`.
    fn call_or(&mut self, request: &Request, older: &Request) -> Result<(), Error> {
        match self.call(request) {
            Err(Error::Refused(Refusal::Malformed)) => self.call(older),
            result => result,
        }
    }

    /// Loads `image` for the steps that follow, without storing it; or else the stored policy.
    /// Returns the one that it loaded.
    pub fn select(&mut self, image: Option<&[u8]>) -> Result<ImageBuffer, Error> {
        let copy = match image {
            Some(bytes) => ImageBuffer::new(bytes),
            None => {
                self.call::<()>(&Request::UseStored)?;
                ImageBuffer::new(&self.download()?)
            }
        };
        let verified = Image::verify(copy.bytes()).map_err(Refusal::Load)?;
        if image.is_some() {
            self.upload(Purpose::Try, &verified)?;
        }
        self.widths = (verified.observations().len(), verified.actions().len());
        Ok(copy)
    }

    /// Loads no policy, for a learner that starts from nothing.
    pub fn unload(&mut self) -> Result<(), Error> {
        self.widths = (0, 0);
        self.call(&Request::Unload)
    }

    fn upload(&mut self, purpose: Purpose, image: &Image) -> Result<(), Error> {
        self.check_room(image)?;
        for _ in 0..RESTARTS {
            match self.begin(purpose, image).and_then(|()| self.send_image(image.bytes())) {
                // The first release's firmware loses its place when another command disarms it.
                Err(Error::Refused(
                    Refusal::Restarted | Refusal::Storage(StorageError::OutOfOrder),
                )) => self.info = self.call(&Request::Hello)?,
                result => return result,
            }
            // If only the last reply was lost, storing it again would push out the rollback.
            let identity = Some(Ok((image.id(), image.bytes().len() as u32)));
            if purpose != Purpose::Try && self.status()?.stored == identity {
                return Ok(());
            }
        }
        Err(Refusal::Restarted.into())
    }

    /// The device checks these too, but only once the image has used up its flash.
    fn check_room(&self, image: &Image) -> Result<(), Refusal> {
        let missing = image.needs().without(self.info.features);
        if !missing.is_empty() {
            return Err(haltere_runtime::LoadError::MissingFeatures { missing }.into());
        }
        haltere_agent::check_memory(image, self.info.memory_bytes as usize / size_of::<f32>())
    }

    fn begin(&mut self, purpose: Purpose, image: &Image) -> Result<(), Error> {
        let begin = |purpose| Request::Begin { purpose, len: image.bytes().len() as u32 };
        match purpose {
            Purpose::Store => self.require_not_driving()?,
            Purpose::StoreWhileArmed if !image.names_stated() && self.is_driving()? => {
                return Err(Refusal::Unnamed.into());
            }
            Purpose::StoreWhileArmed => {
                return self.call_or(&begin(purpose), &begin(Purpose::Store));
            }
            Purpose::Try => {}
        }
        self.call(&begin(purpose))
    }

    fn send_image(&mut self, image: &[u8]) -> Result<(), Error> {
        let room = self.info.max_payload as usize - ENVELOPE;
        let (mut offset, mut limit, mut stalls) = (0, room, 0);
        while offset < image.len() {
            let len = (self.link.comfortable_len(limit) / PIECE_MULTIPLE).max(1) * PIECE_MULTIPLE;
            let bytes = &image[offset..image.len().min(offset + len)];
            let taken =
                self.call::<u32>(&Request::Write { offset: offset as u32, bytes })? as usize;
            stalls = if taken == 0 { stalls + 1 } else { 0 };
            if stalls > STALLS {
                return Err(Refusal::NoTime.into());
            }
            limit = room.min(2 * taken);
            offset += taken;
            (self.progress)(offset, image.len());
        }
        self.call(&Request::Finish)
    }

    fn download(&mut self) -> Result<Vec<u8>, Error> {
        let (_, len) = self.status()?.stored.ok_or(Refusal::NoPolicy)?.map_err(Refusal::Load)?;
        let mut image = Vec::new();
        while image.len() < len as usize {
            let request = Request::Read { offset: image.len() as u32, len: self.read_len() };
            match self.link.call(&request)? {
                [] => return Err(Error::BadReply),
                piece => image.extend(piece),
            }
            (self.progress)(image.len(), len as usize);
        }
        Ok(image)
    }

    /// The most bytes to ask for in one reply, on a link as noisy as this one has been.
    pub fn read_len(&self) -> u32 {
        self.link.comfortable_len(self.info.max_payload as usize) as u32
    }

    /// Clears the selected policy's recurrent state before its next step.
    pub fn reset(&mut self) {
        self.reset_due = true;
    }

    /// Runs the selected policy on whole rows, and appends the actions. It never moves an actuator.
    ///
    /// After a fault, `actions` has the rows before it.
    pub fn step(&mut self, observations: &[f32], actions: &mut Vec<f32>) -> Result<(), Error> {
        let (inputs, outputs) = self.widths;
        if inputs == 0 {
            return Err(Refusal::NoPolicy.into());
        }
        let (asked, answered) = (4 * inputs, 2 + 4 * outputs);
        let (row_len, room) = (asked.max(answered), self.info.max_payload as usize - ENVELOPE);
        if row_len > room {
            return Err(Error::RowTooLong { needed: row_len, available: room });
        }
        let mut rest: &[u8] = bytemuck::cast_slice(observations);
        let mut row = 0;
        while !rest.is_empty() {
            let rows = (self.link.comfortable_len(room) / row_len).max(1);
            let observations;
            (observations, rest) = rest.split_at(rest.len().min(rows * asked));
            let reset = std::mem::take(&mut self.reset_due);
            let mut body = self.link.call(&Request::Step { reset, observations })?;
            for _ in 0..observations.len() / asked {
                let (result, after): (Result<Range, Fault>, _) =
                    postcard::take_from_bytes(body).map_err(|_| Error::BadReply)?;
                let range = result.map_err(|fault| Error::Fault { row, fault })?;
                self.saturated_steps += u64::from(range == Range::Saturated);
                let action;
                (action, body) = after.split_at_checked(4 * outputs).ok_or(Error::BadReply)?;
                actions.extend(floats(action));
                row += 1;
            }
        }
        Ok(())
    }

    /// Tells the selected policy and the learner what was commanded in place of their last action.
    pub fn set_applied(&mut self, action: &[f32]) -> Result<(), Error> {
        match self.call(&Request::Applied { action: bytemuck::cast_slice(action) }) {
            Err(Error::Refused(Refusal::Malformed)) => Err(Error::OldFirmware),
            result => result,
        }
    }

    /// The steps so far on which a quantized policy met values beyond its calibration.
    pub fn saturated_steps(&self) -> u64 {
        self.saturated_steps
    }

    /// What its firmware states of its robot, if it has one.
    pub fn interface(&mut self) -> Result<Option<FirmwareInterface>, Error> {
        let Some(control) = self.status()?.control else { return Ok(None) };
        let period_us = self.details()?.and_then(|details| details.firmware_period_us);
        let indices = 0..control.observations.saturating_add(control.actions);
        let channel = |index| Ok(self.link.call(&Request::Channel { index })?.to_vec());
        let channels: Vec<_> = indices.map(channel).collect::<Result<_, Error>>()?;
        let observations = channels.len().min(control.observations as usize);
        Ok(Some(FirmwareInterface { channels, observations, period_us }))
    }

    /// The names of the observations and the actions that its firmware states.
    pub fn channel_names(&mut self) -> Result<(Vec<String>, Vec<String>), Error> {
        let names = |channels: &[Channel]| channels.iter().map(|it| it.name.into()).collect();
        let interface = self.interface()?.ok_or(Refusal::NoRobot)?;
        interface.with(|it| (names(it.observations), names(it.actions)))
    }

    /// Reads the control loop's record, which must be standing still: disarmed, or after a fault.
    pub fn record(&mut self) -> Result<Record, Error> {
        let (observations, actions) = self.channel_names()?;
        let mut values = Vec::new();
        loop {
            let request = Request::Record { offset: values.len() as u32, len: self.read_len() / 4 };
            match self.link.call(&request)? {
                [] => break,
                piece => values.extend(floats(piece)),
            }
        }
        let width = (observations.len() + 2 * actions.len()).max(1);
        let rows = values.chunks_exact(width).map(<[f32]>::to_vec).collect();
        Ok(Record { observations, actions, rows })
    }
}
