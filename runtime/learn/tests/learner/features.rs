//! The built-in features.

use haltere_learn::features::*;
use proptest::prelude::*;

use crate::{assert_near, cases};

const UNIT: Span = Span::new(0.0, 1.0);

fn encode(features: &impl Features, input: &[f32]) -> Vec<Feature> {
    let mut active = vec![Feature { index: u32::MAX, value: f32::NAN }; features.active()];
    features.encode(input, &mut active);
    active
}

fn values(features: &impl Features, input: &[f32]) -> Vec<f32> {
    encode(features, input).iter().map(|feature| feature.value).collect()
}

#[test]
fn a_grid_numbers_its_cells_row_by_row() {
    let gear = Span { low: -1.0, high: 1.0, discrete: true };
    let grid = Grid::new(&[gear, Span::new(0.0, 8.0)], 4).unwrap();
    let cells =
        [[-1.0, 0.0], [0.0, 5.0], [1.0, 8.0], [9.0, -9.0]].map(|at| encode(&grid, &at)[0].index);
    assert_eq!((grid.count(), cells), (12, [0, 6, 11, 8]));
}

#[test]
fn points_share_tiles_in_proportion_to_how_near_they_are() {
    // With six inputs there are too many tiles, and they are hashed.
    for inputs in [1, 6] {
        let tiles =
            Tiles::new(&[UNIT; 6][..inputs], Tiling { tilings: 8, across: [4, 4], cells: 4096 })
                .unwrap();
        let shared = |x| {
            encode(&tiles, &[0.26, 0.0, 0.0, 0.0, 0.0, 0.0])
                .into_iter()
                .zip(encode(&tiles, &[x, 0.0, 0.0, 0.0, 0.0, 0.0]))
                .filter(|(a, b)| a == b)
                .count()
        };
        assert_eq!([0.26, 0.3225, 0.385, 0.51].map(shared), [8, 6, 4, 0], "{inputs} inputs");
    }
}

#[test]
fn hashing_spreads_tiles_over_all_the_cells() {
    let tiles =
        Tiles::new(&[UNIT; 3], Tiling { tilings: 8, across: [6, 12], cells: 1000 }).unwrap();
    let points = (0..8000_u16).map(|i| [i % 20, i / 20 % 20, i / 400].map(|i| f32::from(i) / 19.0));
    let used: std::collections::HashSet<_> =
        points.flat_map(|at| encode(&tiles, &at)).map(|it| it.index).collect();
    assert!(used.len() >= 995, "{}", used.len());
}

#[test]
fn the_fourier_basis_is_the_cosines() {
    let basis = Fourier::new(&[UNIT, Span::new(-2.0, 2.0)], 5).unwrap();
    for [x, y] in [[0.0, 0.0], [0.3, 0.85], [1.0, 0.5]] {
        let cosine =
            |c: u8| (std::f32::consts::PI * (f32::from(c % 6) * x + f32::from(c / 6) * y)).cos();
        assert_near(
            &values(&basis, &[x, 4.0 * y - 2.0]),
            &(0..36).map(cosine).collect::<Vec<_>>(),
            1e-5,
        );
    }
}

#[test]
fn a_hidden_layer_gets_a_constant() {
    assert_eq!(values(&Identity(2), &[3.0, -4.0]), [3.0, -4.0, 1.0]);
}

#[test]
fn impossible_features_are_refused() {
    assert!(Grid::new(&[UNIT; 20], 10).is_none() && Grid::new(&[UNIT], 0).is_none());
    assert!(Fourier::new(&[UNIT; 10], 9).is_none() && Fourier::new(&[UNIT; 25], 0).is_none());
    let tiling = Tiling { tilings: 8, across: [8, 8], cells: 64 };
    assert!(Tiles::new(&[Span::new(0.0, f32::INFINITY)], tiling).is_none());
    assert!(Tiles::new(&[UNIT], Tiling { tilings: 0, ..tiling }).is_none());
}

proptest! {
    #![proptest_config(cases(500))]

    #[test]
    fn any_input_gives_finite_features_that_exist(
        input in [prop::num::f32::ANY, prop::num::f32::ANY],
        (tilings, even, odd, cells) in (1..=255_u8, 1..=255_u8, 1..9_u8, 1..100_000_u32),
    ) {
        let all = [
            BuiltIn::Tiles(Tiles::new(&[UNIT; 2], Tiling { tilings, across: [even, odd], cells }).unwrap()),
            BuiltIn::Grid(Grid::new(&[UNIT; 2], even.into()).unwrap()),
            BuiltIn::Fourier(Fourier::new(&[UNIT; 2], odd).unwrap()),
        ];
        for features in all {
            let is_sound = |it: &Feature| (it.index as usize) < features.count() && it.value.abs() < 1.001;
            prop_assert!(encode(&features, &input).iter().all(is_sound));
        }
    }
}
