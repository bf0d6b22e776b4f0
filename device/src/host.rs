//! The agent, run inside this process behind the same frames as any other device.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use haltere_agent::{Agent, Change, Config, Port, RamFlash, Slots, Watched, link_buffer_len};

use crate::home::FlashFile;
use crate::{Device, DeviceName, Error, Storage, Wire};

const POLICIES: Slots = Slots { start: 0, slot_len: 16 << 20 };
const LEARNED: Slots = Slots { start: POLICIES.end(), slot_len: 4 << 20 };
/// Pages that no policy touches cost nothing.
const MEMORY_BYTES: usize = 512 << 20;
/// Where memory is capped, it makes do with less.
const LEAST_MEMORY_BYTES: usize = 1 << 20;
const MAX_PAYLOAD: usize = 128 << 10;

type HostAgent<'m> = Agent<'m, Watched<RamFlash<'m>, Box<dyn FnMut(Change) -> bool + Send>>>;

struct Memory {
    flash: Vec<u32>,
    working: Vec<f32>,
    link: Vec<u8>,
}

self_cell::self_cell! {
    struct Running {
        owner: self_cell::MutBorrow<Memory>,
        #[not_covariant]
        dependent: HostAgent,
    }
}

/// The [`Port`] of an agent that runs in this process.
#[derive(Default)]
pub struct Queues {
    /// What the agent has yet to read.
    pub to_agent: VecDeque<u8>,
    /// What it has written.
    pub to_host: VecDeque<u8>,
}

impl Port for Queues {
    fn read(&mut self) -> Option<u8> {
        self.to_agent.pop_front()
    }

    fn write(&mut self, bytes: &[u8]) -> usize {
        self.to_host.extend(bytes);
        bytes.len()
    }
}

struct InProcess {
    agent: Running,
    queues: Queues,
}

impl Wire for InProcess {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.queues.to_agent.extend(bytes);
        self.agent.with_dependent_mut(|_, agent| while agent.poll(&mut self.queues) {});
        Ok(())
    }

    fn receive(&mut self, buffer: &mut [u8], _: Duration) -> io::Result<usize> {
        self.queues.to_host.read(buffer)
    }
}

fn zeroed<T: bytemuck::Zeroable>(bytes: usize) -> Result<Vec<T>, Error> {
    bytemuck::allocation::try_zeroed_vec(bytes / size_of::<T>()).or(Err(Error::OutOfMemory(bytes)))
}

/// As much as there is, up to [`MEMORY_BYTES`], while three times that is left for the program.
fn working_memory() -> Result<Vec<f32>, Error> {
    let halves = std::iter::successors(Some(MEMORY_BYTES), |bytes| Some(bytes / 2));
    let mut sizes = halves.take_while(|&bytes| bytes > LEAST_MEMORY_BYTES);
    let can_spare = |bytes: &usize| std::hint::black_box(zeroed::<u8>(4 * bytes)).is_ok();
    zeroed(sizes.find(can_spare).unwrap_or(LEAST_MEMORY_BYTES))
}

impl Device {
    /// The agent, in this process.
    pub fn host(storage: &Storage) -> Result<Self, Error> {
        let mut memory = Memory {
            flash: zeroed(LEARNED.end() as usize)?,
            working: working_memory()?,
            link: vec![0; link_buffer_len(MAX_PAYLOAD)],
        };
        let kept = storage.open(&DeviceName::Host, LEARNED.end().into())?;
        if let Some(FlashFile { path, file, .. }) = &kept {
            let contents = bytemuck::cast_slice_mut(&mut memory.flash);
            file.read_exact_at(contents, 0).map_err(Error::file(path))?;
        }
        let write_through: Box<dyn FnMut(Change) -> bool + Send> = Box::new(move |change| {
            kept.iter()
                .all(|kept| kept.file.write_all_at(change.bytes, change.offset.into()).is_ok())
        });
        let mut config = Config::new("host", POLICIES);
        (config.learned, config.simulated) = (LEARNED, true);
        let agent = Running::try_new(self_cell::MutBorrow::new(memory), |memory| {
            let Memory { flash, working, link } = memory.borrow_mut();
            Agent::new(config, Watched::new(RamFlash::new(flash), write_through), working, link)
        })?;
        Self::connect(Box::new(InProcess { agent, queues: Queues::default() }))
    }
}
