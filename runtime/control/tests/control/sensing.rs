//! Which readings are faults, and which must not be.

use haltere_control::{Fault, Guard};
use haltere_runtime::{Channel, Interface, Range};

use crate::Bench;
use crate::fixtures::{INTERFACE, PERIOD_US, SAFE, image, image_for};

fn admitted(channel: Channel, value: f32) -> Result<f32, Fault> {
    let (interface, mut memory) = (Interface { observations: &[channel], ..INTERFACE }, [0.0; 32]);
    let mut observation = [value];
    Guard::new(&interface, None, &mut memory).unwrap().admit(&mut observation)?;
    Ok(observation[0])
}

#[test]
fn a_value_within_the_margin_is_clamped_and_one_beyond_is_a_fault() {
    let range = |low, high| Channel::continuous("", "", low, high);
    for (channel, bound, within, beyond) in [
        (range(-1.0, 1.0), 1.0, 1.000_000_2, 1.002),
        (range(-1.0, 1.0), -1.0, -1.000_9, -1.002),
        (range(0.0, 500.0), 500.0, 500.4, 500.6),
        (range(0.0, 500.0), 0.0, -0.000_9, -0.002),
        (range(0.0, f32::INFINITY), 0.0, -1e-7, -0.002),
        (range(1000.0, 1010.0), 1010.0, 1010.009, 1010.02),
        (range(-0.07, 0.07), 0.07, 0.070_1, 0.070_2),
        (Channel::discrete("", 5000), 4999.0, 4999.0, 5000.0),
    ] {
        assert_eq!(admitted(channel, within), Ok(bound), "{channel:?}");
        let fault = Fault::ObservationOutOfRange { index: 0, value: beyond };
        assert_eq!(admitted(channel, beyond), Err(fault));
    }
    let infinite = admitted(Channel::unbounded(""), f32::INFINITY);
    assert_eq!(infinite, Err(Fault::NonFiniteObservation { index: 0 }));
}

#[test]
fn the_policy_and_the_record_get_the_clamped_value() {
    let mut bench = Bench::armed(INTERFACE, &image(0.0625, 1));
    assert_eq!(bench.step(10.005), 0.625);
    assert_eq!(bench.rows()[0][0], 10.0);
}

#[test]
fn a_stamp_just_ahead_is_fresh_and_one_far_ahead_is_not() {
    for (ahead_us, is_fresh) in [(1, true), (2 * PERIOD_US, true), (2 * PERIOD_US + 1, false)] {
        let mut bench = Bench::armed(INTERFACE, &image(1.0, 1));
        bench.rig.age_us.set(Some(ahead_us.wrapping_neg()));
        let expected = if is_fresh {
            (0.5, None)
        } else {
            (SAFE, Some(Fault::FutureObservation { ahead_us }))
        };
        assert_eq!((bench.step(0.5), bench.control.fault()), expected);
    }
}

#[test]
fn only_a_noisy_channel_faults_on_standing_still() {
    let [x, v] = [INTERFACE.observations[0].noisy(4), INTERFACE.observations[1]];
    let interface = Interface { observations: vec![x, v].leak(), ..INTERFACE };
    let mut bench = Bench::armed(interface, &image_for(&INTERFACE, 1.0, 0.0, 1));
    // All the while, `v` is an encoder at rest.
    for step in 0..300 {
        let x = (step / 3) as f32 / 128.0;
        assert_eq!(bench.step(x), x);
    }
    for _ in 0..2 {
        assert_eq!([0.875; 4].map(|x| bench.step(x)), [0.875, 0.875, 0.875, SAFE]);
        let frozen = Fault::FrozenObservation { index: 0, value: 0.875 };
        assert_eq!(bench.control.fault(), Some(frozen));
        bench.control.arm(&mut bench.policy).unwrap();
    }
}

#[test]
fn saturation_is_a_fault_only_if_it_lasts() {
    let first_fault = |period_us, is_saturated: fn(u32) -> bool| {
        let interface = Interface { period_us: Some(period_us), ..INTERFACE };
        let mut memory = [0.0; 32];
        let mut guard = Guard::new(&interface, None, &mut memory).unwrap();
        (1..10_000).find(|&step| {
            let range = if is_saturated(step) { Range::Saturated } else { Range::Calibrated };
            guard.note_range(range) == Err(Fault::Saturated)
        })
    };
    assert_eq!(first_fault(10_000, |_| true), Some(20));
    assert_eq!(first_fault(1000, |_| true), Some(100));
    assert_eq!(first_fault(10_000, |step| step % 2 == 0), Some(78));
    assert_eq!(first_fault(10_000, |step| step % 100 < 15), None);
}
