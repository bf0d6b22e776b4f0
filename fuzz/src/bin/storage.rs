//! Any history of saves and power cuts, on flash that starts with any contents.
#![no_main]

#[path = "../../../runtime/agent/tests/agent/chip.rs"]
mod chip;
#[path = "../../../runtime/agent/tests/agent/model.rs"]
mod model;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&script_len, rest)) = bytes.split_first() else { return };
    let (script, contents) = rest.split_at(rest.len().min(4 * usize::from(script_len)));
    let blank = || std::iter::repeat(u32::MAX);
    let words = contents.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
    let words = blank().take(model::SLOTS.start as usize / 4).chain(words).chain(blank());
    model::play(chip::Chip::new(words.take(model::SLOTS.end() as usize / 4)), script);
});
