//! Which timers and clocks are faults, and which must not be.

use haltere_control::{Fault, Mode};

use crate::Bench;
use crate::fixtures::{INTERFACE, PERIOD_US, SAFE, image};

/// Calls the loop after each gap, given in hundredths of a period, until it faults.
fn first_fault(ticks: bool, gaps: impl Iterator<Item = u32>) -> Option<(usize, Fault)> {
    let mut bench = Bench::armed(INTERFACE, &image(1.0, 1));
    gaps.take(20_000).enumerate().find_map(|(step, gap)| {
        bench.rig.wait(gap * PERIOD_US / 100);
        let Bench { control, policy, rig } = &mut bench;
        _ = if ticks { control.tick(policy) } else { control.poll(policy) };
        let fault = control.fault()?;
        assert_eq!(rig.last_command(), SAFE);
        Some((step, fault))
    })
}

#[test]
fn a_sustained_wrong_rate_is_a_fault() {
    for ticks in [false, true] {
        for gaps in [&[120][..], &[130], &[140], &[150], &[160], &[300, 100], &[100, 100, 200]] {
            let fault = first_fault(ticks, gaps.iter().copied().cycle());
            assert!(matches!(fault, Some((..60, Fault::WrongRate))), "{gaps:?}: {fault:?}");
        }
    }
}

#[test]
fn jitter_drift_and_a_late_step_now_and_then_are_no_fault() {
    let offsets = || (0..).map(|step: u32| step.wrapping_mul(2_654_435_761) % 21);
    for ticks in [false, true] {
        let about_the_grid = offsets().zip(offsets().skip(1)).map(|(last, now)| 100 + now - last);
        assert_eq!(first_fault(ticks, [0].into_iter().chain(about_the_grid)), None);
        for gap in [99, 101] {
            assert_eq!(first_fault(ticks, std::iter::repeat(gap)), None);
        }
        let late = (0..).map(|step| if step % 100 == 50 { 290 } else { 100 });
        assert_eq!(first_fault(ticks, late), None);
    }
    assert_eq!(first_fault(true, offsets().map(|offset| 90 + offset)), None);
    // A timer that is too quick only has its early calls refused.
    assert_eq!(first_fault(true, std::iter::repeat(1)), None);
}

#[test]
fn ticks_on_a_clock_that_has_stopped_or_counts_milliseconds_are_a_fault() {
    for advance in [0, PERIOD_US / 1000] {
        let mut bench = Bench::armed(INTERFACE, &image(1.0, 1));
        for _ in 0..11 {
            assert_eq!(bench.control.fault(), None);
            bench.control.tick(&mut bench.policy);
            bench.rig.wait(advance);
        }
        assert_eq!(bench.control.fault(), Some(Fault::ClockStopped));
        assert_eq!((bench.rig.last_command(), bench.control.mode()), (SAFE, Mode::Disarmed));
    }
}

#[test]
fn polls_on_a_clock_that_has_stopped_are_a_fault() {
    let mut bench = Bench::armed(INTERFACE, &image(1.0, 1));
    (0..=1 << 20).for_each(|_| _ = bench.control.poll(&mut bench.policy));
    assert_eq!(
        (bench.rig.last_command(), bench.control.fault()),
        (SAFE, Some(Fault::ClockStopped))
    );
}

#[test]
fn the_robots_own_controller_drives_on_after_the_clock_has_stopped() {
    let mut bench = Bench::new(INTERFACE, &image(1.0, 1));
    bench.control.shadow(&mut bench.policy).unwrap();
    (0..20).for_each(|_| _ = bench.control.tick(&mut bench.policy));
    assert_eq!((bench.rig.own_steps.get(), bench.control.mode()), (11, Mode::Shadow));
}

#[test]
fn a_ticker_that_makes_up_for_a_gap_is_no_stopped_clock() {
    let mut bench = Bench::new(INTERFACE, &image(1.0, 1));
    bench.rig.wait(300 * PERIOD_US);
    bench.control.arm(&mut bench.policy).unwrap();
    let mut burst = |ticks| {
        (0..ticks).for_each(|_| _ = bench.control.tick(&mut bench.policy));
        bench.control.fault()
    };
    assert_eq!(burst(300), None);
    assert_eq!(burst(10), Some(Fault::ClockStopped));
}

#[test]
fn one_late_step_of_a_busy_loop_is_counted_once() {
    for (late, load) in [(90, 20), (60, 50), (40, 70), (190, 20)] {
        // A timer that is restarted by each step keeps the new phase. One on a grid does not.
        for next_gap in [100, 100 - late % 100] {
            let mut bench = Bench::armed(INTERFACE, &image(1.0, 1));
            bench.rig.delay_us.set(load * PERIOD_US / 100);
            for gap in [100, 100, 100 + late, next_gap].into_iter().chain([100; 100]) {
                let start_us = bench.rig.now_us.get();
                bench.control.tick(&mut bench.policy);
                let spent_us = bench.rig.now_us.get().wrapping_sub(start_us);
                bench.rig.wait((gap * PERIOD_US / 100).saturating_sub(spent_us));
            }
            let missed = bench.control.statistics().missed_deadlines;
            assert_eq!((bench.control.fault(), missed), (None, 1 + late / 100), "{late} {load}");
        }
    }
}
