//! The quadrotor and the junction against physics worked by hand, and the nearest-N helper.

use haltere_envs::*;
use rand_core::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

const HOVER: f32 = 0.027 * 9.81 / 0.6;

fn rng(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

fn fly(settings: &[(&str, f64)], motors: [f32; 4], steps: usize) -> Quadrotor {
    let mut craft = Quadrotor::default();
    settings.iter().for_each(|&(name, value)| craft.configure(name, value).unwrap());
    (0..steps).for_each(|_| _ = craft.step(&motors, &mut rng(0)));
    craft
}

#[track_caller]
fn assert_near(got: &[f64], expected: &[f64], tolerance: f64) {
    assert!(
        got.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance),
        "{got:?} is not {expected:?}"
    );
}

#[test]
fn thrust_against_weight_gives_the_climb() {
    assert_near(&fly(&[], [HOVER; 4], 100).position, &[0.0; 3], 1e-5);
    assert_near(&fly(&[("mass", 2.0)], [HOVER; 4], 20).velocity, &[0.0, 0.0, -0.981], 1e-5);
    assert_near(&fly(&[("gain", 1.5)], [HOVER; 4], 20).velocity, &[0.0, 0.0, 0.981], 1e-5);
    assert_eq!(fly(&[], [0.0; 4], 100).verdict(), Some("escaped"));
}

#[test]
fn a_motor_covers_most_of_a_change_in_its_time_constant() {
    let start = f64::from(HOVER).sqrt();
    let rotor = fly(&[("motor_lag", 0.2)], [0.0; 4], 20).rotors[0];
    assert_near(&[rotor / start], &[(-1.0_f64).exp()], 0.01);
}

#[test]
fn each_pair_of_motors_turns_it_about_one_axis() {
    // A hundredth of full thrust, on four arms, for a tenth of a second.
    let (tip, twist) = (4.0 * 0.0015 * 0.0325 * 0.1 / 1.4e-5, 4.0 * 0.0015 * 0.006 * 0.1 / 2.17e-5);
    for (signs, spin, drift) in [
        ([-1.0, -1.0, 1.0, 1.0], [tip, 0.0, 0.0], [0.0, -0.023]),
        ([-1.0, 1.0, 1.0, -1.0], [0.0, tip, 0.0], [0.023, 0.0]),
        ([-1.0, 1.0, -1.0, 1.0], [0.0, 0.0, twist], [0.0, 0.0]),
    ] {
        let craft = fly(&[("motor_lag", 0.005)], signs.map(|sign: f32| HOVER + 0.01 * sign), 10);
        assert_near(&craft.spin, &spin, 1e-4);
        assert_near(&craft.velocity, &drift, 2e-3);
    }
}

#[test]
fn a_free_tumble_keeps_its_angular_momentum() {
    let momentum = |craft: &Quadrotor| {
        let mut seen = [0.0; 22];
        craft.observe(&mut seen);
        let body = [1.4 * seen[15], 1.4 * seen[16], 2.17 * seen[17]];
        [3, 6, 9]
            .map(|row| (0..3).map(|axis| f64::from(seen[row + axis] * body[axis])).sum::<f64>())
    };
    let mut craft = Quadrotor::default();
    craft.spin = [2.0, -1.0, 3.0];
    let before = momentum(&craft);
    (0..100).for_each(|_| _ = craft.step(&[0.0; 4], &mut rng(0)));
    assert_near(&momentum(&craft), &before, 0.06);
}

/// The share of 300 episodes that a driver who takes lane commands ends with `verdict`.
fn share(settings: &[(&str, f64)], command: f32, verdict: &str) -> f64 {
    let mut junction = Intersection::default();
    [&[("actions", 1.0)], settings]
        .concat()
        .iter()
        .for_each(|&(name, value)| junction.configure(name, value).unwrap());
    let ends_so = |seed: &u64| {
        let mut rng = rng(*seed);
        junction.reset(&mut rng);
        (0..400).all(|_| junction.step(&[command], &mut rng).outcome == Outcome::Continuing);
        junction.verdict() == Some(verdict)
    };
    (0..300).filter(ends_so).count() as f64 / 300.0
}

#[test]
fn driving_on_regardless_mostly_crashes_and_more_so_in_more_traffic() {
    for command in [1.0, 2.0] {
        let [low, medium, high] =
            [0.0, 1.0, 2.0].map(|density| share(&[("density", density)], command, SUCCESS));
        assert!(low > medium && medium > high && medium < 0.5, "{low} {medium} {high}");
        assert_eq!(share(&[], command, "off_road"), 0.0);
    }
}

#[test]
fn a_car_that_waits_before_the_junction_is_never_hit() {
    assert_eq!(share(&[("density", 2.0)], 0.0, TIMEOUT), 1.0);
}

#[test]
fn a_t_junction_has_no_oncoming_traffic() {
    for (shape, has_oncoming) in [(0.0, true), (1.0, false)] {
        let mut junction = Intersection::default();
        junction.configure("shape", shape).unwrap();
        junction.reset(&mut rng(3));
        assert_eq!(junction.traffic().any(|[_, north]| north > 4.0), has_oncoming);
    }
}

#[test]
fn the_car_turns_as_a_bicycle_and_leaves_the_road() {
    let (mut junction, mut rng, mut seen) = (Intersection::default(), rng(0), [0.0; 44]);
    junction.reset(&mut rng);
    junction.observe(&mut seen);
    let (speed, heading_error) = (seen[0], seen[3]);
    junction.step(&[-0.5, -1.0], &mut rng);
    junction.observe(&mut seen);
    // Half the brake takes 0.3 m/s off, and the wheel gets half way to its 0.6 rad.
    let turn = 0.1 * (speed - 0.3) * (-0.3_f32).tan() / 2.7;
    let got = [seen[0], seen[1], seen[3], seen[12], seen[13]];
    assert_near(
        &got.map(f64::from),
        &[speed - 0.3, -0.3, heading_error + turn, -0.5, -1.0].map(f64::from),
        1e-5,
    );
    (0..30).all(|_| junction.step(&[0.0, -1.0], &mut rng).outcome == Outcome::Continuing);
    assert_eq!(junction.verdict(), Some("off_road"));
}

#[test]
fn the_nearest_are_what_sorting_gives() {
    for seed in 0..200 {
        let (mut rng, mut nearest, mut all) = (rng(seed), Nearest::<4, 2>::new(), Vec::new());
        for index in 0..seed % 10 {
            let distance =
                [0.0, 1.0, 2.0, 3.0, f32::NAN, f32::INFINITY][uniform(&mut rng, 0.0, 6.0) as usize];
            nearest.offer(distance, [distance, index as f32]);
            all.extend(distance.is_finite().then_some([distance, index as f32]));
        }
        all.sort_by(|a, b| a[0].total_cmp(&b[0]));
        all.resize(4, [0.0; 2]);
        assert_eq!(nearest.values(), all.as_flattened());
    }
}
