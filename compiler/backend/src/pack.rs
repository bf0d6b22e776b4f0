//! Lays constants out as the runtime reads them, storing equal runs once.

use crate::program::Weights;
use haltere_runtime::format::layout::{FLOAT_BLOCK, INTEGER_BLOCK, blocks};
use haltere_runtime::format::{Address, Space, WeightWidth};
use std::collections::HashMap;
use std::hash::BuildHasher;

/// Words in a cache line. Vector loads that straddle two lines take twice as long.
pub(crate) const LINE: usize = 16;

#[derive(Default)]
pub(crate) struct Constants {
    pub(crate) words: Vec<u32>,
    offsets_by_hash: HashMap<u64, usize>,
}

impl Constants {
    pub(crate) fn add<T: bytemuck::Pod>(&mut self, values: &[T]) -> Address {
        let words: &[u32] = bytemuck::cast_slice(values);
        let hash = self.offsets_by_hash.hasher().hash_one(words);
        let known = self.offsets_by_hash.get(&hash).copied();
        let offset =
            known.filter(|&offset| self.words[offset..].starts_with(words)).unwrap_or_else(|| {
                if words.len() >= 16 * LINE {
                    self.words.resize(self.words.len().next_multiple_of(LINE), 0);
                }
                self.words.extend(words);
                self.words.len() - words.len()
            });
        self.offsets_by_hash.insert(hash, offset);
        Address::new(Space::Constants, offset as u32)
    }
}

/// Packs an `f32` layer whose input `i` is the layer's input `order(i)`.
pub(crate) fn float_layer(layer: &Weights, order: impl Fn(usize) -> usize) -> Vec<f32> {
    let inputs = layer.inputs();
    let mut packed = Vec::with_capacity(layer.weights.len() + layer.bias.len());
    for outputs in block_ranges(layer.outputs(), FLOAT_BLOCK) {
        // Adding zero turns a negative zero positive, so that skipping a zero term changes no bit.
        packed.extend(layer.bias[outputs.clone()].iter().map(|bias| bias + 0.0));
        for input in (0..inputs).map(&order) {
            packed.extend(outputs.clone().map(|output| layer.weights[output * inputs + input]));
        }
    }
    packed
}

/// One output of an integer layer.
#[derive(Clone, Debug)]
pub(crate) struct IntegerRow {
    /// An even number. At `I8`, an odd row's weights end in the byte of the row before.
    pub(crate) weights: Vec<i16>,
    pub(crate) bias: i32,
    pub(crate) multiplier: Option<i16>,
}

/// Packs an even number of rows.
pub(crate) fn integer_layer(rows: &[IntegerRow], width: WeightWidth) -> Vec<u32> {
    let word = |low: i16, high: i16| bytemuck::cast::<_, u32>([low, high]);
    let mut packed = Vec::new();
    for outputs in block_ranges(rows.len(), INTEGER_BLOCK) {
        let block = &rows[outputs];
        packed.extend(block.iter().map(|row| row.bias as u32));
        for input in (0..block[0].weights.len()).step_by(2) {
            let stored = (block.iter().enumerate())
                .filter(|(index, _)| width == WeightWidth::I16 || index % 2 == 1);
            packed.extend(stored.map(|(_, row)| word(row.weights[input], row.weights[input + 1])));
        }
        let multipliers = |two: &[IntegerRow]| Some(word(two[0].multiplier?, two[1].multiplier?));
        packed.extend(block.chunks(2).filter_map(multipliers));
    }
    packed
}

fn block_ranges(outputs: usize, widest: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    blocks(outputs, widest).scan(0, |end, width| {
        *end += width;
        Some(*end - width..*end)
    })
}
