use haltere_agent::protocol::{Purpose, Request};
use haltere_agent::storage::StorageError;
use haltere_agent::{Adapt, Refusal, learning};
use haltere_control::{Fault, Mode};
use haltere_device::Error;

use crate::bench::Bench;
use crate::chip::TEARS;
use crate::fixtures::{SAFE, image, unnamed_image};
use crate::refusal;

pub fn armed(configure: impl FnOnce(&mut haltere_agent::Config)) -> Bench {
    let bench = Bench::new(configure);
    bench.connect().flash(&image(1.0, 1)).unwrap();
    bench.board().agent.arm().unwrap();
    bench.board().rig.commands.take();
    bench
}

/// The different commands so far, in order.
pub fn commands(bench: &Bench) -> Vec<f32> {
    let mut commands = bench.board().rig.commands.take();
    commands.dedup();
    commands
}

fn missed_deadlines(bench: &Bench) -> u32 {
    bench.board().agent.control().unwrap().statistics().missed_deadlines
}

#[test]
fn the_hosts_steps_never_move_an_actuator_or_reach_the_robot() {
    let bench = Bench::new(|_| {});
    let mut device = bench.connect();
    assert_eq!(refusal(device.set_mode(Mode::Armed)), Refusal::NoPolicy);
    device.flash(&image(1.0, 1)).unwrap();
    device.select(Some(&image(-2.0, 1))).unwrap();
    device.step(&[0.3, 0.0], &mut Vec::new()).unwrap();
    assert_eq!(commands(&bench), [SAFE]);

    device.set_mode(Mode::Armed).unwrap();
    bench.board().run_period();
    assert_eq!(commands(&bench), [SAFE, 0.5]);
    bench.board().reset();
    assert_eq!(commands(&bench), [SAFE]);
    assert_eq!(bench.board().mode(), Mode::Disarmed);
}

#[test]
fn trials_are_refused_while_armed_or_shadowing() {
    for mode in [Mode::Armed, Mode::Shadow] {
        let bench = armed(|_| {});
        let mut device = bench.connect();
        device.set_mode(mode).unwrap();
        assert_eq!(refusal(device.select(Some(&image(2.0, 1)))), Refusal::Armed);
        let step = Request::Step { reset: true, observations: &[0; 8] };
        for request in
            [step, Request::UseStored, Request::Unload, Request::Learn(learning::Request::Save)]
        {
            assert_eq!(refusal(device.call::<()>(&request)), Refusal::Armed);
        }
        assert_eq!(commands(&bench), [0.5]);
        assert_eq!(bench.board().mode(), mode);
    }
}

#[test]
fn the_link_arms_only_by_leave_and_always_disarms() {
    let bench = armed(|config| config.remote_arming = false);
    let mut device = bench.connect();
    device.set_mode(Mode::Disarmed).unwrap();
    assert_eq!(refusal(device.set_mode(Mode::Armed)), Refusal::RemoteArmingOff);
    assert_eq!(commands(&bench), [0.5, SAFE]);
}

#[test]
fn an_update_and_a_rollback_take_over_between_steps_and_miss_no_deadline() {
    let bench = armed(|_| {});
    let mut device = bench.connect();
    let erases = bench.board().chip.erases.get();
    device.flash_while_armed(&image(1.5, 600)).unwrap();
    device.roll_back_while_armed().unwrap();
    bench.board().run_period();
    assert_eq!(commands(&bench), [0.5, 0.75, 0.5]);
    assert_eq!(missed_deadlines(&bench), 0);
    assert_eq!(bench.board().chip.erases.get(), erases);
}

#[test]
fn a_driving_policy_is_replaced_only_by_leave() {
    let bench = Bench::new(|_| {});
    let (mut device, next) = (bench.connect(), image(1.5, 1));
    device.flash(&image(2.0, 1)).unwrap();
    device.flash(&image(1.0, 1)).unwrap();
    // Arming in the middle of an update is no way round.
    let begin = Request::Begin { purpose: Purpose::Store, len: next.len() as u32 };
    device.call::<()>(&begin).unwrap();
    device.call::<u32>(&Request::Write { offset: 0, bytes: &next }).unwrap();
    bench.board().agent.arm().unwrap();
    commands(&bench);
    for request in [Request::Finish, begin, Request::RollBack] {
        assert_eq!(refusal(device.call::<()>(&request)), Refusal::Armed);
    }
    assert!(matches!(device.flash(&next), Err(Error::Driving)));
    assert!(matches!(device.roll_back(), Err(Error::Driving)));
    assert_eq!(commands(&bench), [0.5]);

    // A policy that only shadows moves nothing.
    device.set_mode(Mode::Shadow).unwrap();
    device.flash(&next).unwrap();
}

