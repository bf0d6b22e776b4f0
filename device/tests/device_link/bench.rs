//! An agent at the far end of a wire that a test can damage, on flash that it can cut.

use std::cell::RefCell;
use std::io::{self, Read};
use std::rc::Rc;
use std::time::Duration;

use haltere_agent::{Agent, Change, Config, Slots, Speed, Watched, link_buffer_len};
use haltere_control::{ControlLoop, Mode, memory_len};
use haltere_device::{Device, Error, Queues, Wire};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::chip::Chip;
use crate::fixtures::{INTERFACE, Rig};

const POLICIES: Slots = Slots { start: 0, slot_len: 96 << 10 };
const LEARNED: Slots = Slots { start: POLICIES.end(), slot_len: 128 << 10 };

type Flash = Watched<Chip, Box<dyn FnMut(Change) -> bool>>;

pub struct Board {
    pub config: Config,
    pub chip: Chip,
    pub rig: Rig,
    pub agent: Agent<'static, Flash, Rig, Rig>,
    /// The chance that a byte is dropped or changed, each way.
    pub noise: f64,
    pub damaged_bytes: u32,
    /// The device resets after it has served this many more frames, and its reply is lost.
    pub reset_after: Option<u32>,
    pub queues: Queues,
    rng: Xoshiro256PlusPlus,
}

/// The flash charges an STM32F4's greatest times to the rig's clock.
fn boot(config: Config, chip: &Chip, rig: &Rig) -> Agent<'static, Flash, Rig, Rig> {
    let clock = rig.clone();
    let charge: Box<dyn FnMut(Change) -> bool> = Box::new(move |change| {
        clock.wait(if change.erased { 2_000_000 } else { 25 * change.bytes.len() as u32 });
        true
    });
    let control =
        ControlLoop::new(rig.clone(), rig.clone(), vec![0.0; memory_len(&INTERFACE, 100)].leak());
    let (memory, link) = (vec![0.0; 24 << 10].leak(), vec![0; link_buffer_len(2048)].leak());
    // With no blend, each command shows which policy gave it.
    let control = control.unwrap().with_blend_us(0);
    Agent::with_robot(config, Watched::new(chip.clone(), charge), memory, link, control).unwrap()
}

impl Board {
    pub fn reset(&mut self) {
        self.chip.restore_power();
        (self.agent, self.queues) = (boot(self.config, &self.chip, &self.rig), Queues::default());
    }

    /// Runs until the next control step is over.
    pub fn run_period(&mut self) {
        self.rig.wait(self.agent.control().unwrap().slack_us());
        while self.agent.poll(&mut self.queues) {}
    }

    pub fn run_for(&mut self, periods: usize) {
        (0..periods).for_each(|_| self.run_period());
    }

    pub fn mode(&self) -> Mode {
        self.agent.control().unwrap().mode()
    }

    fn damage(&mut self, bytes: &[u8]) -> Vec<u8> {
        let cross = |&byte: &u8| {
            if !self.rng.random_bool(self.noise) {
                return Some(byte);
            }
            self.damaged_bytes += 1;
            self.rng.random_bool(0.5).then(|| self.rng.random())
        };
        bytes.iter().filter_map(cross).collect()
    }
}

#[derive(Clone)]
pub struct Bench(Rc<RefCell<Board>>);

impl Bench {
    pub fn new(configure: impl FnOnce(&mut Config)) -> Self {
        let mut config = Config::new("bench", POLICIES);
        (config.learned, config.remote_arming) = (LEARNED, true);
        config.speed = Some(Speed { program_ns_per_byte: 26_000, check_ns_per_byte: 285 });
        configure(&mut config);
        Self::on(config, Chip::blank(config.learned.end()))
    }

    fn on(config: Config, chip: Chip) -> Self {
        let (rig, rng) = (Rig::new(INTERFACE), Xoshiro256PlusPlus::seed_from_u64(1));
        let (agent, queues) = (boot(config, &chip, &rig), Queues::default());
        let board = Board {
            config,
            chip,
            rig,
            agent,
            noise: 0.0,
            damaged_bytes: 0,
            reset_after: None,
            queues,
            rng,
        };
        Self(Rc::new(RefCell::new(board)))
    }

    pub fn board(&self) -> std::cell::RefMut<'_, Board> {
        self.0.borrow_mut()
    }

    pub fn connect(&self) -> Device<Self> {
        Device::connect(self.clone()).unwrap()
    }

    /// The gain of the stored policy, found by running it.
    pub fn stored_gain(&self) -> Result<f32, Error> {
        let (mut device, mut action) = (self.connect(), Vec::new());
        device.select(None)?;
        device.step(&[1.0, 0.0], &mut action)?;
        Ok(action[0])
    }
}

impl Wire for Bench {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let board = &mut *self.board();
        let bytes = board.damage(bytes);
        board.queues.to_agent.extend(bytes);
        // An armed device takes the bytes in one period, and answers after the next step.
        board.run_period();
        if board.queues.to_host.is_empty() {
            board.run_period();
        }
        if board.reset_after == Some(0) {
            board.reset();
        }
        board.reset_after = board.reset_after.and_then(|frames| frames.checked_sub(1));
        if board.chip.dead.get() { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(()) }
    }

    fn receive(&mut self, buffer: &mut [u8], _: Duration) -> io::Result<usize> {
        let board = &mut *self.board();
        let sent = Vec::from(std::mem::take(&mut board.queues.to_host));
        board.damage(&sent).as_slice().read(buffer)
    }
}
