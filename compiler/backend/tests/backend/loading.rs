//! Damaged and foreign images.

use crate::cases::{self, Case, Random};
use haltere_backend::{ImageBuffer, Options, Precision, assemble, repair_checksum};

use haltere_runtime::{Image, LoadError, Mapping, Policy};
use rand::prelude::*;

fn small() -> Case {
    Case::network(&mut Random::seed_from_u64(0), &[3, 8, 2], None)
}

fn load(bytes: &[u8]) -> Result<(), LoadError> {
    Policy::load(ImageBuffer::new(bytes).bytes(), &mut [0.0; 64]).map(drop)
}

#[test]
fn every_cut_and_every_flipped_bit_is_refused() {
    let image = small().image();
    assert_eq!(load(&image), Ok(()));
    for len in 4..image.len() {
        assert!(matches!(load(&image[..len]), Err(LoadError::Truncated { .. })), "cut at {len}");
    }
    for bit in 0..8 * image.len() {
        let mut damaged = image.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(load(&damaged).is_err(), "bit {bit}");
    }
}

#[test]
fn each_refusal_names_its_cause() {
    let (case, image) = (small(), small().image());
    assert_eq!(load(b"\x08\x07\x12\x07pytorch"), Err(LoadError::NotAnImage));
    assert_eq!(
        load(&[&image[..4], &[9], &image[5..]].concat()),
        Err(LoadError::Version { found: 9, supported: 1 })
    );
    let shifted = ImageBuffer::new(&[&[0], &image[..]].concat());
    assert_eq!(Image::verify(&shifted.bytes()[1..]).map(drop), Err(LoadError::Misaligned));
    let too_small = Policy::load(ImageBuffer::new(&image).bytes(), &mut [0.0; 5]).map(drop);
    assert_eq!(too_small, Err(LoadError::ScratchTooSmall { needed: 26, given: 5 }));

    let mut wrong_answer = image.clone();
    *wrong_answer.last_mut().unwrap() ^= 1;
    repair_checksum(&mut wrong_answer);
    assert_eq!(load(&wrong_answer), Err(LoadError::SelfTest { step: 1 }));

    let mut description = case.description();
    description.mapping = Mapping::Raw;
    let raw = assemble(&case.program, &case.ports, &description, &Options::default()).unwrap();
    assert_eq!(load(&raw), Err(LoadError::Raw));
}

/// Loads and steps `bytes` between two fences. Returns whether it got as far as running.
fn runs_inside_its_scratch(bytes: &[u8]) -> bool {
    const FENCE: usize = 256;
    let buffer = ImageBuffer::new(bytes);
    let Some(image) =
        Image::verify(buffer.bytes()).ok().filter(|image| image.scratch_len() < 1 << 16)
    else {
        return false;
    };
    let mut memory = vec![7.0; image.scratch_len() + 2 * FENCE];
    let scratch = &mut memory[FENCE..][..image.scratch_len()];
    // Without the self-test, which would stop most altered programs early.
    let mut policy = Policy::resume(image, scratch).unwrap();
    let (observations, actions) = (image.observations().len(), image.actions().len());
    let mut action = vec![0.0; actions];
    let _ = policy.step(&vec![0.5; observations], &mut action);
    let _ = policy.step_integer(&vec![99; observations], &mut vec![0; actions]);
    assert!(action.iter().all(|value| value.is_finite()));
    assert_eq!(policy.hidden().count(), policy.hidden().len());
    let _ = Policy::new_raw(image, policy.into_scratch());
    assert!(
        memory[..FENCE]
            .iter()
            .chain(&memory[FENCE + image.scratch_len()..])
            .all(|&word| word == 7.0)
    );
    true
}

#[test]
fn an_altered_image_with_a_good_checksum_is_refused_or_stays_in_its_memory() {
    let mut random = Random::seed_from_u64(6);
    let mut images: Vec<_> = cases::each_operator(&mut random).iter().map(Case::image).collect();
    for precision in [Precision::F32, Precision::I16, Precision::I8].repeat(6) {
        let case = cases::any_network(&mut random, 20);
        images.push(case.quantized(precision, &case.rows(&mut random, 32)));
    }
    let (tries, mut ran) = (60_000, 0);
    for _ in 0..tries {
        let mut image = images.choose(&mut random).unwrap().clone();
        let sections = Image::verify(ImageBuffer::new(&image).bytes()).unwrap().header().sections;
        for _ in 0..random.random_range(1..4) {
            let at = match random.random_range(0..4) {
                0 => random.random_range(0..sections.program) as usize,
                _ => random.random_range(sections.program..sections.observations) as usize,
            };
            let choices = [
                0,
                1,
                0x40,
                0x80,
                0xff,
                image[at].wrapping_add(1),
                image[at].wrapping_sub(1),
                random.random(),
            ];
            image[at] = *choices.choose(&mut random).unwrap();
        }
        repair_checksum(&mut image);
        ran += usize::from(runs_inside_its_scratch(&image));
    }
    assert!((tries / 20..tries / 2).contains(&ran), "{ran} ran");
}