#[test]
fn a_policy_without_names_never_takes_over_unless_the_robot_was_armed_with_it() {
    let bench = armed(|_| {});
    let (mut device, unnamed) = (bench.connect(), unnamed_image(-1.0));
    assert_eq!(refusal(device.flash_while_armed(&unnamed)), Refusal::Unnamed);
    let len = unnamed.len() as u32;
    device.call::<()>(&Request::Begin { purpose: Purpose::StoreWhileArmed, len }).unwrap();
    let mut offset = 0;
    while let Some(bytes) = unnamed.get(offset as usize..).filter(|rest| !rest.is_empty()) {
        offset += device.call::<u32>(&Request::Write { offset, bytes }).unwrap();
    }
    assert_eq!(refusal(device.call::<()>(&Request::Finish)), Refusal::Unnamed);
    assert_eq!(commands(&bench), [0.5]);

    device.set_mode(Mode::Disarmed).unwrap();
    device.flash(&unnamed).unwrap();
    device.set_mode(Mode::Armed).unwrap();
    device.flash_while_armed(&image(1.5, 1)).unwrap();
    device.roll_back_while_armed().unwrap();
    bench.board().run_period();
    assert_eq!(commands(&bench), [0.5, SAFE, -0.5, 0.75, -0.5]);

    // Nor does one come back by a rollback.
    device.flash_while_armed(&image(1.5, 1)).unwrap();
    device.set_mode(Mode::Disarmed).unwrap();
    device.set_mode(Mode::Armed).unwrap();
    assert_eq!(refusal(device.roll_back_while_armed()), Refusal::Unnamed);
}

#[test]
fn an_update_that_would_stall_the_loop_is_refused() {
    let bench = armed(|config| config.speed = None);
    assert_eq!(refusal(bench.connect().flash_while_armed(&image(1.5, 1))), Refusal::NoTime);

    let bench = armed(|_| {});
    let mut device = bench.connect();
    assert_eq!(refusal(device.flash_while_armed(&image(1.5, 3000))), Refusal::NoTime);
    let last = (0..100).map(|_| device.flash_while_armed(&image(1.0, 1400))).find(Result::is_err);
    assert_eq!(refusal(last.unwrap()), StorageError::NoErasedRoom.into());
    assert_eq!((commands(&bench), missed_deadlines(&bench)), (vec![0.5], 0));
}

#[test]
fn the_record_of_a_fault_outlives_a_replay() {
    let bench = armed(|_| {});
    let mut device = bench.connect();
    assert_eq!(refusal(device.record()), Refusal::Armed);
    (0..200).for_each(|_| bench.board().run_period());
    bench.board().rig.observation.borrow_mut()[1] = 12.0;
    let fault = device.status().unwrap().control.unwrap().fault;
    assert_eq!(fault, Some(Fault::ObservationOutOfRange { index: 1, value: 12.0 }));

    device.select(Some(&image(7.0, 1))).unwrap();
    let record = device.record().unwrap();
    assert_eq!(
        (record.observations, record.actions),
        (vec!["x".into(), "v".into()], vec!["u".into()])
    );
    assert_eq!(record.rows[..99], vec![vec![0.5, 0.0, 0.5, 0.5]; 99]);
    assert_eq!((record.rows[99][1], record.rows[99][3]), (12.0, SAFE));
}

#[test]
fn shadow_mode_can_end_and_be_read_while_the_robots_own_controller_drives_on() {
    let bench = armed(|_| {});
    let mut device = bench.connect();
    device.set_mode(Mode::Shadow).unwrap();
    commands(&bench);
    device.set_mode(Mode::Manual).unwrap();
    let own_steps = bench.board().rig.own_steps.get();
    assert_eq!(device.record().unwrap().rows.last().unwrap(), &[0.5, 0.0, 0.5, 0.75]);
    assert!(commands(&bench).is_empty());
    assert!(bench.board().rig.own_steps.get() > own_steps);
}

