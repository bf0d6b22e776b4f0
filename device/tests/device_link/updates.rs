use std::io;
use std::time::Duration;

use haltere_agent::protocol::{Purpose, Request};
use haltere_agent::storage::StorageError;
use haltere_agent::{Refusal, Slots};
use haltere_control::ArmError;
use haltere_device::{Device, Error, Wire};
use haltere_runtime::{Channel, Interface, LoadError};

use crate::bench::Bench;
use crate::chip::TEARS;
use crate::fixtures::{INTERFACE, image, image_for};
use crate::refusal;

fn holding(gain: f32) -> Bench {
    let bench = Bench::new(|_| {});
    bench.connect().flash(&image(gain, 1)).unwrap();
    bench
}

#[test]
fn power_cut_at_every_write_and_erase_of_an_update_leaves_one_whole_policy() {
    let (older, old, new) = (image(1.0, 8), image(2.0, 8), image(3.0, 8));
    // A slot holds one image, so the update must erase.
    let slot_len = (new.len() as u32 + 64).next_multiple_of(256);
    for tear in TEARS {
        let mut outcomes = Vec::new();
        for cut in 0.. {
            let bench = Bench::new(|config| {
                (config.policies.slot_len, config.learned) =
                    (slot_len, Slots { start: 2 * slot_len, slot_len: 0 });
            });
            let mut device = bench.connect();
            device.flash(&older).and_then(|()| device.flash(&old)).unwrap();
            let erases = bench.board().chip.erases.get();
            bench.board().chip.cut_power_after(cut, tear);
            let finished = device.flash(&new).is_ok();
            bench.board().reset();
            outcomes.push(bench.stored_gain().unwrap());
            if finished {
                assert!(bench.board().chip.erases.get() > erases);
                break;
            }
        }
        assert!(outcomes.len() > new.len() / 4);
        outcomes.dedup();
        assert_eq!(outcomes, [2.0, 3.0], "{tear:?}");
    }
}

#[test]
fn an_update_completes_over_a_link_that_damages_one_byte_in_a_thousand() {
    let bench = holding(1.0);
    bench.board().noise = 0.001;
    for gain in [2.0, 3.0, 4.0] {
        bench.connect().flash(&image(gain, 3000)).unwrap();
        assert_eq!(bench.stored_gain().unwrap(), gain);
    }
    assert!(bench.board().damaged_bytes > 200);
}

#[test]
fn a_repeated_request_steps_recurrent_state_only_once() {
    let bench = Bench::new(|_| {});
    bench.board().noise = 0.02;
    let (mut device, mut counts) = (bench.connect(), Vec::new());
    device.select(Some(&image_for(&INTERFACE, 1.0, 1.0, 1))).unwrap();
    (0..300).for_each(|_| device.step(&[1.0, 0.0], &mut counts).unwrap());
    assert_eq!(counts, (1..=300).map(|count| count as f32).collect::<Vec<_>>());
}

#[test]
fn an_update_survives_a_reset_of_the_device_after_any_message() {
    for frames in 0..12 {
        let bench = holding(1.0);
        let mut device = bench.connect();
        bench.board().reset_after = Some(frames);
        device.flash(&image(2.0, 60)).unwrap();
        bench.board().reset_after = None;
        assert_eq!(bench.stored_gain().unwrap(), 2.0);
        bench.connect().roll_back().unwrap();
        assert_eq!(bench.stored_gain().unwrap(), 1.0);
    }
}

#[test]
fn a_reset_between_steps_is_reported_and_not_hidden() {
    let bench = holding(1.0);
    let mut device = bench.connect();
    device.select(None).unwrap();
    bench.board().reset();
    assert_eq!(refusal(device.step(&[1.0, 0.0], &mut Vec::new())), Refusal::Restarted);
}

/// Uploads bytes without the checks that the host makes first.
fn force(device: &mut Device<Bench>, bytes: &[u8]) -> Result<(), Error> {
    device.call::<()>(&Request::Begin { purpose: Purpose::Store, len: bytes.len() as u32 })?;
    device.call::<u32>(&Request::Write { offset: 0, bytes })?;
    device.call(&Request::Finish)
}

