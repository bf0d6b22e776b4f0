//! A robot of two joints: binding by name, ramps, blends, and staying where measured.

use haltere_backend::program::{Buffer, Op, Ports, Program, Weights};
use haltere_backend::{Description, Options, assemble};
use haltere_control::{Adaptive, ArmError, Fault, Guard};
use haltere_learn::{DefaultRng, Learner, SeedableRng, Settings};
use haltere_runtime::{Channel, Features, Follow, Interface, Mapping};

use crate::fixtures::{PERIOD_US, image};
use crate::{Bench, INTERFACE, load};

const ANGLES: [Channel; 2] =
    [Channel::continuous("hip", "rad", -4.0, 4.0), Channel::continuous("knee", "rad", -8.0, 8.0)];
const TARGETS: [Channel; 2] = [
    Channel::continuous("hip_target", "rad", -3.0, 3.0),
    Channel::continuous("knee_target", "rad", -6.0, 6.0),
];

fn leg(observations: [Channel<'static>; 2], actions: [Channel<'static>; 2]) -> Interface<'static> {
    let (observations, actions) = (observations.to_vec().leak(), actions.to_vec().leak());
    Interface { observations, actions, period_us: Some(PERIOD_US) }
}

/// Commands `hip + 1` and `2 knee`, plus `memory` times the last applied action.
fn policy(actions: [Channel<'static>; 2], memory: f32) -> Vec<u8> {
    let mut program = Program::default();
    let [observation, both, action] = [2, 4, 2].map(|len| program.add(Buffer::Scratch(len)));
    let applied = program.add(Buffer::State(2));
    let mut dense = |out, input, weights: &[f32], bias: [f32; 2]| {
        let layer = Weights { weights: weights.to_vec(), bias: bias.to_vec() };
        program.push("dense", Op::Dense { out, input, rows: 1, layer });
    };
    dense(both, observation, &[1.0, 0.0, 0.0, 2.0], [1.0, 0.0]);
    dense(both.skip(2), applied, &[memory, 0.0, 0.0, memory], [0.0; 2]);
    dense(action, both, &[1.0, 0.0, 1.0, 0.0, 0.0, 1.0, 0.0, 1.0], [0.0; 2]);
    let ports = Ports {
        observation: observation.take(2),
        action: action.take(2),
        applied_action: Some(applied.take(2)),
        hidden: None,
        preferences: None,
        commands: None,
    };
    let description = Description {
        observations: ANGLES.to_vec(),
        actions: actions.to_vec(),
        names_stated: true,
        period_us: Some(PERIOD_US),
        mapping: Mapping::None,
        constants: &[("kd".into(), vec![0.5]), ("kp".into(), vec![30.0, 40.0])],
        notes: String::new(),
    };
    assemble(&program, &ports, &description, &Options::default()).unwrap()
}

/// Both hold, and ramp to 1 and -2 in four steps.
fn following() -> [Channel<'static>; 2] {
    let follow = |name, pose| Follow::new(name).holding().with_ramp(pose, 4 * PERIOD_US);
    [
        TARGETS[0].with_safe(0.25).following(follow("hip", 1.0)),
        TARGETS[1].with_safe(0.75).following(follow("knee", -2.0)),
    ]
}

impl Bench {
    fn move_to(&mut self, reading: [f32; 2]) -> [f32; 2] {
        *self.rig.observation.borrow_mut() = reading.to_vec();
        self.step(reading[0]);
        *self.rig.commands.borrow().last_chunk().unwrap()
    }
}

fn backwards<T>([first, second]: [T; 2]) -> [T; 2] {
    [second, first]
}

#[test]
fn channels_in_another_order_are_bound_by_name_with_their_limits() {
    let own = [TARGETS[0].with_safe(0.25), Channel { high: 5.0, ..TARGETS[1].with_safe(0.75) }];
    let firmware = leg(backwards(ANGLES), backwards(TARGETS));
    let mut bench = Bench::armed(firmware, &policy(own, 0.25));
    assert_eq!(bench.move_to([1.0, 0.5]), [2.0, 1.5]);
    assert_eq!(bench.move_to([7.0, 0.0]), [5.0, 1.375]);
    assert_eq!(bench.move_to([0.0, 5.0]), [0.75, 0.25]);
    assert_eq!(bench.control.fault(), Some(Fault::ObservationOutOfRange { index: 1, value: 5.0 }));
    // A caller who steps the policy itself gets no such help.
    assert!(bench.policy.image().check_fits(&firmware).is_err());
}

#[test]
fn a_learner_keeps_each_motors_bound_in_another_order() {
    let firmware = leg(backwards(ANGLES), backwards(TARGETS.map(|it| it.with_safe(0.0))));
    let Bench { rig, mut control, mut policy } = Bench::new(firmware, &self::policy(TARGETS, 0.0));
    let bound = Settings::adapting_bound(&firmware, policy.image(), &[0.5, 0.0]).unwrap();
    assert_eq!(
        (bound.heads[1].bound, bound.heads[1].span.high, bound.spans[1].high),
        (0.5, 6.0, 8.0)
    );

    let settings = Settings::adapting(&firmware, policy.image().id(), &[0.5, 0.0]).unwrap();
    let mut memory = vec![0.0; settings.memory_len().unwrap()];
    let learner = &mut Learner::new(&settings, &mut memory).unwrap();
    let mut actor =
        Adaptive { policy: &mut policy, learner, rng: &mut DefaultRng::seed_from_u64(0) };
    control.arm(&mut actor).unwrap();
    for _ in 0..2000 {
        control.poll(&mut actor);
        rig.wait(PERIOD_US);
    }
    let commands = rig.commands.borrow();
    assert!(commands.chunks(2).all(|it| (it[0] - 1.0).abs() <= 0.5 && it[1] == 1.0));
    assert!(commands.chunks(2).any(|it| it[0] != 1.0));
}

#[test]
fn arming_ramps_from_the_measured_pose_and_a_fault_stays_at_the_last_good_one() {
    for turn in [|it| it, backwards] as [fn([f32; 2]) -> [f32; 2]; 2] {
        let is_turned = turn([0.0, 1.0])[0] == 1.0;
        let [angles, targets] =
            [ANGLES, TARGETS].map(|it| if is_turned { backwards(it) } else { it });
        let mut bench = Bench::new(leg(angles, targets), &policy(following(), 0.0));
        let step = |bench: &mut Bench, reading| turn(bench.move_to(turn(reading)));
        assert_eq!(step(&mut bench, [f32::NAN, 1.0]), [0.25, 0.75]);
        assert_eq!(step(&mut bench, [-2.0, 5.0]), [-2.0, 5.0]);
        // It does not follow a joint that sags.
        assert_eq!(step(&mut bench, [-2.5, 5.5]), [-2.0, 5.0]);

        bench.control.arm(&mut bench.policy).unwrap();
        assert!(bench.control.is_ramping());
        let ramp = [[-3.0, 6.0], [0.0; 2], [0.0; 2], [0.0; 2]].map(|it| step(&mut bench, it));
        assert_eq!(ramp, [[-2.0, 4.0], [-1.0, 2.0], [0.0, 0.0], [1.0, -2.0]]);
        assert!(!bench.control.is_ramping());
        assert_eq!(step(&mut bench, [0.5, -1.5]), [1.5, -3.0]);

        assert_eq!(step(&mut bench, [0.0, 9.0]), [0.5, -1.5]);
        assert_eq!(step(&mut bench, [2.0, 2.0]), [0.5, -1.5]);
    }
}

#[test]
fn a_joint_may_settle_from_where_it_was_measured_however_often_it_is_disarmed() {
    let mut own = following();
    own[0].follow = own[0].follow.map(|it| it.settling(2 * PERIOD_US));
    let mut bench = Bench::armed(leg(ANGLES, TARGETS), &policy(own, 0.0));
    bench.move_to([2.25, 1.0]);
    assert_eq!(bench.move_to([f32::NAN; 2]), [2.25, 1.0]);
    (0..5).for_each(|_| bench.control.disarm());
    assert_eq!([(); 3].map(|()| bench.move_to([3.0; 2])), [[1.25, 1.0], [0.25, 1.0], [0.25, 1.0]]);
}

#[test]
fn a_policy_that_holds_does_not_return_to_a_reading_from_before_a_constant_safe_action() {
    let constant = following()
        .map(|it| Channel { follow: it.follow.map(|it| Follow { holds: false, ..it }), ..it });
    let mut bench = Bench::armed(leg(ANGLES, TARGETS), &policy(constant, 0.0));
    bench.move_to([2.0, 3.0]);
    bench.control.disarm();
    assert_eq!(bench.move_to([0.5, 1.0]), [0.25, 0.75]);
    bench.control.adopt_safe_action(load(&policy(following(), 0.0)).image());
    assert_eq!(bench.rig.commands.borrow().last_chunk(), Some(&[0.5, 1.0]));
}

#[test]
fn a_ramp_keeps_rate_limits_and_the_firmwares_bounds() {
    let mut own = following();
    (own[0].low, own[1].max_rate) = (0.0, Some(100.0));
    let mut bench = Bench::armed(leg(ANGLES, TARGETS), &policy(own, 0.0));
    let ramp = [(); 7].map(|()| bench.move_to([-4.0, 4.0]));
    assert_eq!(ramp.map(|it| it[0]), [-2.0, -1.0, 0.0, 1.0, 1.0, 1.0, 0.0]);
    assert_eq!(ramp.map(|it| it[1]), [3.0, 2.0, 1.0, 0.0, -1.0, -2.0, -1.0]);
}

#[test]
fn a_fault_ends_a_ramp_and_the_firmwares_safe_action_wins() {
    let firmware = leg(ANGLES, [TARGETS[0].with_safe(-1.0), TARGETS[1]]);
    let mut bench = Bench::armed(firmware, &policy(following(), 0.0));
    bench.move_to([-3.0, 2.0]);
    bench.rig.age_us.set(None);
    assert_eq!(bench.move_to([0.0; 2]), [-1.0, 2.0]);
    assert!(!bench.control.is_ramping());
}

#[test]
fn firmware_may_state_it_all_and_stays_where_its_own_controller_left_it() {
    let mut bench = Bench::new(leg(ANGLES, following()), &policy(TARGETS, 0.0));
    bench.control.disarm();
    assert_eq!(*bench.rig.commands.borrow(), [0.5, 0.0]);
    bench.control.manual().unwrap();
    bench.move_to([2.0, 3.0]);
    bench.control.disarm();
    assert_eq!(bench.rig.commands.borrow()[2..], [2.0, 3.0]);

    let wrong =
        |follow| Guard::check(&leg(ANGLES, following().map(|it| it.following(follow))), None);
    assert_eq!(wrong(Follow::new("toe")), Err(ArmError::CannotFollow { index: 0 }));
    assert_eq!(
        wrong(Follow::new("hip").with_ramp(4.0, 1)),
        Err(ArmError::RampOutOfBounds { index: 0 })
    );
}

#[test]
fn a_swap_while_armed_blends_and_keeps_the_new_policys_feedback() {
    let mut bench = Bench::new(INTERFACE, &image(1.0, 1));
    bench.control = bench.control.with_blend_us(4 * PERIOD_US);
    bench.control.arm(&mut bench.policy).unwrap();
    assert_eq!(bench.step(0.5), 0.5);
    bench.policy = load(&image(-1.0, 1));
    bench.control.arm(&mut bench.policy).unwrap();
    assert_eq!([0.5, 0.5, 0.0, 0.5, 0.5].map(|x| bench.step(x)), [0.25, 0.0, 0.25, -0.5, -0.5]);

    let mut bench = Bench::armed(INTERFACE, &image(1.0, 1));
    bench.step(0.5);
    bench.policy = load(&image(-1.0, 1));
    bench.control.hand_over(&bench.policy).unwrap();
    let by_default = [0.5; 25].map(|x| bench.step(x));
    assert!(by_default[0] > 0.45 && by_default[23] > -0.5 && by_default[24] == -0.5);
}

#[test]
fn constants_are_read_by_name_and_a_ramp_needs_a_runtime_that_has_it() {
    for (actions, needs) in [(TARGETS, Features::NONE), (following(), Features::LEGGED)] {
        let image = *load(&policy(actions, 0.0)).image();
        assert!(image.actions().eq(actions) && image.needs() == needs);
        let read = |name, action| image.constant_for(name, action);
        assert_eq!([read("kp", "knee_target"), read("kd", "knee_target")], [Some(40.0), Some(0.5)]);
        assert_eq!([read("ki", "knee_target"), read("kp", "toe")], [None; 2]);
    }
}
