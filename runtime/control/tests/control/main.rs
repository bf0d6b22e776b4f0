//! The loop and its guard, on a robot and a clock that the tests steer.

mod fixtures;
mod legs;
mod sensing;
mod timing;

use fixtures::{INTERFACE, PERIOD_US, Rig, SAFE, image, image_for};
use haltere_backend::ImageBuffer;
use haltere_control::{Adaptive, ArmError, ControlLoop, Fault, Guard, Mode, memory_len};
use haltere_learn::{DefaultRng, Learner, SeedableRng, Settings};
use haltere_runtime::{Channel, Interface, Mismatch, Policy, Side};
use proptest::prelude::*;

struct Bench {
    rig: Rig,
    control: ControlLoop<'static, Rig, Rig>,
    policy: Policy<'static>,
}

fn load(image: &[u8]) -> Policy<'static> {
    Policy::load(Box::leak(Box::new(ImageBuffer::new(image))).bytes(), vec![0.0; 256].leak())
        .unwrap()
}

impl Bench {
    /// Disarmed, and recording four steps.
    fn new(interface: Interface<'static>, image: &[u8]) -> Self {
        let rig = Rig::new(interface);
        let memory = vec![0.0; memory_len(&interface, 4)].leak();
        Self {
            control: ControlLoop::new(rig.clone(), rig.clone(), memory).unwrap(),
            policy: load(image),
            rig,
        }
    }

    fn armed(interface: Interface<'static>, image: &[u8]) -> Self {
        let mut bench = Self::new(interface, image);
        bench.control.arm(&mut bench.policy).unwrap();
        bench
    }

    /// Runs the step that is due on `x`, waits a period, and returns the last command.
    fn step(&mut self, x: f32) -> f32 {
        self.rig.observation.borrow_mut()[0] = x;
        assert!(self.control.poll(&mut self.policy));
        self.rig.wait(PERIOD_US);
        self.rig.last_command()
    }

    fn rows(&self) -> Vec<Vec<f32>> {
        (0..).map_while(|index| self.control.record().get(index)).map(<[f32]>::to_vec).collect()
    }
}

