//! Any bytes on the link, framed or not, must leave a device that answers, keeps its actuator in
//! bounds, and still has a whole policy after a reset.
#![no_main]

#[path = "../../../runtime/agent/tests/agent/chip.rs"]
mod chip;
#[path = "../../../runtime/control/tests/control/fixtures.rs"]
mod fixtures;

use std::collections::VecDeque;
use std::sync::LazyLock;

use chip::Chip;
use fixtures::{INTERFACE, PERIOD_US, Rig};
use haltere_agent::protocol::{Purpose, Request};
use haltere_agent::{Agent, Config, Port, Slots, Speed, frame, learning, link_buffer_len};
use haltere_control::{ControlLoop, memory_len};
use haltere_learn::Settings;

static IMAGES: LazyLock<[Vec<u8>; 2]> =
    LazyLock::new(|| [1.0, 9.0].map(|gain| fixtures::image(gain, 1)));

#[derive(Default)]
struct Host {
    /// Messages that wait for the last one to be answered.
    queued: VecDeque<Vec<u8>>,
    unsent: VecDeque<u8>,
    heard: usize,
    tag: u16,
}

impl Port for Host {
    fn read(&mut self) -> Option<u8> {
        self.unsent.pop_front()
    }

    fn write(&mut self, bytes: &[u8]) -> usize {
        self.heard += bytes.len();
        bytes.len()
    }
}

impl Host {
    fn frame(&mut self, payload: &[u8]) {
        let mut wire = vec![0; frame::wire_len(payload.len())];
        self.tag = self.tag.wrapping_add(1);
        let len = frame::encode(self.tag, payload, &mut wire).unwrap();
        self.queued.push_back(wire[..len].to_vec());
    }

    fn request(&mut self, request: &Request) {
        self.frame(&postcard::to_allocvec(request).unwrap());
    }

    /// Sends noise, any payload, or the long messages that a fuzzer would never find, with changes.
    fn play(&mut self, kind: u8, bytes: &[u8]) {
        let changed = |mut whole: Vec<u8>| {
            for &[at, value] in bytes.as_chunks().0 {
                let at = usize::from(at) % whole.len();
                whole[at] = value;
            }
            whole
        };
        match kind % 8 {
            0 => self.queued.push_back(bytes.to_vec()),
            1 | 2 => {
                let purpose = if kind % 8 == 1 { Purpose::Store } else { Purpose::Try };
                self.request(&Request::Begin { purpose, len: IMAGES[1].len() as u32 });
                self.request(&Request::Write { offset: 0, bytes: &changed(IMAGES[1].clone()) });
            }
            3 => {
                let settings = Settings::adapting(&INTERFACE, 0, &[0.5]).unwrap();
                let settings = Settings { adaptation: None, ..settings };
                let settings = &changed(postcard::to_allocvec(&settings).unwrap());
                self.request(&Request::Learn(learning::Request::Start {
                    settings,
                    seed: 0,
                    resume: kind > 127,
                }));
            }
            _ => self.frame(bytes),
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut config = Config::new("fuzz", Slots { start: 0, slot_len: 2048 });
    (config.learned, config.remote_arming) = (Slots { start: 4096, slot_len: 2048 }, true);
    config.speed = Some(Speed { program_ns_per_byte: 100, check_ns_per_byte: 100 });
    let (chip, rig, mut host) = (Chip::blank(8192), Rig::new(INTERFACE), Host::default());
    let (mut memory, mut link) = (vec![0.0; 16 << 10], vec![0; link_buffer_len(1024)]);
    let mut loop_memory = [0.0; memory_len(&INTERFACE, 8)];
    let control = ControlLoop::new(rig.clone(), rig.clone(), &mut loop_memory).unwrap();
    let mut agent =
        Agent::with_robot(config, chip.clone(), &mut memory, &mut link, control).unwrap();
    agent.store(&IMAGES[0]).unwrap();

    host.request(&Request::Hello);
    let mut rest = input;
    while let Some((&[kind, len], after)) = rest.split_first_chunk() {
        let bytes;
        (bytes, rest) = after.split_at(after.len().min(len.into()));
        host.play(kind, bytes);
    }
    let mut settle = |host: &mut Host| {
        while let Some(message) = host.queued.pop_front() {
            host.unsent.extend(message);
            for _ in 0..2 {
                rig.wait(PERIOD_US);
                while agent.poll(host) {}
            }
        }
    };
    settle(&mut host);
    // One zero ends any frame that the noise left open.
    host.queued.push_back(vec![0]);
    settle(&mut host);
    host.heard = 0;
    host.request(&Request::Hello);
    settle(&mut host);
    assert!(host.heard > 0);
    assert!(rig.commands.borrow().iter().all(|command| (-1.0..=1.0).contains(command)));
    assert!(Agent::new(config, chip, &mut memory, &mut link).unwrap().stored_id().is_some());
});
