//! Disarming, and what must and must not happen around it.

use std::cell::RefCell;
use std::io;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use haltere_agent::frame::{self, Decoder, Frame};
use haltere_agent::protocol::{DISARM, Request};
use haltere_agent::{Port, Pulse, Refusal};
use haltere_control::{Fault, Mode};
use haltere_device::{Device, Error, Queues, Wire};
use haltere_runtime::{Channel, Interface};

use crate::bench::Bench;
use crate::fixtures::{INTERFACE, PERIOD_US, Rig, SAFE, image, image_for, unnamed_image};
use crate::refusal;
use crate::robot::{ADAPT, armed, commands, learned_steps, learned_steps_after_reset};

fn framed(tag: u16, payload: &[u8]) -> Vec<u8> {
    let mut wire = vec![0; frame::wire_len(payload.len())];
    let len = frame::encode(tag, payload, &mut wire).unwrap();
    wire[..len].to_vec()
}

/// A port whose bytes never leave, as when flow control holds them back.
struct Choked<'a>(&'a mut Queues);

impl Port for Choked<'_> {
    fn read(&mut self) -> Option<u8> {
        self.0.read()
    }

    fn write(&mut self, _: &[u8]) -> usize {
        0
    }
}

#[test]
fn disarming_waits_for_no_step_no_earlier_request_and_no_reply() {
    let bench = armed(|_| {});
    let board = &mut *bench.board();
    let send = |board: &mut crate::bench::Board, tag, payload: &[u8]| {
        board.queues.to_agent.extend(framed(tag, payload));
        (0..4).for_each(|_| _ = board.agent.poll(&mut Choked(&mut board.queues)));
    };
    send(board, 1, &[0]);
    // The clock stands still, and that reply is stuck, with a request to arm behind it.
    send(board, 2, &[10, 1]);
    send(board, 3, DISARM);
    assert_eq!((board.mode(), board.rig.last_command()), (Mode::Disarmed, SAFE));
    board.run_for(10);
    assert_eq!(board.mode(), Mode::Disarmed);
}

#[test]
fn a_disarm_overtakes_an_arming_that_is_under_way() {
    let bench = armed(|_| {});
    let mut device = bench.connect();
    device.set_mode(Mode::Disarmed).unwrap();
    let ticket = device.call(&Request::Prepare).unwrap();
    haltere_device::disarm(bench.clone()).unwrap();
    let late = device.call::<()>(&Request::Arm { mode: Mode::Armed, ticket });
    assert_eq!((refusal(late), bench.board().mode()), (Refusal::Overtaken, Mode::Disarmed));

    device.set_mode(Mode::Armed).unwrap();
    assert!(matches!(device.arm(Mode::Armed, &AtomicBool::new(true)), Err(Error::Cancelled)));
    assert_eq!(bench.board().mode(), Mode::Disarmed);
}

/// The longest that the actuators went without a command, over `periods`.
fn longest_stall_us(bench: &Bench, periods: usize) -> u32 {
    let board = &mut *bench.board();
    let (start_us, mut last_us, mut longest_us) = (board.rig.now_us.get(), None, 0);
    board.rig.commands.take();
    while board.rig.now_us.get().wrapping_sub(start_us) < periods as u32 * PERIOD_US {
        let now_us = board.rig.now_us.get();
        if !board.agent.poll(&mut board.queues) {
            board.rig.wait(board.agent.control().unwrap().slack_us());
        }
        if !board.rig.commands.take().is_empty() {
            longest_us = longest_us.max(now_us.wrapping_sub(last_us.unwrap_or(now_us)));
            last_us = Some(now_us);
        }
    }
    longest_us.max(board.rig.now_us.get().wrapping_sub(last_us.unwrap()))
}

#[test]
fn after_a_fault_nothing_stalls_the_loop_and_the_learning_is_saved() {
    // The first slots hold several saves. The second hold one each, so no erased room is left.
    for (slot_len, needs_erase) in [(128 << 10, false), (64 << 10, true)] {
        for has_speed in [true, false] {
            let bench = armed(|config| {
                (config.adapt, config.learned.slot_len) = (Some(ADAPT), slot_len);
                config.speed = config.speed.filter(|_| has_speed);
            });
            bench.board().run_for(8000);
            let (steps, erases) = (learned_steps(&bench), bench.board().chip.erases.get());
            bench.board().rig.observation.borrow_mut()[1] = f32::NAN;
            assert!(longest_stall_us(&bench, 900) < 2 * PERIOD_US);
            let mut device = bench.connect();
            assert!(device.record().is_ok() && bench.board().chip.erases.get() == erases);
            let is_unsaved = device.details().unwrap().unwrap().unsaved_learning;
            assert_eq!(is_unsaved, needs_erase && has_speed, "{slot_len} {has_speed}");

            bench.board().run_for(200);
            assert_eq!(learned_steps_after_reset(&bench), steps);
        }
    }
}