fn with_action(action: Channel<'static>) -> Interface<'static> {
    Interface { actions: vec![action].leak(), ..INTERFACE }
}

const U: Channel = INTERFACE.actions[0];

#[test]
fn boots_disarmed_and_holds_the_safe_action() {
    let mut bench = Bench::new(INTERFACE, &image(1.0, 1));
    assert_eq!([bench.step(0.5), bench.step(0.5)], [SAFE; 2]);
    bench.control.arm(&mut bench.policy).unwrap();
    assert_eq!(bench.step(0.5), 0.5);
    bench.control.disarm();
    assert_eq!(bench.rig.last_command(), SAFE);
}

#[test]
fn a_safe_action_is_never_guessed() {
    let unstated = with_action(Channel { safe: None, ..U });
    let mut bench = Bench::new(unstated, &image_for(&unstated, 1.0, 0.0, 1));
    assert_eq!(bench.control.arm(&mut bench.policy), Err(ArmError::NoSafeAction { index: 0 }));
    bench.control.poll(&mut bench.policy);
    assert!(bench.rig.commands.borrow().is_empty());

    // The image's serves if the firmware has none, and the firmware's wins if both have one.
    let other = image_for(&with_action(U.with_safe(0.5)), 1.0, 0.0, 1);
    assert_eq!(Bench::armed(unstated, &other).step(f32::NAN), 0.5);
    assert_eq!(Bench::armed(INTERFACE, &other).step(f32::NAN), SAFE);

    let mut bench = Bench::new(with_action(Channel { safe: None, high: 0.4, ..U }), &other);
    assert_eq!(
        bench.control.arm(&mut bench.policy),
        Err(ArmError::SafeActionOutOfBounds { index: 0 })
    );
}

#[test]
fn the_policys_safe_action_holds_before_it_is_ever_armed() {
    let unstated = with_action(Channel { safe: None, ..U });
    let mut bench = Bench::new(unstated, &image_for(&with_action(U.with_safe(0.5)), 1.0, 0.0, 1));
    assert_eq!((bench.step(0.1), bench.control.mode()), (0.5, Mode::Disarmed));

    // That of a policy for another robot would be a guess.
    let other = with_action(Channel { name: "w", ..U });
    let mut bench = Bench::new(unstated, &image_for(&other, 1.0, 0.0, 1));
    bench.control.poll(&mut bench.policy);
    assert!(bench.rig.commands.borrow().is_empty());
}

#[test]
fn other_names_or_another_period_are_refused() {
    let refusal = |interface| {
        let mut bench = Bench::new(INTERFACE, &image_for(&interface, 1.0, 0.0, 1));
        let error = bench.control.arm(&mut bench.policy).unwrap_err();
        assert_eq!(bench.control.mode(), Mode::Disarmed);
        error
    };
    let renamed = vec![Channel::unbounded("y"), INTERFACE.observations[0]].leak();
    let name = |side| ArmError::Mismatch(Mismatch::Name { side, index: 0 });
    assert_eq!(refusal(Interface { observations: renamed, ..INTERFACE }), name(Side::Observation));
    assert_eq!(refusal(with_action(Channel { name: "w", ..U })), name(Side::Action));
    let period = ArmError::Mismatch(Mismatch::Period { policy: 5, plant: PERIOD_US });
    assert_eq!(refusal(Interface { period_us: Some(5), ..INTERFACE }), period);

    let timeless = Interface { period_us: None, ..INTERFACE };
    assert_eq!(Guard::check(&timeless, None), Err(ArmError::NoPeriod));
    assert_eq!(Bench::armed(timeless, &image(1.0, 1)).control.period_us(), PERIOD_US);
}

#[test]
fn each_fault_is_named_safe_on_the_same_step_and_latched() {
    type Sabotage = fn(&Rig);
    let cases: [(Sabotage, Fault); 6] = [
        (
            |rig| rig.observation.borrow_mut()[1] = f32::NAN,
            Fault::NonFiniteObservation { index: 1 },
        ),
        (|rig| rig.observation.borrow_mut().truncate(1), Fault::NonFiniteObservation { index: 1 }),
        (
            |rig| rig.observation.borrow_mut()[1] = 11.0,
            Fault::ObservationOutOfRange { index: 1, value: 11.0 },
        ),
        (|rig| rig.age_us.set(None), Fault::SensorFailed),
        (
            |rig| rig.age_us.set(Some(2 * PERIOD_US + 1)),
            Fault::StaleObservation { age_us: 2 * PERIOD_US + 1 },
        ),
        (|rig| rig.wait(3 * PERIOD_US), Fault::MissedDeadlines { count: 3 }),
    ];
    for (sabotage, fault) in cases {
        let mut bench = Bench::armed(INTERFACE, &image(1.0, 1));
        assert_eq!(bench.step(0.5), 0.5);
        sabotage(&bench.rig);
        assert_eq!((bench.step(0.5), bench.control.fault()), (SAFE, Some(fault)));

        *bench.rig.observation.borrow_mut() = vec![0.0; 2];
        bench.rig.age_us.set(Some(0));
        assert_eq!((bench.step(0.5), bench.control.statistics().faults), (SAFE, 1));
        bench.control.arm(&mut bench.policy).unwrap();
        assert_eq!((bench.step(0.5), bench.control.fault()), (0.5, None));
    }
}

#[test]
fn an_overflow_in_the_policy_is_a_fault() {
    let mut bench = Bench::armed(INTERFACE, &image(5e37, 1));
    assert_eq!(bench.step(10.0), SAFE);
    assert!(matches!(bench.control.fault(), Some(Fault::Policy(_))));
}

#[test]
fn rate_limits_start_from_the_safe_action_which_bypasses_them() {
    let mut bench = Bench::armed(with_action(U.with_max_rate(50.0)), &image(1.0, 1));
    assert_eq!([1.0; 3].map(|x| bench.step(x)), [0.25, 0.75, 1.0]);
    assert_eq!(bench.step(f32::INFINITY), SAFE);
}

#[test]
fn the_policy_sees_what_was_applied_and_a_fault_clears_it() {
    let mut bench = Bench::armed(INTERFACE, &image_for(&INTERFACE, 1.0, 0.5, 1));
    assert_eq!([4.0, 0.0].map(|x| bench.step(x)), [1.0, 0.5]);
    bench.step(f32::NAN);
    let mut action = [9.0];
    bench.policy.step(&[0.0, 0.0], &mut action).unwrap();
    assert_eq!(action, [0.0]);
}

#[test]
fn a_fault_freezes_the_steps_that_led_to_it() {
    let mut bench = Bench::armed(INTERFACE, &image(1.0, 1));
    for x in [0.1, 0.2, 0.3, 0.4, 5.0, 20.0, 0.7, 0.8] {
        bench.step(x);
    }
    let expected = [
        [0.3, 0.0, 0.3, 0.3],
        [0.4, 0.0, 0.4, 0.4],
        [5.0, 0.0, 5.0, 1.0],
        [20.0, 0.0, f32::NAN, SAFE],
    ];
    assert_eq!(format!("{:?}", bench.rows()), format!("{expected:?}"));
}

#[test]
fn keeps_the_period_across_a_clock_wrap_and_counts_lateness() {
    let mut bench = Bench::armed(INTERFACE, &image(1.0, 1));
    for _ in 0..10 * PERIOD_US / 100 {
        bench.control.poll(&mut bench.policy);
        bench.rig.wait(100);
    }
    let counts = bench.control.statistics();
    assert_eq!((counts.steps, counts.missed_deadlines, counts.worst_jitter_us), (10, 0, 0));

    bench.rig.wait(PERIOD_US + 300);
    bench.rig.delay_us.set(7);
    assert_eq!(bench.step(0.5), 0.5);
    let counts = bench.control.statistics();
    assert_eq!((counts.missed_deadlines, counts.worst_jitter_us), (1, PERIOD_US + 300));
    assert_eq!(counts.worst_cycles, 700);
}

#[test]
fn steps_that_keep_overrunning_are_a_fault() {
    let mut bench = Bench::armed(INTERFACE, &image(1.0, 1));
    bench.rig.delay_us.set(PERIOD_US + 1);
    (0..3).for_each(|_| assert!(bench.control.poll(&mut bench.policy)));
    assert_eq!(*bench.rig.commands.borrow(), [0.5, 0.5, SAFE]);
    assert_eq!(bench.control.fault(), Some(Fault::MissedDeadlines { count: 3 }));
}

#[test]
fn ticks_from_a_drifting_timer_miss_nothing() {
    for interval in [PERIOD_US - 100, PERIOD_US + 100] {
        let mut bench = Bench::armed(INTERFACE, &image(1.0, 1));
        for _ in 0..500 {
            bench.rig.wait(interval);
            bench.control.tick(&mut bench.policy);
        }
        let counts = bench.control.statistics();
        assert_eq!((counts.steps, counts.missed_deadlines, counts.worst_jitter_us), (500, 0, 100));
    }
}

#[test]
fn a_timer_at_the_wrong_rate_neither_defeats_the_rate_limit_nor_hides_lateness() {
    let mut bench = Bench::armed(with_action(U.with_max_rate(1.0)), &image(1.0, 1));
    for _ in 0..400 {
        bench.control.tick(&mut bench.policy);
        bench.rig.wait(1000);
    }
    assert!((0.39..0.43).contains(&(bench.rig.last_command() - SAFE)));

    let mut bench = Bench::armed(INTERFACE, &image(1.0, 1));
    for _ in 0..6 {
        bench.control.tick(&mut bench.policy);
        bench.rig.wait(2 * PERIOD_US - 100);
    }
    assert_eq!(bench.control.fault(), Some(Fault::MissedDeadlines { count: 3 }));
}

#[test]
fn only_the_policy_that_was_armed_may_drive() {
    let mut bench = Bench::armed(INTERFACE, &image(1.0, 1));
    bench.policy = load(&image(2.0, 1));
    assert_eq!((bench.step(0.25), bench.control.fault()), (SAFE, Some(Fault::OtherPolicy)));
    bench.control.arm(&mut bench.policy).unwrap();
    assert_eq!(bench.step(0.25), 0.5);
}

#[test]
fn only_a_learner_that_was_built_for_the_policy_may_correct_it() {
    let adapting =
        |gain| Settings::adapting(&INTERFACE, load(&image(gain, 1)).image().id(), &[0.5]);
    for (settings, command, fault) in [
        (adapting(1.0), 0.5, None),
        (adapting(2.0), SAFE, Some(Fault::OtherLearner)),
        (Settings::from_scratch(&INTERFACE, 100), SAFE, Some(Fault::OtherLearner)),
    ] {
        let settings = settings.unwrap();
        let mut memory = vec![0.0; settings.memory_len().unwrap()];
        let Bench { rig, mut control, mut policy } = Bench::new(INTERFACE, &image(1.0, 1));
        let mut actor = Adaptive {
            policy: &mut policy,
            learner: &mut Learner::new(&settings, &mut memory).unwrap(),
            rng: &mut DefaultRng::seed_from_u64(0),
        };
        control.arm(&mut actor).unwrap();
        control.poll(&mut actor);
        assert_eq!((rig.last_command(), control.fault()), (command, fault));
    }
}

#[test]
fn shadow_mode_records_the_policy_and_never_actuates() {
    let mut bench = Bench::new(with_action(U.with_max_rate(12.5)), &image(1.0, 1));
    bench.control.shadow(&mut bench.policy).unwrap();
    for x in [0.5, 99.0, 0.5] {
        bench.rig.observation.borrow_mut()[0] = x;
        bench.control.tick(&mut bench.policy);
        bench.rig.wait(PERIOD_US);
    }
    assert!(bench.rig.commands.borrow().is_empty());
    assert_eq!((bench.rig.own_steps.get(), bench.control.mode()), (3, Mode::Shadow));
    assert_eq!((bench.rows().len(), &bench.rows()[0][..]), (2, &[0.5, 0.0, 0.5, 0.75][..]));

    // The hand-over goes on from the other controller's action.
    bench.control.arm(&mut bench.policy).unwrap();
    assert_eq!(bench.step(0.0), 0.625);
}

fn any_value() -> impl Strategy<Value = f32> {
    prop_oneof![8 => -10.0f32..10.0, 1 => any::<u32>().prop_map(f32::from_bits), 1 => proptest::num::f32::ANY]
}

fn edge_value() -> impl Strategy<Value = f32> {
    let edges = &[0.0, 1e-45, 1.0, 1.0 + f32::EPSILON, f32::MAX, f32::INFINITY, f32::NAN];
    (prop::sample::select(edges), any::<bool>())
        .prop_map(|(value, minus)| if minus { -value } else { value })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn no_observation_gives_an_action_out_of_bounds(
        observations in proptest::collection::vec([any_value(), any_value()], 1..40),
        gain in prop_oneof![-3.0f32..3.0, Just(1e30f32)],
        (low, high, rate) in (-2.0f32..SAFE, 0.0f32..2.0, 1.0f32..300.0),
        bounded: bool,
    ) {
        let open = Interface { observations: const { &[Channel::unbounded("x"), Channel::unbounded("v")] }, ..INTERFACE };
        let base = if bounded { INTERFACE } else { open };
        let firmware = Interface { actions: vec![Channel { low, high, ..U.with_max_rate(rate) }].leak(), ..base };
        let mut bench = Bench::armed(firmware, &image_for(&base, gain, 0.5, 1));
        let mut last = SAFE;
        for [x, v] in observations {
            bench.rig.observation.borrow_mut()[1] = v;
            let action = bench.step(x);
            prop_assert!((low.max(-1.0)..=high.min(1.0)).contains(&action));
            if bench.control.fault().is_some() {
                prop_assert_eq!(action, SAFE);
                bench.control.arm(&mut bench.policy).unwrap();
            } else {
                prop_assert!(x.is_finite() && v.is_finite());
                prop_assert!((action - last).abs() <= rate / 100.0 + 1e-6);
            }
            last = action;
        }
    }

    #[test]
    fn the_range_check_agrees_with_comparing_floats(
        ends in [edge_value(), edge_value()],
        value in edge_value(),
        index in 0..7usize,
    ) {
        let (low, high) = (ends[0].min(ends[1]), ends[0].max(ends[1]));
        prop_assume!(low <= f32::MAX && high >= f32::MIN);
        let (mut channels, mut observation) = ([Channel::unbounded(""); 7], [0.0; 7]);
        (channels[index], observation[index]) = (Channel::continuous("", "", low, high), value);
        let (interface, mut memory) = (Interface { observations: &channels, ..INTERFACE }, [0.0; Guard::memory_len(7, 1)]);
        let index = index as u32;
        let expected = match value {
            _ if !value.is_finite() => Err(Fault::NonFiniteObservation { index }),
            _ if value < low || value > high => Err(Fault::ObservationOutOfRange { index, value }),
            _ => Ok(()),
        };
        prop_assert_eq!(Guard::new(&interface, None, &mut memory).unwrap().check_observation(&observation), expected);
    }

    #[test]
    fn the_guard_passes_no_wanted_action_out_of_bounds(wanted in any_value()) {
        let (mut memory, mut action) = ([0.0; Guard::memory_len(2, 1)], [0.0]);
        let result = Guard::new(&INTERFACE, None, &mut memory).unwrap().limit(&[wanted], &mut action);
        if wanted.is_finite() {
            prop_assert_eq!((result, action), (Ok(()), [wanted.clamp(-1.0, 1.0)]));
        } else {
            prop_assert_eq!(result, Err(Fault::NonFiniteAction { index: 0 }));
        }
    }
}
