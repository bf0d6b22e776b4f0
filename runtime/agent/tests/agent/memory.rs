//! Every way in which a running policy borrows memory that is written beside it. Small enough for
//! Miri, which is what checks the borrows.

use haltere_agent::protocol::{Purpose, Request};
use haltere_agent::{Agent, Config, Port, RamFlash, Slots, Speed, link_buffer_len};
use haltere_control::{ControlLoop, Mode, memory_len};

use crate::fixtures::{INTERFACE, PERIOD_US, Rig, image};
use crate::wire::{encoded, framed, payloads};

/// One request, and what comes back.
struct Exchange(std::vec::IntoIter<u8>, Vec<u8>);

impl Port for Exchange {
    fn read(&mut self) -> Option<u8> {
        self.0.next()
    }

    fn write(&mut self, bytes: &[u8]) -> usize {
        self.1.extend(bytes);
        bytes.len()
    }
}

#[test]
fn policies_run_from_flash_and_ram_while_others_are_written() {
    let images = [1.0, 1.5, -1.0].map(|gain| image(gain, 1));
    // With little memory, a trial goes to flash.
    for (weights_in_ram, words) in [(false, images[0].len() / 3), (true, 512)] {
        let mut config = Config::new("", Slots { start: 0, slot_len: 2048 });
        (config.weights_in_ram, config.remote_arming) = (weights_in_ram, true);
        config.speed = Some(Speed { program_ns_per_byte: 1, check_ns_per_byte: 1 });
        let (mut flash, mut memory, mut link) =
            ([0; 1024], vec![0.0; words], [0; link_buffer_len(900)]);
        let (rig, mut rows) = (Rig::new(INTERFACE), [0.0; memory_len(&INTERFACE, 1)]);
        let control =
            ControlLoop::new(rig.clone(), rig.clone(), &mut rows).unwrap().with_blend_us(0);
        let mut agent =
            Agent::with_robot(config, RamFlash::new(&mut flash), &mut memory, &mut link, control)
                .unwrap();

        let upload = |purpose, bytes| {
            [
                Request::Begin { purpose, len: <[u8]>::len(bytes) as u32 },
                Request::Write { offset: 0, bytes },
                Request::Finish,
            ]
        };
        let row = bytemuck::cast_slice(&[0.25f32, 0.0]);
        let requests = [Request::Hello]
            .into_iter()
            .chain(upload(Purpose::Store, &images[0]))
            .chain(upload(Purpose::Try, &images[2]))
            .chain([
                Request::Step { reset: true, observations: row },
                Request::SetMode(Mode::Armed),
            ])
            .chain(upload(Purpose::StoreWhileArmed, &images[1]))
            .chain([Request::RollBackWhileArmed, Request::Status]);
        for (request, tag) in requests.zip(0..) {
            let mut exchange = Exchange(framed(tag, &encoded(&request)).into_iter(), Vec::new());
            while exchange.1.is_empty() {
                rig.wait(PERIOD_US);
                while agent.poll(&mut exchange) {}
            }
            let reply = payloads(&exchange.1).concat();
            assert_eq!(reply[0], 0, "{request:?} was refused: {reply:?}");
            assert!(
                !matches!(request, Request::Step { .. })
                    || reply.ends_with(&(-0.25f32).to_le_bytes())
            );
        }
        let mut commands = rig.commands.take();
        commands.dedup();
        assert_eq!(commands[1..], [0.5, 0.75, 0.5]);
    }
}
