//! Whatever the loader accepts must step without touching memory that is not its own.
#![no_main]

use haltere_backend::{ImageBuffer, repair_checksum};
use haltere_runtime::{Image, Policy};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut bytes = bytes.to_vec();
    if bytes.len() >= Image::PREFIX_LEN {
        repair_checksum(&mut bytes);
    }
    let copy = ImageBuffer::new(&bytes);
    let Ok(image) = Image::verify(copy.bytes()) else { return };
    if image.scratch_len() > 1 << 14 {
        return;
    }
    let mut scratch = vec![0.0; image.scratch_len()];
    // Hardly any changed image passes its self-test, so step it whether or not it does.
    _ = Policy::new_raw(image, &mut scratch);
    let mut policy = Policy::resume(image, &mut scratch).unwrap();
    let (inputs, outputs) = (image.observations().count(), image.actions().count());
    let mut action = vec![0.0; outputs];
    for value in [0.5, -1e30, f32::NAN] {
        if policy.step(&vec![value; inputs], &mut action).is_ok() {
            assert!(action.iter().all(|value| value.is_finite()));
        }
        policy.set_applied(&action);
        std::hint::black_box((policy.hidden().sum::<f32>(), policy.preferences()));
    }
    _ = policy.step_integer(&vec![i16::MIN; inputs], &mut vec![0; outputs]);
});
