//! Blocks of an `f32` layer.

/// The inputs that a layer sums over, in order.
///
/// Skipping an input that is zero changes no bit, as weights are finite and no bias is `-0`.
pub(crate) trait Inputs: Copy {
    /// How many inputs the layer has, active or not. Never zero.
    fn width(self) -> usize;

    /// The index and value of each input that counts. Every index is below [`Self::width`].
    fn terms(self) -> impl Iterator<Item = (usize, f32)>;
}

/// Every input.
#[derive(Clone, Copy)]
pub(crate) struct All<'a>(pub(crate) &'a [f32]);

/// Inputs that are still to go through a ReLU, each tested as it is met.
#[derive(Clone, Copy)]
pub(crate) struct Rectified<'a>(pub(crate) &'a [f32]);

/// The inputs that a ReLU let through. Listing them pays when several blocks use the list.
#[derive(Clone, Copy)]
pub(crate) struct Listed<'a> {
    pub(crate) values: &'a [f32],
    /// As many as `values`.
    pub(crate) indices: &'a [u32],
    pub(crate) width: usize,
}

impl Inputs for All<'_> {
    #[inline(always)]
    fn width(self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn terms(self) -> impl Iterator<Item = (usize, f32)> {
        self.0.iter().copied().enumerate()
    }
}

impl Inputs for Rectified<'_> {
    #[inline(always)]
    fn width(self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn terms(self) -> impl Iterator<Item = (usize, f32)> {
        // On a large processor a mispredicted branch costs more than the terms that it skips.
        let rectified = |value: f32| f32::from_bits(value.to_bits() * u32::from(is_active(value)));
        All(self.0)
            .terms()
            .filter(|&(_, value)| cfg!(simd) || is_active(value))
            .map(move |(index, value)| (index, rectified(value)))
    }
}

impl Inputs for Listed<'_> {
    #[inline(always)]
    fn width(self) -> usize {
        self.width
    }

    #[inline(always)]
    fn terms(self) -> impl Iterator<Item = (usize, f32)> {
        self.indices.iter().zip(self.values).map(|(&index, &value)| (index as usize, value))
    }
}

/// Inputs that a block of `W` outputs can be computed from.
pub(crate) trait Block<const W: usize>: Inputs {
    /// Computes the next block, and moves the two pointers of `remaining` past it.
    ///
    /// # Safety
    /// `remaining` is the rest of a layer with these inputs, and its next block is `W` wide.
    unsafe fn block(self, remaining: &mut Remaining);
}

impl<const W: usize, I: Inputs> Block<W> for I {
    #[inline(always)]
    unsafe fn block(self, remaining: &mut Remaining) {
        let rows = remaining.weights.cast::<[f32; W]>();
        // SAFETY: the block is a row of biases and then a row for each index below the width.
        unsafe {
            let mut sums = *rows;
            for (index, value) in self.terms() {
                for (sum, weight) in sums.iter_mut().zip(&*rows.add(1 + index)) {
                    *sum += weight * value;
                }
            }
            *remaining.out.cast() = sums;
        }
        remaining.advance(W, self.width());
    }
}

/// The blocks of a layer that are still to be computed.
pub(crate) struct Remaining {
    pub(crate) weights: *const f32,
    pub(crate) out: *mut f32,
    pub(crate) outputs: usize,
}

impl Remaining {
    /// Moves the pointers past `outputs` outputs of a layer of `width` inputs.
    #[inline(always)]
    pub(crate) fn advance(&mut self, outputs: usize, width: usize) {
        self.weights = self.weights.wrapping_add((width + 1) * outputs);
        self.out = self.out.wrapping_add(outputs);
    }
}

/// Computes as many of the widest blocks as there is a quicker way for than [`Block`]: here, none.
///
/// # Safety
/// `remaining` is the rest of a layer with these inputs.
#[inline(always)]
pub(crate) unsafe fn wide_blocks(_: impl Inputs, _remaining: &mut Remaining) {}

/// Lists the inputs that are positive or NaN, and returns how many there are.
///
/// # Safety
/// `values` and `indices` are as long as `input`.
#[inline(always)]
pub(crate) unsafe fn list_active(input: &[f32], values: &mut [f32], indices: &mut [u32]) -> usize {
    let mut count = 0;
    for (&value, index) in input.iter().zip(0..) {
        // Writing every input and counting some of them needs no unpredictable branch.
        // SAFETY: `count` is at most `index`.
        unsafe {
            (*values.get_unchecked_mut(count), *indices.get_unchecked_mut(count)) = (value, index)
        };
        count += usize::from(is_active(value));
    }
    count
}

/// Whether it is positive or NaN, from its bits, which is quick with or without an FPU.
#[inline(always)]
fn is_active(value: f32) -> bool {
    (value.to_bits() as i32 > 0) | (value.to_bits() > f32::NEG_INFINITY.to_bits())
}