#[test]
fn the_device_itself_refuses_bad_images_and_keeps_its_policy() {
    let bench = holding(1.0);
    let (mut device, good) = (bench.connect(), image(2.0, 1));
    let mut flipped = good.clone();
    *flipped.last_mut().unwrap() ^= 0x40;
    let mut wrong_answer = flipped.clone();
    haltere_backend::repair_checksum(&mut wrong_answer);
    let foreign =
        Interface { actions: const { &[Channel::continuous("w", "", -1.0, 1.0)] }, ..INTERFACE };

    let mut refused = |bytes: &[u8]| refusal(force(&mut device, bytes));
    assert_eq!(refused(b"not a policy"), Refusal::Load(LoadError::NotAnImage));
    assert!(matches!(refused(&good[..good.len() - 4]), Refusal::Load(LoadError::Truncated { .. })));
    assert!(matches!(refused(&flipped), Refusal::Load(LoadError::Checksum { .. })));
    assert!(matches!(refused(&wrong_answer), Refusal::Load(LoadError::SelfTest { .. })));
    assert!(matches!(
        refused(&image_for(&foreign, 2.0, 0.0, 1)),
        Refusal::Arm(ArmError::Mismatch(_))
    ));
    assert!(matches!(
        refusal(device.flash(&image(2.0, 8000))),
        Refusal::Storage(StorageError::TooLarge { .. })
    ));
    assert!(matches!(refusal(device.flash(&image(2.0, 30_000))), Refusal::TooLittleMemory { .. }));
    bench.board().reset();
    assert_eq!(bench.stored_gain().unwrap(), 1.0);
}

#[test]
fn a_host_that_stops_half_way_leaves_nothing_for_the_next_to_finish() {
    let (bench, bytes) = (holding(1.0), image(2.0, 1));
    let mut device = bench.connect();
    device
        .call::<()>(&Request::Begin { purpose: Purpose::Store, len: bytes.len() as u32 })
        .unwrap();
    device.call::<u32>(&Request::Write { offset: 0, bytes: &bytes }).unwrap();
    assert_eq!(
        refusal(bench.connect().call::<()>(&Request::Finish)),
        StorageError::OutOfOrder.into()
    );
    assert_eq!(bench.stored_gain().unwrap(), 1.0);
}

#[test]
fn a_trial_changes_neither_the_stored_policy_nor_the_rollback() {
    let bench = holding(1.0);
    let mut device = bench.connect();
    device.flash(&image(2.0, 1)).unwrap();
    // The first runs from RAM, and the others from spare flash.
    for width in [1, 3500, 3500, 3500] {
        let mut action = Vec::new();
        device.select(Some(&image(9.0, width))).unwrap();
        device.step(&[1.0, 0.0], &mut action).unwrap();
        assert_eq!(action, [9.0]);
    }
    bench.board().reset();
    assert_eq!(bench.stored_gain().unwrap(), 2.0);
    bench.connect().roll_back().unwrap();
    assert_eq!(bench.stored_gain().unwrap(), 1.0);
}

#[test]
fn weights_in_ram_give_the_same_actions_and_fall_back_to_flash() {
    let bench = Bench::new(|config| config.weights_in_ram = true);
    for (gain, width) in [(2.0, 100), (3.0, 5500)] {
        bench.connect().flash(&image(gain, width)).unwrap();
        assert_eq!(bench.stored_gain().unwrap(), gain);
    }
}

#[test]
fn firmware_can_turn_updates_off() {
    let bench = Bench::new(|config| config.updates = false);
    bench.board().agent.store(&image(1.0, 1)).unwrap();
    let mut device = bench.connect();
    let writes = bench.board().chip.writes.get();
    assert_eq!(refusal(device.flash(&image(2.0, 1))), Refusal::UpdatesOff);
    assert_eq!(refusal(device.roll_back()), Refusal::UpdatesOff);
    assert_eq!(refusal(device.select(None)), Refusal::UpdatesOff);
    assert!(device.select(Some(&image(2.0, 3500))).is_err());
    assert_eq!(bench.board().chip.writes.get(), writes);
}

/// Answers every request with the same bytes.
struct Parrot(&'static [u8], bool);

impl Wire for Parrot {
    fn send(&mut self, _: &[u8]) -> io::Result<()> {
        self.1 = true;
        Ok(())
    }

    fn receive(&mut self, buffer: &mut [u8], _: Duration) -> io::Result<usize> {
        let answer = if std::mem::take(&mut self.1) { self.0 } else { &[] };
        io::Read::read(&mut { answer }, buffer)
    }

    fn patience(&self) -> Duration {
        Duration::from_millis(200)
    }
}

#[test]
fn silence_chatter_and_another_version_are_named() {
    let connect = |answer| Device::connect(Parrot(answer, false)).err().unwrap();
    assert!(matches!(connect(b""), Error::NoAnswer(_)));
    assert!(matches!(connect(b"login: \0\r\n"), Error::NoAnswer(_)));
    assert!(matches!(connect(&[0, 8, 2, 1, 1, 3, 234, 194, 206, 0]), Error::Version(2)));
}
