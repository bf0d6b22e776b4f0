//! Images in each released format still load, pass their self-tests and act as they did.

use haltere_runtime::{Channel, Image, Mapping, Policy, include_image};

static F32: &[u8] = include_image!("images/v1-f32.hlt");
static I16: &[u8] = include_image!("images/v1-i16.hlt");
static I8: &[u8] = include_image!("images/v1-i8.hlt");
/// One image after another.
static EACH_OPERATOR: &[u8] = include_image!("images/v1-each-operator.bin");

#[test]
fn version_1_starts_with_magic_version_length_and_checksum() {
    assert_eq!(F32[..16], *b"HLTR\x01\0\0\0\x78\x1b\0\0\x2f\x9a\xc8\x39");
}

#[test]
fn version_1_gives_the_same_actions_at_each_precision() {
    let stored = [
        (F32, [-0.303_734, 1.498_776]),
        (I16, [-0.303_820_25, 1.498_585_7]),
        (I8, [-0.312_644_84, 1.489_206_4]),
    ];
    for (image, wanted) in stored {
        let (mut scratch, mut action) = ([f32::NAN; 128], [0.0; 2]);
        Policy::load(image, &mut scratch).unwrap().step(&[0.1, -0.4, 2.0], &mut action).unwrap();
        assert_eq!(action, wanted);
    }
}

#[test]
fn version_1_describes_its_controller() {
    let image = Image::verify(F32).unwrap();
    let angle = Channel::continuous("angle", "rad", -3.25, 3.25);
    assert!(image.observations().eq([
        angle,
        Channel::unbounded("speed"),
        Channel::discrete("gear", 3)
    ]));
    let left = Channel::continuous("left", "V", -12.0, 12.0).with_safe(0.0).with_max_rate(50.0);
    assert!(image.actions().eq([left, Channel::unbounded("right")]));
    assert_eq!(
        (image.mapping(), image.period_us(), image.notes()),
        (Mapping::None, Some(2000), "a sample")
    );
}

#[test]
fn every_operator_of_version_1_passes_its_self_test() {
    let (mut rest, mut count) = (EACH_OPERATOR, 0);
    while !rest.is_empty() {
        let image = Image::verify(rest).unwrap();
        Policy::new(image, &mut [0.0; 1024]).unwrap();
        assert!(image.header().tests.len > 0);
        (rest, count) = (&rest[image.bytes().len()..], count + 1);
    }
    assert_eq!(count, 42);
}
