//! Loads each image named on the command line, which runs its self-test on this machine.

use haltere_runtime::{Image, Policy};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for path in std::env::args().skip(1) {
        let bytes = std::fs::read(&path)?;
        // An image needs an address that is a multiple of 4, which a vector of bytes may not have.
        let mut words = vec![0u32; bytes.len().div_ceil(4)];
        let aligned = &mut bytemuck::cast_slice_mut(&mut words)[..bytes.len()];
        aligned.copy_from_slice(&bytes);

        let image = Image::verify(aligned).map_err(|error| format!("{path}: {error}"))?;
        Policy::new_raw(image, &mut vec![0.0; image.scratch_len()])
            .map_err(|error| format!("{path}: {error}"))?;
        let step_len = image.observations().len() + image.actions().len();
        println!("{path}: {} steps agree", image.header().tests.len as usize / step_len);
    }
    Ok(())
}
