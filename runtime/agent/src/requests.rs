//! Answers each request of the link.

use haltere_control::{Clock, Mode, Robot};
use haltere_learn::OnlineLearner;
use haltere_runtime::Features;

use crate::device::Device;
use crate::learning::{Context, read_floats};
use crate::protocol::{Control, Details, Info, Purpose, Request, Status};
use crate::update::Leave;
use crate::workspace::{Parts, User};
use crate::{MappedFlash, Pulse, Refusal, Reply};

impl<F: MappedFlash, R: Robot, C: Clock> Device<'_, F, R, C> {
    pub fn serve(
        &mut self,
        bytes: &[u8],
        reply: &mut Reply,
        max_payload: u32,
    ) -> Result<(), Refusal> {
        let request = postcard::from_bytes(bytes).map_err(|_| Refusal::Malformed)?;
        self.permit(&request)?;
        match request {
            Request::Hello => {
                (self.greeted, self.upload) = (true, None);
                reply.push(&self.info(max_payload))
            }
            Request::Status => reply.push(&self.status()),
            Request::Begin { purpose, len } => self.begin(purpose, len),
            Request::Write { offset, bytes } => reply.push(&self.write(offset, bytes)?),
            Request::Finish => self.finish(),
            Request::RollBack => self.roll_back(Leave::UnlessDriving),
            Request::RollBackWhileArmed => self.roll_back(Leave::Always),
            Request::Read { offset, len } => {
                let image = self.policies.current(&self.flash).ok_or(Refusal::NoPolicy)?;
                reply.push_piece(image, offset, len)
            }
            Request::UseStored => self.load_stored(),
            Request::Unload => {
                self.workspace.unload();
                Ok(())
            }
            Request::Step { reset, observations } => self.step(reset, observations, reply),
            Request::Applied { action } => self.set_applied(action),
            Request::Details => reply.push(&self.details()),
            Request::Prepare => {
                self.prepare_to_arm()?;
                reply.push(&self.arming.ticket)
            }
            Request::Arm { ticket, .. } if ticket != self.arming.ticket => Err(Refusal::Overtaken),
            Request::SetMode(mode) | Request::Arm { mode, .. } => self.set_mode(mode),
            Request::Channel { index } => {
                let interface = self.control.as_ref().ok_or(Refusal::NoRobot)?.robot().interface();
                let mut channels = interface.observations.iter().chain(interface.actions);
                let channel = channels.nth(index as usize);
                reply.push(&(channel, channel.and_then(|channel| channel.follow)))
            }
            Request::Record { offset, len } => {
                self.read_record(offset as usize, len as usize, reply)
            }
            Request::Learn(request) => {
                self.upload = None;
                let Parts { policy, rest, learning, .. } = self.workspace.parts();
                let scratch = policy.as_ref().map_or(0, |policy| policy.image().scratch_len());
                let limit = (self.config.learning_bytes / size_of::<f32>()).saturating_sub(scratch);
                let (memory, _) = rest.split_at_mut(limit.min(rest.len()));
                let (flash, store) = (&mut self.flash, &mut self.learned);
                let may_save = self.config.updates;
                learning.serve(request, Context { policy, memory, flash, store, may_save }, reply)
            }
        }
    }

    /// What the link may ask, in this state and by this firmware's leave.
    fn permit(&mut self, request: &Request) -> Result<(), Refusal> {
        match request {
            Request::Hello => Ok(()),
            _ if !self.greeted => Err(Refusal::Restarted),
            Request::Begin { purpose: Purpose::Store | Purpose::StoreWhileArmed, .. }
            | Request::RollBack
            | Request::RollBackWhileArmed
            | Request::Read { .. }
                if !self.config.updates =>
            {
                Err(Refusal::UpdatesOff)
            }
            Request::SetMode(_) | Request::Prepare | Request::Arm { .. }
                if self.control.is_some() && !self.config.remote_arming =>
            {
                Err(Refusal::RemoteArmingOff)
            }
            Request::UseStored
            | Request::Unload
            | Request::Step { .. }
            | Request::Applied { .. }
            | Request::Learn(_) => {
                self.require_disarmed()?;
                // The request takes the memory that the robot has learned in.
                self.save_now();
                // Whatever the host's plant does to the workspace must never reach the robot.
                self.workspace.user = User::Host;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn info(&self, max_payload: u32) -> Info {
        Info {
            max_payload,
            slot_bytes: self.policies.capacity::<F>(),
            learned_bytes: self.learned.capacity::<F>(),
            memory_bytes: self.workspace.bytes(),
            features: Features::BUILT_IN,
            simulated: self.config.simulated,
            updates: self.config.updates,
        }
    }

    fn status(&mut self) -> Status<'static> {
        let adaptation = self.adaptation();
        Status {
            name: self.config.name,
            stored: self.stored,
            can_roll_back: self.policies.previous(&self.flash).is_some(),
            worst_step_cycles: self.workspace.worst_step_cycles,
            control: self.control.as_ref().map(|control| Control {
                mode: control.mode(),
                fault: control.fault(),
                period_us: control.period_us(),
                observations: control.robot().interface().observations.len() as u32,
                actions: control.robot().interface().actions.len() as u32,
                statistics: control.statistics(),
                adaptation,
                learning_trouble: self.learning_trouble,
            }),
        }
    }

    fn details(&self) -> Details {
        let interface = self.control.as_ref().map(|control| control.robot().interface());
        Details {
            reset_cause: self.config.reset_cause,
            firmware_period_us: interface.and_then(|interface| interface.period_us),
            policy_period_us: self.stored_period_us,
            host_timeout_us: self.config.host_timeout_us,
            unsaved_learning: self.workspace.saving.is_pending(),
            is_ramping: self.control.as_ref().is_some_and(|control| control.is_ramping()),
        }
    }

    fn set_applied(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        let Parts { policy, action, rest, learning, .. } = self.workspace.parts();
        if let Some(mut policy) = policy {
            policy.set_applied(read_floats(bytes, action)?);
        }
        if learning.memory_len() == 0 {
            return Ok(());
        }
        learning.with(rest, |learner, _, row| {
            let action = row.get_mut(learner.observations()..);
            learner.set_applied(read_floats(bytes, action.unwrap_or_default())?);
            Ok(())
        })
    }

    fn step(&mut self, reset: bool, observations: &[u8], reply: &mut Reply) -> Result<(), Refusal> {
        let feed = self.config.watchdog.unwrap_or(|_| {});
        let now = self.config.cycle_counter.unwrap_or(|| 0);
        let mut worst = self.workspace.worst_step_cycles.unwrap_or(0);
        let Parts { policy, observation, action, .. } = self.workspace.parts();
        let mut policy = policy.ok_or(Refusal::NoPolicy)?;
        let row_len = size_of_val(observation);
        if row_len == 0 || !observations.len().is_multiple_of(row_len) {
            return Err(Refusal::Malformed);
        }
        if reset {
            policy.reset();
        }
        for row in observations.chunks_exact(row_len) {
            bytemuck::cast_slice_mut(observation).copy_from_slice(row);
            // Many rows of a large policy outlast a watchdog.
            feed(Pulse::Alive);
            let start = now();
            let result = policy.step(observation, action);
            worst = worst.max(now().wrapping_sub(start));
            reply.push(&result)?;
            if result.is_err() {
                break;
            }
            reply.push_bytes(bytemuck::cast_slice(action))?;
        }
        self.workspace.worst_step_cycles = Some(worst).filter(|&cycles| cycles > 0);
        Ok(())
    }

    fn read_record(&self, offset: usize, len: usize, reply: &mut Reply) -> Result<(), Refusal> {
        let control = self.control.as_ref().ok_or(Refusal::NoRobot)?;
        // A record that is still being written would come out in pieces from different times.
        if control.fault().is_none() && control.mode() != Mode::Manual {
            self.require_disarmed()?;
        }
        let (record, width) = (control.record(), control.record().width().max(1));
        let rows = (offset / width..).map_while(|index| record.get(index));
        let mut values =
            rows.flatten().skip(offset % width).take(len.min(reply.room() / size_of::<f32>()));
        values.try_for_each(|value| reply.push_bytes(&value.to_le_bytes()))
    }
}
