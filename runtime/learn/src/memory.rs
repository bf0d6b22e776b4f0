//! Slice work that cannot panic.

/// Fills `to` from `from`, then with zeros.
#[inline]
pub fn copy(from: &[f32], to: &mut [f32]) {
    let mut from = from.iter();
    to.iter_mut().for_each(|slot| *slot = from.next().copied().unwrap_or(0.0));
}

/// Little-endian `f32`s, at any alignment.
pub fn floats(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes))
}

pub fn copy_bytes(from: &[u8], to: &mut [f32]) {
    to.iter_mut().zip(floats(from)).for_each(|(slot, value)| *slot = value);
}

/// Takes the first `len` numbers off `memory`, or none if it is too short.
#[inline]
pub fn carve<'m>(memory: &mut &'m mut [f32], len: usize) -> &'m mut [f32] {
    memory.split_off_mut(..len).unwrap_or_default()
}

/// `len` numbers from `start`, or none if they are not all there.
#[inline]
pub fn part(values: &[f32], start: usize, len: usize) -> &[f32] {
    values.get(start..).and_then(|rest| rest.get(..len)).unwrap_or_default()
}

#[inline]
pub fn part_mut(values: &mut [f32], start: usize, len: usize) -> &mut [f32] {
    values.get_mut(start..).and_then(|rest| rest.get_mut(..len)).unwrap_or_default()
}

#[inline]
pub fn at(values: &[f32], index: usize) -> f32 {
    values.get(index).copied().unwrap_or(0.0)
}

/// `value` within the limits, and `low` for NaN. Unlike `f32::clamp` it has no panic.
#[inline]
pub fn limit(value: f32, low: f32, high: f32) -> f32 {
    if value > high {
        high
    } else if value >= low {
        value
    } else {
        low
    }
}