#[test]
fn learning_that_cannot_be_saved_is_refused_or_reported() {
    let bench = Bench::new(|config| (config.adapt, config.learned.slot_len) = (Some(ADAPT), 0));
    let mut device = bench.connect();
    device.flash(&image(1.0, 1)).unwrap();
    assert!(matches!(
        refusal(device.set_mode(Mode::Armed)),
        Refusal::Storage(StorageError::TooLarge { .. })
    ));

    let bench = armed(|config| config.adapt = Some(ADAPT));
    (0..8000).for_each(|_| bench.board().run_period());
    let mut device = bench.connect();
    let trouble = |device: &mut haltere_device::Device<Bench>| {
        device.status().unwrap().control.unwrap().learning_trouble
    };
    assert_eq!(trouble(&mut device), Some(StorageError::NoErasedRoom.into()));
    device.set_mode(Mode::Disarmed).unwrap();
    bench.board().run_period();
    assert_eq!(trouble(&mut device), None);
}

pub const ADAPT: Adapt = Adapt { bounds: &[0.25], save_every_steps: 500, seed: 1 };

pub fn learned_steps(bench: &Bench) -> u32 {
    bench.board().agent.adaptation().unwrap().steps
}

pub fn learned_steps_after_reset(bench: &Bench) -> u32 {
    bench.board().reset();
    bench.board().agent.arm().unwrap();
    learned_steps(bench)
}

#[test]
fn learning_is_off_until_firmware_states_a_bound_and_then_keeps_it() {
    let bench = armed(|_| {});
    (0..500).for_each(|_| bench.board().run_period());
    assert_eq!(commands(&bench), [0.5]);
    assert_eq!(bench.board().agent.adaptation(), None);

    let bench = armed(|config| config.adapt = Some(ADAPT));
    (0..5000).for_each(|_| bench.board().run_period());
    let commands = commands(&bench);
    assert!(commands.len() > 10 && commands.iter().all(|command| (0.25..=0.75).contains(command)));
    assert_eq!(missed_deadlines(&bench), 0);
    // That was saved while armed.
    assert!(learned_steps_after_reset(&bench) >= 490);

    bench.connect().flash_while_armed(&image(1.5, 1)).unwrap();
    assert!(learned_steps(&bench) < 10, "another policy starts afresh");
}

#[test]
fn storing_the_running_policy_again_keeps_what_is_not_yet_saved() {
    let same = image(1.0, 1);
    for weights_in_ram in [false, true] {
        let bench = armed(|config| {
            (config.adapt, config.weights_in_ram) = (Some(ADAPT), weights_in_ram);
            // Two copies a slot.
            config.policies.slot_len = (2 * (same.len() as u32 + 80)).next_multiple_of(256);
        });
        (0..101).for_each(|_| bench.board().run_period());
        let (mut device, mut steps) = (bench.connect(), learned_steps(&bench));
        assert!((90..ADAPT.save_every_steps).contains(&steps));
        for update in 0..4 {
            if update == 1 {
                device.roll_back_while_armed()
            } else {
                device.flash_while_armed(&same)
            }
            .unwrap();
            assert!(learned_steps(&bench) > steps);
            steps = learned_steps(&bench);
        }

        // Arming again erases the slot that the policy was first loaded from.
        bench.board().agent.disarm();
        bench.board().agent.arm().unwrap();
        commands(&bench);
        bench.board().run_period();
        assert_eq!(commands(&bench), [0.5]);
    }
}

#[test]
fn power_cut_during_a_save_leaves_the_old_or_the_new_learned_state() {
    // The slots' own tests cut at every word. This takes the start, the end and a spread between.
    let run = |cut: Option<(u32, _)>| {
        let bench =
            armed(|config| (config.adapt, config.learned.slot_len) = (Some(ADAPT), 64 << 10));
        let chip = bench.board().chip.clone();
        let operations = || chip.writes.get() + chip.erases.get();
        let mut saves = Vec::new();
        for round in 0..2 {
            bench.board().agent.arm().unwrap();
            (0..20).for_each(|_| bench.board().run_period());
            let (steps, before) = (learned_steps(&bench), operations());
            if let Some((cut, tear)) = cut.filter(|_| round == 1) {
                chip.cut_power_after(cut, tear);
            }
            bench.board().agent.disarm();
            saves.push((steps, operations() - before));
        }
        (saves, learned_steps_after_reset(&bench))
    };
    let (saves, kept) = run(None);
    let [(old, _), (new, operations)] = saves[..] else { unreachable!() };
    assert!(old > 0 && new > old && kept == new);
    for cut in (0..operations).filter(|cut| *cut < 8 || cut % 997 == 0 || cut + 8 > operations) {
        for tear in TEARS {
            assert!([old, new].contains(&run(Some((cut, tear))).1), "{cut} {tear:?}");
        }
    }
}
