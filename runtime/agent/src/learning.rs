//! Learning on the device, on a plant that the host simulates. It never moves an actuator.

use haltere_learn::{
    Advisor, DefaultRng, Learner, OnlineLearner, Outcome, Parked, SeedableRng, Settings,
};
use haltere_runtime::Policy;

use crate::protocol::PIECE_MULTIPLE;
pub use crate::protocol::learning::{Refusal, Request, Source, Step};
use crate::storage::{Erase, Store};
use crate::{MappedFlash, Reply};

/// The RAM that a learner takes beside its [`Settings::memory_len`], at most, on any target.
pub const FIXED_BYTES: usize = 1536;

const _: () = assert!(size_of::<Learning>() <= FIXED_BYTES);

/// A count of words as the link states it.
pub(crate) fn in_bytes(words: usize) -> u32 {
    u32::try_from(words.saturating_mul(size_of::<f32>())).unwrap_or(u32::MAX)
}

/// What a learning request may use. The device is disarmed.
pub(crate) struct Context<'a, F> {
    /// The loaded policy, with its recurrent state.
    pub policy: Option<Policy<'a>>,
    /// All the RAM after the policy. It keeps its contents until another policy is loaded.
    pub memory: &'a mut [f32],
    pub flash: &'a mut F,
    /// The slots for learned state.
    pub store: &'a mut Store,
    /// Whether the firmware lets the link read and write them.
    pub may_save: bool,
}

/// What the agent remembers of the learner. Loading a policy resets it to the default.
#[derive(Default)]
pub(crate) struct Learning {
    learner: Parked,
    /// Present while the learner runs.
    rng: Option<DefaultRng>,
    /// The words in front of the learner's, for one observation and its action.
    row_len: usize,
}

/// The loaded policy, if there is one.
struct Advice<'a, 'p>(Option<&'a Policy<'p>>);

impl Advisor for Advice<'_, '_> {
    fn preferences(&self) -> &[f32] {
        self.0.map_or(&[], Policy::preferences)
    }

    fn write_hidden(&self, hidden: &mut [f32]) {
        self.0.inspect(|policy| policy.write_hidden(hidden));
    }
}

impl Learning {
    /// The words at the front of [`Context::memory`] that are in use.
    pub fn memory_len(&self) -> usize {
        if self.rng.is_some() { self.row_len + self.learner.memory_len() } else { 0 }
    }

    /// Replaces the learner with one that knows nothing. Gives the bytes of RAM that it takes.
    pub fn start(
        &mut self,
        settings: &Settings,
        seed: u64,
        memory: &mut [f32],
    ) -> Result<u32, Refusal> {
        let row_len = usize::from(settings.observations) + settings.heads.len();
        let needed = in_bytes(settings.memory_len()?.saturating_add(row_len + FIXED_BYTES / 4));
        let given = in_bytes(memory.len());
        if needed > given {
            return Err(haltere_learn::Error::MemoryTooSmall { needed, given }.into());
        }
        self.learner.start(settings, memory.get_mut(row_len..).unwrap_or_default())?;
        (self.rng, self.row_len) = (Some(DefaultRng::seed_from_u64(seed)), row_len);
        Ok(needed)
    }

    // Kept apart, so that the settings are off the stack by the time saved state is read.
    #[inline(never)]
    fn start_from_link(
        &mut self,
        settings: &[u8],
        seed: u64,
        policy: Option<&Policy>,
        memory: &mut [f32],
    ) -> Result<u32, crate::Refusal> {
        let settings = Settings::from_record(settings);
        let settings = settings.as_ref().or(Err(crate::Refusal::Malformed))?;
        if settings.adaptation.map(|it| it.policy) != policy.map(|policy| policy.image().id()) {
            return Err(Refusal::PolicyNotLoaded.into());
        }
        Ok(self.start(settings, seed, memory)?)
    }

    /// Lends `work` the learner, its random numbers, and room for an observation and an action.
    pub fn with<T, E: From<Refusal>>(
        &mut self,
        memory: &mut [f32],
        work: impl FnOnce(&mut Learner, &mut DefaultRng, &mut [f32]) -> Result<T, E>,
    ) -> Result<T, E> {
        let Self { learner, rng: Some(rng), row_len } = self else {
            return Err(Refusal::NotStarted.into());
        };
        let (row, memory) = memory.split_at_mut_checked(*row_len).ok_or(Refusal::NotStarted)?;
        learner.with(memory, |learner| work(learner, rng, row)).map_err(Refusal::Learner)?
    }

