//! Learned state as bytes.

use haltere_learn::*;
use proptest::prelude::*;

use crate::{SLIDER, cases, memory, rng};

/// Written by the first release, from [`settings`] and [`practise`]. It must always open.
const VERSION_1: &[u8] = include_bytes!("version-1.state");

fn settings() -> Settings {
    let mut settings = Settings::adapting(&SLIDER, 7, &[0.5]).unwrap();
    settings.exploration = Exploration::Vdbe(0.1);
    Settings { features: FeatureSet::Grid(2), ring: 6, ..settings }
}

fn practise(learner: &mut Learner, rng: &mut DefaultRng) -> f32 {
    let mut action = [0.0];
    learner.act(&[0.5], &(), &mut action, rng).unwrap();
    learner.reward(action[0] - 1.0).unwrap();
    action[0]
}

fn save(learner: &Learner, piece: usize) -> Vec<u8> {
    let mut bytes = vec![0; learner.saved_len()];
    bytes
        .chunks_mut(piece)
        .enumerate()
        .for_each(|(index, out)| learner.read_saved(index * piece, out));
    bytes
}

fn restored(settings: &Settings, bytes: &[u8]) -> Result<f32, Error> {
    let (mut memory, mut action) = (memory(settings), [0.0]);
    let mut learner = Learner::new(settings, &mut memory).unwrap();
    learner.restore(bytes)?;
    learner.exploit(&[0.5], &(), &mut action).unwrap();
    let mut rng = rng();
    assert!((0..30).all(|_| practise(&mut learner, &mut rng).abs() <= 0.5));
    assert!(learner.weights().iter().all(|weight| weight.is_finite()));
    Ok(action[0])
}

#[test]
fn state_saved_in_pieces_comes_back_whole() {
    let (settings, mut rng) = (settings(), rng());
    let (mut first, mut second) = (memory(&settings), memory(&settings));
    let mut learner = Learner::new(&settings, &mut first).unwrap();
    (0..4001).for_each(|_| _ = practise(&mut learner, &mut rng));
    let bytes = save(&learner, 7);
    assert_eq!(bytes, save(&learner, 1 << 20));

    let mut again = Learner::new(&settings, &mut second).unwrap();
    again.restore(&bytes).unwrap();
    assert_eq!(again.weights(), learner.weights());
    assert_eq!(again.status().evidence, learner.status().evidence);
    assert!(again.ring().iter().eq(learner.ring().iter()));
}

#[test]
fn the_first_format_still_opens() {
    let saved = Saved::parse(VERSION_1).unwrap();
    assert_eq!((&VERSION_1[..6], saved.steps()), (&b"HLRN\x01\x00"[..], 4000));
    assert_eq!(saved.settings.heads[0].bound, 0.5);
    let mut memory = vec![0.0; saved.ring_len()];
    assert_eq!(saved.ring(&mut memory).unwrap().get(5).unwrap().observation, [0.5]);
    assert_eq!(restored(&settings(), VERSION_1), Ok(0.5));

    let state = SavedState::open(VERSION_1).unwrap();
    assert_eq!((state.kind, state.version), (Kind::TemporalDifference, 1));
    let mut memory = crate::memory(&saved.settings);
    let mut learner = Learner::new(&saved.settings, &mut memory).unwrap();
    learner.restore(VERSION_1).unwrap();
    // All but the trial under way, which a restart drops.
    let again = save(&learner, 64);
    assert_eq!((&again[..28], &again[156..]), (&VERSION_1[..28], &VERSION_1[156..]));
}

#[test]
fn state_is_refused_beside_another_policy_features_or_bound() {
    let changed = |change: fn(&mut Settings)| {
        let mut settings = settings();
        change(&mut settings);
        restored(&settings, VERSION_1)
    };
    assert_eq!(changed(|it| it.adaptation.as_mut().unwrap().policy = 8), Err(Error::OtherPolicy));
    assert_eq!(changed(|it| it.adaptation = None), Err(Error::OtherPolicy));
    assert_eq!(changed(|it| it.features = FeatureSet::Fourier(1)), Err(Error::OtherFeatures));
    assert_eq!(changed(|it| it.spans[0].high = 2.0), Err(Error::OtherFeatures));
    assert_eq!(changed(|it| it.heads[0].bound = 0.4), Err(Error::OtherFeatures));
    assert_eq!(changed(|it| (it.ring, it.exploration) = (9, Exploration::Bmc(1.0))), Ok(0.5));
}

#[test]
fn cut_or_newer_state_is_refused() {
    for len in 0..VERSION_1.len() {
        assert_eq!(restored(&settings(), &VERSION_1[..len]), Err(Error::Corrupt));
    }
    let newer = [b"HLRN\x02", &VERSION_1[5..]].concat();
    assert_eq!(restored(&settings(), &newer), Err(Error::NewerFormat { version: 2 }));
    let other_kind = [b"HLRN\x01\x01", &VERSION_1[6..]].concat();
    assert!(matches!(SavedState::open(&other_kind), Err(Error::NewerFormat { .. })));
}

#[test]
fn a_parked_learner_learns_as_one_that_holds_its_memory() {
    let mut settings = settings();
    settings.set_rule(Rule::SarsaLambda(0.9));
    let (mut held, mut lent, mut parked) =
        (memory(&settings), memory(&settings), Parked::default());
    assert!(parked.with(&mut lent, |_| ()).is_err());
    parked.start(&settings, &mut lent).unwrap();
    let (mut learner, mut rngs) = (Learner::new(&settings, &mut held).unwrap(), (rng(), rng()));
    for _ in 0..1000 {
        let action = parked.with(&mut lent, |learner| practise(learner, &mut rngs.0));
        assert_eq!(action, Ok(practise(&mut learner, &mut rngs.1)));
    }
    assert_eq!(parked.with(&mut lent, |learner| save(learner, 64)), Ok(save(&learner, 64)));
}

proptest! {
    #![proptest_config(cases(2000))]

    #[test]
    fn damaged_state_is_refused_or_still_keeps_its_bounds(
        damage in prop::collection::vec((0..VERSION_1.len(), prop_oneof![any::<u8>(), Just(0xFF), Just(0x7F)]), 1..6),
    ) {
        let mut bytes = VERSION_1.to_vec();
        damage.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        prop_assert!(restored(&settings(), &bytes).map_or(true, |action| action.abs() <= 0.5));
    }
}