#[test]
fn the_stored_policys_safe_action_holds_from_boot_and_a_trials_never_does() {
    let with_safe = |safe| Interface {
        actions: vec![Channel { safe, ..INTERFACE.actions[0] }].leak(),
        ..INTERFACE
    };
    let bench = Bench::new(|_| {});
    bench.board().rig = Rig::new(with_safe(None));
    bench.board().reset();
    let mut device = bench.connect();
    device.select(Some(&image_for(&with_safe(Some(0.9)), 1.0, 0.0, 1))).unwrap();
    bench.board().run_for(3);
    assert!(commands(&bench).is_empty());

    for safe in [0.5, -0.5] {
        bench.connect().flash(&image_for(&with_safe(Some(safe)), 1.0, 0.0, 1)).unwrap();
        assert_eq!(commands(&bench).last(), Some(&safe));
        bench.board().reset();
        assert_eq!(commands(&bench), [safe]);
    }
}

#[test]
fn firmware_can_ask_to_disarm_when_the_host_is_silent() {
    let bench = armed(|config| config.host_timeout_us = Some(20 * PERIOD_US));
    let mut device = bench.connect();
    for _ in 0..10 {
        bench.board().run_for(15);
        assert_eq!(device.status().unwrap().control.unwrap().mode, Mode::Armed);
    }
    // Noise is not the host.
    for _ in 0..22 {
        bench.board().queues.to_agent.extend([0, 5, 1, 2, 3, 4, 0]);
        bench.board().run_period();
    }
    assert_eq!(commands(&bench), [0.5, SAFE]);
    assert_eq!(device.status().unwrap().control.unwrap().fault, Some(Fault::HostSilent));
}

thread_local!(static PULSES: RefCell<Vec<Pulse>> = RefCell::default());

#[test]
fn the_watchdog_is_fed_by_steps_while_armed_and_by_each_row_of_a_trial() {
    let feeds = || PULSES.take().into_iter().filter(|&pulse| pulse == Pulse::Alive).count();
    let bench =
        armed(|config| config.watchdog = Some(|it| PULSES.with_borrow_mut(|all| all.push(it))));
    feeds();
    let poll = |times| {
        let board = &mut *bench.board();
        (0..times).for_each(|_| _ = board.agent.poll(&mut board.queues));
    };
    for _ in 0..5 {
        poll(100);
        bench.board().rig.wait(PERIOD_US);
    }
    assert_eq!(feeds(), 5);

    let mut device = bench.connect();
    bench.board().agent.disarm();
    assert_eq!(PULSES.take().last(), Some(&Pulse::Alive));
    poll(100);
    assert_eq!(feeds(), 100);
    device.select(None).unwrap();
    feeds();
    device.call_raw(&Request::Step { reset: true, observations: &[0; 8 * 200] }).unwrap();
    assert!(feeds() >= 200);
}

/// The bench as the first release's firmware answers: it knows no later request, and takes an
/// update whenever one comes.
struct FirstRelease(Bench);

impl Wire for FirstRelease {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (mut decoder, mut buffer) = (Decoder::default(), [0; 4096]);
        let len = bytes.iter().find_map(|&byte| decoder.feed(byte, &mut buffer)).unwrap();
        let Frame { tag, payload, .. } = Frame::parse(&buffer[..len]).unwrap();
        let payload = match payload {
            [14..=255, ..] | [2, 2..=255, ..] => vec![0xFF],
            [2, 0, len @ ..] => [&[2, 2], len].concat(),
            [5] => vec![17],
            _ => payload.to_vec(),
        };
        self.0.send(&framed(tag, &payload))
    }

    fn receive(&mut self, buffer: &mut [u8], timeout: Duration) -> io::Result<usize> {
        self.0.receive(buffer, timeout)
    }
}

#[test]
fn the_first_releases_firmware_is_armed_updated_and_disarmed_as_carefully() {
    let bench = Bench::new(|_| {});
    let mut device = Device::connect(FirstRelease(bench.clone())).unwrap();
    device.flash(&image(1.0, 1)).unwrap();
    device.set_mode(Mode::Armed).unwrap();
    assert!(matches!(device.flash(&image(1.5, 1)), Err(Error::Driving)));
    assert_eq!(refusal(device.flash_while_armed(&unnamed_image(1.5))), Refusal::Unnamed);
    device.flash_while_armed(&image(1.5, 1)).unwrap();
    assert!(matches!(device.roll_back(), Err(Error::Driving)));
    assert_eq!(refusal(device.roll_back_while_armed()), Refusal::Armed);
    assert_eq!(device.details().unwrap(), None);
    haltere_device::disarm(FirstRelease(bench.clone())).unwrap();
    assert_eq!(commands(&bench), [SAFE, 0.5, 0.75, SAFE]);
    device.roll_back_while_armed().unwrap();
    assert!(matches!(device.set_applied(&[0.0]), Err(Error::OldFirmware)));
}