    // Kept apart, so that its stack is not added to every other request's.
    #[inline(never)]
    pub fn serve<F: MappedFlash>(
        &mut self,
        request: Request,
        context: Context<F>,
        reply: &mut Reply,
    ) -> Result<(), crate::Refusal> {
        let Context { mut policy, memory, flash, store, may_save } = context;
        if !may_save && matches!(request, Request::Save | Request::Forget | Request::Read { .. }) {
            return Err(crate::Refusal::UpdatesOff);
        }
        let stored = store.current(flash).filter(|saved| !saved.is_empty());
        match request {
            Request::Start { settings, seed, resume } => {
                let saved = resume.then(|| stored.ok_or(Refusal::NothingSaved)).transpose()?;
                let bytes = self.start_from_link(settings, seed, policy.as_ref(), memory)?;
                if let Some(saved) = saved {
                    self.with(memory, |learner, _, _| {
                        learner.restore(saved).map_err(Refusal::Learner)
                    })
                    .inspect_err(|_| self.rng = None)?;
                }
                reply.push(&bytes)
            }
            Request::Read { source: Source::Stored, offset, len } => {
                reply.push_piece(stored.ok_or(Refusal::NothingSaved)?, offset, len)
            }
            Request::Forget => {
                self.rng = None;
                if stored.is_some() {
                    store.begin(flash, 0, Erase::Spare)?;
                    store.commit(flash)?;
                }
                Ok(())
            }
            _ => self.with(memory, |learner, rng, row| match request {
                Request::Step { step, observation } => {
                    let action = run(learner, policy.as_mut(), step, observation, row, rng)?;
                    reply.push(&matches!(step, Step::Last(..)).then(|| learner.status()))?;
                    reply.push_bytes(bytemuck::must_cast_slice(action))
                }
                Request::Read { offset, len, .. } => {
                    let end = (offset as usize).saturating_add(reply.room().min(len as usize));
                    in_pieces(learner, offset as usize..end, |_, piece| reply.push_bytes(piece))
                }
                Request::Save => {
                    store.begin(flash, learner.saved_len() as u32, Erase::Spare)?;
                    in_pieces(learner, 0..usize::MAX, |at, piece| store.write(flash, at, piece))?;
                    Ok(store.commit(flash)?)
                }
                Request::Interrupt(fault) => {
                    haltere_control::interrupt_learner(learner, Some(fault));
                    Ok(())
                }
                _ => reply.push(&learner.status()),
            }),
        }
    }
}

/// Hands a range of the saved state to `take`, with each piece's offset.
pub(crate) fn in_pieces<E>(
    learner: &impl OnlineLearner,
    range: core::ops::Range<usize>,
    mut take: impl FnMut(u32, &[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let mut buffer = [0; 4 * PIECE_MULTIPLE];
    let (mut offset, end) = (range.start, range.end.min(learner.saved_len()));
    while offset < end {
        let len = buffer.len().min(end - offset);
        let piece = buffer.get_mut(..len).unwrap_or_default();
        learner.read_saved(offset, piece);
        take(offset as u32, piece)?;
        offset += len;
    }
    Ok(())
}

/// Fills `values` from as many little-endian numbers.
pub(crate) fn read_floats<'v>(
    bytes: &[u8],
    values: &'v mut [f32],
) -> Result<&'v [f32], crate::Refusal> {
    if size_of_val(values) != bytes.len() {
        return Err(crate::Refusal::Malformed);
    }
    for (value, word) in values.iter_mut().zip(bytes.as_chunks().0) {
        *value = f32::from_le_bytes(*word);
    }
    Ok(values)
}

/// Steps the policy and then the learner, and gives the action.
fn run<'r>(
    learner: &mut impl OnlineLearner,
    mut policy: Option<&mut Policy>,
    step: Step,
    bytes: &[u8],
    row: &'r mut [f32],
    rng: &mut DefaultRng,
) -> Result<&'r [f32], crate::Refusal> {
    let parts = row.split_at_mut_checked(learner.observations());
    let (observation, action) = parts.ok_or(crate::Refusal::Malformed)?;
    let observation = read_floats(bytes, observation)?;
    if let Some(policy) = &mut policy {
        if matches!(step, Step::First | Step::Exploit { first: true }) {
            policy.reset();
        }
        policy
            .step(observation, action)
            .inspect_err(|_| learner.fault())
            .map_err(Refusal::Policy)?;
    }
    let advice = &Advice(policy.as_deref());
    let mut learn = || {
        match step {
            Step::Exploit { .. } => return learner.exploit(observation, advice, action),
            Step::First => learner.abandon(),
            Step::Next(reward) | Step::Last(reward, _) => learner.reward(reward)?,
        }
        match step {
            Step::Last(_, outcome @ (Outcome::Terminated | Outcome::Truncated)) => {
                learner.finish(outcome, observation, advice, action, rng)
            }
            _ => learner.act(observation, advice, action, rng),
        }
    };
    learn().map_err(Refusal::Learner)?;
    if let Some(policy) = policy {
        policy.set_applied(action);
    }
    Ok(action)
}
